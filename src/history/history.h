/* Records what each run changes in the workspace, so that it can be taken back. */
#pragma once

#include "changeset/transaction.h"
#include "gitsync/views.h"
#include "history/entry.h"
#include "workspace/workspace.h"

struct history;

struct history_options {
    const char *root; /* the workspace's real path */
    const char *dir;  /* this workspace's own, in the state directory */
    struct workspace *workspace;
    struct git_views *git_views; /* or NULL */
    const struct profile *profile;
};

/* Cannot fail: without git, or with workspace.history off, it only records nothing. In the
 * background it completes or rolls back what a crash interrupted, and takes the first snapshot. */
struct history *history_new(uv_loop_t *loop, const struct history_options *options);

/* Free it before its workspace. The loop must run on while what was recorded is written out.
 * Accepts NULL. */
void history_free(struct history *history);

struct history_waiter {
    void (*on_ready)(struct history_waiter *waiter);
    struct history *history; /* while it waits */
    double deadline;
    TAILQ_ENTRY(history_waiter) link;
};

/* Before a run, with the tree synced: makes sure that the sources are saved as they are now. True
 * if they are already, which is usual and free. Otherwise the waiter is called from the loop,
 * within 2 s unless an undo or an apply comes first. Data and build output are not waited for. */
bool history_prepare(struct history *history, struct history_waiter *waiter);

/* Harmless on a waiter that is zeroed or has been called. */
void history_cancel_prepare(struct history_waiter *waiter);

/* These two bracket a run that can write to the workspace, each with the tree synced, and sit
 * between request and reply: the saving itself happens afterwards. Ending adds a sentence for what
 * cannot be undone, frees the recording, and is false if none of the run can be. */
struct recording;
struct recording *history_begin_run(struct history *history, const char *run, const char *code);
void history_note_git(struct recording *recording); /* that it has left a record */
bool history_end_run(struct recording *recording, struct strv *notices);

enum history_action {
    HISTORY_LIST,
    HISTORY_DIFF,
    HISTORY_UNDO,
    HISTORY_CHECKPOINT,
    HISTORY_CHECK_RESTORE, /* fails as a restore would, and changes nothing */
    HISTORY_RESTORE,
    HISTORY_APPLY, /* the edits, as one transaction; the only one that needs no git */
};

struct history_answer {
    struct transaction_result result; /* its status and notices are those of any action */
    struct entries entries;           /* all of them, or only a checkpoint that was just saved */
    char *diff;
};

struct history_request {
    enum history_action action;
    const char *name; /* of the entry or checkpoint; or a title, such as "apply branch fix" */
    const char *path; /* a file or directory that a diff or an undo keeps to, or NULL */
    size_t max_chars; /* of a diff */

    /* For HISTORY_APPLY. The bytes of each file and the target of each symlink are at the edit's
     * path beneath `source_dir`, which is not trusted. */
    struct edits edits;
    int source_dir;
    bool force;           /* overwrite whatever is there, without a look at `expected` */
    const char *git_view; /* whose changes follow the edits, or NULL */

    /* Called once, from the loop, even after history_free(). The answer is borrowed. */
    void (*on_done)(void *data, const struct history_answer *answer);
    void *data;
};

/* Why nothing is recorded, and how to change that; or NULL. */
const char *history_why_off(const struct history *history);

/* Sync the tree first. Requests are done off the loop, one at a time, and cannot be cancelled. The
 * edits are taken over, and the rest need last only for the call. */
void history_submit(struct history *history, const struct history_request *request);
