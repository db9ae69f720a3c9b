/* What a sandbox started now would be shown, and kept from. */
#include "base/path.h"
#include "exec/site.h"

void site_own_paths(const struct site *site, struct strv *protected, struct strv *secret)
{
    char *self = realpath(CHILD_SELF, NULL);

    if (self)
        strv_push(protected, self);
    strv_add_all(protected, &site->profile->files);
    strv_push(protected, path_config_dir());
    if (!site->stands_in)
        strv_add(secret, site->state_dir);
}

void site_refresh_python(struct site *site)
{
    bool had_one = site->python.path;

    if (had_one && python_is_current(&site->python))
        return;
    python_done(&site->python);
    site->python = (struct python){ 0 };
    python_find(site->profile->python.path, site->workspace ? site->root : NULL, &site->python,
                &site->python_error);
    if (had_one || site->python.path)
        site->software_generation++;
    if (site->workspace && site->python.environment)
        workspace_protect(site->workspace, site->python.environment);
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

int site_plan(struct site *site, const struct branch *branch, struct plan *ret, struct error *err)
{
    int r = site->workspace ? workspace_check_root(site->workspace, err) : 0;
    if (r < 0)
        return r;

    site_refresh_python(site);
    provide_config_dir(site->profile);

    struct plan_inputs inputs = {
        .profile = site->profile,
        .runtime = site->machine.runtime,
        .identity = &site->identity,
        .python = site->python.path ? &site->python : NULL,
        .workspace = site->root,
        .workspace_alias = site->stands_in ? NULL : site->alias,
        .home = site->home,
        .keeps_hostname = site->machine.keeps_hostname,
        .git_is_writable = workspace_git_is_writable(site->profile),
    };
    struct substitute substitute;
    if (branch) {
        const struct branch_view *view = branch_view(branch);

        substitute = (struct substitute){ view->path, view->user_namespace, view->mount_namespace };
        inputs.substitute = &substitute;
    }
    site_own_paths(site, &inputs.protected, &inputs.secret);
    if (site->workspace)
        workspace_git_dirs(site->workspace, &inputs.git_dirs);

    if (site->egress)
        egress_environment(site->egress, &inputs.proxy_env);

    r = plan_build(&inputs, ret, err);
    strv_done(&inputs.proxy_env);
    strv_done(&inputs.git_dirs);
    strv_done(&inputs.protected);
    strv_done(&inputs.secret);
    return r;
}

int site_guards(struct site *site, struct guard_paths *guards, struct error *err)
{
    cleanup(guard_paths_done) struct guard_paths relative = { 0 };

    if (!site->workspace)
        return 0;

    int r = workspace_guards(site->workspace, &relative.read_only, &relative.hidden, err);
    STRV_FOREACH(path, &relative.read_only)
        strv_push(&guards->read_only, path_join(site->root, path));
    STRV_FOREACH(path, &relative.hidden)
        strv_push(&guards->hidden, path_join(site->root, path));
    return r;
}

bool site_hides(struct site *site, const char *absolute)
{
    cleanup(guard_paths_done) struct guard_paths guards = { 0 };
    struct error ignored;

    if (site_guards(site, &guards, &ignored) < 0)
        return true;
    STRV_FOREACH(hidden, &guards.hidden)
        if (path_within(absolute, hidden))
            return true;
    return false;
}

uint64_t site_guard_generation(const struct site *site)
{
    return site->workspace ? workspace_guard_generation(site->workspace) : 0;
}
