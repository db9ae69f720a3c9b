#include "static_guest/static_guest.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/procfs.h"
#include "guest/uplink.h"
#include "limits/proc_sample.h"

#include <linux/magic.h>
#include <sched.h>
#include <sys/vfs.h>

#define CGROUP "/sys/fs/cgroup/"

/* As in limits/watchdog.c. */
#define ROUTINE_SAMPLE_MS 200
#define REST_FACTOR 20

static const char *const scratch_dirs[] = { "/tmp", "/var/tmp", "/run", "/dev/shm" };

static struct frame_confine limits;
static int proc = -1, oom_events = -1, fork_events = -1;
static int scratch[ARRAY_LEN(scratch_dirs)];

static uint64_t number_in(const char *path)
{
    char text[64];

    return procfs_read(AT_FDCWD, path, text, sizeof text) < 0 ? 0 : MAX(strtoll(text, NULL, 10), 0);
}

static uint64_t milli_cpus(void)
{
    uint64_t quota = number_in(CGROUP "cpu.max") ?: number_in(CGROUP "cpu/cpu.cfs_quota_us");
    uint64_t period = number_in(CGROUP "cpu/cpu.cfs_period_us");
    char text[64];

    if (procfs_read(AT_FDCWD, CGROUP "cpu.max", text, sizeof text) >= 0 && strchr(text, ' '))
        period = strtoull(strchr(text, ' '), NULL, 10);
    return period ? quota * 1000 / period : 0;
}

static int open_either(const char *v2, const char *v1)
{
    int fd = open(v2, O_RDONLY | O_CLOEXEC);

    return fd < 0 ? open(v1, O_RDONLY | O_CLOEXEC) : fd;
}

/* A limit counts only along with the counter that tells when it was met. */
struct frame_hello confine_read_cgroup(void)
{
    struct frame_hello hello = { REMOTE_VERSION, .milli_cpus = milli_cpus() };

    oom_events = open_either(CGROUP "memory.events", CGROUP "memory/memory.oom_control");
    fork_events = open_either(CGROUP "pids.events", CGROUP "pids/pids.events");
    if (oom_events >= 0)
        hello.memory =
            number_in(CGROUP "memory.max") ?: number_in(CGROUP "memory/memory.limit_in_bytes");
    if (fork_events >= 0)
        hello.tasks = number_in(CGROUP "pids.max") ?: number_in(CGROUP "pids/pids.max");
    return hello;
}

/* From the one that it is on, which the kernel chose for being idle. */
static void keep_to_cpus(unsigned count)
{
    cpu_set_t allowed, chosen;
    int first = MAX(sched_getcpu(), 0);

    CPU_ZERO(&chosen);
    if (sched_getaffinity(0, sizeof allowed, &allowed) < 0)
        give_up("cannot hold the CPU limit");
    for (int i = 0; i < CPU_SETSIZE && (unsigned)CPU_COUNT(&chosen) < count; i++)
        if (CPU_ISSET((first + i) % CPU_SETSIZE, &allowed))
            CPU_SET((first + i) % CPU_SETSIZE, &chosen);
    if (sched_setaffinity(0, sizeof chosen, &chosen) < 0)
        give_up("cannot hold the CPU limit");
}

void confine_apply(const struct frame_confine *confine)
{
    limits = *confine;
    proc = open("/proc", O_PATH | O_CLOEXEC);
    if (proc < 0)
        give_up("cannot open /proc");
    for (size_t i = 0; i < ARRAY_LEN(scratch); i++) {
        struct statfs fs;

        scratch[i] = open(scratch_dirs[i], O_PATH | O_NOFOLLOW | O_CLOEXEC);
        if (fstatfs(scratch[i], &fs) < 0 || fs.f_type != TMPFS_MAGIC)
            close_fd(&scratch[i]);
    }
    if (limits.cpus)
        keep_to_cpus(limits.cpus);
}

static uint64_t scratch_bytes(void)
{
    uint64_t bytes = 0;
    struct statfs fs;

    ARRAY_FOREACH(dir, scratch)
        if (fstatfs(*dir, &fs) == 0)
            bytes += (uint64_t)(fs.f_blocks - fs.f_bfree) * fs.f_bsize;
    return bytes;
}

/* Counting is slow, so it waits until the disk has lost as much as the limit allows. */
static uint64_t unseen_bytes(uint64_t known)
{
    static uint64_t most_free, counted;
    static double rested_at;
    double began = now_ms();
    struct statfs fs;

    if (!limits.disk || statfs(".", &fs) < 0)
        return 0;

    uint64_t free_bytes = (uint64_t)fs.f_bfree * fs.f_bsize;
    most_free = MAX(most_free, free_bytes);
    if (known + most_free - free_bytes <= limits.disk)
        return counted = 0;
    /* A count over the limit is never given twice, since a sweep follows the first. */
    if (began >= rested_at || known + counted > limits.disk) {
        counted = files_growth() + proc_unlinked_on_disk(proc);
        rested_at = now_ms() + (now_ms() - began) * REST_FACTOR;
    }
    return counted;
}

static struct proc_sample sample(uint64_t scratch_total)
{
    static double routine_at;
    struct proc_sample seen;
    double began = now_ms();
    uint64_t limit = limits.watched_memory;

    int r = proc_sample_quickly(proc, scratch_total, &seen);
    if (r == 0 && (!seen.complete ||
                   (limit && (seen.memory + seen.doubtful > limit || began >= routine_at)))) {
        r = proc_sample_thoroughly(proc, scratch_total, &seen);
        routine_at = now_ms() + MAX(ROUTINE_SAMPLE_MS, (now_ms() - began) * REST_FACTOR);
    }
    /* When a process exits midway, its share of the pages passes to those yet to be counted. */
    if (r == 0 && limit && seen.memory > limit)
        r = proc_sample_thoroughly(proc, scratch_total, &seen);
    if (r < 0 && limit) {
        errno = -r;
        give_up("cannot watch the sandbox's memory");
    }
    return seen;
}

static uint64_t count_events(int fd, const char *key)
{
    char text[512];

    return fd < 0 || procfs_reread(fd, text, sizeof text) < 0 ? 0 : procfs_value(text, key);
}

void confine_report(bool is_answer)
{
    cleanup_buf struct buf report = { 0 }, ports = { 0 };
    uint64_t scratch_total = scratch_bytes();
    struct proc_sample seen = sample(scratch_total);
    struct frame_usage usage = {
        .oom_kills = count_events(oom_events, "oom_kill"),
        .refused_forks = count_events(fork_events, "max"),
        .cpu_ms = seen.cpu_ms,
        .memory = seen.memory,
        .scratch_bytes = scratch_total,
        .unseen_bytes = unseen_bytes(scratch_total),
        .tasks = seen.tasks,
        .processes = seen.processes,
        .is_answer = is_answer,
        .lacks_ports = network_list_ports(&ports) < 0,
    };

    buf_add(&report, &usage, sizeof usage);
    buf_add(&report, buf_str(&ports), ports.len);
    uplink_send(FRAME_USAGE, 0, report.data, report.len);
}
