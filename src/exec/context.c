#include "exec/context.h"

#include "base/child.h"
#include "base/hash.h"
#include "base/path.h"
#include "layer/overlay_fs.h"

void context_notify(void *data)
{
    struct context *context = data;
    struct context_listener *listener, *next;

    LIST_FOREACH_SAFE(listener, &context->listeners, link, next)
        listener->on_change(listener);
}

const char *context_home_inside(const struct context *context)
{
    return context->software.toolchains.has_home ? path_home() : SANDBOX_HOME;
}

void context_list_own_paths(const struct context *context, struct strv *protected,
                            struct strv *secret)
{
    char *self = realpath(CHILD_SELF, NULL);

    if (self)
        strv_push(protected, self);
    /* The variables of its MCP servers are no business of code's. */
    strv_add_all(profile_has_server_with(context->profile, "env") ? secret : protected,
                 &context->profile->files);
    strv_push(protected, path_config_dir());
    if (!context->stands_in)
        strv_add(secret, context->state_dir);
}

bool context_is_syncing(const struct context_waiter *waiter)
{
    return waiter->workspace.tree || waiter->home.tree || waiter->branch_tree.tree;
}

static void on_tree_current(struct context_waiter *waiter, struct tree_waiter *done)
{
    done->tree = NULL;
    if (!context_is_syncing(waiter))
        waiter->on_current(waiter);
}

static void on_workspace_current(struct tree_waiter *done)
{
    on_tree_current(container_of(done, struct context_waiter, workspace), done);
}

static void on_home_current(struct tree_waiter *done)
{
    on_tree_current(container_of(done, struct context_waiter, home), done);
}

static void on_branch_current(struct tree_waiter *done)
{
    on_tree_current(container_of(done, struct context_waiter, branch_tree), done);
}

bool context_sync(struct context *context, struct context_waiter *waiter)
{
    context_cancel_sync(waiter);
    waiter->workspace.on_current = on_workspace_current;
    waiter->home.on_current = on_home_current;
    waiter->branch_tree.on_current = on_branch_current;
    if (waiter->branch)
        tree_sync(branch_tree(waiter->branch), &waiter->branch_tree);
    if (context->workspace)
        tree_sync(workspace_tree(context->workspace), &waiter->workspace);
    tree_sync(context->home_tree, &waiter->home);
    return !context_is_syncing(waiter);
}

void context_cancel_sync(struct context_waiter *waiter)
{
    tree_cancel_sync(&waiter->workspace);
    tree_cancel_sync(&waiter->home);
    tree_cancel_sync(&waiter->branch_tree);
}

/* The index of where writes to the workspace end up, or NULL if there can be none. */
static const struct tree *written_tree(const struct context *context, struct branch *branch)
{
    if (branch)
        return branch_tree(branch);
    return context->profile->workspace.mode == WORKSPACE_WRITE ? workspace_tree(context->workspace)
                                                               : NULL;
}

uint64_t context_bytes(const struct context *context, struct branch *branch)
{
    const struct tree *written = written_tree(context, branch);

    return tree_bytes(context->home_tree) +
           (written ? tree_bytes(written) + git_views_bytes(context->git_views) : 0);
}

uint64_t context_largest_file(const struct context *context, struct branch *branch)
{
    uint64_t largest = tree_largest_file(context->home_tree);

    if (context->workspace)
        largest = MAX(largest, tree_largest_file(workspace_tree(context->workspace)));
    return branch ? MAX(largest, tree_largest_file(branch_tree(branch))) : largest;
}

bool context_is_partly_indexed(const struct context *context, struct branch *branch)
{
    const struct tree *written = written_tree(context, branch);
    const struct layers *sets[] = { context->software.layers, context->python_layers.layers };

    ARRAY_FOREACH(layers, sets)
        if (*layers && layers_have_overlays(*layers) && !overlay_reports_writes())
            return true;
    return tree_shortfall(context->home_tree) || (written && tree_shortfall(written));
}

void context_forget_lookups(const struct context *context)
{
    if (context->software.layers)
        layers_forget(context->software.layers);
    if (context->python_layers.layers)
        layers_forget(context->python_layers.layers);
}

int context_root_fd(const struct context *context, const struct branch *branch)
{
    return branch ? branch_view(branch)->root : tree_root_fd(workspace_tree(context->workspace));
}

bool context_settle(struct context *context)
{
    bool is_settled = !context->workspace || workspace_settle(context->workspace);

    is_settled &= !context->workspace || git_views_settle(context->git_views);
    return (!context->monorepo || monorepo_settle(context->monorepo)) && is_settled;
}

/* What an image has cannot be looked for, so the guest tries the name as it is. */
static struct python python_of_image(const char *name)
{
    cleanup_free char *marker = path_join(name, "pyvenv.cfg");
    bool is_environment = *name == '/' && access(marker, F_OK) == 0;

    return (struct python){ is_environment ? path_join(name, "bin/python") : xstrdup(name),
                            .origin = "the image" };
}

void context_refresh_python(struct context *context)
{
    const struct strv *others = &context->python_layers.dirs;
    bool had_one = context->python.path;
    uint64_t digest = 0;

    if (context->profile->image) {
        if (!had_one)
            context->python = python_of_image(context->profile->python.path ?: "python3");
        return;
    }
    STRV_FOREACH(dir, others)
        digest = hash_mix(digest, hash_text(dir));
    if (had_one && digest == context->python_dirs && python_is_current(&context->python))
        return;
    python_done(&context->python);
    context->python_dirs = digest;
    python_find(context->profile->python.path, context->workspace ? context->root : NULL,
                &context->python, &context->python_error);
    if (had_one || context->python.path)
        context->software_generation++;
    STRV_FOREACH(dir, others)
        if (context->python.path && !streq(dir, context->python.environment ?: ""))
            python_add_environment(&context->python, context->root, dir);
    if (context->workspace && context->python.environment)
        workspace_protect(context->workspace, context->python.environment);
}

static void add_absolute(struct strv *absolute, const char *root, const struct strv *paths)
{
    STRV_FOREACH(path, paths)
        strv_push(absolute, path_join(root, path));
}

int context_guards(struct context *context, const struct branch *branch, struct guard_paths *guards,
                   struct error *err)
{
    cleanup(mount_list_done) struct mount_list mounts = { 0 };

    if (!context->workspace)
        return 0;

    int r = workspace_guards(context->workspace, !branch, &mounts, err);
    add_absolute(&guards->read_only, context->root, &mounts.read_only);
    add_absolute(&guards->hidden, context->root, &mounts.hidden);
    add_absolute(&guards->lifted, context->root, &mounts.lifted);
    return r == 0 && context->monorepo ? monorepo_guards(context->monorepo, guards, err) : r;
}

bool context_hides(struct context *context, const char *absolute)
{
    cleanup(guard_paths_done) struct guard_paths guards = { 0 };
    struct error ignored;

    if (context_guards(context, NULL, &guards, &ignored) < 0)
        return true;
    return path_within_any(absolute, &guards.hidden);
}

uint64_t context_guard_generation(const struct context *context)
{
    return context->python_layers.generation +
           (context->monorepo ? monorepo_generation(context->monorepo) : 0) +
           (context->workspace ? workspace_guard_generation(context->workspace) : 0) +
           context_git_generation(context);
}

uint64_t context_git_generation(const struct context *context)
{
    return context->git_views ? git_views_generation(context->git_views) : 0;
}
