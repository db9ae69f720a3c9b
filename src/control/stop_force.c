#include "control/stop_force.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/pidfd.h"
#include "base/procfs.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>

/* Between a server and a sandbox's first process there is only the runtime. */
#define MAX_GENERATIONS 4
#define MAX_STATUS_BYTES (1 * MIB)

struct listed_process {
    pid_t parent;
    bool leads_namespace;
};

static struct listed_process look_at(pid_t pid)
{
    cleanup_free char *path = xasprintf("/proc/%d/status", pid);
    cleanup_buf struct buf status = { 0 };

    read_file(AT_FDCWD, path, MAX_STATUS_BYTES, &status);

    return (struct listed_process){
        .parent = (pid_t)procfs_value(buf_str(&status), "PPid:"),
        .leads_namespace = procfs_leads_namespace(buf_str(&status)),
    };
}

static bool is_sandbox_of(pid_t pid, pid_t server)
{
    struct listed_process process = look_at(pid);

    if (!process.leads_namespace)
        return false;
    for (int i = 1; i < MAX_GENERATIONS && process.parent > 0 && process.parent != server; i++)
        process = look_at(process.parent);
    return process.parent == server;
}

/* The helper behind a container or a pod, which ends that when it is asked to end. */
static bool is_helper_of(pid_t pid, pid_t server)
{
    cleanup_free char *path = xasprintf("/proc/%d/cmdline", pid);
    char line[64] = "";

    procfs_read(AT_FDCWD, path, line, sizeof line);

    const char *role = streq(line, "codecell") ? line + sizeof "codecell" : "";
    return (streq(role, "__container") || streq(role, "__pod")) && look_at(pid).parent == server;
}

/* While the connection is open the server lives, and its pid cannot be another's. */
static bool is_open(int connection)
{
    return poll(&(struct pollfd){ .fd = connection }, 1, 0) == 0;
}

/* The pidfd comes before the checks: should the pid change hands meanwhile, the signal goes to the
 * process that has died. Returns how many were killed. */
static int kill_if_sandbox(pid_t pid, pid_t server, int connection)
{
    cleanup_fd int pidfd = pidfd_of(pid);

    if (pidfd < 0)
        return pidfd == -EMFILE || pidfd == -ENOSYS ? pidfd : 0;

    int signal = is_sandbox_of(pid, server) ? SIGKILL : is_helper_of(pid, server) ? SIGTERM : 0;
    if (!signal || !is_open(connection))
        return 0;

    int r = pidfd_signal(pidfd, signal);
    return r == -ESRCH ? 0 : r ?: 1;
}

pid_t stop_force_server(int connection)
{
    struct ucred peer = { 0 };
    socklen_t len = sizeof peer;

    getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &len);
    return peer.pid;
}

int stop_force(int connection)
{
    pid_t server = stop_force_server(connection);
    if (!server)
        return -ESRCH;

    cleanup_dir DIR *processes = dir_open(AT_FDCWD, "/proc");
    if (!processes)
        return -errno;

    int killed = 0, failure = 0;
    for (const char *name; (name = dir_next(processes));) {
        pid_t pid = (pid_t)strtol(name, NULL, 10);
        int r = pid > 0 ? kill_if_sandbox(pid, server, connection) : 0;

        if (r < 0)
            failure = r;
        else
            killed += r;
    }
    return failure ?: killed;
}
