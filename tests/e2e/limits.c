/* Every hog here is bounded, so a limit that fails costs a few hundred megabytes at most. */
#include "limits/cgroup_home.h"
#include "support/client.h"

#include "base/path.h"
#include "base/procfs.h"

#include <fcntl.h>
#include <signal.h>

TestSuite(limits, .timeout = 120);

/* Long enough to be noticed on a busy machine. The run is stopped at the breach. */
#define LINGER "\nimport time; time.sleep(20)"

/* Defines two tests of one body, which has a `client`: one with the best means that the machine
 * has, and one without cgroups. */
#define LimitTest(name, limits_json)                                                               \
    static void name(struct client *client);                                                       \
    Test(limits, name)                                                                             \
    {                                                                                              \
        name(serve(.profile = "{'limits': " limits_json "}"));                                     \
    }                                                                                              \
    Test(limits, name##_without_cgroups)                                                           \
    {                                                                                              \
        name(                                                                                      \
            serve(.profile = "{'limits': " limits_json "}", .env = LIST("CODECELL_CGROUPS=off"))); \
    }                                                                                              \
    static void name(struct client *client)

static void expect_breach(const struct reply *reply, const char *status, const char *figure)
{
    expect_fields(reply, fmt("{'status': '%s'}", status));
    cr_expect(reply->failed);
    expect_notice(reply, figure);
}

static void expect_between(const struct reply *reply, const char *field, double low, double high)
{
    double value = field_number(reply, field);

    expect_fields(reply, "{'status': 'ok'}");
    cr_expect(value >= low && value <= high, "%s is not within %.0f to %.0f: %.2000s", field, low,
              high, reply->line);
}

LimitTest(memory_of_one_process, "{'memory': '128M'}")
{
    static const char *const kinds[] = { NULL, IN_SESSION };

    ARRAY_FOREACH(kind, kinds) {
        expect_breach(py(client, "b = b'm' * (300 << 20)" LINGER, *kind), "memory_limit", "128M");
        expect_both_languages_work(client, *kind);
    }
}

LimitTest(memory_of_many_processes, "{'memory': '128M'}")
{
    expect_breach(sh(client, "for _ in 1 2 3 4; do\n"
                             "    python3 -c 'b = b\"m\" * (60 << 20)" LINGER "' &\n"
                             "done; wait"),
                  "memory_limit", "128M");
    expect_both_languages_work(client, NULL);
}

LimitTest(memory_of_a_background_job_between_runs, "{'memory': '128M'}")
{
    const char *mark = sleep_mark();

    expect_stdout(sh(client,
                     fmt("sleep %s &\n"
                         "(until [ -e go ]; do sleep 0.05; done\n"
                         " python3 -c 'b = b\"m\" * (300 << 20)" LINGER "') &",
                         mark),
                     IN_SESSION),
                  "");
    cr_assert(eventually(is_sleeping(mark)));
    put_file(in_workspace("go"), "");
    cr_expect(eventually(!is_sleeping(mark)), "the background jobs were not ended");

    const struct reply *next = expect_stdout(sh(client, "echo next", IN_SESSION), "next\n");
    expect_text_has(next, "128M");
}

LimitTest(memory_held_by_files_in_tmp, "{'memory': '128M'}")
{
    expect_breach(sh(client, "head -c 300M /dev/zero >/tmp/big; sleep 20", IN_SESSION),
                  "memory_limit", "128M");
    expect_stdout(py(client, "import os; os.system('rm -f /tmp/big');", IN_SESSION), "");
    expect_both_languages_work(client, IN_SESSION);
}

LimitTest(address_space_and_shared_pages_are_not_memory, "{'memory': '160M'}")
{
    expect_stdout(py(client, "import mmap\n"
                             "print(len(mmap.mmap(-1, 16 << 30, mmap.MAP_PRIVATE, 0)) >> 30)"),
                  "16\n");
    expect_between(py(client, "import multiprocessing, time\n"
                              "b = b'm' * (80 << 20)\n"
                              "with multiprocessing.Pool(4) as p: p.map(time.sleep, [0.5] * 4)"),
                   "peak_memory_bytes", 80 * MIB, 160 * MIB);
}

LimitTest(processes, "{'processes': 24}")
{
    static const char *const kinds[] = { NULL, IN_SESSION };

    ARRAY_FOREACH(kind, kinds) {
        expect_stdout(sh(client, "for _ in {1..20}; do sleep 0.3 & done; wait", *kind), "");
        expect_breach(sh(client, "for _ in {1..80}; do sleep 20 & done; wait", *kind),
                      "process_limit", "24");
        expect_both_languages_work(client, *kind);
    }
}

LimitTest(processes_in_a_burst_that_ends_the_run, "{'processes': 24}")
{
    expect_breach(py(client, "import os, time\n"
                             "for _ in range(80):\n"
                             "    if not os.fork(): time.sleep(20); os._exit(0)"),
                  "process_limit", "24");
    expect_both_languages_work(client, NULL);
}

LimitTest(threads_count_as_processes, "{'processes': 24}")
{
    static const char *const kinds[] = { NULL, IN_SESSION };

    ARRAY_FOREACH(kind, kinds) {
        expect_breach(
            py(client,
               "import threading, time\n"
               "try:\n"
               "    for _ in range(80): threading.Thread(target=time.sleep, args=[20]).start()\n"
               "except RuntimeError: pass",
               *kind),
            "process_limit", "24");
        expect_both_languages_work(client, *kind);
    }
}

LimitTest(threads_of_another_program_cost_a_session_no_state, "{'processes': 24}")
{
    skip_if_nested("it ends the sandbox at this limit");
    py(client, "x = 1", IN_SESSION);
    expect_breach(sh(client,
                     "python3 -c 'import threading, time\n"
                     "for _ in range(80): threading.Thread(target=time.sleep, args=[20]).start()'",
                     IN_SESSION),
                  "process_limit", "24");
    expect_fields(py(client, "x", IN_SESSION), "{'result': '1'}");
}

/* A busy machine only lowers the ratio. */
LimitTest(cpus, "{'cpus': 1}")
{
    const struct reply *reply = py(client, "import os, time\n"
                                           "try: os.sched_setaffinity(0, range(os.cpu_count()))\n"
                                           "except OSError: pass\n"
                                           "for _ in range(3):\n"
                                           "    if not os.fork():\n"
                                           "        while time.process_time() < 0.4: pass\n"
                                           "        os._exit(0)\n"
                                           "for _ in range(3): os.wait()");

    /* gVisor's process_time() counts the wait for a CPU, so the loops do less. */
    expect_between(reply, "cpu_ms", test_runtime() ? 100 : 1100,
                   field_number(reply, "wall_ms") + 250);
}

static void expect_disk_limit_in(struct client *client, const char *dir)
{
    static const char *const fillers[] = {
        "head -c 100M /dev/zero >fill; sleep 20",
        "for n in {1..25}; do head -c 4M /dev/zero >fill$n; sleep 0.02; done; sleep 20",
    };

    ARRAY_FOREACH(filler, fillers) {
        expect_breach(sh(client, fmt("cd %s; %s", dir, *filler), IN_SESSION), "disk_limit", "20M");
        expect_stdout(sh(client, fmt("cd %s; sleep 0.1; rm fill*", dir), IN_SESSION), "");
        expect_stdout(sh(client, "head -c 10M /dev/zero >fits; sleep 0.1; rm fits", IN_SESSION),
                      "");
    }
}

LimitTest(disk_in_tmp, "{'disk': '20M'}")
{
    expect_disk_limit_in(client, "/tmp");
}

LimitTest(disk_in_the_home, "{'disk': '20M'}")
{
    expect_disk_limit_in(client, "~");
}

LimitTest(disk_in_the_workspace, "{'disk': '20M'}")
{
    expect_disk_limit_in(client, ".");
}

LimitTest(disk_filled_by_a_background_job_between_runs, "{'disk': '20M'}")
{
    const char *mark = sleep_mark();

    sh(client,
       fmt("sleep %s &\n"
           "(until [ -e go ]; do sleep 0.05; done\n"
           " for n in {1..25}; do head -c 4M /dev/urandom >fill$n; sleep 0.02; done) &",
           mark),
       IN_SESSION);
    cr_assert(eventually(is_sleeping(mark)));
    put_file(in_workspace("go"), "");
    cr_expect(eventually(!is_sleeping(mark)), "the background jobs were not ended");

    const struct reply *next = expect_stdout(sh(client, "rm fill*", IN_SESSION), "");
    expect_text_has(next, "20M");
}

Test(limits, what_the_host_writes_is_not_charged_to_a_sleeping_run)
{
    skip_if_nested("it is seldom seen to sleep");
    if (getenv("TSAN_OPTIONS"))
        cr_skip_test("TSan's own thread wakes the sandbox ten times a second");

    struct client *client = serve(.profile = "{'limits': {'disk': '20M'}}");
    const struct reply *reply =
        py(client, "open('up', 'w'); input()", "{'interactive': true, 'wait': 0}");

    cr_assert(eventually(exists(in_workspace("up"))));
    in_project("sleep 0.5; for n in $(seq 30); do head -c 1M /dev/zero >$n; done; sleep 0.1");
    expect_fields(call_tool(client, "send_input",
                            fmt("{'run': '%s', 'eof': true, 'text': 'x', 'wait': 20}",
                                field_text(reply, "run"))),
                  "{'status': 'ok'}");
}

Test(limits, a_download_on_the_host_is_not_charged_to_a_busy_run)
{
    struct client *client = serve(.profile = "{'limits': {'disk': '20M'}}");
    int id = start_sh(client, "touch up; until [ -e go ]; do :; done");

    cr_assert(eventually(exists(in_workspace("up"))));
    in_project("exec >download; head -c 30M /dev/zero; sleep 1; touch go");
    expect_fields(await_reply(client, id), "{'status': 'ok'}");
}

Test(limits, time_in_which_the_server_was_stopped_is_no_timeout)
{
    struct client *client = serve();
    int id = start_sh(client, "touch up; until [ -e go ]; do sleep 0.01; done", "{'timeout': 2}");

    cr_assert(eventually(exists(in_workspace("up"))));
    kill(server_pid(client), SIGSTOP);
    in_project("touch go; sleep 3");
    kill(server_pid(client), SIGCONT);
    expect_fields(await_reply(client, id), "{'status': 'ok'}");
}

LimitTest(disk_is_one_sum_over_all_places, "{'disk': '20M'}")
{
    expect_breach(sh(client, "head -c 8M /dev/zero | tee /tmp/a ~/b >c; sleep 20"), "disk_limit",
                  "20M");
    expect_stdout(sh(client, "rm ~/b c"), "");
}

#define SPIN_300_MS                                                                                \
    "import time; end = time.process_time() + 0.3\nwhile time.process_time() < end: pass"

/* An idle run's own cost is the yardstick, since an emulated machine spends much on anything. */
LimitTest(cpu_time_is_that_of_the_run, "{}")
{
    skip_if_nested("its process_time() counts the wait for a CPU");

    static const char *const kinds[] = { NULL, IN_SESSION };

    ARRAY_FOREACH(kind, kinds) {
        const struct reply *idle = py(client, "import time; time.sleep(1)", *kind);
        double slack = 250 + field_number(idle, "wall_ms") - 1000;

        expect_between(idle, "cpu_ms", 0, slack);
        expect_between(py(client, SPIN_300_MS, *kind), "cpu_ms", 280, 300 + 2 * slack);
        expect_between(py(client, "import time; time.sleep(0.3)", *kind), "cpu_ms", 0, slack);
    }
}

LimitTest(cpu_time_includes_a_job_that_nobody_waits_for, "{}")
{
    skip_if_nested("its process_time() counts the wait for a CPU");

    sh(client,
       "mkfifo /tmp/go /tmp/spun; python3 -c 'open(\"/tmp/go\").read()\n" SPIN_300_MS
       "\nopen(\"/tmp/spun\", \"w\").close()" LINGER "' &",
       IN_SESSION);
    /* The watchdog's first look in a run is its baseline, and nothing shows when that has been. */
    expect_between(sh(client, "sleep 0.2; : >/tmp/go; cat /tmp/spun", IN_SESSION), "cpu_ms", 250,
                   30000);
}

LimitTest(peak_memory_is_that_of_the_run, "{}")
{
    skip_if_nested("it returns freed memory late");

    static const char *const kinds[] = { NULL, IN_SESSION };

    ARRAY_FOREACH(kind, kinds) {
        expect_between(py(client, "len(b'm' * (100 << 20))", *kind), "peak_memory_bytes", 100 * MIB,
                       150 * MIB);
        expect_between(py(client, "1", *kind), "peak_memory_bytes", MIB, 50 * MIB);
    }
    /* The peak is held for long enough to be sampled, which the code cannot see happen. */
    expect_between(sh(client, "mkfifo /tmp/full\n"
                              "for _ in 1 2 3; do\n"
                              "    python3 -c 'b = b\"m\" * (50 << 20); print(flush=True)" LINGER
                              "' >/tmp/full &\n"
                              "done; head -n 3 /tmp/full; sleep 1"),
                   "peak_memory_bytes", 150 * MIB, 220 * MIB);
}

Test(limits, calls_beyond_the_cap_on_sandboxes_wait_their_turn)
{
    struct client *client = serve(.profile = "{'limits': {'sandboxes': 2}}");
    int ids[5];

    for (size_t i = 0; i < ARRAY_LEN(ids); i++)
        ids[i] = start_sh(client, fmt("touch on%zu; until [ -e go ]; do sleep 0.02; done\n"
                                      "ls on* | wc -l; sleep 0.1; rm on%zu",
                                      i, i));
    cr_assert(eventually(get_file(in_workspace("on0")) && get_file(in_workspace("on1"))));
    /* The sleep is the others' chance to start out of turn. */
    expect_stdout(sh(client, "sleep 0.3; echo on*", IN_SESSION), "on0 on1\n");

    put_file(in_workspace("go"), "");
    ARRAY_FOREACH(id, ids) {
        const struct reply *reply = expect_fields(await_reply(client, *id), "{'status': 'ok'}");

        cr_expect_leq(strtol(field_text(reply, "stdout"), NULL, 10), 2, "%s", reply->line);
    }
}

/* A controller's cgroup for one of the server's sandboxes; `v1_file` holds its limit in v1. Skips
 * the test if they can have none. */
static const char *sandbox_cgroup(struct client *client, const char *controller,
                                  const char *v1_file)
{
    cleanup_strv struct strv children = { 0 };
    const char *mounts = get_file("/proc/self/mountinfo");
    pid_t server = server_pid(client);

    expect_stdout(sh(client, "sleep 60 &", IN_SESSION), "");
    procfs_read_words(AT_FDCWD, fmt("/proc/%d/task/%d/children", server, server), &children);
    STRV_FOREACH(child, &children) {
        const char *memberships = get_file(fmt("/proc/%s/cgroup", child)) ?: "";
        cleanup_free char *dir = cgroup_locate(memberships, mounts, controller)
                                     ?: cgroup_locate(memberships, mounts, NULL);

        if (dir && strstr(dir, "/codecell-") && strtol(path_name(dir), NULL, 10) > 0 &&
            (exists(fmt("%s/%s", dir, v1_file)) || exists(fmt("%s/%s.max", dir, controller))))
            return fmt("%s", dir);
    }
    cr_assert_not(can_make_cgroup(controller, v1_file), "no %s cgroup was made", controller);
    cr_skip_test("this user has no %s cgroup", controller);
    return NULL;
}

static const char *memory_cgroup(struct client *client)
{
    return sandbox_cgroup(client, "memory", "memory.limit_in_bytes");
}

LimitTest(programs_can_read_them, "{'memory': '256M', 'cpus': 1, 'processes': 99}")
{
    skip_if_nested("it has a /sys of its own");
    expect_stdout(
        sh(client,
           "cd /sys/fs/cgroup; cat memory.max memory/memory.limit_in_bytes cpu.max pids.max"),
        "268435456\n268435456\n100000 100000\n99\n");
    if (sysconf(_SC_NPROCESSORS_ONLN) > 1)
        expect_stdout(sh(client, "echo $KMP_AFFINITY"), "disabled\n");
}

Test(limits, the_jvm_sizes_its_heap_to_fit)
{
    require_program("java");

    const char *code =
        "java -XX:+PrintFlagsFinal -version | awk '$2 == \"MaxHeapSize\" { print $4 }'";
    cr_expect_lt(
        strtoull(field_text(sh(serve(.profile = "{'limits': {'memory': '512M'}}"), code), "stdout"),
                 NULL, 10) -
            1,
        512 * MIB);
}

Test(limits, code_yields_to_the_users_own_work)
{
    cr_expect_eq(strtol(field_text(sh(serve(), "nice"), "stdout"), NULL, 10), MIN(nice(0) + 5, 19));
}

Test(limits, a_fraction_of_a_cpu)
{
    skip_if_nested("its process_time() counts the wait for a CPU");

    struct client *client = serve(.profile = "{'limits': {'cpus': 0.5}}");

    sandbox_cgroup(client, "cpu", "cpu.cfs_quota_us");
    expect_between(py(client, SPIN_300_MS, IN_SESSION), "wall_ms", 450, 30000);
}

Test(limits, cgroups_go_with_the_server)
{
    struct client *client = serve();
    const char *cgroup = memory_cgroup(client);
    cleanup_free char *home = path_parent(cgroup);

    cr_assert_eq(access(cgroup, F_OK), 0);
    shut_down(client);
    cr_expect(eventually(access(home, F_OK) < 0), "%s is left", home);
}

Test(limits, cgroups_of_a_killed_server_go_with_the_next)
{
    struct client *killed = serve(), *bystander = serve();
    cleanup_free char *stale = path_parent(memory_cgroup(killed));
    cleanup_free char *live = path_parent(memory_cgroup(bystander));

    kill_server(killed);
    cr_expect(eventually(cli("run", "-c", "1").status == 0 && access(stale, F_OK) < 0),
              "%s is left", stale);
    cr_expect_eq(access(live, F_OK), 0);
    expect_both_languages_work(bystander, NULL);
}
