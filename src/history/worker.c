#include "history/worker.h"

#include "base/clock.h"
#include "changeset/transaction.h"
#include "history/intents.h"
#include "history/prune.h"
#include "history/repair.h"

#include <bsd/string.h>
#include <errno.h>
#include <malloc.h>

/* However busy this process is, others see its runs after this long. */
#define MAX_WRITING_MS 500
#define MAX_BULK_WRITING_MS 5000 /* with no run to show */
#define MAX_UNWRITTEN_BYTES (4 * MIB)

/* Of the backlog, in one job and when the history closes. */
#define SLICE_MS 50
#define CLOSING_MS 2000

#define REPAIR_EVERY_MS 600000

/* A job with this many paths leaves enough freed memory to be worth returning. */
#define MANY_PATHS 1000

void worker_close(struct history_worker *worker)
{
    if (!worker->is_open)
        return;
    backlog_done(&worker->backlog);
    object_store_close(&worker->store);
    stat_cache_close(&worker->cache);
    worker->is_open = worker->is_scanned = worker->has_unwritten_entries = false;
}

struct snapshot worker_snapshot(struct history_worker *worker, const struct history_job *job)
{
    return (struct snapshot){
        .backlog = &worker->backlog,
        .rules = job->rules,
        .cancelled = LIST_EMPTY(&worker->cache.runs) ? &worker->cancelled : NULL,
    };
}

void worker_scan(struct history_worker *worker, const struct history_job *job)
{
    struct snapshot snapshot = worker_snapshot(worker, job);

    worker->is_scanned = snapshot_all(&snapshot, &(struct buf){ 0 }, 0);
}

static void add_entry(struct history_worker *worker, struct entry *entry, struct pathmap *deltas)
{
    backlog_add_entry(&worker->backlog, entry, deltas);
    worker->has_unwritten_entries = true;
}

void worker_end_run(struct history_worker *worker, struct open_run *run, struct entry *entry)
{
    cleanup_pathmap struct pathmap deltas = { 0 };

    stat_cache_end_run(&worker->cache, run, &deltas);
    if (deltas.count > 0 || entry->flags & ENTRY_GIT)
        add_entry(worker, entry, &deltas);
}

bool worker_flush(struct history_worker *worker, struct history_job *job)
{
    int r = object_store_flush(&worker->store, &job->problem);

    job->lost_entries = r < 0 && worker->has_unwritten_entries;
    worker->has_unwritten_entries = false;
    if (r == 0 && (r = stat_cache_write(&worker->cache)) < 0)
        fail(&job->problem, r, "cannot write to %s: %s", worker->store.repository.path,
             strerror(-r));
    if (r == 0)
        return true;
    worker->is_suspect = true;
    object_store_end_reading(&worker->store);
    prune_leftovers(&worker->store);
    worker_close(worker);
    return false;
}

static void read_a_slice(struct history_worker *worker, enum urgency urgency, double ms)
{
    backlog_read(&worker->backlog, urgency, now_ms() + ms, &worker->cancelled);
}

bool worker_read_backlog(struct history_worker *worker, struct history_job *job,
                         enum urgency urgency, double deadline)
{
    do {
        backlog_read(&worker->backlog, urgency, MIN(now_ms() + SLICE_MS, deadline), NULL);
        if ((worker->cache.unwritten.len > MAX_UNWRITTEN_BYTES ||
             object_store_has_failed(&worker->store)) &&
            !worker_flush(worker, job))
            return false;
    } while (now_ms() < deadline && (backlog_has(&worker->backlog, CLASS_OUTPUT) ||
                                     (urgency == URGENCY_THROTTLED && worker->backlog.count)));
    return true;
}

/* git may have finished the entry of a run that the stat cache still shows as open. */
static void record_interrupted(struct history_worker *worker, const struct history_job *job)
{
    cleanup(entries_done) struct entries entries = { 0 };
    struct open_run *run;
    struct error ignored;

    object_store_list(&worker->store, &entries, &ignored);
    worker_scan(worker, job);
    backlog_read(&worker->backlog, URGENCY_ALL, now_ms() + CLOSING_MS, NULL);
    while ((run = LIST_FIRST(&worker->cache.runs))) {
        struct entry entry = run->entry;

        if (entries_find(&entries, entry.name, false))
            pathmap_done(&run->before);
        entry.flags |= ENTRY_INTERRUPTED;
        worker_end_run(worker, run, &entry);
    }
}

/* A thorough one reads everything, and a full disk would ask for one at every try. */
static bool may_be_thorough(struct history_worker *worker)
{
    if (worker->repaired_at && now_ms() - worker->repaired_at < REPAIR_EVERY_MS)
        return false;
    worker->repaired_at = now_ms();
    return true;
}

bool worker_repair(struct history_worker *worker, struct history_job *job)
{
    struct error err;

    if (!may_be_thorough(worker) || !worker_flush(worker, job) ||
        repair(&worker->store, &worker->cache, true, &err) < 0)
        return false;
    worker_scan(worker, job);
    return true;
}

static void open_store(struct history_worker *worker, struct history_job *job)
{
    struct object_store *store = &worker->store;
    struct error err;

    if (object_store_open(store, worker->git, worker->dir, &job->problem) < 0)
        return;

    int r = stat_cache_open(&worker->cache, store->repository.dir, &worker->shared);
    if (r < 0) {
        fail(&job->problem, r, "cannot use %s: %s", store->repository.path, strerror(-r));
        object_store_close(store);
        return;
    }
    worker->backlog =
        (struct backlog){ &worker->cache, store, &worker->caps, worker->root, &worker->is_needed };
    worker->is_open = true;

    /* The git of a process that was killed may still be at work. */
    if (!LIST_EMPTY(&worker->cache.runs) || worker->cache.unwritten.len)
        object_store_lock_alone(store, MAX_WRITING_MS);
    prune_leftovers(store);
    if (repair(store, &worker->cache, worker->is_suspect && may_be_thorough(worker), &err) < 0)
        log_error("cannot check the history: %s", err.text);
    worker->is_suspect = false;
    if (!LIST_EMPTY(&worker->cache.runs))
        record_interrupted(worker, job);
    if (worker_flush(worker, job))
        strlcpy(job->opened, worker->cache.name, sizeof job->opened);
}

/* Someone may clear the state directory under a live server. */
static bool store_is_gone(const struct object_store *store)
{
    struct stat st;

    return fstat(store->repository.lock, &st) == 0 && st.st_nlink == 0;
}

static void end_run(struct history_worker *worker, struct entry *entry)
{
    struct open_run *run = stat_cache_find_run(&worker->cache, entry->name);

    if (run)
        worker_end_run(worker, run, entry);
    else if (entry->flags & ENTRY_UNPREPARED)
        add_entry(worker, entry, &(struct pathmap){ 0 });
}

static void catch_up(struct history_worker *worker, struct history_job *job)
{
    object_store_lock(&worker->store);
    if (worker->is_scanned) {
        for (size_t i = 0; i < job->start_count; i++)
            stat_cache_begin_run(&worker->cache, &job->starts[i].entry, job->starts[i].serial);

        struct snapshot snapshot = worker_snapshot(worker, job);
        snapshot_dirty_paths(&snapshot, &job->dirty_paths, job->seen_ns);
    }
    if (job->scans) {
        struct snapshot snapshot = worker_snapshot(worker, job);

        worker->is_scanned = snapshot_all(&snapshot, &job->listing, job->seen_ns);
        buf_done(&job->listing);
        if (snapshot.root_error)
            fail(&job->problem, snapshot.root_error, "cannot list the workspace: %s",
                 strerror(-snapshot.root_error));
        /* The intents lack what it found, and a run that is killed would be blamed for that. */
        if (!worker_flush(worker, job))
            return;
    }
    if (job->is_last)
        read_a_slice(worker, URGENCY_ALL, CLOSING_MS);
    else if (!job->flushes)
        read_a_slice(worker, job->urgency, SLICE_MS);
    job->had_turn = worker->store.has_turn;
    if (*job->ended.name)
        end_run(worker, &job->ended);
}

static void wind_down(struct history_worker *worker, struct history_job *job)
{
    struct object_store *store = &worker->store;
    struct error err;

    if (job->is_last || !backlog_has(&worker->backlog, CLASS_OUTPUT))
        worker->has_unwritten_entries |= backlog_update_entries(&worker->backlog);
    object_store_end_reading(store);
    object_store_push(store);

    double patience = worker->has_unwritten_entries ? MAX_WRITING_MS : MAX_BULK_WRITING_MS;
    bool is_due = job->flushes || object_store_has_failed(store) ||
                  worker->cache.unwritten.len > MAX_UNWRITTEN_BYTES ||
                  (store->writer.pid && now_ms() - store->writing_since > patience);
    if ((store->writer.pid && !is_due) || !worker_flush(worker, job))
        return;
    /* A request has flushed for itself, and a stream of them would leave nothing ever due. */
    if ((is_due || job->request || store->has_grown) &&
        prune_if_due(store, &worker->caps, &err) < 0)
        log_error("cannot prune the history: %s", err.text);
    store->has_grown = false;
    object_store_unlock(store);
}

void worker_begin_job(struct history_worker *worker, struct history_job *job)
{
    struct error err;

    if (job->recovers && transaction_recover(worker->root, worker->dir, &err) < 0)
        log_error("%s", err.text);

    if (worker->is_open && store_is_gone(&worker->store)) {
        fail(&job->problem, -ENOENT, "%s has been deleted", worker->store.repository.path);
        job->lost_entries = true;
        worker_close(worker);
    } else if (worker->git && job->opens && !worker->is_open) {
        open_store(worker, job);
    }
    if (worker->is_open)
        catch_up(worker, job);
}

void worker_end_job(struct history_worker *worker, struct history_job *job)
{
    if (worker->is_open)
        wind_down(worker, job);

    job->is_scanned = worker->is_scanned;
    job->has_backlog = worker->is_open && backlog_has(&worker->backlog, CLASS_OUTPUT);
    job->has_unread_sources = worker->is_open && backlog_has(&worker->backlog, CLASS_SMALL);
    job->is_writing = worker->is_open && worker->store.writer.pid;
    if (job->scans || job->request || (job->had_turn && !job->has_backlog) ||
        job->dirty_paths.count > MANY_PATHS)
        malloc_trim(0);
}
