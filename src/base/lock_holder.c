#include "base/lock_holder.h"

#include "base/fd.h"
#include "base/pidfd.h"

/* A process's lock rather than a descriptor's, because only that sort tells whose it is. */
int lock_announce(int fd, off_t byte)
{
    struct flock request = { .l_type = F_RDLCK, .l_start = byte, .l_len = 1 };

    return fcntl(fd, F_SETLK, &request) < 0 ? -errno : 0;
}

static int holder_pid(int fd, off_t byte)
{
    struct flock probe = { .l_type = F_WRLCK, .l_start = byte, .l_len = 1 };

    if (fcntl(fd, F_GETLK, &probe) < 0)
        return -errno;
    if (probe.l_type == F_UNLCK)
        return -ESRCH;
    return probe.l_pid > 0 ? probe.l_pid : -EXDEV;
}

int lock_holder(int fd, off_t byte)
{
    for (;;) {
        int pid = holder_pid(fd, byte);
        if (pid < 0)
            return pid;

        cleanup_fd int process = pidfd_of(pid);
        if (process < 0 && process != -ESRCH)
            return process;
        /* If it has the lock still, its id had not passed to another process. */
        if (process >= 0 && holder_pid(fd, byte) == pid)
            return take_fd(&process);
    }
}
