#include "limits/cage.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/pidfd.h"
#include "limits/limiter.h"
#include "limits/watchdog.h"
#include "limits/watchdog_survey.h"

#include <linux/magic.h>
#include <math.h>
#include <sched.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <sys/vfs.h>

/* On top of the limit: the guest and two interpreters. A cgroup holds bwrap as well. */
#define OWN_TASKS 3

/* A fork that RLIMIT_NPROC refuses leaves no trace, so the watchdog must see the excess first. */
#define RLIMIT_SLACK 16

/* A nested kernel counts its own tasks, by RLIMIT_NPROC. It takes many of the host's for each, so
 * the limit on those is only a backstop. */
#define NESTED_OWN_TASKS 256
#define NESTED_TASKS_EACH 32

/* A shorter run ends without a look at its memory and tasks, which would be felt. */
#define WORTH_A_LOOK_MS 5

#define MAX_BLIND_LOOKS (1000 / CAGE_CHECK_MS)

#define WORD_JOIN "join="
#define WORD_CPU "cpu="

enum {
    MOUNT_PROC,
    MOUNT_FIRST_SCRATCH
};
static const char *const mount_paths[LIMITER_MAX_DISPOSED_FDS] = { "/proc", "/tmp", "/dev/shm",
                                                                   "/run" };

struct cage {
    struct limiter *limiter;
    struct limits limits;
    bool is_nested;
    struct cgroup cgroup;
    struct strv cpus; /* that it is confined to, if any */

    int guest;                          /* a pidfd */
    int mounts[ARRAY_LEN(mount_paths)]; /* -1 for one that is not to be counted */
    struct watchdog *watchdog;          /* NULL if cgroups do it all */

    uint64_t oom_kills, refused_forks; /* already accounted for */
    struct run {
        double began_at;
        uint64_t cpu_us_before;
        double watched_cpu_ms;
        uint64_t peak_memory;
    } run;
};

static unsigned add_tasks(uint64_t limit, unsigned more)
{
    return (unsigned)MIN(limit + more, UINT_MAX);
}

static unsigned max_host_tasks(const struct cage *cage)
{
    uint64_t limit = cage->limits.processes;

    return cage->is_nested ? add_tasks(limit * NESTED_TASKS_EACH, NESTED_OWN_TASKS)
                           : add_tasks(limit, OWN_TASKS);
}

int cage_new(struct limiter *limiter, const struct limits *limits, bool is_nested,
             struct cage **ret, struct error *err)
{
    struct cage *cage = xnew(struct cage);

    *cage =
        (struct cage){ .limiter = limiter, .limits = *limits, .is_nested = is_nested, .guest = -1 };
    ARRAY_FOREACH(mount, cage->mounts)
        *mount = -1;

    struct cgroup_limits enforced = {
        .memory = limits->memory,
        .tasks = add_tasks(max_host_tasks(cage), 1),
        .cpus = limits->cpus < get_nprocs() ? limits->cpus : 0,
    };
    int r = limiter_make_cgroup(limiter, &enforced, &cage->cgroup, err);
    if (r < 0) {
        cage_free(cage);
        return r;
    }
    if (enforced.cpus > 0 && !limiter_has_cgroup(limiter, RESOURCE_CPUS))
        limiter_pick_cpus(limiter, (unsigned)ceil(enforced.cpus), &cage->cpus);
    *ret = cage;
    return 0;
}

/* The end of process 1 is the end of all in its namespace. */
static void kill_guest(struct cage *cage)
{
    if (cage->guest >= 0)
        pidfd_signal(cage->guest, SIGKILL);
    close_fd(&cage->guest);
}

void cage_free(struct cage *cage)
{
    if (!cage)
        return;
    kill_guest(cage);
    watchdog_free(cage->watchdog);
    limiter_dispose(cage->limiter, &cage->cgroup, cage->mounts, ARRAY_LEN(cage->mounts));
    strv_done(&cage->cpus);
    free(cage);
}

void cage_describe(const struct cage *cage, struct strv *words)
{
    cleanup_strv struct strv entrances = { 0 };

    cgroup_list_entrances(&cage->cgroup, &entrances);
    STRV_FOREACH(path, &entrances)
        strv_addf(words, WORD_JOIN "%s", path);
    STRV_FOREACH(number, &cage->cpus)
        strv_addf(words, WORD_CPU "%s", number);
}

int cage_enter(const struct strv *words, struct error *err)
{
    cpu_set_t cpus;

    CPU_ZERO(&cpus);
    STRV_FOREACH(word, words) {
        const char *path = after_prefix(word, WORD_JOIN), *cpu = after_prefix(word, WORD_CPU);
        int r = path ? write_control(AT_FDCWD, path, "0") : 0;

        if (r < 0)
            return fail(err, r,
                        "cannot join the cgroup at %s: %s. "
                        "CODECELL_CGROUPS=off holds the limits without cgroups.",
                        path, strerror(-r));
        if (cpu)
            CPU_SET(strtoul(cpu, NULL, 10), &cpus);
        else if (!path)
            return fail(err, -EINVAL, "\"%s\" does not describe a limit", word);
    }
    if (CPU_COUNT(&cpus) > 0 && sched_setaffinity(0, sizeof cpus, &cpus) < 0)
        return fail_errno(err, "cannot confine the sandbox to %d CPUs", CPU_COUNT(&cpus));
    return 0;
}

/* Before Linux 5.14, RLIMIT_NPROC counts the user's tasks outside the user namespace too. */
static unsigned outside_tasks_counted(void)
{
    struct utsname kernel;
    struct sysinfo machine;

    if (uname(&kernel) < 0 || strverscmp(kernel.release, "5.14") >= 0 || sysinfo(&machine) < 0)
        return 0;
    return machine.procs;
}

unsigned cage_process_rlimit(const struct cage *cage)
{
    if (cage->is_nested)
        return add_tasks(cage->limits.processes, OWN_TASKS + RLIMIT_SLACK);
    if (limiter_has_cgroup(cage->limiter, RESOURCE_PROCESSES))
        return 0;
    return add_tasks(cage->limits.processes, OWN_TASKS + RLIMIT_SLACK + outside_tasks_counted());
}

/* A tmpfs that is not counted already, nor the host's own, as it is when the workspace is /tmp. */
static bool is_new_scratch(const struct cage *cage, int dir, const char *path)
{
    struct stat found, other;
    struct statfs fs;

    if (fstatfs(dir, &fs) < 0 || fs.f_type != TMPFS_MAGIC || fstat(dir, &found) < 0)
        return false;
    ARRAY_FOREACH(mount, cage->mounts)
        if (*mount >= 0 && fstat(*mount, &other) == 0 && other.st_dev == found.st_dev)
            return false;
    return stat(path, &other) < 0 || other.st_dev != found.st_dev;
}

static int open_mounts(struct cage *cage, pid_t guest)
{
    cleanup_free char *root_path = xasprintf("/proc/%d/root", guest);
    cleanup_fd int root = open(root_path, O_PATH | O_CLOEXEC);

    if (root < 0)
        return -errno;
    for (size_t i = 0; i < ARRAY_LEN(mount_paths); i++) {
        const char *path = mount_paths[i];
        cleanup_fd int dir = open_beneath(root, after_prefix(path, "/"), O_PATH | O_DIRECTORY, 0);

        if (dir < 0)
            return dir;
        if (i == MOUNT_PROC || is_new_scratch(cage, dir, path))
            cage->mounts[i] = take_fd(&dir);
    }
    return 0;
}

int cage_attach(struct cage *cage, pid_t guest, struct error *err)
{
    cage->guest = pidfd_of(guest);

    int r = cage->guest < 0 ? cage->guest : open_mounts(cage, guest);
    if (r < 0)
        return fail(err, r, "cannot watch the sandbox's use of resources: %s.%s", strerror(-r),
                    r == -EMFILE ? " Close a session, or raise `ulimit -n`." : "");

    ARRAY_FOREACH(counter, cage->cgroup.counters)
        if (*counter < 0 && !cage->watchdog)
            cage->watchdog = watchdog_new(limiter_loop(cage->limiter), cage->mounts[MOUNT_PROC],
                                          cage->limits.memory);
    return 0;
}

static bool has_risen(const struct cage *cage, enum cgroup_counter counter, uint64_t *known)
{
    uint64_t before = *known;

    *known = cgroup_count(&cage->cgroup, counter);
    return *known > before;
}

static enum breach ask_kernel(struct cage *cage)
{
    bool killed = has_risen(cage, COUNTER_OOM_KILLS, &cage->oom_kills);
    bool refused = has_risen(cage, COUNTER_REFUSED_FORKS, &cage->refused_forks);

    if (killed)
        return BREACH_MEMORY;
    return refused ? BREACH_PROCESSES : BREACH_NONE;
}

static bool has_too_many_tasks(const struct cage *cage, unsigned tasks)
{
    return !limiter_has_cgroup(cage->limiter, RESOURCE_PROCESSES) && tasks > max_host_tasks(cage);
}

static enum breach ask_watchdog(struct cage *cage)
{
    struct watchdog_reading seen = watchdog_look(cage->watchdog, cage_scratch_bytes(cage));

    cage->run.watched_cpu_ms = seen.cpu_ms;
    if (!limiter_has_cgroup(cage->limiter, RESOURCE_MEMORY)) {
        cage->run.peak_memory = MAX(cage->run.peak_memory, seen.memory);
        if (seen.over_memory)
            return BREACH_MEMORY;
        if (seen.blind_looks > MAX_BLIND_LOOKS && cage->guest >= 0) {
            log_error("ending a sandbox: no descriptors are left to watch its memory with");
            kill_guest(cage);
        }
    }
    return has_too_many_tasks(cage, seen.tasks) ? BREACH_PROCESSES : BREACH_NONE;
}

enum breach cage_check(struct cage *cage)
{
    uint64_t charged = cgroup_memory(&cage->cgroup);
    enum breach watched = cage->watchdog ? ask_watchdog(cage) : BREACH_NONE;
    enum breach enforced = ask_kernel(cage);

    cage->run.peak_memory = MAX(cage->run.peak_memory, charged);
    return watched == BREACH_MEMORY || enforced == BREACH_NONE ? watched : enforced;
}

void cage_begin_run(struct cage *cage)
{
    ask_kernel(cage); /* what it did before now is no fault of this run */
    if (cage->watchdog)
        watchdog_begin_run(cage->watchdog);
    cage->run = (struct run){ .began_at = now_ms(),
                              .cpu_us_before = cgroup_count(&cage->cgroup, COUNTER_CPU_US) };
}

enum breach cage_end_run(struct cage *cage, struct usage *usage)
{
    bool brief = now_ms() - cage->run.began_at < WORTH_A_LOOK_MS;
    enum breach breach = brief ? ask_kernel(cage) : cage_check(cage);
    uint64_t cpu_us = cgroup_count(&cage->cgroup, COUNTER_CPU_US);

    if (cpu_us > 0)
        usage->cpu_ms = (double)(cpu_us - cage->run.cpu_us_before) / 1000;
    else if (cage->is_nested) /* its kernel counts the wait for a CPU as well */
        usage->cpu_ms = cage->run.watched_cpu_ms;
    else
        usage->cpu_ms = MAX(usage->cpu_ms, cage->run.watched_cpu_ms);

    /* Samples see the whole sandbox, and the guest sees one process's peak between samples. */
    usage->peak_memory_bytes = MAX(usage->peak_memory_bytes, cage->run.peak_memory);

    if (breach == BREACH_NONE && usage->processes_left > cage->limits.processes &&
        (cage->is_nested || !limiter_has_cgroup(cage->limiter, RESOURCE_PROCESSES)))
        return BREACH_PROCESSES;
    return breach;
}

unsigned cage_extra_threads(const struct cage *cage)
{
    struct process_survey survey;

    if (cage->is_nested)
        return 0;
    survey_quickly(cage->mounts[MOUNT_PROC], 0, &survey);
    return survey.tasks - survey.processes;
}

uint64_t cage_scratch_bytes(const struct cage *cage)
{
    uint64_t bytes = 0;

    for (size_t i = MOUNT_FIRST_SCRATCH; i < ARRAY_LEN(cage->mounts); i++) {
        struct statfs fs;

        if (cage->mounts[i] >= 0 && fstatfs(cage->mounts[i], &fs) == 0)
            bytes += (uint64_t)(fs.f_blocks - fs.f_bfree) * fs.f_bsize;
    }
    return bytes;
}

uint64_t cage_unlinked_bytes(const struct cage *cage)
{
    return survey_unlinked_on_disk(cage->mounts[MOUNT_PROC]);
}
