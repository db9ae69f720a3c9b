/* The entries that name versions in the backlog, and are stored again once those are read. */
#pragma once

#include "history/backlog.h"

void backlog_drop_entries(struct backlog *backlog);

/* Whether an entry or the stat cache still names it. */
bool version_is_needed(const struct backlog *backlog, const struct version *version);

/* Puts what became of it wherever it is named. */
void version_resolve(struct backlog *backlog, const struct version *version,
                     const struct stat_cache_entry *cached);
