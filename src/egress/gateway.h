/* One sandbox's listeners and connections. */
#pragma once

#include "egress/egress.h"
#include "sandbox/sandbox.h"

struct gateway;

/* From the loop: a connection to `target` (host:port, printable) was allowed or denied. `notice` is
 * a sentence for the model, or NULL. */
typedef void gateway_fn(void *data, const char *target, bool allowed, const char *notice);

/* Decides on a target that is not listed. To deny it, sets `why` to a clause. */
typedef enum verdict gateway_judge_fn(void *data, const struct host *target, struct error *why);

struct gateway_events {
    /* It has the sockets that gateway_sync() asked for, or else `why` is a clause. The gateway may
     * be freed from within this one. */
    void (*on_synced)(void *data, const char *why);
    gateway_fn *on_connection;
    gateway_judge_fn *judge;
};

/* For a sandbox that has said hello, and that outlasts it. */
struct gateway *gateway_new(struct egress *egress, struct sandbox *sandbox,
                            const struct gateway_events *events, void *data);

/* Makes its listeners match the rules. -EINPROGRESS until on_synced, and then ask again. */
int gateway_sync(struct gateway *gateway);

/* Looks for ports on which code listens, and publishes those that may be. Unless `notices` is NULL,
 * adds a sentence on each that is news. */
void gateway_scan(struct gateway *gateway, struct strv *notices);

/* Closes its connections, giving what the code has already sent two seconds to leave. No callback
 * follows. Accepts NULL. */
void gateway_free(struct gateway *gateway);

/* Whether one waits for a verdict. */
bool gateway_holds_connection(const struct gateway *gateway);
