/* The methods that a client may call, and the state they work on. */
#pragma once

#include "mcp/calls.h"

struct peer {
    struct toolbox *toolbox;
    struct outbox outbox;
    struct calls calls;
    struct tasks tasks;
    enum revision negotiated; /* by `initialize`, */
    bool offers_forms;        /* like this */
};

/* Answers the request or takes it. `params` is an object or NULL, and may be emptied. */
typedef void method_fn(struct peer *peer, struct request *request, cJSON *params);

enum method_flag {
    METHOD_LEGACY = 1 << 0,
    METHOD_MODERN = 1 << 1,
    METHOD_OPENING = 1 << 2,   /* may come before any revision is known */
    METHOD_UNBATCHED = 1 << 3, /* may not be part of a batch */
    METHOD_PAGED = 1 << 4,     /* takes a cursor */
    METHOD_PROBE = 1 << 5,     /* is no sign that the client means to stay */
};

struct method {
    const char *name;
    method_fn *handle;
    unsigned flags;
};

/* NULL if there is none. */
const struct method *method_find(const char *name);
