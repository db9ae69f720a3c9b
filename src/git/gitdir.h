/* Where git keeps a repository whose `.git` is a file, as in a linked worktree or a submodule.
 * Sandboxed code may have written that file. */
#pragma once

#include "base/strv.h"

/* Adds, unresolved and unchecked, the directories that git would use for the working tree `top`. */
void gitdir_named(const char *top, struct strv *paths);

/* Adds the real paths of those git directories outside the workspace that name it in turn. */
void gitdir_confirmed(const char *root, int root_fd, struct strv *dirs);

bool gitdir_is_repository(const char *dir);

/* The bytes in an object's name. */
size_t gitdir_id_len(int common);

/* The path in a file that holds `prefix`, a path and a line end. Takes any bytes, and returns a
 * string that the caller frees, or NULL. */
char *gitdir_parse_pointer(const char *text, size_t len, const char *prefix);
