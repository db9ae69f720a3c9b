/* One connection: from a sandbox to the proxy or a forwarded port, or from the host to a published
 * one. It frees itself when it is over. */
#pragma once

#include "egress/relay.h"
#include "egress/upstream.h"
#include "net/allow.h"
#include "profile/profile.h"

#include <bsd/sys/queue.h>

#define MAX_CONNECTIONS 256 /* for one sandbox */
#define MAX_CONNECTIONS_IN_ALL 1024

/* What all connections share. */
struct proxy {
    uv_loop_t *loop;
    const struct profile *profile;
    struct allow_list allowed;   /* by the profile or a grant, */
    struct strv published;       /* like these ports */
    uint64_t generation;         /* rises when those change */
    struct allow_list own_hosts; /* which the user's own settings name, allowed or not */
    struct upstreams upstreams;
    struct relay relay;
    double idle_ms;
    LIST_HEAD(, connection) connections;
    size_t connection_count;
};

bool proxy_publishes(const struct proxy *proxy, uint16_t port);

enum verdict {
    VERDICT_DENY,
    VERDICT_ALLOW,
    VERDICT_WAIT, /* until the next connections_review() */
};

/* The sandbox that connections belong to. */
struct connection_owner {
    void (*on_connection)(struct connection_owner *owner, const struct host *target, bool allowed,
                          const char *notice);
    /* For a target that is not listed, before any lookup. To deny it, sets `why` to a clause. */
    enum verdict (*judge)(struct connection_owner *owner, const struct host *target,
                          struct error *why);
    size_t connection_count;
};

bool connections_have_room(const struct proxy *proxy, const struct connection_owner *owner);

/* Takes ownership of `fd`. `service` is the listed host to join it to, or NULL for the proxy. */
void connection_start(struct proxy *proxy, struct connection_owner *owner, int fd,
                      const struct host *service);

/* Takes ownership of both, and relays between them while `port` is published. */
void connection_join(struct proxy *proxy, struct connection_owner *owner, int visitor, int inside,
                     uint16_t port);

/* Ends those that the rules no longer allow, and has those that wait judged again. Not from within
 * a connection's callback. */
void connections_review(struct proxy *proxy);

/* Whether any waits for a verdict. */
bool connections_are_held(const struct proxy *proxy, const struct connection_owner *owner);

/* Closes the owner's connections. Those that may still hold bytes which it sent get a moment to
 * deliver them, as they would from the kernel when a process exits. */
void connections_disown(struct proxy *proxy, struct connection_owner *owner);

void connections_close_all(struct proxy *proxy);
