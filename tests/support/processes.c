#include "support/processes.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/pidfd.h"
#include "base/procfs.h"
#include "support/host.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>

#define PARENT_FIELD 4

static struct strv all_processes(void)
{
    struct strv pids = { 0 };

    cr_assert_eq(procfs_list_numbers(AT_FDCWD, "/proc", SIZE_MAX, &pids), 0);
    return pids;
}

const char *sleep_mark(void)
{
    static unsigned count;

    return fmt("100.%07d%04u", getpid(), count++);
}

/* gVisor's ptrace platform gives each of its processes a host process with the same mappings. */
static bool gvisor_is_sleeping(const char *process, const char *wanted, size_t len)
{
    static char memory[8 * MIB];
    cleanup_buf struct buf maps = { 0 };
    cleanup_strv struct strv lines = { 0 };
    cleanup_fd int dir = open(process, O_PATH | O_CLOEXEC);

    if (read_file(dir, "maps", MIB, &maps) < 0 || !strstr(buf_str(&maps), "/bin/sleep\n"))
        return false;

    cleanup_fd int fd = openat(dir, "mem", O_RDONLY | O_CLOEXEC);
    strv_split(&lines, maps.data, "\n");
    STRV_FOREACH(line, &lines) {
        char *dash;
        uint64_t start = strtoull(line, &dash, 16), end = strtoull(dash + 1, NULL, 16);
        size_t size = strstr(line, "runsc-memory") ? MIN(end - start, sizeof memory) : 0;
        ssize_t got = pread(fd, memory, size, (off_t)(end - size));

        if (got > 0 && memmem(memory, got, wanted, len))
            return true;
    }
    return false;
}

bool is_sleeping(const char *mark)
{
    cleanup_strv struct strv pids = all_processes();
    char wanted[64];
    size_t len = snprintf(wanted, sizeof wanted, "sleep%c%s", '\0', mark) + 1;

    STRV_FOREACH(pid, &pids) {
        cleanup_free char *process = path_join("/proc", pid), *path = path_join(process, "cmdline");
        cleanup_buf struct buf command = { 0 };

        if (read_file(AT_FDCWD, path, len, &command) == 0 && command.len == len &&
            memcmp(command.data, wanted, len) == 0)
            return true;
        if (test_runtime() && gvisor_is_sleeping(process, wanted, len))
            return true;
    }
    return false;
}

struct process {
    char name[16], state;
    pid_t parent;
};

static bool read_process(pid_t pid, struct process *ret)
{
    cleanup_free char *path = xasprintf("/proc/%d/stat", pid);
    char line[KIB];

    if (procfs_read(AT_FDCWD, path, line, sizeof line) < 0 || !*line)
        return false;

    const char *name = strchr(line, '(') + 1, *end = strrchr(line, ')');
    snprintf(ret->name, sizeof ret->name, "%.*s", (int)(end - name), name);
    ret->state = end[2];
    ret->parent = (pid_t)procfs_stat_field(line, PARENT_FIELD);
    return true;
}

bool is_alive(pid_t pid)
{
    struct process process;

    return read_process(pid, &process) && process.state != 'Z';
}

size_t process_memory(pid_t pid, const char *name)
{
    return procfs_value(get_file(fmt("/proc/%d/status", pid)) ?: "", fmt("%s:", name)) * KIB;
}

static bool descends_from(pid_t pid, pid_t ancestor)
{
    struct process process;

    return read_process(pid, &process) &&
           (process.parent == ancestor || descends_from(process.parent, ancestor));
}

struct process_list descendants(pid_t ancestor, const char *name)
{
    cleanup_strv struct strv pids = all_processes();
    struct process_list list = { .count = 0 };
    struct process process;

    for (size_t i = 0; i < pids.len && list.count < MAX_PROCESSES; i++) {
        pid_t pid = (pid_t)strtol(pids.items[i], NULL, 10);

        if (read_process(pid, &process) && process.state != 'Z' &&
            after_prefix(process.name, name) && descends_from(pid, ancestor))
            list.pids[list.count++] = pid;
    }
    return list;
}

void kill_descendant(pid_t ancestor, pid_t pid)
{
    /* Taken first, so that the id cannot pass to a stranger between the check and the signal. */
    cleanup_fd int handle = pidfd_of(pid);

    if (handle >= 0 && descends_from(pid, ancestor) && pidfd_signal(handle, SIGKILL) == 0)
        poll(&(struct pollfd){ handle, POLLIN }, 1, PATIENCE_MS);
}

void adopt_orphans(void)
{
    cr_assert_eq(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
}

void assert_nothing_is_left(const char *after)
{
    if (eventually(descendants(getpid(), "").count == 0))
        return;

    struct process_list left = descendants(getpid(), "");
    struct process first = { .parent = 0 };
    read_process(left.pids[0], &first);
    for (size_t i = 0; i < left.count; i++)
        kill_descendant(getpid(), left.pids[i]);
    cr_assert_fail("%zu processes, such as %s, were left after %s", left.count, first.name, after);
}
