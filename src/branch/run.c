/* Follows what code does to a branch's files: notes the base of each change as it is made, and
 * turns changes to an overlay's upper directory into changes to what the code saw. */
#include "base/beneath.h"
#include "base/clock.h"
#include "base/path.h"
#include "base/utf8.h"
#include "branch/bases.h"
#include "branch/internal.h"
#include "branch/locks.h"
#include "branch/overlay.h"
#include "changeset/scope.h"

/* Removed entries are looked up on the loop. Past this many, their count is a lower bound. */
#define MAX_REMOVED 2000
#define MAX_PLANTED 5

struct branch_run {
    struct branch *branch;
    LIST_ENTRY(branch_run) link;
    int64_t began;
    struct changes *changes;
    struct strv covers; /* paths at which the branch may have removed what the workspace has */
    size_t covers_omitted;
    struct strv planted;
};

static void note_cover(struct branch *branch, const char *path)
{
    struct branch_run *run;

    LIST_FOREACH(run, &branch->runs, link) {
        if (run->covers.len < MAX_REMOVED)
            strv_add(&run->covers, path);
        else
            run->covers_omitted++;
    }
}

static int64_t parents_moved_at(const struct branch *branch, const char *path)
{
    cleanup_free char *parent = path_parent(path);
    struct stat st;

    if (!*parent || status_beneath(workspace_fd(branch->branches), parent, &st) < 0)
        return 0;

    int64_t above = parents_moved_at(branch, parent);
    return MAX(dir_moved_at(&st), above);
}

/* Without a base, as on a full disk, whatever is newer than the branch counts as a conflict. */
static void add_base(struct branch *branch, const char *path, const struct stat *original)
{
    const struct branch_dir *dir = &branch->dir;
    struct base base = { .since = branch_dir_busy_since(dir), .noted = (int64_t)wall_clock_us() };
    struct base above;

    if (base_find_above(dir->bases, path, &above))
        base.since = MIN(base.since, above.since);
    if (is_file_or_link(original->st_mode) &&
        MAX(timespec_us(original->st_ctim), parents_moved_at(branch, path)) > base.since) {
        base.stamp = STAMP_STALE;
    } else {
        base.stamp = base_stamp(original);
        base.digest = base_digest(workspace_fd(branch->branches), path, original);
    }
    base_add(dir->bases, path, &base);
}

static void note_upper_entry(struct branch *branch, const char *path, mode_t mode)
{
    const struct branch_dir *dir = &branch->dir;
    struct stat original;
    struct base base;

    if (S_ISDIR(mode) && !overlay_is_opaque(dir->files, path))
        return;

    bool has_base = base_find(dir->bases, path, &base);
    if ((has_base && LIST_EMPTY(&branch->runs)) ||
        status_beneath(workspace_fd(branch->branches), path, &original) < 0)
        return;
    if (!has_base)
        add_base(branch, path, &original);
    if (S_ISDIR(original.st_mode) || (original.st_mode && !is_file_or_link(mode)))
        note_cover(branch, path);
}

/* Once neither side has it, nothing that is done there later builds on the old base. */
static void note_upper_entry_gone(struct branch *branch, const char *path)
{
    struct stat upper, original;

    if (status_beneath(branch->dir.files, path, &upper) == 0 && !upper.st_mode &&
        status_beneath(workspace_fd(branch->branches), path, &original) == 0 && !original.st_mode)
        base_forget(branch->dir.bases, path);
}

static void note_if_planted(struct branch *branch, const char *path, mode_t mode)
{
    struct branch_run *run;

    if (LIST_EMPTY(&branch->runs) || !branch_rules_match(&branch->rules, path, mode))
        return;
    LIST_FOREACH(run, &branch->runs, link)
        if (run->planted.len < MAX_PLANTED)
            strv_add_once(&run->planted, path);
}

void branch_note_change(struct tree_listener *listener, const char *path,
                        const struct tree_entry *before, const struct tree_entry *after)
{
    struct branch *branch = container_of(listener, struct branch, listener);

    if ((before && after) || path_is_cache(path))
        return;
    if (after)
        note_if_planted(branch, path, after->mode);
    if (branch->dir.kind != BRANCH_OVERLAY)
        return;
    if (after)
        note_upper_entry(branch, path, after->mode);
    else
        note_upper_entry_gone(branch, path);
}

struct branch_run *branch_begin_run(struct branch *branch)
{
    struct branch_run *run = xnew(struct branch_run);

    if (LIST_EMPTY(&branch->runs))
        branch_dir_set_busy(&branch->dir, true);
    run->branch = branch;
    run->began = (int64_t)wall_clock_us();
    run->changes = changes_begin(branch->tree, branch->branches->options.root);
    LIST_INSERT_HEAD(&branch->runs, run, link);
    tree_hold(branch->tree);
    return run;
}

/* Whether the branch had put nothing in the way of the workspace's entry when the run began. */
static bool showed_through(const struct branch_run *run, const char *path)
{
    int bases = run->branch->dir.bases;
    struct base base;

    return !(base_find(bases, path, &base) && base.noted < run->began) &&
           !(base_find_above(bases, path, &base) && base.noted < run->began);
}

/* Adds the workspace's files at or beneath `path` that the run has removed. */
static void find_removed(const struct branch_run *run, const char *path, size_t *looks_left,
                         struct strv *removed)
{
    const struct branch *branch = run->branch;
    int root = workspace_fd(branch->branches);
    cleanup_strv struct strv names = { 0 };
    struct stat original, upper;

    if (*looks_left == 0 || path_is_cache(path))
        return;
    --*looks_left;
    if (!showed_through(run, path) || status_beneath(root, path, &original) < 0)
        return;
    if (is_file_or_link(original.st_mode) && status_beneath(branch->dir.files, path, &upper) == 0 &&
        !is_file_or_link(upper.st_mode))
        strv_add(removed, path);
    if (S_ISDIR(original.st_mode))
        list_beneath(root, path, *looks_left, &names);
    STRV_FOREACH(name, &names) {
        cleanup_free char *child = path_join(path, name);

        find_removed(run, child, looks_left, removed);
    }
}

/* A file that is new to the upper directory may be a copy of the workspace's, changed or not. */
static bool correct_creation(const struct branch_run *run, struct change *change)
{
    const struct branch *branch = run->branch;
    struct stat original, upper;

    if (change->kind != CHANGE_CREATED || !showed_through(run, change->path) ||
        status_beneath(workspace_fd(branch->branches), change->path, &original) < 0 ||
        !is_file_or_link(original.st_mode))
        return true;
    change->kind = CHANGE_MODIFIED;
    return status_beneath(branch->dir.files, change->path, &upper) < 0 ||
           upper.st_mode != original.st_mode || upper.st_size != original.st_size ||
           memcmp(&upper.st_mtim, &original.st_mtim, sizeof upper.st_mtim) != 0;
}

static int compare_changes(const void *a, const void *b)
{
    return strcmp(((const struct change *)a)->path, ((const struct change *)b)->path);
}

static void add_removed(const struct branch_run *run, struct change_list *list)
{
    cleanup_strv struct strv removed = { 0 };
    size_t looks_left = MAX_REMOVED, listed = list->count;

    STRV_FOREACH(path, &run->covers)
        find_removed(run, path, &looks_left, &removed);
    strv_sort(&removed);

    list->items = xreallocarray(list->items, listed + removed.len + 1, sizeof *list->items);
    STRV_FOREACH(path, &removed)
        if (!bsearch(&(struct change){ path }, list->items, listed, sizeof *list->items,
                     compare_changes))
            list->items[list->count++] = (struct change){ xstrdup(path), CHANGE_DELETED };
    list->omitted += run->covers_omitted;
}

void branch_list_changes(const struct branch_run *run, size_t max, struct change_list *ret)
{
    size_t kept = 0;

    if (run->branch->dir.kind != BRANCH_OVERLAY) {
        changes_list(run->changes, max, ret);
        return;
    }

    changes_gather(run->changes, ret);
    add_removed(run, ret);
    for (size_t i = 0; i < ret->count; i++) {
        if (correct_creation(run, &ret->items[i]))
            ret->items[kept++] = ret->items[i];
        else
            free(ret->items[i].path);
    }
    ret->count = kept;
    changes_finish_list(run->changes, max, ret);
}

static void report_planted(const struct branch_run *run, struct strv *notices)
{
    STRV_FOREACH(path, &run->planted) {
        struct stat st;

        if (status_beneath(run->branch->dir.files, path, &st) < 0 || !st.st_mode)
            continue;

        cleanup_free char *name = utf8_printable(path);
        strv_addf(notices,
                  "%s is a protected path, so it can never be applied to the workspace. Remove it "
                  "from the branch %s before that is applied.",
                  name, run->branch->name);
    }
}

void branch_end_run(struct branch_run *run, struct strv *notices)
{
    struct branch *branch = run->branch;

    report_planted(run, notices);
    if (branch->lacks_git_objects)
        strv_add(notices, "git will not work on this branch, which is a copy of the workspace: "
                          ".git/objects was too large to copy.");
    branch->lacks_git_objects = false;
    LIST_REMOVE(run, link);
    if (LIST_EMPTY(&branch->runs))
        branch_dir_set_busy(&branch->dir, false);
    tree_release(branch->tree);
    changes_free(run->changes);
    strv_done(&run->covers);
    strv_done(&run->planted);
    free(run);
}
