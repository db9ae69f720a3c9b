/* The project directory as sandboxes share it: its index, the paths in it that must be read-only or
 * hidden, and the quarantine for protected names that code plants. It decides; it mounts nothing.
 */
#pragma once

#include "base/strv.h"
#include "index/tree.h"
#include "profile/profile.h"
#include "workspace/mounts.h"
#include "workspace/rule_snapshot.h"

struct workspace;

struct workspace_options {
    const char *root; /* a real path */
    const struct profile *profile;
    const char *quarantine;  /* a directory to create when it is first needed */
    tree_filter_fn *descend; /* or NULL; what it leaves out gets no guard */

    /* Called from the loop, never from within a call below, when a guarded path has appeared,
     * gone or been replaced: live sandboxes may then lack a mount. The first scan counts too, as
     * does the end of what workspace_settle() was waiting for. */
    void (*on_guards_changed)(void *data);

    /* Whether a protected name that the index has just found can be code's, and so must go to the
     * quarantine. It must not call back. */
    bool (*may_code_have_written)(void *data);

    /* The first time that a name goes there while no run is open. The next run is told too. */
    void (*on_planted_between_runs)(void *data, const char *notice);
    void *data;
};

int workspace_open(uv_loop_t *loop, const struct workspace_options *options, struct workspace **ret,
                   struct error *err);

/* Frees the runs that are still open too. */
void workspace_free(struct workspace *workspace);

struct tree *workspace_tree(struct workspace *workspace);

/* Protects an absolute host path beyond the profile's patterns: this binary, a profile's file, the
 * Python environment. Ignored if it lies outside the workspace, or if the profile unprotects it. */
void workspace_protect(struct workspace *workspace, const char *host_path);

/* The same for hiding, as of the state directory. No profile undoes it. */
void workspace_hide(struct workspace *workspace, const char *host_path);

/* Fails if the root is no longer the directory that was opened. A sandbox would get the one that
 * has the path now, and the guards of the old one. */
int workspace_check_root(const struct workspace *workspace, struct error *err);

/* Before the sync that precedes a run: has it look for what inotify does not report. */
void workspace_recheck(struct workspace *workspace);

/* Works out what the index does not tell, such as which .env files are committed. Sync the tree
 * first. Until it is true, workspace_guards() may give more than is needed. */
bool workspace_settle(struct workspace *workspace);

/* Adds what a sandbox must mount over. Hard links matter only if it is to see the files themselves,
 * and not a branch. Sync the tree first. Fails as workspace_check_root() does. */
int workspace_guards(struct workspace *workspace, bool sees_links, struct mount_list *mounts,
                     struct error *err);

/* The caller holds a reference. Sync the tree first. */
struct rule_snapshot *workspace_rules(struct workspace *workspace);

/* Adds a sentence for each way in which this workspace makes the guards less than is promised. */
void workspace_caveats(const struct workspace *workspace, struct strv *notices);

/* As hard_links_any(), hard_links_unshare() and hard_links_anticipate(). */
bool workspace_has_hard_links(const struct workspace *workspace);
char *workspace_unshare(struct workspace *workspace, const char *output);
bool workspace_anticipate(struct workspace *workspace, const char *code);

/* Without waiting for the loop, or for any grace to pass. */
void workspace_quarantine_now(struct workspace *workspace);

/* Rises, at once, with each change that on_guards_changed reports. */
uint64_t workspace_guard_generation(const struct workspace *workspace);

/* Adds the directories outside the workspace that git needs for it, as in a linked worktree or a
 * submodule: only those that name this workspace in turn. A worktree's own directory comes after
 * the common one, which contains it. */
void workspace_git_dirs(const struct workspace *workspace, struct strv *dirs);

/* Adds the absolute paths of the Python environments that are guarded. Sync the tree first. */
void workspace_environments(struct workspace *workspace, struct strv *dirs);

/* The first hidden .env file that the code names by its path from the root, or NULL. */
const char *workspace_secret_named_in(struct workspace *workspace, const char *code);

/* Adds the files that are named as secrets, but that code may read since they hold nothing new. */
void workspace_open_secrets(struct workspace *workspace, struct strv *paths);

/* Whether the profile lets code write to .git. */
bool workspace_git_is_writable(const struct profile *profile);

/* A run that can write to the workspace. Sync the tree before each of these two calls. Ending adds
 * a sentence for each path that was quarantined, or that appeared and was left alone, and frees the
 * run. The tree is held meanwhile. */
struct workspace_run;
struct workspace_run *workspace_begin_run(struct workspace *workspace);
void workspace_end_run(struct workspace *workspace, struct workspace_run *run,
                       struct strv *notices);
