#include "history/queue.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "history/request.h"

#include <math.h>

#define MAX_WAIT_MS 2000

/* Long enough for quick calls to share a pack. */
#define FLUSH_MS 50

#define MAX_QUEUED_BYTES (64 * MIB)
#define MAX_JOB_BYTES (16 * MIB)

/* Between tries for the turn, while another process has it. */
#define TURN_MS 50

static void destroy(struct history *history)
{
    worker_close(&history->worker);
    pthread_mutex_destroy(&history->worker.shared.mutex);
    close_fd(&history->worker.root);
    free(history->worker.dir);
    free(history->worker.git);
    rule_snapshot_unref(history->rules);
    dirty_paths_done(&history->dirty_paths);
    close_fd(&history->intents.file);
    overlap_done(&history->overlap);
    free(history);
}

static void finish_request(struct history_request *request, struct history_answer *answer)
{
    request->on_done(request->data, answer);
    history_answer_done(answer);
    close_fd(&request->source_dir);
    edits_done(&request->edits);
    free((char *)request->name);
    free((char *)request->path);
    free(request);
}

static void job_free(struct history_job *job)
{
    rule_snapshot_unref(job->rules);
    dirty_paths_done(&job->dirty_paths);
    strv_done(&job->git_request);
    buf_done(&job->listing);
    free(job->starts);
    free(job);
}

bool job_changes_workspace(const struct history_job *job)
{
    const struct history_request *request = job->request;

    return job->recovers ||
           (request && (request->action == HISTORY_UNDO || request->action == HISTORY_RESTORE ||
                        request->action == HISTORY_APPLY));
}

/* How long a run that wants to begin now must wait, at most. */
static double wait_for(const struct history *history, double deadline)
{
    bool has_to = history->has_unread_sources || history->queued_bytes > 2 * MAX_QUEUED_BYTES;
    const struct history_job *job;

    TAILQ_FOREACH(job, &history->jobs, link) {
        if (job_changes_workspace(job))
            return INFINITY;
        has_to |= job->holds_up_runs;
    }
    return (has_to ? deadline : MIN(history->racy_until, deadline)) - now_ms();
}

static void release_waiters(void *data)
{
    struct history *history = data;
    struct history_waiter *waiter;

    while ((waiter = TAILQ_FIRST(&history->waiters))) {
        double left = wait_for(history, waiter->deadline);

        if (left > 0) {
            timer_start(&history->timeout, history->loop, MIN(MAX(left, 1), MAX_WAIT_MS),
                        release_waiters, history);
            return;
        }
        history_cancel_prepare(waiter);
        waiter->on_ready(waiter);
    }
    timer_stop(&history->timeout);
}

enum skip_reason queue_why_unsaved(struct history *history, const char *path)
{
    const struct history_worker *worker = &history->worker;
    enum skip_reason skip = SKIP_NONE;
    const struct history_job *job;
    bool is_queued = false;

    TAILQ_FOREACH(job, &history->jobs, link) {
        const struct dirty_path *dirty = pathmap_find(&job->dirty_paths, path);

        if (!dirty || dirty->is_settled)
            continue;
        is_queued = true;
        /* Sources win room, and are never throttled. */
        bool is_sure =
            dirty->is_captured &&
            (class_is_source(dirty->class) ||
             (!dirty->may_throttle &&
              worker->shared.saved_bytes + history->queued_bytes < present_room(&worker->caps)));
        skip = is_file_or_link(dirty->status.mode) && !is_sure ? SKIP_UNREAD : SKIP_NONE;
    }
    return is_queued ? skip : shared_cache_why_skipped(&history->worker.shared, path);
}

size_t queue_room(const struct history *history)
{
    return MIN(MAX_QUEUED_BYTES - MIN(history->queued_bytes, MAX_QUEUED_BYTES), MAX_JOB_BYTES);
}

void queue_trim_intents(struct history *history)
{
    const struct recording *recording;

    if (!TAILQ_EMPTY(&history->jobs) || history->is_writing)
        return;
    intents_clear(&history->intents);
    LIST_FOREACH(recording, &history->recordings, link)
        if (!recording->is_announced)
            intents_begin_run(&history->intents, &recording->start.entry);
}

void queue_note_problem(struct history *history, const struct error *problem)
{
    struct recording *recording;

    if (!streq(history->problem.text, problem->text))
        log_error("the history cannot be written: %s", problem->text);
    history->problem = *problem;
    history->problem_at = now_ms();
    history->needs_scan = true;
    history->is_scanned = history->index_is_fresh = false;
    intents_clear(&history->intents);
    LIST_FOREACH(recording, &history->recordings, link)
        recording->start.entry.flags |= ENTRY_UNPREPARED;
}

static void do_job(uv_work_t *work)
{
    struct history *history = work->data;
    struct history_job *job = container_of(work, struct history_job, work);

    worker_begin_job(&history->worker, job);
    if (job->request && job->answer.result.status == 0)
        request_run(&history->worker, job);
    worker_end_job(&history->worker, job);
}

static void on_job_done(uv_work_t *work, int status);
static void on_flush_due(void *data);

static void start_first_job(struct history *history)
{
    struct history_job *job = TAILQ_FIRST(&history->jobs);

    history->worker.is_needed = TAILQ_NEXT(job, link);
    job->work.data = history;
    uv_queue_work(history->loop, &job->work, do_job, on_job_done);
}

static void on_backlog_due(void *data)
{
    struct history *history = data;

    if (!TAILQ_EMPTY(&history->jobs))
        return;

    struct history_job *job = xnew(struct history_job);
    job->urgency = TAILQ_EMPTY(&history->waiters) ? URGENCY_NONE : URGENCY_SOURCES;
    queue_submit(history, job);
}

static void follow_up(struct history *history, const struct history_job *job)
{
    if (*job->opened) {
        cleanup_free char *repository = path_join(history->worker.dir, OBJECT_STORE_NAME);

        intents_open(&history->intents, repository, job->opened);
        for (const struct history_job *later = job; (later = TAILQ_NEXT(later, link));)
            intents_add_paths(&history->intents, &later->dirty_paths);
    }
    history->is_writing = job->is_writing;
    history->has_unread_sources = job->has_unread_sources;
    if (history->is_closing)
        return;
    if (job->is_writing)
        timer_start(&history->flush, history->loop, FLUSH_MS, on_flush_due, history);
    if (job->has_backlog)
        timer_start(&history->backlog, history->loop,
                    job->had_turn || !TAILQ_EMPTY(&history->waiters) ? 0 : TURN_MS, on_backlog_due,
                    history);
}

static void on_job_done(uv_work_t *work, maybe_unused int status)
{
    struct history *history = work->data;
    struct history_job *job = container_of(work, struct history_job, work);

    history->lost_entries |= job->lost_entries;
    if (*job->problem.text)
        queue_note_problem(history, &job->problem);
    else if (job->opens)
        history->problem_at = 0; /* so there is no need to wait before the next try */
    history->is_scanned = job->is_scanned;
    if (job->is_scanned)
        *history->problem.text = '\0';

    /* While the job is still first, so that the callback may add others or free the history. */
    if (job->request && job_changes_workspace(job))
        overlap_end(&history->overlap);
    if (job->request)
        finish_request(take_ptr(job->request), &job->answer);
    follow_up(history, job);
    TAILQ_REMOVE(&history->jobs, job, link);
    history->queued_bytes -= job->bytes;
    job_free(job);
    queue_trim_intents(history);

    if (!TAILQ_EMPTY(&history->jobs))
        start_first_job(history);
    if (!history->is_closing)
        release_waiters(history);
    else if (TAILQ_EMPTY(&history->jobs))
        destroy(history);
}

/* The worker hears of a run only once there is a job to do, so most runs cost it nothing. */
static void announce_runs(struct history *history, struct history_job *job)
{
    struct recording *recording;

    LIST_FOREACH(recording, &history->recordings, link) {
        if (recording->is_announced || recording->start.entry.flags & ENTRY_UNPREPARED)
            continue;
        recording->is_announced = true;
        job->starts = xreallocarray(job->starts, job->start_count + 1, sizeof *job->starts);
        job->starts[job->start_count++] = recording->start;
    }
}

void queue_submit(struct history *history, struct history_job *job)
{
    announce_runs(history, job);
    timer_stop(&history->flush);
    job->rules = history->rules ? rule_snapshot_ref(history->rules) : NULL;
    job->bytes += sizeof *job;
    history->queued_bytes += job->bytes;
    TAILQ_INSERT_TAIL(&history->jobs, job, link);
    if (TAILQ_FIRST(&history->jobs) == job)
        start_first_job(history);
    else
        history->worker.is_needed = true;
}

static void on_flush_due(void *data)
{
    struct history *history = data;
    struct history_job *job = xnew(struct history_job);

    job->flushes = true;
    job->is_last = history->is_closing;
    queue_submit(history, job);
}

bool queue_admit(struct history *history, struct history_waiter *waiter)
{
    waiter->deadline = now_ms() + MAX_WAIT_MS;
    if (wait_for(history, waiter->deadline) <= 0)
        return true;

    waiter->history = history;
    TAILQ_INSERT_TAIL(&history->waiters, waiter, link);
    timer_start(&history->timeout, history->loop, 1, release_waiters, history);
    return false;
}

void history_cancel_prepare(struct history_waiter *waiter)
{
    if (waiter->history)
        TAILQ_REMOVE(&waiter->history->waiters, waiter, link);
    waiter->history = NULL;
}

/* A snapshot that no run or request depends on can go on at the next start. */
static bool can_abandon_snapshot(const struct history *history)
{
    const struct history_job *job;

    TAILQ_FOREACH(job, &history->jobs, link)
        if (job->request || (*job->ended.name && !(job->ended.flags & ENTRY_UNPREPARED)))
            return false;
    return !history->has_recorded;
}

void queue_close(struct history *history)
{
    while (!TAILQ_EMPTY(&history->waiters))
        history_cancel_prepare(TAILQ_FIRST(&history->waiters));
    timer_done(&history->timeout);
    timer_done(&history->flush);
    timer_done(&history->backlog);
    history->is_closing = true;
    history->worker.cancelled = can_abandon_snapshot(history);

    if (TAILQ_EMPTY(&history->jobs) && !history->worker.is_open)
        destroy(history);
    else
        on_flush_due(history);
}
