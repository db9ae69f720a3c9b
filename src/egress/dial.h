/* Opens a connection to an allowed target. A name is looked up once, and the very addresses that
 * were checked are tried in turn. */
#pragma once

#include "egress/upstream.h"
#include "egress/wire.h"
#include "net/allow.h"
#include "profile/profile.h"

struct dial;

/* All that it points to must outlast the dial. */
struct dial_spec {
    const struct allow_list *allowed, *own_hosts;
    const struct profile *profile;
    struct host target;
    const struct upstream *upstream; /* to connect to instead, or NULL */
    bool is_tunnel;                  /* ask the upstream proxy for one */
};

struct dial_result {
    struct wire *wire; /* to be taken with wire_move(); NULL after a failure */
    bool is_denied;    /* the target has no address that is allowed */
    const char *why;   /* it failed, as a clause */
};

/* Comes from the loop. The dial is freed when this returns. */
typedef void dial_fn(void *data, const struct dial_result *result);

struct dial *dial_start(uv_loop_t *loop, const struct dial_spec *spec, dial_fn *on_done,
                        void *data);

/* Drops the callback. Accepts NULL. */
void dial_abandon(struct dial *dial);
