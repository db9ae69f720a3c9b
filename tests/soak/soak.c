/* Mixed calls over every session that a server allows. What it holds is measured ten times, and
 * must not grow after the second, by when its caches and its list of runs are full. */
#include "support/client.h"

#include "base/fd.h"
#include "base/path.h"
#include "output/store.h"

#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>

#define SESSIONS 16
#define LANES (SESSIONS + 4) /* the rest have no session */
#define SAMPLES 10
#define BASELINE_SAMPLE 2
#define MEMORY_SLACK (2 * MIB)
#define DISK_SLACK (256 * KIB)

static const struct kind {
    unsigned weight;
    const char *language, *code;
    const char *status; /* NULL for a call that is cancelled */
} kinds[] = {
    { 30, "python", "n = globals().get('n', 0) + 1\nprint(n)\nn", "ok" },
    { 20, "bash", "n=$((n + 1)); echo $n | cat", "ok" },
    { 6, "python", "1 / 0", "error" },
    { 5, "bash", "echo no >&2; exit 3", "error" },
    { 6, "python", "open('out.txt', 'w').write('x' * 1000)", "ok" },
    { 4, "bash", "echo x >/tmp/scratch; echo x >~/scratch", "ok" },
    { 4, "bash", "seq 30000", "ok" },
    { 4, "bash", "(sleep 0.05; echo late) &", "ok" },
    { 4, "python", "import time; time.sleep(100)", "timeout" },
    { 4, "bash", "sleep 100", "timeout" },
    { 4, "python", "import time; time.sleep(100)", NULL },
    { 3, "bash", "sleep 100", NULL },
    { 2, "python", "import os; os._exit(9)", "error" },
    { 2, "python", "import os; os.abort()", "error" },
    { 2, "bash", "kill -KILL $$", "error" },
};

struct holdings {
    size_t descriptors, inner_descriptors, processes, cgroups;
    size_t memory, guest_memory, disk;
    size_t saved_files, saved_bytes; /* which come and go beneath their caps */
};

static const struct kind *pick_kind(uint64_t *seed)
{
    const struct kind *kind = kinds;

    for (unsigned at = seeded_random(seed, 100); at >= kind->weight; kind++)
        at -= kind->weight;
    return kind;
}

static int start_in_lane(struct client *client, int lane, const struct kind *kind)
{
    bool times_out = kind->status && streq(kind->status, "timeout");
    const char *arguments =
        fmt("{'session': '%s', 'timeout': %s}", lane < SESSIONS ? fmt("s%d", lane) : "",
            times_out ? "0.05" : "200");

    return start_code(client, kind->language, (const char *[2]){ kind->code, arguments });
}

static void run_round(struct client *client, uint64_t *seed)
{
    const struct kind *picked[LANES];
    int ids[LANES];

    for (int lane = 0; lane < LANES; lane++) {
        picked[lane] = pick_kind(seed);
        ids[lane] = start_in_lane(client, lane, picked[lane]);
    }
    for (int lane = 0; lane < LANES; lane++) {
        if (!picked[lane]->status) {
            send_cancel(client, ids[lane]);
            continue;
        }

        const struct reply *reply = await_reply(client, ids[lane]);
        cr_expect(streq(json_get_string(reply->fields, "status") ?: "", picked[lane]->status),
                  "%s: %.1000s", picked[lane]->code, reply->line);
    }
    if (seeded_random(seed, 4) == 0)
        call_tool(client, "sessions",
                  fmt("{'action': 'close', 'session': 's%u'}", seeded_random(seed, SESSIONS)));
}

static void measure_descriptors(pid_t server, struct holdings *held)
{
    cleanup(globfree) glob_t found = { 0 };
    struct stat st;

    glob(fmt("/proc/%d/fd/*", server), GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        bool is_saved_output =
            stat(found.gl_pathv[i], &st) == 0 && S_ISREG(st.st_mode) && st.st_nlink == 0;

        held->descriptors += !is_saved_output;
        held->saved_files += is_saved_output;
        held->saved_bytes += is_saved_output ? st.st_size : 0;
    }
}

/* A guest's own cgroups and their siblings, in every hierarchy. */
static size_t count_cgroups(pid_t guest)
{
    cleanup_strv struct strv lines = { 0 };
    size_t count = 0;

    strv_split(&lines, get_file(fmt("/proc/%d/cgroup", guest)) ?: "", "\n");
    STRV_FOREACH(line, &lines) {
        char *path = strchr(line, ':') + 1;
        const char *controllers = strsep(&path, ":");
        cleanup_free char *home = path_parent(path);

        if (after_prefix(path_name(home), "codecell-"))
            count += count_matches(fmt("/sys/fs/cgroup/%s%s/*/cgroup.procs", controllers, home));
    }
    return count;
}

/* History and the audit log are meant to grow, up to caps that their own tests check. */
static size_t measure_disk(void)
{
    const char *answer = scratch_path("du");

    host_shell("du -sk --exclude='history*' --exclude='audit*' '%s' >'%s' 2>/dev/null || true",
               scratch_dir(), answer);
    return strtoul(get_file(answer), NULL, 10) * KIB;
}

static struct holdings measure(pid_t server)
{
    struct process_list all = descendants(server, ""), guests = descendants(server, "guest");
    struct holdings held = {
        .processes = all.count,
        .cgroups = guests.count ? count_cgroups(guests.pids[0]) : 0,
        .memory = process_memory(server, "RssAnon"),
        .disk = measure_disk(),
    };

    measure_descriptors(server, &held);
    for (size_t i = 0; i < all.count; i++)
        held.inner_descriptors += count_matches(fmt("/proc/%d/fd/*", all.pids[i]));
    for (size_t i = 0; i < guests.count; i++)
        held.guest_memory += process_memory(guests.pids[i], "RssAnon");
    return held;
}

/* Brings every session to the same state, and measures once the counts have stopped moving. */
static struct holdings measure_at_rest(struct client *client)
{
    struct holdings held = { 0 };

    for (int lane = 0; lane < LANES; lane++)
        expect_both_languages_work(client,
                                   lane < SESSIONS ? fmt("{'session': 's%d'}", lane) : NULL);
    for (int steady = 0; steady < 5; usleep(300000)) {
        struct holdings last = held;

        held = measure(server_pid(client));
        steady = memcmp(&held, &last, sizeof held) == 0 ? steady + 1 : 0;
    }
    return held;
}

static void expect_flat(const struct holdings *held, const struct holdings *baseline)
{
    cr_expect_leq(held->descriptors, baseline->descriptors);
    cr_expect_leq(held->inner_descriptors, baseline->inner_descriptors);
    cr_expect_leq(held->processes, baseline->processes);
    cr_expect_leq(held->cgroups, baseline->cgroups);
    cr_expect_leq(held->memory, baseline->memory + MEMORY_SLACK);
    cr_expect_leq(held->guest_memory, baseline->guest_memory + MEMORY_SLACK);
    cr_expect_leq(held->disk, baseline->disk + DISK_SLACK);
    cr_expect_leq(held->saved_files, STORE_FULL_FILES);
    cr_expect_leq(held->saved_bytes, STORE_FULL_DISK);
}

static void print_row(long calls, double seconds, const struct holdings *held)
{
    printf("%6ld %7.0f %5zu %10zu %9zu %7zu %10zu %9zu %8zu %11zu %9zu\n", calls, seconds,
           held->descriptors, held->inner_descriptors, held->processes, held->cgroups,
           held->memory / 1024, held->guest_memory / 1024, held->disk / 1024, held->saved_files,
           held->saved_bytes / 1024);
    fflush(stdout);
}

Test(soak, nothing_grows)
{
    long total = strtol(env_value("SOAK_CALLS") ?: "10000", NULL, 10), calls = 0;
    struct holdings baseline = { 0 };
    double started = now_ms();
    uint64_t seed = 1;

    adopt_orphans();
    put_file(in_workspace(".env"), "secret");
    put_file(in_workspace(".git/config"), "secret");

    struct client *client = serve();
    puts(" calls seconds   fds fds inside processes cgroups server KiB guest KiB disk KiB "
         "saved files saved KiB");
    for (int sample = 1; sample <= SAMPLES; sample++) {
        for (; calls < total * sample / SAMPLES; calls += LANES)
            run_round(client, &seed);

        struct holdings held = measure_at_rest(client);
        print_row(calls, (now_ms() - started) / 1e3, &held);
        if (sample == BASELINE_SAMPLE)
            baseline = held;
        if (sample > BASELINE_SAMPLE)
            expect_flat(&held, &baseline);
    }

    shut_down(client);
    cr_expect_null(take_message(client, "{}"),
                   "a call was answered twice, or after it was cancelled");
    assert_nothing_is_left("the server's exit");
}
