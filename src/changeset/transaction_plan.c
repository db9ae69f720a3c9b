#include "base/beneath.h"
#include "base/clock.h"
#include "base/dir.h"
#include "base/mentions.h"
#include "base/path.h"
#include "changeset/record.h"
#include "changeset/scope.h"
#include "changeset/transaction.h"

#define NEW_PARENT_MODE (S_IFDIR | 0755)
#define MAX_LISTED 1000000

struct objections {
    struct mentions guarded, conflicts, denied, kept;
};

static void objections_done(struct objections *objections)
{
    mentions_done(&objections->guarded);
    mentions_done(&objections->conflicts);
    mentions_done(&objections->denied);
    mentions_done(&objections->kept);
}

bool path_holds(int root, const char *path, const struct content *content)
{
    struct content found;
    struct stat st;

    if (content->skip && is_file_or_link(content->mode) && status_beneath(root, path, &st) == 0) {
        struct tree_entry status = tree_entry_of(&st);

        found = content_unread(&status, content->skip);
        if (content_equal(&found, content))
            return true;
        /* Of these, the bytes were never read. */
        if (content->skip == SKIP_TOO_LARGE || content->skip == SKIP_UNREAD)
            return false;
    }
    return content_beneath(root, path, content, &found) == 0 && content_is_alike(&found, content);
}

bool status_matches(const struct tree_entry *expected, const struct stat *st)
{
    if (!expected->mode || S_ISDIR(expected->mode))
        return (expected->mode & S_IFMT) == (st->st_mode & S_IFMT);
    return expected->mode == st->st_mode && expected->inode == st->st_ino &&
           expected->size == (uint64_t)st->st_size &&
           expected->mtime_ns == timespec_ns(st->st_mtim);
}

bool dir_will_be_empty(int root, const char *path, const struct pathmap *steps)
{
    cleanup_fd int dir = open_beneath(root, path, O_PATH | O_DIRECTORY, 0);
    cleanup_strv struct strv names = { 0 };

    if (dir < 0 || dir_list(dir, "", MAX_LISTED, &names) < 0)
        return false;
    STRV_FOREACH(name, &names) {
        cleanup_free char *child = path_join(path, name);
        const struct step *step = steps ? pathmap_find(steps, child) : NULL;

        if (!path_is_cache(name) && (!step || step->want.mode))
            return false;
    }
    return true;
}

static bool is_guarded(const struct transaction *transaction, const char *path, mode_t mode)
{
    return transaction->rules && (rule_snapshot_names(transaction->rules, path, mode) ||
                                  rule_snapshot_encloses(transaction->rules, path));
}

static bool is_as_expected(const struct transaction *transaction, const struct step *step,
                           const struct stat *st)
{
    if (step->check == CHECK_NOTHING)
        return true;
    if (step->check == CHECK_STATUS)
        return status_matches(&step->status, st);
    if (S_ISDIR(step->expected.mode) && (step->expected.skip || !S_ISDIR(step->want.mode)))
        return S_ISDIR(st->st_mode);
    /* Removing what could not be saved is how the user makes way. */
    if (step->expected.skip && !st->st_mode)
        return true;
    return path_holds(transaction->root, pathmap_path(step), &step->expected);
}

/* A directory that someone has made again, or set the mode of, is left as they have it. */
static bool is_needless(const struct transaction *transaction, const struct step *step,
                        const struct stat *st)
{
    if (step->mtime_ns && step->mtime_ns != timespec_ns(st->st_mtim))
        return false;
    return path_holds(transaction->root, pathmap_path(step), &step->want) ||
           (S_ISDIR(st->st_mode) && S_ISDIR(step->want.mode) && !step->expected.skip &&
            !is_as_expected(transaction, step, st));
}

static bool is_ours(const struct stat *st)
{
    return geteuid() == 0 || st->st_uid == geteuid();
}

/* False if there is nothing to do. */
static bool examine(struct transaction *transaction, struct step *step,
                    struct objections *objections)
{
    const char *path = pathmap_path(step);
    struct stat st;

    /* Root's would give its power to whoever wrote the bytes. */
    if (geteuid() == 0 && S_ISREG(step->want.mode))
        step->want.mode &= ~(S_ISUID | S_ISGID);

    int r = status_beneath(transaction->root, path, &st);
    bool stays_dir = S_ISDIR(st.st_mode) && S_ISDIR(step->want.mode);
    if (is_guarded(transaction, path, step->want.mode) || is_guarded(transaction, path, st.st_mode))
        mention(&objections->guarded, path,
                rule_snapshot_links_to(transaction->rules, path)
                    ? "while git's settings or a protected symlink lead to it"
                    : NULL);
    else if (r < 0)
        mention(&objections->denied, path, strerror(-r));
    else if (is_needless(transaction, step, &st))
        return false;
    else if (stays_dir && !is_ours(&st))
        mention(&objections->denied, path, "another user's");

    step->is_conflict = !step->want.skip && !is_as_expected(transaction, step, &st);
    step->found = st.st_mode;
    step->status = tree_entry_of(&st);
    return true;
}

/* A file that is open is left however it has changed, as a log does all the time. */
static int leave_out(struct transaction *transaction, struct transaction_result *result,
                     struct objections *objections)
{
    cleanup_mentions struct mentions paths = { 0 };

    steps_leave_out(transaction, &result->left);
    for (struct step *step = pathmap_first(&transaction->steps), *next; step; step = next) {
        const char **why = pathmap_find(&result->left, pathmap_path(step));

        next = pathmap_next(step);
        if (step->is_conflict && !step->is_open_on_host)
            mention(&objections->conflicts, pathmap_path(step), NULL);
        if (why && !step->may_leave)
            mention(&paths, pathmap_path(step), *why);
        if (why)
            pathmap_remove(&transaction->steps, step);
    }
    if (!paths.count || transaction->may_leave)
        return 0;
    return fail(
        &result->error, -EBUSY,
        "these paths cannot be replaced without loss: %s. Close or move them. With --force, "
        "`codecell branch apply` renames a file that it cannot save",
        mentions_text(&paths));
}

/* Deepest first, since a directory that stays keeps those above it. */
static void spare_occupied_dirs(struct transaction *transaction, struct pathmap *left,
                                struct objections *objections)
{
    for (struct step *step = pathmap_last(&transaction->steps), *previous; step; step = previous) {
        const char *path = pathmap_path(step);

        previous = pathmap_previous(step);
        if (!S_ISDIR(step->found) || S_ISDIR(step->want.mode) ||
            dir_will_be_empty(transaction->root, path, &transaction->steps))
            continue;
        if (step->want.mode && pathmap_from(left, path) != pathmap_beyond(left, path)) {
            *pathmap_put(const char *, left, path) = "a directory that holds what is left";
            pathmap_remove(&transaction->steps, step);
        } else if (step->want.mode) {
            mention(&objections->conflicts, path, "a directory with other files in it");
        } else {
            mention(&objections->kept, path, NULL);
            pathmap_remove(&transaction->steps, step);
        }
    }
}

static void leave_what_has_no_directory(struct transaction *transaction, struct pathmap *left)
{
    for (struct step *step = pathmap_first(&transaction->steps), *next; step; step = next) {
        const char **above = pathmap_above(left, pathmap_path(step));

        next = pathmap_next(step);
        if (above && !step->found) {
            *pathmap_put(const char *, left, pathmap_path(step)) = *above;
            pathmap_remove(&transaction->steps, step);
        }
    }
}

/* Adds a step for a parent that is missing, or that must be made writable for a while. */
static void provide_parent(struct transaction *transaction, const struct step *step,
                           struct objections *objections)
{
    cleanup_free char *path = path_parent(pathmap_path(step));
    const struct step *parent = pathmap_find(&transaction->steps, path);
    struct stat st;

    if (!*path)
        return;
    if (parent) {
        if (step->want.mode && !S_ISDIR(parent->want.mode))
            mention(&objections->conflicts, path, "not a directory");
        return;
    }
    if (status_beneath(transaction->root, path, &st) < 0 || (st.st_mode && !S_ISDIR(st.st_mode)))
        mention(&objections->conflicts, path, "not a directory");
    else if (!st.st_mode || ((st.st_mode & S_IRWXU) != S_IRWXU && st.st_uid == geteuid()))
        *pathmap_put(struct step, &transaction->steps, path) = (struct step){
            .want.mode = st.st_mode ?: NEW_PARENT_MODE,
            .status.mode = st.st_mode,
            .found = st.st_mode,
        };
}

static size_t anchor_len(const struct transaction *transaction, const struct step *step)
{
    cleanup_free char *path = path_parent(pathmap_path(step));
    const struct step *parent = pathmap_find(&transaction->steps, path);

    return !parent || (S_ISDIR(parent->found) && S_ISDIR(parent->want.mode)) ? strlen(path)
                                                                             : parent->anchor_len;
}

static void count(const struct step *step, struct transaction_result *result)
{
    bool was_file = step->found && !S_ISDIR(step->found);
    bool is_file = step->want.mode && !S_ISDIR(step->want.mode);

    result->created += is_file && !was_file;
    result->modified += is_file && was_file;
    result->deleted += was_file && !is_file;
    if (was_file || is_file)
        result->files.items[result->files.count++] = (struct change){
            xstrdup(pathmap_path(step)),
            !is_file   ? CHANGE_DELETED
            : was_file ? CHANGE_MODIFIED
                       : CHANGE_CREATED,
            is_file ? step->want.size : 0,
        };
}

static int object(struct objections *objections, struct error *err)
{
    if (objections->guarded.count)
        return fail(err, -EPERM, "these paths are protected or hidden: %s",
                    mentions_text(&objections->guarded));
    if (objections->conflicts.count)
        return fail(err, -EEXIST, "these paths have been edited since: %s",
                    mentions_text(&objections->conflicts));
    if (objections->denied.count)
        return fail(err, -EACCES, "these paths cannot be changed: %s",
                    mentions_text(&objections->denied));
    return 0;
}

int transaction_plan(struct transaction *transaction, struct transaction_result *result)
{
    cleanup(objections_done) struct objections objections = { 0 };
    size_t number = 0;

    for (struct step *step = pathmap_first(&transaction->steps), *next; step; step = next) {
        next = pathmap_next(step);
        if (!path_is_plain(pathmap_path(step)))
            mention(&objections.denied, pathmap_path(step), "not a path within the workspace");
        else if (!examine(transaction, step, &objections))
            pathmap_remove(&transaction->steps, step);
    }
    int r = leave_out(transaction, result, &objections);
    result->status = object(&objections, &result->error) ?: r;
    if (result->status < 0)
        return result->status;

    spare_occupied_dirs(transaction, &result->left, &objections);
    leave_what_has_no_directory(transaction, &result->left);
    PATHMAP_FOREACH_REVERSE(const struct step, step, &transaction->steps)
        provide_parent(transaction, step, &objections);
    result->files.items = xcalloc(transaction->steps.count + 1, sizeof *result->files.items);
    PATHMAP_FOREACH(struct step, step, &transaction->steps) {
        step->anchor_len = anchor_len(transaction, step);
        step->number = number++;
        count(step, result);
    }
    if (objections.kept.count)
        strv_addf(&result->notices, "These directories stay, as they hold other files: %s.",
                  mentions_text(&objections.kept));
    result->status = object(&objections, &result->error);
    return result->status;
}
