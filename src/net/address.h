/* IP addresses, and which of them lead somewhere other than the public internet. */
#pragma once

#include "base/util.h"

#include <netinet/in.h>

/* An IPv4 address is held as ::ffff:a.b.c.d, so that each address has one form. */
struct address {
    uint8_t bytes[16];
};

enum address_class {
    ADDRESS_PUBLIC,
    ADDRESS_LOOPBACK,
    ADDRESS_PRIVATE,
    ADDRESS_LINK_LOCAL,
    ADDRESS_METADATA,
    ADDRESS_RESERVED,
};

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

extern const struct address address_loopback_v4, address_loopback_v6;

/* Four plain decimal numbers, or IPv6 with no brackets and no zone. */
bool address_parse(const char *text, struct address *ret);

/* False for another family. */
bool address_from_socket(const struct sockaddr *socket, struct address *ret);

/* Returns the length of `ret`. */
socklen_t address_to_socket(const struct address *address, uint16_t port,
                            union socket_address *ret);

/* As in a URL, so IPv6 has brackets. Use as address_text(address).text. */
struct address_text {
    char text[INET6_ADDRSTRLEN + 2];
} address_text(const struct address *address);

bool address_is_v4(const struct address *address);

static inline int address_family(const struct address *address)
{
    return address_is_v4(address) ? AF_INET : AF_INET6;
}

bool address_equal(const struct address *a, const struct address *b);

/* Whether the first `bits` of 128 agree. */
bool address_within(const struct address *address, const struct address *network, unsigned bits);

enum address_class address_classify(const struct address *address);

/* An adjective: "link-local". */
const char *address_class_name(enum address_class class);
