#include "sandbox/plan.h"

#include "base/path.h"
#include "sandbox/environment.h"
#include "sandbox/plan_system.h"
#include "sandbox/runtime.h"

#include <errno.h>
#include <glob.h>
#include <sys/stat.h>

/* Last, since one of the user's directories may lie there. */
static void add_var_tmp(struct plan *plan)
{
    for (size_t i = 0; i < plan->mount_count; i++)
        if (path_within(plan->mounts[i].target, "/var/tmp"))
            return;
    plan_add_mount(plan, plan->runtime->traits.has_image ? MOUNT_SCRATCH : MOUNT_SYMLINK,
                   "/var/tmp", "/tmp");
}

static void add_share(struct plan *plan, const struct plan_inputs *inputs,
                      const struct share *share)
{
    static const enum mount_kind kinds[] = {
        [SHARE_DIR] = MOUNT_READ,  [SHARE_CACHE] = MOUNT_PRIVATE, [SHARE_FILE] = MOUNT_READ,
        [SHARE_TEXT] = MOUNT_TEXT, [SHARE_SCRIPT] = MOUNT_SCRIPT, [SHARE_LINK] = MOUNT_SYMLINK,
    };
    struct mount *mount =
        plan_add_mount(plan, kinds[share->kind], pathmap_path(share), share->view ?: share->source);
    struct stat st;

    mount->is_optional = true;
    if (share->means == MEANS_OVERLAY) {
        mount->namespace = inputs->share_namespace;
    } else if (mount->kind == MOUNT_READ && stat(share->source, &st) == 0) {
        bool is_open = share->is_public || (!S_ISDIR(st.st_mode) && st.st_mode & S_IROTH);

        mount->access = is_open ? ACCESS_REACH : ACCESS_AS_OWNER;
        mount->inode = st.st_ino;
    }
}

/* Packages for a read-only virtual environment go to the user site, where they come before its
 * own. The user's must not. */
static bool is_lent_to_python(const struct plan_inputs *inputs, const struct share *share)
{
    const struct python *python = inputs->python;
    const char *place = path_within(pathmap_path(share), path_home());

    return python && python->environment && !python->is_conda && !inputs->python_has_layer &&
           place && after_prefix(place, ".local/lib/python");
}

static void add_shares(struct plan *plan, const struct plan_inputs *inputs)
{
    PATHMAP_FOREACH(struct share, share, &inputs->toolchains->shares)
        if ((!share_is_dir(share) || share->means == MEANS_OVERLAY || share->means == MEANS_BIND) &&
            !is_lent_to_python(inputs, share))
            add_share(plan, inputs, share);
}

/* A script rather than a link, or a virtual environment made with it would lead here. */
static void add_python_command(struct plan *plan, const char *name, const struct python *python)
{
    cleanup_free char *path = path_join(SANDBOX_BIN, name), *old = path_join(SANDBOX_OLD_BIN, name);
    cleanup_buf struct buf script = { 0 };

    buf_add_str(&script, "#!/bin/sh\nexec ");
    buf_add_shell_word(&script, python->path);
    buf_add_str(&script, " \"$@\"\n");
    plan_add_mount(plan, MOUNT_SCRIPT, path, script.data);
    plan_add_mount(plan, MOUNT_SYMLINK, old, python->path);
}

static void add_kept_packages(struct plan *plan, const struct plan_inputs *inputs)
{
    cleanup_free char *source = path_join(inputs->home, ".local/lib");
    struct mount *mount = plan_add_mount(plan, MOUNT_READ, SANDBOX_KEPT_LIB, source);

    mount->is_optional = mount->is_late = true;
}

static int add_python(struct plan *plan, const struct plan_inputs *inputs, struct error *err)
{
    const struct python *python = inputs->python;

    STRV_FOREACH(prefix, &python->prefixes)
        if (plan_add_host_path(plan, prefix, MOUNT_READ, ACCESS_REACH) < 0)
            return fail_errno(err, "cannot show %s, which Python needs, in the sandbox", prefix);
    for (size_t i = 0; i < python->link_count; i++)
        plan_add_mount(plan, MOUNT_SYMLINK, python->links[i].path, python->links[i].target);

    /* An environment's bin directory has both names, and a link from outside would lose it. */
    if (plan->runtime->traits.has_image) {
        if (streq(python->path, "python3"))
            add_python_command(plan, "python", python);
    } else if (!python->environment) {
        add_python_command(plan, "python", python);
        add_python_command(plan, "python3", python);
    } else if (!python->is_conda && inputs->python_has_layer && inputs->home_has_packages) {
        add_kept_packages(plan, inputs);
    }
    return 0;
}

/* Whether `path` goes through a symlink that code could have made. */
static bool has_planted_link(const struct plan_inputs *inputs, const char *path)
{
    cleanup_free char *parent = path_parent(path), *real_parent = realpath(parent, NULL);
    struct stat st;

    if (streq(path, "/") || !real_parent)
        return false;
    if (lstat(path, &st) == 0 && S_ISLNK(st.st_mode)) {
        if (path_within(real_parent, inputs->workspace))
            return true;
        for (size_t i = 0; i < inputs->profile->mount_count; i++) {
            const struct profile_mount *mount = &inputs->profile->mounts[i];
            cleanup_free char *real = mount->write ? realpath(mount->path, NULL) : NULL;

            if (real && path_within(real_parent, real))
                return true;
        }
    }
    return has_planted_link(inputs, parent);
}

static int add_profile_mounts(struct plan *plan, const struct plan_inputs *inputs,
                              struct error *err)
{
    for (size_t i = 0; i < inputs->profile->mount_count; i++) {
        const struct profile_mount *mount = &inputs->profile->mounts[i];

        if (mount->optional && access(mount->path, F_OK) < 0)
            continue;
        if (has_planted_link(inputs, mount->path))
            return fail(err, -ELOOP,
                        "the profile mounts %s, which goes through a symlink that sandboxed code "
                        "could change. Name the directory that it leads to instead",
                        mount->path);
        if (plan_add_host_path(plan, mount->path, mount->write ? MOUNT_WRITE : MOUNT_READ,
                               ACCESS_REACH) < 0)
            return fail(err, -ENOENT,
                        "the profile mounts %s: %s. Create it, or take it out of \"mounts\"",
                        mount->path, strerror(errno));
    }
    return 0;
}

static int add_devices(struct plan *plan, const char *pattern, struct error *err)
{
    bool is_exact = !strpbrk(pattern, "*?[");
    glob_t found = { 0 };
    size_t added = 0;
    struct stat st;

    glob(pattern, 0, NULL, &found);
    /* Never a block device: that would be the whole of a disk. */
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (stat(found.gl_pathv[i], &st) == 0 && S_ISCHR(st.st_mode))
            added += plan_add_host_path(plan, found.gl_pathv[i], MOUNT_DEVICE, ACCESS_PUBLIC) == 0;
    globfree(&found);
    if (is_exact && !added)
        return fail(err, -ENODEV,
                    "the profile passes %s, which is not a character device here. Take it out of "
                    "\"devices\"",
                    pattern);
    return 0;
}

static void add_home(struct plan *plan, const struct plan_inputs *inputs)
{
    plan_add_mount(plan, MOUNT_PRIVATE, plan->home, inputs->home)->access = ACCESS_AS_OWNER;
    if (streq(plan->home, SANDBOX_HOME))
        return;
    plan_add_mount(plan, MOUNT_SYMLINK, SANDBOX_HOME, plan->home);
    if (!streq(path_home_alias(), plan->home))
        plan_add_mount(plan, MOUNT_SYMLINK, path_home_alias(), plan->home);
}

static int add_users_paths(struct plan *plan, const struct plan_inputs *inputs, struct error *err)
{
    enum workspace_mode mode = inputs->profile->workspace.mode;

    if (mode == WORKSPACE_NONE)
        return 0;
    if (inputs->repository &&
        plan_add_host_path(plan, inputs->repository, MOUNT_READ, ACCESS_AS_OWNER) < 0)
        return fail_errno(err, "cannot show the repository %s in the sandbox", inputs->repository);

    enum mount_kind kind = mode == WORKSPACE_READ ? MOUNT_READ : MOUNT_WRITE;
    if (inputs->substitute) {
        struct mount *mount =
            plan_add_mount(plan, kind, inputs->workspace, inputs->substitute->path);

        mount->access = ACCESS_AS_OWNER;
        mount->namespace = inputs->substitute->namespace;
    } else if (plan_add_host_path(plan, inputs->workspace, kind, ACCESS_AS_OWNER) < 0) {
        return fail_errno(err, "cannot use the workspace %s", inputs->workspace);
    }

    if (inputs->workspace_alias)
        plan_add_mount(plan, MOUNT_SYMLINK, inputs->workspace_alias, inputs->workspace);
    if (!inputs->git_is_writable || inputs->substitute)
        kind = MOUNT_READ;
    STRV_FOREACH(dir, &inputs->git_dirs)
        if (plan_add_host_path(plan, dir, kind, ACCESS_AS_OWNER) < 0)
            return fail_errno(err, "cannot show the git directory %s in the sandbox", dir);
    return 0;
}

static void add_filtered(struct plan *plan, const struct strv *filtered)
{
    for (size_t i = 0; i < filtered->len; i += 2) {
        cleanup_free char *copy = xasprintf(FILTERED_DIR "%s", filtered->items[i]);

        plan_add_mount(plan, MOUNT_TEXT, copy, filtered->items[i + 1]);
    }
}

static bool is_writable(const struct plan *plan, const char *path)
{
    const struct mount *mount = plan_mount_at(plan, path);

    return mount && mount->kind == MOUNT_WRITE && !path_within_any(path, &plan->guards.read_only);
}

static int check_arrangement(const struct plan *plan, const struct plan_inputs *inputs,
                             struct error *err)
{
    static const char *const own_paths[] = { "/proc", "/dev", "/etc", "/run" };
    const struct mount *workspace = plan_mount_at(plan, inputs->workspace);

    ARRAY_FOREACH(path, own_paths) {
        const struct mount *mount = plan_mount_at(plan, *path);

        if (mount && mount_is_bind(mount))
            return fail(err, -EINVAL,
                        "%s cannot be mounted or be the workspace, since the sandbox has its own. "
                        "Name the directories in it that the code needs",
                        mount->target);
    }
    for (size_t i = 0; i < inputs->profile->mount_count; i++) {
        const struct profile_mount *asked = &inputs->profile->mounts[i];
        cleanup_free char *real = realpath(asked->path, NULL);

        if (real && is_writable(plan, real) != asked->write)
            return fail(err, -EINVAL,
                        "the profile mounts %s %s, but that is at odds with the workspace or with "
                        "another mount. Take it out of \"mounts\"",
                        asked->path, asked->write ? "for writing" : "read-only");
    }
    if (inputs->substitute && !streq(workspace->source, inputs->substitute->path))
        return fail(err, -EINVAL,
                    "a branch cannot be used while the profile mounts %s, which holds the "
                    "workspace, for writing",
                    workspace->target);
    return 0;
}

static void guard_if_shown(const struct plan *plan, const char *path, struct strv *guards)
{
    cleanup_free char *real = realpath(path, NULL);
    const struct mount *mount = real ? plan_mount_at(plan, real) : NULL;

    if (mount && mount_is_bind(mount))
        strv_add(guards, real);
}

/* Not in the profile's own mounts, which show all that they name. */
static void hide_in_shares(struct plan *plan, const struct strv *paths)
{
    STRV_FOREACH(path, paths) {
        const struct mount *mount = plan_mount_at(plan, path);

        if (mount && (mount_is_bind(mount) || mount->kind == MOUNT_PRIVATE) &&
            (mount->is_optional || mount->access == ACCESS_PUBLIC))
            strv_add(&plan->guards.hidden, path);
    }
}

int plan_build(const struct plan_inputs *inputs, struct plan *ret, struct error *err)
{
    bool has_workspace = inputs->profile->workspace.mode != WORKSPACE_NONE;
    cleanup(plan_done) struct plan plan = {
        .cwd = xstrdup(has_workspace ? inputs->workspace : "/tmp"),
        .keeps_hostname = inputs->keeps_hostname,
        .is_of_branch = inputs->substitute,
        .runtime = inputs->runtime,
        .identity = *inputs->identity,
        .limits = inputs->profile->limits,
        .home = inputs->toolchains->has_home ? path_home() : SANDBOX_HOME,
    };

    plan_add_system(&plan, inputs);
    add_home(&plan, inputs);
    add_shares(&plan, inputs);
    add_filtered(&plan, &inputs->filtered);
    int r = add_users_paths(&plan, inputs, err) ?: add_profile_mounts(&plan, inputs, err);
    STRV_FOREACH(pattern, &inputs->profile->devices)
        r = r ?: add_devices(&plan, pattern, err);
    if (r == 0 && inputs->python)
        r = add_python(&plan, inputs, err);
    if (r < 0)
        return r;
    add_var_tmp(&plan);
    plan_arrange(&plan);

    r = check_arrangement(&plan, inputs, err);
    if (r < 0)
        return r;

    STRV_FOREACH(path, &inputs->secret)
        guard_if_shown(&plan, path, &plan.guards.hidden);
    STRV_FOREACH(path, &inputs->protected)
        guard_if_shown(&plan, path, &plan.guards.read_only);
    if (!has_workspace)
        guard_if_shown(&plan, inputs->workspace, &plan.guards.hidden);
    hide_in_shares(&plan, &inputs->toolchains->hidden);
    hide_in_shares(&plan, inputs->share_endpoints);

    environment_build(&plan, inputs);
    r = plan.runtime->adapt(&plan, inputs, err) ?: plan_furnish_snapshot(&plan, err);
    if (r < 0)
        return r;

    *ret = plan;
    plan = (struct plan){ 0 };
    return 0;
}
