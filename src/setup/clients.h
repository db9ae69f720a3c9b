/* What codecell knows of each MCP client is data, a file in profiles/clients/ that
 * docs/internals/extending.md describes. This turns it into the settings that are wanted. */
#pragma once

#include "setup/edits.h"

#define CLIENT_NAMES "claude, codex, gemini, opencode, vscode or cursor"
#define ENTRY_NAME "codecell"

/* By its name in any case, which the definition then has as "name". NULL if there is none. */
cJSON *client_definition(const char *name);

/* Adds $command, $args and $argv to the object `values`. */
void client_set_command(cJSON *values, const char *program, const struct strv *args);

/* A copy of part of a definition, with `values` in place of the strings that name them. Within a
 * list, a list is spread out. */
cJSON *client_fill_in(const cJSON *part, const cJSON *values);

/* The settings that one of its "changes" asks for, from the top of the file. */
cJSON *client_wanted(const cJSON *client, const cJSON *change, const cJSON *values);

/* The first of `candidates` that exists, or else the last. `dir` is the project's, or NULL. */
char *client_choose_file(const cJSON *candidates, const char *dir);

const struct format *client_format_of(const char *path);
