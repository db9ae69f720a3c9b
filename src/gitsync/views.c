#include "gitsync/internal.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/path.h"
#include "git/git_config.h"
#include "sandbox/runtime.h"
#include "sandbox/seed.h"

#define MAX_FILTERED_CONFIGS 32 /* each takes a descriptor; the others read as empty */
#define MAX_OWN_HOSTS 128
#define MAX_PENDING_BYTES (64 * MIB)
#define MAX_VIEWS 10000

struct git_views *git_views_new(const struct git_views_options *options)
{
    struct git_views *views = xnew(struct git_views);

    views->options = *options;
    views->state = path_join(options->dir, GITSYNC_DIR);
    place_listen(views);
    return views;
}

static void view_free(struct git_view *view)
{
    view_stop(view);
    LIST_REMOVE(view, link);
    strv_done(&view->mount_paths);
    strv_done(&view->refs);
    free(view->name);
    free(view->path);
    free(view->private_path);
    free(view->failure);
    free(view);
}

void git_views_free(struct git_views *views)
{
    if (!views)
        return;
    for (struct git_view *view = LIST_FIRST(&views->all), *next; view; view = next) {
        next = LIST_NEXT(view, link);
        view_free(view);
    }
    tree_unlisten(&views->workspace_listener);
    tree_free(views->private_tree);
    place_forget(views);
    timer_done(&views->notice);
    timer_done(&views->rest);
    mount_list_done(&views->guards);
    PATHMAP_FOREACH(char *, text, &views->secret_configs)
        free(*text);
    pathmap_done(&views->secret_configs);
    free(views->program);
    free(views->state);
    free(views);
}

uint64_t git_views_generation(const struct git_views *views)
{
    return views->generation;
}

uint64_t git_views_bytes(const struct git_views *views)
{
    return views->private_tree ? tree_bytes(views->private_tree) : 0;
}

const char *git_views_limitation(const struct git_views *views)
{
    bool has_own = views->options.top, has_nested = views->place.has_modules;

    STRV_FOREACH(path, &views->guards.read_only) {
        has_own |= streq(path, ".git");
        has_nested |= ends_with(path, "/.git");
    }
    if ((has_own || has_nested) && runtime_of(views->options.profile)->traits.copies_files)
        return "git can only read in a pod, so add, commit and stash fail, the last without a "
               "word. Leave those to the user.";
    if ((has_own || has_nested) && !profile_commits(views->options.profile))
        return "git can only read under this profile, so add, commit and stash fail, the last "
               "without a word. Leave those to the user.";
    if (has_own && views->place.has_reftable)
        return "git can only read this repository, which keeps its refs as a reftable. So add, "
               "commit and stash fail, the last without a word. Leave those to the user.";
    if (has_own && !views->place.common)
        return "git can only read this repository, as its .git leads where codecell does not "
               "follow. If the worktree was moved, the user can run `git worktree repair`.";
    return has_nested ? "git can only read submodules and other repositories below the workspace's "
                        "root. There add, commit and stash fail, the last without a word."
                      : NULL;
}

static bool is_covered(const struct git_views *views, const char *path)
{
    const char *rest = views->place.common ? path_within(path, views->place.common) : NULL;

    return rest && !path_within(after_prefix(rest, views->place.own) ?: "", GITSYNC_MODULES);
}

static void add_remote(void *data, const char *key, const char *value)
{
    const char *host = after_prefix(value, "https://") ?: after_prefix(value, "http://");
    struct strv *hosts = data;

    if (!host || !after_prefix(key, "remote.") || !ends_with(key, ".url") ||
        hosts->len >= MAX_OWN_HOSTS)
        return;

    cleanup_free char *authority = xstrndup(host, strcspn(host, "/"));
    const char *at = strrchr(authority, '@');
    if (!strchr(authority, '*'))
        strv_add(hosts, at ? at + 1 : authority);
}

void git_views_list_remotes(const struct git_views *views, struct strv *hosts)
{
    cleanup_free char *path = path_join(views->place.common ?: "", "config");
    cleanup_buf struct buf text = { 0 };

    if (views->place.common && git_config_read(path, &text) &&
        !strstr(buf_str(&text), GIT_CONFIG_BY_CODE))
        git_config_parse(buf_str(&text), text.len, add_remote, hosts);
}

void git_views_plan(const struct git_views *views, struct plan_inputs *inputs)
{
    PATHMAP_FOREACH(char *, text, &views->secret_configs)
        if (!is_covered(views, pathmap_path(text)) &&
            inputs->filtered.len < 2 * MAX_FILTERED_CONFIGS)
            strv_add(&inputs->filtered, pathmap_path(text), *text);
    inputs->git_view = views_can_commit(views) ? views->place.common : NULL;
}

void git_views_request(struct git_views *views, const char *view, struct strv *request)
{
    cleanup_free char *path =
        xasprintf("%s/" GITSYNC_VIEWS "/%s", views->state, view ?: views->options.name);

    git_views_settle(views);
    if (!views->place.common || views->place.has_reftable)
        return;
    path_make_dirs(path);
    view_request(views, view ?: views->options.name, request);
}

char *git_view_name(const char *branch, int64_t created)
{
    return xasprintf("%s@%lld", branch, (long long)created);
}

void git_view_read_pending(const char *dir, const char *name, struct buf *text)
{
    cleanup_free char *path =
        xasprintf("%s/" GITSYNC_DIR "/" GITSYNC_VIEWS "/%s/" GITSYNC_PENDING, dir, name);

    read_file(AT_FDCWD, path, MAX_PENDING_BYTES, text);
}

void git_view_remove(const char *dir, const char *branch)
{
    static const char *const parts[] = { GITSYNC_VIEWS, GITSYNC_PRIVATE };
    cleanup_free char *state = path_join(dir, GITSYNC_DIR), *start = xasprintf("%s@", branch);
    cleanup_fd int lock = dir_open_locked(AT_FDCWD, state, LOCK_EX);

    ARRAY_FOREACH(part, parts) {
        cleanup_fd int parent = openat(lock, *part, O_PATH | O_DIRECTORY | O_CLOEXEC);
        cleanup_strv struct strv names = { 0 };

        dir_list(parent, "", MAX_VIEWS, &names);
        STRV_FOREACH(name, &names)
            if (after_prefix(name, start))
                path_remove_tree(parent, name);
    }
}

struct git_view *git_view_acquire(struct git_views *views, const char *name)
{
    bool is_of_branch = name && profile_commits(views->options.profile);
    struct git_view *view, *next, *found = NULL;

    name = is_of_branch ? name : views->options.name;
    LIST_FOREACH_SAFE(view, &views->all, link, next) {
        if (streq(view->name, name))
            found = view;
        else if (view->is_of_branch && !view->references && access(view->path, F_OK) < 0)
            view_free(view);
    }
    if (!found) {
        found = xnew(struct git_view);
        *found = (struct git_view){
            .views = views,
            .name = xstrdup(name),
            .path = xasprintf("%s/" GITSYNC_VIEWS "/%s", views->state, name),
            .private_path = xasprintf("%s/" GITSYNC_PRIVATE "/%s", views->state, name),
            .is_of_branch = is_of_branch,
            .is_dirty = true,
        };
        LIST_INSERT_HEAD(&views->all, found, link);
    }
    found->references++;
    return found;
}

void git_view_release(struct git_view *view)
{
    if (view)
        view->references--;
}

static void on_private_change(struct tree_listener *listener, const char *path,
                              maybe_unused const struct tree_entry *before,
                              maybe_unused const struct tree_entry *after)
{
    struct git_views *views = container_of(listener, struct git_views, private_listener);
    struct git_view *view;

    LIST_FOREACH(view, &views->all, link) {
        const char *rest = path_within(path, view->name);

        /* Objects cross only with what names them. */
        if (rest && !path_within(rest, "real") &&
            (!after_prefix(rest, "objects/") || after_prefix(rest, "objects/info"))) {
            view->has_private_changes = true;
            view_mark_dirty(view, NULL);
        }
    }
}

/* Someone may clear the state directory under a live server. */
static int watch_private(struct git_views *views, struct error *err)
{
    cleanup_free char *root = path_join(views->state, GITSYNC_PRIVATE);
    struct git_view *view;
    struct stat st;

    if (views->private_tree && fstat(tree_root_fd(views->private_tree), &st) == 0 && st.st_nlink)
        return 0;
    LIST_FOREACH(view, &views->all, link)
        tree_cancel_sync(&view->syncs[0]);
    tree_free(take_ptr(views->private_tree));
    views_mark_dirty(views, "");

    int r = tree_open(views->options.loop, root, NULL, NULL, &views->private_tree, err);
    views->private_listener.on_change = on_private_change;
    if (r == 0)
        tree_listen(views->private_tree, &views->private_listener);
    return r;
}

static int make_dirs(struct git_view *view, struct error *err)
{
    const struct identity *identity = view->views->options.identity;

    int r = path_make_dirs(view->path) ?: path_make_dirs(view->private_path);
    if (r == 0 && identity->drops_root &&
        chown(view->private_path, identity->host_uid, identity->host_gid) < 0)
        r = -errno;
    if (r < 0)
        return fail(err, r, "cannot create %s: %s", view->private_path, strerror(-r));
    r = watch_private(view->views, err);
    view->is_made = r == 0;
    return r;
}

static const char *kept_path(struct git_view *view, const char *dir, const char *name)
{
    strv_push(&view->mount_paths, path_join(dir, name));
    return view->mount_paths.items[view->mount_paths.len - 1];
}

static void add_cover(struct guard_paths *guards, enum mount_kind kind, enum mount_access access,
                      const char *target, const char *source)
{
    guards->covers = xreallocarray(guards->covers, guards->cover_count + 1, sizeof *guards->covers);
    guards->covers[guards->cover_count++] = (struct mount){
        kind, access, (char *)target, (char *)source, .namespace = -1,
    };
}

static void show_real(struct git_view *view, const char *name, const char *place,
                      struct guard_paths *guards)
{
    const char *common = view->views->place.common;
    cleanup_fd int private = open(view->private_path, O_PATH | O_DIRECTORY | O_CLOEXEC);

    close(seed_open_dir(private, place));
    add_cover(guards, MOUNT_READ, ACCESS_AS_OWNER, kept_path(view, common, place),
              kept_path(view, common, name));
}

int git_view_guard(struct git_view *view, struct guard_paths *guards, struct error *err)
{
    struct git_views *views = view->views;
    const struct git_place *place = &views->place;
    struct strv read_only = { 0 };

    /* One that code can write is its own, or the profile has let it have that. */
    PATHMAP_FOREACH(char *, text, &views->secret_configs) {
        const char *path = pathmap_path(text);

        if (!is_covered(views, path) &&
            (!path_within(path, views->options.root) || path_within_any(path, &guards->read_only)))
            strv_add(&guards->hidden, path);
    }
    if (!place->common)
        return 0;

    int r = make_dirs(view, err);
    if (r < 0)
        return r;
    STRV_FOREACH(path, &guards->read_only)
        if (!path_within(path, place->common))
            strv_add(&read_only, path);
    strv_done(&guards->read_only);
    guards->read_only = read_only;

    cleanup_free char *modules = path_join(place->own, GITSYNC_MODULES);
    strv_done(&view->mount_paths);
    add_cover(guards, view_verb(view) == GITSYNC_SHOW ? MOUNT_READ : MOUNT_PRIVATE, ACCESS_REACH,
              place->common, view->private_path);
    show_real(view, "objects", GITSYNC_REAL_OBJECTS, guards);
    if (place->has_lfs)
        show_real(view, "lfs/objects", GITSYNC_REAL_LFS, guards);
    if (place->has_modules)
        show_real(view, modules, modules, guards);
    /* The first pass goes on while the sandbox starts. */
    if (!view->passes)
        view_advance(view);
    return 0;
}

uint64_t git_view_stamp(const struct git_view *view)
{
    return 2 * view->passes - (view->helper != NULL);
}
