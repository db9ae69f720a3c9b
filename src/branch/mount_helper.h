/* The process that opens a branch for a server, and keeps it open. It does whatever may take long,
 * and dies with its server. The mount helpers of one branch share one mount. */
#pragma once

#include "branch/branch.h"

struct mount_helper;

struct mount_helper_events {
    /* Once. `overlay` is a handle for overlay_forget(), or -1 for a copy. Both are the mount
     * helper's. */
    void (*on_open)(void *data, const struct branch_view *view, int overlay);

    /* Once: it could not open the branch, has been asked to give it up, or has died. */
    void (*on_end)(void *data, const char *why);
};

/* `rules` is the description to store with the branch. */
int mount_helper_start(uv_loop_t *loop, const struct branches_options *options,
                       const char *branches_dir, const char *name, const struct buf *rules,
                       const struct mount_helper_events *events, void *data,
                       struct mount_helper **ret);

/* Accepts NULL. */
void mount_helper_free(struct mount_helper *helper);

/* Asks any mount helper, by its pidfd, to have its server let the branch go. */
void mount_helper_evict(int process);
