#include "history/work_git.h"

#include "base/fd.h"
#include "base/path.h"

static int open_state(const struct work *work)
{
    cleanup_free char *path = path_join(work->worker->dir, GITSYNC_DIR);

    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

void work_git_load(struct work *work)
{
    cleanup_fd int state = open_state(work);

    gitsync_record_read(state, work->entry->name, &work->git);
    work->git_is_postponed = gitsync_record_is_postponed(state, work->entry->name);
}

void work_git_describe(struct work *work, const char *words, const struct gitsync_changes *changes)
{
    cleanup_mentions struct mentions moves = { 0 };

    if (changes->index.count)
        mention(&moves, "the index", NULL);
    PATHMAP_FOREACH(const struct git_change, change, &changes->refs) {
        cleanup_free char *move = gitsync_move_text(change);

        if (!git_values_equal(change->old, change->new))
            mention(&moves, move, NULL);
    }
    if (moves.count)
        strv_addf(&work->answer->result.notices, "%s: %s.", words, mentions_text(&moves));
}

static int ask(struct work *work, enum gitsync_verb verb, const char *id)
{
    cleanup_strv struct strv request = { 0 };

    if (!work->job->git_request.len)
        return fail(work->err, -ENOENT,
                    "the repository is gone, or this profile lets code write to .git itself");
    strv_addf(&request, "%c%c", FIELD_VERB, verb);
    gitsync_request_add(&request, FIELD_ENTRY, id);
    gitsync_request_add(&request, FIELD_UNDONE, work->entry ? work->entry->name : "");
    strv_add_all(&request, &work->job->git_request);
    return gitsync_request_run(&request, work->err);
}

int work_git_check_undo(struct work *work)
{
    if (!work->request->path && work->git_is_postponed)
        return fail(work->err, -EAGAIN,
                    "the run's changes in git have not reached the repository yet. Once no lock "
                    "of git's is in the way, run any code, and then undo it. Its files alone can "
                    "be undone now, by `path`");
    if (work->request->path || (!work->git.refs.count && !work->git.index.count))
        return 0;

    int r = ask(work, GITSYNC_CHECK_UNDO, work->entry->name);
    if (r < 0)
        return fail(work->err, r,
                    "what the run did in git cannot be undone, as %s. Its files alone can be, by "
                    "`path`",
                    work->err->text);
    work->git_verb = GITSYNC_UNDO;
    return 0;
}

int work_git_follow(struct work *work, struct entry *entry)
{
    cleanup(gitsync_report_done) struct gitsync_report report = { 0 };
    cleanup(gitsync_changes_done) struct gitsync_changes made = { 0 };

    if (!work->git_verb)
        return 0;

    int r = ask(work, work->git_verb, entry->name);
    cleanup_fd int state = open_state(work);
    gitsync_report_take(state, entry->name, &report);
    gitsync_record_read(state, entry->name, &made);
    entry->flags |= report.has_record ? ENTRY_GIT : 0;
    work_git_describe(work, "In git this moved", &made);
    strv_add_all(&work->answer->result.notices, &report.warnings);
    if (r < 0)
        fail(work->err, r, "the files have been changed, but not git, as %s. Try again for that",
             work->err->text);
    return r;
}
