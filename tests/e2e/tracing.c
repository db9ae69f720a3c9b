/* Spans as a collector receives them. */
#include "e2e/bridge.h"
#include "telemetry/exporter.h"

#include <stdio.h>

#define TRACE "4bf92f3577b34da6a3ce929d0e0e4736"
#define PARENT "00f067aa0ba902b7"
#define SAMPLED "00-" TRACE "-" PARENT "-01"
#define OTLP "OTEL_EXPORTER_OTLP_"
#define AT_ONCE "OTEL_BSP_SCHEDULE_DELAY=0"
#define AT_EXIT "OTEL_BSP_SCHEDULE_DELAY=1000000"
#define SPANS "body/resourceSpans/0/scopeSpans/0/spans"

static FILE *collector;

static void stop_collector(void)
{
    if (collector)
        pclose(collector);
}

TestSuite(tracing, .fini = stop_collector, .timeout = 120);

/* `arguments` are those of collector.py after the first. Returns the variable that points at it. */
static const char *start_collector(const char *origin, const char *arguments)
{
    collector =
        popen(fmt("exec python3 tests/e2e/collector.py %s %s", scratch_dir(), arguments), "we");
    cr_assert(eventually(get_file(scratch_path("port"))));
    return fmt(OTLP "ENDPOINT=%s:%s", origin, get_file(scratch_path("port")));
}

static const char *plain_collector(const char *statuses)
{
    return start_collector("http://127.0.0.1", statuses);
}

static const char *request_text(int number)
{
    return get_file(scratch_path(fmt("%d", number)));
}

static const struct reply *await_request(int number)
{
    cr_assert(eventually(request_text(number)), "request %d never came", number);
    return reply_parse(request_text(number), strlen(request_text(number)));
}

static const cJSON *span_in(const struct reply *request, int index)
{
    const cJSON *span = json_at(request->message, fmt(SPANS "/%d", index));

    cr_assert_not_null(span, "no span %d in %s", index, request->line);
    return span;
}

/* The value of a string or integer attribute; "none" if it is absent. */
static const char *attribute(const cJSON *owner, const char *key)
{
    const cJSON *item;

    cJSON_ArrayForEach(item, json_get(owner, "attributes"))
        if (streq(json_get_string(item, "key"), key))
            return cJSON_GetStringValue(json_get(item, "value")->child);
    return "none";
}

#define expect_attribute(owner, key, wanted)                                                       \
    cr_expect_str_eq(attribute(owner, key), wanted, "%s is %s", key, attribute(owner, key))

/* Runs code that prints its TRACEPARENT. `meta` holds members of _meta. */
static const struct reply *call_within(struct client *client, const char *meta)
{
    return rpc(client, "tools/call",
               fmt("{'name': 'execute_code', '_meta': {%s}, 'arguments': {'session': 's',"
                   " 'language': 'bash', 'code': 'printf %%s $TRACEPARENT'}}",
                   meta));
}

static bool has_said(const struct client *client, const char *part)
{
    return strstr(server_stderr(client), part);
}

Test(tracing, a_span_joins_the_callers_trace_and_parents_the_code)
{
    struct client *client =
        serve(.env = LIST(plain_collector("200"), AT_EXIT, (OTLP "HEADERS=Api-Key=a%20b"),
                          "OTEL_SERVICE_NAME=ci"));
    const struct reply *run =
        call_within(client, "'traceparent': '" SAMPLED "', 'tracestate': 'a=1'");
    shut_down(client);

    const struct reply *request = await_request(1);
    const cJSON *span = span_in(request, 0);
    expect_message(request, "{'path': '/v1/traces',"
                            " 'headers': {'Content-Type': 'application/json', 'Api-Key': 'a b'}}");
    expect_attribute(json_at(request->message, "body/resourceSpans/0/resource"), "service.name",
                     "ci");
    cr_expect(json_includes(span, json_of("{'traceId': '" TRACE "', 'parentSpanId': '" PARENT "',"
                                          " 'traceState': 'a=1', 'flags': 769, 'kind': 2,"
                                          " 'name': 'tools/call execute_code', 'status': null}")),
              "%s", request->line);
    cr_expect_lt(strtoull(json_get_string(span, "startTimeUnixNano"), NULL, 10),
                 strtoull(json_get_string(span, "endTimeUnixNano"), NULL, 10));
    expect_attribute(span, "mcp.method.name", "tools/call");
    expect_attribute(span, "mcp.protocol.version", MODERN_REVISION);
    expect_attribute(span, "gen_ai.operation.name", "execute_tool");
    expect_attribute(span, "gen_ai.tool.name", "execute_code");
    expect_attribute(span, "jsonrpc.request.id", fmt("%d", json_get(run->message, "id")->valueint));
    expect_attribute(span, "codecell.run.id", field_text(run, "run"));
    expect_attribute(span, "codecell.run.exit_code", "0");
    expect_stdout(run, fmt("00-" TRACE "-%s-01", json_get_string(span, "spanId")));
    cr_expect_null(strstr(request->line, "printf"));
}

Test(tracing, a_tool_that_code_calls_is_a_child_span_and_is_told_so)
{
    struct client *client = serve(.env = LIST(plain_collector("200"), AT_EXIT),
                                  .profile = shop_profile("", tool_entry("legacy", "")));

    sh(client, "codecell-tool shop.fail");
    shut_down(client);

    const struct reply *request = await_request(1);
    const cJSON *child = span_in(request, 0), *parent = span_in(request, 1);
    cr_expect(json_includes(child, json_of("{'name': 'tools/call fail', 'kind': 3}")));
    expect_text(json_get_string(child, "parentSpanId"), json_get_string(parent, "spanId"));
    expect_attribute(child, "codecell.mcp.server", "shop");
    expect_attribute(child, "error.type", "tool_error");
    expect_contains(received(), fmt("%s-%s-01", json_get_string(parent, "traceId"),
                                    json_get_string(child, "spanId")));
}

Test(tracing, every_call_has_one_span_however_it_ends)
{
    struct client *client = serve(.env = LIST(plain_collector("200"), AT_EXIT));
    const char *run = field_text(sh(client, "exit 3"), "run"), *mark = sleep_mark();

    call_tool(client, "read_output", fmt("{'run': '%s'}", run));
    call_tool(client, "execute_code", "{}");
    int id = start_sh(client, fmt("sleep %s", mark));
    cr_assert(eventually(is_sleeping(mark)));
    send_cancel(client, id);
    shut_down(client);

    const struct reply *request = await_request(1);
    cr_assert_eq(cJSON_GetArraySize(json_at(request->message, SPANS)), 4);
    cr_expect(json_includes(span_in(request, 0),
                            json_of("{'status': {'code': 2}, 'parentSpanId': null}")));
    expect_attribute(span_in(request, 0), "error.type", "tool_error");
    expect_attribute(span_in(request, 0), "codecell.run.exit_code", "3");
    expect_attribute(span_in(request, 1), "error.type", "none");
    expect_attribute(span_in(request, 1), "codecell.run.id", run);
    expect_attribute(span_in(request, 2), "error.type", "tool_error");
    expect_attribute(span_in(request, 2), "codecell.run.id", "none");
    expect_attribute(span_in(request, 3), "error.type", "cancelled");
}

Test(tracing, without_an_endpoint_the_callers_valid_traceparent_reaches_the_code)
{
    struct client *client = serve(.env = LIST("TRACEPARENT=" SAMPLED));

    expect_stdout(call_within(client, "'traceparent': '" SAMPLED "'"), SAMPLED);
    expect_stdout(call_within(client, "'traceparent': 'nonsense'"), "");
}

static const struct reply *run_traced(struct client *client, const char *language, const char *code,
                                      const char *arguments)
{
    return rpc(client, "tools/call",
               fmt("{\"name\": \"execute_code\", \"_meta\": {\"traceparent\": \"%s\"}, "
                   "\"arguments\": {\"language\": \"%s\", \"code\": \"%s\"%s}}",
                   SAMPLED, language, code, arguments));
}

Test(tracing, a_trace_reaches_its_own_call_alone_in_either_language)
{
    static const char *const languages[][2] = {
        { "python", "import os; os.system('printenv TRACEPARENT')" },
        { "bash", "printenv TRACEPARENT" },
    };
    struct client *client = serve();

    for (size_t i = 0; i < ARRAY_LEN(languages); i++) {
        const char *language = languages[i][0], *code = languages[i][1];

        expect_field_has(run_traced(client, language, code, ""), "stdout", TRACE);
        expect_field_has(run_traced(client, language, code, ", \"session\": \"a\""), "stdout",
                         TRACE);
        expect_fields(run_code(client, language, (const char *[2]){ code, IN_SESSION }),
                      "{'stdout': ''}");
    }
}

Test(tracing, a_call_that_its_caller_does_not_sample_is_not_sent)
{
    struct client *client = serve(.env = LIST(plain_collector("200")));
    const char *seen =
        field_text(call_within(client, "'traceparent': '00-" TRACE "-" PARENT "-00'"), "stdout");

    shut_down(client);
    cr_expect_null(request_text(1));
    cr_expect(after_prefix(seen, "00-" TRACE) && ends_with(seen, "-00"), "%s", seen);
}

Test(tracing, codecell_run_joins_the_trace_in_its_environment)
{
    cli_with(.args = LIST("run", "-c", "1"),
             .env = LIST(plain_collector("200"), "TRACEPARENT=" SAMPLED));

    const cJSON *span = span_in(await_request(1), 0);
    cr_expect(json_includes(span, json_of("{'name': 'execute_tool execute_code', 'kind': 1,"
                                          " 'parentSpanId': '" PARENT "'}")));
    expect_attribute(span, "mcp.method.name", "none");
}

Test(tracing, content_is_sent_when_asked_but_never_a_passed_value)
{
    struct client *client =
        serve(.env = LIST(plain_collector("200"), "TOKEN=hush\"hush",
                          "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true"),
              .profile = "{'env': {'pass': ['TOKEN']}}");

    sh(client, fmt("echo \"<$TOKEN>\" # hush\"hush %0100000d", 0));
    const struct reply *request = await_request(1);
    const char *arguments = attribute(span_in(request, 0), "gen_ai.tool.call.arguments");
    const char *result = attribute(span_in(request, 0), "gen_ai.tool.call.result");

    cr_expect(after_prefix(json_get_string(json_of(arguments), "code"), "echo"));
    cr_expect_lt(strlen(arguments), 20000);
    cr_expect_str_eq(json_get_string(json_of(result), "stdout"), "<[redacted]>\n");
    cr_expect_null(strstr(request->line, "hush"));
}

Test(tracing, a_batch_is_sent_again_only_if_the_refusal_may_pass)
{
    struct client *client = serve(.env = LIST(plain_collector("503,400,200"), AT_ONCE));

    call_tool(client, "sessions", NULL);
    cr_expect_str_eq(await_request(2)->line, await_request(1)->line);
    cr_assert(eventually(has_said(client, "status 400")));
    shut_down(client);
    cr_expect_null(request_text(3));
}

Test(tracing, a_silent_collector_holds_up_nothing_and_the_queue_is_bounded)
{
    struct client *client = serve(.env = LIST(plain_collector("0"), AT_ONCE, OTLP "TIMEOUT=0"));

    call_tool(client, "sessions", NULL);
    await_request(1);
    for (int i = 0; i < EXPORTER_MAX_SPANS; i++)
        call_tool(client, "sessions", NULL);
    cr_expect_not(has_said(client, "dropping spans"));
    call_tool(client, "sessions", NULL);
    cr_expect(eventually(has_said(client, "dropping spans")));
    shut_down(client);
    cr_expect(has_said(client, "had not answered"));
}

Test(tracing, a_dead_collector_is_reported_once)
{
    struct client *client =
        serve(.env = LIST(fmt(OTLP "ENDPOINT=http://127.0.0.1:%d", closed_port()), AT_ONCE,
                          OTLP "TIMEOUT=240"));
    expect_stdout(sh(client, "echo"), "\n");
    cr_assert(eventually(has_said(client, "cannot send spans")));
    expect_stdout(sh(client, "echo"), "\n");
    shut_down(client);
    cr_expect_str_eq(strchr(server_stderr(client), '\n'), "\n", "%s", server_stderr(client));
}

/* A key and its self-signed certificate, in one file. */
static const char *make_certificate(const char *name, const char *subject)
{
    const char *path = scratch_path(name);

    require_program("openssl");
    host_shell("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=%s "
               "-addext subjectAltName=%s -keyout - -out - >%s 2>/dev/null",
               name, subject, path);
    return path;
}

static void expect_refusal_of(const char *const *env, const char *cause)
{
    struct client *client = serve(.env = env);

    call_tool(client, "sessions", NULL);
    cr_expect(eventually(has_said(client, cause)), "%s", server_stderr(client));
    cr_expect_null(request_text(1));
}

Test(tracing, https_needs_a_trusted_certificate_for_the_very_host)
{
    const char *pem = make_certificate("server", "DNS:localhost");
    const char *endpoint = start_collector("https://localhost", fmt("200 %s", pem));
    const char *by_address = fmt(OTLP "ENDPOINT=https://127.0.0.1%s", strrchr(endpoint, ':'));
    const char *trust = fmt(OTLP "CERTIFICATE=%s", pem);

    expect_refusal_of(LIST(endpoint, AT_ONCE), "signed");
    expect_refusal_of(LIST(by_address, AT_ONCE, trust), "mismatch");
    expect_refusal_of(LIST(endpoint, AT_ONCE, OTLP "CERTIFICATE=missing.pem"), "missing.pem");
    call_tool(serve(.env = LIST(endpoint, AT_ONCE, trust)), "sessions", NULL);
    expect_attribute(span_in(await_request(1), 0), "gen_ai.tool.name", "sessions");
}

Test(tracing, https_can_show_a_client_certificate)
{
    const char *pem = make_certificate("server", "IP:127.0.0.1");
    const char *own = make_certificate("client", "DNS:client.test");
    const char *endpoint = start_collector("https://127.0.0.1", fmt("200 %s %s", pem, own));
    const char *by_name = fmt(OTLP "ENDPOINT=https://localhost%s", strrchr(endpoint, ':'));
    const char *trust = fmt(OTLP "CERTIFICATE=%s", pem);
    const char *certificate = fmt(OTLP "CLIENT_CERTIFICATE=%s", own);
    const char *key = fmt(OTLP "CLIENT_KEY=%s", own);

    expect_refusal_of(LIST(by_name, AT_ONCE, trust, certificate, key), "mismatch");
    call_tool(serve(.env = LIST(endpoint, AT_ONCE, trust, certificate, key)), "sessions", NULL);
    expect_attribute(span_in(await_request(1), 0), "gen_ai.tool.name", "sessions");
}
