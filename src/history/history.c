/* Gathers the paths that change, and hands them to the worker. */
#include "base/beneath.h"
#include "base/path.h"
#include "changeset/transaction.h"
#include "history/queue.h"

#include <bsd/string.h>

#define RETRY_MS 3000

/* Long enough for a command that only lists to have ended. */
#define FIRST_SNAPSHOT_MS 50

/* This many changes between runs are saved once they pause, and fewer by the next run. */
#define MANY_DIRTY_PATHS 32
#define DEBOUNCE_MS 1000

/* Past this, a scan finds the changes. */
#define MAX_DIRTY_PATHS 500000

#define MAX_IDLE_INTENTS_BYTES (64 * KIB)

static void on_debounced(void *data);

static bool saves_ahead(const struct history *history)
{
    return history->options.profile->workspace.mode == WORKSPACE_WRITE;
}

static void mark_dirty(struct history *history, const char *path, const struct tree_entry *after,
                       enum scope scope)
{
    if (scope == SCOPE_OUTSIDE)
        return;
    if (history->dirty_paths.count >= MAX_DIRTY_PATHS) {
        history->needs_scan = true;
        return;
    }

    struct dirty_path *dirty =
        dirty_paths_put(&history->dirty_paths, path, after, ++history->serial);
    dirty->is_excluded = scope == SCOPE_EXCLUDED;
    dirty->by_host = LIST_EMPTY(&history->recordings);
    if (history->dirty_paths.count >= MANY_DIRTY_PATHS && saves_ahead(history))
        timer_start(&history->debounce, history->loop, DEBOUNCE_MS, on_debounced, history);
}

/* For paths that the index has said nothing of. */
static void mark_all_dirty(struct history *history, const struct strv *paths)
{
    STRV_FOREACH(path, paths) {
        struct stat st;

        if (status_beneath(history->worker.root, path, &st) == 0 && st.st_mode) {
            struct tree_entry status = tree_entry_of(&st);

            mark_dirty(history, path, &status, scope_of(history->rules, path, st.st_mode));
        }
    }
}

static int refresh_rules(struct history *history, struct error *err)
{
    struct workspace *workspace = history->options.workspace;
    cleanup_strv struct strv paths = { 0 };

    if (history->rules && history->guard_generation == workspace_guard_generation(workspace))
        return 0;

    int r = workspace_check_root(workspace, err);
    if (r < 0)
        return r;

    struct rule_snapshot *old = history->rules;
    history->rules = workspace_rules(workspace);
    history->guard_generation = workspace_guard_generation(workspace);
    history->needs_scan |= !old;
    if (old) {
        rule_snapshot_subtract(old, history->rules, &paths);
        rule_snapshot_subtract(history->rules, old, &paths);
    }
    rule_snapshot_unref(old);
    mark_all_dirty(history, &paths);
    return 0;
}

static bool is_off_for_now(const struct history *history)
{
    return history->why_off ||
           (*history->problem.text && now_ms() - history->problem_at < RETRY_MS);
}

/* False if nothing can be saved just now. */
static bool can_save(struct history *history)
{
    struct error err;

    if (is_off_for_now(history))
        return false;
    if (refresh_rules(history, &err) == 0)
        return true;
    queue_note_problem(history, &err);
    return false;
}

/* Finds what the next run must wait for. */
static void note_uncaptured(struct history *history, struct history_job *job)
{
    struct timespec coarse, tick;

    clock_gettime(CLOCK_REALTIME_COARSE, &coarse);
    PATHMAP_FOREACH(const struct dirty_path, dirty, &job->dirty_paths) {
        if (dirty->is_captured || dirty->is_excluded || !is_file_or_link(dirty->status.mode) ||
            dirty->status.size > history->worker.caps.max_file)
            continue;
        job->holds_up_runs |= class_is_source(dirty->class);
        if (dirty->status.mtime_ns >= timespec_ns(coarse) &&
            dirty->status.mtime_ns <= job->seen_ns &&
            clock_getres(CLOCK_REALTIME_COARSE, &tick) == 0)
            history->racy_until = now_ms() + (double)timespec_ns(tick) / 1e6;
    }
}

/* Takes over the changes so far. Unless a run is near, they are all left to the worker. */
static struct history_job *saving_job(struct history *history, bool may_scan, bool is_for_run)
{
    struct tree *tree = workspace_tree(history->options.workspace);
    struct history_job *job = xnew(struct history_job);

    job->opens = true;
    job->holds_up_runs = job->scans = may_scan && history->needs_scan;
    job->urgency = is_for_run ? URGENCY_SOURCES : URGENCY_NONE;
    job->dirty_paths = history->dirty_paths;
    job->seen_ns = wall_clock_ns();
    job->index_is_whole = !tree_shortfall(tree);
    if (job->scans && history->index_is_fresh)
        tree_list(tree, &job->listing);
    history->index_is_fresh &= !job->scans;
    if (is_for_run)
        job->bytes =
            dirty_paths_capture(&job->dirty_paths, history->worker.root, queue_room(history));
    note_uncaptured(history, job);
    intents_add_paths(&history->intents, &job->dirty_paths);
    history->dirty_paths = (struct pathmap){ 0 };
    history->needs_scan &= !may_scan;
    timer_stop(&history->debounce);
    return job;
}

static void save_changes(struct history *history, bool is_for_run)
{
    if (can_save(history) && (history->needs_scan || history->dirty_paths.count > 0))
        queue_submit(history, saving_job(history, true, is_for_run));
}

/* False if there are none. */
static bool mark_mapped_dirty(struct history *history)
{
    cleanup_strv struct strv paths = { 0 };

    if (history->rules && history->mapped)
        mapped_list(history->mapped, &paths);
    mark_all_dirty(history, &paths);
    return paths.len;
}

static void on_synced(struct tree_waiter *sync)
{
    struct history *history = container_of(sync, struct history, sync);

    if (LIST_EMPTY(&history->recordings))
        save_changes(history, false);
}

static void on_debounced(void *data)
{
    struct history *history = data;

    if (tree_sync(workspace_tree(history->options.workspace), &history->sync))
        on_synced(&history->sync);
}

static void on_change(struct tree_listener *listener, const char *path,
                      const struct tree_entry *before, const struct tree_entry *after)
{
    struct history *history = container_of(listener, struct history, listener);
    struct recording *recording;

    /* The first scan is yet to come, and will find it. */
    if (!history->rules)
        return;

    enum scope scope = scope_of(history->rules, path, (after ?: before)->mode);
    mark_dirty(history, path, after, scope);
    LIST_FOREACH(recording, &history->recordings, link) {
        if (scope == SCOPE_INSIDE)
            recording_note(recording, &history->worker.caps, path, before, after,
                           recording_knows(recording, path) ? SKIP_NONE
                                                            : queue_why_unsaved(history, path));
        else if (history->git_is_writable)
            recording_note_outside(recording, path);
    }
}

struct history *history_new(uv_loop_t *loop, const struct history_options *options)
{
    const struct profile *profile = options->profile;
    struct tree *tree = workspace_tree(options->workspace);
    struct history *history = xnew(struct history);
    struct history_worker *worker = &history->worker;

    history->loop = loop;
    history->options = *options;
    history->git_is_writable = workspace_git_is_writable(profile);
    history->sync.on_current = on_synced;
    TAILQ_INIT(&history->jobs);
    TAILQ_INIT(&history->waiters);
    worker->dir = xstrdup(options->dir);
    worker->git = profile->workspace.history ? path_find_program("git", options->root) : NULL;
    worker->root = fcntl(tree_root_fd(tree), F_DUPFD_CLOEXEC, 0);
    worker->caps = (struct caps){ profile->history.max_file, profile->history.max_total,
                                  profile->history.max_days };
    pthread_mutex_init(&worker->shared.mutex, NULL);
    history->intents.file = -1;
    overlap_init(&history->overlap, options->dir);

    if (!profile->workspace.history)
        history->why_off = "the profile turns workspace.history off";
    else if (!worker->git)
        history->why_off = "the history needs git, which is not on PATH; install it and restart";

    if (transaction_has_journal(options->dir)) {
        struct history_job *job = xnew(struct history_job);

        job->recovers = true;
        queue_submit(history, job);
    }
    if (history->why_off)
        return history;
    history->mapped = mapped_new(loop, options->root);
    history->listener.on_change = on_change;
    tree_listen(tree, &history->listener);
    history->index_is_fresh = saves_ahead(history);
    if (saves_ahead(history))
        timer_start(&history->debounce, loop, FIRST_SNAPSHOT_MS, on_debounced, history);
    return history;
}

void history_free(struct history *history)
{
    cleanup_strv struct strv unheard = { 0 };

    if (!history)
        return;
    while (!LIST_EMPTY(&history->recordings))
        history_end_run(LIST_FIRST(&history->recordings), &unheard);
    if (!history->why_off)
        tree_unlisten(&history->listener);
    tree_cancel_sync(&history->sync);
    timer_done(&history->debounce);
    mapped_free(take_ptr(history->mapped));
    queue_close(history);
}

bool history_prepare(struct history *history, struct history_waiter *waiter)
{
    history_cancel_prepare(waiter);
    mark_mapped_dirty(history);
    save_changes(history, true);
    return queue_admit(history, waiter);
}

static bool is_prepared(const struct history *history)
{
    const struct history_job *job;

    TAILQ_FOREACH(job, &history->jobs, link)
        if (job->scans)
            return false;
    return history->is_scanned && !history->needs_scan && !*history->problem.text;
}

static void mark_overlap(struct history *history)
{
    struct recording *recording;

    LIST_FOREACH(recording, &history->recordings, link)
        recording->start.entry.flags |= ENTRY_OVERLAPPED;
}

struct recording *history_begin_run(struct history *history, const char *run, const char *code)
{
    struct recording *recording = xnew(struct recording);
    struct entry *entry = &recording->start.entry;
    bool overlaps = overlap_begin(&history->overlap) || !LIST_EMPTY(&history->recordings);

    /* What has changed while it waited. */
    if (!history->needs_scan)
        save_changes(history, true);
    recording->history = history;
    recording->start.serial = history->serial;
    recording->saved_bytes = history->worker.shared.saved_bytes;
    *entry = (struct entry){ ENTRY_RUN, .time_us = wall_clock_us() };
    entry->flags = is_prepared(history) ? 0 : ENTRY_UNPREPARED;
    strlcpy(entry->name, run, sizeof entry->name);
    /* Someone who keeps code out of the audit log does not want it here. */
    if (history->options.profile->audit.mode == AUDIT_FULL)
        entry_set_title(entry, code);
    LIST_INSERT_HEAD(&history->recordings, recording, link);
    if (overlaps)
        mark_overlap(history);
    if (!(entry->flags & ENTRY_UNPREPARED))
        intents_begin_run(&history->intents, entry);
    if (history->mapped)
        mapped_refresh(history->mapped);
    return recording;
}

void history_note_git(struct recording *recording)
{
    recording->start.entry.flags |= ENTRY_GIT;
    recording->has_changes = true;
}

static void report(struct history *history, struct recording *recording, struct strv *notices)
{
    if (history->lost_entries)
        strv_add(notices, "The history could not be written a moment ago, so the last runs before "
                          "this one cannot be undone.");
    history->lost_entries = false;

    if (!(recording->start.entry.flags & ENTRY_UNPREPARED))
        recording_report(recording, &history->worker.caps, notices);
    else if (recording->has_changes && *history->problem.text)
        strv_addf(notices, "This run cannot be undone, as the history cannot be written: %s.",
                  history->problem.text);
    else if (recording->has_changes)
        strv_add(notices, "This run cannot be undone: it began while the workspace was still being "
                          "saved.");
}

bool history_end_run(struct recording *recording, struct strv *notices)
{
    struct history *history = recording->history;
    struct entry *entry = &recording->start.entry;
    bool is_recorded = !(entry->flags & ENTRY_UNPREPARED);
    bool matters = mark_mapped_dirty(history) || recording->has_changes || recording->is_announced;

    if (overlap_end(&history->overlap))
        entry->flags |= ENTRY_OVERLAPPED;
    /* Under the rules that it began with, or a link that it made could put its changes out of
     * scope. */
    matters &= history->rules && (!is_off_for_now(history) || recording->is_announced);
    if (matters) {
        struct history_job *job = saving_job(history, true, true);

        job->ended = *entry;
        job->ended.time_us = wall_clock_us();
        history->has_recorded |= is_recorded;
        queue_submit(history, job);
    }
    intents_end_run(&history->intents, entry, matters);
    report(history, recording, notices);
    if (recording->has_changes && history->mapped)
        mapped_refresh(history->mapped);
    recording_free(recording);
    if (history->intents.size > MAX_IDLE_INTENTS_BYTES)
        queue_trim_intents(history);
    return is_recorded;
}

const char *history_why_off(const struct history *history)
{
    return history->why_off;
}

void history_submit(struct history *history, const struct history_request *request)
{
    bool applies = request->action == HISTORY_APPLY;
    struct transaction_result result = { 0 };

    result.status = history->why_off && !applies
                        ? fail(&result.error, -ENOTSUP, "%s", history->why_off)
                        : refresh_rules(history, &result.error);

    mark_mapped_dirty(history);

    struct history_job *job = result.status < 0 ? xnew(struct history_job)
                                                : saving_job(history, history->is_scanned, false);
    job->answer.result = result;
    job->request = xnew(struct history_request);
    *job->request = *request;
    job->request->name = xstrdup_or_null(request->name);
    job->request->path = xstrdup_or_null(request->path);
    job->request->source_dir = applies ? fcntl(request->source_dir, F_DUPFD_CLOEXEC, 0) : -1;
    job->request->git_view = NULL;
    job->applies_git = request->git_view;
    if (history->options.git_views && (request->git_view || request->action == HISTORY_UNDO))
        git_views_request(history->options.git_views, request->git_view, &job->git_request);
    job->holds_up_runs |= request->action == HISTORY_CHECKPOINT;
    if (job_changes_workspace(job)) {
        overlap_begin(&history->overlap);
        mark_overlap(history);
    }
    queue_submit(history, job);
}
