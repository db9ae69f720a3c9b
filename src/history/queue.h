/* The inside of a history, on the loop. history.c decides what jobs there are, and queue.c has
 * them done strictly in order, holding up runs that must wait for one. */
#pragma once

#include "base/timer.h"
#include "history/intents.h"
#include "history/mapped.h"
#include "history/overlap.h"
#include "history/recording.h"

struct history {
    uv_loop_t *loop;
    struct history_options options;
    const char *why_off;
    struct history_worker worker;

    struct rule_snapshot *rules; /* NULL until it is first needed */
    uint64_t guard_generation;
    bool git_is_writable;

    struct tree_listener listener;
    struct tree_waiter sync;
    struct pathmap dirty_paths;
    uint64_t serial;
    bool needs_scan, is_scanned;
    bool index_is_fresh; /* so that the first scan need not look at each file again */
    struct intents intents;
    struct overlap overlap;
    struct mapped *mapped;

    TAILQ_HEAD(, history_job) jobs; /* the first is being done */
    size_t queued_bytes;
    TAILQ_HEAD(, history_waiter) waiters;
    LIST_HEAD(, recording) recordings;
    struct timer timeout, flush, debounce, backlog;
    bool is_writing, has_unread_sources; /* as of the last job */
    double racy_until; /* a file that is still to be read could change and keep its times */

    struct error problem; /* until a scan succeeds */
    double problem_at;
    bool has_recorded, lost_entries, is_closing;
};

/* Takes over the job. */
void queue_submit(struct history *history, struct history_job *job);

/* Why what the path last held, as far as the worker has been told, is not saved. */
enum skip_reason queue_why_unsaved(struct history *history, const char *path);

/* How much memory the next job may take for the bytes of files. */
size_t queue_room(const struct history *history);

/* Empties the intents if the stat cache's file has all that they say. */
void queue_trim_intents(struct history *history);

/* True if a run can begin now. Otherwise the waiter is called from the loop. */
bool queue_admit(struct history *history, struct history_waiter *waiter);

/* Frees the history once the last job is done. */
void queue_close(struct history *history);

void queue_note_problem(struct history *history, const struct error *problem);
bool job_changes_workspace(const struct history_job *job);
