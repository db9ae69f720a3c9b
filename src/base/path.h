/* Paths on the host. Strings returned are the caller's unless const. */
#pragma once

#include "base/strv.h"

#define PATH_MAX_LINKS 40 /* the most symlinks that the kernel follows in one path */

char *path_join(const char *dir, const char *name);
char *path_parent(const char *path);
const char *path_name(const char *path);

/* An absolute path with ".", ".." and repeated slashes worked out by spelling alone. */
char *path_normalise(const char *path);

/* For normalised paths: `path` relative to `dir` ("" if they are equal), or NULL if outside it. */
const char *path_within(const char *path, const char *dir);
bool path_within_any(const char *path, const struct strv *dirs);

/* $HOME, else the account's, with symlinks resolved. */
const char *path_home(void);

/* $HOME as it is spelt, if that is a plain name for the same directory. Else path_home(). */
const char *path_home_alias(void);

/* Expands a leading "~" or "~/". */
char *path_expand_home(const char *path);

/* codecell's directories under $XDG_STATE_HOME and $XDG_CONFIG_HOME. Neither is created. */
char *path_state_dir(void);
char *path_config_dir(void);

/* The first executable `name` in PATH, or NULL. Relative entries and those within `untrusted`
 * (which may be NULL) are passed over, since sandboxed code could have put a program there. */
char *path_find_program(const char *name, const char *untrusted);

/* Creates the directory and any missing parents, with mode 0700. */
int path_make_dirs(const char *path);

/* Removes `name` in `dir` and all beneath it, following no symlink. Missing is no error. */
int path_remove_tree(int dir, const char *name);
