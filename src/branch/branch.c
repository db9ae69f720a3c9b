#include "base/path.h"
#include "branch/copy.h"
#include "branch/internal.h"
#include "branch/locks.h"
#include "layer/overlay_fs.h"

/* An unused branch stays open for the next call, unless the workspace changes first. */
#define LINGER_MS 30000

static void close_branch(struct branch *branch)
{
    LIST_REMOVE(branch, link);
    timer_done(&branch->timer);
    tree_free(branch->tree);
    branch_rules_done(&branch->rules);
    branch_dir_done(&branch->dir);
    mount_helper_free(branch->helper);
    free(branch->name);
    free(branch->git_view);
    free(branch);
}

static void on_lingered(void *data)
{
    close_branch(data);
}

/* A copy catches up only as it is opened, so one that is behind is opened a second time. */
static bool takes_holds(const struct branch *branch)
{
    return branch->state == BRANCH_OPENING ||
           (branch->state == BRANCH_OPEN && !(branch->is_behind && branch->overlay < 0));
}

static void drop_hold(struct branch *branch)
{
    if (--branch->holds > 0)
        return;
    /* One that is still opening goes on: a copy is worth finishing for the next call. */
    if (!takes_holds(branch) || (branch->state == BRANCH_OPEN && branch->is_behind))
        close_branch(branch);
    else if (branch->state == BRANCH_OPEN)
        timer_start(&branch->timer, branch->branches->loop, LINGER_MS, on_lingered, branch);
}

static void answer_holds(void *data)
{
    struct branch *branch = data;
    struct branch_hold *hold;

    branch->holds++; /* the callbacks may release all the others */
    while ((hold = LIST_FIRST(&branch->waiting))) {
        LIST_REMOVE(hold, link);
        hold->awaited = NULL;
        if (branch->state == BRANCH_OPEN)
            hold->branch = branch;
        else
            branch->holds--;
        hold->on_open(hold, hold->branch ? NULL : branch->why_ended.text);
    }
    drop_hold(branch);
}

static void on_helper_end(void *data, const char *why)
{
    struct branch *branch = data;
    const struct branches_options *options = &branch->branches->options;
    bool was_open = branch->state == BRANCH_OPEN;

    branch->state = BRANCH_ENDED;
    fail(&branch->why_ended, 0, "cannot open the branch %s: %s", branch->name, why);
    tree_cancel_sync(&branch->first_scan);
    branch->holds++;
    answer_holds(branch);
    if (was_open && branch->holds > 1)
        options->on_evict(options->data, branch->name);
    drop_hold(branch);
}

static void on_scanned(struct tree_waiter *waiter)
{
    struct branch *branch = container_of(waiter, struct branch, first_scan);

    branch->state = BRANCH_OPEN;
    answer_holds(branch);
}

/* In a copy, what is protected is as large as in the workspace, and cannot change. */
static bool should_index(void *data, const char *path)
{
    const struct branch *branch = data;

    return branch->dir.kind == BRANCH_OVERLAY || !streq(path, ".git/objects") ||
           !branch_rules_match(&branch->rules, ".git", S_IFDIR);
}

static int start_index(struct branch *branch, struct error *err)
{
    struct branches *branches = branch->branches;
    struct branch_dir *dir = &branch->dir;

    int r = branch_dir_open(dir, branches->branches_dir, branch->name, err)
                ?: branch_dir_read(dir, err)
                ?: branch_dir_load_rules(dir, &branch->rules, err);
    if (r < 0)
        return r;

    cleanup_free char *files = path_join(dir->path, BRANCH_DIR_FILES);
    r = tree_open(branches->loop, files, should_index, branch, &branch->tree, err);
    if (r < 0)
        return r;
    if (dir->kind == BRANCH_OVERLAY && !overlay_reports_writes())
        tree_limit(branch->tree, 0, SIZE_MAX);
    branch->is_behind |= branch_dir_is_busy(dir); /* then the mount helper left it alone */
    branch->git_view = git_view_name(branch->name, dir->created);
    branch->lacks_git_objects = copy_lacks_git_objects(dir);
    branch->listener.on_change = branch_note_change;
    tree_listen(branch->tree, &branch->listener);
    return 0;
}

static void on_helper_open(void *data, const struct branch_view *view, int overlay)
{
    struct branch *branch = data;
    struct error err;

    branch->view = view;
    branch->overlay = overlay;
    if (overlay >= 0)
        overlay_forget(overlay, false);
    branch->first_scan.on_current = on_scanned;
    if (start_index(branch, &err) < 0)
        on_helper_end(branch, err.text);
    else if (tree_sync(branch->tree, &branch->first_scan))
        on_scanned(&branch->first_scan);
}

static int start_helper(struct branch *branch, struct error *err)
{
    static const struct mount_helper_events events = { on_helper_open, on_helper_end };
    struct branches *branches = branch->branches;
    const struct branches_options *options = &branches->options;
    cleanup_buf struct buf rules = { 0 };

    int r = branch_rules_describe(options->workspace, options->root, options->profile, &rules, err);
    if (r < 0)
        return r;
    r = mount_helper_start(branches->loop, options, branches->branches_dir, branch->name, &rules,
                           &events, branch, &branch->helper);
    return r < 0 ? fail(err, r, "cannot open the branch %s: %s", branch->name, strerror(-r)) : 0;
}

static struct branch *find_or_open(struct branches *branches, const char *name)
{
    struct branch *branch;

    LIST_FOREACH(branch, &branches->open, link)
        if (takes_holds(branch) && streq(branch->name, name))
            return branch;

    branch = xnew(struct branch);
    *branch = (struct branch){
        .branches = branches,
        .name = xstrdup(name),
        .overlay = -1,
        .dir = BRANCH_DIR_INIT,
    };
    LIST_INSERT_HEAD(&branches->open, branch, link);
    if (start_helper(branch, &branch->why_ended) < 0)
        branch->state = BRANCH_ENDED;
    return branch;
}

bool branch_can_wait(const struct branches *branches, const char *name)
{
    const struct branch *branch;

    LIST_FOREACH(branch, &branches->open, link)
        if (branch->state == BRANCH_OPEN && !branch->is_behind && streq(branch->name, name))
            return true;
    return false;
}

void branch_acquire(struct branches *branches, const char *name, struct branch_hold *hold)
{
    struct branch *branch = find_or_open(branches, name);

    hold->awaited = branch;
    LIST_INSERT_HEAD(&branch->waiting, hold, link);
    branch->holds++;
    if (branch->state != BRANCH_OPENING)
        timer_start(&branch->timer, branches->loop, 0, answer_holds, branch);
}

void branch_release(struct branch_hold *hold)
{
    struct branch *branch = hold->branch ?: hold->awaited;

    if (hold->awaited)
        LIST_REMOVE(hold, link);
    hold->branch = hold->awaited = NULL;
    if (branch)
        drop_hold(branch);
}

const struct branch_view *branch_view(const struct branch *branch)
{
    return branch->view;
}

const char *branch_state_dir(const struct branch *branch)
{
    return branch->dir.path;
}

void branches_forgo_overlays(struct branches *branches)
{
    branches->options.forgoes_overlays = true;
}

const char *branch_git_view(const struct branch *branch)
{
    return branch->git_view;
}

struct tree *branch_tree(struct branch *branch)
{
    return branch->tree;
}

/* At once, not from a timer: guards are about to be mounted on what has just appeared. */
static void on_workspace_change(struct tree_listener *listener, maybe_unused const char *path,
                                const struct tree_entry *before, const struct tree_entry *after)
{
    struct branches *branches = container_of(listener, struct branches, workspace_listener);
    bool only_written = before && after && before->mode == after->mode;
    struct branch *branch, *next;

    LIST_FOREACH_SAFE(branch, &branches->open, link, next) {
        branch->is_behind = true;
        if (branch->holds == 0 && branch->state == BRANCH_OPEN)
            close_branch(branch);
        else if (branch->overlay >= 0 && !only_written)
            overlay_forget(branch->overlay, false);
    }
}

struct branches *branches_new(uv_loop_t *loop, const struct branches_options *options)
{
    struct branches *branches = xnew(struct branches);

    branches->loop = loop;
    branches->options = *options;
    branches->options.root = branches->root = xstrdup(options->root);
    branches->branches_dir = path_join(options->dir, "branches");
    TAILQ_INIT(&branches->actions);
    branches->workspace_listener.on_change = on_workspace_change;
    tree_listen(workspace_tree(options->workspace), &branches->workspace_listener);
    return branches;
}

void branches_free(struct branches *branches)
{
    struct branch *branch, *next;

    if (!branches)
        return;
    branches_abandon_actions(branches);
    LIST_FOREACH_SAFE(branch, &branches->open, link, next)
        close_branch(branch);
    tree_unlisten(&branches->workspace_listener);
    free(branches->root);
    free(branches->branches_dir);
    free(branches);
}
