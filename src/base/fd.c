#include "base/fd.h"

#include <linux/openat2.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

int write_all(int fd, const void *bytes, size_t len)
{
    for (const char *at = bytes; len > 0;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, at, len));

        if (written < 0)
            return -errno;
        at += written;
        len -= written;
    }
    return 0;
}

int read_all(int fd, size_t max, struct buf *out)
{
    for (size_t total = 0; total <= max;) {
        size_t room = MAX(total, 4 * KIB);
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, buf_reserve(out, room), room));

        if (got <= 0)
            return got < 0 ? -errno : 0;
        buf_set_len(out, out->len + got);
        total += got;
    }
    return -EFBIG;
}

int read_file(int dir, const char *path, size_t max, struct buf *out)
{
    cleanup_fd int fd = openat(dir, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

    return fd < 0 ? -errno : read_all(fd, max, out);
}

int write_control(int dir, const char *path, const char *text)
{
    cleanup_fd int fd = openat(dir, path, O_WRONLY | O_CLOEXEC);

    return fd < 0 ? -errno : write_all(fd, text, strlen(text));
}

int open_beneath(int dir, const char *path, int flags, mode_t mode)
{
    struct open_how how = {
        .flags = flags | O_CLOEXEC | O_NOFOLLOW | (flags & O_PATH ? 0 : O_NONBLOCK | O_NOCTTY),
        .mode = mode,
        .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS,
    };
    long fd = syscall(SYS_openat2, dir, *path ? path : ".", &how, sizeof how);

    return fd < 0 ? -errno : (int)fd;
}

int reopen_regular(int handle)
{
    struct stat st;

    if (fstat(handle, &st) < 0)
        return -errno;
    if (!S_ISREG(st.st_mode))
        return -EINVAL;

    /* O_NONBLOCK: a lease on the file would otherwise make this wait. */
    int fd = open(fd_path(handle).text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return fd < 0 ? -errno : fd;
}

int open_regular_beneath(int dir, const char *path)
{
    cleanup_fd int handle = open_beneath(dir, path, O_PATH, 0);

    return handle < 0 ? handle : reopen_regular(handle);
}

int read_file_beneath(int dir, const char *path, size_t max, struct buf *out)
{
    cleanup_fd int fd = open_regular_beneath(dir, path);

    return fd < 0 ? fd : read_all(fd, max, out);
}

int memfd_with(const char *name, const void *bytes, size_t len)
{
    cleanup_fd int fd = memfd_create(name, MFD_CLOEXEC);
    if (fd < 0)
        return -errno;

    int r = write_all(fd, bytes, len);
    if (r < 0)
        return r;
    return lseek(fd, 0, SEEK_SET) < 0 ? -errno : take_fd(&fd);
}

struct fd_path fd_path(int fd)
{
    struct fd_path path;

    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
    return path;
}
