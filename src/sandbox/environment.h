/* The variables that code starts with. Of the host's, only those that the profile passes. */
#pragma once

#include "profile/profile.h"
#include "python/python.h"

/* For a virtual environment, the plan must put sitecustomize.py in this directory. */
#define ENVIRONMENT_SITE_DIR "/.codecell/site"

/* Whether code could start this program, named as on a command line. */
bool environment_has_program(const struct profile *profile, const char *name);

/* Adds NAME=VALUE entries, one for each name. The profile's win over those of `proxy`. `python` may
 * be NULL. */
void environment_build(const struct profile *profile, const struct python *python,
                       const struct strv *proxy, struct strv *env);
