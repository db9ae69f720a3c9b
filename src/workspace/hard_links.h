/* Files that also have a name outside the workspace, or in a guarded part of it, as those that pnpm
 * and uv install do. A write would reach that name, so they are read-only. Only when code turns out
 * to need one is it replaced by a copy, which costs the user room and the link. */
#pragma once

#include "index/tree.h"
#include "workspace/guards.h"
#include "workspace/mounts.h"

struct hard_links {
    uv_loop_t *loop;
    struct tree *tree;
    struct guards *guards;
    uint64_t max_copied_bytes;
    void (*on_settled)(void *data); /* from the loop, after hard_links_settle() was false */
    void *data;

    struct pathmap units; /* a file, or a directory of dependencies that holds many */
    uint64_t link_generation, guard_generation; /* when they were found */
    struct unsharing *job;
    struct tree_waiter waiter;
};

/* Looks again if need be, which may raise the guards' generation. False while copies are made. */
bool hard_links_settle(struct hard_links *links);

bool hard_links_any(const struct hard_links *links);

/* Call it once all else is wanted. */
void hard_links_want(const struct hard_links *links, struct pathmap *wanted, struct strv *lifted);

/* Starts to copy those that a run's `output` complains of. Returns a notice to free, or NULL. */
char *hard_links_unshare(struct hard_links *links, const char *output);

/* Begins that ahead of code that plainly needs it, such as `pnpm add`. True if it has begun. */
bool hard_links_anticipate(struct hard_links *links, const char *code);

void hard_links_done(struct hard_links *links);
