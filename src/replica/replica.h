/* A sandbox's own copy of the workspace and the home, for a runtime that can share no directory.
 * What has changed is pushed before a run, and pulled after it. This is the side on the loop. */
#pragma once

#include "sandbox/link.h"
#include "sandbox/plan.h"
#include "workspace/workspace.h"

struct replica;

/* All but `quarantine` is borrowed for as long as the replica lasts. */
struct replica_options {
    uv_loop_t *loop;
    struct link *link;
    uint64_t max_growth;    /* for one pull */
    const char *quarantine; /* for the losing side of a conflict */

    struct workspace *workspace; /* NULL in mode none, and then the next five are unused */
    const char *root;
    int root_fd;              /* what code is to see there, which may be a branch */
    struct tree *branch_tree; /* or NULL */
    const char *journal_dir;  /* for a transaction there */
    bool is_writable;

    const char *home, *home_inside;
    struct tree *home_tree;
};

struct replica_report {
    const char *failure; /* a sentence, after which the sandbox is of no more use; or NULL */
    bool is_over_limit;
    const struct strv *left_out, *lost; /* sentences on what is protected, and on all else */
};

/* From the loop. The replica may be freed from within. */
typedef void replica_fn(void *data, const struct replica_report *report);

int replica_new(const struct replica_options *options, struct replica **ret);

/* What a pull has received whole still lands. No callback follows. Accepts NULL. */
void replica_free(struct replica *replica);

bool replica_is_busy(const struct replica *replica);

/* `stamp` is a number that changes whenever the guards, or what their covers hold, may have. Sync
 * the trees first. */
bool replica_is_behind(const struct replica *replica, uint64_t stamp);

/* Neither may be called while it is busy. Settle the workspace before a push. */
void replica_push(struct replica *replica, const struct guard_paths *guards, uint64_t stamp,
                  replica_fn *on_done, void *data);
void replica_pull(struct replica *replica, replica_fn *on_done, void *data);
