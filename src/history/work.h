/* What request.c, which reads the history, shares with revert.c, which changes the workspace. */
#pragma once

#include "history/worker.h"

/* How long another process may take to begin to write out its latest runs. */
#define PEER_GRACE_US 100000

/* A request while it is carried out. */
struct work {
    struct history_worker *worker;
    struct history_job *job;
    const struct history_request *request;
    struct history_answer *answer;
    struct error *err;

    const struct entry *entry;  /* in the answer */
    struct pathmap deltas;      /* the entry's */
    struct gitsync_changes git; /* the same */
    bool git_is_postponed;
    struct transaction transaction;
    enum gitsync_verb git_verb; /* that is to follow it, or 0 */
};

int work_fail_to_write(const struct work *work);
int work_flush(struct work *work);

/* These two set `entry` and `deltas` from the name asked for. */
int work_load_run(struct work *work);
int work_load_checkpoint(struct work *work);

/* Whether the request's `path` takes this one in. */
bool work_selects(const struct work *work, const char *path);

/* Puts the entries that have not expired in the answer. */
int work_list(struct work *work);

/* What this process calls the checkpoint asked for, if another live one has one of that name. */
char *work_private_name(const struct work *work);
