/* A request's part in the real repository, which the helper of gitsync/ carries out. */
#pragma once

#include "history/work.h"

/* Sets `git` from the record of the work's entry, if it has one. */
void work_git_load(struct work *work);

/* Adds a notice that begins with `words`, unless there are no changes. */
void work_git_describe(struct work *work, const char *words, const struct gitsync_changes *changes);

/* Fails as undoing those would. Otherwise it sets `git_verb`, if there is anything to do. */
int work_git_check_undo(struct work *work);

/* Does `git_verb`, if that is set, as a part of the new entry. */
int work_git_follow(struct work *work, struct entry *entry);
