#include "git/changes.h"

struct git_change *git_changes_put(struct pathmap *changes, const char *name, const char *old,
                                   const char *new)
{
    size_t count = changes->count;
    struct git_change *change = pathmap_put(struct git_change, changes, name);
    char *copy = xstrdup_or_null(new);

    if (changes->count > count)
        change->old = xstrdup_or_null(old);
    free(change->new);
    change->new = copy;
    return change;
}

void git_changes_remove(struct pathmap *changes, struct git_change *change)
{
    free(change->old);
    free(change->new);
    pathmap_remove(changes, change);
}

void git_changes_done(struct pathmap *changes)
{
    while (changes->count > 0)
        git_changes_remove(changes, pathmap_first(changes));
}
