#include "support/client.h"

#define KEPT_RUNS 1000
#define UNTIL_GO "until [ -e go ]; do sleep 0.02; done"

TestSuite(long_runs, .timeout = 120);

static const struct reply *on_run(struct client *client, const char *tool, const struct reply *run,
                                  const char *more)
{
    return call_tool(client, tool,
                     fmt("{'run': '%s'%s%s}", field_text(run, "run"), *more ? ", " : "", more));
}

static const struct reply *await_stdout(struct client *client, const struct reply *run,
                                        const char *text)
{
    const struct reply *seen;

    cr_assert(eventually(
        streq(field_text(seen = on_run(client, "read_output", run, ""), "stdout"), text)));
    return seen;
}

Test(long_runs, answer_running_and_then_only_what_is_newer)
{
    struct client *client = serve();
    const struct reply *run =
        sh(client, "echo early; " UNTIL_GO "; echo late; exit 3", "{'wait': 0}");

    expect_fields(run, "{'status': 'running', 'exit_code': null}");
    cr_expect_not(run->failed);

    const char *cursor = field_text(await_stdout(client, run, "early\n"), "cursor");
    put_file(in_workspace("go"), "");
    const struct reply *end =
        on_run(client, "read_output", run, fmt("'wait': 30, 'since': '%s'", cursor));
    expect_fields(end, "{'status': 'error', 'exit_code': 3, 'stdout': 'late\\n'}");
    cr_expect_not(end->failed, "reading a failed run is no failure");
    expect_refusal(on_run(client, "read_output", run, "'since': 'yesterday'"), "cursor");
}

Test(long_runs, get_the_longest_timeout_when_the_call_gives_a_wait)
{
    struct client *client = serve(.profile = "{'limits': {'timeout': 0.2, 'max_timeout': 60}}");

    expect_fields(sh(client, "sleep 20"), "{'status': 'timeout'}");
    expect_stdout(sh(client, "sleep 0.6; echo done", "{'wait': 30}"), "done\n");
    expect_refusal(sh(client, "true", "{'timeout': 61}"), "seconds");
}

Test(long_runs, follow_the_wait_flag)
{
    expect_fields(sh(serve(.flags = LIST("--wait", "0.1")), "sleep 20"), "{'status': 'running'}");
}

Test(long_runs, take_input_as_it_is_and_answer_with_what_follows)
{
    struct client *client = serve();
    const struct reply *run =
        py(client, "import sys\nprint(repr(input('name? ')))\nprint(repr(sys.stdin.read()))",
           "{'interactive': true, 'wait': 0, 'stdin': 'a'}");

    await_stdout(client, run, "name? ");
    expect_fields(on_run(client, "send_input", run, "'text': 'd', 'wait': 0"),
                  "{'status': 'running', 'stdout': ''}");
    expect_stdout(on_run(client, "send_input", run, "'text': 'a\\nrest', 'eof': true, 'wait': 30"),
                  "'ada'\n'rest'\n");
    expect_refusal(on_run(client, "send_input", run, "'text': 'more'"), "has ended");
}

Test(long_runs, refuse_input_unless_interactive)
{
    struct client *client = serve();

    expect_refusal(
        on_run(client, "send_input", sh(client, "sleep 20", "{'wait': 0}"), "'text': 'x'"),
        "interactive");
}

Test(long_runs, stop_with_their_output_even_if_they_resist)
{
    struct client *client = serve();
    const struct reply *run = sh(client, "trap '' INT; echo deaf; sleep 20", "{'wait': 0}");

    await_stdout(client, run, "deaf\n");
    for (int again = 0; again < 2; again++) {
        const struct reply *end = on_run(client, "stop_run", run, "");

        expect_fields(end, "{'status': 'cancelled', 'stdout': 'deaf\\n'}");
        cr_expect_not(end->failed);
    }
    expect_refusal(call_tool(client, "stop_run", "{'run': 'rnothing'}"), "no run");
}

Test(long_runs, go_on_when_a_wait_for_them_is_cancelled)
{
    struct client *client = serve();
    const struct reply *run = sh(client, UNTIL_GO "; echo done", "{'wait': 0}");

    send_cancel(client, start_tool(client, "read_output",
                                   fmt("{'run': '%s', 'wait': 30}", field_text(run, "run"))));
    rpc(client, "tools/list", NULL);
    put_file(in_workspace("go"), "");
    expect_stdout(on_run(client, "read_output", run, "'wait': 30"), "done\n");
}

Test(long_runs, can_be_read_where_they_were_cut)
{
    struct client *client = serve();
    const struct reply *run = sh(client, "seq 100000; seq 50000 >&2");

    expect_field_has(run, "stdout", fmt("read_output run=%s line=", field_text(run, "run")));
    expect_field_has(run, "stderr", "stream=stderr");
    expect_fields(on_run(client, "read_output", run, "'line': 500, 'lines': 2"),
                  "{'stdout': '500\\n501\\n', 'next_line': 502}");
    expect_fields(on_run(client, "read_output", run, "'stream': 'stderr', 'line': -1"),
                  "{'stdout': '', 'stderr': '50000\\n', 'next_line': null}");
    expect_stdout(on_run(client, "read_output", run, "'pattern': '^4{5}$', 'context': 1"),
                  "44443-44443\n44444:44444\n44445-44445\n");
    expect_refusal(on_run(client, "read_output", run, "'pattern': '('"), "pattern");
}

Test(long_runs, keep_a_long_result_too)
{
    struct client *client = serve();
    const struct reply *run = py(client, "'a' * 100000 + 'needle' + 'z' * 100000");

    expect_fields(run, "{'truncated': {'result': {'total_lines': 1}}}");
    expect_field_has(on_run(client, "read_output", run, "'stream': 'result', 'column': 100000"),
                     "result", "aaneedlezz");
}

Test(long_runs, are_not_held_up_by_a_costly_pattern)
{
    struct client *client = serve();
    const struct reply *run = py(client, "print(('a' * 3000 + '\\n') * 200)");
    int search = start_tool(client, "read_output",
                            fmt("{'run': '%s', 'pattern': '(a*)(a*)(a*)(a*)\\\\4\\\\3\\\\2\\\\1b'}",
                                field_text(run, "run")));

    expect_stdout(sh(client, "echo prompt"), "prompt\n");
    cr_expect_null(take_message(client, fmt("{'id': %d}", search)), "the pattern was not costly");
    send_cancel(client, search);
}

Test(long_runs, are_kept_after_they_end_however_many_came_since_they_began)
{
    struct client *client = serve();
    const struct reply *run = sh(client, UNTIL_GO "; echo done", "{'session': 'long', 'wait': 0}");
    const struct reply *quick[KEPT_RUNS + 10];

    ARRAY_FOREACH(reply, quick)
        *reply = py(client, "0", IN_SESSION);
    put_file(in_workspace("go"), "");
    expect_ok(sh(client, ": queued behind it", "{'session': 'long'}"));
    py(client, "0", IN_SESSION);

    /* That last run pushes out one more. Asking for a run renews it, and the next goes instead. */
    size_t next = ARRAY_LEN(quick) + 2 - KEPT_RUNS;
    cr_assert(
        eventually(on_run(client, "read_output", quick[next++ % ARRAY_LEN(quick)], "")->failed));
    expect_stdout(on_run(client, "read_output", run, ""), "done\n");
}

Test(long_runs, name_the_run_that_holds_the_last_sandbox)
{
    struct client *client = serve(.profile = "{'limits': {'sandboxes': 1}}");
    const char *holder = field_text(sh(client, "sleep 20", "{'wait': 0}"), "run");

    expect_text_has(sh(client, "true", "{'wait': 0}"), holder);
}
