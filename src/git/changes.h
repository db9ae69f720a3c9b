/* What differs between two states of a repository, by the name of a ref or by a path in the index.
 */
#pragma once

#include "base/pathmap.h"
#include "git/object_id.h"

/* The values are text, which refs.h and index.h describe. NULL is none. */
struct git_change {
    char *old, *new;
};

#define cleanup_git_changes cleanup(git_changes_done)

/* Copies its arguments. A name that is there already keeps its `old`. */
struct git_change *git_changes_put(struct pathmap *changes, const char *name, const char *old,
                                   const char *new);
void git_changes_remove(struct pathmap *changes, struct git_change *change);
void git_changes_done(struct pathmap *changes);

static inline bool git_values_equal(const char *a, const char *b)
{
    return streq(a ?: "", b ?: "");
}

/* A value is made of lines, each of which begins with an object's name, unless it names a ref. */
#define GIT_FOREACH_LINE(line, value)                                                              \
    for (const char *(line) = (value); (line) && *(line); (line) = git_next_line(line))

static inline const char *git_next_line(const char *line)
{
    const char *end = strchr(line, '\n');

    return end ? end + 1 : NULL;
}
