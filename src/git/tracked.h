/* The paths in a repository's index, and the directories above them. Code may have written it. */
#pragma once

#include "git/index.h"

/* Zeroed is empty. */
struct tracked {
    uint64_t *hashes; /* sorted */
    size_t count;
};

/* Of the working tree `top`. What cannot be read counts as untracked. */
void tracked_read(struct tracked *tracked, const char *top);
void tracked_done(struct tracked *tracked);

/* Takes any bytes. */
void tracked_parse(struct tracked *tracked, const struct git_index *index);

bool tracked_has(const struct tracked *tracked, const char *path);
