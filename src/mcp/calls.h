/* Tool calls from request to reply: their turn, progress, cancellation, and becoming tasks. */
#pragma once

#include "mcp/request.h"
#include "mcp/tasks.h"
#include "tools/toolbox.h"

/* Calls beyond the first cap wait their turn. Only past the others does reading stop, and with it
 * the sight of cancellations. */
#define CALLS_MAX_RUNNING 128
#define CALLS_MAX_WAITING 1024
#define CALLS_MAX_BYTES (64 * MIB)

struct call;
TAILQ_HEAD(call_list, call);

struct calls {
    struct toolbox *toolbox;
    struct outbox *outbox;
    struct tasks *tasks;
    struct call_list running, waiting;
    size_t running_count, waiting_count, bytes;
    LIST_HEAD(, call) asking; /* the person, in whatever state */
    size_t asking_count;
    bool has_no_input;
};

void calls_init(struct calls *calls, struct toolbox *toolbox, struct outbox *outbox,
                struct tasks *tasks);

/* Cancels all but those that have become tasks. */
void calls_done(struct calls *calls);

/* Takes the request, and the members of `params`, whose `name` is a string. */
void calls_add(struct calls *calls, struct request *request, cJSON *params);

/* Starts those whose turn has come. Each reply wakes the transport for this, rather than start the
 * next call from within a tool's own callback. */
void calls_advance(struct calls *calls);

/* `id` is as request_id_text() gives it. Nothing more is sent for a cancelled call. */
bool calls_have(const struct calls *calls, const char *id);
void calls_cancel(struct calls *calls, const char *id);

bool calls_are_full(const struct calls *calls);
bool calls_are_answered(const struct calls *calls);
