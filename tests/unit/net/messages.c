/* HTTP heads, bodies and TLS hellos. */
#include "egress/tunnel.h"
#include "net/hello.h"
#include "net/http.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <errno.h>

#define GET "GET http://a.test/ HTTP/1.1\r\n"

TestSuite(egress_messages, .timeout = 120);

static struct http_request request;

static int parse(const char *text)
{
    return http_parse_request(text, strlen(text), NULL, &request);
}

Test(egress_messages, a_request_is_passed_on_in_canonical_form)
{
    const char *text = "\r\nGET HTTP://A.Test.:80?q HTTP/1.1\r\nhost: a.test\r\nKept:  a b \r\n"
                       "Connection: upgrade, hop\r\nHop: 1\r\nUpgrade: h2c\r\nTE: x\r\n\r\n";
    cleanup_buf struct buf out = { 0 };

    for (size_t len = 0; len < strlen(text); len++)
        cr_assert_eq(http_parse_request(text, len, NULL, &request), -EAGAIN, "%zu", len);
    cr_assert_eq(parse(text), 0);
    cr_expect(http_host_agrees(&request));
    http_add_request(&out, &request, NULL);
    cr_expect_str_eq(out.data,
                     "GET /?q HTTP/1.1\r\nHost: a.test\r\nKept: a b\r\nConnection: close\r\n\r\n");
}

Test(egress_messages, doubtful_requests_are_refused)
{
    static const char *const cases[] = {
        "GET / HTTP/1.1\r\n",
        "GET https://a.test/ HTTP/1.1\r\n",
        "GET http://a.test@b.test/ HTTP/1.1\r\n",
        "GET http://a.test#.b.test/ HTTP/1.1\r\n",
        "GET  http://a.test/ HTTP/1.1\r\n",
        "GET http://a.test/ HTTP/2.0\r\n",
        "GET http://a.test/ HTTP/1.1\n",
        "TRACE http://a.test/ HTTP/1.1\r\n",
        "CONNECT a.test HTTP/1.1\r\n",
        "POST http://a.test/ HTTP/1.0\r\nTransfer-Encoding: chunked\r\n",
    };
    static const char *const fields[] = {
        "A: b\rc",
        "A: b\r\n folded",
        "Host : b.test",
        "no colon",
        "Host: a.test\r\nHost: a.test",
        "Content-Length: +1",
        "Content-Length: 1, 1",
        "Content-Length: 18446744073709551617",
        "Content-Length: 1\r\nContent-Length: 1",
        "Content-Length: 1\r\nTransfer-Encoding: chunked",
        "Transfer-Encoding: gzip, chunked",
    };

    ARRAY_FOREACH(text, cases)
        cr_expect_eq(parse(fmt("%s\r\n", *text)), -EBADMSG, "%s", *text);
    ARRAY_FOREACH(field, fields)
        cr_expect_eq(parse(fmt(GET "%s\r\n\r\n", *field)), -EBADMSG, "%s", *field);
    cr_expect_eq(parse(fmt(GET "A: %0*d", (int)HEAD_MAX_BYTES, 0)), -EBADMSG);
}

Test(egress_messages, a_blank_before_a_colon_is_taken_out_of_a_response)
{
    static struct http_response response;
    const char *text = "HTTP/1.1 200 OK\r\nA \t: b\r\nContent-Length : 1\r\n\r\n";
    const char *folded = "HTTP/1.1 200 OK\r\nA: b\r\n C: d\r\n\r\n";
    cleanup_buf struct buf out = { 0 };

    cr_assert_eq(http_parse_response(text, strlen(text), false, &response), 0);
    head_add_end_to_end(&response.head, &out);
    cr_expect_str_eq(out.data, "A: b\r\nContent-Length: 1\r\n");
    cr_expect_neq(response.body.state, BODY_UNTIL_CLOSE);
    cr_expect_eq(http_parse_response(folded, strlen(folded), false, &response), -EBADMSG);
}

Test(egress_messages, a_chunked_body_ends_in_the_same_place_however_it_is_cut)
{
    static const char text[] = "A;x=\"y\"\r\n0\r\n\r\n12345\r\n00\r\nTrailer: 1\r\n\r\nNEXT";
    const size_t len = sizeof text - 1, end = len - strlen("NEXT");

    for (size_t cut = 0; cut <= end; cut++) {
        struct body body = { .state = BODY_SIZE };

        cr_expect_eq(body_scan(&body, text, cut), (ssize_t)cut);
        cr_expect_eq(body_scan(&body, text + cut, len - cut), (ssize_t)(end - cut));
        cr_expect_eq(body.state, BODY_DONE);
    }
}

Test(egress_messages, doubtful_chunks_are_refused)
{
    static const char *const cases[] = {
        "\r\n",        ";\r\n",      "1\n",         "0x1\r\n",  "-1\r\n",
        "1 \r\n",      "1;a\nb\r\n", "1\r\nab\r\n", "1\r\na\n", "10000000000000001\r\n",
        "0\r\nA: b\n",
    };

    ARRAY_FOREACH(text, cases)
        cr_expect_eq(body_scan(&(struct body){ .state = BODY_SIZE }, *text, strlen(*text)),
                     -EBADMSG, "%s", *text);
}

static void add_number(struct buf *out, size_t number, int width)
{
    while (width-- > 0)
        buf_add_char(out, (char)(number >> (8 * width)));
}

/* A hello with `copies` server name extensions, in records of `record_len` bytes. */
static struct buf hello(const char *name, size_t copies, size_t record_len)
{
    static const char before_extensions[2 + 32 + 1 + 2 + 1] = { 3, 3 };
    size_t len = strlen(name), extensions_len = copies * (len + 9);
    cleanup_buf struct buf message = { 0 };
    struct buf records = { 0 };

    add_number(&message, 1, 1);
    add_number(&message, sizeof before_extensions + 2 + extensions_len, 3);
    buf_add(&message, before_extensions, sizeof before_extensions);
    add_number(&message, extensions_len, 2);
    for (size_t i = 0; i < copies; i++) {
        add_number(&message, len + 5, 4);
        add_number(&message, len + 3, 2);
        add_number(&message, len, 3);
        buf_add_str(&message, name);
    }
    for (size_t at = 0; at < message.len; at += record_len) {
        buf_add_str(&records, "\x16\x03\x01");
        add_number(&records, MIN(record_len, message.len - at), 2);
        buf_add(&records, message.data + at, MIN(record_len, message.len - at));
    }
    return records;
}

Test(egress_messages, a_hello_is_read_over_any_records_and_not_before_it_is_whole)
{
    for (size_t record_len = 1; record_len < 70; record_len++) {
        cleanup_buf struct buf bytes = hello("A.test", 1, record_len);
        struct host host;

        for (size_t len = 0; len < bytes.len; len++)
            cr_assert_eq(hello_server_name(bytes.data, len, &host), -EAGAIN);
        cr_assert_eq(hello_server_name(bytes.data, bytes.len, &host), 0);
        cr_expect_str_eq(host.name, "a.test");
    }
}

Test(egress_messages, a_hello_must_name_the_target_once)
{
    static const struct {
        const char *name;
        size_t copies;
        enum tunnel_content content;
    } cases[] = {
        { "a.test", 1, TUNNEL_OPAQUE },   { "b.test", 1, TUNNEL_DENIED },
        { "a.test", 0, TUNNEL_DENIED },   { "a.test", 2, TUNNEL_DENIED },
        { "a.test:1", 1, TUNNEL_DENIED }, { "", 1, TUNNEL_DENIED },
    };
    const struct host target = { .name = "a.test", .port = PORT_HTTPS };

    ARRAY_FOREACH(row, cases) {
        cleanup_buf struct buf bytes = hello(row->name, row->copies, 512);

        cr_expect_eq(tunnel_inspect(&target, bytes.data, bytes.len, &(struct error){ 0 }),
                     row->content, "%s %zu", row->name, row->copies);
    }
}

Test(egress_messages, only_a_port_listed_by_number_carries_other_protocols)
{
    const struct host web = { .name = "a.test", .port = 443 }, other = { "a.test", .port = 22 };
    struct error why;

    cr_expect_eq(tunnel_inspect(&web, "SSH-", 4, &why), TUNNEL_HTTP);
    cr_expect_eq(tunnel_inspect(&other, "SSH-", 4, &why), TUNNEL_OPAQUE);
    cr_expect_eq(tunnel_inspect(&other, "GE", 2, &why), TUNNEL_UNDECIDED);
    cr_expect_eq(tunnel_inspect(&other, "GET /", 5, &why), TUNNEL_HTTP);
}
