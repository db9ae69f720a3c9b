/* Values of one size by path, in an order in which all that lies beneath a directory follows it at
 * once. Zeroed is empty. A value keeps its address until it is removed. */
#pragma once

#include "base/util.h"

#include <bsd/sys/tree.h>

struct pathmap {
    RB_HEAD(pathmap_nodes, pathmap_node) nodes;
    struct pathmap_node *last;
    size_t count;
};

#define cleanup_pathmap cleanup(pathmap_done)

#define PATHMAP_WALK(type, value, first, step)                                                     \
    for (__typeof__((type *)NULL)(value) = (first); (value); (value) = (step)(value))
#define PATHMAP_FOREACH(type, value, map)                                                          \
    PATHMAP_WALK(type, value, pathmap_first(map), pathmap_next)
#define PATHMAP_FOREACH_REVERSE(type, value, map)                                                  \
    PATHMAP_WALK(type, value, pathmap_last(map), pathmap_previous)

void pathmap_done(struct pathmap *map);

/* The value at the path, which is added, zeroed, if there is none. */
#define pathmap_put(type, map, path) ((type *)pathmap_put_sized(map, path, sizeof(type)))
void *pathmap_put_sized(struct pathmap *map, const char *path, size_t size);
void pathmap_remove(struct pathmap *map, void *value);

const char *pathmap_path(const void *value);

/* Each of these gives NULL if there is none. */
void *pathmap_find(const struct pathmap *map, const char *path);
void *pathmap_first(const struct pathmap *map);
void *pathmap_last(const struct pathmap *map);
void *pathmap_next(const void *value);
void *pathmap_previous(const void *value);

/* The first value at or past the path. */
void *pathmap_from(const struct pathmap *map, const char *path);

/* The first value past the path and all that lies beneath it. */
void *pathmap_beyond(const struct pathmap *map, const char *path);

/* The value of the nearest directory above the path that has one. */
void *pathmap_above(const struct pathmap *map, const char *path);
