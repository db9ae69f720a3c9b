/* The MCP servers whose tools code may call. None is started until it is needed. */
#pragma once

#include "bridge/tool_server.h"
#include "profile/profile.h"

/* Zeroed has none. */
struct bridge {
    struct tool_server **servers;
    size_t count;
    struct entry_places places;
    char *dir;
};

/* Borrows the profile and `workspace`. `top` is of the repository around that, or NULL. `own_dir`
 * is the workspace's in `state_dir`. */
void bridge_init(struct bridge *bridge, uv_loop_t *loop, const struct profile *profile,
                 const char *workspace, const char *top, const char *state_dir,
                 const char *own_dir);
void bridge_done(struct bridge *bridge);
