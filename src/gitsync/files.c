/* Files in the two git directories, and in the view's own. */
#include "gitsync/helper.h"

#include "base/clock.h"
#include "base/hash.h"
#include "sandbox/seed.h"

#define DRAFT ".codecell-draft" /* git passes over a name that begins with a dot */
#define LOCK_WAIT_MS 1000
#define LOCK_RETRY_US 5000
#define MAX_NAMES 1000000
#define MAX_EXPIRY_PATH 256

uint64_t file_stamp(int dir, const char *path)
{
    struct stat st;

    if (status_beneath(dir, path, &st) < 0 || !st.st_mode)
        return 0;
    return hash_mix(hash_mix(hash_mix(st.st_ino, st.st_size), timespec_ns(st.st_mtim)),
                    timespec_ns(st.st_ctim));
}

int file_make_dirs(int dir, const char *path)
{
    cleanup_free char *parent = path_parent(path);

    if (!*path || mkdirat(dir, path, 0777) == 0 || errno == EEXIST)
        return 0;
    return errno != ENOENT ? -errno : file_make_dirs(dir, parent) ?: file_make_dirs(dir, path);
}

static int open_parent(const struct git_helper *helper, const struct git_side *side,
                       const char *path)
{
    cleanup_free char *parent = path_parent(path);

    if (side == &helper->private)
        return seed_open_dir(side->files.common, parent);
    return file_make_dirs(side->files.common, parent)
               ?: open_beneath(side->files.common, parent, O_PATH | O_DIRECTORY, 0);
}

int file_await_lock(struct git_helper *helper, const struct git_side *side, const char *path)
{
    cleanup_free char *lock = xasprintf("%s.lock", path);
    double deadline = now_ms() + LOCK_WAIT_MS;
    struct stat st;

    for (; status_beneath(side->files.common, lock, &st) == 0 && st.st_mode; usleep(LOCK_RETRY_US))
        if (side == &helper->private || now_ms() > deadline ||
            wall_clock_ns() - timespec_ns(st.st_ctim) > LOCK_WAIT_MS * 1000000L)
            return fail(&helper->err, -EAGAIN,
                        "%s/%s exists. If no git is at work, the user can remove it",
                        helper->common, lock);
    return 0;
}

static int write_draft(int dir, const char *name, bool is_private,
                       const struct replacement *replacement)
{
    struct stat owner, old;

    path_remove_tree(dir, DRAFT);

    cleanup_fd int fd = open_beneath(dir, DRAFT, O_WRONLY | O_CREAT | O_EXCL, 0666);
    int r = fd < 0 ? fd : write_all(fd, replacement->bytes->data, replacement->bytes->len);
    if (r < 0 || fstat(dir, &owner) < 0)
        return r ?: -errno;
    if (is_private && owner.st_uid != geteuid() && fchown(fd, owner.st_uid, owner.st_gid) < 0)
        return -errno;
    /* A repository may be shared with a group. */
    if (!is_private && fstatat(dir, name, &old, 0) == 0)
        fchmod(fd, old.st_mode & ACCESSPERMS);
    if (replacement->time)
        futimens(fd, (struct timespec[]){ *replacement->time, *replacement->time });
    return 0;
}

static int swap(int dir, const char *name, struct replacement *replacement)
{
    cleanup_free char *lock = xasprintf("%s.lock", name);
    cleanup_fd int fd = open_beneath(dir, lock, O_WRONLY | O_CREAT | O_EXCL, 0600);
    int r = 0;

    if (fd < 0)
        return fd == -EEXIST ? -EAGAIN : fd;
    if (replacement->stamp != ANY_STAMP && replacement->stamp != file_stamp(dir, name))
        r = -EAGAIN;
    else if ((replacement->bytes ? renameat(dir, DRAFT, dir, name) : unlinkat(dir, name, 0)) < 0)
        r = errno == ENOENT ? 0 : -errno;
    replacement->stamp = file_stamp(dir, name);
    unlinkat(dir, lock, 0);
    return r;
}

int file_replace(struct git_helper *helper, const struct git_side *side, const char *path,
                 struct replacement *replacement)
{
    cleanup_fd int dir = open_parent(helper, side, path);
    const char *name = path_name(path);
    bool is_private = side == &helper->private;
    struct stat st;

    int r = file_await_lock(helper, side, path);
    if (r < 0)
        return r;
    if (is_private && status_beneath(dir, name, &st) == 0 && S_ISDIR(st.st_mode)) {
        path_remove_tree(dir, name);
        replacement->stamp = ANY_STAMP;
    }
    r = dir < 0 ? dir : replacement->bytes ? write_draft(dir, name, is_private, replacement) : 0;
    if (r == 0 && (r = swap(dir, name, replacement)) == 0)
        return 0;
    unlinkat(dir, DRAFT, 0);
    if (r == -EAGAIN)
        return fail(&helper->err, r, "another git was writing to %s", path);
    return plumbing_judge(helper, fail(&helper->err, r, "cannot write to git's %s%s: %s",
                                       is_private ? "private " : "", path, strerror(-r)));
}

int file_put(struct git_helper *helper, const char *path, const char *text)
{
    cleanup_buf struct buf present = { 0 };

    int r = read_file_beneath(helper->private.files.common, path, strlen(text ?: ""), &present);
    if (text ? r == 0 && streq(buf_str(&present), text) : r == -ENOENT)
        return 0;
    return file_replace(helper, &helper->private, path,
                        &(struct replacement){
                            text ? &(struct buf){ (char *)text, strlen(text) } : NULL, ANY_STAMP });
}

void file_remove(struct git_helper *helper, const char *path)
{
    cleanup_free char *parent = path_parent(path);
    cleanup_fd int dir = open_beneath(helper->private.files.common, parent, O_PATH, 0);

    if (dir >= 0)
        path_remove_tree(dir, path_name(path));
}

int file_save(struct git_helper *helper, const char *name, const void *bytes, size_t len)
{
    cleanup_fd int fd = openat(helper->view, DRAFT, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

    int r = fd < 0 ? -errno : write_all(fd, bytes, len);
    /* ext4 would write it out first if it took another's place. */
    if (r == 0 && renameat2(helper->view, DRAFT, helper->view, name, RENAME_EXCHANGE) < 0 &&
        renameat(helper->view, DRAFT, helper->view, name) < 0)
        r = -errno;
    unlinkat(helper->view, DRAFT, 0);
    return r < 0 ? fail(&helper->err, -EAGAIN, "cannot write to the state directory: %s",
                        strerror(-r))
                 : 0;
}

void file_expire(const struct git_helper *helper, int dir, const char *path)
{
    double max_seconds = strtod(helper_field(helper, FIELD_MAX_DAYS), NULL) * 24 * 3600;
    cleanup_fd int fd = open_beneath(dir, path, O_PATH | O_DIRECTORY, 0);
    cleanup_strv struct strv names = { 0 };

    if (fd >= 0 && strlen(path) < MAX_EXPIRY_PATH)
        list_beneath(fd, "", MAX_NAMES, &names);
    STRV_FOREACH(name, &names) {
        cleanup_free char *child = path_join(path, name);
        struct stat st;

        if (status_beneath(fd, name, &st) == 0 && S_ISDIR(st.st_mode))
            file_expire(helper, dir, child);
        else if (difftime(time(NULL), st.st_mtime) > max_seconds)
            unlinkat(fd, name, 0);
    }
}

uint64_t stamp_get(const struct git_helper *helper, const char *key)
{
    const uint64_t *stamp = pathmap_find(&helper->stamps, key);

    return stamp ? *stamp : 0;
}

bool stamp_set(struct git_helper *helper, const char *key, uint64_t stamp)
{
    bool differs = stamp_get(helper, key) != stamp;

    if (differs)
        *pathmap_put(uint64_t, &helper->stamps, key) = stamp;
    return differs;
}
