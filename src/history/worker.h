/* The side of a history that works off the loop, one job at a time: it keeps the stat cache and the
 * object store in step with the workspace. */
#pragma once

#include "history/history.h"
#include "history/snapshot.h"

/* A run that the stat cache has yet to hear of. */
struct run_start {
    struct entry entry;
    uint64_t serial;
};

/* Its parts are done in this order, and each may be absent. */
struct history_job {
    struct rule_snapshot *rules;
    bool recovers; /* from a transaction that was cut off */
    bool opens;    /* the object store, if it is not open */
    struct run_start *starts;
    size_t start_count;
    struct pathmap dirty_paths;
    int64_t seen_ns; /* when the loop took those */
    bool scans, index_is_whole;
    struct buf listing;              /* from tree_list(), if the scan may go by that */
    enum urgency urgency;            /* of the backlog, of which every job reads a little */
    struct entry ended;              /* a run, if it has a name */
    struct history_request *request; /* owns its strings and its descriptor */
    struct strv git_request; /* for the helper, if it may be needed and there is a repository */
    bool applies_git;
    bool flushes, is_last;

    /* The outcome. After a problem the object store is closed, and what was unwritten is lost. */
    struct history_answer answer;
    struct error problem;
    bool is_scanned, is_writing, lost_entries;
    bool has_backlog, has_unread_sources, had_turn;
    char opened[STAT_CACHE_NAME_SIZE]; /* the stat cache's name, if this job opened it */

    /* The loop's own. */
    uv_work_t work;
    TAILQ_ENTRY(history_job) link;
    size_t bytes;
    bool holds_up_runs;
};

struct history_worker {
    char *dir;
    char *git; /* NULL if nothing is recorded */
    int root;
    struct caps caps;
    struct shared_cache shared;
    _Atomic bool cancelled, is_needed; /* the latter by a job that is queued */

    bool is_open, is_scanned, has_unwritten_entries;
    struct object_store store;
    struct stat_cache cache;
    struct backlog backlog;
    struct entry checkpoint; /* the last that it saved */
    bool is_suspect;         /* something failed, so the next repair is to be thorough */
    double repaired_at;
};

/* These two do the parts of a job that come before its request, and after it. */
void worker_begin_job(struct history_worker *worker, struct history_job *job);
void worker_end_job(struct history_worker *worker, struct history_job *job);

void worker_close(struct history_worker *worker);

/* For requests. The object store must be open. */
struct snapshot worker_snapshot(struct history_worker *worker, const struct history_job *job);
void worker_scan(struct history_worker *worker, const struct history_job *job);

/* As backlog_read(), and false as for worker_flush(). */
bool worker_read_backlog(struct history_worker *worker, struct history_job *job,
                         enum urgency urgency, double deadline);

/* After the object store has turned out to be damaged. False if there was no point, or it failed.
 */
bool worker_repair(struct history_worker *worker, struct history_job *job);

/* Adds the entry for an open run, unless nothing has changed. */
void worker_end_run(struct history_worker *worker, struct open_run *run, struct entry *entry);

/* False if it failed, and the object store has been closed. */
bool worker_flush(struct history_worker *worker, struct history_job *job);
