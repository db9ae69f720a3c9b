/* A branch as an overlay mount, and what that leaves in its upper directory. */
#pragma once

#include "branch/dir.h"
#include "layer/overlay_fs.h"

/* Whether this machine can mount a branch that has just been prepared. Forks. */
bool overlay_works(const struct branch_dir *dir, const char *root, const struct identity *identity);

/* Moves the calling process into new namespaces, in which the branch is at BRANCH_DIR_VIEW. */
int overlay_mount(const struct branch_dir *dir, const char *root, const struct identity *identity,
                  struct error *err);

/* Stands for an entry that the branch has removed. */
bool overlay_is_whiteout(const struct stat *st);

/* Whether a directory has taken the place of the workspace's, rather than adding to it. */
bool overlay_is_opaque(int files, const char *path);

/* Lets the workspace's entry show again, if that is one of those two. It must not be mounted. */
bool overlay_uncover(int files, const char *path, const struct stat *st);
