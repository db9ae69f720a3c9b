/* The values of execute_code's `language`: Python, Bash, and those of the profile's languages that
 * are installed. */
#pragma once

#include "tools/tool.h"

/* Fits the argument's schema to the profile. */
void languages_describe(struct context *context, cJSON *schema);

/* `name` has passed that schema, or is NULL for the default. */
void languages_choose(const struct profile *profile, const char *name, struct run_request *request);

/* The name of Bash or of a language that the profile adds, by any word for it; or NULL. */
const char *languages_find(const struct profile *profile, const char *word);
