/* Creates the parts of a context, and takes them down. */
#include "exec/context.h"

#include "base/fd.h"
#include "base/path.h"
#include "exec/state_dir.h"
#include "layer/mirror.h"
#include "sandbox/seed.h"

#include <sys/stat.h>

struct context *context_new(uv_loop_t *loop, const struct profile *profile, const char *root,
                            const char *state_dir, backend_new_fn *new_backend)
{
    struct context *context = xnew(struct context);

    context->loop = loop;
    context->stand_in_lock = -1;
    context->profile = profile;
    context->new_backend = new_backend;
    context->asked_root = xstrdup(root);
    context->state_dir = state_dir ? xstrdup(state_dir) : path_state_dir();
    context->stands_in = path_within(path_home(), root) != NULL;
    context->root = context->stands_in ? state_stand_in_path(context->state_dir) : xstrdup(root);
    return context;
}

static void leave_stand_in(const struct context *context)
{
    const char *mount_point = path_within(context->root, path_home());

    state_leave_stand_in(context->root, context->stand_in_lock);
    if (mount_point && context->home_tree)
        mirror_remove(tree_root_fd(context->home_tree), mount_point);
}

void context_free(struct context *context)
{
    python_layers_done(&context->python_layers);
    software_done(&context->software);
    granted_done(&context->granted);
    stop_switch_free(context->stop_switch);
    egress_free(context->egress);
    bridge_done(&context->bridge);
    branches_free(context->branches);
    history_free(context->history);
    git_views_free(context->git_views);
    backend_free(context->backend);
    monorepo_free(context->monorepo);
    if (context->workspace)
        workspace_free(context->workspace);
    if (context->stand_in_lock >= 0)
        leave_stand_in(context);
    if (context->home_tree)
        tree_free(context->home_tree);
    python_done(&context->python);
    strv_done(&context->warned.of_workspace);
    free(context->asked_root);
    free(context->root);
    free(context->alias);
    free(context->sibling);
    free(context->top);
    free(context->state_dir);
    free(context->own_dir);
    free(context->home);
    free(context);
}

static void open_history(struct context *context)
{
    context->history = history_new(context->loop, &(struct history_options){
                                                      .root = context->root,
                                                      .dir = context->own_dir,
                                                      .workspace = context->workspace,
                                                      .git_views = context->git_views,
                                                      .profile = context->profile,
                                                  });
    context->branches = branches_new(context->loop, &(struct branches_options){
                                                        .root = context->root,
                                                        .dir = context->own_dir,
                                                        .workspace = context->workspace,
                                                        .history = context->history,
                                                        .profile = context->profile,
                                                        .on_evict = context->on_evict,
                                                        .data = context->data,
                                                    });
}

static bool may_code_have_written(void *data)
{
    const struct context *context = data;

    return context->may_code_have_written(context->data);
}

static void on_planted_between_runs(void *data, const char *notice)
{
    const struct context *context = data;

    context->on_planted_between_runs(context->data, notice);
}

static int open_workspace(struct context *context, struct error *err)
{
    cleanup_free char *quarantine = path_join(context->own_dir, QUARANTINE_NAME);
    cleanup_strv struct strv protected = { 0 }, secret = { 0 };
    struct workspace_options options = {
        .root = context->root,
        .profile = context->profile,
        .quarantine = quarantine,
        .on_guards_changed = context_notify,
        .may_code_have_written = may_code_have_written,
        .on_planted_between_runs = on_planted_between_runs,
        .data = context,
    };

    int r = workspace_open(context->loop, &options, &context->workspace, err);
    if (r < 0)
        return r;

    context_list_own_paths(context, &protected, &secret);
    STRV_FOREACH(path, &protected)
        workspace_protect(context->workspace, path);
    STRV_FOREACH(path, &secret)
        workspace_hide(context->workspace, path);
    context->git_views = git_views_new(&(struct git_views_options){
        .loop = context->loop,
        .root = context->root,
        .top = context->top,
        .dir = context->own_dir,
        .name = path_name(context->home),
        .workspace = context->workspace,
        .profile = context->profile,
        .identity = &context->identity,
        .on_change = context_notify,
        .data = context,
    });
    if (profile_writes_workspace(context->profile))
        open_history(context);
    return 0;
}

static void note_sibling(struct context *context, const char *path)
{
    const char *project = path_within(context->top ?: context->root, path_home());
    size_t len = path_name(path) - path;

    if (!project || path_name(project) != project + len || strncmp(project, path, len) != 0 ||
        path[len] == '.' || streq(path, project))
        return;
    free(context->sibling);
    context->sibling = xasprintf("~/%s", path);
}

static void on_home_change(struct tree_listener *listener, const char *path,
                           const struct tree_entry *before, const struct tree_entry *after)
{
    struct context *context = container_of(listener, struct context, home_listener);
    mode_t mode = (after ?: before)->mode;

    if (!before)
        note_sibling(context, path);
    /* Python's driver makes directories ahead, so those say nothing. */
    if (S_ISDIR(mode) || (after && seed_is_untouched(path, after->mode, after->mtime_ns)))
        return;

    /* Where pip installs for the user, or a symlink in its place. */
    bool is_for_user = path_within(".local/lib", path) || path_within(path, ".local/lib");
    if (!python_layers_note_change(context, path, after) && !is_for_user)
        return;
    context->software_generation++;
    if (!context->home_has_packages) {
        context->home_has_packages = true;
        context_notify(context);
    }
}

/* From here on the state directory goes by its real path, as guards and mounts must. */
static int settle_state_dir(struct context *context, struct error *err)
{
    int r = state_make_dir(context->state_dir, err);
    if (r < 0)
        return r;

    char *real = realpath(context->state_dir, NULL);
    if (!real)
        return fail_errno(err, "cannot use the state directory %s", context->state_dir);
    free(context->state_dir);
    context->state_dir = real;
    free(context->own_dir);
    context->own_dir = state_workspace_dir(real, context->asked_root);
    if (!context->stands_in)
        return 0;

    free(context->root);
    context->root = state_stand_in_path(real);
    context->software.is_found = false;
    close_fd(&context->stand_in_lock);
    context->stand_in_lock = state_make_stand_in(context->root, err);
    return MIN(context->stand_in_lock, 0);
}

/* What was installed under one image need not work under another. */
static int make_home(struct context *context, struct error *err)
{
    const struct profile *profile = context->profile;
    cleanup_free char *key =
        profile->image ? xasprintf("%s %s %s", profile->name, profile->runtime, profile->image)
                       : NULL;

    return state_make_home(context->own_dir, key ?: profile->name, &context->identity,
                           &context->home, err);
}

int context_open(struct context *context, struct error *err)
{
    if (context->home_tree)
        return 0;

    int r = context->home ? 0 : settle_state_dir(context, err);
    if (r < 0)
        return r;

    context->identity = identity_for(context->root);
    if (!context->home)
        r = make_home(context, err);
    if (r == 0 && !context->workspace && context->profile->workspace.mode != WORKSPACE_NONE)
        r = open_workspace(context, err);
    if (r == 0 && context->workspace && context->top && !context->monorepo)
        r = monorepo_open(&(struct monorepo_options){ context->loop, context->top, context->root,
                                                      context->state_dir, context->profile,
                                                      context_notify, context },
                          &context->monorepo, err);
    if (r == 0 && !context->egress && context->profile->sandbox.sockets)
        r = egress_new(context->loop, context->profile, granted_refresh(context), &context->egress,
                       err);
    if (r == 0 && !context->stop_switch)
        r = stop_switch_listen(context->loop, context->own_dir, context->on_stop, context->data,
                               &context->stop_switch, err);
    if (r == 0)
        r = tree_open(context->loop, context->home, NULL, NULL, &context->home_tree, err);
    if (r < 0)
        return r;

    bridge_init(&context->bridge, context->loop, context->profile, context->root, context->top,
                context->state_dir, context->own_dir);
    context->home_listener.on_change = on_home_change;
    tree_listen(context->home_tree, &context->home_listener);
    context->backend = context->new_backend(&(struct backend_options){
        .loop = context->loop,
        .profile = context->profile,
        .untrusted = context->root,
        .state_dir = context->state_dir,
        .on_probed = context_notify,
        .data = context,
    });
    return 0;
}
