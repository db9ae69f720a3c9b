/* Shorthands for the tests of history. */
#pragma once

#include "support/client.h"

static inline const char *run_of(const struct reply *reply)
{
    cr_assert(!reply->failed, "%s", reply->line);
    return field_text(reply, "run");
}

static inline const struct reply *history(struct client *client, const char *action,
                                          const char *more)
{
    return call_tool(client, "history",
                     fmt("{'action': '%s'%s%s}", action, *more ? ", " : "", more));
}

static inline const struct reply *undo(struct client *client, const char *run)
{
    return history(client, "undo", fmt("'run': '%s'", run));
}

/* A run waits only so long for it, whereas a checkpoint waits to the end. */
static inline void await_first_snapshot(struct client *client)
{
    expect_ok(history(client, "checkpoint", "'name': 'saved'"));
}

/* A shell word. */
static inline const char *repository(void)
{
    return fmt("'%s'/*/history-1.git", in_home(".local/state/codecell/workspaces"));
}

static inline void check_repository(void)
{
    host_shell("cd %s && git fsck --strict --no-dangling 2>/dev/null", repository());
}

static inline void need_git(void)
{
    require_program("git");
}
