/* git's settings files, which code may have written. */
#pragma once

#include <stddef.h>

/* `key` is "section.name" or "section.subsection.name", in the case in which it was written. */
typedef void git_config_fn(void *data, const char *key, const char *value);

/* Takes any bytes, and reads on where git would stop with an error. Keys without a value are left
 * out. */
void git_config_parse(const char *text, size_t len, git_config_fn *visit, void *data);
