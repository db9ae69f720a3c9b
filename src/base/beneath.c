#include "base/beneath.h"

#include "base/dir.h"
#include "base/path.h"

#include <limits.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

/* Weak, for the static guest to replace. */
__attribute__((weak)) int open_beneath(int dir, const char *path, int flags, mode_t mode)
{
    struct open_how how = {
        .flags = flags | O_CLOEXEC | O_NOFOLLOW | (flags & O_PATH ? 0 : O_NONBLOCK | O_NOCTTY),
        .mode = mode,
        .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS,
    };
    long fd = syscall(SYS_openat2, dir, *path ? path : ".", &how, sizeof how);

    return fd < 0 ? -errno : (int)fd;
}

int open_real_path(const char *path)
{
    struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS };
    long fd = syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);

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

int status_beneath(int dir, const char *path, struct stat *ret)
{
    cleanup_fd int fd = open_beneath(dir, path, O_PATH, 0);

    *ret = (struct stat){ 0 };
    if (fd < 0)
        return fd == -ENOENT || fd == -ENOTDIR || fd == -ELOOP ? 0 : fd;
    return fstat(fd, ret) < 0 ? -errno : 0;
}

static int read_target(int link, struct buf *out)
{
    ssize_t len = readlinkat(link, "", buf_reserve(out, PATH_MAX), PATH_MAX);

    if (len < 0)
        return -errno;
    buf_set_len(out, out->len + len);
    return 0;
}

static int open_target(int link, struct stat *st)
{
    cleanup_buf struct buf target = { 0 };

    int r = read_target(link, &target);
    st->st_size = (off_t)target.len;
    return r ?: memfd_with("target", target.data, target.len);
}

int open_bytes_beneath(int dir, const char *path, struct stat *ret)
{
    cleanup_fd int handle = open_beneath(dir, path, O_PATH, 0);

    if (handle < 0)
        return handle;
    if (fstat(handle, ret) < 0)
        return -errno;
    return S_ISLNK(ret->st_mode) ? open_target(handle, ret) : reopen_regular(handle);
}

int list_beneath(int dir, const char *path, size_t max, struct strv *names)
{
    cleanup_fd int fd = open_beneath(dir, path, O_RDONLY | O_DIRECTORY, 0);

    return fd < 0 ? fd : dir_list(fd, "", max, names);
}

int read_bytes_beneath(int dir, const char *path, mode_t mode, size_t max, struct buf *out)
{
    if (!S_ISLNK(mode))
        return read_file_beneath(dir, path, max, out);

    cleanup_fd int link = open_beneath(dir, path, O_PATH, 0);
    return link < 0 ? link : read_target(link, out);
}

bool sandbox_may_read(const struct stat *st, uid_t owner)
{
    mode_t needed = S_ISDIR(st->st_mode) ? S_IROTH | S_IXOTH : S_IROTH;

    return st->st_uid == owner || (st->st_mode & needed) == needed || geteuid() != 0;
}

bool sandbox_may_reach(int root, const char *path)
{
    cleanup_free char *parent = path_parent(path);
    struct stat top, st;

    return fstat(root, &top) == 0 && status_beneath(root, path, &st) == 0 &&
           sandbox_may_read(&st, top.st_uid) && (!*parent || sandbox_may_reach(root, parent));
}
