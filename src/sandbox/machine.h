/* What all sandboxes of a server have in common, found once: the runtime and what it can do, the
 * means for limits, and the seccomp programs. */
#pragma once

#include "base/command.h"
#include "sandbox/bwrap.h"
#include "sandbox/runtime.h"

struct machine {
    uv_loop_t *loop;
    const struct profile *profile;
    const char *untrusted; /* no program within it is run */
    void (*on_probed)(void *data);
    void *data;

    /* Set by machine_prepare(). */
    const struct runtime *runtime;
    struct bwrap bwrap;
    bool keeps_hostname; /* sandboxes cannot have their own */
    struct limiter *limiter;
    struct filters filters;
    struct command *probe;
    bool limiter_is_ready;
};

/* 0 once sandboxes can start. -EINPROGRESS until then, and on_probed says when to ask again. A
 * failure is not remembered, so installing what was missing needs no restart. */
int machine_prepare(struct machine *machine, struct error *err);
void machine_done(struct machine *machine);
