/* Asks systemd to move this process into a transient scope with delegated cgroup v2 controllers.
 * systemd removes the scope when its last process has ended. */
#pragma once

#include <uv.h>

struct scope_request;

/* The process has moved, or the request has failed or run out of time. The request is freed. */
typedef void scope_fn(void *data);

/* NULL, with no callback, if there is no systemd to ask. */
struct scope_request *scope_request_start(uv_loop_t *loop, scope_fn *on_done, void *data);

/* Drops the callback. Accepts NULL. */
void scope_request_abandon(struct scope_request *request);
