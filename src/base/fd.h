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

/* Copies up to `len` bytes, from and to where the two stand. */
int copy_bytes(int from, int to, uint64_t len);

/* Appends what is left to read; -EFBIG if that is more than `max`. */
int read_all(int fd, size_t max, struct buf *out);

/* For paths that sandboxed code cannot write; beneath.h is for the rest. `dir` is as for openat().
 */
int read_file(int dir, const char *path, size_t max, struct buf *out);

/* Writes to a file that exists, as the kernel's control files do. */
int write_control(int dir, const char *path, const char *text);

/* Creates or replaces a file, so that no reader and no crash finds it half written. */
int replace_file(const char *path, const void *bytes, size_t len, mode_t mode);

/* An anonymous file that holds the bytes, positioned at its start. */
int memfd_with(const char *name, const void *bytes, size_t len);

/* The name that reopens a descriptor. Use as fd_path(fd).text. */
struct fd_path {
    char text[32];
} fd_path(int fd);
