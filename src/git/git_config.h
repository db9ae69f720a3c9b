/* git's settings files, which code may have written. */
#pragma once

#include "base/buf.h"

#define GIT_CONFIG_MAX_BYTES (4 * MIB)

/* Marks the settings of a repository that code made. */
#define GIT_CONFIG_BY_CODE "# Made in a codecell sandbox."

/* `key` is "section.name" or "section.subsection.name", in the case in which it was written. */
typedef void git_config_fn(void *data, const char *key, const char *value);

/* Takes any bytes, and reads on where git would stop with an error. A key without a value is true.
 */
void git_config_parse(const char *text, size_t len, git_config_fn *visit, void *data);

/* Appends a regular file, following symlinks as git does. False unless that is all of it. */
bool git_config_read(const char *path, struct buf *text);

/* Zeroed is empty. */
struct git_config_writer {
    struct buf text;
    char *section; /* of the last key */
};

/* A git_config_fn, whose `data` is a writer. A key that git would not read is left out. */
void git_config_write(void *data, const char *key, const char *value);
void git_config_writer_done(struct git_config_writer *writer);
