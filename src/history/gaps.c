#include "history/gaps.h"

enum gap gaps_find(struct gaps *gaps, const char *path)
{
    pthread_mutex_lock(&gaps->mutex);
    const enum gap *found = pathmap_find(&gaps->paths, path) ?: pathmap_above(&gaps->paths, path);
    enum gap gap = found ? *found : GAP_NONE;
    pthread_mutex_unlock(&gaps->mutex);
    return gap;
}

void gaps_set(struct gaps *gaps, const char *path, enum gap gap)
{
    pthread_mutex_lock(&gaps->mutex);
    enum gap *slot = pathmap_put(enum gap, &gaps->paths, path);
    *slot = gap;
    if (gap == GAP_NONE || gap == GAP_EXCLUDED)
        pathmap_remove(&gaps->paths, slot);
    pthread_mutex_unlock(&gaps->mutex);
}

void gaps_clear(struct gaps *gaps)
{
    pthread_mutex_lock(&gaps->mutex);
    pathmap_done(&gaps->paths);
    pthread_mutex_unlock(&gaps->mutex);
}
