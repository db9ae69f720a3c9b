#include "workspace/new_repository.h"

#include "base/beneath.h"
#include "base/mentions.h"
#include "base/path.h"
#include "git/gitdir.h"
#include "git/safe_config.h"

#include <limits.h>
#include <stdio.h>

#define MAX_NAMES 1000
#define MAX_ENTRIES 1000000
#define LINK_MARK " quarantined"
#define MAX_DIRS 1000 /* looked at for submodules and worktrees */

struct disarming {
    struct guards *guards;
    const struct quarantine *quarantine;
    struct mentions renamed, stuck;
    size_t dirs, entries;
};

static bool set_aside(struct disarming *work, const char *path)
{
    cleanup_free char *name = NULL;

    quarantine_unlock_parents(work->quarantine, path);

    int r = quarantine_disarm(work->quarantine, path, &name);
    if (r != -ENOENT)
        mention(r < 0 ? &work->stuck : &work->renamed, name ?: path, NULL);
    return r == 0;
}

static void disarm_hooks(struct disarming *work, const char *dir)
{
    cleanup_free char *path = path_join(dir, "hooks");
    cleanup_strv struct strv names = { 0 };

    bool has_any = list_beneath(work->guards->root_fd, path, MAX_NAMES, &names) < 0;
    STRV_FOREACH(name, &names)
        has_any |= !ends_with(name, ".sample");
    if (has_any)
        set_aside(work, path);
}

/* The file is written anew even if all of it may stay: git could read it otherwise than we do, and
 * code could have it open, or linked. */
static void disarm_settings(struct disarming *work, const char *dir, const char *name)
{
    cleanup(safe_config_done) struct safe_config config = { .is_for_host = true };
    cleanup_free char *path = path_join(dir, name);
    cleanup_buf struct buf text = { 0 };
    int root = work->guards->root_fd;
    cleanup_fd int parent = open_beneath(root, dir, O_PATH | O_DIRECTORY, 0);
    struct stat owner;

    int r = read_file_beneath(root, path, GIT_CONFIG_MAX_BYTES, &text);
    if (r == -ENOENT || fstat(parent, &owner) < 0)
        return;
    safe_config_add(&config, path, &text);
    if ((r < 0 || config.has_cut || unlinkat(parent, name, 0) < 0) && !set_aside(work, path))
        return;

    buf_add_str(&config.writer.text, GIT_CONFIG_BY_CODE "\n");

    cleanup_fd int file = open_beneath(parent, name, O_WRONLY | O_CREAT | O_EXCL, 0666);
    if (file < 0 || write_all(file, config.writer.text.data, config.writer.text.len) < 0 ||
        (geteuid() == 0 && fchown(file, owner.st_uid, owner.st_gid) < 0))
        mention(&work->stuck, path, NULL);
}

/* git would write through a symlink, to any file of the person's. With a space in it, the new name
 * can be no ref's or log's. False if some may be left. */
static bool disarm_links(struct disarming *work, const char *path, bool is_top)
{
    cleanup_fd int dir = open_beneath(work->guards->root_fd, path, O_PATH | O_DIRECTORY, 0);
    cleanup_strv struct strv names = { 0 };
    bool is_whole =
        list_beneath(dir, "", MAX_ENTRIES - MIN(work->entries, MAX_ENTRIES), &names) == 0;

    work->entries += names.len;
    for (size_t i = 0; is_whole && i < names.len; i++) {
        const char *name = names.items[i];
        cleanup_free char *child = path_join(path, name);
        cleanup_free char *harmless = xasprintf("%s" LINK_MARK, name);
        struct stat st = { 0 };

        if (is_top && after_prefix(name, "hooks"))
            continue;
        if (status_beneath(dir, name, &st) < 0) {
            is_whole = false;
        } else if (S_ISDIR(st.st_mode)) {
            is_whole = disarm_links(work, child, false);
        } else if (st.st_mode && !S_ISREG(st.st_mode) && !ends_with(name, LINK_MARK)) {
            is_whole = renameat(dir, name, dir, harmless) == 0;
            mention(&work->renamed, child, "now with \"" LINK_MARK "\" after it");
        }
    }
    return is_whole;
}

static void disarm_dir(struct disarming *work, const char *dir);

/* A submodule's name may have slashes, so its directory can lie at any depth. */
static void disarm_within(struct disarming *work, const char *dir)
{
    cleanup_strv struct strv names = { 0 };
    struct stat st;

    int r = list_beneath(work->guards->root_fd, dir, MAX_NAMES, &names);
    if (r == -ENOENT || (r == -ENOTDIR && status_beneath(work->guards->root_fd, dir, &st) == 0 &&
                         S_ISREG(st.st_mode)))
        return;
    if (r < 0 || ++work->dirs > MAX_DIRS) {
        set_aside(work, dir);
    } else if (strv_contains(&names, "HEAD")) {
        disarm_dir(work, dir);
    } else {
        STRV_FOREACH(name, &names) {
            cleanup_free char *child = path_join(dir, name);

            disarm_within(work, child);
        }
    }
}

static void disarm_dir(struct disarming *work, const char *dir)
{
    /* These name other directories, or commands for a rebase to run. */
    static const char *const unsafe[] = { "objects/info/alternates", "rebase-merge", "rebase-apply",
                                          "sequencer" };
    cleanup_free char *modules = path_join(dir, "modules"),
                      *worktrees = path_join(dir, "worktrees");
    cleanup_free char *link = path_join(dir, "commondir"), *above = path_parent(dir);
    cleanup_buf struct buf common = { 0 };

    quarantine_unlock_parents(work->quarantine, link);
    read_file_beneath(work->guards->root_fd, link, PATH_MAX, &common);
    if (!streq(path_name(above), "worktrees") || !streq(buf_str(&common), "../..\n"))
        set_aside(work, link);
    ARRAY_FOREACH(name, unsafe) {
        cleanup_free char *path = path_join(dir, *name);
        struct stat st;

        if (status_beneath(work->guards->root_fd, path, &st) == 0 && st.st_mode)
            set_aside(work, path);
    }
    disarm_hooks(work, dir);
    disarm_settings(work, dir, "config");
    disarm_settings(work, dir, "config.worktree");
    disarm_within(work, modules);
    disarm_within(work, worktrees);
}

static void disarm(struct disarming *work, const char *dir)
{
    struct stat st;

    if (status_beneath(work->guards->root_fd, dir, &st) == 0 && !st.st_mode)
        return;
    if (disarm_links(work, dir, true))
        disarm_dir(work, dir);
    else
        set_aside(work, dir);
}

/* A `.git` file can name any directory. Outside the workspace, code writes only in the state
 * directory, which holds the quarantine. */
static void follow_file(struct disarming *work, const char *path)
{
    cleanup_free char *git = path_join(work->guards->root, path), *top = path_parent(git);
    cleanup_free char *own_dir = path_parent(work->quarantine->dir), *state = path_parent(own_dir);
    cleanup_strv struct strv dirs = { 0 };

    gitdir_named(top, &dirs);
    STRV_FOREACH(named, &dirs) {
        cleanup_free char *dir = realpath(named, NULL) ?: path_normalise(named);
        const char *inside = path_within(dir, work->guards->root);

        if (path_within(dir, state) || (inside && !*inside))
            set_aside(work, path);
        else if (inside && !guards_cover(work->guards, inside))
            disarm(work, inside);
    }
}

void new_repository_disarm(struct guards *guards, const struct quarantine *quarantine,
                           const char *path, struct strv *notices)
{
    struct disarming work = { guards, quarantine };
    struct stat st;

    quarantine_unlock_parents(quarantine, path);
    if (status_beneath(guards->root_fd, path, &st) == 0 && S_ISDIR(st.st_mode))
        disarm(&work, path);
    else if (st.st_mode)
        follow_file(&work, path);

    if (notices && work.renamed.count)
        strv_addf(notices,
                  "A repository that appears during a run loses its hooks, and all else that "
                  "could run a program or lead elsewhere. The user can look them over in: %s.",
                  mentions_text(&work.renamed));
    if (notices && work.stuck.count)
        strv_addf(notices,
                  "These could not be made safe, and git outside the sandbox may run what they "
                  "name. Tell the user at once: %s.",
                  mentions_text(&work.stuck));
    mentions_done(&work.renamed);
    mentions_done(&work.stuck);
}
