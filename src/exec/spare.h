/* The instances that are started ahead, so that a call finds its interpreter waiting. Each is used
 * once. */
#pragma once

#include "base/timer.h"
#include "exec/instance.h"

struct spare {
    struct spares *spares;
    char *branch; /* or NULL */
    struct instance *instance;
    struct timer timer;
};

struct spares {
    struct context *context;
    struct spare of_workspace;
    struct spare of_branch; /* the last that was used, for a while */
    bool are_wanted;        /* false where only one call will ever be made */
};

/* Starts them soon, if there are none; but not at once, when a reply may be on its way out. */
void spares_replenish(struct spares *spares);

/* A spare if there is one, else a new instance. The caller owns it. */
struct instance *spares_take(struct spares *spares, const char *branch,
                             const struct instance_events *events, void *data);

/* Ends that of the branch, or with NULL both. The next call starts another. */
void spares_drop(struct spares *spares, const char *branch);

void spares_init(struct spares *spares, struct context *context);
void spares_done(struct spares *spares);
