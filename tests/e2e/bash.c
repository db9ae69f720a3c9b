/* Bash: a script in every call, and in a session the state that one leaves to the next. */
#include "support/client.h"

TestSuite(bash, .timeout = 120);

/* Cancels code once it has created the file `started`. */
static void interrupt(struct client *client, const char *code)
{
    int id = start_sh(client, code, IN_SESSION);

    cr_assert(eventually(unlink(in_workspace("started")) == 0));
    send_cancel(client, id);
}

Test(bash, errors_name_the_right_line)
{
    struct client *client = serve();

    expect_field_has(sh(client, "true\n\nno-such-command"), "stderr", "line 3: no-such-command");
    expect_field_has(sh(client, "true\nif then", IN_SESSION), "stderr", "line 2: syntax error");
}

Test(bash, reading_input_does_not_eat_the_script)
{
    expect_stdout(sh(serve(), "read -r a\ncat /dev/stdin\necho \"$a\" >/dev/stdout",
                     "{'stdin': 'one\\ntwo\\n'}"),
                  "two\none\n");
}

Test(bash, nothing_of_ours_is_in_the_way)
{
    expect_stdout(sh(serve(), "declare -F; echo \"${BASH_ENV-}${!__codecell*}$#\"\n"
                              "[[ $0 == \"${BASH_SOURCE[0]}\" ]] && ls /proc/self/fd"),
                  "0\n0\n1\n2\n3\n");
}

Test(bash, a_script_may_be_large)
{
    expect_stdout(sh(serve(), fmt("#%*s\necho end", (int)(7 * MIB), "")), "end\n");
}

Test(bash, signals_do_not_reach_the_guest)
{
    skip_if_nested("it lets code kill process 1");

    expect_stdout(sh(serve(), "for s in INT TERM STOP KILL SEGV CHLD; do kill -$s 1; done\n"
                              "cat /proc/1/environ 2>/dev/null || echo sealed"),
                  "sealed\n");
}

Test(bash, a_flooding_job_does_not_hold_up_the_end)
{
    expect_fields(sh(serve(), "yes & echo done >&2"), "{'status': 'ok', 'stderr': 'done\\n'}");
}

Test(bash, state_carries_over)
{
    struct client *client = serve();

    expect_stdout(sh(client,
                     "list=(a 'b c'); declare -A map; export TEXT=$'x\\ny'; unset HOME\n"
                     "f() { echo \"f$1\"; }; export -f f; alias hi='echo hello'\n"
                     "mkdir sub; cd sub; umask 027; shopt -s nullglob; set -euo pipefail",
                     IN_SESSION),
                  "");
    expect_stdout(sh(client,
                     "false; map[some key]=1; echo \"${list[1]} ${!map[*]} ${HOME-gone}\"\n"
                     "bash -c 'f \"$TEXT\"'; hi; echo \"${PWD##*/}\" *.none; umask",
                     IN_SESSION),
                  "b c some key gone\nfx\ny\nhello\nsub\n0027\n");
}

Test(bash, state_is_saved_however_the_code_ends)
{
    static const struct {
        const char *ending, *fields;
    } cases[] = {
        { "exit 9", "{'exit_code': 9}" },
        { "set -e; false; echo no", "{'exit_code': 1, 'stdout': ''}" },
        { "set -u; echo $undefined", "{'exit_code': 1}" },
        { "\nif then", "{'exit_code': 2}" },
        { "trap 'echo bye $?' EXIT; exit 4", "{'exit_code': 4, 'stdout': 'bye 4\\n'}" },
        { "set -e; trap 'echo $?; exit 7' 0; false", "{'exit_code': 7, 'stdout': '1\\n'}" },
        { "trap 'echo no' EXIT; trap - EXIT", "{'exit_code': 0, 'stdout': ''}" },
        { "(trap 'echo sub' EXIT; N=no)", "{'stdout': 'sub\\n'}" },
        { "f() { local N=no; exit 3; }; f", "{'exit_code': 3}" },
        { "exec >&- 2>&-", "{'exit_code': 0}" },
        { "set -C -x", "{'stderr': ''}" },
        { "IFS=e PATH=; declare() { :; }; printf() { :; }; alias builtin=:", "{'exit_code': 0}" },
    };
    struct client *client = serve();

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        expect_fields(sh(client, fmt("N=%zu\n%s", i, cases[i].ending), IN_SESSION),
                      cases[i].fields);
        expect_stdout(sh(client, "echo \"$N\"", IN_SESSION), fmt("%zu\n", i));
    }
}

Test(bash, other_traps_work_in_a_session_as_in_a_script)
{
    const char *code = "f() { trap 'echo returned' RETURN; echo body; }; f; trap - RETURN\n"
                       "trap 'echo failed at $LINENO' ERR; false; trap - ERR; false\n"
                       "trap 'echo signalled' USR1; kill -USR1 $$";
    struct client *client = serve();

    expect_stdout(sh(client, code), "body\nreturned\nfailed at 2\nsignalled\n");
    expect_stdout(sh(client, code, IN_SESSION), "body\nreturned\nfailed at 2\nsignalled\n");
}

Test(bash, a_call_that_cannot_save_leaves_the_earlier_state)
{
    static const char *const endings[] = { "exec true", "kill -9 $$", "trap '' XFSZ; ulimit -f 1" };
    struct client *client = serve();

    sh(client, "N=earlier", IN_SESSION);
    ARRAY_FOREACH(ending, endings) {
        sh(client, fmt("N=later; %s", *ending), IN_SESSION);
        expect_stdout(sh(client, "echo $N", IN_SESSION), "earlier\n");
    }
}

Test(bash, a_directory_that_has_gone_is_mentioned)
{
    struct client *client = serve();

    sh(client, "mkdir sub; cd sub", IN_SESSION);
    cr_assert_eq(rmdir(in_workspace("sub")), 0);
    expect_text_has(sh(client, "touch here", IN_SESSION), "sub is gone");
    cr_expect_eq(access(in_workspace("here"), F_OK), 0);
}

Test(bash, an_interrupt_ends_the_script_and_spares_its_jobs)
{
    const char *simple = sleep_mark(), *compound = sleep_mark();
    struct client *client = serve();

    interrupt(client, fmt("N=before\n"
                          "sh -c 'touch one; exec sleep %s' &\n"
                          "touch two && sleep %s &\n"
                          "until [ -e one ] && [ -e two ]; do sleep 0.01; done\n"
                          "sh -c 'trap \"exit 0\" INT; touch started; while :; do :; done' "
                          "</dev/null | cat\n"
                          "N=after",
                          simple, compound));
    expect_stdout(sh(client, "echo $N", IN_SESSION), "before\n");
    cr_expect(eventually(is_sleeping(simple) && is_sleeping(compound)));
}

Test(bash, a_kill_takes_the_foreground_and_spares_jobs)
{
    const char *job = sleep_mark(), *stubborn = sleep_mark();
    struct client *client = serve();

    sh(client, fmt("N=kept; sleep %s &", job), IN_SESSION);
    interrupt(client, fmt("bash -c \"trap '' INT; touch started; sleep %s; :\"", stubborn));
    expect_stdout(sh(client, "echo $N", IN_SESSION), "kept\n");
    cr_expect(eventually(!is_sleeping(stubborn)));
    cr_expect(is_sleeping(job));
}

Test(bash, a_job_writes_to_the_call_that_started_it)
{
    struct client *client = serve();

    sh(client, "mkfifo /tmp/go /tmp/done; { cat /tmp/go; seq 100000; : >/tmp/done; } &",
       IN_SESSION);
    expect_stdout(sh(client, "echo old >/tmp/go; cat /tmp/done; echo new", IN_SESSION), "new\n");
}

Test(bash, a_job_number_from_an_earlier_call_is_explained)
{
    struct client *client = serve();

    expect_ok(sh(client, "sleep 100 &", IN_SESSION));
    expect_notice(sh(client, "kill %1", IN_SESSION), "keep `$!` in a variable");
}
