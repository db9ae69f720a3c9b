#include "exec/monorepo.h"

#include "base/beneath.h"
#include "base/path.h"
#include "base/timer.h"
#include "git/ignore.h"
#include "index/generated.h"
#include "workspace/workspace.h"

#define MAX_NAMES 100000

struct monorepo {
    struct monorepo_options options;
    struct profile profile; /* a shallow copy, in mode read */
    const char *own;        /* the workspace, from the top */
    struct workspace *whole;
    struct ignore *ignore;
    struct pathmap ignored; /* the outermost, but for dependencies */
    uint64_t generation;

    struct tree_listener listener;
    struct tree_waiter waiter;
    bool is_synced, has_new_rules;
    struct timer timer;
};

char *monorepo_find(const char *workspace)
{
    static const char *const shared[] = { "/tmp", "/var/tmp", "/opt", "/usr/local", "/run" };
    cleanup_free char *top = ignore_find_top(workspace), *config = path_config_dir();
    struct stat whole, part;

    /* Anyone could have made one in a directory that they share with the user. */
    if (!top || streq(top, workspace) || path_within(path_home(), top) ||
        path_within(config, top) || path_within(top, "/etc") || stat(top, &whole) < 0 ||
        stat(workspace, &part) < 0 || whole.st_uid != part.st_uid)
        return NULL;
    ARRAY_FOREACH(dir, shared)
        if (path_within(*dir, top))
            return NULL;

    struct ignore *ignore = ignore_new(top, true);
    const char *own = path_within(workspace, top);
    bool is_apart = path_within(own, ".git") || ignore_has(ignore, own, true);
    ignore_free(ignore);
    return is_apart ? NULL : take_ptr(top);
}

/* A `vendor` that git does not ignore as a whole is the project's own. */
static bool is_dependency(struct monorepo *monorepo, const char *path)
{
    size_t len = generated_len(path, GENERATED_INSTALLED);
    cleanup_free char *any = xasprintf("%.*s/-", (int)len, path);

    return len && (!path[len] || ignore_has(monorepo->ignore, any, false));
}

static bool is_to_be_hidden(struct monorepo *monorepo, const char *path, bool is_dir)
{
    return !path_within(monorepo->own, path) && !path_within(path, monorepo->own) &&
           !path_within(path, ".git") && !is_dependency(monorepo, path) &&
           ignore_has(monorepo->ignore, path, is_dir);
}

static bool should_index(void *data, const char *path)
{
    struct monorepo *monorepo = data;

    return !streq(path, monorepo->own) && !is_to_be_hidden(monorepo, path, true);
}

static bool never(maybe_unused void *data)
{
    return false;
}

static void tell(void *data)
{
    struct monorepo *monorepo = data;

    monorepo_settle(monorepo);
    monorepo->options.on_change(monorepo->options.data);
}

static void on_entry(struct tree_listener *listener, const char *path,
                     const struct tree_entry *before, const struct tree_entry *after)
{
    struct monorepo *monorepo = container_of(listener, struct monorepo, listener);
    bool *known = pathmap_find(&monorepo->ignored, path);

    if (ignore_note_change(monorepo->ignore, path))
        monorepo->has_new_rules = true;
    else if (known && !after)
        pathmap_remove(&monorepo->ignored, known);
    /* A mount cannot hide a symlink, and what it leads to is judged by itself. */
    else if (!before && !S_ISLNK(after->mode) &&
             is_to_be_hidden(monorepo, path, S_ISDIR(after->mode)))
        pathmap_put(bool, &monorepo->ignored, path);
    else
        return;
    monorepo->generation++;
    if (!timer_is_running(&monorepo->timer))
        timer_start(&monorepo->timer, monorepo->options.loop, 1, tell, monorepo);
}

int monorepo_open(const struct monorepo_options *options, struct monorepo **ret, struct error *err)
{
    struct monorepo *monorepo = xnew(struct monorepo);

    monorepo->options = *options;
    monorepo->profile = *options->profile;
    monorepo->profile.workspace.mode = WORKSPACE_READ;
    monorepo->own = path_within(options->workspace, options->top);
    monorepo->ignore = ignore_new(options->top, true);

    struct workspace_options whole = {
        .root = options->top,
        .profile = &monorepo->profile,
        .quarantine = "",
        .descend = should_index,
        .on_guards_changed = tell,
        .may_code_have_written = never,
        .data = monorepo,
    };
    int r = workspace_open(options->loop, &whole, &monorepo->whole, err);
    if (r < 0) {
        monorepo_free(monorepo);
        return r;
    }
    workspace_hide(monorepo->whole, options->state_dir);
    monorepo->listener.on_change = on_entry;
    tree_listen(workspace_tree(monorepo->whole), &monorepo->listener);
    *ret = monorepo;
    return 0;
}

void monorepo_free(struct monorepo *monorepo)
{
    if (!monorepo)
        return;
    workspace_free(monorepo->whole);
    timer_done(&monorepo->timer);
    ignore_free(monorepo->ignore);
    pathmap_done(&monorepo->ignored);
    free(monorepo);
}

void monorepo_recheck(struct monorepo *monorepo)
{
    tree_cancel_sync(&monorepo->waiter);
    monorepo->is_synced = false;
}

static void on_synced(struct tree_waiter *waiter)
{
    struct monorepo *monorepo = container_of(waiter, struct monorepo, waiter);

    waiter->tree = NULL;
    monorepo->is_synced = true;
    timer_start(&monorepo->timer, monorepo->options.loop, 0, tell, monorepo);
}

static void judge_all_again(struct monorepo *monorepo)
{
    struct tree *tree = workspace_tree(monorepo->whole);
    cleanup_strv struct strv names = { 0 };

    monorepo->has_new_rules = false;
    list_beneath(tree_root_fd(tree), "", MAX_NAMES, &names);
    STRV_FOREACH(name, &names)
        if (!streq(name, ".git"))
            tree_reexamine(tree, name);
    monorepo_recheck(monorepo);
}

bool monorepo_settle(struct monorepo *monorepo)
{
    monorepo->waiter.on_current = on_synced;
    do {
        if (monorepo->has_new_rules)
            judge_all_again(monorepo);
        if (!monorepo->is_synced && !monorepo->waiter.tree)
            monorepo->is_synced = tree_sync(workspace_tree(monorepo->whole), &monorepo->waiter);
    } while (monorepo->has_new_rules);
    return monorepo->is_synced && workspace_settle(monorepo->whole);
}

int monorepo_guards(struct monorepo *monorepo, struct guard_paths *guards, struct error *err)
{
    const char *top = monorepo->options.top;
    cleanup(mount_list_done) struct mount_list mounts = { 0 };

    int r = workspace_guards(monorepo->whole, false, &mounts, err);
    if (r < 0)
        return r;
    /* What the index has missed would be in view. */
    if (tree_is_full(workspace_tree(monorepo->whole)) || ignore_is_partial(monorepo->ignore) ||
        mounts.hidden.len + monorepo->ignored.count > MAX_MOUNTS)
        return fail(err, -E2BIG,
                    "the rest of the repository %s has too many files or ignore rules to guard. "
                    "Start codecell with "
                    "--workspace DIR, which shows that directory alone",
                    top);

    PATHMAP_FOREACH(bool, path, &monorepo->ignored)
        strv_push(&guards->hidden, path_join(top, pathmap_path(path)));
    STRV_FOREACH(path, &mounts.hidden)
        if (!path_within(path, monorepo->own) && !path_within(monorepo->own, path))
            strv_push(&guards->hidden, path_join(top, path));
    return 0;
}

uint64_t monorepo_generation(const struct monorepo *monorepo)
{
    return monorepo->generation + workspace_guard_generation(monorepo->whole);
}

void monorepo_git_dirs(const struct monorepo *monorepo, struct strv *dirs)
{
    workspace_git_dirs(monorepo->whole, dirs);
}
