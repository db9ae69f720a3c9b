/* Files for one test, in a directory of its own that goes when the test's process ends. */
#pragma once

#include "base/util.h"

/* Its real path. Created on first use. */
const char *scratch_dir(void);

/* Formats a string that lasts as long as the test. */
const char *fmt(const char *format, ...) printf_like(1);

/* `name` within scratch_dir(). */
const char *scratch_path(const char *name);

/* Writes a file, creating its parents, and returns its path. */
const char *put_file(const char *path, const char *text);

/* A file's contents, or NULL if it cannot be read. */
const char *get_file(const char *path);

/* Writes an executable shell script, and returns its path. */
const char *put_script(const char *path, const char *body);

/* A dangling symlink does. */
bool exists(const char *path);

size_t count_matches(const char *pattern);

/* Every name, type, mode, link target and checksum beneath a directory, in ASCII. The command
 * prints the same for its working directory. */
const char *fingerprint_of(const char *directory);
#define FINGERPRINT                                                                                \
    "{ find . -mindepth 1 -printf '%p %y %m %l\\n'; find . -type f -exec cksum {} +; }"            \
    " | LC_ALL=C sort | cat -v"

/* Runs a shell command on the host; the test fails if it does. */
void host_shell(const char *format, ...) printf_like(1);

/* The next of a seeded, repeatable sequence, below `bound`. */
uint32_t seeded_random(uint64_t *state, uint32_t bound);
