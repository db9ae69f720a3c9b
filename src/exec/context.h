/* The part of the host that a server's sandboxes share: the workspace, their home directory, the
 * Python they get and the backend that starts them. Nothing is created or watched until
 * context_open().
 */
#pragma once

#include "branch/branch.h"
#include "bridge/bridge.h"
#include "control/stop_switch.h"
#include "egress/egress.h"
#include "exec/granted.h"
#include "exec/monorepo.h"
#include "exec/python_layers.h"
#include "exec/software.h"
#include "gitsync/views.h"
#include "sandbox/sandbox.h"
#include "workspace/workspace.h"

#define QUARANTINE_NAME "quarantine" /* in `own_dir` */

/* Told that the backend has been probed, that layers are ready, that guarded paths or grants have
 * changed, or that the home has got its first package. A listener only takes note. */
struct context_listener {
    void (*on_change)(struct context_listener *listener);
    LIST_ENTRY(context_listener) link;
};

/* Which have been given, of the warnings that are given once. Zeroed is none. */
struct warnings {
    bool of_python, of_history;
    bool must_tell_of_top; /* which is not shown */
    struct strv of_workspace;
};

struct context {
    uv_loop_t *loop;
    const struct profile *profile;
    char *asked_root; /* the workspace that was asked for */
    char *root;       /* the same, unless a private directory stands in for it */
    char *alias;      /* the name it goes by through a symlink, or NULL; for the owner to set */
    char *top;        /* of a repository to show around it, or NULL; the same */
    bool stands_in;
    int stand_in_lock; /* or negative */
    char *state_dir;
    backend_new_fn *new_backend;

    /* Set by context_open(). */
    struct identity identity;
    char *own_dir; /* this workspace's, in the state directory */
    char *home;
    struct tree *home_tree;
    struct workspace *workspace; /* NULL in mode none */
    struct git_views *git_views; /* the same */
    struct history *history;     /* with these two, */
    struct branches *branches;   /* NULL in mode read too */
    struct monorepo *monorepo;   /* NULL without a top, or in mode none */
    struct egress *egress;       /* NULL if code can have no network sockets */
    struct backend *backend;
    struct bridge bridge;

    struct granted granted;
    struct software software;
    struct python_layers python_layers;
    struct python python;      /* without a path if there is none, */
    struct error python_error; /* and then this says why */
    uint64_t python_dirs;      /* a digest of the other environments that it provides for */

    /* Rises whenever sandboxes started earlier may lack a package or have the wrong Python. */
    uint64_t software_generation;
    char *sibling;          /* the last name to appear beside the workspace, which is in the home */
    bool home_has_packages; /* which code wrote, and which Python may run as it starts */

    /* For the owner to set: a person's `codecell stop`, a branch that must be let go of, and two
     * of workspace_options. */
    stop_switch_fn *on_stop;
    void (*on_evict)(void *data, const char *branch);
    bool (*may_code_have_written)(void *data);
    void (*on_planted_between_runs)(void *data, const char *notice);
    void *data;
    struct exporter *exporter; /* of spans, or NULL */

    struct warnings warned;
    struct stop_switch *stop_switch;
    struct tree_listener home_listener;
    LIST_HEAD(, context_listener) listeners;
    LIST_HEAD(, run_changes) open_runs;
    LIST_HEAD(, activity) activities;
};

/* `root` is a real path, and `state_dir` NULL for the user's. */
struct context *context_new(uv_loop_t *loop, const struct profile *profile, const char *root,
                            const char *state_dir, backend_new_fn *new_backend);
void context_free(struct context *context);

/* Harmless once it has succeeded; after a failure it can be tried again. */
int context_open(struct context *context, struct error *err);

/* Tells the listeners. `data` is the context. */
void context_notify(void *data);

/* Where sandboxes have their home. */
const char *context_home_inside(const struct context *context);

/* What the host trusts, and so must not be left for code to change or read. */
void context_list_own_paths(const struct context *context, struct strv *protected,
                            struct strv *secret);

/* As tree_sync(), for the workspace, the home and any branch together. */
struct context_waiter {
    void (*on_current)(struct context_waiter *waiter);
    struct branch *branch; /* or NULL */
    struct tree_waiter workspace, home, branch_tree;
};
bool context_sync(struct context *context, struct context_waiter *waiter);
bool context_is_syncing(const struct context_waiter *waiter);
void context_cancel_sync(struct context_waiter *waiter);

/* Before a run: has the next settling look for what no index reports. */
void context_recheck(struct context *context);

/* Whether the guards are known. If not, the listeners will be told. Sync first. */
bool context_settle(struct context *context);

/* Looks for Python again if it may have changed. */
void context_refresh_python(struct context *context);

/* The plan for a sandbox started now, or -EINPROGRESS until the listeners are told. Here and below,
 * `branch` is NULL for the workspace itself. */
int context_plan(struct context *context, const struct branch *branch, struct plan *ret,
                 struct error *err);

/* Adds the workspace's guards, as absolute paths. They are current while the generation holds. */
int context_guards(struct context *context, const struct branch *branch, struct guard_paths *guards,
                   struct error *err);
uint64_t context_guard_generation(const struct context *context);

/* The part of that on which a plan depends too. */
uint64_t context_git_generation(const struct context *context);

/* After a run: has the overlays look again at what the user may change before the next. */
void context_forget_lookups(const struct context *context);

/* Ask before telling the model anything that the server has seen at a path. True if in doubt. */
bool context_hides(struct context *context, const char *absolute);

/* The disk space taken by the directories that code can write. */
uint64_t context_bytes(const struct context *context, struct branch *branch);
uint64_t context_largest_file(const struct context *context, struct branch *branch);

/* Whether the indexes behind context_bytes() miss part of those directories. */
bool context_is_partly_indexed(const struct context *context, struct branch *branch);

/* The directory that code sees as the workspace, as a borrowed O_PATH descriptor. */
int context_root_fd(const struct context *context, const struct branch *branch);
