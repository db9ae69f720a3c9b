#include "limits/cgroup.h"

#include "base/fd.h"
#include "base/procfs.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#define CPU_PERIOD_US 100000  /* the kernel's default */
#define CPU_MIN_QUOTA_US 1000 /* and the least it takes */
#define MAX_TASKS 4194304     /* the most that pids.max takes */

/* Indexed by whether the hierarchy is v2. */
static const struct counter_source {
    enum controller controller;
    const char *file[2];
} counter_sources[COUNTER_COUNT] = {
    [COUNTER_OOM_KILLS] = { CONTROLLER_MEMORY, { "memory.oom_control", "memory.events" } },
    [COUNTER_REFUSED_FORKS] = { CONTROLLER_PIDS, { "pids.events", "pids.events" } },
    [COUNTER_CPU_US] = { CONTROLLER_CPUACCT, { "cpuacct.usage", "cpu.stat" } },
};

/* A file's path from the home. */
static struct member {
    char text[64];
} member(const struct cgroup *cgroup, const char *file)
{
    struct member path;

    snprintf(path.text, sizeof path.text, "%s/%s", cgroup->name, file);
    return path;
}

static int set(int dir, const char *file, uint64_t value)
{
    char text[24];

    snprintf(text, sizeof text, "%" PRIu64, value);
    return write_control(dir, file, text);
}

/* The files for swap are absent when the kernel has none, or keeps no account of it. */
static int set_if_present(int dir, const char *file, uint64_t value)
{
    int r = set(dir, file, value);

    return r == -ENOENT ? 0 : r;
}

static int limit_memory(int dir, bool v2, uint64_t bytes)
{
    if (v2)
        return set(dir, "memory.max", bytes) ?: set_if_present(dir, "memory.swap.max", 0);

    /* oom_control is inherited, and 1 would freeze the sandbox rather than kill in it. */
    return set(dir, "memory.limit_in_bytes", bytes)
               ?: set_if_present(dir, "memory.memsw.limit_in_bytes", bytes)
               ?: set_if_present(dir, "memory.swappiness", 0)
               ?: set(dir, "memory.oom_control", 0);
}

static int limit_cpus(int dir, bool v2, double cpus)
{
    uint64_t quota = MAX((uint64_t)(cpus * CPU_PERIOD_US), CPU_MIN_QUOTA_US);

    if (v2)
        return set(dir, "cpu.max", quota);

    /* v1 refuses a quota above an ancestor's, which then binds the sandbox more tightly anyway. */
    int r = set(dir, "cpu.cfs_quota_us", quota);
    return r == -EINVAL ? 0 : r;
}

static int make_in_home(struct cgroup *cgroup, size_t index, const struct cgroup_limits *limits)
{
    const struct cgroup_home *home = &cgroup->homes->items[index];
    unsigned needed = home->controllers & ~(limits->cpus > 0 ? 0U : CONTROLLER_CPU);

    if (!needed)
        return 0;
    if (mkdirat(home->fd, cgroup->name, 0755) < 0)
        return -errno;
    cgroup->made[index] = true;

    cleanup_fd int dir = openat(home->fd, cgroup->name, O_PATH | O_CLOEXEC);
    int r = dir < 0 ? -errno : 0;
    if (r == 0 && needed & CONTROLLER_MEMORY)
        r = limit_memory(dir, home->v2, limits->memory);
    if (r == 0 && needed & CONTROLLER_PIDS)
        r = set(dir, "pids.max", MIN(limits->tasks, MAX_TASKS));
    if (r == 0 && needed & CONTROLLER_CPU)
        r = limit_cpus(dir, home->v2, limits->cpus);

    for (size_t i = 0; r == 0 && i < COUNTER_COUNT; i++) {
        if (!(needed & counter_sources[i].controller))
            continue;
        cgroup->counters[i] = openat(dir, counter_sources[i].file[home->v2], O_RDONLY | O_CLOEXEC);
        if (cgroup->counters[i] < 0)
            r = -errno;
    }
    return r;
}

int cgroup_make(struct cgroup *cgroup, const struct cgroup_homes *homes, uint64_t serial,
                const struct cgroup_limits *limits)
{
    int r = 0;

    *cgroup = (struct cgroup){ .homes = homes };
    ARRAY_FOREACH(counter, cgroup->counters)
        *counter = -1;
    snprintf(cgroup->name, sizeof cgroup->name, "%" PRIu64, serial);
    for (size_t i = 0; r == 0 && i < homes->len; i++)
        r = make_in_home(cgroup, i, limits);
    return r;
}

static void kill_members(const struct cgroup *cgroup, const struct cgroup_home *home)
{
    cleanup_strv struct strv pids = { 0 };

    if (write_control(home->fd, member(cgroup, "cgroup.kill").text, "1") == 0)
        return;

    /* v1, or v2 before Linux 5.14. */
    procfs_read_words(home->fd, member(cgroup, "cgroup.procs").text, &pids);
    STRV_FOREACH(word, &pids) {
        pid_t pid = (pid_t)strtol(word, NULL, 10);

        if (pid > 0)
            kill(pid, SIGKILL);
    }
}

int cgroup_remove(struct cgroup *cgroup)
{
    ARRAY_FOREACH(counter, cgroup->counters)
        close_fd(counter);
    for (size_t i = 0; i < cgroup->homes->len; i++) {
        const struct cgroup_home *home = &cgroup->homes->items[i];

        if (cgroup->made[i] && unlinkat(home->fd, cgroup->name, AT_REMOVEDIR) < 0 &&
            errno == EBUSY) {
            kill_members(cgroup, home);
            return -EBUSY;
        }
        cgroup->made[i] = false;
    }
    return 0;
}

void cgroup_list_entrances(const struct cgroup *cgroup, struct strv *paths)
{
    for (size_t i = 0; i < cgroup->homes->len; i++) {
        const struct cgroup_home *home = &cgroup->homes->items[i];

        /* A thread that moves itself through `tasks` skips a machine-wide lock, which costs an RCU
         * grace period of some milliseconds. */
        if (cgroup->made[i])
            strv_addf(paths, "%s/%s/%s", home->path, cgroup->name,
                      home->v2 ? "cgroup.procs" : "tasks");
    }
}

uint64_t cgroup_count(const struct cgroup *cgroup, enum cgroup_counter counter)
{
    int fd = cgroup->counters[counter];
    char text[512];

    if (fd < 0 || procfs_reread(fd, text, sizeof text) < 0)
        return 0;
    if (counter == COUNTER_OOM_KILLS)
        return procfs_value(text, "oom_kill");
    if (counter == COUNTER_REFUSED_FORKS)
        return procfs_value(text, "max");
    return cgroup_homes_find(cgroup->homes, CONTROLLER_CPUACCT)->v2
               ? procfs_value(text, "usage_usec")
               : strtoull(text, NULL, 10) / 1000;
}

uint64_t cgroup_memory(const struct cgroup *cgroup)
{
    const struct cgroup_home *home = cgroup_homes_find(cgroup->homes, CONTROLLER_MEMORY);
    char text[4 * KIB];

    if (!home || procfs_read(home->fd, member(cgroup, "memory.stat").text, text, sizeof text) < 0)
        return 0;
    return procfs_value(text, home->v2 ? "anon" : "rss") + procfs_value(text, "shmem");
}

static int try_controllers(const struct cgroup_home *home, unsigned controllers)
{
    static const struct cgroup_limits limits = { .memory = 64 * MIB, .tasks = 64, .cpus = 1 };
    struct cgroup_homes alone = { .items = { *home }, .len = 1 };
    struct cgroup trial;

    alone.items[0].controllers = controllers;
    int r = cgroup_make(&trial, &alone, 0, &limits);
    cgroup_remove(&trial);
    return r;
}

int cgroup_verify(struct cgroup_homes *homes)
{
    for (struct cgroup_home *home = homes->items; home < homes->items + homes->len; home++) {
        if (try_controllers(home, home->controllers) == 0)
            continue;
        for (unsigned controller = 1; controller <= home->controllers; controller <<= 1) {
            int r = try_controllers(home, home->controllers & controller);

            if (is_shortage(r))
                return r;
            if (r < 0)
                home->controllers &= ~controller;
        }
    }
    return 0;
}
