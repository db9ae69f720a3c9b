#include "exec/site.h"

#include "base/fd.h"
#include "base/path.h"
#include "exec/state.h"

#include <sys/stat.h>

static void spread_news(void *data)
{
    struct site *site = data;
    struct site_listener *listener, *next;

    LIST_FOREACH_SAFE(listener, &site->listeners, link, next)
        listener->on_news(listener);
}

struct site *site_new(uv_loop_t *loop, const struct profile *profile, const char *root,
                      const char *state_dir)
{
    struct site *site = xnew(struct site);

    site->loop = loop;
    site->profile = profile;
    site->asked_root = xstrdup(root);
    site->state_dir = state_dir ? xstrdup(state_dir) : path_state_dir();
    site->stands_in = path_within(path_home(), root) != NULL;
    site->root = site->stands_in ? state_stand_in_path(site->state_dir) : xstrdup(root);
    return site;
}

void site_free(struct site *site)
{
    stop_switch_free(site->stop_switch);
    egress_free(site->egress);
    branches_free(site->branches);
    history_free(site->history);
    machine_done(&site->machine);
    if (site->workspace)
        workspace_free(site->workspace);
    if (site->home_tree)
        tree_free(site->home_tree);
    /* Only if it is empty: otherwise it holds someone's results. */
    if (site->stands_in)
        rmdir(site->root);
    python_done(&site->python);
    free(site->asked_root);
    free(site->root);
    free(site->alias);
    free(site->state_dir);
    free(site->own_dir);
    free(site->home);
    free(site);
}

static void open_history(struct site *site)
{
    site->history = history_new(site->loop, &(struct history_options){
                                                .root = site->root,
                                                .dir = site->own_dir,
                                                .workspace = site->workspace,
                                                .profile = site->profile,
                                            });
    site->branches = branches_new(site->loop, &(struct branches_options){
                                                  .root = site->root,
                                                  .dir = site->own_dir,
                                                  .workspace = site->workspace,
                                                  .history = site->history,
                                                  .profile = site->profile,
                                                  .identity = &site->identity,
                                                  .on_evict = site->on_evict,
                                                  .data = site->data,
                                              });
}

static int open_workspace(struct site *site, struct error *err)
{
    cleanup_free char *quarantine = path_join(site->own_dir, "quarantine");
    cleanup_strv struct strv protected = { 0 }, secret = { 0 };
    struct workspace_options options = {
        .root = site->root,
        .profile = site->profile,
        .quarantine = quarantine,
        .on_guards_changed = spread_news,
        .data = site,
    };

    int r = workspace_open(site->loop, &options, &site->workspace, err);
    if (r < 0)
        return r;

    site_own_paths(site, &protected, &secret);
    STRV_FOREACH(path, &protected)
        workspace_protect(site->workspace, path);
    STRV_FOREACH(path, &secret)
        workspace_hide(site->workspace, path);
    if (profile_writes_workspace(site->profile))
        open_history(site);
    return 0;
}

static void on_home_change(struct tree_listener *listener, const char *path,
                           const struct tree_entry *before, const struct tree_entry *after)
{
    struct site *site = container_of(listener, struct site, home_listener);

    /* Where pip installs for the user, or a symlink in its place. Python's driver makes the
     * directories ahead, so those say nothing. */
    bool is_on_the_way = path_within(".local/lib", path);
    if (S_ISDIR((after ?: before)->mode) || !(is_on_the_way || path_within(path, ".local/lib")))
        return;
    site->software_generation++;
    if (!site->home_has_packages) {
        site->home_has_packages = true;
        spread_news(site);
    }
}

/* From here on the state directory goes by its real path, as guards and mounts must. */
static int settle_state_dir(struct site *site, struct error *err)
{
    int r = state_make_dir(site->state_dir, err);
    if (r < 0)
        return r;

    char *real = realpath(site->state_dir, NULL);
    if (!real)
        return fail_errno(err, "cannot use the state directory %s", site->state_dir);
    free(site->state_dir);
    site->state_dir = real;
    free(site->own_dir);
    site->own_dir = state_workspace_dir(real, site->asked_root);
    if (!site->stands_in)
        return 0;

    free(site->root);
    site->root = state_stand_in_path(real);
    return state_make_stand_in(site->root, err);
}

int site_open(struct site *site, struct error *err)
{
    if (site->home_tree)
        return 0;

    int r = site->home ? 0 : settle_state_dir(site, err);
    if (r < 0)
        return r;

    site->identity = identity_for(site->root);
    if (!site->home)
        r = state_make_home(site->own_dir, site->profile->name, &site->identity, &site->home, err);
    if (r == 0 && !site->workspace && site->profile->workspace.mode != WORKSPACE_NONE)
        r = open_workspace(site, err);
    if (r == 0 && !site->egress && site->profile->network.allow.len)
        r = egress_new(site->loop, site->profile, &site->egress, err);
    if (r == 0 && !site->stop_switch)
        r = stop_switch_listen(site->loop, site->own_dir, site->on_stop, site->data,
                               &site->stop_switch, err);
    if (r == 0)
        r = tree_open(site->loop, site->home, NULL, NULL, &site->home_tree, err);
    if (r < 0)
        return r;

    site->home_listener.on_change = on_home_change;
    tree_listen(site->home_tree, &site->home_listener);
    site->machine = (struct machine){
        .loop = site->loop,
        .profile = site->profile,
        .untrusted = site->root,
        .on_probed = spread_news,
        .data = site,
    };
    return 0;
}
