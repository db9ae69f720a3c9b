#include "base/fd.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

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

int copy_bytes(int from, int to, uint64_t len)
{
    for (ssize_t sent = 1; len > 0 && sent > 0; len -= sent)
        if ((sent = sendfile(to, from, NULL, MIN(len, 64 * MIB))) < 0)
            return -errno;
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

int replace_file(const char *path, const void *bytes, size_t len, mode_t mode)
{
    cleanup_free char *draft = xasprintf("%s.XXXXXX", path);
    cleanup_fd int fd = mkostemp(draft, O_CLOEXEC);

    if (fd < 0)
        return -errno;

    int r = write_all(fd, bytes, len);
    if (r == 0 && (fchmod(fd, mode) < 0 || fsync(fd) < 0 || rename(draft, path) < 0))
        r = -errno;
    if (r < 0)
        unlink(draft);
    return r;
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
