/* A plan's list of mounts, whoever chooses them. */
#include "sandbox/plan.h"

#include "base/path.h"

#include <errno.h>
#include <fnmatch.h>
#include <sys/stat.h>

struct mount *plan_add_mount(struct plan *plan, enum mount_kind kind, const char *target,
                             const char *source)
{
    plan->mounts = xreallocarray(plan->mounts, plan->mount_count + 1, sizeof *plan->mounts);

    struct mount *mount = &plan->mounts[plan->mount_count++];
    *mount = (struct mount){
        .kind = kind, .target = xstrdup(target), .source = xstrdup(source), .namespace = -1
    };
    return mount;
}

struct embedded plan_mount_text(const struct mount *mount)
{
    if (mount->kind == MOUNT_EMBEDDED)
        return *embedded_find(mount->source);
    if (mount->kind == MOUNT_TEXT || mount->kind == MOUNT_SCRIPT)
        return (struct embedded){ .text = mount->source, strlen(mount->source) };
    return (struct embedded){ 0 };
}

static void mount_done(struct mount *mount)
{
    free(mount->target);
    free(mount->source);
}

int plan_add_host_path(struct plan *plan, const char *path, enum mount_kind kind,
                       enum mount_access access)
{
    cleanup_free char *real = realpath(path, NULL);
    struct stat st;

    if (!real || stat(real, &st) < 0)
        return -errno;
    if (access == ACCESS_REACH && (kind == MOUNT_WRITE || !(st.st_mode & S_IROTH)))
        access = ACCESS_AS_OWNER;

    struct mount *mount = plan_add_mount(plan, kind, real, real);
    mount->access = access;
    mount->inode = access == ACCESS_PUBLIC ? 0 : st.st_ino;
    if (!streq(path, real))
        plan_add_mount(plan, MOUNT_SYMLINK, path, real);
    return 0;
}

/* The last of the first `count` mounts that holds `path`: the one that shows there. */
static const struct mount *mount_holding(const struct plan *plan, size_t count, const char *path)
{
    while (count-- > 0)
        if (path_within(path, plan->mounts[count].target))
            return &plan->mounts[count];
    return NULL;
}

const struct mount *plan_mount_at(const struct plan *plan, const char *path)
{
    return mount_holding(plan, plan->mount_count, path);
}

/* Whether `mount` adds anything to `outer`. */
static bool is_needed(struct plan *plan, const struct mount *mount, const struct mount *outer)
{
    if (!outer || outer->kind == MOUNT_SCRATCH || outer->kind == MOUNT_PRIVATE ||
        outer->kind == MOUNT_SNAPSHOT)
        return true;
    if (outer->kind == MOUNT_WRITE && mount->kind == MOUNT_READ)
        strv_add(&plan->guards.read_only, mount->target);
    if (outer->kind != MOUNT_READ || !(mount_is_bind(mount) || mount->kind == MOUNT_PRIVATE))
        return false;
    return mount->kind != MOUNT_READ ||
           (mount->access == ACCESS_AS_OWNER && !outer->is_optional && !mount->is_optional);
}

/* Older bubblewraps follow symlinks to a mount point, so code must not have had a hand in it. */
static void place(struct mount *mount, const struct mount *outer)
{
    mount->is_late |=
        mount->namespace >= 0 || (outer && (outer->is_late || outer->kind == MOUNT_PRIVATE));
    mount->outer = !outer || outer->kind == MOUNT_SCRATCH ? OUTER_EMPTY
                   : outer->kind == MOUNT_SNAPSHOT        ? OUTER_SNAPSHOT
                                                          : OUTER_OTHER;
}

void plan_arrange(struct plan *plan)
{
    struct mount *mounts = plan->mounts;
    size_t kept = 0;

    for (size_t i = 1; i < plan->mount_count; i++) {
        struct mount moving = mounts[i];
        size_t at = i;

        for (; at > 0 && strcmp(mounts[at - 1].target, moving.target) > 0; at--)
            mounts[at] = mounts[at - 1];
        mounts[at] = moving;
    }
    for (size_t i = 0; i < plan->mount_count; i++) {
        const struct mount *outer = mount_holding(plan, kept, mounts[i].target);

        place(&mounts[i], outer);
        if (is_needed(plan, &mounts[i], outer))
            mounts[kept++] = mounts[i];
        else
            mount_done(&mounts[i]);
    }
    plan->mount_count = kept;
}

bool plan_is_current(const struct plan *plan)
{
    for (size_t i = 0; i < plan->mount_count; i++) {
        const struct mount *mount = &plan->mounts[i];
        struct stat st;

        if (mount->inode && (stat(mount->source, &st) < 0 || st.st_ino != mount->inode))
            return false;
    }
    return true;
}

bool plan_guards_environment(const struct plan_inputs *inputs)
{
    const char *environment = inputs->python ? inputs->python->environment : NULL;
    const char *relative = environment ? path_within(environment, inputs->workspace) : NULL;

    if (!relative || !*relative || inputs->substitute || inputs->python_has_layer)
        return false;
    STRV_FOREACH(pattern, &inputs->profile->workspace.unprotect)
        if (fnmatch(pattern, relative, 0) == 0)
            return false;
    return inputs->profile->workspace.mode == WORKSPACE_WRITE;
}

void guard_paths_done(struct guard_paths *guards)
{
    strv_done(&guards->read_only);
    strv_done(&guards->hidden);
    strv_done(&guards->lifted);
    free(take_ptr(guards->layers));
    free(take_ptr(guards->covers));
}

void plan_done(struct plan *plan)
{
    for (size_t i = 0; i < plan->mount_count; i++)
        mount_done(&plan->mounts[i]);
    free(plan->mounts);
    guard_paths_done(&plan->guards);
    strv_done(&plan->env);
    strv_done(&plan->command);
    free(plan->cwd);
    if (plan->jail)
        plan_done(plan->jail);
    free(plan->jail);
    *plan = (struct plan){ 0 };
}
