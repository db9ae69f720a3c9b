/* The inside of a workspace's branches. branch.c opens and closes them, run.c follows their
 * files, and action.c queues what is asked of them. */
#pragma once

#include "base/timer.h"
#include "branch/dir.h"
#include "branch/mount_helper.h"

struct branches {
    uv_loop_t *loop;
    struct branches_options options;
    char *root, *branches_dir;
    LIST_HEAD(, branch) open;
    TAILQ_HEAD(, branch_action) actions; /* the first has its turn */
    struct tree_listener workspace_listener;
};

enum branch_state {
    BRANCH_OPENING,
    BRANCH_OPEN,
    BRANCH_ENDED, /* lasts until its holds are released, and takes no new ones */
};

struct branch {
    struct branches *branches;
    LIST_ENTRY(branch) link;
    char *name, *git_view;
    enum branch_state state;
    struct error why_ended;
    LIST_HEAD(, branch_hold) waiting;
    unsigned holds; /* those that wait included */
    struct timer timer;

    struct mount_helper *helper;
    const struct branch_view *view;
    int overlay; /* the mount helper's handle, or -1 */
    struct branch_dir dir;
    struct branch_rules rules;
    struct tree *tree;
    struct tree_waiter first_scan;
    struct tree_listener listener;
    LIST_HEAD(, branch_run) runs;
    bool is_behind;         /* the workspace has changed since it was opened */
    bool lacks_git_objects; /* and no run has been told */
};

static inline int workspace_fd(const struct branches *branches)
{
    return tree_root_fd(workspace_tree(branches->options.workspace));
}

void branches_abandon_actions(struct branches *branches);

/* For the branch's own listener. */
void branch_note_change(struct tree_listener *listener, const char *path,
                        const struct tree_entry *before, const struct tree_entry *after);
