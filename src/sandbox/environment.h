/* The variables that code starts with. Of the host's, only those that the profile or a toolchain
 * passes. */
#pragma once

#include "sandbox/plan.h"

/* Whether code could start this program, named as on a command line. */
bool environment_has_program(const struct toolchains *toolchains, const char *name);

/* Adds NAME=VALUE entries to the plan, one for each name, and any file that they need. The
 * profile's win over all others. */
void environment_build(struct plan *plan, const struct plan_inputs *inputs);

/* For a runtime to add to those, with no loss to what the profile set. The first is for programs
 * that are told that they are root, and would act like it. */
void environment_excuse_root(struct strv *env);
void environment_add_git_setting(struct strv *env, const char *key, const char *value);
