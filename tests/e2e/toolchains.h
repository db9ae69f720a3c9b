/* What the tests of the home have in common. Its toolchains are scripts in the real layouts;
 * `make test-parity` has the real ones. */
#pragma once

#include "canaries.h"

#define SYSTEM_PATH "/usr/bin:/bin"
#define CACHED ".cargo/registry/src/crate/lib.rs"
#define SYSROOT ".rustup/toolchains/stable"

/* Adds a variable to the environment that TestBothKinds gives. */
static inline const char *const *env_with(const char *const *env, const char *entry)
{
    static const char *both[3];

    both[0] = entry;
    both[1] = env ? *env : NULL;
    return both;
}

/* A server whose PATH has this directory of the home's first. */
static inline struct client *serve_with_path(const char *const *env, const char *dir)
{
    return serve(.env = env_with(env, fmt("PATH=%s:" SYSTEM_PATH, in_home(dir))));
}

static inline void expect_no_canary(struct client *client)
{
    expect_field_lacks(sh(client, "grep -rsh canary- ~/ /etc/ /tmp/ /.codecell/; env"), "stdout",
                       "canary-");
}
