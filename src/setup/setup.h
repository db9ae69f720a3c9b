/* Sets a client up, or takes that back. Every file is tried in memory before any is written, and
 * the edits are kept in the state directory. */
#pragma once

#include "setup/clients.h"

struct setup {
    const cJSON *client;
    const char *project;   /* its directory, or NULL for the user's own settings */
    const char *untrusted; /* no program within it is run; or NULL */
    bool is_exclusive, removes;
    cJSON *values;     /* for client_fill_in() */
    struct buf report; /* of what has changed */
};

/* The client's entry for codecell as it is now, or NULL. The caller frees it. */
cJSON *setup_entry(const struct setup *setup);

/* Whether the client's own shell is off, as --exclusive would have it. */
bool setup_has_shell_off(const struct setup *setup);

int setup_apply(struct setup *setup, struct error *err);
int setup_remove(struct setup *setup, struct error *err);

/* Appends what setup_apply() would put into each file if it were empty. */
void setup_print(const struct setup *setup, struct buf *out);
