/* Saves the bytes of the backlog's versions, one by one or in bulk. */
#pragma once

#include "history/backlog.h"

/* Whether the host rewrites that file so often that it should wait until it is needed. */
bool backlog_should_throttle(struct backlog *backlog, const char *path);

/* Whether the file is still that version. */
bool version_is_present(const struct backlog *backlog, const struct version *version);

/* Does nothing if it has changed meanwhile, or is no longer needed. */
void version_save(struct backlog *backlog, const struct version *version, bool ignores_room);

bool version_is_bulk(const struct backlog *backlog, const struct version *version);

/* Saves the next few, which are bulk. `ret_count` says how many it has taken on, even if it fails.
 * -ECANCELED if they should wait. */
int backlog_save_bulk(struct backlog *backlog, enum urgency urgency, size_t *ret_count);
