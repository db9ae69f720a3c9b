#include "history/revert.h"

#include "base/beneath.h"
#include "base/open_files.h"
#include "history/work_git.h"

#include <bsd/string.h>
#include <math.h>

static int open_saved(void *data, const struct step *step, struct error *err)
{
    return object_store_open_blob(&((struct work *)data)->worker->store, &step->want, err);
}

static int begin(struct work *work, step_source_fn *open_source)
{
    work->transaction.open_source = open_source;
    work->transaction.data = work;
    return transaction_begin(&work->transaction, work->worker->dir, work->err);
}

/* Saves what is at the steps' paths, and notes where it cannot. */
static void snapshot_steps(struct work *work, bool trusts_stamps)
{
    struct history_worker *worker = work->worker;
    struct snapshot snapshot = worker_snapshot(worker, work->job);

    if (!worker->is_scanned)
        worker_scan(worker, work->job);
    snapshot_paths(&snapshot, &work->transaction.steps, trusts_stamps);
    backlog_read_paths(&worker->backlog, &work->transaction.steps);
    PATHMAP_FOREACH(struct step, step, &work->transaction.steps)
        step->unsaved = shared_cache_why_skipped(&worker->shared, pathmap_path(step));
}

/* Begins an entry, once all that the steps replace is safely in the object store. */
static int begin_recording(struct work *work, struct entry *entry)
{
    if (!work->worker->is_open)
        return work_fail_to_write(work);
    snapshot_steps(work, true);
    stat_cache_begin_run(&work->worker->cache, entry, SERIAL_NOBODY);
    return work_flush(work);
}

static void end_recording(struct work *work, struct entry *entry)
{
    struct transaction_result *result = &work->answer->result;
    struct history_worker *worker = work->worker;

    snapshot_steps(work, true);
    worker_end_run(worker, stat_cache_find_run(&worker->cache, entry->name), entry);

    bool has_entry = worker->has_unwritten_entries;
    if (!worker_flush(worker, work->job))
        strv_addf(&result->notices, "This cannot be undone, as the history cannot be written: %s.",
                  work->job->problem.text);
    else if (has_entry)
        strlcpy(result->id, entry->name, sizeof result->id);
    if (entry->unsaved > work->transaction.kept.count)
        strv_addf(&result->notices, "%zu of these paths could not be saved, and cannot be undone.",
                  entry->unsaved - work->transaction.kept.count);
}

static int commit(struct work *work, const char *title)
{
    struct transaction *transaction = &work->transaction;
    struct transaction_result *result = &work->answer->result;
    struct entry entry = { ENTRY_TRANSACTION, "h", wall_clock_us() };

    if (work->worker->is_open)
        snapshot_steps(work, false);

    int r = transaction_plan(transaction, result);
    if (r < 0 || (transaction->steps.count == 0 && !work->git_verb))
        return r;

    random_id(entry.name + 1, TRANSACTION_ID_SIZE - 1);
    entry_set_title(&entry, title);
    if (work->worker->git && (r = begin_recording(work, &entry)) < 0) {
        if (transaction->may_leave)
            return r;
        if (!transaction->is_forced && (result->modified || result->deleted))
            return fail(work->err, r,
                        "%s. With --force, `codecell branch apply` goes on without it",
                        work->err->text);
        strv_addf(&result->notices, "This cannot be undone, as %s.", work->err->text);
    }
    if (!work->worker->git && (result->modified || result->deleted))
        strv_add(&result->notices, "This cannot be undone, as no history is kept.");
    r = transaction->steps.count ? transaction_commit(transaction, work->err) : 0;
    r = r ?: work_git_follow(work, &entry);
    if (work->worker->is_open)
        end_recording(work, &entry);
    if (transaction->kept.count)
        strv_addf(
            &result->notices,
            "What was in the way could not be saved, or was in use, so it has been renamed: %s.",
            mentions_text(&transaction->kept));
    return r;
}

static void add_step(struct work *work, const char *path, const struct content *from,
                     const struct content *to)
{
    struct step *step = pathmap_put(struct step, &work->transaction.steps, path);

    *step = (struct step){ .want = *to, .check = CHECK_CONTENT, .expected = *from };
    /* Bytes that have lost their room are there until the next pruning. */
    if (to->skip == SKIP_NO_ROOM && !S_ISDIR(to->mode) &&
        object_store_has(&work->worker->store, &to->oid))
        step->want.skip = SKIP_NONE;
    work->transaction.may_leave = true;
}

static void warn_of_mappings(struct work *work)
{
    cleanup_free char *root = realpath(fd_path(work->worker->root).text, NULL);
    cleanup_pathmap struct pathmap files = { 0 };
    cleanup_mentions struct mentions paths = { 0 };

    if (root)
        open_files_list(root, &files);
    PATHMAP_FOREACH(const struct open_file, file, &files)
        if (file->by_host & USE_MAPS_OLD &&
            pathmap_find(&work->transaction.steps, pathmap_path(file)))
            mention(&paths, pathmap_path(file), NULL);
    if (paths.count)
        strv_addf(
            &work->answer->result.notices,
            "A program still has the removed files mapped, so what came back may lack its last "
            "writes, and will not get its next: %s.",
            mentions_text(&paths));
}

static int refuse_as_all_is_left(struct work *work)
{
    cleanup_mentions struct mentions paths = { 0 };

    PATHMAP_FOREACH(const char *, why, &work->answer->result.left)
        mention(&paths, pathmap_path(why), *why);
    return fail(work->err, -ENODATA, "these paths are in use or were not saved: %s",
                mentions_text(&paths));
}

/* The directories that it lay in come back with it, and what they hid stays unknown. */
static void add_undoing(struct work *work, const struct delta *delta)
{
    add_step(work, pathmap_path(delta), &delta->after, &delta->before);
    for (const struct delta *above = delta;
         (above = pathmap_above(&work->deltas, pathmap_path(above)));)
        if (S_ISDIR(above->before.mode) && (above->before.skip || !S_ISDIR(above->after.mode)))
            add_step(work, pathmap_path(above), &above->after, &above->before);
}

int revert_run(struct work *work)
{
    const char *path = work->request->path;
    cleanup_mentions struct mentions guarded = { 0 };

    int r = work_load_run(work) ?: begin(work, open_saved) ?: work_git_check_undo(work);
    if (r < 0)
        return r;
    PATHMAP_FOREACH(const struct delta, delta, &work->deltas) {
        if (!work_selects(work, pathmap_path(delta)))
            continue;
        if (delta->after.skip != SKIP_EXCLUDED)
            add_undoing(work, delta);
        else if (!path_holds(work->worker->root, pathmap_path(delta), &delta->before))
            mention(&guarded, pathmap_path(delta), NULL);
    }
    if (guarded.count)
        strv_addf(&work->answer->result.notices,
                  "These appeared during the run, and stay, as they are protected or hidden: %s. "
                  "The user can remove them.",
                  mentions_text(&guarded));

    cleanup_free char *title = xasprintf("undo %s %s", work->entry->name, path ?: "");
    r = commit(work, title);
    if (r == 0 && work->answer->result.left.count && !work->transaction.steps.count &&
        !work->git_verb)
        return refuse_as_all_is_left(work);
    if (r == 0)
        warn_of_mappings(work);
    if (r == -EEXIST || r == -EPERM)
        fail(work->err, r, "%s. %sOther paths of the run can be undone one by one", work->err->text,
             r == -EEXIST ? "If later runs did that, undo those first. " : "");
    return r;
}

static void add_restoring(struct work *work, const char *path)
{
    const struct pathmap *paths = &work->worker->cache.paths;
    const struct delta *saved = pathmap_find(&work->deltas, path);
    const struct content *then = saved ? &saved->after : &(struct content){ 0 };
    const struct content *now = &stat_cache_get(&work->worker->cache, path)->content;

    if (content_is_alike(then, now))
        return;

    const struct delta *then_above = pathmap_above(&work->deltas, path);
    const struct stat_cache_entry *now_above = pathmap_above(paths, path);
    if ((then_above && S_ISDIR(then_above->after.mode) && then_above->after.skip) ||
        (now_above && S_ISDIR(now_above->content.mode) && now_above->content.skip) ||
        then->skip == SKIP_EXCLUDED || now->skip == SKIP_EXCLUDED ||
        scope_of(work->job->rules, path, then->mode) != SCOPE_INSIDE)
        return;
    add_step(work, path, now, then);
}

int revert_to_checkpoint(struct work *work)
{
    int r = work_load_checkpoint(work) ?: begin(work, open_saved);
    if (r < 0)
        return r;

    worker_scan(work->worker, work->job);
    if (!worker_read_backlog(work->worker, work->job, URGENCY_THROTTLED, INFINITY))
        return work_fail_to_write(work);
    PATHMAP_FOREACH(const struct delta, saved, &work->deltas)
        add_restoring(work, pathmap_path(saved));
    PATHMAP_FOREACH(const struct stat_cache_entry, cached, &work->worker->cache.paths)
        if (!pathmap_find(&work->deltas, pathmap_path(cached)))
            add_restoring(work, pathmap_path(cached));
    if (work->request->action == HISTORY_CHECK_RESTORE)
        return transaction_plan(&work->transaction, &work->answer->result) ?: work_flush(work);

    cleanup_free char *title = xasprintf("restore %s", work->entry->name);
    return commit(work, title);
}

static int refuse_source(const char *path, int r, struct error *err)
{
    cleanup_mentions struct mentions name = { 0 };

    mention(&name, path, NULL);
    return fail(err, r, "cannot read the new %s: %s", mentions_text(&name), strerror(-r));
}

static int open_given(void *data, const struct step *step, struct error *err)
{
    const struct work *work = data;
    struct stat st;

    int fd = open_bytes_beneath(work->request->source_dir, pathmap_path(step), &st);
    return fd < 0 ? refuse_source(pathmap_path(step), fd, err) : fd;
}

static int add_edit(struct work *work, const struct edit *edit)
{
    const struct history_request *request = work->request;
    struct content want = { .mode = edit->mode };

    if (edit->mode && !S_ISDIR(edit->mode)) {
        int r = content_beneath(request->source_dir, edit->path, NULL, &want);

        if (r == 0 && (want.mode & S_IFMT) != (edit->mode & S_IFMT))
            r = -ENOENT;
        if (r == 0 && !is_file_or_link(want.mode))
            r = -ENOTSUP;
        if (r < 0)
            return refuse_source(edit->path, r, work->err);
        want.mode = S_ISLNK(edit->mode) ? S_IFLNK | ACCESSPERMS : edit->mode;
    }
    *pathmap_put(struct step, &work->transaction.steps, edit->path) = (struct step){
        .want = want,
        .check = request->force ? CHECK_NOTHING : CHECK_STATUS,
        .status = edit->expected,
        .may_leave = edit->is_ignored,
    };
    return 0;
}

int apply_edits(struct work *work)
{
    const struct history_request *request = work->request;
    int r = begin(work, open_given);

    work->transaction.is_forced = request->force;
    work->git_verb = work->job->applies_git ? GITSYNC_APPLY : 0;
    for (size_t i = 0; r == 0 && i < request->edits.count; i++)
        r = add_edit(work, &request->edits.items[i]);
    return r ?: commit(work, request->name);
}
