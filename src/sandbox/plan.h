/* What a sandbox sees and who it is, as plain data that any runtime can carry out. */
#pragma once

#include "base/embedded.h"
#include "profile/profile.h"
#include "protocol/frame.h"
#include "python/python.h"
#include "sandbox/identity.h"
#include "system/system.h"
#include "toolchain/toolchains.h"

/* Inside the sandbox. */
#define SANDBOX_HOME "/.codecell/home" /* a link to the home, if that is at the user's own path */
#define SANDBOX_KEPT_LIB "/.codecell/kept"  /* ~/.local/lib, without the user's own files */
#define SANDBOX_BIN "/.codecell/python/bin" /* pyenv takes what precedes /bin for a prefix */
#define SANDBOX_OLD_BIN "/.codecell/bin"    /* where the environments that 0.1.0 made lead */
#define SANDBOX_EMPTY_FILE "/.codecell/sealed/file"
#define SANDBOX_EMPTY_DIR "/.codecell/sealed/dir"
#define SANDBOX_PIN_DIR "/.codecell/sealed/pins"
#define SANDBOX_SEALED_DIR "/.codecell/sealed" /* no code can enter it */

/* Where a plan that has a jail puts all but those four. */
#define JAIL_VIEW "/view"

enum mount_kind {
    MOUNT_READ,     /* `source` is a real path on the host */
    MOUNT_WRITE,    /* the same */
    MOUNT_DEVICE,   /* the same */
    MOUNT_PRIVATE,  /* writable, but what is written is not the user's: the home, or a layer */
    MOUNT_SNAPSHOT, /* a read-only copy of what is at its path */
    MOUNT_SCRATCH,  /* an empty directory in memory */
    MOUNT_SYMLINK,  /* `source` is what it leads to */
    MOUNT_TEXT,     /* `source` is the file's contents */
    MOUNT_SCRIPT,   /* the same, and it is executable */
    MOUNT_EMBEDDED, /* `source` names a file in this binary */
};

/* Matters only when root starts the sandbox, and so must give it the access it needs. */
enum mount_access {
    ACCESS_PUBLIC,   /* anyone can reach and read it */
    ACCESS_REACH,    /* the way to it may be closed */
    ACCESS_AS_OWNER, /* code acts as the owner of its top directory */
};

/* What a mount lies in, and so who makes its mount point. */
enum mount_outer {
    OUTER_EMPTY, /* the runtime does */
    OUTER_SNAPSHOT,
    OUTER_OTHER, /* it is there, or is made in the home along with the mount */
};

struct mount {
    enum mount_kind kind;
    enum mount_access access;
    char *target, *source;
    ino_t inode;      /* of a source that the user may replace, else 0 */
    int namespace;    /* in which `source` is found: borrowed, or -1 for our own */
    bool is_optional; /* a sandbox can do without it */
    bool is_late;     /* is made along with the first guards */
    enum mount_outer outer;
};

static inline bool mount_is_bind(const struct mount *mount)
{
    return mount->kind == MOUNT_READ || mount->kind == MOUNT_WRITE;
}

/* What to mount once the sandbox is up; see guard.h. Paths are absolute. */
struct guard_paths {
    struct strv read_only, hidden;
    struct strv
        lifted; /* files that may have been hidden, and directories that may have been guarded */
    const struct plan *plan; /* the first time, for its late mounts; else NULL */
    struct mount *layers;    /* to lay over Python environments; their strings are borrowed */
    size_t layer_count;
    bool layers_are_stale; /* so those that are up stay, but none is laid */
    struct mount *covers;  /* to show in the place of what is there, in order; borrowed likewise */
    size_t cover_count;
};

/* A directory that must still be at its path in the sandbox. Code can move the directories above
 * a workspace in /tmp, and the paths beneath it would then lead to a decoy. */
struct guard_anchor {
    const char *path;
    int dir;
};

/* Something to show in the workspace's place. */
struct substitute {
    const char *path;
    int namespace; /* as a mount has it */
};

struct plan {
    struct mount *mounts; /* parents come first, and none lies within a MOUNT_WRITE */
    size_t mount_count;
    struct guard_paths
        guards; /* those that do not come from the workspace, or see guards_at_start */
    struct strv env;
    char *cwd;
    const char *home; /* inside; static */
    bool keeps_hostname, is_of_branch;
    const struct runtime *runtime;
    struct strv command; /* of process 1 */
    struct identity identity;
    struct limits limits;

    /* For a virtual machine: the mounts and limits of what runs it, outside the view. Or NULL. */
    struct plan *jail;
    pid_t fileless_pid; /* in a jail: a process that cannot reach the view, or 0 */
};

static inline const char *plan_view(const struct plan *plan)
{
    return plan->jail ? JAIL_VIEW : "";
}

struct plan_inputs {
    const struct profile *profile;
    const struct runtime *runtime;
    const struct identity *identity;
    const struct python *python;         /* or NULL */
    const char *workspace;               /* a real path, kept out of sight in mode none */
    const char *workspace_alias;         /* another name for it, or NULL */
    const struct substitute *substitute; /* or NULL */
    const char *repository;              /* the top of one that holds the workspace, or NULL */
    const char *home;                    /* the directory behind the sandbox's */
    const char *state_dir;
    const struct system *system;         /* or NULL */
    const struct toolchains *toolchains; /* with its shares provided */
    int share_namespace;
    const struct strv *share_endpoints;
    bool python_has_layer, home_has_packages;
    struct strv git_dirs;
    const char *git_view; /* one that a writable cover will take the place of, or NULL */
    struct strv filtered; /* the path of a hidden file, and then what it is to read as */
    bool git_is_writable, keeps_hostname, reaches_hosts;
    struct strv proxy_env;
    struct strv secret;    /* hidden, and */
    struct strv protected; /* read-only, if a mount should bring them into view */
};

int plan_build(const struct plan_inputs *inputs, struct plan *ret, struct error *err);
void plan_done(struct plan *plan);

/* A host path appears at its real path, with a link from the name it was asked for by. A second
 * view of the same files would lack the guards of the first. */
int plan_add_host_path(struct plan *plan, const char *path, enum mount_kind kind,
                       enum mount_access access);

/* For a runtime, at paths that no other mount has. */
struct mount *plan_add_mount(struct plan *plan, enum mount_kind kind, const char *target,
                             const char *source);

/* The contents of a file that the plan makes up. Any other mount has no text. */
struct embedded plan_mount_text(const struct mount *mount);

/* Puts parents first, keeping the order of equals, and drops what an outer mount already shows. */
void plan_arrange(struct plan *plan);

/* The mount that shows at a path, or NULL if the sandbox has nothing there. */
const struct mount *plan_mount_at(const struct plan *plan, const char *path);

/* Whether Python's environment is in the workspace, and will be read-only. Another kernel takes a
 * guarded path for writable until a write fails. That misleads pip, which asks first and turns to
 * ~/.local only if the answer is no. */
bool plan_guards_environment(const struct plan_inputs *inputs);

void guard_paths_done(struct guard_paths *guards);

/* Whether the user's directories and files in it are still the ones at their paths. */
bool plan_is_current(const struct plan *plan);

/* The size at which writes fail outright. It is a little over the disk limit, so that going past
 * the limit can be told from filling it exactly. */
static inline uint64_t plan_disk_ceiling(const struct plan *plan)
{
    return plan->limits.disk + MIB;
}
