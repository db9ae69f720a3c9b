/* Profiles whose MCP servers are tool_server.py. */
#pragma once

#include "support/client.h"

#define IMPORT "from codecell import tools, find_tools, ToolError\n"
#define ALL_TOOLS ", 'tools': ['*']"

static inline const char *tool_server_script(void)
{
    return put_file(scratch_path("tool_server.py"), get_file("tests/e2e/tool_server.py"));
}

/* An entry's members, to which `more` adds after a comma. */
static inline const char *tool_entry(const char *manner, const char *more)
{
    return fmt("{'command': '" PYTHON "', 'args': ['%s', '%s', '%s']%s}", tool_server_script(),
               scratch_path("received"), manner, more);
}

/* `settings` are more of the profile, with a comma after them. */
static inline const char *shop_profile(const char *settings, const char *entry)
{
    return fmt("{%s 'mcp': {'servers': {'shop': %s}}}", settings, entry);
}

static inline struct client *serve_shop(const char *more)
{
    return serve(.profile = shop_profile("", tool_entry("legacy", more)));
}

/* All that the servers have read. */
static inline const char *received(void)
{
    return get_file(scratch_path("received")) ?: "";
}

/* The message of the ToolError that this expression must raise. */
static inline const char *error_of(struct client *client, const char *call, const char *arguments)
{
    const struct reply *reply = py(client, fmt(IMPORT "%s", call), arguments);

    expect_field_has(reply, "error/type", "ToolError");
    return field_text(reply, "error/message");
}
