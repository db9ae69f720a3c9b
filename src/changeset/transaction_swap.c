/* Nothing is overwritten. What is new is written beside its place, then what is old is renamed
 * away and the new renamed in, and only then is the old removed. How far a step got shows in which
 * of its two spare names exist, so going back and clearing up can be cut off and done again. */
#include "base/beneath.h"
#include "base/dir.h"
#include "base/mentions.h"
#include "base/open_files.h"
#include "base/path.h"
#include "changeset/transaction.h"

#include <bsd/string.h>
#include <limits.h>

#define MAX_CACHED_MODULES 100000

/* For more files than this, flushing the whole file system is quicker. */
#define MAX_FLUSHED_SINGLY 32

struct dirent_at {
    int dir; /* or a negative errno */
    char name[NAME_MAX + 1];
};

#define cleanup_dirent cleanup(dirent_done)

static void dirent_done(struct dirent_at *at)
{
    close_fd(&at->dir);
}

static struct dirent_at own_dirent(const struct transaction *transaction, const struct step *step)
{
    cleanup_free char *parent = path_parent(pathmap_path(step));
    struct dirent_at at = { open_beneath(transaction->root, parent, O_PATH | O_DIRECTORY, 0) };

    strlcpy(at.name, path_name(pathmap_path(step)), sizeof at.name);
    return at;
}

/* `which` is "old" or "new". */
static struct dirent_at spare_dirent(const struct transaction *transaction, const struct step *step,
                                     const char *which)
{
    cleanup_free char *anchor = xstrndup(pathmap_path(step), step->anchor_len);
    struct dirent_at at = { open_beneath(transaction->root, anchor, O_PATH | O_DIRECTORY, 0) };

    snprintf(at.name, sizeof at.name, ".codecell-%s-%zu.%s", transaction->token, step->number,
             which);
    return at;
}

static bool is_taken(const struct dirent_at *at)
{
    struct stat st;

    return at->dir >= 0 && fstatat(at->dir, at->name, &st, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool is_being_written(const struct dirent_at *at, const struct step *step)
{
    cleanup_fd int fd = open_regular_beneath(at->dir, at->name);

    return !step->is_open_in_sandbox && file_is_being_written(fd);
}

static int move(const struct dirent_at *from, const struct dirent_at *to)
{
    if (from->dir < 0 || to->dir < 0)
        return MIN(from->dir, to->dir);
    if (renameat2(from->dir, from->name, to->dir, to->name, RENAME_NOREPLACE) == 0)
        return 0;
    if (errno != EINVAL)
        return -errno;

    /* Network file systems lack the flag. */
    if (is_taken(to))
        return -EEXIST;
    return renameat(from->dir, from->name, to->dir, to->name) < 0 ? -errno : 0;
}

static bool stays_dir(const struct step *step)
{
    return S_ISDIR(step->found) && S_ISDIR(step->want.mode);
}

static bool leaves(const struct step *step)
{
    return step->found && !stays_dir(step);
}

static bool arrives(const struct step *step)
{
    return step->want.mode && !stays_dir(step);
}

static void set_dir_mode(const struct transaction *transaction, const struct step *step,
                         mode_t mode)
{
    cleanup_fd int dir =
        open_beneath(transaction->root, pathmap_path(step), O_PATH | O_DIRECTORY, 0);

    if (dir >= 0)
        chmod(fd_path(dir).text, mode & ALLPERMS);
}

static int complain(const struct step *step, int r, struct error *err)
{
    cleanup_mentions struct mentions path = { 0 };

    mention(&path, pathmap_path(step), NULL);
    if (r == -EEXIST)
        return fail(err, r, "%s was being edited at the same time", mentions_text(&path));
    return fail(err, r, "cannot write %s: %s", mentions_text(&path), strerror(-r));
}

static int hand_over(const struct dirent_at *at)
{
    struct stat dir;

    if (geteuid() != 0)
        return 0;
    if (fstat(at->dir, &dir) < 0)
        return -errno;
    /* Some file systems have no owners to set. */
    if (fchownat(at->dir, at->name, dir.st_uid, dir.st_gid, AT_SYMLINK_NOFOLLOW) < 0 &&
        errno != EPERM && errno != EINVAL)
        return -errno;
    return 0;
}

static int copy_checked(int source, const struct content *want, FILE *out)
{
    struct oid oid;

    int r = blob_copy(source, want->size, out, &oid);
    if (ferror(out) || fflush(out) != 0)
        return -errno;
    return r < 0 || memcmp(&oid, &want->oid, sizeof oid) == 0 ? r : -EEXIST;
}

static int make_file(const struct dirent_at *at, int source, const struct content *want,
                     bool flushes)
{
    cleanup_fd int fd = open_beneath(at->dir, at->name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    FILE *out = fd < 0 ? NULL : fdopen(fd, "w");

    if (!out)
        return fd < 0 ? fd : -errno;
    take_fd(&fd);

    int r = copy_checked(source, want, out);
    if (r == 0 &&
        (fchmod(fileno(out), want->mode & ALLPERMS) < 0 || (flushes && fsync(fileno(out)) < 0)))
        r = -errno;
    return fclose(out) == 0 || r < 0 ? r : -errno;
}

static int make_link(const struct dirent_at *at, int source, const struct content *want)
{
    char target[PATH_MAX + 1] = { 0 };
    FILE *out = fmemopen(target, PATH_MAX, "w");

    if (!out)
        return -errno;

    int r = copy_checked(source, want, out);
    fclose(out);
    return r < 0 || symlinkat(target, at->dir, at->name) == 0 ? r : -errno;
}

static int stage(struct transaction *transaction, const struct step *step, struct error *err)
{
    cleanup_dirent struct dirent_at new = spare_dirent(transaction, step, "new");
    int r = new.dir;

    if (r >= 0 && S_ISDIR(step->want.mode)) {
        r = mkdirat(new.dir, new.name, S_IRWXU) < 0 ? -errno : 0;
    } else if (r >= 0) {
        cleanup_fd int source = transaction->open_source(transaction->data, step, err);

        if (source < 0)
            return source;
        r = S_ISLNK(step->want.mode) ? make_link(&new, source, &step->want)
                                     : make_file(&new, source, &step->want,
                                                 transaction->steps.count <= MAX_FLUSHED_SINGLY);
    }
    if (r == 0 && step->mtime_ns)
        utimensat(
            new.dir, new.name,
            (const struct timespec[]){ { .tv_nsec = UTIME_OMIT }, timespec_of_ns(step->mtime_ns) },
            AT_SYMLINK_NOFOLLOW);
    r = r ?: hand_over(&new);
    return r < 0 ? complain(step, r, err) : 0;
}

int steps_stage(struct transaction *transaction, struct error *err)
{
    PATHMAP_FOREACH(const struct step, step, &transaction->steps) {
        if (S_ISDIR(step->found) && (step->found & S_IRWXU) != S_IRWXU)
            set_dir_mode(transaction, step, step->found | S_IRWXU);

        int r = arrives(step) ? stage(transaction, step, err) : 0;
        if (r < 0)
            return r;
    }

    cleanup_fd int root = open_beneath(transaction->root, "", O_RDONLY, 0);
    if (transaction->steps.count > MAX_FLUSHED_SINGLY && root >= 0)
        syncfs(root);
    return 0;
}

static int leave(const struct transaction *transaction, const struct step *step)
{
    cleanup_dirent struct dirent_at own = own_dirent(transaction, step),
                                    old = spare_dirent(transaction, step, "old");
    const char *path = pathmap_path(step);
    struct stat st;

    /* Staging may have taken a while. */
    if (status_beneath(transaction->root, path, &st) < 0 || !status_matches(&step->status, &st) ||
        (S_ISDIR(st.st_mode) && !dir_will_be_empty(transaction->root, path, NULL)) ||
        is_being_written(&own, step))
        return -EEXIST;

    int r = move(&own, &old);
    /* An overlay cannot rename a directory of its lower layer. This one has only caches left. */
    if (r == -EXDEV && S_ISDIR(st.st_mode))
        r = mkdirat(old.dir, old.name, S_IRWXU) < 0 ? -errno : path_remove_tree(own.dir, own.name);
    return r;
}

static int arrive(const struct transaction *transaction, const struct step *step)
{
    cleanup_dirent struct dirent_at own = own_dirent(transaction, step),
                                    new = spare_dirent(transaction, step, "new");

    return move(&new, &own);
}

/* A file that is replaced leaves at the last moment, so that it is hardly ever missed. */
static bool leaves_early(const struct step *step)
{
    return leaves(step) && (!step->want.mode || S_ISDIR(step->found));
}

int steps_swap(const struct transaction *transaction, struct error *err)
{
    PATHMAP_FOREACH_REVERSE(const struct step, step, &transaction->steps) {
        int r = leaves_early(step) ? leave(transaction, step) : 0;

        if (r < 0)
            return complain(step, r, err);
    }
    PATHMAP_FOREACH(const struct step, step, &transaction->steps) {
        int r = leaves(step) && !leaves_early(step) ? leave(transaction, step) : 0;

        if (r == 0 && arrives(step))
            r = arrive(transaction, step);
        if (r < 0)
            return complain(step, r, err);
    }
    return 0;
}

/* What someone has edited since it arrived stays where it is. */
static int withdraw(const struct transaction *transaction, const struct step *step)
{
    cleanup_dirent struct dirent_at own = own_dirent(transaction, step),
                                    new = spare_dirent(transaction, step, "new");
    const char *path = pathmap_path(step);
    struct content found;

    if (is_taken(&new) || !is_taken(&own) || is_being_written(&own, step))
        return 0;
    if (S_ISDIR(step->want.mode)
            ? !dir_will_be_empty(transaction->root, path, NULL)
            : content_beneath(transaction->root, path, &step->want, &found) == 0 &&
                  !content_equal(&found, &step->want))
        return 0;
    return move(&own, &new);
}

static int put_back(const struct transaction *transaction, const struct step *step)
{
    cleanup_dirent struct dirent_at own = own_dirent(transaction, step),
                                    old = spare_dirent(transaction, step, "old");
    cleanup_mentions struct mentions path = { 0 };

    if (!is_taken(&old))
        return 0;
    if (own.dir >= 0 && !is_taken(&own))
        return move(&old, &own);
    mention(&path, pathmap_path(step), NULL);
    log_error("%s was edited while it was being replaced; what it held before is in %s",
              mentions_text(&path), old.name);
    return 0;
}

int steps_swap_back(const struct transaction *transaction, struct error *err)
{
    PATHMAP_FOREACH_REVERSE(const struct step, step, &transaction->steps) {
        int r = arrives(step) ? withdraw(transaction, step) : 0;

        if (r < 0)
            return complain(step, r, err);
    }
    PATHMAP_FOREACH(const struct step, step, &transaction->steps) {
        int r = leaves(step) ? put_back(transaction, step) : 0;

        if (r < 0)
            return complain(step, r, err);
    }
    return 0;
}

/* Python trusts a compiled module if its source has the same size and the same second. */
static void drop_bytecode(const struct transaction *transaction, const char *parent)
{
    cleanup_free char *path = path_join(parent, "__pycache__");
    cleanup_fd int dir = open_beneath(transaction->root, path, O_PATH | O_DIRECTORY, 0);
    cleanup_strv struct strv names = { 0 };

    if (dir >= 0)
        dir_list(dir, "", MAX_CACHED_MODULES, &names);
    STRV_FOREACH(name, &names)
        if (ends_with(name, ".pyc"))
            unlinkat(dir, name, 0);
}

/* A program may have opened it just before it was renamed. The order of the checks leaves no gap.
 */
static bool is_in_use(const struct dirent_at *spare, const struct step *step, bool is_old)
{
    struct stat st;

    if (is_being_written(spare, step))
        return true;
    if (status_beneath(spare->dir, spare->name, &st) < 0 || !st.st_mode)
        return false;
    if (S_ISDIR(st.st_mode))
        return !dir_will_be_empty(spare->dir, spare->name, NULL);
    return is_old && step->status.mode && !status_matches(&step->status, &st);
}

static void keep(struct transaction *transaction, const struct step *step,
                 const struct dirent_at *spare)
{
    cleanup_free char *anchor = xstrndup(pathmap_path(step), step->anchor_len);
    struct dirent_at kept = { spare->dir };

    snprintf(kept.name, sizeof kept.name, "%.200s.kept-%s", path_name(pathmap_path(step)),
             transaction->token);

    cleanup_free char *path = path_join(anchor, move(spare, &kept) == 0 ? kept.name : spare->name);
    mention(&transaction->kept, path, NULL);
}

void steps_clear_up(struct transaction *transaction, bool is_committed)
{
    PATHMAP_FOREACH(const struct step, step, &transaction->steps) {
        cleanup_dirent struct dirent_at spare =
            spare_dirent(transaction, step, is_committed ? "old" : "new");
        cleanup_free char *parent = path_parent(pathmap_path(step));

        if (is_taken(&spare) &&
            ((is_committed && step->unsaved) || is_in_use(&spare, step, is_committed)))
            keep(transaction, step, &spare);
        else if (spare.dir >= 0)
            path_remove_tree(spare.dir, spare.name);
        if (is_committed && step->want.mode && ends_with(pathmap_path(step), ".py"))
            drop_bytecode(transaction, parent);
    }
    PATHMAP_FOREACH_REVERSE(const struct step, step, &transaction->steps) {
        mode_t mode = is_committed ? step->want.mode : step->found;

        if (S_ISDIR(mode))
            set_dir_mode(transaction, step, mode);
    }
}
