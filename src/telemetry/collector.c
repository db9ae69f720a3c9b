#include "telemetry/collector.h"

#include "base/version.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <strings.h>

#define MAX_RETRY_AFTER 86400

static bool copy_part(char *field, size_t size, const char *text, size_t len)
{
    if (len == 0 || len >= size)
        return false;
    memcpy(field, text, len);
    field[len] = '\0';
    return true;
}

static bool parse_authority(struct url *url)
{
    bool is_bracketed = *url->authority == '[';
    const char *host = url->authority + is_bracketed;
    size_t len = strspn(host, is_bracketed ? DIGITS "abcdefABCDEF:." : ALPHANUMERIC "-._");
    const char *rest = host + len;

    if (!copy_part(url->host, sizeof url->host, host, len) || (is_bracketed && *rest++ != ']'))
        return false;
    if (!*rest)
        rest = url->is_https ? ":443" : ":80";
    if (*rest++ != ':' || rest[strspn(rest, DIGITS)])
        return false;

    long port = strtol(rest, NULL, 10);
    return port > 0 && port <= UINT16_MAX &&
           copy_part(url->port, sizeof url->port, rest, strlen(rest));
}

bool collector_parse_url(const char *text, struct url *ret)
{
    struct url url = { .is_https = strncasecmp(text, "https://", strlen("https://")) == 0 };

    if (!url.is_https && strncasecmp(text, "http://", strlen("http://")) != 0)
        return false;
    for (const char *byte = text; *byte; byte++)
        if (!isgraph((unsigned char)*byte) || *byte == '#')
            return false;

    const char *authority = strchr(text, '/') + 2, *target = authority + strcspn(authority, "/?");
    int len = snprintf(url.target, sizeof url.target, "%s%s", *target == '/' ? "" : "/", target);
    if ((size_t)len >= sizeof url.target ||
        !copy_part(url.authority, sizeof url.authority, authority, target - authority) ||
        !parse_authority(&url))
        return false;
    *ret = url;
    return true;
}

bool collector_is_header_name(const char *text)
{
    return *text && !text[strspn(text, ALPHANUMERIC "!#$%&'*+-.^_`|~")];
}

static bool has_header(const struct strv *headers, const char *name)
{
    for (size_t i = 0; i < headers->len; i += 2)
        if (strcasecmp(headers->items[i], name) == 0)
            return true;
    return false;
}

/* Whether it says how the message is framed, which only we know. */
static bool is_ours(const char *name)
{
    static const char *const ours[] = { "Content-Type", "Content-Length", "Content-Encoding",
                                        "Transfer-Encoding", "Connection" };

    ARRAY_FOREACH(our, ours)
        if (strcasecmp(name, *our) == 0)
            return true;
    return false;
}

void collector_add_post(struct buf *request, const struct url *url, const struct strv *headers,
                        const struct buf *json)
{
    buf_printf(request, "POST %s HTTP/1.1\r\n", url->target);
    if (!has_header(headers, "Host"))
        buf_printf(request, "Host: %s\r\n", url->authority);
    if (!has_header(headers, "User-Agent"))
        buf_add_str(request, "User-Agent: codecell/" CODECELL_VERSION "\r\n");
    for (size_t i = 0; i < headers->len; i += 2)
        if (!is_ours(headers->items[i]))
            buf_printf(request, "%s: %s\r\n", headers->items[i], headers->items[i + 1]);
    buf_printf(request,
               "Content-Type: application/json\r\nContent-Length: %zu\r\nConnection: close\r\n\r\n",
               json->len);
    buf_add(request, buf_str(json), json->len);
}

/* -1 unless `head` begins with a status line. */
static int status_of(const char *head)
{
    const char *minor = after_prefix(head, "HTTP/1.");

    if (!minor || !isdigit((unsigned char)*minor) || minor[1] != ' ' ||
        strspn(minor + 2, DIGITS) != 3)
        return -1;
    return (int)strtol(minor + 2, NULL, 10);
}

int collector_parse_response(const struct buf *received, struct collector_response *ret)
{
    static const char retry_header[] = "\r\nRetry-After:";
    const char *head = buf_str(received), *end;
    int status;

    /* Any number of interim responses may come first. */
    for (;; head = end + 4) {
        end = strstr(head, "\r\n\r\n");
        if (!end)
            return received->len < COLLECTOR_MAX_RESPONSE ? -EAGAIN : -EPROTO;
        status = status_of(head);
        if (status < 100)
            return -EPROTO;
        if (status >= 200)
            break;
    }

    const char *retry = strcasestr(head, retry_header);
    long seconds = retry && retry < end ? strtol(retry + strlen(retry_header), NULL, 10) : 0;
    *ret = (struct collector_response){ status, MIN(MAX(seconds, 0), MAX_RETRY_AFTER) };
    return 0;
}
