/* Turns an entry of the profile's mcp.servers into a command, unless sandboxed code could steer it.
 * The server runs outside the sandbox, as the user. */
#pragma once

#include "base/error.h"
#include "base/json.h"

/* Real paths. */
struct entry_places {
    const char *workspace;
    struct strv writable; /* by code, under this profile or another */
};

/* Zeroed is empty. */
struct entry_command {
    struct strv argv, env;
    struct strv secrets; /* what no result may show */
    struct strv values;  /* what no log may show: those, and all of its own variables */
};

/* Fills a zeroed command, which needs entry_command_done() whatever the outcome. The error is a
 * clause that holds no value of `env`. */
int entry_resolve(const cJSON *entry, const struct entry_places *places, struct entry_command *ret,
                  struct error *err);
void entry_command_done(struct entry_command *command);
