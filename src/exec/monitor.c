#include "exec/monitor.h"

#include "base/beneath.h"
#include "base/clock.h"
#include "base/open_files.h"

#include <sys/statvfs.h>

#define QUIET_CHECK_MS 500
/* A sandbox already past the disk limit may still write this much, to clean up. */
#define DISK_LEEWAY MIB

/* On the one or two file systems that code can write to. */
static int64_t free_bytes(const struct context *context)
{
    struct statvfs home = { 0 }, workspace = { 0 };

    fstatvfs(tree_root_fd(context->home_tree), &home);
    if (!context->workspace || fstatvfs(context_root_fd(context, NULL), &workspace) < 0 ||
        workspace.f_fsid == home.f_fsid)
        workspace.f_bfree = 0;
    return (int64_t)(home.f_bfree * home.f_frsize + workspace.f_bfree * workspace.f_frsize);
}

static uint64_t growth(struct monitor *monitor)
{
    int64_t all = MAX(activity_growth(monitor->activity), 0);

    /* Once the host removes its files, their room is no longer excused. */
    monitor->hosts_bytes = MIN(monitor->hosts_bytes, all);
    return all - monitor->hosts_bytes;
}

/* Such as a download: new files that a program of the host's is writing. */
static void excuse_hosts_files(struct monitor *monitor)
{
    cleanup_pathmap struct pathmap files = { 0 };
    int64_t bytes = 0;

    /* Another kernel's files are opened by a process that could be anyone's. */
    if (monitor->branch || monitor->context->profile->workspace.mode != WORKSPACE_WRITE ||
        monitor->context->backend->runtime->traits.guards_at_start)
        return;
    open_files_list(monitor->context->root, &files);
    PATHMAP_FOREACH(struct open_file, file, &files) {
        cleanup_fd int fd =
            open_beneath(context_root_fd(monitor->context, NULL), pathmap_path(file), O_PATH, 0);
        struct statx st;

        if (file->by_host & USE_WRITES && !file->by_children &&
            statx(fd, "", AT_EMPTY_PATH, STATX_BLOCKS | STATX_BTIME, &st) == 0 &&
            st.stx_btime.tv_sec >= monitor->began_ns / 1000000000 - 1)
            bytes += (int64_t)st.stx_blocks * 512;
    }
    monitor->hosts_bytes = MAX(monitor->hosts_bytes, bytes);
}

/* A file that is open but has no name escapes the index, as does one in a directory that cannot be
 * read. Neither escapes the count of free space. */
static uint64_t unindexed_bytes(struct monitor *monitor, uint64_t known)
{
    const struct context *context = monitor->context;
    int64_t now = free_bytes(context);

    if (monitor->free_bytes)
        monitor->free_bytes_lost = MAX(monitor->free_bytes_lost + monitor->free_bytes - now, 0);
    monitor->free_bytes = now;
    if (known + monitor->free_bytes_lost <= context->profile->limits.disk)
        return 0;

    if (context_is_partly_indexed(context, monitor->branch))
        return MAX(monitor->free_bytes_lost - (int64_t)growth(monitor), 0);

    uint64_t bytes = sandbox_measure(monitor->sandbox, MEASURE_UNLINKED_BYTES);
    monitor->free_bytes_lost = (int64_t)bytes;
    return bytes;
}

static bool is_over_disk(struct monitor *monitor, bool look_closely)
{
    uint64_t scratch = sandbox_measure(monitor->sandbox, MEASURE_SCRATCH_BYTES);

    if (growth(monitor) + scratch > MAX(monitor->context->profile->limits.disk, monitor->tolerated))
        excuse_hosts_files(monitor);

    uint64_t used = growth(monitor) + scratch;
    if (look_closely)
        used += unindexed_bytes(monitor, used);
    if (used <= monitor->context->profile->limits.disk) {
        monitor->tolerated = 0;
        return false;
    }
    if (used <= monitor->tolerated)
        return false;
    monitor->tolerated = used + DISK_LEEWAY;
    return true;
}

static void on_tick(void *data);

static void schedule(struct monitor *monitor, bool is_working)
{
    timer_start(&monitor->timer, monitor->context->loop,
                is_working ? LIMIT_CHECK_MS : QUIET_CHECK_MS, on_tick, monitor);
}

static void on_tick(void *data)
{
    struct monitor *monitor = data;
    enum breach breach = sandbox_check(monitor->sandbox);
    bool is_working = monitor->in_run;

    /* Between runs, a job or a thread may be at work; only the CPU it uses tells for certain. */
    if (!monitor->in_run) {
        struct usage usage = { 0 };

        breach = breach ?: sandbox_end_run(monitor->sandbox, &usage);
        sandbox_begin_run(monitor->sandbox);
        is_working = usage.cpu_ms > 0;
    }
    /* That a virtual machine is idle is only its own word. */
    if (!is_working && (!monitor->context->backend->runtime->traits.is_vm ||
                        activity_is_asleep(monitor->activity)))
        monitor->free_bytes = 0;
    else if (!breach && is_over_disk(monitor, true))
        breach = BREACH_DISK;

    schedule(monitor, is_working);
    monitor->on_tick(monitor->data);
    if (breach)
        monitor->on_breach(monitor->data, breach);
}

void monitor_begin_run(struct monitor *monitor)
{
    monitor->in_run = true;
    tree_hold(monitor->context->home_tree);
    monitor->began_ns = monitor->began_ns ?: wall_clock_ns();
    /* What a job wrote between a breach and its end must not stop the run that cleans up. */
    if (monitor->tolerated)
        is_over_disk(monitor, false);
    activity_begin_run(monitor->activity);
    sandbox_begin_run(monitor->sandbox);
    schedule(monitor, true);
}

enum breach monitor_end_run(struct monitor *monitor, struct usage *usage)
{
    enum breach breach = sandbox_end_run(monitor->sandbox, usage);

    monitor->in_run = false;
    tree_release(monitor->context->home_tree);
    return is_over_disk(monitor, false) && !breach ? BREACH_DISK : breach;
}

void monitor_done(struct monitor *monitor)
{
    if (monitor->in_run)
        tree_release(monitor->context->home_tree);
    timer_done(&monitor->timer);
}
