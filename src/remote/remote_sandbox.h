/* A sandbox that another program starts from an image, and whose guest is the static one. A helper
 * of ours runs that program and cleans up after it, even once the server has been killed. */
#pragma once

#include "remote/remote_backend.h"

struct remote_launch {
    const char *role; /* of the helper: see helper.h */
    const char *name;
    const struct strv *request;
    bool has_own_user; /* so that RLIMIT_NPROC counts no task of another's */
    bool holds_others; /* until it is up, and they fail if it does */
    void (*on_up)(struct remote_backend *backend); /* or NULL */
};

/* As backend_ops.start. */
int remote_sandbox_start(struct remote_backend *backend, const struct plan *plan,
                         const struct remote_launch *launch, struct sandbox **ret, int *ret_stream,
                         struct error *err);

/* One that no other sandbox has had. The caller frees it. */
char *remote_new_name(void);

/* Before the backend goes: stops waiting for helpers, which finish by themselves. */
void remote_sandboxes_let_go(struct remote_backend *backend);
