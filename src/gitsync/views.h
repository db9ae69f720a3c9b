/* Code never gets the real git directory. It gets a view: a private directory in its place, which
 * the helper keeps in step with the real one. A workspace has one for each profile, and one for
 * each branch. This is the side on the loop, which knows by inotify when there is work to do. */
#pragma once

#include "gitsync/record.h"
#include "gitsync/request.h"
#include "gitsync/users.h"
#include "sandbox/plan.h"
#include "workspace/workspace.h"

struct git_views;

/* The strings are borrowed. */
struct git_views_options {
    uv_loop_t *loop;
    const char *root; /* the workspace's real path */
    const char *top;  /* of a repository that is shown around it, or NULL */
    const char *dir;  /* this workspace's own, in the state directory */
    const char *name; /* for the profile's view */
    struct workspace *workspace;
    const struct profile *profile;
    const struct identity *identity;
    void (*on_change)(void *data); /* to the mounts, or what git_views_settle() was waiting for */
    void *data;
};

/* Before the workspace's first scan. Makes no system call. */
struct git_views *git_views_new(const struct git_views_options *options);

/* Each view must have been released. The loop must run on while the last changes are carried
 * across. Accepts NULL. */
void git_views_free(struct git_views *views);

/* Whether the repository is known. Sync the workspace's tree first. */
bool git_views_settle(struct git_views *views);

/* Rises when a sandbox's mounts, or its plan, would be different. */
uint64_t git_views_generation(const struct git_views *views);

void git_views_plan(const struct git_views *views, struct plan_inputs *inputs);

/* The disk space that the private directories take. */
uint64_t git_views_bytes(const struct git_views *views);

/* A sentence on the repositories in which code cannot commit, or NULL if there are none. */
const char *git_views_limitation(const struct git_views *views);

/* Adds the hosts of the repository's HTTP remotes, as entries of network.allow, unless code made
 * it. They mean nothing where the profile lets code write to .git. */
void git_views_list_remotes(const struct git_views *views, struct strv *hosts);

/* The request for an undo, or for applying a branch's view. It stays empty if there is no
 * repository. Sync the workspace's tree first. */
void git_views_request(struct git_views *views, const char *view, struct strv *request);

/* The name of a branch's view, which the caller frees. */
char *git_view_name(const char *branch, int64_t created);

/* These two are for any thread; `dir` is as in the options. Reading appends GITSYNC_PENDING: a
 * line for each change that waits in a branch, and then a digest of them. */
void git_view_read_pending(const char *dir, const char *name, struct buf *text);
void git_view_remove(const char *dir, const char *branch);

struct git_view;

/* `name` is that of a branch's view, or NULL. */
struct git_view *git_view_acquire(struct git_views *views, const char *name);

/* Accepts NULL. */
void git_view_release(struct git_view *view);

/* Puts the view in the place of the real directory, among a sandbox's guards. */
int git_view_guard(struct git_view *view, struct guard_paths *guards, struct error *err);

/* Changes whenever what the view holds may have. */
uint64_t git_view_stamp(const struct git_view *view);

/* One sandbox's use of a view. Zeroed but for `user.file`, which is -1, is none. */
struct git_use {
    void (*on_current)(struct git_use *use);
    struct git_view *view;
    struct gitsync_user user;
    enum user_state state;
    const char *run;
    uint64_t last_pass; /* that it must wait for; 0 unless it waits */
    uint64_t passes_at_start;
    LIST_ENTRY(git_use) link, waiting_link;
};

/* Brings the two directories into step. True if they are, which is usual and costs one system call;
 * otherwise `on_current` is called from the loop. Sync the workspace's tree first. */
bool git_use_sync(struct git_use *use, struct git_view *view);
void git_use_cancel_sync(struct git_use *use);

/* A run is begun after a sync. When it has stopped comes another, and then its end, which adds to
 * the report. `state` is what the sandbox does from then on. */
void git_use_begin_run(struct git_use *use, const char *run);
void git_use_stop_run(struct git_use *use, enum user_state state);
void git_use_end_run(struct git_use *use, struct gitsync_report *report);

/* For when the sandbox goes. It can then be used again. */
void git_use_done(struct git_use *use);
