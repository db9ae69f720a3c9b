/* The ports on which one sandbox's code listens. One that is published appears on the host's
 * loopback for as long as code listens, so it is free for the user's own programs otherwise. */
#pragma once

#include "egress/connection.h"
#include "sandbox/sandbox.h"

struct publisher;

struct publisher *publisher_new(struct proxy *proxy, struct connection_owner *owner,
                                struct sandbox *sandbox);

/* Accepts NULL. */
void publisher_free(struct publisher *publisher);

/* Note each listening socket, and then update. `notices` is as for gateway_scan(). */
void publisher_note_port(struct publisher *publisher, const struct host *local);
void publisher_update(struct publisher *publisher, struct strv *notices);
