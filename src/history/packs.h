/* Finds and rebuilds the object store's damaged packs. These calls block. */
#pragma once

#include "base/strv.h"
#include "git/process.h"

/* Adds their names, without an ending. Unless `is_thorough`, it reads only the first megabytes. */
void packs_list_damaged(const struct repository *repository, bool is_thorough, struct strv *stems);

/* Keeps each of its objects that is still whole. A failure, as of a full disk, destroys none. */
int pack_rebuild(const struct repository *repository, const char *stem, struct error *err);
