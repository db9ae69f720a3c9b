#include "net/http.h"

#include <ctype.h>
#include <errno.h>

#define MAX_LENGTH_DIGITS 18

static bool parse_number(struct slice digits, uint64_t *ret)
{
    *ret = 0;
    if (digits.len == 0 || digits.len > MAX_LENGTH_DIGITS)
        return false;
    for (size_t i = 0; i < digits.len; i++) {
        if (!isdigit((unsigned char)digits.at[i]))
            return false;
        *ret = *ret * 10 + (digits.at[i] - '0');
    }
    return true;
}

static bool is_version(struct slice version)
{
    return slice_is(version, "HTTP/1.1") || slice_is(version, "HTTP/1.0");
}

/* Leaves `body` as it is if the head says nothing of it. */
static int parse_framing(struct head *head, struct slice version, struct body *body)
{
    struct slice length, coding;
    size_t lengths = head_find(head, "Content-Length", &length);
    size_t codings = head_find(head, "Transfer-Encoding", &coding);
    uint64_t count;

    if (lengths + codings > 1)
        return head_reject(head, "it gives the length of its body more than once");
    if (codings) {
        if (!slice_is(coding, "chunked") || !slice_is(version, "HTTP/1.1"))
            return head_reject(head, "its Transfer-Encoding is not HTTP/1.1's chunked");
        *body = (struct body){ .state = BODY_SIZE };
    } else if (lengths) {
        if (!parse_number(length, &count))
            return head_reject(head, "its Content-Length is not a number");
        *body = body_counted(count);
    }
    return 0;
}

static int parse_host(struct head *head, struct slice text, uint16_t default_port,
                      struct host *host)
{
    const char *problem = host_parse(text.at, text.len, host);

    if (problem)
        return head_reject(head, problem);
    host->port = host->port ?: default_port;
    return host->port ? 0 : head_reject(head, "the port is missing");
}

static int parse_target(struct http_request *request, struct slice text, const struct host *tunnel)
{
    struct head *head = &request->head;
    size_t len = 0;

    request->path = text;
    if (tunnel) {
        request->target = *tunnel;
        if (request->is_connect || text.len == 0 || *text.at != '/')
            return head_reject(head, "a request in a tunnel must ask for a path");
        return 0;
    }
    if (request->is_connect)
        return parse_host(head, text, 0, &request->target);
    if (!slice_skip(&text, "http://"))
        return head_reject(head, "it is neither CONNECT nor for an http:// URL");

    while (len < text.len && text.at[len] != '/' && text.at[len] != '?')
        len++;
    request->path = (struct slice){ text.at + len, text.len - len };
    return parse_host(head, (struct slice){ text.at, len }, PORT_HTTP, &request->target);
}

static int parse_host_header(struct http_request *request)
{
    struct slice value;
    /* That of a CONNECT goes nowhere. */
    size_t count = request->is_connect ? 0 : head_find(&request->head, "Host", &value);

    request->named = request->target;
    if (count > 1)
        return head_reject(&request->head, "it has more than one Host header");
    return count ? parse_host(&request->head, value, request->target.port, &request->named) : 0;
}

int http_parse_request(const char *text, size_t len, const struct host *tunnel,
                       struct http_request *request)
{
    struct head *head = &request->head;

    int r = head_parse(text, len, false, head);
    if (r < 0)
        return r;

    request->version = head->line;
    request->method = slice_cut(&request->version, ' ');
    struct slice target = slice_cut(&request->version, ' ');
    if (!slice_is_token(request->method) || !is_version(request->version) ||
        memchr(target.at, '\t', target.len))
        return head_reject(head, "its first line is not a method, a target and HTTP/1.1");
    /* An upstream proxy would answer with the request that it got, credentials and all. */
    if (slice_is(request->method, "TRACE"))
        return head_reject(head, "TRACE is not passed on");

    request->is_connect = slice_is(request->method, "CONNECT");
    request->is_head = slice_is(request->method, "HEAD");
    request->body = body_counted(0);
    r = parse_target(request, target, tunnel)
            ?: parse_host_header(request) ?: parse_framing(head, request->version, &request->body);

    request->keeps_alive = slice_is(request->version, "HTTP/1.1") &&
                           !head_lists(head, "Connection", slice_of("close"));
    /* No other upgrade is passed on: after one to HTTP/2 or TLS, any host could be named. */
    request->wants_websocket = request->body.state == BODY_DONE &&
                               head_lists(head, "Connection", slice_of("upgrade")) &&
                               head_lists(head, "Upgrade", slice_of("websocket"));
    return r;
}

bool http_host_agrees(const struct http_request *request)
{
    return streq(request->named.name, request->target.name) &&
           request->named.port == request->target.port;
}

static void add_connection(struct buf *out, bool is_websocket, bool keeps_alive)
{
    if (is_websocket)
        buf_add_str(out, "Connection: Upgrade\r\nUpgrade: websocket\r\n");
    else if (!keeps_alive)
        buf_add_str(out, "Connection: close\r\n");
    buf_add_str(out, "\r\n");
}

void http_add_request(struct buf *out, const struct http_request *request, const char *proxy_fields)
{
    struct host host = request->target;

    if (host.port == PORT_HTTP)
        host.port = 0;
    buf_add(out, request->method.at, request->method.len);
    buf_add_char(out, ' ');
    if (proxy_fields)
        buf_printf(out, "http://%s", host_text(&host).text);
    if (request->path.len == 0 || *request->path.at != '/')
        buf_add_char(out, '/');
    buf_add(out, request->path.at, request->path.len);
    buf_printf(out, " HTTP/1.%c\r\nHost: %s\r\n%s", request->version.at[request->version.len - 1],
               host_text(&host).text, proxy_fields ?: "");
    head_add_end_to_end(&request->head, out);
    add_connection(out, request->wants_websocket, false);
}

int http_parse_response(const char *text, size_t len, bool is_bodiless,
                        struct http_response *response)
{
    struct head *head = &response->head;
    uint64_t status;

    int r = head_parse(text, len, true, head);
    if (r < 0)
        return r;

    response->reason = head->line;
    struct slice version = slice_cut(&response->reason, ' ');
    if (!is_version(version) || !parse_number(slice_cut(&response->reason, ' '), &status) ||
        status < 100 || status > 999)
        return head_reject(head, "its first line is not HTTP/1.1 and a status");

    response->status = (unsigned)status;
    response->body = body_counted(0);
    if (is_bodiless || status < 200 || status == 204 || status == 304)
        return 0;
    response->body.state = BODY_UNTIL_CLOSE;
    return parse_framing(head, version, &response->body);
}

void http_add_response(struct buf *out, const struct http_response *response, bool keeps_alive)
{
    buf_printf(out, "HTTP/1.1 %u %.*s\r\n", response->status, (int)response->reason.len,
               response->reason.at);
    head_add_end_to_end(&response->head, out);
    add_connection(out, response->status == 101, keeps_alive || response->status < 200);
}

void http_add_refusal(struct buf *out, const char *status, const char *why)
{
    cleanup_free char *body = xasprintf("codecell: %s\n", why);

    buf_printf(out,
               "HTTP/1.1 %s\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: %zu\r\n"
               "Connection: close\r\n\r\n%s",
               status, strlen(body), body);
}

int http_starts_request(const char *text, size_t len)
{
    static const char *const starts[] = {
        "GET /", "HEAD /", "POST /", "PUT /", "PATCH /", "DELETE /", "OPTIONS /", "GET http://",
    };

    ARRAY_FOREACH(start, starts)
        if (memcmp(text, *start, MIN(len, strlen(*start))) == 0)
            return len < strlen(*start) ? -EAGAIN : 1;
    return 0;
}
