#include "layer/provide.h"

#include "base/beneath.h"
#include "base/hash.h"
#include "base/path.h"
#include "layer/mirror.h"
#include "layer/overlay_fs.h"
#include "sandbox/mount_api.h"
#include "sandbox/seed.h"

#include <linux/magic.h>
#include <stdio.h>
#include <sys/vfs.h>

/* What is copied although the project shows no need of it, and what is copied at most. */
#define SMALL_COPY_BYTES (32 * MIB)
#define MAX_COPY_BYTES (4096 * (uint64_t)MIB)

#define EMPTY_DIR VIEWS_DIR "/empty"

static int open_made(int dir, const char *path)
{
    mkdirat(dir, path, 0755);
    return openat(dir, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static bool is_overlay(const char *path)
{
    struct statfs fs;

    return statfs(path, &fs) == 0 && fs.f_type == OVERLAYFS_SUPER_MAGIC;
}

/* An overlay keeps to the directories that it was given, even once others have their paths. */
static char *view_for(const struct provision *provision, int source, int place)
{
    struct stat lower = { 0 }, top = { 0 };

    fstat(source, &lower);
    fstat(place, &top);

    cleanup_free char *key =
        xasprintf("%d %ju %ju %ju %s", provision->share.kind, (uintmax_t)lower.st_dev,
                  (uintmax_t)lower.st_ino, (uintmax_t)top.st_ino, provision->path);
    return path_join(VIEWS_DIR, hash_name(key).text);
}

static int mount_view(const struct provider *provider, const struct share *share, const char *view,
                      int place)
{
    cleanup_free char *work_name = path_join("work", path_name(view));
    struct identity identity = provider->identity;
    struct error ignored;

    identity.drops_root &= !share->is_public;
    mkdir(view, 0755);

    cleanup_fd int lower = overlay_open_lower(share->source, view, &identity, &ignored);
    cleanup_fd int other = share->kind == SHARE_DIR ? open_made(AT_FDCWD, EMPTY_DIR)
                                                    : open_made(provider->own_dir, work_name);
    if (lower < 0 || other < 0)
        return -EIO;
    if (share->kind != SHARE_DIR)
        return overlay_attach(view, place, lower, other);
    /* An overlay must have two directories. */
    return place < 0 ? overlay_attach(view, lower, other, -1)
                     : overlay_attach(view, place, lower, -1);
}

static bool try_overlay(const struct provider *provider, struct provision *provision, int source)
{
    struct share *share = &provision->share;

    if (!provider->may_overlay ||
        (share->kind == SHARE_DIR
             ? overlay_would_miss_mounts(share->source)
             : !overlay_suits(share->source, provider->lock, &provider->identity)))
        return false;

    cleanup_fd int place = *provision->place ? seed_open_dir(provider->home, provision->place) : -1;
    cleanup_free char *view = view_for(provision, source, place);

    /* An old mount point there would lie over the host's file. */
    if (share->kind == SHARE_DIR && place >= 0)
        mirror(-1, place, provision->place, NULL);
    if (!is_overlay(view) && mount_view(provider, share, view, place) < 0) {
        cleanup_fd int views = open_made(AT_FDCWD, VIEWS_DIR);

        mount_detach(views, path_name(view));
        return false;
    }
    share->view = take_ptr(view);
    share->means = MEANS_OVERLAY;
    return true;
}

static void try_binding(struct provider *provider, struct provision *provision, int source)
{
    cleanup_strv struct strv found = { 0 };

    if (mirror_find_endpoints(source, provision->path, &found) < 0)
        return;
    strv_add_all(&provider->endpoints, &found);
    provision->share.means = MEANS_BIND;
}

static bool is_worth_copying(const struct share *share, int source)
{
    return mirror_fits(source, share->is_needed ? MAX_COPY_BYTES : SMALL_COPY_BYTES);
}

static int copy_cache(const struct provider *provider, struct provision *provision, int source)
{
    if (!is_worth_copying(&provision->share, source))
        return 0;

    cleanup_fd int place = seed_open_dir(provider->home, provision->place);
    provision->share.means = place < 0 ? MEANS_NONE : MEANS_COPY;
    return place < 0 ? 0 : mirror(source, place, provision->place, &provider->hidden);
}

/* Once and whole, or a package that code has removed would come back. */
static void copy_environment(const struct provider *provider, struct provision *provision,
                             int source)
{
    cleanup_free char *place = xasprintf("%s-copy", provision->place), *above = path_parent(place);
    cleanup_fd int dir = seed_open_dir(provider->home, above);
    struct stat st;

    if (status_beneath(dir, path_name(place), &st) < 0)
        return;
    if (!st.st_mode) {
        if (!is_worth_copying(&provision->share, source))
            return;
        path_remove_tree(dir, "draft");

        cleanup_fd int draft = seed_open_child(dir, "draft");
        int r = draft < 0 ? draft : mirror(source, draft, place, &provider->hidden);
        if (r < 0 || renameat(dir, "draft", dir, path_name(place)) < 0) {
            path_remove_tree(dir, "draft");
            return;
        }
    }
    provision->share.view = path_join(provider->home_path, place);
    provision->share.means = MEANS_COPY;
}

int provide(struct provider *provider, struct provision *provision)
{
    cleanup_fd int source = open_real_path(provision->share.source);

    if (source < 0 || try_overlay(provider, provision, source))
        return 0;
    if (provision->share.kind == SHARE_CACHE)
        return copy_cache(provider, provision, source);
    if (provision->share.kind == SHARE_ENVIRONMENT)
        copy_environment(provider, provision, source);
    else
        try_binding(provider, provision, source);
    return 0;
}
