/* Brings the stat cache into line with the workspace, and leaves the new bytes to the backlog. */
#pragma once

#include "changeset/scope.h"
#include "history/backlog.h"

struct snapshot {
    struct backlog *backlog;
    const struct rule_snapshot *rules;
    const atomic_bool *cancelled; /* or NULL */
    int root_error;               /* why snapshot_all() could not list the root, or 0 */

    /* The rest is private. */
    struct stat_cache *cache;
    int root;
    uid_t owner;
    int64_t listed_ns;
};

/* Goes by what the loop saw of them at `seen_ns`, and takes their pins. */
void snapshot_dirty_paths(struct snapshot *snapshot, struct pathmap *dirty_paths, int64_t seen_ns);

/* Looks at these paths now. Unless `trusts_stamps`, each file is to be read again. */
void snapshot_paths(struct snapshot *snapshot, const struct pathmap *paths, bool trusts_stamps);

/* Only files whose status has changed are to be read. It goes by the listing, which is from
 * tree_list() at `seen_ns`, as far as that has entries. False if it was cancelled or failed. */
bool snapshot_all(struct snapshot *snapshot, const struct buf *listing, int64_t seen_ns);

/* The same for the paths that the stat cache has, so that no directory need be listed. */
void snapshot_known(struct snapshot *snapshot);
