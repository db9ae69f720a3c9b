/* Gathers from a context's parts what the next sandbox is planned from. */
#include "exec/context.h"

#include "base/path.h"

#include <errno.h>

void context_recheck(struct context *context)
{
    if (context->workspace)
        workspace_recheck(context->workspace);
    if (context->monorepo)
        monorepo_recheck(context->monorepo);
    python_layers_recheck(context);
}

/* Only what exists can be guarded, and through a mount code could make the directory itself. */
static void provide_config_dir(const struct profile *profile)
{
    for (size_t i = 0; i < profile->mount_count; i++) {
        if (profile->mounts[i].write) {
            cleanup_free char *dir = path_config_dir();

            path_make_dirs(dir);
            return;
        }
    }
}

int context_plan(struct context *context, const struct branch *branch, struct plan *ret,
                 struct error *err)
{
    int r = context->workspace ? workspace_check_root(context->workspace, err) : 0;
    if (r < 0)
        return r;

    context_refresh_python(context);
    bool has_layers = python_layers_settle(context);
    r = software_prepare(context, err);
    if (r < 0 || !has_layers)
        return r ?: -EINPROGRESS;
    provide_config_dir(context->profile);

    bool git_is_writable = workspace_git_is_writable(context->profile);
    struct plan_inputs inputs = {
        .profile = context->profile,
        .runtime = context->backend->runtime,
        .identity = &context->identity,
        .python = context->python.path ? &context->python : NULL,
        .workspace = context->root,
        .workspace_alias = context->stands_in ? NULL : context->alias,
        .repository = context->monorepo ? context->top : NULL,
        .home = context->home,
        .state_dir = context->backend->options.state_dir,
        .system = context->backend->system,
        .toolchains = &context->software.toolchains,
        .share_namespace = layers_namespace(context->software.layers),
        .share_endpoints = layers_endpoints(context->software.layers),
        .python_has_layer = python_layers_cover(context, context->python.environment),
        .home_has_packages = context->home_has_packages,
        .reaches_hosts = granted_reaches_hosts(context),
        .keeps_hostname = context->backend->keeps_hostname,
        .git_is_writable = git_is_writable && !context->monorepo,
    };
    struct substitute substitute;
    if (branch) {
        const struct branch_view *view = branch_view(branch);

        substitute = (struct substitute){ view->path, view->namespace };
        inputs.substitute = &substitute;
    }
    context_list_own_paths(context, &inputs.protected, &inputs.secret);
    if (context->workspace) {
        workspace_git_dirs(context->workspace, &inputs.git_dirs);
        git_views_plan(context->git_views, &inputs);
    }
    if (context->monorepo)
        monorepo_git_dirs(context->monorepo, &inputs.git_dirs);
    if (context->egress) {
        cleanup_strv struct strv own_hosts = { 0 };

        strv_add_all(&own_hosts, &inputs.toolchains->indexes);
        if (context->workspace && !git_is_writable)
            git_views_list_remotes(context->git_views, &own_hosts);
        egress_set_own_hosts(context->egress, &own_hosts);
        egress_environment(context->egress, &inputs.proxy_env);
    }

    r = plan_build(&inputs, ret, err);
    strv_done(&inputs.proxy_env);
    strv_done(&inputs.git_dirs);
    strv_done(&inputs.filtered);
    strv_done(&inputs.protected);
    strv_done(&inputs.secret);
    return r;
}
