/* A repository that code has made is one whose hooks and settings the person's git would follow. */
#pragma once

#include "workspace/guards.h"
#include "workspace/quarantine.h"

/* Renames what could run a program, for the `.git` at `path`, and leaves settings that cannot. Adds
 * a sentence if there was any such thing, unless `notices` is NULL. */
void new_repository_disarm(struct guards *guards, const struct quarantine *quarantine,
                           const char *path, struct strv *notices);
