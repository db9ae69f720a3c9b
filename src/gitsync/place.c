#include "gitsync/internal.h"

#include "base/beneath.h"
#include "base/path.h"
#include "git/gitdir.h"
#include "git/refs.h"
#include "git/safe_config.h"

static void tell(void *data)
{
    struct git_views *views = data;

    views->options.on_change(views->options.data);
}

static void tell_soon(struct git_views *views)
{
    timer_start(&views->notice, views->options.loop, 0, tell, views);
}

/* No view covers those of submodules and nested repositories, where CI checkouts put tokens too. */
static void note_config(struct git_views *views, const struct tree *tree, const char *root,
                        const char *path)
{
    cleanup(safe_config_done) struct safe_config config = { 0 };
    cleanup_free char *absolute = path_join(root, path);
    char **known = pathmap_find(&views->secret_configs, absolute);
    cleanup_buf struct buf text = { 0 };

    config.has_cut =
        read_file_beneath(tree_root_fd(tree), path, GIT_CONFIG_MAX_BYTES, &text) == -EFBIG;
    safe_config_add(&config, absolute, &text);
    if (known) {
        free(*known);
        pathmap_remove(&views->secret_configs, known);
    }
    if (config.has_cut)
        *pathmap_put(char *, &views->secret_configs, absolute) = buf_take(&config.writer.text);
    if (known || config.has_cut) {
        views->generation++;
        tell_soon(views);
    }
}

static bool is_config(const char *path, mode_t mode)
{
    const char *name = path_name(path);

    return S_ISREG(mode) && (streq(name, "config") || streq(name, "config.worktree")) &&
           !strstr(path, "refs/");
}

/* `path` is within the common directory. */
static void note_real_change(struct git_views *views, const char *path, mode_t mode)
{
    const char *own = after_prefix(path, views->place.own) ?: path;

    if (streq(path, "lfs/objects") || streq(own, GITSYNC_MODULES) || streq(path, "reftable")) {
        views->is_place_known = false;
        tell_soon(views);
    } else if (streq(path, GIT_STASH_LOG)) {
        views_mark_dirty(views, GIT_STASH);
    } else if (streq(path, "packed-refs")) {
        views_mark_dirty(views, "");
    } else if (!ends_with(path, ".lock") && !path_within(own, "logs") &&
               !path_within(path, "lfs") && !path_within(path, "objects") &&
               !path_within(path, GITSYNC_OWN_DIR) && !path_within(own, GITSYNC_MODULES)) {
        views_mark_dirty(views, after_prefix(path, "refs/") && !S_ISDIR(mode) ? path : NULL);
    }
}

static void on_workspace_change(struct tree_listener *listener, const char *path,
                                const struct tree_entry *before, const struct tree_entry *after)
{
    struct git_views *views = container_of(listener, struct git_views, workspace_listener);
    const char *common = views->place.common, *root = views->options.root;
    const char *dir = common && !views->real_tree ? path_within(common, root) : NULL;
    mode_t mode = (after ?: before)->mode;

    if (is_config(path, mode) && (strstr(path, ".git/") || (dir && path_within(path, dir))))
        note_config(views, workspace_tree(views->options.workspace), root, path);
    if (dir && path_within(path, dir))
        note_real_change(views, path_within(path, dir), mode);
    /* `git init` makes the directory before what is in it. */
    else if (!common && path_within(path, ".git"))
        views->is_place_known = false;
}

static void on_real_change(struct tree_listener *listener, const char *path,
                           const struct tree_entry *before, const struct tree_entry *after)
{
    struct git_views *views = container_of(listener, struct git_views, real_listener);

    if (is_config(path, (after ?: before)->mode))
        note_config(views, views->real_tree, views->place.common, path);
    note_real_change(views, path, (after ?: before)->mode);
}

void place_listen(struct git_views *views)
{
    views->workspace_listener.on_change = on_workspace_change;
    views->real_listener.on_change = on_real_change;
    tree_listen(workspace_tree(views->options.workspace), &views->workspace_listener);
}

static void place_done(struct git_place *place)
{
    free(place->common);
    free(place->own);
    *place = (struct git_place){ 0 };
}

void place_forget(struct git_views *views)
{
    tree_free(take_ptr(views->real_tree));
    views->first_scan.tree = NULL;
    place_done(&views->place);
}

static bool has_dir(int common, const char *dir, const char *name)
{
    cleanup_free char *path = path_join(dir, name);
    struct stat st;

    return status_beneath(common, path, &st) == 0 && S_ISDIR(st.st_mode);
}

/* Code could have written a `.git` file, so what it names must lie in the working tree, or name
 * that in turn. In the workspace it must be guarded already: until then it is code's own. */
static bool may_cover(const struct git_views *views, const char *top, const char *common)
{
    const struct strv *guarded = &views->guards.read_only;
    const char *inside = path_within(common, views->options.root);
    cleanup_fd int top_fd = open(top, O_PATH | O_DIRECTORY | O_CLOEXEC);
    cleanup_strv struct strv confirmed = { 0 };

    if (!views->options.top && !strv_contains(guarded, ".git"))
        return false;
    gitdir_confirmed(top, top_fd, &confirmed);
    if (inside)
        return strv_contains(guarded, inside);
    return path_within(common, top) || (confirmed.len && streq(confirmed.items[0], common));
}

static void find_place(const struct git_views *views, struct git_place *place)
{
    const char *top = views->options.top ?: views->options.root;
    cleanup_strv struct strv named = { 0 };

    gitdir_named(top, &named);

    cleanup_free char *own = realpath(named.items[0], NULL);
    cleanup_free char *common = realpath(named.items[named.len - 1], NULL);
    const char *rest = own && common ? path_within(own, common) : NULL;
    if (!rest || (*rest && !after_prefix(rest, "worktrees/")) || strchr(common, '\n') ||
        !may_cover(views, top, common))
        return;

    /* Some tools make these symlinks into another repository. */
    cleanup_fd int dir = open_real_path(common);
    if (!gitdir_is_repository(common) || !has_dir(dir, "", "objects") || !has_dir(dir, "", "refs"))
        return;
    *place = (struct git_place){
        .own = xasprintf("%s%s", rest, *rest ? "/" : ""),
        .has_lfs = has_dir(dir, "", "lfs/objects"),
        .has_modules = has_dir(dir, rest, GITSYNC_MODULES),
        .has_reftable = has_dir(dir, "", "reftable"),
        .common = take_ptr(common),
    };
}

static bool is_followed(maybe_unused void *data, const char *path)
{
    const char *name = path_name(path);

    return after_prefix(path, "refs/") || streq(path, "logs") || streq(path, "logs/refs") ||
           (!streq(name, "objects") && !streq(name, "logs") && !path_within(path, "logs"));
}

static void on_first_scan(struct tree_waiter *waiter)
{
    waiter->tree = NULL;
    tell_soon(container_of(waiter, struct git_views, first_scan));
}

static void follow_from_outside(struct git_views *views)
{
    struct error err;

    if (tree_open(views->options.loop, views->place.common, is_followed, NULL, &views->real_tree,
                  &err) < 0) {
        log_error("%s", err.text);
        place_done(&views->place);
        return;
    }
    tree_listen(views->real_tree, &views->real_listener);
    views->first_scan.on_current = on_first_scan;
    tree_sync(views->real_tree, &views->first_scan);
}

static void move_to(struct git_views *views, struct git_place *found)
{
    struct git_place *place = &views->place;
    bool is_same_dir =
        git_values_equal(found->common, place->common) && git_values_equal(found->own, place->own);
    struct git_view *view;

    if (is_same_dir && found->has_lfs == place->has_lfs &&
        found->has_modules == place->has_modules && found->has_reftable == place->has_reftable) {
        place_done(found);
        return;
    }
    LIST_FOREACH(view, &views->all, link)
        tree_cancel_sync(&view->syncs[2]);
    if (is_same_dir)
        place_done(place);
    else
        place_forget(views);
    *place = *found;
    if (!is_same_dir && place->common && !path_within(place->common, views->options.root))
        follow_from_outside(views);
    views->generation++;
    views_mark_dirty(views, "");
    tell_soon(views);
}

static bool are_equal(const struct strv *a, const struct strv *b)
{
    for (size_t i = 0; i < a->len && a->len == b->len; i++)
        if (!streq(a->items[i], b->items[i]))
            return false;
    return a->len == b->len;
}

bool git_views_settle(struct git_views *views)
{
    struct workspace *workspace = views->options.workspace;
    struct mount_list guards = { 0 };
    struct git_place found = { 0 };
    struct error ignored;

    if (views->is_place_known && views->guard_generation == workspace_guard_generation(workspace))
        return !views->first_scan.tree;

    workspace_guards(workspace, false, &guards, &ignored);
    if (!are_equal(&guards.read_only, &views->guards.read_only) ||
        !are_equal(&guards.hidden, &views->guards.hidden))
        views_mark_dirty(views, NULL);
    mount_list_done(&views->guards);
    views->guards = guards;
    views->guard_generation = workspace_guard_generation(workspace);
    views->is_place_known = true;

    find_place(views, &found);
    if (found.common && !views->program &&
        !(views->program = path_find_program("git", views->options.root)))
        place_done(&found);
    move_to(views, &found);
    return !views->first_scan.tree;
}
