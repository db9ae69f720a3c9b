/* Paths whose status shows that something worked out from them has gone out of date. */
#pragma once

#include "base/strv.h"

/* Zeroed is empty. */
struct witnesses {
    struct strv paths; /* some need not exist */
    uint64_t stamp;
};

/* Call it before looking at the path, so that no change falls between the two. */
void witnesses_add(struct witnesses *witnesses, const char *path);

/* One system call for each. */
bool witnesses_are_unchanged(const struct witnesses *witnesses);

void witnesses_done(struct witnesses *witnesses);
