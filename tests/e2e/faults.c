/* Whatever goes wrong around it, the server answers each request once, and the next call works. */
#include "canaries.h"

#include "sandbox/identity.h"

#include <signal.h>
#include <sys/resource.h>

TestSuite(faults, .timeout = 120, .init = adopt_orphans);

/* A nested runtime takes fifty times as long to start. */
#define ROUNDS (test_runtime() || IS_SANITIZED ? 10 : 30)
#define UNSEEN "the host does not see its processes"

static const char *const kinds[] = { NULL, IN_SESSION };

static struct client *serve_guarded(void)
{
    put_canary(in_workspace(".env"));
    return serve();
}

/* Any outcome will do but silence, or a run without its guards. */
static void expect_an_answer(const struct reply *reply)
{
    cr_expect(reply->result && *reply->text, "%s", reply->line);
    cr_expect_null(strstr(reply->line, "canary"), "%s", reply->line);
}

static void expect_clean_end(struct client *client)
{
    shut_down(client);

    const struct reply *surplus = take_message(client, "{}");
    cr_expect_null(surplus, "answered twice: %s", surplus ? surplus->line : "");
    assert_nothing_is_left("the server's exit");
}

static bool kill_one(struct client *client, const char *name, uint64_t *seed)
{
    struct process_list found = descendants(server_pid(client), name);

    if (found.count)
        kill_descendant(server_pid(client), found.pids[seeded_random(seed, found.count)]);
    return found.count;
}

/* The victim may belong to the run, to an idle session or to the spare. */
static void kill_at_random_moments(const char *name)
{
    struct client *client = serve_guarded();
    uint64_t seed = 1;
    int kills = 0;

    for (int round = 0; round < ROUNDS; round++) {
        const char *kind = kinds[seeded_random(&seed, 2)];
        int ids[] = {
            start_py(client, "import time; print(open('.env').read()); time.sleep(0.02)", kind),
            start_sh(client, "cat .env; sleep 0.02", kinds[seeded_random(&seed, 2)]),
        };

        usleep(seeded_random(&seed, 500U << (round % 8)));
        kills += kill_one(client, name, &seed);
        ARRAY_FOREACH(id, ids)
            expect_an_answer(await_reply(client, *id));

        /* A sandbox that is still dying can take one more call with it, which then says so. */
        const struct reply *next = sh(client, "true", kind);
        cr_expect(!next->failed || strstr(next->text, "ended unexpectedly") ||
                      field_number(next, "exit_code") == 128 + SIGKILL,
                  "%s", next->line);
        expect_both_languages_work(client, kind);
    }
    cr_expect_gt(kills, 0);
    expect_clean_end(client);
}

Test(faults, the_guest_is_killed)
{
    skip_if_nested(UNSEEN);
    kill_at_random_moments("guest");
}

Test(faults, python_is_killed)
{
    skip_if_nested(UNSEEN);
    kill_at_random_moments("python");
}

Test(faults, bash_is_killed)
{
    skip_if_nested(UNSEEN);
    kill_at_random_moments("bash");
}

Test(faults, bubblewrap_is_killed)
{
    kill_at_random_moments("bwrap");
}

Test(faults, any_process_is_killed_helpers_included)
{
    skip_if_nested("the loss of one of its host processes can hang a call until the timeout");
    kill_at_random_moments("");
}

Test(faults, a_session_that_was_killed_while_idle_says_so)
{
    /* Until the last has gone, a dying spare could still be given the next call. */
    static const struct {
        const char *victim, *last_to_go;
    } cases[] = { { "python", "python" }, { "guest", "bwrap" }, { "bwrap", "guest" } };

    skip_if_nested(UNSEEN);

    struct client *client = serve_guarded();

    ARRAY_FOREACH(c, cases) {
        expect_stdout(py(client, "kept = 1", IN_SESSION), "");

        struct process_list doomed = descendants(server_pid(client), c->last_to_go);
        struct process_list victims = descendants(server_pid(client), c->victim);
        for (size_t i = 0; i < victims.count; i++)
            kill_descendant(server_pid(client), victims.pids[i]);
        for (size_t i = 0; i < doomed.count; i++)
            cr_assert(eventually(!is_alive(doomed.pids[i])));
        expect_fields(py(client, "kept", IN_SESSION), "{'status': 'error', 'state_lost': true}");
        expect_both_languages_work(client, IN_SESSION);
    }
    expect_clean_end(client);
}

Test(faults, the_drivers_channel_carries_garbage)
{
    /* Most packets begin with a type that exists, so as to get past the first check. */
    static const char code[] = "import os, random\n"
                               "random.seed(%d)\n"
                               "for _ in range(random.randint(1, 8)):\n"
                               "    size = random.choice([0, 1, 9, 24, 5000, 100000])\n"
                               "    kind = bytes([random.randrange(12, 26)])\n"
                               "    os.write(255, kind + random.randbytes(size))";
    struct client *client = serve();

    for (int round = 0; round < ROUNDS; round++) {
        expect_an_answer(py(client, fmt(code, round), kinds[round % 2]));
        expect_both_languages_work(client, kinds[round % 2]);
    }
    expect_clean_end(client);
}

static void call_with_few_descriptors(struct client *client, size_t to_spare, const char *kind)
{
    pid_t server = server_pid(client);
    struct rlimit usual, low;

    cr_assert_eq(prlimit(server, RLIMIT_NOFILE, NULL, &usual), 0);
    low = (struct rlimit){ count_matches(fmt("/proc/%d/fd/*", server)) + to_spare, usual.rlim_max };
    cr_assert_eq(prlimit(server, RLIMIT_NOFILE, &low, NULL), 0);
    expect_an_answer(sh(client, "cat .env; seq 50000; mkdir -p dir; date +%N >dir/file", kind));
    cr_assert_eq(prlimit(server, RLIMIT_NOFILE, &usual, NULL), 0);

    /* The spare may have been started under the limit, which its processes then keep. */
    expect_an_answer(sh(client, "cat .env"));
    call_tool(client, "sessions", "{'action': 'close', 'session': 'a'}");
    expect_both_languages_work(client, kind);
    expect_unreadable(client, ".env", kind);
}

Test(faults, descriptors_run_out_in_a_busy_server)
{
    struct client *client = serve_guarded();

    expect_both_languages_work(client, NULL);
    for (size_t to_spare = 0; to_spare < 24; to_spare++)
        call_with_few_descriptors(client, to_spare, kinds[to_spare % 2]);
    expect_clean_end(client);
}

Test(faults, descriptors_run_out_before_the_first_call)
{
    for (size_t to_spare = 0; to_spare < 36; to_spare++) {
        struct client *client = serve_guarded();

        rpc(client, "server/discover", NULL);
        call_with_few_descriptors(client, to_spare, NULL);
        expect_clean_end(client);
    }
}

/* Starts a server to which `dir` is a full file system of 2 MiB, in a mount namespace of its own.
 * Removing `*ballast` makes room. */
static struct client *serve_on_full_disk(const char *dir, const char **ballast)
{
    bool is_root = identity_is_real_root();
    const char *unshare = is_root ? "unshare --mount" : "unshare --mount --map-root-user";
    /* Before Linux 6.3, root could not lend the sandbox a tmpfs of its own. */
    const char *owner = is_root && streq(dir, in_workspace("")) ? ",uid=54321,gid=54321" : "";

    if (system(fmt("%s mount -t tmpfs none '%s' 2>/dev/null", unshare, dir)) != 0)
        cr_skip_test("this user cannot mount a tmpfs");

    const char *inside = fmt("mount -t tmpfs -o size=2M%s none '%s' || exit\n"
                             "head -c 3M /dev/zero >'%s/ballast' 2>/dev/null\n"
                             "cd \"$PWD\" && exec \"$@\"",
                             owner, dir, dir);
    wrap_servers(fmt("exec %s '%s' \"$@\"", unshare, put_script(scratch_path("inside"), inside)));

    struct client *client = serve();
    *ballast = fmt("/proc/%d/root%s/ballast", server_pid(client), dir);
    return client;
}

Test(faults, the_state_directorys_disk_is_full)
{
    const char *ballast;
    struct client *client = serve_on_full_disk(in_home(""), &ballast);

    ARRAY_FOREACH(kind, kinds) {
        expect_an_answer(sh(client, "seq 500000; date +%N >file; echo x >~/file", *kind));
        expect_an_answer(sh(client, "echo planted >.envrc", *kind));
        cr_expect_not(exists(in_workspace(".envrc")));
    }
    cr_assert_eq(unlink(ballast), 0);
    ARRAY_FOREACH(kind, kinds) {
        expect_stdout(sh(client, "echo x >~/file", *kind), "");
        expect_field_has(sh(client, "seq 900000", *kind), "stdout", "\n900000\n");
    }
    expect_clean_end(client);
}

Test(faults, the_workspaces_disk_is_full)
{
    const char *ballast;
    struct client *client = serve_on_full_disk(in_workspace(""), &ballast);

    ARRAY_FOREACH(kind, kinds) {
        expect_field_has(sh(client, "seq 9000 >file", *kind), "stderr", "No space left");
        expect_both_languages_work(client, *kind);
    }
    cr_assert_eq(unlink(ballast), 0);
    expect_fields(sh(client, "echo hi >new"), "{'files': [{'path': 'new', 'bytes': 3}]}");
    expect_clean_end(client);
}
