/* JSON-RPC and the revisions: what is answered, with which id, in which shape. */
#include "base/buf.h"
#include "support/client.h"

#define VERSION_KEY "'io.modelcontextprotocol/protocolVersion'"

TestSuite(protocol_messages, .timeout = 120);

static const struct reply *exchange(struct client *client, const char *line)
{
    send_line(client, json_text(line));
    return await_message(client);
}

static void expect_error(const struct reply *reply, int code)
{
    expect_message(reply, fmt("{'jsonrpc': '2.0', 'error': {'code': %d}, 'result': null}", code));
}

static void expect_error_without_id(const struct reply *reply, int code)
{
    expect_error(reply, code);
    cr_expect_null(json_get(reply->message, "id"), "%s", reply->line);
}

/* Replies to what came before would have to precede this one. */
static void expect_served_and_nothing_else(struct client *client)
{
    cr_expect_not_null(rpc(client, "tools/list", NULL)->result);

    const struct reply *stray = take_message(client, "{}");
    cr_expect_null(stray, "%s", stray ? stray->line : "");
}

Test(protocol_messages, each_legacy_revision_gets_its_own_shapes)
{
    static const struct {
        const char *name;
        bool annotated, structured;
    } revisions[] = {
        { "2024-11-05", false, false },
        { "2025-03-26", true, false },
        { "2025-06-18", true, true },
        { "2025-11-25", true, true },
    };

    ARRAY_FOREACH(revision, revisions) {
        struct client *client = serve(.revision = revision->name);

        expect_message(
            client_greeting(client),
            fmt("{'result': {'protocolVersion': '%s', 'serverInfo': {'name': 'codecell'},"
                " 'capabilities': {'tools': {}, 'resources': {}, 'extensions': null}}}",
                revision->name));
        cr_expect(strstr(rpc(client, "ping", NULL)->line, "\"result\":{}"));

        const struct reply *list = rpc(client, "tools/list", NULL);
        expect_message(list, "{'result': {'resultType': null, 'ttlMs': null, '_meta': null}}");
        cr_expect_eq(!!json_at(list->result, "tools/0/annotations"), revision->annotated, "%s",
                     revision->name);
        cr_expect_eq(!!json_at(list->result, "tools/0/outputSchema"), revision->structured, "%s",
                     revision->name);

        const struct reply *run = expect_text_has(py(client, "print(6 * 707)"), "4242");
        cr_expect_eq(!!run->fields, revision->structured, "%s", run->line);
    }
}

Test(protocol_messages, discovery_names_the_revisions_and_the_server)
{
    expect_message(rpc(serve(), "server/discover", NULL),
                   "{'result': {'resultType': 'complete', 'ttlMs': 0, 'cacheScope': 'private',"
                   " 'supportedVersions': ['2026-07-28', '2025-11-25', '2025-06-18', '2025-03-26', "
                   "'2024-11-05'],"
                   " 'capabilities': {'extensions': {'io.modelcontextprotocol/tasks': {}}},"
                   " '_meta': {'io.modelcontextprotocol/serverInfo': {'name': 'codecell'}}}}");
}

Test(protocol_messages, a_call_may_be_the_first_line)
{
    const struct reply *reply = expect_stdout(py(serve(), "print(1)"), "1\n");

    expect_message(reply, "{'result': {'resultType': 'complete', 'ttlMs': null}}");
}

Test(protocol_messages, initialize_offers_the_last_legacy_revision_for_any_other)
{
    struct client *client = serve(.revision = "2099-01-01");
    const char *offer = "{'result': {'protocolVersion': '2025-11-25'}}";

    expect_message(client_greeting(client), offer);
    expect_message(rpc(client, "initialize", "{'protocolVersion': '2026-07-28'}"), offer);
}

Test(protocol_messages, the_era_is_decided_for_each_request)
{
    struct client *client = serve();
    const char *bare_list = "{'jsonrpc': '2.0', 'id': 'a', 'method': 'tools/list', 'params': "
                            "{'_meta': {'progressToken': 1}}}";

    expect_message(rpc(client, "tools/list", NULL), "{'result': {'resultType': 'complete'}}");
    expect_error(exchange(client, bare_list), -32602);
    expect_message(exchange(client, "{'jsonrpc': '2.0', 'id': 'b', 'method': 'ping'}"),
                   "{'result': {}}");

    exchange(client, "{'jsonrpc': '2.0', 'id': 'c', 'method': 'initialize', 'params': "
                     "{'protocolVersion': '2025-06-18'}}");
    expect_message(exchange(client, bare_list), "{'result': {'resultType': null}}");
    expect_message(rpc(client, "tools/list", NULL), "{'result': {'resultType': 'complete'}}");
    expect_message(rpc(client, "tools/list", "{'_meta': {" VERSION_KEY ": '2024-11-05'}}"),
                   "{'result': {'resultType': null}}");
}

Test(protocol_messages, a_modern_request_must_state_a_known_version_and_capabilities)
{
    struct client *client = serve(.revision = "2025-11-25");
    const struct reply *unknown =
        rpc(client, "tools/list", "{'_meta': {" VERSION_KEY ": '2099-01-01'}}");

    expect_message(unknown, "{'error': {'code': -32022, 'data': {'requested': '2099-01-01'}}}");
    cr_expect_eq(cJSON_GetArraySize(json_at(unknown->message, "error/data/supported")), 5);
    expect_error(rpc(client, "tools/list", "{'_meta': {" VERSION_KEY ": '2026-07-28'}}"), -32602);
    expect_error(rpc(client, "tools/list", "{'_meta': {" VERSION_KEY ": 5}}"), -32602);
}

Test(protocol_messages, bad_methods_and_params_get_their_codes)
{
    static const struct {
        const char *method, *params;
        int code;
    } cases[] = {
        { "no/such", NULL, -32601 },
        { "ping", NULL, -32601 },
        { "initialize", NULL, -32601 },
        { "tools/list\\u0000", NULL, -32601 },
        { "tools/list", "{'cursor': 'x'}", -32602 },
        { "tools/call", NULL, -32602 },
        { "tools/call", "{'name': 'no_such'}", -32602 },
        { "tools/call", "{'name': 'execute_code\\u0000'}", -32602 },
        { "tools/call", "{'name': 'execute_code', 'arguments': []}", -32602 },
        { "resources/read", NULL, -32602 },
    };
    struct client *client = serve();

    ARRAY_FOREACH(c, cases)
        expect_error(rpc(client, c->method, c->params), c->code);
    expect_refusal(rpc(client, "tools/call", "{'name': 'execute_code'}"), "code");
}

Test(protocol_messages, bad_lines_are_answered_and_survived)
{
    static const struct {
        const char *line;
        int code;
    } cases[] = {
        { "{oops", -32700 },
        { "'\xff'", -32700 },
        { "{'jsonrpc': '2.0', 'id': 1, 'method': 'ping'} x", -32700 },
        { "7", -32600 },
        { "{}", -32600 },
        { "[{'jsonrpc': '2.0', 'id': 1, 'method': 'ping'}]", -32600 },
        { "{'jsonrpc': '2.0', 'id': null, 'method': 'ping'}", -32600 },
        { "{'jsonrpc': '2.0', 'id': 1.5, 'method': 'ping'}", -32600 },
        { "{'jsonrpc': '2.0', 'id': {}, 'method': 'ping'}", -32600 },
    };
    struct client *client = serve();
    char deep[100000] = "";

    ARRAY_FOREACH(c, cases)
        expect_error_without_id(exchange(client, c->line), c->code);
    expect_error_without_id(exchange(client, memset(deep, '[', sizeof deep - 1)), -32600);
    expect_message(exchange(client, "{'id': 'a', 'method': 'ping'}"),
                   "{'id': 'a', 'error': {'code': -32600}}");
    expect_message(exchange(client, "{'jsonrpc': '2.0', 'id': 'b', 'method': 'ping', 'params': 1}"),
                   "{'id': 'b', 'error': {'code': -32602}}");
    expect_served_and_nothing_else(client);
}

Test(protocol_messages, notifications_responses_and_blank_lines_get_no_answer)
{
    struct client *client = serve();

    send_notification(client, "no/such", NULL);
    send_notification(client, "tools/call", "{'name': 'no_such'}");
    send_notification(client, "notifications/cancelled", "[]");
    send_cancel(client, 99);
    send_line(client, json_text("{'jsonrpc': '2.0', 'id': 7, 'result': {}}"));
    send_line(client, json_text("{'jsonrpc': '2.0', 'error': {'code': -32700, 'message': ''}}"));
    send_line(client, "\n \r");
    expect_served_and_nothing_else(client);
}

Test(protocol_messages, ids_come_back_exactly)
{
    static const char *const ids[] = {
        "0",    "-1",    "1000000000000000",   "5000000000000001", "123456789012345678901234567890",
        "\"\"", "\"7\"", "\"caf\xc3\xa9\\n\"", "\"a\\u0000b\"",    "\"\\ud800\"",
    };
    struct client *client = serve();

    ARRAY_FOREACH(id, ids) {
        const struct reply *reply = exchange(client, request_line(client, *id, "no/such", NULL));

        cr_expect(strstr(reply->line, fmt("\"id\":%s,", *id)), "%s: %s", *id, reply->line);
    }
}

Test(protocol_messages, code_is_never_cut_at_a_nul_or_a_surrogate)
{
    struct client *client = serve();

    expect_refusal(
        call_tool(client, "execute_code", "{'code': 'touch ran\\u0000; x', 'language': 'bash'}"),
        "code");
    expect_refusal(
        call_tool(client, "execute_code", "{'code': 'touch ran #\\ud800', 'language': 'bash'}"),
        "code");
    cr_expect_null(get_file(in_workspace("ran")));
}

static const char *bash_line(struct client *client, const char *id, const char *code)
{
    return request_line(
        client, id, "tools/call",
        fmt("{'name': 'execute_code', 'arguments': {'language': 'bash', 'code': '%s'}}", code));
}

Test(protocol_messages, a_batch_is_answered_as_one_array)
{
    struct client *client = serve(.revision = "2025-03-26");
    const char *notification = json_text("{'jsonrpc': '2.0', 'method': 'no/such'}");
    const char *batch = fmt("[%s,%s,7,%s,%s]", bash_line(client, "'a'", "echo hi"), notification,
                            request_line(client, "'b'", "initialize", NULL),
                            request_line(client, "'c'", "ping", NULL));

    expect_message(exchange(client, batch),
                   "[{'error': {'code': -32600}}, {'id': 'b', 'error': {'code': -32600}},"
                   " {'id': 'c', 'result': {}}, {'id': 'a', 'result': {'isError': false}}]");
    expect_error_without_id(exchange(client, "[]"), -32600);
    send_line(client, fmt("[%s]", notification));
    expect_served_and_nothing_else(client);
}

Test(protocol_messages, a_batch_has_a_largest_size)
{
    struct client *client = serve(.revision = "2025-03-26");
    cleanup_buf struct buf batch = { 0 };

    for (int id = 0; id < 1024; id++)
        buf_printf(&batch, "%s,", request_line(client, fmt("%d", id), "ping", NULL));
    expect_error_without_id(exchange(client, fmt("[%s7]", batch.data)), -32600);
    buf_set_len(&batch, batch.len - 1);
    cr_expect_eq(cJSON_GetArraySize(exchange(client, fmt("[%s]", batch.data))->message), 1024);
}

Test(protocol_messages, a_cancelled_call_is_left_out_of_its_batch)
{
    struct client *client = serve(.revision = "2025-03-26");

    send_line(client, fmt("[%s,%s]", bash_line(client, "50", "sleep 100"),
                          request_line(client, "51", "ping", NULL)));
    send_cancel(client, 50);
    expect_message(await_message(client), "[{'id': 51}]");
}

Test(protocol_messages, an_id_in_flight_cannot_be_used_again)
{
    struct client *client = serve();

    send_line(client, bash_line(client, "50", "until [ -e go ]; do sleep 0.05; done; echo first"));
    expect_error(exchange(client, bash_line(client, "50", "touch ran")), -32600);
    expect_stdout(exchange(client, bash_line(client, "'50'", "echo other")), "other\n");
    put_file(in_workspace("go"), "");
    expect_stdout(await_reply(client, 50), "first\n");
    expect_stdout(exchange(client, bash_line(client, "50", "echo again")), "again\n");
    cr_expect_null(get_file(in_workspace("ran")));
}

Test(protocol_messages, calls_run_side_by_side)
{
    struct client *client = serve();
    int ids[6];

    for (size_t i = 0; i < ARRAY_LEN(ids); i++)
        ids[i] = start_sh(
            client,
            fmt("touch %zu; until [ $(ls | wc -l) = 6 ]; do sleep 0.05; done; echo %zu", i, i));
    for (size_t i = 0; i < ARRAY_LEN(ids); i++)
        expect_stdout(await_reply(client, ids[i]), fmt("%zu\n", i));
}

Test(protocol_messages, cancellation_stops_the_work_in_silence)
{
    struct client *client = serve();
    const char *mark = sleep_mark();
    int id = start_sh(client, fmt("sleep %s", mark), "{'timeout': 100}");

    cr_assert(eventually(is_sleeping(mark)));
    send_cancel(client, id);
    cr_expect(eventually(!is_sleeping(mark)));
    shut_down(client);
    cr_expect_null(take_message(client, "{}"));
}
