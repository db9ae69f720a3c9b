/* The patterns of a .gitignore, as pure functions. They take any bytes. */
#pragma once

#include "base/strv.h"

/* Zeroed is empty. */
struct patterns {
    struct pattern *items;
    size_t count;
};

enum pattern_verdict {
    VERDICT_NONE,
    VERDICT_IGNORED,
    VERDICT_INCLUDED,
};

/* Adds the lines of a file, up to 2,000 in all. False if there were more. */
bool patterns_add(struct patterns *patterns, const char *text);
void patterns_done(struct patterns *patterns);

/* Of the last that matches. `path` is from the file's directory. */
enum pattern_verdict patterns_match(const struct patterns *patterns, const char *path, bool is_dir);

/* Whether they are a lone "*". */
bool patterns_are_everything(const struct patterns *patterns);
