/* What --client changes, and what every model is told at the start. */
#include "support/client.h"

#define AS(name) .flags = LIST("--client", name)
#define TASKS "{'extensions': {'io.modelcontextprotocol/tasks': {}}}"

TestSuite(client_option, .timeout = 120);

Test(client_option, every_client_gets_text_and_only_some_get_failed_runs_as_errors)
{
    for (const char *const *name =
             LIST("claude", "codex", "gemini", "opencode", "vscode", "Cursor");
         *name; name++) {
        struct client *client = serve(AS(*name));
        const struct reply *reply = expect_text_has(py(client, "1 / 0"), "status=error");

        cr_expect_null(reply->fields, "%s", *name);
        cr_expect_eq(reply->failed, !streq(*name, "gemini") && !streq(*name, "opencode"), "%s",
                     *name);
        expect_refusal(call_tool(client, "execute_code", NULL), "code");
        expect_lacks(rpc(client, "tools/list", NULL)->line, "outputSchema");
    }
    expect_contains(cli("--client", "emacs").err, "claude, codex");
}

Test(client_option, claude_gets_running_in_place_of_a_task_and_its_tools_in_view)
{
    struct client *client = serve(AS("claude"), .capabilities = TASKS);

    expect_text_has(sh(client, "sleep 60", "{'wait': 0}"), "status=running");
    cr_expect_not_null(json_get(json_at(rpc(client, "tools/list", NULL)->result, "tools/0/_meta"),
                                "anthropic/alwaysLoad"));
    cr_expect_leq(strlen(sh(client, "seq 99999", "{'max_output': 100000}")->text), 48000);
    expect_lacks(rpc(serve(), "tools/list", NULL)->line, "alwaysLoad");
}

Test(client_option, the_wait_suits_the_client_unless_it_is_given)
{
    expect_contains(rpc(serve(AS("codex")), "tools/list", NULL)->line, "goes on. Default: 25.");
    expect_contains(
        rpc(serve(.flags = LIST("--client", "codex", "--wait", "7")), "tools/list", NULL)->line,
        "goes on. Default: 7.");
}

static const struct reply *in_thread(struct client *client, const char *thread, const char *tool,
                                     const char *arguments)
{
    return rpc(client, "tools/call",
               fmt("{'name': '%s', 'arguments': %s, '_meta': {'threadId': '%s'}}", tool, arguments,
                   thread));
}

static const struct reply *in_main(struct client *client, const char *thread, const char *code)
{
    return in_thread(client, thread, "execute_code",
                     fmt("{'session': 'main', 'code': '%s'}", code));
}

Test(client_option, conversations_of_codex_have_sessions_of_their_own)
{
    struct client *client = serve(AS("codex")), *plain = serve();
    const char *close = "{'action': 'close', 'session': 'main'}";

    in_main(client, "one", "x = 41");
    expect_text_has(in_thread(client, "two", "sessions", "{}"), "No session");
    expect_refusal(in_thread(client, "two", "sessions", close), "Open now: none");
    expect_refusal(in_thread(client, "two", "history",
                             "{'action': 'checkpoint', 'name': 'c', 'session': 'main'}"),
                   "no session");
    expect_text_has(in_main(client, "two", "x"), "NameError");
    expect_ok(in_thread(client, "two", "sessions", close));
    expect_ok(in_thread(client, "one", "history",
                        "{'action': 'checkpoint', 'name': 'c', 'session': 'main'}"));
    expect_text_has(in_main(client, "one", "x + 1"), "\n42");

    in_main(plain, "one", "x = 41");
    expect_text_has(in_main(plain, "two", "x + 1"), "\n42");
}

Test(client_option, past_conversations_do_not_use_up_the_sessions)
{
    struct client *client = serve(AS("codex"), .profile = "{'limits': {'sessions': 2}}");

    in_main(client, "one", "x = 1");
    in_main(client, "two", "x = 2");
    in_main(client, "one", "x");
    expect_ok(in_main(client, "three", "x = 3"));
    expect_ok(in_main(client, "one", "x"));
    expect_text_has(in_thread(client, "two", "sessions", "{}"), "No session");
}

static const char *instructions_of(struct client *client)
{
    return json_get_string(rpc(client, "server/discover", NULL)->result, "instructions");
}

Test(client_option, the_instructions_lead_with_the_tool_and_repeat_no_description)
{
    struct client *client = serve();
    const char *text = instructions_of(client), *tools = rpc(client, "tools/list", NULL)->line;

    expect_contains(fmt("%.40s", text), "execute_code as your shell");
    expect_contains(fmt("%.240s", text), "secrets safe.");
    for (const char *at = text; strlen(at) >= 24; at++)
        expect_lacks(tools, fmt("%.24s", at));
    expect_lacks(instructions_of(serve(.flags = LIST("--profile", "strict"))), "shell");
}

Test(client_option, the_instructions_name_what_is_installed)
{
    const char *path = fmt("PATH=%s:/usr/bin:/bin", in_home("bin"));

    put_script(in_home("bin/julia"), "");
    in_project(
        PYTHON
        " -m venv --without-pip .venv && cd .venv/lib/python*/site-packages && mkdir polars");

    const char *text = instructions_of(serve(.env = LIST(path)));
    expect_contains(text, "Python has polars.");
    expect_contains(text, "julia");
    expect_lacks(instructions_of(serve(.env = LIST(path), .profile = "{'toolchains': false}")),
                 "julia");
}
