#include "index/index.h"

#include <errno.h>

#define MAX_LISTED_DEPTH 256

static int compare_names(const struct node *a, const struct node *b)
{
    return strcmp(a->name, b->name);
}

static int compare_files(const struct node *a, const struct node *b)
{
    if (a->inode != b->inode)
        return a->inode < b->inode ? -1 : 1;
    /* Another file system may use the same number. */
    return (a->btime_stamp > b->btime_stamp) - (a->btime_stamp < b->btime_stamp);
}

static int compare_inodes(const struct node *a, const struct node *b)
{
    return compare_files(a, b) ?: ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

RB_GENERATE_INTERNAL(children, node, sibling, compare_names, maybe_unused static)
RB_GENERATE_INTERNAL(files, node, by_inode, compare_inodes, maybe_unused static)

static struct node *node_new(struct node *parent, const char *name)
{
    size_t size = strlen(name) + 1;
    struct node *node = xcalloc(1, MAX(sizeof *node, offsetof(struct node, name) + size));

    node->parent = parent;
    memcpy(node->name, name, size);
    return node;
}

void index_init(struct tree *tree)
{
    ARRAY_FOREACH(queue, tree->queues)
        TAILQ_INIT(queue);
    tree->root = node_new(NULL, "");
}

struct node *node_find(const struct node *parent, const char *name)
{
    struct node *node = parent->dir ? RB_ROOT(&parent->dir->children) : NULL;

    for (int order; node && (order = strcmp(name, node->name)) != 0;)
        node = order < 0 ? RB_LEFT(node, sibling) : RB_RIGHT(node, sibling);
    return node;
}

struct node *node_child(struct tree *tree, struct node *parent, const char *name)
{
    struct node *node = node_find(parent, name);
    if (node)
        return node;

    if (tree->entries >= tree->max_entries) {
        dir_set_fault(tree, parent->dir, FAULT_INDEX_FULL);
        return NULL;
    }
    node = node_new(parent, name);
    RB_INSERT(children, &parent->dir->children, node);
    tree->entries++;
    return node;
}

struct node *node_first_child(const struct node *node)
{
    return node->dir ? RB_MIN(children, &node->dir->children) : NULL;
}

struct node *node_next_sibling(struct node *node)
{
    return RB_NEXT(children, NULL, node);
}

const char *node_path(struct tree *tree, const struct node *node)
{
    size_t len = 0;

    for (const struct node *at = node; at->parent; at = at->parent)
        len += strlen(at->name) + (at != node);

    buf_set_len(&tree->path, 0);
    char *start = buf_reserve(&tree->path, len) + len;
    for (const struct node *at = node; at->parent; at = at->parent) {
        size_t name_len = strlen(at->name);

        if (at != node)
            *--start = '/';
        start -= name_len;
        memcpy(start, at->name, name_len);
    }
    buf_set_len(&tree->path, len);
    return start;
}

void node_dequeue(struct tree *tree, struct node *node)
{
    if (node->queued)
        TAILQ_REMOVE(&tree->queues[node->odd_round], node, in_queue);
    node->queued = false;
}

void node_mark_dirty(struct tree *tree, struct node *node, unsigned dirty, uint64_t round)
{
    node->dirty |= dirty;
    if (node->queued && (node->odd_round == round % 2 || round > tree->round))
        return;
    node_dequeue(tree, node);
    node->queued = true;
    node->odd_round = round % 2;
    TAILQ_INSERT_TAIL(&tree->queues[node->odd_round], node, in_queue);
}

/* The first name of that file, or else of the next. */
static struct node *file_from(struct tree *tree, const struct node *file)
{
    struct node *found = NULL;

    for (struct node *at = RB_ROOT(&tree->files); at;) {
        bool is_past = compare_files(at, file) >= 0;

        found = is_past ? at : found;
        at = is_past ? RB_LEFT(at, by_inode) : RB_RIGHT(at, by_inode);
    }
    return found;
}

static bool is_alias(const struct node *other, const struct node *node)
{
    return other && compare_files(other, node) == 0;
}

/* An event names one name of a file. The look passes from its first name to its last, so that many
 * events for a file with many names cost no more than one. */
static void look_at_aliases(struct tree *tree, struct node *node, unsigned dirty)
{
    struct node *next = dirty & DIRTY_ALIAS ? node : file_from(tree, node);

    if (next == node)
        next = RB_NEXT(files, NULL, node);
    if (is_alias(next, node))
        node_mark_dirty(tree, next, DIRTY_ALIAS | (dirty & DIRTY_WRITTEN), tree->round);
}

static void set_space(struct tree *tree, struct node *node, uint64_t blocks)
{
    tree->bytes -= (uint64_t)node->kib * KIB;
    node->kib = MIN((blocks + 1) / 2, UINT32_MAX);
    tree->bytes += (uint64_t)node->kib * KIB;
}

static void set_links(struct tree *tree, struct node *node, uint32_t links)
{
    tree->link_generation += links != node->links && MAX(links, node->links) > 1;
    node->links = links;
}

void index_recheck(struct tree *tree, size_t count)
{
    struct node *node = file_from(tree, &(struct node){ .inode = tree->rechecked_inode + 1 });

    for (count = MIN(count, tree->entries); count > 0; count--) {
        if (!node && !(node = RB_MIN(files, &tree->files)))
            return;
        tree->rechecked_inode = node->inode;
        node_mark_dirty(tree, node, DIRTY_MISSED, tree->round + 1);
        node = RB_NEXT(files, NULL, node);
    }
}

uint64_t tree_link_generation(const struct tree *tree)
{
    return tree->link_generation;
}

void tree_each_linked_file(struct tree *tree, tree_linked_fn *visit, void *data)
{
    struct node *node = tree->link_generation ? RB_MIN(files, &tree->files) : NULL;

    while (node) {
        cleanup_strv struct strv names = { 0 };
        const struct node *first = node;

        for (; is_alias(node, first); node = RB_NEXT(files, NULL, node))
            if (first->links > 1)
                strv_add(&names, node_path(tree, node));
        if (names.len)
            visit(data, &names, first->links, first->size);
    }
}

/* Wraps around for the far dates that utimensat() can set. */
static uint64_t nanoseconds(struct statx_timestamp time)
{
    return (uint64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

static uint32_t btime_stamp(const struct statx *status)
{
    return status->stx_mask & STATX_BTIME ? (uint32_t)nanoseconds(status->stx_btime) : 0;
}

bool node_is(const struct node *node, const struct statx *status)
{
    return node->inode == status->stx_ino && node->btime_stamp == btime_stamp(status) &&
           (node->mode & S_IFMT) == (status->stx_mode & S_IFMT);
}

static struct tree_entry entry_of(const struct node *node)
{
    return (struct tree_entry){ node->mode, node->inode, node->size, node->mtime_ns,
                                node->ctime_ns };
}

static void list_node(const struct tree *tree, const struct node *node, struct buf *listing,
                      unsigned depth)
{
    const size_t align = _Alignof(struct listed_entry);
    size_t start = listing->len, name_size = strlen(node->name) + 1;
    size_t size = (offsetof(struct listed_entry, name) + name_size + align - 1) / align * align;
    struct listed_entry *entry = (struct listed_entry *)buf_reserve(listing, size);

    *entry = (struct listed_entry){ entry_of(node), size, size };
    entry->is_whole = node->dir && !node->dir->fault && depth < MAX_LISTED_DEPTH &&
                      node->dir->owner == tree->root->dir->owner &&
                      (node->mode & S_IRWXU) == S_IRWXU;
    memcpy(entry->name, node->name, name_size);
    buf_set_len(listing, start + size);
    if (!entry->is_whole)
        return;
    for (struct node *child = node_first_child(node); child; child = node_next_sibling(child))
        if (child->mode)
            list_node(tree, child, listing, depth + 1);
    ((struct listed_entry *)(listing->data + start))->span = listing->len - start;
}

void tree_list(const struct tree *tree, struct buf *listing)
{
    if (tree->finished_round > 0)
        list_node(tree, tree->root, listing, 0);
}

static void announce(struct tree *tree, const struct node *node, const struct tree_entry *before,
                     const struct tree_entry *after)
{
    struct tree_listener *listener, *next;

    if (node == tree->root || LIST_EMPTY(&tree->listeners))
        return;

    const char *path = node_path(tree, node);
    LIST_FOREACH_SAFE(listener, &tree->listeners, link, next)
        listener->on_change(listener, path, before, after);
}

void node_update(struct tree *tree, struct node *node, const struct statx *status, unsigned dirty)
{
    struct tree_entry before = entry_of(node);
    int64_t ctime_ns = (int64_t)nanoseconds(status->stx_ctime);
    bool written = dirty & DIRTY_WRITTEN || (dirty & DIRTY_MISSED && ctime_ns != node->ctime_ns);

    node->mode = status->stx_mode;
    node->inode = status->stx_ino;
    node->size = status->stx_size;
    node->mtime_ns = (int64_t)nanoseconds(status->stx_mtime);
    node->btime_stamp = btime_stamp(status);
    node->ctime_ns = ctime_ns;
    set_space(tree, node, status->stx_blocks);
    if (S_ISREG(node->mode)) {
        if (!before.mode)
            RB_INSERT(files, &tree->files, node);
        if (status->stx_nlink > 1 && is_alias(RB_PREV(files, NULL, node), node))
            set_space(tree, node, 0);
        if (status->stx_nlink > 1 || node->links > 1)
            look_at_aliases(tree, node, dirty);
        set_links(tree, node, status->stx_nlink);
        tree->largest_file = MAX(tree->largest_file, node->size);
    }

    struct tree_entry after = entry_of(node);
    written |= before.size != after.size || before.mtime_ns != after.mtime_ns;
    if (before.mode != after.mode || (written && !S_ISDIR(after.mode)))
        announce(tree, node, before.mode ? &before : NULL, &after);
}

void dir_add(struct node *node)
{
    node->dir = xnew(struct dir);
    node->dir->node = node;
}

static void set_unsure(struct tree *tree, struct dir *dir, bool unsure)
{
    if (unsure && !dir->unsure)
        LIST_INSERT_HEAD(&tree->unsure, dir, in_unsure);
    else if (!unsure && dir->unsure)
        LIST_REMOVE(dir, in_unsure);
    dir->unsure = unsure;
}

void dir_set_fault(struct tree *tree, struct dir *dir, int fault)
{
    dir->fault = fault;
    set_unsure(tree, dir, fault || !dir->watch || dir->is_remote);
}

void node_forget(struct tree *tree, struct node *node)
{
    struct tree_entry before = entry_of(node);

    if (node->dir) {
        set_unsure(tree, node->dir, false);
        free(take_ptr(node->dir));
    }
    if (S_ISREG(node->mode)) {
        RB_REMOVE(files, &tree->files, node);
        if (node->links > 1)
            look_at_aliases(tree, node, DIRTY_STATUS);
        set_links(tree, node, 0);
    }
    set_space(tree, node, 0);
    node->mode = 0;
    if (before.mode)
        announce(tree, node, &before, NULL);
}

void node_remove(struct tree *tree, struct node *node)
{
    node_forget(tree, node);
    node_dequeue(tree, node);
    RB_REMOVE(children, &node->parent->dir->children, node);
    tree->entries--;
    free(node);
}

void index_done(struct tree *tree)
{
    LIST_INIT(&tree->listeners);
    for (struct node *node = tree->root; node != tree->root || node_first_child(node);) {
        struct node *child = node_first_child(node), *parent = node->parent;

        if (!child)
            node_remove(tree, node);
        node = child ?: parent;
    }
    node_forget(tree, tree->root);
    free(tree->root);
    buf_done(&tree->path);
}
