/* Descriptors that stand for processes, and so cannot come to mean another as an id can. glibc
 * wraps these calls only from 2.36. */
#pragma once

#include <errno.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

/* A descriptor that the caller owns, or -errno. */
static inline int pidfd_of(pid_t pid)
{
    long pidfd = syscall(SYS_pidfd_open, pid, 0);

    return pidfd < 0 ? -errno : (int)pidfd;
}

static inline int pidfd_signal(int pidfd, int signal)
{
    return syscall(SYS_pidfd_send_signal, pidfd, signal, NULL, 0) < 0 ? -errno : 0;
}
