/* Keeps the private directory fit for git, whatever code has done to it or left in it. */
#include "gitsync/helper.h"

#include "base/dir.h"
#include "sandbox/seed.h"

#define MAX_NAMES 100000
#define MAX_PATH_LEN 2048

static bool is_mount_point(const struct git_helper *helper, const char *path)
{
    return streq(path, "real") ||
           streq(after_prefix(path, helper->private.files.own) ?: "", GITSYNC_MODULES);
}

/* Removing a mount point would take the mount from live sandboxes. */
static void empty(struct git_helper *helper, const char *path)
{
    cleanup_fd int dir = seed_open_dir(helper->private.files.common, path);
    cleanup_strv struct strv names = { 0 };

    dir_list(dir, "", SIZE_MAX, &names);
    STRV_FOREACH(name, &names) {
        cleanup_free char *child = path_join(path, name);

        if (path_within(helper->private.files.own, child))
            empty(helper, child);
        else if (!is_mount_point(helper, child))
            path_remove_tree(dir, name);
    }
}

void tidy_start_over(struct git_helper *helper)
{
    empty(helper, "");
    unlinkat(helper->view, "index", 0);
    pathmap_done(&helper->stamps);
    pathmap_done(&helper->masks);
    git_refs_done(&helper->base.refs);
    git_refs_done(&helper->private.refs);
}

/* A run that is killed leaves them, and git would refuse to work from then on. */
static void remove_locks(struct git_helper *helper, const char *dir)
{
    cleanup_strv struct strv names = { 0 };

    if (strlen(dir) < MAX_PATH_LEN)
        list_beneath(helper->private.files.common, dir, MAX_NAMES, &names);
    STRV_FOREACH(name, &names) {
        cleanup_free char *path = path_join(dir, name);

        if (ends_with(name, ".lock") && helper->users.are_busy)
            helper->outcome |= GITSYNC_HAS_LOCKS;
        else if (ends_with(name, ".lock"))
            file_remove(&helper->private, path);
        else if (!is_mount_point(helper, path) && !streq(path, "objects") && !streq(path, "lfs") &&
                 !streq(path, "logs"))
            remove_locks(helper, path);
    }
}

/* The record of one in a sandbox's own /tmp would keep its branch and its path taken. */
static void remove_worktrees(struct git_helper *helper)
{
    int private = helper->private.files.common;
    cleanup_strv struct strv names = { 0 };

    list_beneath(private, "worktrees", MAX_NAMES, &names);
    STRV_FOREACH(name, &names) {
        cleanup_free char *dir = path_join("worktrees", name), *link = path_join(dir, "gitdir");
        cleanup_free char *key = path_join("mirrored/real", link);
        cleanup_buf struct buf place = { 0 };

        if (file_stamp(helper->real.files.common, dir))
            continue;
        read_file_beneath(private, link, PATH_MAX, &place);

        const char *path = buf_str(&place);
        bool is_in_workspace = path_within(path, helper_field(helper, FIELD_TOP));
        bool lasts = is_in_workspace || path_within(path, helper_field(helper, FIELD_HOME));
        if (stamp_set(helper, key, 0) || (!lasts && !helper->users.are_alive))
            file_remove(&helper->private, dir);
        else if (!lasts)
            helper->outcome |= GITSYNC_HAS_WORKTREES;

        cleanup_free char *told = path_join("told", dir);
        if (stamp_set(helper, told, is_in_workspace) && is_in_workspace)
            helper_advise(helper,
                          "A worktree in the workspace is unknown to the user's git, lacks the "
                          "protected files, and only the user can remove it. Its commits do reach "
                          "their repository. Add the next under /tmp, in a session.");
    }
}

int tidy_up(struct git_helper *helper)
{
    static const char *const dirs[] = { "refs/heads", "refs/tags", "objects/pack" };
    cleanup_buf struct buf alternates = { 0 };

    ARRAY_FOREACH(dir, dirs)
        close(seed_open_dir(helper->private.files.common, *dir));
    remove_locks(helper, "");
    remove_worktrees(helper);

    bool borrows = file_stamp(helper->real.files.common, "objects/info/alternates");
    if (stamp_set(helper, "told/alternates", borrows) && borrows)
        helper_advise(helper, "git here cannot read the objects that this repository borrows from "
                              "another. The user can copy them in with `git repack -a`.");

    /* The first holds in a copy of the workspace too. git-lfs looks beside only the second. */
    buf_add_str(&alternates, "../" GITSYNC_REAL_OBJECTS "\n");
    if (file_stamp(helper->real.files.common, "lfs/objects"))
        buf_printf(&alternates, "%s/" GITSYNC_REAL_OBJECTS "\n", helper->common);
    return file_put(helper, "objects/info/alternates", alternates.data)
               ?: file_put(helper, "commondir", NULL);
}

void tidy_expire_objects(struct git_helper *helper)
{
    cleanup_strv struct strv names = { 0 };

    list_beneath(helper->private.files.common, "objects", MAX_NAMES, &names);
    STRV_FOREACH(name, &names) {
        cleanup_free char *dir = path_join("objects", name);

        if (!streq(name, "info"))
            file_expire(helper, helper->private.files.common, dir);
    }
}
