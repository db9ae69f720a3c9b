#include "net/host.h"

#include <ctype.h>
#include <stdio.h>

#define MAX_LABEL 63

static const char *parse_port(const char *text, uint16_t *ret)
{
    size_t len = strspn(text, DIGITS);
    unsigned long port = strtoul(text, NULL, 10);

    if (len == 0 || text[len] || *text == '0' || port > UINT16_MAX)
        return "the port must be a number from 1 to 65535";
    *ret = (uint16_t)port;
    return NULL;
}

static const char *check_labels(const char *name)
{
    for (const char *label = name;;) {
        size_t len = strspn(label, "abcdefghijklmnopqrstuvwxyz" DIGITS "-_");

        if (label[len] && label[len] != '.')
            return "a name has only letters, digits, hyphens, underscores and dots";
        if (len == 0 || len > MAX_LABEL || *label == '-')
            return "each part of a name has 1 to 63 characters, and starts with no hyphen";
        if (!label[len])
            return NULL;
        label += len + 1;
    }
}

/* Resolvers take 127.1, 0x7f.1, 0177.0.0.1 and 2130706433 for addresses. All end in a number. */
static bool ends_in_number(const char *name)
{
    const char *dot = strrchr(name, '.'), *label = dot ? dot + 1 : name;
    const char *hex = after_prefix(label, "0x");

    return hex ? !hex[strspn(hex, DIGITS "abcdef")] : !label[strspn(label, DIGITS)];
}

static const char *parse_name(char *name, struct host *host)
{
    size_t len = strlen(name);
    struct address address;

    if (len > 0 && name[len - 1] == '.')
        name[--len] = '\0';
    if (len == 0)
        return "the host is missing";
    if (len > HOST_MAX_NAME)
        return "it is too long";

    const char *problem = check_labels(name);
    if (problem)
        return problem;
    if (!ends_in_number(name))
        memcpy(host->name, name, len + 1);
    else if (address_parse(name, &address))
        *host = host_of_address(&address, 0);
    else
        return "an IPv4 address is four numbers from 0 to 255, with no leading zeros";
    return NULL;
}

static const char *parse_bracketed(char *text, struct host *host)
{
    struct address address;
    bool is_closed = ends_with(text, "]");

    text[strlen(text) - 1] = '\0';
    if (!is_closed || !strchr(text, ':') || !address_parse(text + 1, &address))
        return "brackets hold an IPv6 address and nothing else";
    *host = host_of_address(&address, 0);
    return NULL;
}

static const char *copy_in_lower_case(const char *text, size_t len, char *copy)
{
    for (size_t i = 0; i < len; i++) {
        unsigned char byte = text[i];

        if (byte >= 0x80)
            return "an international name is written in its xn-- form";
        if (!isgraph(byte))
            return "it holds a space or a control character";
        if (strchr("/@?#", byte))
            return "only a host and a port belong here, with no scheme, user, path or range";
        copy[i] = (char)tolower(byte);
    }
    copy[len] = '\0';
    return NULL;
}

const char *host_parse(const char *text, size_t len, struct host *ret)
{
    char copy[HOST_MAX_NAME + sizeof ".:65535"];
    struct host host = { 0 };

    const char *problem =
        len < sizeof copy ? copy_in_lower_case(text, len, copy) : "it is too long";
    if (problem)
        return problem;

    char *colon = strchr(*copy == '[' ? strchrnul(copy, ']') : copy, ':');
    if (colon && strchr(colon + 1, ':'))
        return "it has more than one colon; an IPv6 address goes in brackets";
    if (colon)
        *colon = '\0';

    problem = *copy == '[' ? parse_bracketed(copy, &host) : parse_name(copy, &host);
    if (!problem && colon)
        problem = parse_port(colon + 1, &host.port);
    if (!problem)
        *ret = host;
    return problem;
}

struct host host_of_address(const struct address *address, uint16_t port)
{
    struct host host = { .is_address = true, .address = *address, .port = port };

    snprintf(host.name, sizeof host.name, "%s", address_text(address).text);
    return host;
}

struct host_text host_text(const struct host *host)
{
    struct host_text out;

    if (host->port)
        snprintf(out.text, sizeof out.text, "%s:%u", host->name, host->port);
    else
        snprintf(out.text, sizeof out.text, "%s", host->name);
    return out;
}

bool host_is_beneath(const struct host *host, const char *domain)
{
    size_t len = strlen(host->name), domain_len = strlen(domain);

    return !host->is_address && len > domain_len && ends_with(host->name, domain) &&
           host->name[len - domain_len - 1] == '.';
}

bool host_is_loopback(const struct host *host)
{
    if (host->is_address)
        return address_classify(&host->address) == ADDRESS_LOOPBACK;
    return streq(host->name, "localhost") || host_is_beneath(host, "localhost");
}

bool host_is_public(const struct host *host)
{
    static const char *const local_domains[] = {
        "localhost", "localdomain", "local", "internal", "intranet", "private",
        "corp",      "home",        "lan",   "svc",      "arpa",
    };

    if (host->is_address)
        return address_classify(&host->address) == ADDRESS_PUBLIC;
    ARRAY_FOREACH(domain, local_domains)
        if (host_is_beneath(host, *domain))
            return false;
    return strchr(host->name, '.');
}
