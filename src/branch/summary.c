#include "branch/summary.h"

#include "base/beneath.h"
#include "base/path.h"
#include "base/schema.h"
#include "base/utf8.h"
#include "branch/review.h"
#include "changeset/diff.h"

#include <errno.h>

/* An error has room for this much of a list of paths, at up to four bytes a character. */
#define ERROR_PATH_CHARS 180

static char *join_paths(const struct strv *paths, size_t max_chars)
{
    cleanup_buf struct buf text = { 0 };
    size_t shown = 0;

    for (size_t chars = 0; shown < paths->len; shown++) {
        cleanup_buf struct buf path = { 0 };

        utf8_add_printable(&path, paths->items[shown], strlen(paths->items[shown]));
        chars += utf8_count(path.data, path.len) + strlen(", ");
        if (chars > max_chars && shown > 0)
            break;

        size_t len = utf8_prefix(path.data, path.len, max_chars);
        buf_printf(&text, "%s%.*s%s", shown ? ", " : "", (int)len, path.data,
                   len < path.len ? "..." : "");
    }
    if (shown < paths->len)
        buf_printf(&text, " and %zu more", paths->len - shown);
    return buf_take(&text);
}

static void add_notice(struct branch_job *job, const char *words, const struct strv *paths)
{
    if (paths->len == 0)
        return;

    cleanup_free char *joined = join_paths(paths, job->request.max_chars / 20);
    strv_addf(&job->outcome.notices, "%s: %s.", words, joined);
}

static void add_counts(struct buf *text, const struct branch_summary *branch)
{
    if (branch->is_unreadable)
        buf_add_str(text, "cannot be read (diff says why)");
    else if (branch->created || branch->modified || branch->deleted)
        buf_printf(text, "%zu created, %zu modified, %zu deleted", branch->created,
                   branch->modified, branch->deleted);
    else
        buf_add_str(text, "no files changed");
}

void summarise_list(struct branch_outcome *outcome)
{
    struct buf text = { 0 };

    for (size_t i = 0; i < outcome->count; i++) {
        const struct branch_summary *branch = &outcome->branches[i];

        buf_printf(&text, "%s%s: ", i ? "\n" : "", branch->name);
        add_counts(&text, branch);
        if (branch->conflicts)
            buf_printf(&text, ", %zu in conflict", branch->conflicts);
        if (branch->is_busy)
            buf_add_str(&text, "; a run is going");
    }
    if (outcome->count == 0)
        buf_add_str(&text, "There are no branches.");
    outcome->headline = buf_take(&text);
}

static void set_headline(struct branch_job *job, const char *words)
{
    struct branch_outcome *outcome = &job->outcome;
    cleanup_free char *only = utf8_printable(job->only);
    struct buf text = { 0 };

    buf_printf(&text, "%s %s%s%.200s: ", words, outcome->branches->name, *only ? ", in " : "",
               only);
    add_counts(&text, outcome->branches);
    buf_add_char(&text, '.');
    outcome->headline = buf_take(&text);
}

static struct diff_side read_side(const struct diff *diff, int root, const char *path,
                                  struct buf *bytes)
{
    struct stat st, top;

    if (status_beneath(root, path, &st) < 0 || !is_file_or_link(st.st_mode))
        return (struct diff_side){ 0 };

    bool is_read = !diff_is_full(diff) && st.st_size <= (off_t)DIFF_MAX_FILE &&
                   fstat(root, &top) == 0 && sandbox_may_read(&st, top.st_uid) &&
                   read_bytes_beneath(root, path, st.st_mode, DIFF_MAX_FILE, bytes) == 0;
    return (struct diff_side){
        .mode = st.st_mode & (S_IFMT | ACCESSPERMS),
        .bytes = is_read ? buf_str(bytes) : NULL,
        .len = is_read ? bytes->len : (size_t)st.st_size,
    };
}

/* Asking for an ignored path shows it. */
static bool is_shown(const struct branch_job *job, const struct edit *edit)
{
    return !edit->is_ignored || streq(edit->path, job->only) ||
           (ignore_dir_len(job->ignore, edit->path) ?: SIZE_MAX) <= strlen(job->only);
}

static void note_ignored(struct branch_job *job)
{
    const struct edits *edits = &job->proposal.edits;
    cleanup_pathmap struct pathmap counts = { 0 };
    cleanup_strv struct strv paths = { 0 };

    for (const struct edit *edit = edits->items; edit < edits->items + edits->count; edit++) {
        if (is_shown(job, edit) ||
            !(is_file_or_link(edit->mode) || is_file_or_link(edit->expected.mode)))
            continue;

        cleanup_free char *top =
            xstrndup(edit->path, ignore_dir_len(job->ignore, edit->path) ?: SIZE_MAX);
        *pathmap_put(size_t, &counts, top) += !streq(top, edit->path);
    }
    PATHMAP_FOREACH(size_t, count, &counts)
        strv_addf(&paths, *count ? "%s/ (%zu)" : "%s", pathmap_path(count), *count);
    add_notice(job, "Ignored by git, so applied too but shown only in a diff of their own path",
               &paths);
}

static char *render_diff(const struct branch_job *job, size_t max_chars, struct buf *shown)
{
    const struct edits *edits = &job->proposal.edits;
    struct diff diff = { max_chars, .has_whole_lines = job->request.by_person };

    for (size_t i = 0; i < edits->count; i++) {
        const char *path = edits->items[i].path;
        cleanup_buf struct buf old = { 0 }, new = { 0 };
        struct diff_side before = { 0 }, after = { 0 };

        if (is_shown(job, &edits->items[i])) {
            before = read_side(&diff, job->root, path, &old);
            after = read_side(&diff, job->dir.files, path, &new);
        }
        if (job->request.by_person)
            review_add(shown, &job->dir, &edits->items[i], after.bytes ? &new : NULL);
        if (before.mode || after.mode)
            diff_add(&diff, path, &before, &after);
    }
    return diff_finish(&diff, job->request.by_person ? "To see the rest, give --path."
                                                     : "To see the rest, pass `path`.");
}

/* A diff shows a directory only through the files in it. */
static void note_empty_dirs(struct branch_job *job)
{
    const struct edits *edits = &job->proposal.edits;
    cleanup_strv struct strv created = { 0 }, deleted = { 0 };

    for (size_t i = 0; i < edits->count; i++) {
        const struct edit *edit = &edits->items[i];

        if (!is_shown(job, edit) || (i + 1 < edits->count && path_within(edit[1].path, edit->path)))
            continue;
        if (S_ISDIR(edit->mode))
            strv_add(&created, edit->path);
        else if (S_ISDIR(edit->expected.mode))
            strv_add(&deleted, edit->path);
    }
    add_notice(job, "Empty directories created", &created);
    add_notice(job, "Empty directories deleted", &deleted);
}

void summarise_diff(struct branch_job *job, struct buf *shown)
{
    struct branch_outcome *outcome = &job->outcome;
    const struct proposal *proposal = &job->proposal;

    set_headline(job, "Branch");
    add_notice(job, "In conflict, having changed in the workspace too", &proposal->conflicts);
    add_notice(job, "Protected, so neither shown nor ever applied", &proposal->guarded);
    add_notice(job, "FIFOs and sockets, which are never applied", &proposal->special);
    add_notice(job, "Changes in git, which an apply makes where the user has made none",
               &(struct strv){ job->git_changes.items, MAX(job->git_changes.len, 1) - 1 });
    note_ignored(job);
    add_notice(job,
               "Ignored by git and changed in the workspace too, whose version will stay unless "
               "you force it",
               &proposal->ignored_conflicts);
    note_empty_dirs(job);

    size_t used = strlen(outcome->headline) + 1;
    STRV_FOREACH(notice, &outcome->notices)
        used += utf8_count(notice, strlen(notice)) + 1;
    outcome->diff =
        render_diff(job, job->request.max_chars - MIN(used, job->request.max_chars), shown);
}

void summarise_apply(struct branch_job *job)
{
    set_headline(job, "Applied branch");
    if (*job->only)
        strv_add(&job->outcome.notices,
                 "The rest stays in the branch. An undo does not put these changes back in it.");
    add_notice(
        job,
        job->request.force
            ? "Overwritten, though git ignores them and they had changed in the workspace too"
            : "Kept as the workspace has them, since both changed them and git ignores them",
        &job->proposal.ignored_conflicts);
    add_notice(job,
               "Kept as the workspace has them, since git ignores them and they are in use or too "
               "large to save",
               &job->left);
    add_notice(job, "Left out, because they are protected", &job->proposal.guarded);
    add_notice(job, "Left out, because they are FIFOs or sockets", &job->proposal.special);
    add_notice(job, "Overwritten, though they had changed in the workspace too",
               &job->proposal.conflicts);
}

int refuse_obstacles(const struct branch_job *job, struct error *err)
{
    const struct branch_request *request = &job->request;
    const struct proposal *proposal = &job->proposal;

    if (*job->only && !proposal->edits.count && !proposal->guarded.len)
        return fail(err, -ESRCH,
                    "the branch %s has changed nothing in %s. Its diff names what it has",
                    request->name, quoted(job->only).text);
    if (proposal->has_guarded_source && !request->by_person) {
        cleanup_free char *paths = join_paths(&proposal->guarded, ERROR_PATH_CHARS);

        return fail(err, -EPERM,
                    "the branch %s changes protected paths: %s. Remove them in a run on the "
                    "branch, and apply it again",
                    request->name, paths);
    }
    if (proposal->conflicts.len && !request->force) {
        cleanup_free char *paths = join_paths(&proposal->conflicts, ERROR_PATH_CHARS);

        return fail(err, -EEXIST,
                    "the branch %s is in conflict with the workspace, as both have changed %s. %s",
                    request->name, paths,
                    request->by_person
                        ? "Pass --force to overwrite the workspace's changes"
                        : "Make the change again on a new branch, and discard this one");
    }
    return 0;
}
