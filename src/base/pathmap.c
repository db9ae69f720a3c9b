#include "base/pathmap.h"

struct pathmap_node {
    RB_ENTRY(pathmap_node) link;
    uint32_t value_size, path_len; /* the path follows the value */
    uint64_t value[];
};

static int rank(char byte)
{
    return byte == '\0' ? 0 : byte == '/' ? 1 : (unsigned char)byte + 1;
}

static const char *path_of(const struct pathmap_node *node)
{
    return (const char *)node->value + node->value_size;
}

/* Paths in one map have much in common, which is passed over a word at a time. */
static int compare(const char *path, size_t len, const struct pathmap_node *node)
{
    const char *other = path_of(node);
    size_t at = 0;

    for (len = MIN(len, node->path_len); at + 8 <= len && memcmp(path + at, other + at, 8) == 0;)
        at += 8;
    while (at < len && path[at] == other[at])
        at++;
    return rank(path[at]) - rank(other[at]);
}

static int compare_nodes(const struct pathmap_node *a, const struct pathmap_node *b)
{
    return compare(path_of(a), a->path_len, b);
}

RB_GENERATE_INTERNAL(pathmap_nodes, pathmap_node, link, compare_nodes, maybe_unused static)

/* The node of that path, or else that beneath which it would go, on the side that `order` gives. */
static struct pathmap_node *descend(const struct pathmap *map, const char *path, int *order)
{
    struct pathmap_node *node = map->last;
    size_t len = strlen(path);

    /* Large maps are mostly filled in order. */
    if (!node || (*order = compare(path, len, node)) >= 0)
        return node;
    for (struct pathmap_node *next = RB_ROOT(&map->nodes); next && *order;
         next = *order < 0 ? RB_LEFT(node, link) : RB_RIGHT(node, link))
        *order = compare(path, len, node = next);
    return node;
}

static struct pathmap_node *node_of(const void *value)
{
    return container_of(value, struct pathmap_node, value);
}

static void *value_of(struct pathmap_node *node)
{
    return node ? node->value : NULL;
}

static void free_subtree(struct pathmap_node *node)
{
    if (!node)
        return;
    free_subtree(RB_LEFT(node, link));
    free_subtree(RB_RIGHT(node, link));
    free(node);
}

void pathmap_done(struct pathmap *map)
{
    free_subtree(RB_ROOT(&map->nodes));
    *map = (struct pathmap){ 0 };
}

void *pathmap_put_sized(struct pathmap *map, const char *path, size_t size)
{
    int order = 1;
    struct pathmap_node *parent = descend(map, path, &order);
    if (order == 0)
        return parent->value;

    size_t len = strlen(path);
    struct pathmap_node *node = xcalloc(1, sizeof *node + size + len + 1);
    node->value_size = size;
    node->path_len = len;
    memcpy((char *)node->value + size, path, len + 1);
    RB_SET(node, parent, link);
    *(!parent     ? &RB_ROOT(&map->nodes)
      : order < 0 ? &RB_LEFT(parent, link)
                  : &RB_RIGHT(parent, link)) = node;
    pathmap_nodes_RB_INSERT_COLOR(&map->nodes, node);
    if (parent == map->last && order > 0)
        map->last = node;
    map->count++;
    return node->value;
}

void pathmap_remove(struct pathmap *map, void *value)
{
    if (node_of(value) == map->last)
        map->last = RB_PREV(pathmap_nodes, NULL, map->last);
    free(RB_REMOVE(pathmap_nodes, &map->nodes, node_of(value)));
    map->count--;
}

const char *pathmap_path(const void *value)
{
    return path_of(node_of(value));
}

void *pathmap_find(const struct pathmap *map, const char *path)
{
    int order = 1;
    struct pathmap_node *node = descend(map, path, &order);

    return order == 0 ? node->value : NULL;
}

void *pathmap_first(const struct pathmap *map)
{
    return value_of(RB_MIN(pathmap_nodes, (struct pathmap_nodes *)&map->nodes));
}

void *pathmap_last(const struct pathmap *map)
{
    return value_of(map->last);
}

void *pathmap_next(const void *value)
{
    return value_of(RB_NEXT(pathmap_nodes, NULL, node_of(value)));
}

void *pathmap_previous(const void *value)
{
    return value_of(RB_PREV(pathmap_nodes, NULL, node_of(value)));
}

void *pathmap_from(const struct pathmap *map, const char *path)
{
    int order = 0;
    struct pathmap_node *node = descend(map, path, &order);

    return value_of(order > 0 ? RB_NEXT(pathmap_nodes, NULL, node) : node);
}

void *pathmap_beyond(const struct pathmap *map, const char *path)
{
    cleanup_free char *key = xasprintf("%s\1", path);

    return pathmap_from(map, key);
}

void *pathmap_above(const struct pathmap *map, const char *path)
{
    cleanup_free char *above = xstrdup(path);
    void *value = NULL;

    for (char *slash; !value && (slash = strrchr(above, '/'));) {
        *slash = '\0';
        value = pathmap_find(map, above);
    }
    return value;
}
