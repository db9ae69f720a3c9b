#include "limits/resource_group.h"

#include "base/beneath.h"
#include "base/clock.h"
#include "base/pidfd.h"
#include "limits/proc_sample.h"
#include "limits/watchdog.h"

#include <linux/magic.h>
#include <math.h>
#include <sched.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <sys/vfs.h>

/* On top of the limit: the guest's two threads, and two interpreters. A cgroup holds bwrap as well.
 */
#define OWN_TASKS 4

/* A fork that RLIMIT_NPROC refuses leaves no trace, so the watchdog must see the excess first. */
#define RLIMIT_SLACK 16

/* A nested kernel counts its own tasks, by RLIMIT_NPROC. It takes many of the host's for each, so
 * the limit on those is only a backstop. */
#define NESTED_OWN_TASKS 256
#define NESTED_TASKS_EACH 32

/* A shorter run ends without a look at its memory and tasks, which would be felt. */
#define WORTH_A_LOOK_MS 5

#define MAX_BLIND_LOOKS (1000 / LIMIT_CHECK_MS)

#define WORD_JOIN "join="
#define WORD_CPU "cpu="

enum {
    MOUNT_PROC,
    MOUNT_FIRST_SCRATCH
};
static const char *const mount_paths[LIMITER_MAX_DISPOSED_FDS] = { "/proc", "/tmp", "/dev/shm",
                                                                   "/run" };

struct resource_group {
    struct limiter *limiter;
    struct limits limits;
    bool hides_tasks, inflates_cpu;
    const char *view;
    pid_t fileless_pid;
    struct cgroup cgroup;
    struct strv cpus; /* that it is confined to, if any */

    int guest;                          /* a pidfd */
    int mounts[ARRAY_LEN(mount_paths)]; /* -1 for one that is not to be counted */
    struct watchdog *watchdog;          /* NULL if cgroups do it all */

    uint64_t oom_kills, refused_forks; /* already accounted for */
    struct run_usage {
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

static unsigned max_host_tasks(const struct resource_group *group)
{
    uint64_t limit = group->limits.processes;

    return group->hides_tasks ? add_tasks(limit * NESTED_TASKS_EACH, NESTED_OWN_TASKS)
                              : add_tasks(limit, OWN_TASKS);
}

int resource_group_new(struct limiter *limiter, const struct resource_group_options *options,
                       struct resource_group **ret, struct error *err)
{
    const struct limits *limits = &options->limits;
    struct resource_group *group = xnew(struct resource_group);

    *group = (struct resource_group){
        .limiter = limiter,
        .limits = *limits,
        .hides_tasks = options->hides_tasks,
        .inflates_cpu = options->inflates_cpu,
        .view = options->view ?: "",
        .fileless_pid = options->fileless_pid,
        .guest = -1,
    };
    ARRAY_FOREACH(mount, group->mounts)
        *mount = -1;

    struct cgroup_limits enforced = {
        .memory = limits->memory,
        .tasks = add_tasks(max_host_tasks(group), 1),
        .cpus = limits->cpus < get_nprocs() ? limits->cpus : 0,
    };
    int r = limiter_make_cgroup(limiter, &enforced, &group->cgroup, err);
    if (r < 0) {
        resource_group_free(group);
        return r;
    }
    if (enforced.cpus > 0 && !limiter_has_cgroup(limiter, RESOURCE_CPUS))
        limiter_pick_cpus(limiter, (unsigned)ceil(enforced.cpus), &group->cpus);
    *ret = group;
    return 0;
}

/* The end of process 1 is the end of all in its namespace. */
static void kill_guest(struct resource_group *group)
{
    if (group->guest >= 0)
        pidfd_signal(group->guest, SIGKILL);
    close_fd(&group->guest);
}

void resource_group_free(struct resource_group *group)
{
    if (!group)
        return;
    kill_guest(group);
    watchdog_free(group->watchdog);
    limiter_dispose(group->limiter, &group->cgroup, group->mounts, ARRAY_LEN(group->mounts));
    strv_done(&group->cpus);
    free(group);
}

void resource_group_describe(const struct resource_group *group, struct strv *words)
{
    cleanup_strv struct strv entrances = { 0 };

    cgroup_list_entrances(&group->cgroup, &entrances);
    STRV_FOREACH(path, &entrances)
        strv_addf(words, WORD_JOIN "%s", path);
    STRV_FOREACH(number, &group->cpus)
        strv_addf(words, WORD_CPU "%s", number);
}

int resource_group_enter(const struct strv *words, struct error *err)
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

unsigned resource_group_process_rlimit(const struct resource_group *group)
{
    if (group->hides_tasks)
        return add_tasks(group->limits.processes, OWN_TASKS + RLIMIT_SLACK);
    if (limiter_has_cgroup(group->limiter, RESOURCE_PROCESSES))
        return 0;
    return add_tasks(group->limits.processes, OWN_TASKS + RLIMIT_SLACK + outside_tasks_counted());
}

/* A tmpfs that is not counted already, nor the host's own, as it is when the workspace is /tmp. */
static bool is_new_scratch(const struct resource_group *group, int dir, const char *path)
{
    struct stat found, other;
    struct statfs fs;

    if (fstatfs(dir, &fs) < 0 || fs.f_type != TMPFS_MAGIC || fstat(dir, &found) < 0)
        return false;
    ARRAY_FOREACH(mount, group->mounts)
        if (*mount >= 0 && fstat(*mount, &other) == 0 && other.st_dev == found.st_dev)
            return false;
    return stat(path, &other) < 0 || other.st_dev != found.st_dev;
}

static int open_mounts(struct resource_group *group, pid_t guest)
{
    cleanup_free char *root_path = xasprintf("/proc/%d/root", guest);
    cleanup_fd int root = open(root_path, O_PATH | O_CLOEXEC);

    if (root < 0)
        return -errno;
    for (size_t i = 0; i < ARRAY_LEN(mount_paths); i++) {
        const char *path = mount_paths[i];
        cleanup_free char *inside = xasprintf("%s%s", i == MOUNT_PROC ? "" : group->view, path);
        cleanup_fd int dir = open_beneath(root, inside + 1, O_PATH | O_DIRECTORY, 0);

        if (dir < 0)
            return dir;
        if (i == MOUNT_PROC || is_new_scratch(group, dir, path))
            group->mounts[i] = take_fd(&dir);
    }
    return 0;
}

int resource_group_attach(struct resource_group *group, pid_t guest, struct error *err)
{
    group->guest = pidfd_of(guest);

    int r = group->guest < 0 ? group->guest : open_mounts(group, guest);
    if (r < 0)
        return fail(err, r, "cannot watch the sandbox's use of resources: %s.%s", strerror(-r),
                    r == -EMFILE ? " Close a session, or raise `ulimit -n`." : "");

    ARRAY_FOREACH(counter, group->cgroup.counters)
        if (*counter < 0 && !group->watchdog)
            group->watchdog = watchdog_new(limiter_loop(group->limiter), group->mounts[MOUNT_PROC],
                                           group->limits.memory);
    return 0;
}

static bool has_risen(const struct resource_group *group, enum cgroup_counter counter,
                      uint64_t *known)
{
    uint64_t before = *known;

    /* A read that fails gives 0, after which the old count would seem new. */
    *known = MAX(cgroup_count(&group->cgroup, counter), before);
    return *known > before;
}

static enum breach ask_kernel(struct resource_group *group)
{
    bool killed = has_risen(group, COUNTER_OOM_KILLS, &group->oom_kills);
    bool refused = has_risen(group, COUNTER_REFUSED_FORKS, &group->refused_forks);

    if (killed)
        return BREACH_MEMORY;
    return refused ? BREACH_PROCESSES : BREACH_NONE;
}

static bool has_too_many_tasks(const struct resource_group *group, unsigned tasks)
{
    return !limiter_has_cgroup(group->limiter, RESOURCE_PROCESSES) && tasks > max_host_tasks(group);
}

static enum breach ask_watchdog(struct resource_group *group)
{
    struct watchdog_reading seen =
        watchdog_look(group->watchdog, resource_group_scratch_bytes(group));

    group->run.watched_cpu_ms = seen.cpu_ms;
    if (!limiter_has_cgroup(group->limiter, RESOURCE_MEMORY)) {
        group->run.peak_memory = MAX(group->run.peak_memory, seen.memory);
        if (seen.over_memory)
            return BREACH_MEMORY;
        if (seen.blind_looks > MAX_BLIND_LOOKS && group->guest >= 0) {
            log_error("ending a sandbox: no descriptors are left to watch its memory with");
            kill_guest(group);
        }
    }
    return has_too_many_tasks(group, seen.tasks) ? BREACH_PROCESSES : BREACH_NONE;
}

enum breach resource_group_check(struct resource_group *group)
{
    uint64_t charged = cgroup_memory(&group->cgroup);
    enum breach watched = group->watchdog ? ask_watchdog(group) : BREACH_NONE;
    enum breach enforced = ask_kernel(group);

    group->run.peak_memory = MAX(group->run.peak_memory, charged);
    return watched == BREACH_MEMORY || enforced == BREACH_NONE ? watched : enforced;
}

void resource_group_begin_run(struct resource_group *group)
{
    ask_kernel(group); /* what it did before now is no fault of this run */
    if (group->watchdog)
        watchdog_begin_run(group->watchdog);
    group->run =
        (struct run_usage){ .began_at = now_ms(),
                            .cpu_us_before = cgroup_count(&group->cgroup, COUNTER_CPU_US) };
}

enum breach resource_group_end_run(struct resource_group *group, struct usage *usage)
{
    bool brief = now_ms() - group->run.began_at < WORTH_A_LOOK_MS;
    enum breach breach = brief ? ask_kernel(group) : resource_group_check(group);
    uint64_t cpu_us = cgroup_count(&group->cgroup, COUNTER_CPU_US);

    if (cpu_us > 0)
        usage->cpu_ms = (double)(cpu_us - group->run.cpu_us_before) / 1000;
    else if (group->inflates_cpu) /* its kernel counts the wait for a CPU as well */
        usage->cpu_ms = group->run.watched_cpu_ms;
    else
        usage->cpu_ms = MAX(usage->cpu_ms, group->run.watched_cpu_ms);

    /* Samples see the whole sandbox, and the guest sees one process's peak between samples. */
    usage->peak_memory_bytes = MAX(usage->peak_memory_bytes, group->run.peak_memory);

    if (breach == BREACH_NONE && usage->processes_left > group->limits.processes &&
        (group->hides_tasks || !limiter_has_cgroup(group->limiter, RESOURCE_PROCESSES)))
        return BREACH_PROCESSES;
    return breach;
}

unsigned resource_group_extra_threads(const struct resource_group *group)
{
    struct proc_sample sample;

    if (group->hides_tasks)
        return 0;
    proc_sample_quickly(group->mounts[MOUNT_PROC], 0, &sample);
    return sample.lasting_threads;
}

uint64_t resource_group_scratch_bytes(const struct resource_group *group)
{
    uint64_t bytes = 0;

    for (size_t i = MOUNT_FIRST_SCRATCH; i < ARRAY_LEN(group->mounts); i++) {
        struct statfs fs;

        if (group->mounts[i] >= 0 && fstatfs(group->mounts[i], &fs) == 0)
            bytes += (uint64_t)(fs.f_blocks - fs.f_bfree) * fs.f_bsize;
    }
    return bytes;
}

uint64_t resource_group_unlinked_bytes(const struct resource_group *group)
{
    return proc_unlinked_on_disk(group->mounts[MOUNT_PROC]);
}

uint64_t resource_group_sleep_stamp(const struct resource_group *group)
{
    return proc_sleep_stamp(group->mounts[MOUNT_PROC], group->fileless_pid);
}
