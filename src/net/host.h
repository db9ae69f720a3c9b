/* The one parser for hosts, whether they come from a profile, a request or a TLS hello. Whatever is
 * checked, looked up, passed on or shown is the name that it yields, never the original text. */
#pragma once

#include "net/address.h"

#define HOST_MAX_NAME 253
#define PORT_HTTP 80
#define PORT_HTTPS 443

struct host {
    char name[HOST_MAX_NAME + 1]; /* in lower case with no final dot, or as address_text() has it */
    bool is_address;
    struct address address;
    uint16_t port; /* 0 if none was given */
};

/* Parses host[:port]. Returns NULL, or what is wrong with it as a static clause. */
const char *host_parse(const char *text, size_t len, struct host *ret);

struct host host_of_address(const struct address *address, uint16_t port);

/* With its port, if it has one. Use as host_text(host).text. */
struct host_text {
    char text[HOST_MAX_NAME + sizeof ":65535"];
} host_text(const struct host *host);

/* Whether it is a name that ends with a dot and `domain`. */
bool host_is_beneath(const struct host *host, const char *domain);

/* A loopback address, or `localhost` or a name beneath it (RFC 6761). */
bool host_is_loopback(const struct host *host);

/* By its spelling alone: not an address of another class, nor a name that only a local network
 * would know. */
bool host_is_public(const struct host *host);

/* Whether it is on one of the two ports that an entry without a port allows. */
static inline bool host_has_web_port(const struct host *host)
{
    return host->port == PORT_HTTP || host->port == PORT_HTTPS;
}
