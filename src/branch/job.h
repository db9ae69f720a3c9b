/* The part of an action that blocks. It touches nothing but the job, so it can run on any thread
 * and outlast the server's other parts. */
#pragma once

#include "branch/action.h"
#include "branch/proposal.h"

struct branch_job {
    struct branch_request request;
    char *branches_dir;
    int root;                  /* the workspace */
    struct branch_rules rules; /* the present profile's, and then the branch's too */
    struct ignore *ignore;     /* by the workspace's rules */
    char *only;                /* the request's path: "" for all, or NULL if it lies outside */
    struct branch_dir dir;
    struct proposal proposal;
    char *git_view;
    struct strv git_changes; /* as git_view_read_pending() has them, unless the job is of a path */
    struct strv applied;     /* the edits' paths, if the branch is to stay */
    struct strv left;        /* ignored ones that could not be replaced without loss */
    struct branch_outcome outcome;
};

/* Completes a list or a diff. For an apply or a discard, it takes the lock, makes sure that nothing
 * forbids it, and has every server let go of the branch. */
int branch_job_prepare(struct branch_job *job);

/* Ends a discard, or an apply whose edits have been made. The branch stays if that was of a path.
 */
int branch_job_remove_branch(struct branch_job *job);

void branch_job_done(struct branch_job *job);
