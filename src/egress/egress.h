/* The ways in and out of a sandbox's own network namespace: an HTTP proxy, forwarded host ports and
 * published ones, all served from the server's loop, for what the profile and the grants list. */
#pragma once

#include "egress/connection.h"
#include "grants/grants.h"

/* What all of a server's sandboxes share: the rules, the rate and the caps. */
struct egress {
    struct proxy proxy;
    struct host address; /* of the proxy, in each sandbox */
};

/* The process must ignore SIGPIPE. */
int egress_new(uv_loop_t *loop, const struct profile *profile, const struct grants *grants,
               struct egress **ret, struct error *err);

/* Its gateways must have been freed. Accepts NULL. */
void egress_free(struct egress *egress);

/* Ends the connections that are no longer allowed. Gateways are still to be synced. */
void egress_set_grants(struct egress *egress, const struct grants *grants);

/* The indexes and git remotes that the user's own settings name. The user may be asked about one
 * even if it is local, and once it is allowed its name may lead to a private address. */
void egress_set_own_hosts(struct egress *egress, const struct strv *entries);

/* Adds the NAME=VALUE entries that point programs at the proxy, if there is one. */
void egress_environment(const struct egress *egress, struct strv *env);
