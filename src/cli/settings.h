/* From the options to the profile and the workspace. Paths returned are the caller's. */
#pragma once

#include "cli/options.h"
#include "profile/profile.h"

/* The profile with the options laid over it. */
int settings_load_profile(const struct options *options, struct profile **ret, struct error *err);

/* Its real path. */
int settings_find_workspace(const struct options *options, char **ret, struct error *err);

/* For a command that found nothing: says so if it was typed in a subdirectory of a workspace. */
void settings_point_upward(const struct options *options);

/* A model knows the workspace by the client's name for it, which may go through a symlink. NULL if
 * it does not. */
char *settings_find_alias(const struct options *options, const char *workspace);
