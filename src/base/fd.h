/* Descriptors and whole files. Every descriptor returned is close-on-exec and the caller's. */
#pragma once

#include "base/buf.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define cleanup_fd cleanup(close_fd)

/* Closes it if open, and leaves -1. Keeps errno. */
static inline void close_fd(int *fd)
{
    int saved = errno;

    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

static inline int take_fd(int *fd)
{
    int taken = *fd;

    *fd = -1;
    return taken;
}

static inline bool is_file_or_link(mode_t mode)
{
    return S_ISREG(mode) || S_ISLNK(mode);
}

int write_all(int fd, const void *bytes, size_t len);

/* Appends what is left to read; -EFBIG if that is more than `max`. */
int read_all(int fd, size_t max, struct buf *out);

/* For paths that sandboxed code cannot write. `dir` is as for openat(). */
int read_file(int dir, const char *path, size_t max, struct buf *out);

/* Writes to a file that exists, as the kernel's control files do. */
int write_control(int dir, const char *path, const char *text);

/* For paths that sandboxed code could have written: stays beneath `dir` and follows no symlink
 * (O_PATH opens a final one itself). Never waits for a FIFO. "" is `dir` itself. */
int open_beneath(int dir, const char *path, int flags, mode_t mode);

/* Opens for reading the file behind an O_PATH descriptor; -EINVAL unless it is a regular one. */
int reopen_regular(int handle);

/* As open_beneath(), for reading; -EINVAL, without opening it, for anything but a regular file. */
int open_regular_beneath(int dir, const char *path);
int read_file_beneath(int dir, const char *path, size_t max, struct buf *out);

/* An anonymous file that holds the bytes, positioned at its start. */
int memfd_with(const char *name, const void *bytes, size_t len);

/* The name that reopens a descriptor. Use as fd_path(fd).text. */
struct fd_path {
    char text[32];
} fd_path(int fd);
