#include "replica/replica.h"

#include "base/beneath.h"
#include "base/path.h"
#include "base/thread.h"
#include "base/timer.h"
#include "replica/transfer.h"

#include <sys/socket.h>

/* Past this many, it is quicker to look at everything. */
#define MAX_DIRTY 20000

/* A guest that answers the link may still stall here. */
#define STALL_SECONDS 300

struct replica_watch {
    struct tree_listener listener;
    struct replica *replica;
    const char *root;
};

struct replica {
    struct replica_options options;
    struct transfer transfer;
    int socket; /* the transfer's */
    struct replica_watch watches[3];
    size_t watch_count;
    struct pathmap dirty;
    uint64_t stamp;
    bool has_pushed, is_freed;
    struct timer timer;

    replica_fn *on_done; /* while it is busy */
    void *data;
};

static void on_change(struct tree_listener *listener, const char *path,
                      maybe_unused const struct tree_entry *before,
                      maybe_unused const struct tree_entry *after)
{
    const struct replica_watch *watch = container_of(listener, struct replica_watch, listener);
    struct pathmap *dirty = &watch->replica->dirty;
    cleanup_free char *whole = path_join(watch->root, dirty->count < MAX_DIRTY ? path : "");

    pathmap_put(bool, dirty, whole);
}

static void watch(struct replica *replica, struct tree *tree, const char *root)
{
    struct replica_watch *added = &replica->watches[replica->watch_count++];

    *added = (struct replica_watch){ { on_change }, replica, root };
    tree_listen(tree, &added->listener);
}

static int add_root(struct replica *replica, const char *path, int dir)
{
    int *root = pathmap_put(int, &replica->transfer.sync.roots, path);

    *root = fcntl(dir, F_DUPFD_CLOEXEC, 0);
    return *root < 0 ? -errno : 0;
}

static void destroy(struct replica *replica)
{
    struct transfer *transfer = &replica->transfer;
    struct landing_place *places[] = { &transfer->workspace, &transfer->home };

    ARRAY_FOREACH(place, places) {
        free((*place)->path);
        free((*place)->journal_dir);
    }
    sync_done(&transfer->sync);
    rule_snapshot_unref(transfer->rules);
    pathmap_done(&transfer->hidden);
    pathmap_done(&transfer->next_hidden);
    pathmap_done(&transfer->dirty);
    pathmap_done(&transfer->read_only);
    pathmap_done(&transfer->open_secrets);
    free(transfer->quarantine);
    strv_done(&transfer->announced);
    strv_done(&transfer->left_out);
    strv_done(&transfer->lost);
    pathmap_done(&replica->dirty);
    timer_done(&replica->timer);
    free(replica);
}

int replica_new(const struct replica_options *options, struct replica **ret)
{
    const struct timeval stall = { STALL_SECONDS };
    int socket = link_connect(options->link, NULL);
    if (socket < 0)
        return socket;

    struct replica *replica = xnew(struct replica);
    struct transfer *transfer = &replica->transfer;
    *replica = (struct replica){ *options, .socket = socket };
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &stall, sizeof stall);
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &stall, sizeof stall);
    transfer->sync.view_of = transfer_view_of;
    transfer->max_growth = options->max_growth;
    transfer->quarantine = xstrdup(options->quarantine);
    transfer->home = (struct landing_place){ xstrdup(options->home_inside),
                                             xasprintf("%s.landing", options->home), true };

    int r = sync_open(&transfer->sync, socket)
                ?: add_root(replica, options->home_inside, tree_root_fd(options->home_tree));
    if (r == 0 && options->workspace)
        r = add_root(replica, options->root, options->root_fd);
    if (r < 0) {
        destroy(replica);
        return r;
    }

    watch(replica, options->home_tree, options->home_inside);
    if (options->workspace) {
        transfer->workspace =
            (struct landing_place){ xstrdup(options->root), xstrdup(options->journal_dir),
                                    options->is_writable };
        watch(replica, workspace_tree(options->workspace), options->root);
    }
    if (options->branch_tree)
        watch(replica, options->branch_tree, options->root);
    *ret = replica;
    return 0;
}

void replica_free(struct replica *replica)
{
    if (!replica)
        return;
    for (size_t i = 0; i < replica->watch_count; i++)
        tree_unlisten(&replica->watches[i].listener);
    shutdown(replica->socket, SHUT_RDWR);
    replica->is_freed = true;
    if (!replica->on_done)
        destroy(replica);
}

bool replica_is_busy(const struct replica *replica)
{
    return replica->on_done;
}

static bool misses_changes(const struct replica_options *options)
{
    return tree_shortfall(options->home_tree) ||
           (options->workspace && tree_shortfall(workspace_tree(options->workspace))) ||
           (options->branch_tree && tree_shortfall(options->branch_tree));
}

bool replica_is_behind(const struct replica *replica, uint64_t stamp)
{
    return !replica->has_pushed || replica->dirty.count || replica->transfer.dirty.count ||
           stamp != replica->stamp || misses_changes(&replica->options);
}

static void on_transferred(void *data)
{
    struct replica *replica = data;
    struct transfer *transfer = &replica->transfer;
    cleanup_strv struct strv left_out = transfer->left_out, lost = transfer->lost;
    replica_fn *on_done = take_ptr(replica->on_done);
    struct error failure = transfer->error;

    transfer->left_out = transfer->lost = (struct strv){ 0 };
    if (replica->is_freed)
        destroy(replica);
    else
        on_done(replica->data,
                &(struct replica_report){ transfer->status ? failure.text : NULL,
                                          transfer->status == -EDQUOT, &left_out, &lost });
}

static void renew_rules(struct transfer *transfer, struct workspace *workspace)
{
    cleanup(mount_list_done) struct mount_list guards = { 0 };
    struct error ignored;

    rule_snapshot_unref(transfer->rules);
    transfer->rules = workspace_rules(workspace);
    /* It fails if the workspace has been moved, and then the last list is the best there is. */
    if (workspace_guards(workspace, false, &guards, &ignored) == 0)
        pathmap_done(&transfer->read_only);
    STRV_FOREACH(path, &guards.read_only)
        pathmap_put(bool, &transfer->read_only, path);
}

static void start(struct replica *replica, void (*work)(void *data), replica_fn *on_done,
                  void *data)
{
    struct transfer *transfer = &replica->transfer;

    if (replica->options.workspace)
        renew_rules(transfer, replica->options.workspace);
    replica->on_done = on_done;
    replica->data = data;

    int r = thread_run(replica->options.loop, work, on_transferred, replica);
    if (r < 0) {
        transfer->status = fail(&transfer->error, r, "cannot start a thread: %s", strerror(-r));
        timer_start(&replica->timer, replica->options.loop, 0, on_transferred, replica);
    }
}

static void push(void *data)
{
    transfer_push(&((struct replica *)data)->transfer);
}

static void pull(void *data)
{
    transfer_pull(&((struct replica *)data)->transfer);
}

/* No index follows what they hold, so all of it is looked at. */
static void renew_covers(struct replica *replica, const struct guard_paths *guards)
{
    struct transfer *transfer = &replica->transfer;
    struct pathmap *roots = &transfer->sync.roots;

    for (int *root = pathmap_first(roots), *next; root; root = next) {
        const char *path = pathmap_path(root);

        next = pathmap_next(root);
        if (!streq(path, transfer->home.path) && !streq(path, transfer->workspace.path ?: "")) {
            pathmap_put(bool, &transfer->dirty, path);
            close_fd(root);
            pathmap_remove(roots, root);
        }
    }
    /* One that cannot be opened shows as nothing, and never as what it covers. */
    for (size_t i = 0; i < guards->cover_count; i++) {
        const struct mount *cover = &guards->covers[i];

        *pathmap_put(int, roots, cover->target) =
            open(cover->source, O_PATH | O_DIRECTORY | O_CLOEXEC);
        pathmap_put(bool, &transfer->dirty, cover->target);
    }
}

/* A time that is read before the index is found current is that of what it has judged. */
static void renew_open_secrets(struct replica *replica)
{
    struct workspace *workspace = replica->options.workspace;
    struct pathmap *times = &replica->transfer.open_secrets;
    cleanup_strv struct strv before = { 0 }, after = { 0 };
    struct tree_waiter waiter = { 0 };
    struct stat st;

    pathmap_done(times);
    workspace_open_secrets(workspace, &before);
    STRV_FOREACH(path, &before)
        if (status_beneath(replica->options.root_fd, path, &st) == 0)
            *pathmap_put(int64_t, times, path) = timespec_ns(st.st_ctim);
    if (before.len && tree_sync(workspace_tree(workspace), &waiter))
        workspace_open_secrets(workspace, &after);
    tree_cancel_sync(&waiter);
    PATHMAP_FOREACH(int64_t, time, times)
        if (!strv_contains(&after, pathmap_path(time)))
            *time = 0;
}

void replica_push(struct replica *replica, const struct guard_paths *guards, uint64_t stamp,
                  replica_fn *on_done, void *data)
{
    struct transfer *transfer = &replica->transfer;

    if (!replica->has_pushed || stamp != replica->stamp)
        renew_covers(replica, guards);
    replica->has_pushed = true;
    replica->stamp = stamp;

    if (misses_changes(&replica->options))
        PATHMAP_FOREACH(int, root, &transfer->sync.roots)
            pathmap_put(bool, &transfer->dirty, pathmap_path(root));
    PATHMAP_FOREACH(bool, path, &replica->dirty)
        pathmap_put(bool, &transfer->dirty, pathmap_path(path));
    pathmap_done(&replica->dirty);

    STRV_FOREACH(path, &guards->hidden)
        pathmap_put(bool, &transfer->next_hidden, path);
    if (replica->options.workspace)
        renew_open_secrets(replica);
    start(replica, push, on_done, data);
}

void replica_pull(struct replica *replica, replica_fn *on_done, void *data)
{
    start(replica, pull, on_done, data);
}
