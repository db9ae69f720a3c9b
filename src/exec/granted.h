/* A server's view of the workspace's grants, and of the hosts that the person has declined. */
#pragma once

#include "base/witness.h"
#include "grants/grants.h"

struct context;

/* Zeroed, nothing has been read. */
struct granted {
    struct grants grants; /* empty if the profile has them off */
    struct witnesses file;
    uint64_t generation; /* rises when they are read again */
    char *problem;       /* with the file, until a run has told of it; or NULL */
    struct strv declined;
};

void granted_done(struct granted *granted);

/* The grants as they are now, which the network and the sandboxes then follow. One system call if
 * they have not changed. Needs no context_open(). Not from within a connection's callback. */
const struct grants *granted_refresh(struct context *context);

/* Whether any is allowed already, by the profile or by a grant. */
bool granted_reaches_hosts(const struct context *context);
