#include "limits/proc_sample.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/hash.h"
#include "base/procfs.h"

#include <linux/magic.h>
#include <math.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#define QUICK_MS 2
#define DISK_WALK_MS 20
#define MEMFD_WALK_MS 500
#define QUICK_MAX_PROCESSES 256
#define MAX_PROCESSES 65536
#define MAX_DESCRIPTORS 16384 /* for each process */
#define MAX_FILES 4096        /* that are told apart; any more may count twice */
#define NEWBORN_MS 200

/* From proc(5). */
enum {
    STAT_FLAGS = 9,
    STAT_UTIME = 14,
    STAT_CSTIME = 17,
    STAT_THREADS = 20,
    STAT_START_TIME = 22,
    STAT_VSIZE = 23,
};
#define FLAG_FORKED_WITHOUT_EXEC 0x40

struct sampled_process {
    char dir[48]; /* of a thread that is alive, from the top of /proc */
    unsigned threads;
    uint64_t cpu_ticks, start_ticks;
    bool forked; /* and yet to exec, so its private pages may be another's too */
    uint64_t parent;
};

/* In bytes. */
struct memory_use {
    uint64_t private, shared;
};

static int read_member(int proc, const char *dir, const char *file, char *text, size_t size)
{
    char path[80];

    snprintf(path, sizeof path, "%s/%s", dir, file);
    return procfs_read(proc, path, text, size);
}

static uint64_t ticks_to_ms(uint64_t ticks)
{
    return ticks * 1000 / sysconf(_SC_CLK_TCK);
}

static bool started_recently(uint64_t start_ticks)
{
    struct timespec now;

    clock_gettime(CLOCK_BOOTTIME, &now);
    return ticks_to_ms(start_ticks) + NEWBORN_MS >
           (uint64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* A process whose first thread has exited shows neither memory nor descriptors under its own id. */
static int turn_to_second_thread(int proc, const char *pid, struct sampled_process *process)
{
    cleanup_strv struct strv threads = { 0 };
    cleanup_free char *dir = xasprintf("%s/task", pid);

    int r = procfs_list_numbers(proc, dir, 2, &threads);
    if (threads.len == 2)
        snprintf(process->dir, sizeof process->dir, "%s/%s", dir, threads.items[1]);
    return r;
}

static int read_process(int proc, const char *pid, struct sampled_process *ret)
{
    char stat[KIB];

    int r = read_member(proc, pid, "stat", stat, sizeof stat);
    if (r < 0)
        return r;

    *ret = (struct sampled_process){
        .threads = procfs_stat_field(stat, STAT_THREADS),
        .parent = procfs_stat_field(stat, STAT_PARENT),
        .start_ticks = procfs_stat_field(stat, STAT_START_TIME),
        .forked = procfs_stat_field(stat, STAT_FLAGS) & FLAG_FORKED_WITHOUT_EXEC,
    };
    for (unsigned field = STAT_UTIME; field <= STAT_CSTIME; field++)
        ret->cpu_ticks += procfs_stat_field(stat, field);
    snprintf(ret->dir, sizeof ret->dir, "%s", pid);
    if (ret->threads > 1 && procfs_stat_field(stat, STAT_VSIZE) == 0)
        return turn_to_second_thread(proc, pid, ret);
    return 0;
}

/* Every page that the process maps, but for the page cache. Anyone may read this of any process. */
static int read_resident(int proc, const struct sampled_process *process, struct memory_use *ret)
{
    cleanup_free char *path = xasprintf("%s/status", process->dir);
    cleanup_buf struct buf status = { 0 };

    int r = read_file(proc, path, MIB, &status); /* of no fixed size: it lists the user's groups */
    const char *text = buf_str(&status);
    ret->private = KIB * (procfs_value(text, "RssAnon:") + procfs_value(text, "VmSwap:") +
                          procfs_value(text, "VmPTE:"));
    ret->shared = KIB * procfs_value(text, "RssShmem:");
    return r;
}

/* As read_resident(), with each page divided among the processes that map it. A process that bars
 * the way is charged for its pages in full. */
static int read_proportional(int proc, const struct sampled_process *process,
                             struct memory_use *ret)
{
    char text[2 * KIB];

    int r = read_member(proc, process->dir, "smaps_rollup", text, sizeof text);
    if (r < 0)
        return read_resident(proc, process, ret);

    uint64_t own = procfs_value(text, "Pss_Anon:");
    ret->private = KIB * (own + procfs_value(text, "SwapPss:"));
    ret->shared = KIB * procfs_value(text, "Pss_Shmem:");

    /* A child of vfork() shows its parent's memory as its own. One of fork() has half at most. */
    if (process->forked && started_recently(process->start_ticks) &&
        own > procfs_value(text, "Anonymous:") / 4 * 3)
        *ret = (struct memory_use){ 0 };
    return 0;
}

struct file_walk {
    bool (*wanted)(int fds, const char *name);
    double deadline;
    uint64_t bytes;
    size_t seen_len;
    struct {
        dev_t device;
        ino_t inode;
    } seen[MAX_FILES];
};

static bool is_first_sight(struct file_walk *walk, const struct stat *st)
{
    for (size_t i = 0; i < walk->seen_len; i++)
        if (walk->seen[i].inode == st->st_ino && walk->seen[i].device == st->st_dev)
            return false;
    if (walk->seen_len < MAX_FILES) {
        walk->seen[walk->seen_len].device = st->st_dev;
        walk->seen[walk->seen_len++].inode = st->st_ino;
    }
    return true;
}

static void walk_descriptors(int proc, const struct sampled_process *process,
                             struct file_walk *walk)
{
    cleanup_free char *path = xasprintf("%s/fd", process->dir);
    cleanup_fd int fds = openat(proc, path, O_PATH | O_CLOEXEC);
    cleanup_strv struct strv names = { 0 };

    procfs_list_numbers(fds, ".", MAX_DESCRIPTORS, &names);
    STRV_FOREACH(name, &names) {
        struct stat st;

        if (now_ms() > walk->deadline)
            break;
        if (fstatat(fds, name, &st, 0) == 0 && S_ISREG(st.st_mode) && st.st_nlink == 0 &&
            walk->wanted(fds, name) && is_first_sight(walk, &st))
            walk->bytes += (uint64_t)st.st_blocks * 512;
    }
}

static uint64_t sum_unlinked(int proc, bool (*wanted)(int fds, const char *name), double budget_ms)
{
    cleanup_free struct file_walk *walk = xnew(struct file_walk);
    cleanup_strv struct strv pids = { 0 };

    walk->wanted = wanted;
    walk->deadline = now_ms() + budget_ms;
    procfs_list_numbers(proc, ".", MAX_PROCESSES, &pids);
    STRV_FOREACH(pid, &pids) {
        struct sampled_process process;

        if (now_ms() > walk->deadline)
            break;
        if (read_process(proc, pid, &process) == 0)
            walk_descriptors(proc, &process, walk);
    }
    return walk->bytes;
}

static bool is_memfd(int fds, const char *name)
{
    char target[16] = "";

    return readlinkat(fds, name, target, sizeof target - 1) > 0 && after_prefix(target, "/memfd:");
}

static bool is_on_disk(int fds, const char *name)
{
    cleanup_fd int file = openat(fds, name, O_PATH | O_CLOEXEC);
    struct statfs fs;

    return file >= 0 && fstatfs(file, &fs) == 0 && fs.f_type != TMPFS_MAGIC;
}

uint64_t proc_unlinked_on_disk(int proc)
{
    return sum_unlinked(proc, is_on_disk, DISK_WALK_MS);
}

/* False unless the task is waiting for something other than a CPU or a disk. */
static bool stamp_task(int proc, const char *dir, uint64_t *stamp)
{
    cleanup_free char *path = xasprintf("%s/status", dir);
    cleanup_buf struct buf status = { 0 };
    char times[80];

    read_file(proc, path, MIB, &status);
    const char *text = buf_str(&status), *state = strstr(text, "\nState:\t");
    if (!state || !strchr("STtZ", state[strlen("\nState:\t")]))
        return false;

    /* A task can pass through the state of sleep without leaving its CPU, but not for no time. */
    read_member(proc, dir, "schedstat", times, sizeof times);
    *stamp = hash_mix(*stamp, hash_text(dir) ^ hash_text(times));
    *stamp = hash_mix(*stamp, procfs_value(text, "voluntary_ctxt_switches:") +
                                  procfs_value(text, "nonvoluntary_ctxt_switches:"));
    return true;
}

/* `children` may be NULL. Fails once `left` tasks have been looked at. */
static bool stamp_process(int proc, const char *pid, uint64_t *stamp, size_t *left,
                          struct strv *children)
{
    cleanup_free char *tasks = xasprintf("%s/task", pid);
    cleanup_strv struct strv ids = { 0 };

    if (procfs_list_numbers(proc, tasks, *left, &ids) < 0 || !ids.len || !(*left -= ids.len))
        return false;
    STRV_FOREACH(id, &ids) {
        cleanup_free char *dir = xasprintf("%s/%s", tasks, id);
        cleanup_free char *list = children ? xasprintf("%s/children", dir) : NULL;

        if ((stamp && !stamp_task(proc, dir, stamp)) ||
            (list && procfs_read_words(proc, list, children) < 0))
            return false;
    }
    return true;
}

uint64_t proc_sleep_stamp(int proc, pid_t except)
{
    cleanup_strv struct strv pids = { 0 };
    uint64_t stamp = HASH_START;
    size_t left = QUICK_MAX_PROCESSES;

    if (procfs_list_numbers(proc, ".", left, &pids) < 0)
        return 0;
    STRV_FOREACH(pid, &pids)
        if (strtol(pid, NULL, 10) != except && !stamp_process(proc, pid, &stamp, &left, NULL))
            return 0;
    return stamp;
}

uint64_t proc_sleep_stamp_beneath(pid_t first)
{
    cleanup_fd int proc = open("/proc", O_PATH | O_CLOEXEC);
    cleanup_strv struct strv pids = { 0 };
    uint64_t stamp = HASH_START;
    size_t left = QUICK_MAX_PROCESSES;

    strv_addf(&pids, "%d", first);
    for (size_t i = 0; i < pids.len; i++)
        if (!stamp_process(proc, pids.items[i], i ? &stamp : NULL, &left, &pids))
            return 0;
    return stamp;
}

struct file_tally {
    int (*measure)(int proc, const struct sampled_process *process, struct memory_use *ret);
    size_t max_processes;
    double deadline;
    struct memory_use sum, largest;
    uint64_t unforked_private; /* holds no page twice */
};

static void tally_add(struct file_tally *tally, const struct sampled_process *process,
                      struct memory_use more)
{
    tally->sum.private += more.private;
    tally->sum.shared += more.shared;
    tally->largest.private = MAX(tally->largest.private, more.private);
    tally->largest.shared = MAX(tally->largest.shared, more.shared);
    if (!process->forked)
        tally->unforked_private += more.private;
}

/* Lists first and measures afterwards, or a fork on the way would count its pages again. */
static int tally_processes(int proc, struct file_tally *tally, struct proc_sample *ret)
{
    cleanup_strv struct strv pids = { 0 };
    uint64_t cpu_ticks = 0;
    size_t i = 0;

    int r = procfs_list_numbers(proc, ".", tally->max_processes, &pids);
    for (*ret = (struct proc_sample){ 0 }; i < pids.len && !is_shortage(r); i++) {
        struct sampled_process process;
        struct memory_use memory_use = { 0 };

        if (now_ms() > tally->deadline)
            break;
        r = read_process(proc, pids.items[i], &process)
                ?: tally->measure(proc, &process, &memory_use);
        if (r < 0)
            continue;
        ret->processes++;
        ret->tasks += MAX(process.threads, 1);
        if (process.parent <= 1 || process.forked)
            ret->lasting_threads += MAX(process.threads, 1) - 1;
        cpu_ticks += process.cpu_ticks;
        tally_add(tally, &process, memory_use);
    }
    ret->processes += pids.len - i;
    ret->tasks += pids.len - i;
    ret->cpu_ms = ticks_to_ms(cpu_ticks);
    ret->complete = i == pids.len && i < tally->max_processes;
    return is_shortage(r) ? r : 0;
}

/* Shared memory shows as mappings, as files, or as both at once. So the larger figure counts. */
static uint64_t total(struct memory_use mapped, uint64_t in_files)
{
    return mapped.private + MAX(mapped.shared, in_files);
}

int proc_sample_quickly(int proc, uint64_t scratch_bytes, struct proc_sample *ret)
{
    struct file_tally tally = { .measure = read_resident,
                                .max_processes = QUICK_MAX_PROCESSES,
                                .deadline = now_ms() + QUICK_MS };

    int r = tally_processes(proc, &tally, ret);
    struct memory_use certain = { .private = MAX(tally.largest.private, tally.unforked_private),
                                  .shared = tally.largest.shared };
    ret->memory = total(certain, scratch_bytes);
    ret->doubtful = total(tally.sum, scratch_bytes) - ret->memory;
    return r;
}

int proc_sample_thoroughly(int proc, uint64_t scratch_bytes, struct proc_sample *ret)
{
    struct file_tally tally = { .measure = read_proportional,
                                .max_processes = MAX_PROCESSES,
                                .deadline = INFINITY };

    int r = tally_processes(proc, &tally, ret);
    ret->memory = total(tally.sum, scratch_bytes + sum_unlinked(proc, is_memfd, MEMFD_WALK_MS));
    return r;
}
