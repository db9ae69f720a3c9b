#include "base/beneath.h"
#include "base/dir.h"
#include "base/file_system.h"
#include "index/index.h"

static int status_at(int dir, const char *name, struct statx *ret)
{
    int flags = AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_EMPTY_PATH | AT_STATX_FORCE_SYNC;

    return statx(dir, name, flags, STATX_BASIC_STATS | STATX_BTIME, ret) < 0 ? -errno : 0;
}

void scan_pause(struct tree *tree)
{
    if (tree->open_dir)
        close_fd(&tree->open_dir_fd);
    tree->open_dir = NULL;
}

/* A borrowed O_PATH descriptor; -ESTALE if another directory has taken the node's place. */
static int open_dir(struct tree *tree, struct node *node)
{
    if (node == tree->root)
        return tree->root_fd;
    if (node == tree->open_dir)
        return tree->open_dir_fd;
    scan_pause(tree);

    cleanup_fd int fd = open_beneath(tree->root_fd, node_path(tree, node), O_PATH, 0);
    struct statx status;
    int r = fd < 0 ? fd : status_at(fd, "", &status);
    if (r < 0)
        return r;
    if (!node_is(node, &status))
        return -ESTALE;

    tree->open_dir = node;
    tree->open_dir_fd = take_fd(&fd);
    return tree->open_dir_fd;
}

static void begin_listing(struct tree *tree, struct node *node, unsigned dirty)
{
    int handle = open_dir(tree, node);
    DIR *stream = handle < 0 ? NULL : dir_open(handle, "");

    if (!stream) {
        dir_set_fault(tree, node->dir, handle < 0 ? -handle : errno);
        return;
    }

    const char *remote = remote_file_system(handle);
    node->dir->is_remote = remote;
    tree->remote = tree->remote ?: remote;

    /* Watch first: what the listing then misses raises an event. */
    watch_add(tree, node->dir, handle);
    dir_set_fault(tree, node->dir, 0);
    tree->listing.node = node;
    tree->listing.next_known = node_first_child(node);
    tree->listing.stream = stream;
    tree->listing.dirty = DIRTY_MISSED | (dirty & DIRTY_SUBTREE);
}

static void end_listing(struct tree *tree)
{
    tree->listing.node = NULL;
    dir_close(&tree->listing.stream);
}

static void list_one(struct tree *tree)
{
    struct node *child = tree->listing.next_known;

    if (child) {
        tree->listing.next_known = node_next_sibling(child);
    } else {
        const char *name = dir_next(tree->listing.stream);

        if (name)
            child = node_child(tree, tree->listing.node, name);
        else if (errno)
            dir_set_fault(tree, tree->listing.node->dir, errno);
    }

    if (!child) {
        end_listing(tree);
        return;
    }
    node_mark_dirty(tree, child, tree->listing.dirty, tree->round);
    /* Next, while its directory is open. But the root's entries are all to be known first. */
    if (!child->mode && child->parent->parent && child->parent->parent != tree->root) {
        TAILQ_REMOVE(&tree->queues[child->odd_round], child, in_queue);
        TAILQ_INSERT_HEAD(&tree->queues[child->odd_round], child, in_queue);
    }
}

static void forget_one(struct tree *tree)
{
    struct node *leaf = tree->forgetting;

    /* Unwatched, a directory cannot fill up again while it is being emptied. */
    for (struct node *child; (child = node_first_child(leaf)); leaf = child)
        watch_remove(tree, leaf->dir);

    if (leaf->dir)
        watch_remove(tree, leaf->dir);
    if (leaf == tree->open_dir)
        scan_pause(tree);
    if (leaf == tree->forgetting)
        node_forget(tree, take_ptr(tree->forgetting));
    else
        node_remove(tree, leaf);
}

static bool should_descend(struct tree *tree, const struct node *node)
{
    return node == tree->root || !tree->descend ||
           tree->descend(tree->descend_data, node_path(tree, node));
}

static void accept_status(struct tree *tree, struct node *node, const struct statx *status)
{
    unsigned dirty = node->dirty;
    bool is_new = node->mode == 0;

    node->dirty = 0;
    node_dequeue(tree, node);
    node_update(tree, node, status, dirty);
    if (is_new && S_ISDIR(node->mode) && should_descend(tree, node))
        dir_add(node);
    if (node->dir)
        node->dir->owner = status->stx_uid;
    if (node->dir && (is_new || dirty & (DIRTY_CONTENTS | DIRTY_SUBTREE)))
        begin_listing(tree, node, dirty);
}

static void examine(struct tree *tree, struct node *node)
{
    struct node *parent = node->parent ?: node;
    struct statx status;
    int dir = open_dir(tree, parent);
    int r = dir < 0 ? dir : status_at(dir, node->name, &status);
    bool gone = dir >= 0 && r == -ENOENT && node != tree->root;

    if (r < 0 && !gone) {
        /* What is known stands until the directory can be read again, or turns out to be gone. */
        if (parent->dir)
            dir_set_fault(tree, parent->dir, -r);
        if (node->mode || node == tree->root)
            node_dequeue(tree, node);
        else
            node_remove(tree, node);
    } else if (node->mode && node != tree->root &&
               (gone || node->dirty & DIRTY_REPLACED || !node_is(node, &status))) {
        tree->forgetting = node; /* it stays queued, for whatever has its name now */
    } else if (gone) {
        node_remove(tree, node);
    } else {
        accept_status(tree, node, &status);
    }
}

bool scan_step(struct tree *tree)
{
    struct node *next = TAILQ_FIRST(&tree->queues[tree->round % 2]);

    if (tree->forgetting)
        forget_one(tree);
    else if (tree->listing.node)
        list_one(tree);
    else if (next)
        examine(tree, next);
    else
        return false;
    return true;
}

void scan_done(struct tree *tree)
{
    scan_pause(tree);
    end_listing(tree);
}
