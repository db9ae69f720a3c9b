/* What the tests of branches have in common. */
#pragma once

#include "support/client.h"

#define ON_A "{'branch': 'a'}"
#define ON_B "{'branch': 'b'}"

static inline const struct reply *act(struct client *client, const char *action, const char *branch)
{
    return call_tool(client, "branches", fmt("{'action': '%s', 'branch': '%s'}", action, branch));
}

static inline void put(const char *name, const char *text)
{
    put_file(in_workspace(name), text);
}

/* The shell's pattern for a branch's folder in the state directory. */
static inline const char *folder_of(const char *branch)
{
    return fmt("'%s'/workspaces/*/branches/%s.branch", in_home(".local/state/codecell"), branch);
}

static inline bool is_overlay(const char *branch)
{
    return system(fmt("grep -q overlay %s/branch.json", folder_of(branch))) == 0;
}

static inline void require_overlay(const char *branch)
{
    if (is_overlay(branch))
        return;
    cr_assert_not(can_mount_overlays(), "branch %s is a copy, though overlays work here", branch);
    cr_skip_test("this machine offers no overlay mount here");
}
