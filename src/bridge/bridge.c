#include "bridge/bridge.h"

#include "base/path.h"

void bridge_init(struct bridge *bridge, uv_loop_t *loop, const struct profile *profile,
                 const char *workspace, const char *top, const char *state_dir, const char *own_dir)
{
    const cJSON *entries = profile_tool_servers(profile), *entry;
    struct strv *writable = &bridge->places.writable;

    if (!entries)
        return;
    bridge->places.workspace = workspace;
    strv_add(writable, top ?: workspace, state_dir);
    for (size_t i = 0; i < profile->mount_count; i++)
        if (profile->mounts[i].write)
            strv_push(writable,
                      realpath(profile->mounts[i].path, NULL) ?: xstrdup(profile->mounts[i].path));

    bridge->dir = path_join(own_dir, "tool-servers");
    bridge->servers = xcalloc(cJSON_GetArraySize(entries), sizeof(struct tool_server *));
    cJSON_ArrayForEach(entry, entries)
        bridge->servers[bridge->count++] =
            tool_server_new(loop, entry, &bridge->places, bridge->dir);
}

void bridge_done(struct bridge *bridge)
{
    for (size_t i = 0; i < bridge->count; i++)
        tool_server_free(bridge->servers[i]);
    free(bridge->servers);
    strv_done(&bridge->places.writable);
    free(bridge->dir);
}
