/* Named copy-on-write views of the workspace, which last across restarts. */
#pragma once

#include "base/buf.h"
#include "history/history.h"
#include "index/changes.h"
#include "sandbox/identity.h"

/* Where every write goes under workspace.mode "branch", unless a call names another. */
#define REVIEW_BRANCH "review"

/* A workspace's branches. */
struct branches;

struct branches_options {
    const char *root; /* the workspace's real path */
    const char *dir;  /* this workspace's own, in the state directory */
    struct workspace *workspace;
    struct history *history;
    const struct profile *profile;
    bool forgoes_overlays;

    /* A branch is being applied or discarded, here or by another process: every sandbox on it must
     * be ended, and the branch released. Comes from the loop. */
    void (*on_evict)(void *data, const char *name);
    void *data;
};

/* Makes no system call. */
struct branches *branches_new(uv_loop_t *loop, const struct branches_options *options);

/* Each branch must have been released. Free it before its workspace and history. Accepts NULL. */
void branches_free(struct branches *branches);

/* New ones are then copies, which need no mount. */
void branches_forgo_overlays(struct branches *branches);

struct branch;

/* One user's hold on a branch, such as a sandbox's. */
struct branch_hold {
    /* From the loop, once: `branch` is set, or `why` says what kept it from opening. */
    void (*on_open)(struct branch_hold *hold, const char *why);
    struct branch *branch;
    struct branch *awaited; /* while it opens */
    LIST_ENTRY(branch_hold) link;
};

/* Creates it on first use. The workspace's tree must have been synced. */
void branch_acquire(struct branches *branches, const char *name, struct branch_hold *hold);

/* Whether it is open and up to date, so that a sandbox may wait on it for a call. */
bool branch_can_wait(const struct branches *branches, const char *name);

/* Harmless on a hold that is zeroed, still waiting or has failed. */
void branch_release(struct branch_hold *hold);

/* What to mount in place of the workspace. Descriptors are borrowed. */
struct branch_view {
    const char *path;
    int namespace; /* in which that is valid, or -1 for our own */
    int root;      /* an O_PATH descriptor of the same directory */
};
const struct branch_view *branch_view(const struct branch *branch);

/* Its own directory, for the journal of a transaction on its view. */
const char *branch_state_dir(const struct branch *branch);

/* Its name for git_view_acquire(). */
const char *branch_git_view(const struct branch *branch);

/* The index of what the branch has stored, to sync and to measure. */
struct tree *branch_tree(struct branch *branch);

/* As changes.h, for a run on the branch; sync its tree before each, and keep a hold meanwhile.
 * Ending adds a sentence for anything that will keep the branch from being applied, and frees the
 * run. */
struct branch_run;
struct branch_run *branch_begin_run(struct branch *branch);
void branch_list_changes(const struct branch_run *run, size_t max, struct change_list *ret);
void branch_end_run(struct branch_run *run, struct strv *notices);

/* The process that keeps a branch mounted: `codecell __branch`. */
int mount_helper_main(int argc, char **argv);
