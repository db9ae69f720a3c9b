#include "sandbox/seed.h"

#include "base/beneath.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/path.h"

#include <limits.h>
#include <stdio.h>

#define NS_PER_SECOND 1000000000

static long nanoseconds_of(const char *path)
{
    return (long)(hash_text(path) % NS_PER_SECOND);
}

bool seed_is_untouched(const char *path, mode_t mode, int64_t mtime_ns)
{
    return is_file_or_link(mode) && mtime_ns % NS_PER_SECOND == nanoseconds_of(path);
}

/* Matters only to root, whose home is another user's. */
static int give_to_owner(int dir, const char *name)
{
    struct stat st;

    if (fstat(dir, &st) < 0 || (st.st_uid != geteuid() &&
                                fchownat(dir, name, st.st_uid, st.st_gid, AT_SYMLINK_NOFOLLOW) < 0))
        return -errno;
    return 0;
}

static char *unused_name(const char *prefix)
{
    char id[7];

    random_id(id, sizeof id);
    return xasprintf("%.200s.%s", prefix, id);
}

/* Takes over `dir`, which code may have closed. A helper has either the privilege to enter it even
 * so, or a /proc of its own. */
static int with_access(int dir, mode_t needed)
{
    struct stat st;

    if (dir < 0 || fstat(dir, &st) < 0 || (st.st_mode & needed) == needed)
        return dir;

    mode_t mode = (st.st_mode & ACCESSPERMS) | needed;
    if (fchmodat(dir, ".", mode, 0) < 0 && errno == EACCES && chmod(fd_path(dir).text, mode) < 0) {
        close(dir);
        return -EACCES;
    }
    return dir;
}

int seed_open_child(int parent, const char *name)
{
    int dir = open_beneath(parent, name, O_PATH | O_DIRECTORY, 0);

    if (dir >= 0)
        return with_access(dir, S_IRWXU);
    if (dir == -ENOTDIR || dir == -ELOOP) {
        cleanup_free char *aside = unused_name(name);

        renameat(parent, name, parent, aside);
    }
    if (mkdirat(parent, name, 0755) < 0 && errno != EEXIST)
        return -errno;
    return give_to_owner(parent, name)
               ?: with_access(open_beneath(parent, name, O_PATH | O_DIRECTORY, 0), 0755);
}

int seed_open_dir(int home, const char *path)
{
    if (!*path)
        return with_access(fcntl(home, F_DUPFD_CLOEXEC, 0), S_IRWXU);

    cleanup_free char *above = path_parent(path);
    cleanup_fd int parent = seed_open_dir(home, above);
    return parent < 0 ? parent : seed_open_child(parent, path_name(path));
}

static int write_draft(int dir, const char *name, mode_t mode, int contents)
{
    cleanup_buf struct buf target = { 0 };

    if (S_ISLNK(mode))
        return read_all(contents, PATH_MAX, &target)
                   ?: (symlinkat(buf_str(&target), dir, name) < 0 ? -errno : 0);

    cleanup_fd int fd = open_beneath(dir, name, O_WRONLY | O_CREAT | O_EXCL, mode & ACCESSPERMS);
    return fd < 0 ? fd : copy_bytes(contents, fd, UINT64_MAX);
}

/* Replacing a mount point would take the mount from another sandbox. NFS lacks the flag. */
static int rename_if_free(int dir, const char *from, const char *to)
{
    int r = renameat2(dir, from, dir, to, RENAME_NOREPLACE);

    return r < 0 && errno == EINVAL ? renameat(dir, from, dir, to) : r;
}

int seed_write(int dir, const char *path, mode_t mode, int contents, time_t seconds)
{
    const struct timespec times[] = { { .tv_nsec = UTIME_NOW }, { seconds, nanoseconds_of(path) } };
    cleanup_free char *draft = unused_name(".codecell");

    int r = write_draft(dir, draft, mode, contents) ?: give_to_owner(dir, draft);
    if (r == 0 && (utimensat(dir, draft, times, AT_SYMLINK_NOFOLLOW) < 0 ||
                   rename_if_free(dir, draft, path_name(path)) < 0))
        r = -errno;
    if (r < 0)
        unlinkat(dir, draft, 0);
    return r == -EEXIST ? 0 : r;
}

int seed_put(int home, const char *path, mode_t mode, const char *text)
{
    time_t version = (time_t)(hash_mix(hash_text(text), mode) % NS_PER_SECOND);
    struct stat st;

    int r = status_beneath(home, path, &st);
    if (r == 0 && st.st_mode && !seed_is_untouched(path, st.st_mode, timespec_ns(st.st_mtim)))
        return -EEXIST;
    if (r == 0 && st.st_mode && st.st_mtim.tv_sec == version)
        return 0;

    cleanup_free char *above = path_parent(path);
    cleanup_fd int dir = seed_open_dir(home, above);
    cleanup_fd int contents = memfd_with("seed", text, strlen(text));
    if (r == 0 && st.st_mode)
        unlinkat(dir, path_name(path), 0);
    return dir < 0 ? dir : contents < 0 ? contents : seed_write(dir, path, mode, contents, version);
}
