/* Asking the person about a host. What a hostile party must not gain is in containment_grants.c. */
#include "e2e/asking.h"

#define COUNTED BASH("echo >>began; " FETCH("a.test"), "")
#define IN_A BASH(FETCH("a.test"), ", 'session': 'a'")

TestSuite(asking, .timeout = 120);

Test(asking, always_lets_the_same_run_go_on_and_is_stored)
{
    struct client *client = serve_asking(.capabilities = FORMS);
    const struct reply *reply = execute_and_answer(client, COUNTED, ACCEPT("always"));

    expect_stdout(reply, "served");
    expect_notice(reply, "allowed a.test:80 for this workspace");
    expect_file("began", "\n");
    expect_stdout(execute(serve_asking(), COUNTED), "served");
    expect_text(cli("allow", "--list").out, "a.test:80\n");
    expect_contains(cli("log", "--json").out, "\"grant\":\"a.test:80\",\"by\":\"always\"");

    cli("allow", "--revoke", "a.test");
    question_in(execute(client, COUNTED));
}

Test(asking, a_legacy_client_gets_a_request_while_its_call_stays_open)
{
    static const char *const revisions[] = { "2025-06-18", LEGACY_REVISION };

    ARRAY_FOREACH(revision, revisions) {
        struct client *client =
            serve_asking(.revision = *revision, .capabilities = "{'elicitation': {}}");
        int call = start_tool(client, "execute_code", COUNTED);
        const struct reply *asked = await_question(client);

        cr_expect_eq(!json_at(asked->message, "params/mode"), revision == revisions);
        respond(client, asked, "result", ACCEPT("once"));
        expect_stdout(await_reply(client, call), "served");
    }
    expect_file("began", "\n\n");
}

Test(asking, a_task_asks_through_its_state)
{
    struct client *client = serve_asking(.capabilities = FORMS_AND_TASKS);
    const struct reply *state = execute(
        client, BASH("until [ -e go ]; do sleep 0.02; done; " FETCH("a.test"), ", 'wait': 0"));
    const char *id = json_get_string(state->result, "taskId"), *task = fmt("{'taskId': '%s'}", id);

    put_file(in_workspace("go"), "");
    cr_assert(
        eventually(json_get((state = rpc(client, "tasks/get", task))->result, "inputRequests")));
    expect_message(state, "{'result': {'status': 'input_required'}}");

    const char *update = "{'taskId': '%s', 'inputResponses': {'%s': " ACCEPT("once") "}}";
    rpc(client, "tasks/update", fmt(update, id, "another"));
    question_in(rpc(client, "tasks/get", task));
    rpc(client, "tasks/update", fmt(update, id, question_in(state)->string));
    cr_assert(eventually(json_get((state = rpc(client, "tasks/get", task))->result, "result")));
    expect_message(state, "{'result': {'status': 'completed', 'inputRequests': null, "
                          "'result': {'structuredContent': {'stdout': 'served'}}}}");
}

Test(asking, a_call_that_was_retried_can_still_become_a_task)
{
    struct client *client = serve_asking(.capabilities = FORMS_AND_TASKS);

    expect_message(execute_and_answer(client, BASH(FETCH("a.test") "; sleep 60", ", 'wait': 3"),
                                      ACCEPT("once")),
                   "{'result': {'resultType': 'task'}}");
}

Test(asking, neither_the_timeout_nor_the_wait_runs_while_the_person_thinks)
{
    struct client *client = serve_asking(.revision = LEGACY_REVISION, .capabilities = FORMS);
    int call =
        start_tool(client, "execute_code",
                   BASH("(sleep 5; touch late) & " FETCH("a.test"), ", 'timeout': 4, 'wait': 4"));
    const struct reply *asked = await_question(client);

    cr_assert(eventually(exists(in_workspace("late"))));
    respond(client, asked, "result", ACCEPT("once"));
    expect_stdout(await_reply(client, call), "served");
}

Test(asking, the_timeout_runs_again_after_the_answer)
{
    expect_fields(execute_and_answer(serve_asking(.capabilities = FORMS),
                                     BASH(FETCH("a.test") "; sleep 60", ", 'timeout': 2"),
                                     ACCEPT("once")),
                  "{'status': 'timeout', 'stdout': 'served'}");
}

Test(asking, connections_at_once_share_a_question_and_other_hosts_follow)
{
    const char *code = BASH("for host in a a a b b; do " FETCH("$host.test") " & done; wait", "");
    struct client *client = serve_asking(.capabilities = FORMS);
    const struct reply *second = execute_and_answer(client, code, ACCEPT("once"));

    expect_stdout(retry(client, second, code, ACCEPT("once")), "servedservedservedservedserved");
}

Test(asking, a_tunnel_is_held_too)
{
    const char *code = BASH("curl -fsS --cacert ca.pem https://site.test/page", "");
    struct client *client = serve_asking(.capabilities = FORMS);
    const struct reply *asked = execute(client, code);

    expect_contains(message_in(asked), "site.test:443\n");
    expect_stdout(retry(client, asked, code, ACCEPT("once")), "served");
}

Test(asking, a_call_that_follows_a_run_asks_for_it)
{
    struct client *client = serve_asking(.capabilities = FORMS);
    const struct reply *started =
        execute(client, BASH("read; " FETCH("a.test"), ", 'wait': 0, 'interactive': true"));
    const char *arguments =
        fmt("{'run': '%s', 'text': '\\n', 'wait': 60}", field_text(started, "run"));

    expect_stdout(retry_tool(client, "send_input", call_tool(client, "send_input", arguments),
                             arguments, ACCEPT("once")),
                  "served");
}

Test(asking, where_nobody_can_be_asked_the_notice_has_the_command)
{
    struct client *unable[] = {
        serve_asking(),
        serve_asking(.capabilities = "{'elicitation': {'url': {}}}"),
        serve_asking(.revision = "2025-03-26", .capabilities = FORMS),
    };

    ARRAY_FOREACH(client, unable)
        expect_text_has(execute(*client, COUNTED), "the user can run `codecell allow a.test`");
    expect_notice(execute(unable[0], BASH(FETCH("a.test:81"), "")), "`codecell allow a.test:81`");

    struct client *client = serve_asking(.capabilities = FORMS);
    sh(client, "(until [ -e go ]; do sleep 0.02; done; " FETCH("a.test") "; touch done) &",
       IN_SESSION);
    put_file(in_workspace("go"), "");
    cr_assert(eventually(exists(in_workspace("done"))));
    expect_notice(sh(client, ":", IN_SESSION), "`codecell allow a.test`");
}

Test(asking, a_dismissed_question_ends_the_asking_for_that_run_alone)
{
    const char *code = BASH(FETCH("a.test") "; " FETCH("b.test"), "");
    struct client *client = serve_asking(.capabilities = FORMS);

    expect_notice(execute_and_answer(client, code, "{'action': 'cancel'}"),
                  "b.test:80 was denied: it is not listed, and the user gave no answer");
    question_in(execute(client, code));
}

Test(asking, an_error_or_the_end_of_input_is_no_answer)
{
    struct client *client = serve_asking(.revision = LEGACY_REVISION, .capabilities = FORMS);
    int call = start_tool(client, "execute_code", COUNTED);

    respond(client, await_question(client), "error", "{'code': -32601, 'message': 'no'}");
    expect_notice(await_reply(client, call), "gave no answer");

    call = start_tool(client, "execute_code", COUNTED);
    await_question(client);
    close_input(client);
    expect_notice(await_reply(client, call), "gave no answer");
    cr_expect_eq(await_exit(client), 0);
}

Test(asking, the_server_exits_while_a_retry_is_due)
{
    struct client *client = serve_asking(.capabilities = FORMS);

    question_in(execute(client, COUNTED));
    shut_down(client);
}

static void expect_withdrawn(struct client *client, const struct reply *asked)
{
    const char *wanted = fmt("{'method': 'notifications/cancelled', 'params': {'requestId': '%s'}}",
                             json_get_string(asked->message, "id"));

    rpc(client, "ping", NULL);
    cr_expect_not_null(take_message(client, wanted));
}

Test(asking, a_question_is_withdrawn_once_nothing_waits_for_it)
{
    struct client *client = serve_asking(.revision = LEGACY_REVISION, .capabilities = FORMS);
    int call = start_sh(client, FETCH("a.test") " & until [ -e go ]; do sleep 0.02; done");
    const struct reply *asked = await_question(client);

    put_file(in_workspace("go"), "");
    expect_notice(await_reply(client, call), "a.test:80 was denied");
    expect_withdrawn(client, asked);
    respond(client, asked, "result", ACCEPT("always"));

    call = start_tool(client, "execute_code", COUNTED);
    asked = await_question(client);
    send_cancel(client, call);
    expect_withdrawn(client, asked);

    call = start_tool(client, "execute_code", COUNTED);
    asked = await_question(client);
    cli("allow", "a.test");
    expect_stdout(await_reply(client, call), "served");
    expect_withdrawn(client, asked);
}

Test(asking, a_question_that_nobody_answers_expires)
{
    struct client *client = serve_asking(.revision = LEGACY_REVISION, .capabilities = FORMS,
                                         .profile = "{'limits': {'idle': 1}}");
    int call = start_tool(client, "execute_code", COUNTED);
    const struct reply *asked = await_question(client);

    expect_notice(await_reply(client, call), "gave no answer");
    expect_withdrawn(client, asked);
}

Test(asking, an_answer_that_comes_after_the_run_still_counts)
{
    const char *code =
        BASH(FETCH("a.test") " & until [ -e go ]; do sleep 0.02; done; kill $!; wait",
             ", 'session': 'a'");
    struct client *client = serve_asking(.capabilities = FORMS);
    const struct reply *asked = execute(client, code);

    put_file(in_workspace("go"), "");
    sh(client, ":", IN_SESSION);

    const struct reply *reply = retry(client, asked, code, ACCEPT("once"));
    expect_notice(reply, "was denied");
    expect_notice(reply, "allowed a.test:80 for this session");
    expect_lacks(servers_log(), "GET");
    expect_stdout(execute(client, IN_A), "served");
}

Test(asking, a_retry_without_the_answer_is_asked_again)
{
    struct client *client = serve_asking(.capabilities = FORMS);
    const struct reply *asked = execute(client, COUNTED);

    asked = rpc(client, "tools/call",
                fmt("{'name': 'execute_code', 'arguments': " COUNTED ", 'requestState': '%s'}",
                    json_get_string(asked->result, "requestState")));
    expect_stdout(retry(client, asked, COUNTED, ACCEPT("once")), "served");
    expect_file("began", "\n");
}

Test(asking, codecell_stop_ends_a_run_that_waits)
{
    struct client *client = serve_asking(.capabilities = FORMS);
    const struct reply *asked = execute(client, COUNTED);

    cli("stop");
    expect_fields(retry(client, asked, COUNTED, "{'action': 'cancel'}"), "{'status': 'cancelled'}");
}

Test(asking, a_traced_call_asks_too)
{
    const char *endpoint = fmt("OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:%d", closed_port());
    struct client *client = serve(.capabilities = FORMS, .env = LIST(proxy_env()[0], endpoint));

    expect_stdout(execute_and_answer(client, COUNTED, ACCEPT("once")), "served");
}

Test(asking, once_the_code_gives_up_the_clock_runs_and_nothing_is_sent)
{
    const char *code = BASH("head -c 100000 /dev/zero >/tmp/body; curl -m 0.5 -H Expect: "
                            "--data-binary @/tmp/body http://a.test/; sleep 60",
                            ", 'timeout': 2");
    struct client *client = serve_asking(.revision = LEGACY_REVISION, .capabilities = FORMS);
    const struct reply *reply = execute(client, code);

    expect_fields(reply, "{'status': 'timeout'}");
    expect_notice(reply, "stopped waiting while the user was being asked. They can also run "
                         "`codecell allow a.test`");
    cr_expect_str_empty(servers_log());
}

Test(asking, a_large_request_that_has_waited_arrives_whole)
{
    const char *code = BASH("head -c 500000 /dev/zero >/tmp/body; curl -fsS -H Expect: "
                            "--data-binary @/tmp/body http://a.test/ >/dev/null",
                            "");

    expect_ok(execute_and_answer(serve_asking(.capabilities = FORMS), code, ACCEPT("once")));
}

Test(asking, code_may_start_a_local_index_that_the_host_has_not)
{
    int port = closed_port();

    put_file(in_home(".config/pip/pip.conf"),
             fmt("[global]\nindex-url = http://127.0.0.1:%d/simple\n", port));
    expect_ok(py(serve(), fmt("import socket; socket.create_server(('127.0.0.1', %d))", port)));
}
