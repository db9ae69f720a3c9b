/* The servers of network_servers.py, and a codecell that may reach them. */
#pragma once

#include "support/client.h"

struct servers {
    int web, secure, echo, proxy; /* ports on 127.0.0.1 */
    const char *dir;              /* what they serve */
};

/* Started on first use; they end with the test. */
const struct servers *servers(void);

/* What they have been asked so far, a line each. */
const char *servers_log(void);

struct rig_options {
    const char *allow;   /* more of network.allow, as JSON: ", 'a.test'" */
    const char *network; /* more members of network, likewise */
    const char *profile; /* more members of the profile, likewise */
    const char *const *env;
    bool via_proxy; /* name the servers' proxy as the user's own, and allow site.test */
};

/* Allows the web, secure and echo ports, which code finds in $WEB, $SECURE and $ECHO. Code trusts
 * the servers' certificate, and can `from probe import *` (network_probe.py). */
#define serve_networked(...) rig_start(&(struct rig_options){ __VA_ARGS__ })
struct client *rig_start(const struct rig_options *options);

/* Runs Python after that import, and expects it to succeed. */
const struct reply *probe(struct client *client, const char *code);
