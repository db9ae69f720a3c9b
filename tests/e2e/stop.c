/* `codecell stop`. */
#include "base/fd.h"
#include "support/client.h"

#include <signal.h>

TestSuite(stop, .timeout = 120);

struct sleeper {
    struct client *client;
    const char *mark;
    int id;
};

/* Code that ignores polite requests. */
static struct sleeper start_sleeper(struct client *client, const char *arguments)
{
    const char *mark = sleep_mark();
    int id = start_sh(client, fmt("trap '' INT TERM; sleep %s", mark), arguments);

    cr_assert(eventually(is_sleeping(mark)));
    return (struct sleeper){ client, mark, id };
}

static void expect_stopped(struct sleeper sleeper)
{
    const struct reply *reply = await_reply(sleeper.client, sleeper.id);

    expect_fields(reply, "{'status': 'cancelled'}");
    expect_text_has(reply, "A person stopped");
    cr_expect(eventually(!is_sleeping(sleeper.mark)));
}

static size_t socket_count(void)
{
    return count_matches(in_home(".local/state/codecell/workspaces/*/servers/*"));
}

Test(stop, ends_the_runs_and_sessions_of_every_server)
{
    struct client *first = serve(), *second = serve();
    const char *job = sleep_mark();

    sh(first, fmt("x=1; sleep %s &", job), "{'session': 'idle'}");
    cr_assert(eventually(is_sleeping(job)));
    struct sleeper alone = start_sleeper(first, NULL);
    struct sleeper busy = start_sleeper(second, "{'session': 'busy'}");
    int queued = start_sh(second, "touch ran", "{'session': 'busy'}");
    rpc(second, "tools/list", NULL);

    struct cli_result result = cli("stop");
    cr_expect(result.status == 0 && strstr(result.out, "2 servers"), "%s", result.out);
    expect_stopped(alone);
    expect_stopped(busy);
    expect_fields(await_reply(second, queued), "{'status': 'cancelled'}");
    cr_expect_null(get_file(in_workspace("ran")));
    cr_expect(eventually(!is_sleeping(job)));
    expect_fields(sh(first, "echo \"$x\"", "{'session': 'idle'}"),
                  "{'stdout': '\\n', 'new_session': true}");
}

Test(stop, reaches_codecell_run)
{
    const char *mark = sleep_mark(), *out = put_file(scratch_path("run.out"), "");
    cleanup_fd int fd = open(out, O_RDWR | O_CLOEXEC);
    pid_t pid = spawn_codecell(LIST("run", "-l", "bash", "-c", fmt("sleep %s", mark)), NULL,
                               (int[]){ fd, fd, fd });

    cr_assert(eventually(is_sleeping(mark)));
    cli("stop");
    cr_expect_gt(await_process(pid), 0);
    cr_expect(strstr(get_file(out), "A person stopped"), "%s", get_file(out));
    cr_expect_eq(socket_count(), 0);
}

Test(stop, leaves_other_workspaces_alone)
{
    const char *other = in_home("other");

    host_shell("mkdir '%s'", other);
    struct sleeper sleeper = start_sleeper(serve(.flags = LIST("--workspace", other)), NULL);
    struct cli_result result = cli("stop");
    cr_expect(result.status == 0 && strstr(result.out, "Nothing is running"), "%s", result.out);
    cr_expect(is_sleeping(sleeper.mark));

    cli("stop", "--workspace", other);
    expect_stopped(sleeper);
}

Test(stop, works_with_a_state_directory_too_long_for_a_socket_address)
{
    const char *const *env = LIST(fmt("XDG_STATE_HOME=%s/%0200d", scratch_dir(), 0));
    struct sleeper sleeper = start_sleeper(serve(.env = env), NULL);

    cr_expect_eq(cli_with(.args = LIST("stop"), .env = env).status, 0);
    expect_stopped(sleeper);
}

Test(stop, kills_the_sandboxes_of_a_suspended_server_and_no_others)
{
    const char *const *elsewhere = LIST(fmt("XDG_STATE_HOME=%s", scratch_path("other state")));
    struct sleeper bystander = start_sleeper(serve(.env = elsewhere), NULL);
    struct sleeper sleeper = start_sleeper(serve(), NULL);

    kill(server_pid(sleeper.client), SIGSTOP);
    struct cli_result result = cli("stop");
    cr_expect(result.status == 0 && strstr(result.out, "did not answer"), "%s", result.out);
    cr_expect(eventually(!is_sleeping(sleeper.mark)));
    cr_expect(is_sleeping(bystander.mark));

    kill(server_pid(sleeper.client), SIGCONT);
    expect_stopped(sleeper);
    expect_stdout(sh(sleeper.client, "echo again"), "again\n");
}

static void crash_a_server(void)
{
    struct client *client = serve();

    sh(client, "true");
    kill_server(client);
}

Test(stop, what_a_crashed_server_left_is_cleared_away)
{
    crash_a_server();
    crash_a_server();
    cr_expect_eq(socket_count(), 1);
    cr_expect(strstr(cli("stop").out, "Nothing is running"));
    cr_expect_eq(socket_count(), 0);
}

Test(stop, refuses_calls_that_had_not_reached_the_engine_yet)
{
    struct client *client = serve();
    struct sleeper first = start_sleeper(client, IN_SESSION);
    int ids[140], last = ARRAY_LEN(ids) - 1;

    ARRAY_FOREACH(id, ids)
        *id = start_sh(client, "touch ran", IN_SESSION);
    rpc(client, "tools/list", NULL);
    cli("stop");
    expect_stopped(first);
    expect_text_has(await_reply(client, ids[last]), "waited its turn");
    for (int i = 0; i < last; i++)
        cr_expect(await_reply(client, ids[i])->failed);
    cr_expect_null(get_file(in_workspace("ran")));
}
