/* Turns a plan's mounts, and any guards that must be there from the start, into an engine's
 * options. */
#pragma once

#include "remote/engine.h"
#include "sandbox/plan.h"

/* The files that the plan makes up are kept in the state directory. */
int container_add_mounts(const struct container_engine *engine, const struct plan *plan,
                         const char *state_dir, struct strv *command, struct error *err);
