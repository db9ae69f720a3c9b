/* The rest of a repository, for a server that was started in one of its subdirectories. Code sees
 * it read-only and under the workspace's rules, without what git ignores there. */
#pragma once

#include "sandbox/plan.h"

#include <uv.h>

struct monorepo;

/* The top of the one that `workspace` is a part of, which the caller frees. NULL if there is none,
 * or if it is too wide to show. */
char *monorepo_find(const char *workspace);

struct monorepo_options {
    uv_loop_t *loop;
    const char *top, *workspace, *state_dir;
    const struct profile *profile;
    void (*on_change)(void *data); /* to its guards, or what monorepo_settle() was waiting for */
    void *data;
};

/* The strings are borrowed. */
int monorepo_open(const struct monorepo_options *options, struct monorepo **ret, struct error *err);

/* Accepts NULL. */
void monorepo_free(struct monorepo *monorepo);

/* Has the next settling catch up with this moment. */
void monorepo_recheck(struct monorepo *monorepo);

/* Whether its guards are known. */
bool monorepo_settle(struct monorepo *monorepo);

/* Adds the paths to hide. They are current while the generation holds. */
int monorepo_guards(struct monorepo *monorepo, struct guard_paths *guards, struct error *err);
uint64_t monorepo_generation(const struct monorepo *monorepo);

/* As workspace_git_dirs(). */
void monorepo_git_dirs(const struct monorepo *monorepo, struct strv *dirs);
