/* The inside of a workspace's views. place.c finds the repository and follows its changes, views.c
 * keeps the views and mounts them, passes.c has the helper run, and uses.c ties that to runs. */
#pragma once

#include "base/command.h"
#include "base/timer.h"
#include "gitsync/views.h"

/* Zeroed is none. */
struct git_place {
    char *common, *own; /* as in struct git_ref_files, though `common` is a real path */
    bool has_lfs, has_modules, has_reftable;
};

struct git_views {
    struct git_views_options options;
    char *state; /* the path of GITSYNC_DIR */
    char *program;
    struct git_place place;
    bool is_place_known;
    uint64_t guard_generation, generation;
    struct mount_list guards;
    struct pathmap secret_configs; /* of char *: by absolute path, the text without its secrets */

    struct tree *private_tree; /* NULL until there is a place */
    struct tree *real_tree;    /* NULL unless that lies outside the workspace */
    struct tree_listener workspace_listener, private_listener, real_listener;
    struct tree_waiter first_scan;
    struct timer notice, rest;
    LIST_HEAD(, git_view) all;
};

struct git_view {
    struct git_views *views;
    LIST_ENTRY(git_view) link;
    char *name, *path, *private_path;
    bool is_of_branch, is_made;
    unsigned references;
    struct strv mount_paths; /* which guard_paths borrows */

    bool is_dirty, has_private_changes;
    bool knows_refs; /* that have changed in the real repository since the last pass began: */
    struct strv refs;

    struct command *helper;
    uint64_t passes; /* that have begun */
    unsigned outcome;
    char *failure; /* for the next run to tell of */
    bool has_report;
    struct tree_waiter syncs[3];
    LIST_HEAD(, git_use) uses, waiting;
};

/* place.c */

void place_listen(struct git_views *views);
void place_forget(struct git_views *views);

/* passes.c */

bool views_can_commit(const struct git_views *views);
enum gitsync_verb view_verb(const struct git_view *view);
void view_request(const struct git_views *views, const char *name, struct strv *request);

/* `ref` is NULL for a change that moves no real ref, and "" for one that may move any. */
void view_mark_dirty(struct git_view *view, const char *ref);
void views_mark_dirty(struct git_views *views, const char *ref);

/* As git_use_sync(), for a use that has joined the view. */
bool view_sync(struct git_view *view, struct git_use *use);

/* Starts whatever is due. */
void view_advance(struct git_view *view);

/* The last pass, if one is needed, goes on by itself. */
void view_stop(struct git_view *view);
