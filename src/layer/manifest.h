/* The list of what one set of layers has put in a home, so that it can be taken out again. It is
 * kept beside the home, out of code's reach. docs/internals/formats.md has the format. */
#pragma once

#include "base/strv.h"

/* The directory for the set `name`. The caller frees it. */
char *manifest_dir(const char *home, const char *name);

bool manifest_exists(const char *home, const char *name);

/* `dir` is that directory. One that is damaged, or of another version, is empty. */
void manifest_read(int dir, struct strv *entries);
int manifest_write(int dir, const struct strv *entries);
