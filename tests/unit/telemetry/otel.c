#include "support/host.h"
#include "support/text.h"
#include "telemetry/otel_settings.h"

#include <errno.h>

#define TRACE "4bf92f3577b34da6a3ce929d0e0e4736"
#define SPAN "00f067aa0ba902b7"
#define OTLP "OTEL_EXPORTER_OTLP_"
#define ENDPOINT OTLP "ENDPOINT=http://a.test"

static struct otel_settings settings;
static const char *complaints;

static void tear_down(void)
{
    otel_settings_done(&settings);
    settings = (struct otel_settings){ 0 };
}

TestSuite(otel, .fini = tear_down, .timeout = 120);

/* Reads the settings from an environment that has only these. */
#define read_from(...) read_settings(LIST(__VA_ARGS__))
static bool read_settings(const char *const *env)
{
    cleanup_strv struct strv said = { 0 };
    char **usual = environ;

    tear_down();
    environ = (char **)env;
    bool is_on = otel_settings_read(&settings, &said);
    environ = usual;

    cleanup_free char *joined = strv_join(&said, "\n");
    complaints = fmt("%s", joined);
    return is_on;
}

Test(otel, a_traceparent_is_read_strictly)
{
    static const char *const invalid[] = {
        NULL,
        "",
        "00-" TRACE "-" SPAN,
        "00-" TRACE "-" SPAN "-1",
        "00-" TRACE "-" SPAN "-01-more",
        "00-" TRACE "-" SPAN "-01\n",
        "01-" TRACE "-" SPAN "-01more",
        "ff-" TRACE "-" SPAN "-01",
        "00-" TRACE "0-" SPAN "-01",
        "00-" TRACE "-00F067AA0BA902B7-01",
        "00-" TRACE "-0000000000000000-01",
        "00-00000000000000000000000000000000-" SPAN "-01",
    };
    struct trace_context context;

    ARRAY_FOREACH(text, invalid)
        cr_expect_not(traceparent_parse(*text, &context), "%s", *text);
    cr_assert(traceparent_parse("cc-" TRACE "-" SPAN "-f1-from-the-future", &context));
    cr_expect(streq(traceparent_of(&context).text, "00-" TRACE "-" SPAN "-01"));
}

Test(otel, nothing_is_sent_or_said_unless_asked)
{
    cr_expect_not(read_from("OTEL_SERVICE_NAME=a", OTLP "ENDPOINT=", OTLP "PROTOCOL=grpc") ||
                  *complaints);
    cr_expect_not(read_from(ENDPOINT, "OTEL_SDK_DISABLED=TRUE") || *complaints);
    cr_expect_not(read_from(ENDPOINT, "OTEL_TRACES_EXPORTER=none") || *complaints);
    cr_expect(read_from(ENDPOINT, "OTEL_SDK_DISABLED=false", "OTEL_TRACES_EXPORTER=console,otlp"));
    cr_expect_not(settings.captures_content);
}

Test(otel, only_the_general_endpoint_gets_the_signals_path)
{
    static const char *const cases[][2] = {
        { OTLP "ENDPOINT=http://a.test", "a.test 80 /v1/traces" },
        { OTLP "ENDPOINT=HTTPS://a.test/", "a.test 443 /v1/traces" },
        { OTLP "ENDPOINT=http://[::1]:4318/otlp?k=v", "::1 4318 /otlp/v1/traces?k=v" },
        { OTLP "TRACES_ENDPOINT=http://b.test:1", "b.test 1 /" },
        { OTLP "TRACES_ENDPOINT=http://b.test/own", "b.test 80 /own" },
    };
    const struct url *url = &settings.collector.url;

    ARRAY_FOREACH(row, cases) {
        cr_assert(read_from((*row)[0], ENDPOINT), "%s", (*row)[0]);
        cr_expect_str_eq(fmt("%s %s %s", url->host, url->port, url->target), (*row)[1]);
    }
}

Test(otel, a_bad_endpoint_is_reported_without_being_quoted)
{
    static const char *const urls[] = {
        "a.test:4318",        "ftp://a.test",      "http:/",         "http://",
        "http://u:p@a.test",  "http://a.test:0",   "http://a.test:", "http://a.test:65536",
        "http://a.test/a\nb", "http://a.test/a b", "http://[::1",    "http://a.test/#b",
    };

    ARRAY_FOREACH(url, urls) {
        cr_expect_not(read_from(fmt(OTLP "ENDPOINT=%s", *url)), "%s", *url);
        cr_expect(strstr(complaints, OTLP "ENDPOINT") && !strstr(complaints, "a.test"));
    }
}

Test(otel, another_protocol_is_reported)
{
    cr_expect(!read_from(ENDPOINT, OTLP "PROTOCOL=grpc") && strstr(complaints, "http/json"));
    cr_expect(read_from(ENDPOINT, OTLP "PROTOCOL=http/protobuf") && strstr(complaints, "json"));
    cr_expect(read_from(ENDPOINT, OTLP "PROTOCOL=grpc", OTLP "TRACES_PROTOCOL=http/json"));
    cr_expect_str_empty(complaints);
}

Test(otel, lists_are_trimmed_and_percent_decoded)
{
    read_from(ENDPOINT, OTLP "HEADERS=lost=1", OTLP "TRACES_HEADERS= a = Basic%20x+y== ,b=%2C, ",
              "OTEL_RESOURCE_ATTRIBUTES=service.name=lost,service.version=9,k%3D=%C3%A9",
              "OTEL_SERVICE_NAME=ci");
    cr_expect_str_eq(joined(&settings.headers, "|"), "a|Basic x+y==|b|,");
    cr_expect_str_eq(joined(&settings.resource, "|"), "service.name|ci|service.version|9|k=|é");
}

Test(otel, a_header_cannot_break_the_request_or_leak_into_a_message)
{
    static const char *const lists[] = { "a=hush%0D%0Ab: c", "a=hush%00", "a=hush%4",
                                         "a b=hush",         "ok=1,hush", "=hush" };

    ARRAY_FOREACH(list, lists) {
        cr_expect(read_from(ENDPOINT, fmt(OTLP "HEADERS=%s", *list)));
        cr_expect_eq(settings.headers.len, 0, "%s", *list);
        cr_expect(strstr(complaints, OTLP "HEADERS") && !strstr(complaints, "hush"), "%s", *list);
    }
}

Test(otel, a_bad_number_gives_way_to_the_default)
{
    read_from(ENDPOINT, OTLP "TIMEOUT=250");
    cr_expect_eq(settings.collector.timeout_ms, 250);
    read_from(ENDPOINT, OTLP "TIMEOUT=5s");
    cr_expect_eq(settings.collector.timeout_ms, 10000);
    cr_expect(strstr(complaints, OTLP "TIMEOUT"));
}

Test(otel, samplers_heed_the_parent_only_if_named_so)
{
    static const struct {
        const char *sampler, *ratio;
        bool root, sampled, unsampled;
    } cases[] = {
        { "", "", true, true, false },
        { "unheard_of", "", true, true, false },
        { "always_on", "", true, true, true },
        { "always_off", "", false, false, false },
        { "parentbased_always_off", "", false, true, false },
        /* The last 56 bits of TRACE are 0.807 of their range. */
        { "traceidratio", "0.2", true, true, true },
        { "parentbased_traceidratio", "0.19", false, true, false },
    };
    const struct trace_context on = { TRACE, SPAN, TRACE_FLAG_SAMPLED }, off = { TRACE, SPAN };

    ARRAY_FOREACH(row, cases) {
        read_from(ENDPOINT, fmt("OTEL_TRACES_SAMPLER=%s", row->sampler),
                  fmt("OTEL_TRACES_SAMPLER_ARG=%s", row->ratio));
        cr_expect_eq(otel_samples(&settings, &on, NULL), row->root, "%s", row->sampler);
        cr_expect_eq(otel_samples(&settings, &on, &on), row->sampled, "%s", row->sampler);
        cr_expect_eq(otel_samples(&settings, &off, &off), row->unsampled, "%s", row->sampler);
    }
}

Test(otel, a_response_is_read_up_to_its_final_head)
{
    static const struct {
        const char *text;
        int outcome;
        unsigned retry_after;
    } cases[] = {
        { "", -EAGAIN },
        { "HTTP/1.1 200 OK\r\n", -EAGAIN },
        { "HTTP/1.1 100 Continue\r\n\r\n", -EAGAIN },
        { "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.0 200\r\n\r\n", 200 },
        { "HTTP/1.1 429 Slow\r\nretry-after: 7\r\n\r\n", 429, 7 },
        { "HTTP/1.1 503 No\r\n\r\nbody\r\nRetry-After: 7\r\n", 503 },
        { "HTTP/1.1 2000 OK\r\n\r\n", -EPROTO },
        { "SSH-2.0\r\n\r\n", -EPROTO },
    };

    ARRAY_FOREACH(row, cases) {
        const struct buf text = { (char *)row->text, strlen(row->text) };
        struct collector_response response = { 0 };

        cr_expect_eq(collector_parse_response(&text, &response) ?: response.status, row->outcome,
                     "%s", row->text);
        cr_expect_eq(response.retry_after, row->retry_after, "%s", row->text);
    }
}
