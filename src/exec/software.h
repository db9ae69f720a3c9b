/* What a server's sandboxes are given to run: the system's packages and the user's toolchains. */
#pragma once

#include "exec/notices.h"
#include "layer/layers.h"
#include "toolchain/toolchains.h"

struct context;

/* Zeroed, nothing has been looked for. */
struct software {
    struct toolchains toolchains; /* with the system's directories among its shares */
    bool is_found;
    struct error error; /* if they were looked for, and are not */
    uint64_t system_stamp, grants_generation;

    struct layers *layers;
    bool is_provided; /* or is being */
    double failed_at; /* when a run last did, which a stale copy may have caused; or 0 */
    bool has_warned;
};

void software_done(struct software *software);

/* As they are now, or NULL with the reason in software.error. Needs no context_open(). */
const struct toolchains *software_toolchains(struct context *context);

/* Raises the context's software_generation if a new sandbox would get something else. */
void software_recheck(struct context *context);

/* 0 once a sandbox can be planned, and -EINPROGRESS until then. The backend must be prepared. */
int software_prepare(struct context *context, struct error *err);

/* Adds what has had to be left out, the first time. */
void software_warn(struct context *context, struct notices *notices);
