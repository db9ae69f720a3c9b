/* Files in the two git directories, and in the view's own. */
#include "gitsync/helper.h"

#include "base/clock.h"
#include "base/hash.h"
#include "sandbox/seed.h"

#define DRAFT ".codecell-draft"          /* git passes over a name that begins with a dot */
#define OBJECT_DRAFT "tmp_obj_codecell_" /* and among objects, one that begins so */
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

/* A repository may be shared with a group, so what is new has the rights of its directory. */
static int inherit_mode(int dir, int fd, mode_t mask)
{
    struct stat st;

    if (fd >= 0 && fstat(dir, &st) == 0)
        chmod(fd_path(fd).text, st.st_mode & mask);
    return fd;
}

int file_open_dir(int root, const char *path)
{
    int dir = open_beneath(root, path, O_PATH | O_DIRECTORY, 0);

    if (dir != -ENOENT || !*path)
        return dir;

    cleanup_free char *above = path_parent(path);
    cleanup_fd int parent = file_open_dir(root, above);
    if (parent < 0 || (mkdirat(parent, path_name(path), 0700) < 0 && errno != EEXIST))
        return parent < 0 ? parent : -errno;
    return inherit_mode(parent, open_beneath(parent, path_name(path), O_PATH | O_DIRECTORY, 0),
                        ACCESSPERMS | S_ISGID);
}

static int open_parent(const struct git_helper *helper, const struct git_side *side,
                       const char *path)
{
    cleanup_free char *parent = path_parent(path);

    return side == &helper->private ? seed_open_dir(side->files.common, parent)
                                    : file_open_dir(side->files.common, parent);
}

static int create(int dir, const char *name, int flags)
{
    return inherit_mode(dir, open_beneath(dir, name, flags | O_CREAT | O_EXCL, 0600), DEFFILEMODE);
}

int file_open_real(struct git_helper *helper, const char *path, int flags)
{
    cleanup_fd int dir = open_parent(helper, &helper->real, path);
    int fd = dir < 0 ? dir : create(dir, path_name(path), flags);

    return fd == -EEXIST ? open_beneath(dir, path_name(path), flags, 0) : fd;
}

static int complain(struct git_helper *helper, const struct git_side *side, const char *path, int r)
{
    if (r == -EAGAIN)
        return fail(&helper->err, r, "another git was writing to %s", path);
    return plumbing_judge(helper,
                          fail(&helper->err, r, "cannot write to git's %s%s: %s",
                               side == &helper->private ? "private " : "", path, strerror(-r)));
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

int file_lock(struct git_helper *helper, const struct git_side *side, const char *path,
              struct file_lock *lock)
{
    cleanup_free char *name = xasprintf("%s.lock", path_name(path));

    int r = file_await_lock(helper, side, path);
    if (r < 0)
        return r;

    cleanup_fd int dir = open_parent(helper, side, path);
    cleanup_fd int fd = dir < 0 ? dir : create(dir, name, O_WRONLY);
    if (fd < 0)
        return complain(helper, side, path, fd == -EEXIST || fd == -ENOENT ? -EAGAIN : fd);
    *lock = (struct file_lock){ take_ptr(name), take_fd(&dir) };
    return 0;
}

void file_unlock(struct file_lock *lock)
{
    if (!lock->name)
        return;
    unlinkat(lock->dir, lock->name, 0);
    close(lock->dir);
    free(take_ptr(lock->name));
}

static int write_draft(int dir, const char *draft, bool is_private,
                       const struct replacement *replacement)
{
    struct stat owner;

    path_remove_tree(dir, draft);

    cleanup_fd int fd = create(dir, draft, O_WRONLY);
    int r = fd < 0 ? fd : write_all(fd, replacement->bytes->data, replacement->bytes->len);
    if (r < 0 || fstat(dir, &owner) < 0)
        return r ?: -errno;
    if (is_private && owner.st_uid != geteuid() && fchown(fd, owner.st_uid, owner.st_gid) < 0)
        return -errno;
    if (replacement->time)
        futimens(fd, (struct timespec[]){ *replacement->time, *replacement->time });
    return 0;
}

/* git leaves empty directories where refs were. */
static void remove_if_empty(int dir, const char *path)
{
    cleanup_strv struct strv names = { 0 };
    cleanup_fd int inner = open_beneath(dir, path, O_PATH | O_DIRECTORY, 0);

    if (inner < 0 || list_beneath(inner, "", MAX_NAMES, &names) < 0)
        return;
    STRV_FOREACH(name, &names)
        remove_if_empty(inner, name);
    unlinkat(dir, path, AT_REMOVEDIR);
}

static int swap(int dir, const char *draft, const char *name, struct replacement *replacement)
{
    if (replacement->stamp != ANY_STAMP && replacement->stamp != file_stamp(dir, name))
        return -EAGAIN;
    remove_if_empty(dir, name);
    if (replacement->bytes ? renameat(dir, draft, dir, name) < 0
                           : unlinkat(dir, name, 0) < 0 && errno != ENOENT)
        return -errno;
    replacement->stamp = file_stamp(dir, name);
    return 0;
}

int file_replace(struct git_helper *helper, const struct git_side *side, const char *path,
                 struct replacement *replacement)
{
    /* The helper of another worktree may be at work in the same directory. */
    cleanup_free char *draft = xasprintf(DRAFT "-%d", getpid());
    cleanup(file_unlock) struct file_lock lock = { 0 };
    cleanup_fd int dir = open_parent(helper, side, path);
    const char *name = path_name(path);
    bool is_private = side == &helper->private;
    struct stat st;

    if (is_private && status_beneath(dir, name, &st) == 0 && S_ISDIR(st.st_mode)) {
        path_remove_tree(dir, name);
        replacement->stamp = ANY_STAMP;
    }

    int r = dir < 0              ? dir
            : replacement->bytes ? write_draft(dir, draft, is_private, replacement)
                                 : 0;
    int locked = r < 0 || replacement->is_locked ? 0 : file_lock(helper, side, path, &lock);
    if (r == 0 && locked == 0 && (r = swap(dir, draft, name, replacement)) == 0)
        return 0;
    unlinkat(dir, draft, 0);
    return locked ?: complain(helper, side, path, r);
}

int file_replace_text(struct git_helper *helper, const struct git_side *side, const char *path,
                      const char *text, struct replacement replacement)
{
    const struct buf bytes = { (char *)text, strlen(text ?: "") };

    replacement.bytes = text ? &bytes : NULL;
    return file_replace(helper, side, path, &replacement);
}

int file_add(struct git_helper *helper, const char *path, int (*fill)(int to, void *data),
             void *data)
{
    cleanup_free char *draft = xasprintf(OBJECT_DRAFT "%d", getpid());

    if (file_stamp(helper->real.files.common, path))
        return 0;

    cleanup_fd int dir = open_parent(helper, &helper->real, path);
    unlinkat(dir, draft, 0);

    cleanup_fd int fd = dir < 0 ? dir : create(dir, draft, O_WRONLY);
    int r = fd < 0 ? fd : fill(fd, data);
    if (r == 0 && renameat(dir, draft, dir, path_name(path)) == 0)
        return 0;
    r = r ?: -errno;
    unlinkat(dir, draft, 0);
    return complain(helper, &helper->real, path, r);
}

int file_move(struct git_helper *helper, const char *from, const char *to)
{
    if (!file_stamp(helper->real.files.common, from))
        return -ENOENT;

    cleanup_fd int old = open_parent(helper, &helper->real, from);
    cleanup_fd int new = open_parent(helper, &helper->real, to);
    return renameat(old, path_name(from), new, path_name(to)) < 0 ? -errno : 0;
}

int file_put(struct git_helper *helper, const char *path, const char *text)
{
    cleanup_buf struct buf present = { 0 };

    int r = read_file_beneath(helper->private.files.common, path, strlen(text ?: ""), &present);
    if (text ? r == 0 && streq(buf_str(&present), text) : r == -ENOENT)
        return 0;
    return file_replace_text(helper, &helper->private, path, text,
                             (struct replacement){ .stamp = ANY_STAMP });
}

void file_remove(const struct git_side *side, const char *path)
{
    cleanup_free char *parent = path_parent(path);
    cleanup_fd int dir = open_beneath(side->files.common, parent, O_PATH, 0);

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

bool file_has_expired(const struct git_helper *helper, const struct stat *st)
{
    return difftime(time(NULL), st->st_mtime) >
           strtod(helper_field(helper, FIELD_MAX_DAYS), NULL) * 24 * 3600;
}

void file_expire(const struct git_helper *helper, int dir, const char *path)
{
    cleanup_fd int fd = open_beneath(dir, path, O_PATH | O_DIRECTORY, 0);
    cleanup_strv struct strv names = { 0 };

    if (fd >= 0 && strlen(path) < MAX_EXPIRY_PATH)
        list_beneath(fd, "", MAX_NAMES, &names);
    STRV_FOREACH(name, &names) {
        cleanup_free char *child = path_join(path, name);
        struct stat st;

        if (status_beneath(fd, name, &st) == 0 && S_ISDIR(st.st_mode))
            file_expire(helper, dir, child);
        if (file_has_expired(helper, &st))
            unlinkat(fd, name, S_ISDIR(st.st_mode) ? AT_REMOVEDIR : 0);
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
