/* What the backends whose sandboxes are made from an image have in common. */
#pragma once

#include "sandbox/backend.h"

#include <bsd/sys/queue.h>

/* One embeds it in a struct of its own. */
struct remote_backend {
    struct backend backend;
    struct runtime runtime;             /* whose traits may depend on what is found here */
    bool has_cgroup[RESOURCE_CPUS + 1]; /* as the last sandbox had it */
    LIST_HEAD(, remote_sandbox) leaving;
    bool is_held;  /* no sandbox may start yet */
    char *problem; /* nor for this reason, for a moment */
    struct timer forget;
};

/* The end of backend_ops.prepare. */
int remote_prepare(struct remote_backend *remote, struct error *err);

/* Ends the hold. Unless `problem` is NULL, the sandboxes that have waited fail of it. */
void remote_release(struct remote_backend *remote, const char *problem);

void remote_backend_done(struct remote_backend *remote);
const char *remote_limit_means(const struct backend *backend, enum resource resource);
