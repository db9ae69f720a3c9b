/* Work goes in rounds. A round settles what was dirty when it began, and what that uncovers;
 * events that come meanwhile wait for the next. So a round ends under any load, and a sync is the
 * end of the first round to begin after it. */
#include "base/clock.h"
#include "base/fd.h"
#include "base/strv.h"
#include "index/index.h"

#include <sys/inotify.h>

#define MAX_ENTRIES 1000000
#define SLICE_MS 1

/* Long enough to fold a flood of writes into one look, too short for the kernel's queue to fill. */
#define DEBOUNCE_MS 5

/* Rescans of a held tree rest four times as long as they took, and at least this. */
#define MIN_RESCAN_REST_MS 20

/* A file takes some 4 microseconds, so rechecks take a hundredth of the time, and 2 ms at once. */
#define RECHECKS_PER_MS 2.5
#define MIN_RECHECKS 8
#define MAX_RECHECKS 500

static void on_turn(uv_idle_t *worker);

static void wake(void *data)
{
    struct tree *tree = data;

    uv_idle_start(&tree->worker, on_turn);
}

static void on_readable(uv_poll_t *poll, maybe_unused int status, maybe_unused int events)
{
    struct tree *tree = poll->data;

    uv_poll_stop(poll);
    timer_start(&tree->debounce, tree->loop, DEBOUNCE_MS, wake, tree);
}

static void on_rescan_due(void *data)
{
    struct tree *tree = data;

    tree->rescan_due = true;
    wake(tree);
}

static void plan_rescan(struct tree *tree, double last_ms)
{
    if (tree->holds > 0 && !LIST_EMPTY(&tree->unsure) && !timer_is_running(&tree->rescan))
        timer_start(&tree->rescan, tree->loop, MAX(4 * last_ms, MIN_RESCAN_REST_MS), on_rescan_due,
                    tree);
}

static bool in_round(const struct tree *tree)
{
    return tree->finished_round < tree->round;
}

static void begin_round(struct tree *tree)
{
    struct dir *dir;

    tree->round++;
    tree->round_began = now_ms();
    tree->backlog = watch_backlog(tree);
    if (tree->rescan_due) {
        tree->rescan_due = false;
        timer_stop(&tree->rescan);
        LIST_FOREACH(dir, &tree->unsure, in_unsure)
            node_mark_dirty(tree, dir->node, DIRTY_CONTENTS, tree->round);
    }
}

static bool step(struct tree *tree)
{
    if (tree->backlog == 0)
        return scan_step(tree);

    size_t len = watch_read(tree, tree->round);
    tree->backlog = len > 0 && len < tree->backlog ? tree->backlog - len : 0;
    return true;
}

/* Returns whether the round is over. */
static bool work_slice(struct tree *tree)
{
    double deadline = now_ms() + SLICE_MS;
    bool more = step(tree);

    for (unsigned i = 1; more && (i % 4 || now_ms() < deadline); i++)
        more = step(tree);
    scan_pause(tree);
    if (!more) {
        tree->finished_round = tree->round;
        plan_rescan(tree, now_ms() - tree->round_began);
    }
    return !more;
}

/* Keeps the kernel's queue from overflowing during a long round. */
static void read_ahead(struct tree *tree)
{
    double deadline = now_ms() + SLICE_MS;

    while (watch_read(tree, tree->round + 1) > 16 * KIB && now_ms() < deadline)
        continue;
}

static void rest(struct tree *tree)
{
    uv_idle_stop(&tree->worker);
    if (!TAILQ_EMPTY(&tree->queues[(tree->round + 1) % 2]))
        timer_start(&tree->debounce, tree->loop, DEBOUNCE_MS, wake, tree);
    else if (tree->inotify_fd >= 0)
        uv_poll_start(&tree->poll, UV_READABLE, on_readable);
}

static void on_turn(uv_idle_t *worker)
{
    struct tree *tree = worker->data;
    struct tree_waiter *waiter;

    if (!in_round(tree))
        begin_round(tree);
    else if (tree->backlog == 0)
        read_ahead(tree);
    if (!work_slice(tree))
        return;

    /* A waiter may sync again, or free the tree. */
    while ((waiter = TAILQ_FIRST(&tree->waiters)) && waiter->round <= tree->finished_round) {
        tree_cancel_sync(waiter);
        waiter->on_current(waiter);
    }
    if (!tree->closing && !in_round(tree) && !tree->rescan_due)
        rest(tree);
}

bool tree_sync(struct tree *tree, struct tree_waiter *waiter)
{
    tree_cancel_sync(waiter);
    waiter->round = tree->round + 1;
    tree->rescan_due = true;
    if (!in_round(tree)) {
        begin_round(tree);
        if (work_slice(tree))
            return true;
    }
    waiter->tree = tree;
    TAILQ_INSERT_TAIL(&tree->waiters, waiter, link);
    wake(tree);
    return false;
}

void tree_cancel_sync(struct tree_waiter *waiter)
{
    if (waiter->tree)
        TAILQ_REMOVE(&waiter->tree->waiters, waiter, link);
    waiter->tree = NULL;
}

void tree_reexamine(struct tree *tree, const char *path)
{
    cleanup_strv struct strv names = { 0 };
    struct node *node = tree->root;

    strv_split(&names, path, "/");
    STRV_FOREACH(name, &names)
        node = node ? node_find(node, name) : NULL;
    if (node) {
        node_mark_dirty(tree, node, DIRTY_REPLACED, tree->round + 1);
        wake(tree);
    }
}

void tree_recheck(struct tree *tree)
{
    double now = now_ms();

    index_recheck(tree, (size_t)MIN(MIN_RECHECKS + (now - tree->rechecked_at) * RECHECKS_PER_MS,
                                    MAX_RECHECKS));
    tree->rechecked_at = now;
}

void tree_hold(struct tree *tree)
{
    tree->holds++;
    plan_rescan(tree, 0);
}

void tree_release(struct tree *tree)
{
    if (--tree->holds == 0)
        timer_stop(&tree->rescan);
}

/* Without an instance, which a user has few of, every directory is simply unwatched. */
static void open_inotify(struct tree *tree)
{
    tree->inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (tree->inotify_fd < 0 || uv_poll_init(tree->loop, &tree->poll, tree->inotify_fd) < 0) {
        close_fd(&tree->inotify_fd);
        return;
    }
    tree->poll.data = tree;
    tree->handles++;
}

int tree_open(uv_loop_t *loop, const char *root, tree_filter_fn *descend, void *data,
              struct tree **ret, struct error *err)
{
    int root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root_fd < 0)
        return fail_errno(err, "cannot open the directory %s", root);

    struct tree *tree = xnew(struct tree);
    *tree = (struct tree){
        .loop = loop,
        .root_fd = root_fd,
        .descend = descend,
        .descend_data = data,
        .max_entries = MAX_ENTRIES,
        .max_watches = SIZE_MAX,
        .handles = 1,
    };
    TAILQ_INIT(&tree->waiters);
    uv_idle_init(loop, &tree->worker);
    tree->worker.data = tree;
    open_inotify(tree);
    index_init(tree);
    node_mark_dirty(tree, tree->root, DIRTY_STATUS, tree->round + 1);
    wake(tree);
    *ret = tree;
    return 0;
}

void tree_limit(struct tree *tree, size_t watches, size_t entries)
{
    tree->max_watches = watches;
    tree->max_entries = MIN(entries, MAX_ENTRIES);
}

static void on_closed(uv_handle_t *handle)
{
    struct tree *tree = handle->data;

    if (--tree->handles == 0)
        free(tree);
}

void tree_free(struct tree *tree)
{
    if (!tree)
        return;
    tree->closing = true;
    while (!TAILQ_EMPTY(&tree->waiters))
        tree_cancel_sync(TAILQ_FIRST(&tree->waiters));
    timer_done(&tree->debounce);
    timer_done(&tree->rescan);
    uv_close((uv_handle_t *)&tree->worker, on_closed);
    if (tree->inotify_fd >= 0)
        uv_close((uv_handle_t *)&tree->poll, on_closed);
    close_fd(&tree->inotify_fd);
    scan_done(tree);
    index_done(tree);
    close_fd(&tree->root_fd);
}

int tree_root_fd(const struct tree *tree)
{
    return tree->root_fd;
}

void tree_listen(struct tree *tree, struct tree_listener *listener)
{
    LIST_INSERT_HEAD(&tree->listeners, listener, link);
}

void tree_unlisten(struct tree_listener *listener)
{
    LIST_REMOVE(listener, link);
}

uint64_t tree_bytes(const struct tree *tree)
{
    return tree->bytes;
}

uint64_t tree_largest_file(const struct tree *tree)
{
    return tree->largest_file;
}

const char *tree_remote_file_system(const struct tree *tree)
{
    return tree->remote;
}

#define UNSEEN " Changes there are not reported, and do not count towards the disk limit."

static const char *describe_fault(int fault)
{
    switch (fault) {
    case 0:
    case ENOENT: /* it was moved or removed, which the next round will find */
    case ENOTDIR:
    case ELOOP:
    case ESTALE:
        return NULL;
    case FAULT_INDEX_FULL:
        return "There are too many files to keep track of, so some directories are left "
               "out." UNSEEN;
    case ENAMETOOLONG:
        return "Some directories are nested too deeply to look into." UNSEEN;
    case EACCES:
        return "The permissions of some directories forbid looking into them." UNSEEN;
    default:
        return "Some directories could not be read." UNSEEN;
    }
}

bool tree_is_full(const struct tree *tree)
{
    return tree->entries >= tree->max_entries;
}

const char *tree_shortfall(const struct tree *tree)
{
    const struct dir *dir;
    struct stat root;

    /* The kernel sends no event for this while a descriptor is open on it. */
    if (tree->entries == 0 && fstat(tree->root_fd, &root) == 0 && root.st_nlink == 0)
        return "The directory itself has been deleted.";
    LIST_FOREACH(dir, &tree->unsure, in_unsure)
        if (describe_fault(dir->fault))
            return describe_fault(dir->fault);
    return NULL;
}
