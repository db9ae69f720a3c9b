/* No run without a sandbox, and no sandbox without its server. */
#include "canaries.h"

#include "base/path.h"

#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>

TestSuite(containment_lifetime, .timeout = 120);

/* Starts a job that has left the run's session and process group, and waits until it runs. */
static const char *detach_sleep(const char *mark)
{
    return fmt("trap '' HUP INT TERM; setsid sleep %s </dev/null &>/dev/null &\n"
               "until read -rd '' name </proc/$!/cmdline && [ $name = sleep ]; do :; done",
               mark);
}

/* Returns a setting of PATH on which this script is the only bwrap. */
static const char *fake_bwrap(const char *body, mode_t mode)
{
    /* A server that is root runs it as another user. */
    cr_assert_eq(chmod(put_script(scratch_path("bin/bwrap"), body), mode), 0);
    cr_assert(chmod(scratch_dir(), 0755) == 0 && chmod(scratch_path("bin"), 0755) == 0);
    if (test_runtime())
        cr_assert_eq(symlink("/usr/bin/runsc", scratch_path("bin/runsc")), 0);
    return fmt("PATH=%s", scratch_path("bin"));
}

static const char *real_bwrap(void)
{
    cleanup_free char *path = path_find_program("bwrap", NULL);

    return fmt("%s", path);
}

static void expect_calls_are_refused(struct client *client, const char *cause, const char *fix)
{
    static const char *const kinds[] = { NULL, IN_SESSION, IN_SESSION };

    cr_expect_not_null(json_at(rpc(client, "tools/list", NULL)->result, "tools/0"));
    ARRAY_FOREACH(kind, kinds) {
        const struct reply *reply = expect_refusal(sh(client, "touch ran", *kind), cause);

        expect_text_has(reply, fix);
    }
    cr_expect_not(exists(in_workspace("ran")));
}

Test(containment_lifetime, nothing_runs_until_bubblewrap_is_installed)
{
    const char *path = fmt("PATH=%s", scratch_path("bin"));
    struct client *client = serve(.env = LIST(path));

    expect_calls_are_refused(client, "not on PATH", "apt install bubblewrap");
    cr_expect_eq(cli_with(.args = LIST("run", "-l", "bash", "-c", ":"), .env = LIST(path)).status,
                 125);
    fake_bwrap(fmt("exec '%s' \"$@\"", real_bwrap()), 0755);
    expect_stdout(sh(client, "echo hi"), "hi\n");
}

Test(containment_lifetime, nothing_runs_if_bubblewrap_fails)
{
    const char *path = fake_bwrap("echo 'bwrap: no namespace for you' >&2; exit 1", 0755);

    /* The advice that follows depends on the machine. */
    expect_calls_are_refused(serve(.env = LIST(path)), "no namespace for you", "`");
}

Test(containment_lifetime, nothing_runs_if_bubblewrap_is_setuid)
{
    /* The kernel ignores the bit on a script. */
    const char *path = fake_bwrap(fmt("exec '%s' \"$@\"", real_bwrap()), S_ISUID | 0755);

    expect_calls_are_refused(serve(.env = LIST(path)), "is setuid", "chmod u-s");
}

Test(containment_lifetime, nothing_runs_if_a_guard_cannot_be_set)
{
    put_canary(in_workspace(".env"));
    refuse_syscall(SYS_setns);
    /* Its network would fail in the same way, and might be first. */
    expect_calls_are_refused(serve(.profile = "{'sandbox': {'sockets': false}}"),
                             "could not be kept safe", "not permitted");
}

Test(containment_lifetime, a_bubblewrap_that_is_too_old_is_named)
{
    const char *path =
        fake_bwrap("echo 'bwrap: Unknown option --add-seccomp-fd' >&2; exit 1", 0755);

    expect_calls_are_refused(serve(.env = LIST(path)), "older than bubblewrap 0.6", "Upgrade it");
}

Test(containment_lifetime, a_bubblewrap_from_before_size_limits_will_do)
{
    const char *path = fake_bwrap(fmt("for word; do [ \"$word\" != --size ] || exit 1; done\n"
                                      "exec '%s' \"$@\"",
                                      real_bwrap()),
                                  0755);

    expect_stdout(sh(serve(.env = LIST(path)), "echo hi >/tmp/file; cat /tmp/file"), "hi\n");
}

Test(containment_lifetime, nothing_outlives_a_call)
{
    const char *mark = sleep_mark();
    struct client *client = serve();

    expect_stdout(sh(client, detach_sleep(mark)), "");
    cr_expect_not(is_sleeping(mark));
}

Test(containment_lifetime, nothing_outlives_a_session)
{
    const char *mark = sleep_mark();
    struct client *client = serve();

    expect_stdout(sh(client, detach_sleep(mark), IN_SESSION), "");
    cr_assert(is_sleeping(mark));
    cr_expect_not(call_tool(client, "sessions", "{'action': 'close', 'session': 'a'}")->failed);
    cr_expect(eventually(!is_sleeping(mark)));
}

/* Killed just after its fork, bubblewrap leaves a child that waits for it for ever. */
Test(containment_lifetime, nothing_outlives_a_bubblewrap_that_dies_early)
{
    const char *path = fake_bwrap("[ $1 = --size ] || /bin/sleep 100 &\nexit 1", 0755);

    adopt_orphans();

    /* Removing a cgroup would end it too. */
    struct client *client = serve(.env = LIST(path, "CODECELL_CGROUPS=off"));
    expect_refusal(sh(client, "true"), "status 1");
    shut_down(client);
    assert_nothing_is_left("bubblewrap's exit");
}

/* A server removes the cgroups of those that were killed before it. */
static void tidy_up(void)
{
    cr_expect_eq(cli("run", "-l", "bash", "-c", ":").status, 0);
}

Test(containment_lifetime, nothing_outlives_a_server_that_gets_a_signal)
{
    static const int signals[] = { SIGKILL, SIGTERM, SIGINT, SIGHUP };

    adopt_orphans();
    ARRAY_FOREACH(number, signals) {
        const char *running = sleep_mark();
        struct client *client = serve();

        expect_stdout(sh(client, detach_sleep(sleep_mark()), IN_SESSION), "");
        start_sh(client, fmt("%s; wait", detach_sleep(running)));
        cr_assert(eventually(is_sleeping(running)));
        kill(server_pid(client), *number);
        await_exit(client);
        assert_nothing_is_left(strsignal(*number));
    }
}

Test(containment_lifetime, nothing_outlives_a_server_killed_while_it_starts_sandboxes)
{
    uint64_t seed = 1;

    adopt_orphans();
    put_canary(in_workspace(".env"));
    for (int round = 0; round < 28; round++) {
        struct client *client = serve();

        /* After a first call, nothing stands between a request and its sandbox. */
        if (round % 4)
            expect_stdout(sh(client, "true"), "");
        for (int call = 0; call < 4; call++)
            start_sh(client, "sleep 100");
        usleep(seeded_random(&seed, 1000U << (round % 7)));
        kill_server(client);
    }
    assert_nothing_is_left("SIGKILL");
    tidy_up();
}

Test(containment_lifetime, a_server_that_is_only_asked_what_it_is_leaves_nothing)
{
    adopt_orphans();

    struct client *client = serve();
    cr_assert_not_null(rpc(client, "server/discover", NULL)->result);
    cr_expect_eq(descendants(server_pid(client), "").count, 0);
    kill_server(client);
    assert_nothing_is_left("server/discover");
    cr_expect_eq(rmdir(in_home("")), 0, "something was left in the home");
    cr_expect_eq(rmdir(in_workspace("")), 0, "something was left in the workspace");
}
