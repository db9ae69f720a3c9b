/* What applying a branch would do to the workspace as it is now. Blocks. */
#pragma once

#include "branch/dir.h"
#include "git/ignore.h"
#include "history/history.h"

/* Zeroed is empty. Paths are sorted by component, parents first. */
struct proposal {
    struct edits edits;
    size_t created, modified, deleted; /* files and symlinks */
    struct strv conflicts;             /* among the edits, */
    struct strv ignored_conflicts;     /* and those that git ignores, which stop no apply */

    /* Not among them: */
    struct strv guarded;     /* protected or hidden, each with all beneath it */
    bool has_guarded_source; /* one of those is not ignored */
    struct strv special;     /* FIFOs and sockets */
};

struct proposal_scope {
    int root; /* the workspace */
    struct ignore *ignore;
    const char *only; /* the path to keep to, or "" */
};

/* `proposal` needs proposal_done() whatever the outcome. */
int proposal_find(const struct branch_dir *dir, const struct branch_rules *rules,
                  const struct proposal_scope *scope, struct proposal *proposal, struct error *err);

/* Drops the edits at and beneath the ignored conflicts. */
void proposal_keep_users(struct proposal *proposal);

/* Notes that the workspace now has the branch's version of a path. */
void proposal_rebase(const struct branch_dir *dir, int root, const char *path);

void proposal_done(struct proposal *proposal);
