#include "history/request.h"

#include "base/clock.h"
#include "base/mentions.h"
#include "changeset/diff.h"
#include "history/revert.h"
#include "history/work_git.h"

#include <bsd/string.h>
#include <math.h>

/* How long a request waits for the backlog. What it needs itself is read in any case. */
#define BACKLOG_MS 5000

static int read_side(struct work *work, const struct content *content, bool reads,
                     struct buf *bytes, struct diff_side *ret)
{
    *ret = (struct diff_side){ S_ISDIR(content->mode) ? 0 : content->mode, NULL, content->size };
    if (!reads || !content_has_blob(content))
        return 0;

    int r = object_store_read_blob(&work->worker->store, content, bytes, work->err);
    *ret = (struct diff_side){ content->mode, buf_str(bytes), bytes->len };
    return r;
}

static int diff_one(struct work *work, struct diff *diff, const struct delta *delta)
{
    cleanup_buf struct buf old = { 0 }, new = { 0 };
    struct diff_side before, after;
    bool reads = !diff_is_full(diff) && MAX(delta->before.size, delta->after.size) <= DIFF_MAX_FILE;

    int r = read_side(work, &delta->before, reads, &old, &before)
                ?: read_side(work, &delta->after, reads, &new, &after);
    if (r == 0)
        diff_add(diff, pathmap_path(delta), &before, &after);
    return r;
}

static int diff_run(struct work *work)
{
    struct diff diff = { .max_chars = work->request->max_chars };
    int r = work_load_run(work);

    /* It may have been recorded under a profile that hid less. */
    PATHMAP_FOREACH(const struct delta, delta, &work->deltas)
        if (r == 0 && work_selects(work, pathmap_path(delta)) &&
            scope_of(work->job->rules, pathmap_path(delta), 0) == SCOPE_INSIDE)
            r = diff_one(work, &diff, delta);
    if (!work->request->path)
        work_git_describe(work, "In git it moved", &work->git);
    work->answer->diff = diff_finish(&diff, "Pass `path` for one file or directory.");
    return r;
}

static void name_checkpoint(struct work *work, struct entry *entry)
{
    const struct stat_cache *cache = &work->worker->cache;
    const struct entries *entries = &work->answer->entries;
    const struct entry *taken = entries_find(entries, work->request->name, true);
    cleanup_free char *own = work_private_name(work);
    bool is_anothers = taken && *taken->title && !streq(taken->title, cache->name) &&
                       stat_cache_is_live(cache, taken->title);

    *entry = (struct entry){ ENTRY_CHECKPOINT, .time_us = wall_clock_us() };
    strlcpy(entry->title, cache->name, sizeof entry->title);
    strlcpy(entry->name,
            is_anothers || entries_find(entries, own, true) ? own : work->request->name,
            sizeof entry->name);
    if (is_anothers)
        strv_addf(&work->answer->result.notices,
                  "Another server has a checkpoint of this name too. Each restores its own; "
                  "elsewhere this one is called %s.",
                  own);
}

/* Ours, if it is stored as we left it, and we know what has changed since. */
static const struct entry *last_checkpoint(const struct work *work)
{
    const struct entry *ours = &work->worker->checkpoint;
    const struct entry *stored = entries_find(&work->answer->entries, ours->name, true);

    return work->worker->cache.changes.are_followed && stored && stored->time_us == ours->time_us &&
                   stored->unsaved == ours->unsaved
               ? stored
               : NULL;
}

static int checkpoint(struct work *work)
{
    struct history_worker *worker = work->worker;
    struct entries *entries = &work->answer->entries;
    cleanup_mentions struct mentions unsaved = { 0 };
    struct snapshot snapshot = worker_snapshot(worker, work->job);
    struct entry entry;

    int r = object_store_list(&worker->store, entries, work->err);
    if (r < 0)
        return r;
    name_checkpoint(work, &entry);
    /* First, or each file that is still unread would be queued a second time. */
    if (!worker_read_backlog(worker, work->job, URGENCY_ALL, INFINITY))
        return work_fail_to_write(work);
    /* The index has told of every name, though not of every write. */
    if (worker->is_scanned && work->job->index_is_whole)
        snapshot_known(&snapshot);
    else
        worker_scan(worker, work->job);
    if (!worker_read_backlog(worker, work->job, URGENCY_THROTTLED, INFINITY))
        return work_fail_to_write(work);
    PATHMAP_FOREACH(const struct stat_cache_entry, cached, &worker->cache.paths) {
        enum skip_reason skip = cached->content.skip;

        entry_count_one(&entry, &(struct delta){ .after = cached->content });
        if (skip && skip != SKIP_EXCLUDED)
            mention(&unsaved, pathmap_path(cached), skip_reason_text(skip));
    }
    if (unsaved.count)
        strv_addf(&work->answer->result.notices, "Not saved, so a restore leaves them alone: %s.",
                  mentions_text(&unsaved));

    object_store_add_checkpoint(&worker->store, &entry, &worker->cache.paths, last_checkpoint(work),
                                &worker->cache.changes);
    stat_cache_follow_changes(&worker->cache, true);
    worker->has_unwritten_entries = true;
    worker->checkpoint = entries->items[0] = entry;
    entries->count = 1;
    return work_flush(work);
}

/* So that entries name the bytes that there are to be had. */
static int finish_entries(struct work *work)
{
    struct history_worker *worker = work->worker;
    double deadline = now_ms() + BACKLOG_MS;

    /* Another process that has the turn is saving the same files. */
    while (worker->is_open && backlog_has(&worker->backlog, CLASS_OUTPUT) &&
           !object_store_take_turn(&worker->store) &&
           now_ms() < deadline - BACKLOG_MS + PEER_TIMEOUT_MS)
        usleep(PEER_GRACE_US / 10);
    if (worker->is_open && worker_read_backlog(worker, work->job, URGENCY_ALL, deadline)) {
        backlog_read_paths(&worker->backlog, &(struct pathmap){ 0 });
        worker->has_unwritten_entries |= backlog_update_entries(&worker->backlog);
    }
    return work_flush(work);
}

static int attempt(struct history_worker *worker, struct history_job *job)
{
    static int (*const actions[])(struct work * work) = {
        [HISTORY_LIST] = work_list,
        [HISTORY_DIFF] = diff_run,
        [HISTORY_UNDO] = revert_run,
        [HISTORY_CHECKPOINT] = checkpoint,
        [HISTORY_CHECK_RESTORE] = revert_to_checkpoint,
        [HISTORY_RESTORE] = revert_to_checkpoint,
        [HISTORY_APPLY] = apply_edits,
    };
    enum history_action action = job->request->action;
    struct work work = {
        .worker = worker,
        .job = job,
        .request = job->request,
        .answer = &job->answer,
        .err = &job->answer.result.error,
        .transaction = { worker->root, job->rules, .journal_dir = -1 },
    };

    int r = (action == HISTORY_APPLY ? 0 : finish_entries(&work)) ?: actions[action](&work);
    transaction_end(&work.transaction);
    pathmap_done(&work.deltas);
    gitsync_changes_done(&work.git);
    if (worker->is_open)
        object_store_end_reading(&worker->store);
    return r;
}

void request_run(struct history_worker *worker, struct history_job *job)
{
    int r = attempt(worker, job);

    if (r < 0 && worker->is_open && worker->store.is_damaged && worker_repair(worker, job)) {
        history_answer_done(&job->answer);
        r = attempt(worker, job);
        if (r < 0)
            fail(&job->answer.result.error, r,
                 "the history was damaged, and has been repaired as far as it can be. Now %s",
                 job->answer.result.error.text);
    }
    job->answer.result.status = r;
}

void history_answer_done(struct history_answer *answer)
{
    transaction_result_done(&answer->result);
    entries_done(&answer->entries);
    free(answer->diff);
    *answer = (struct history_answer){ 0 };
}
