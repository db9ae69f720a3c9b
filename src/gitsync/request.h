/* What the server asks of the helper `codecell __git`, which alone writes to the real repository.
 * It outlives a server that is killed, so that no change stops halfway. */
#pragma once

#include "base/error.h"
#include "base/strv.h"

/* The layout of a workspace's directory for git, whose number is the version of its format. */
#define GITSYNC_DIR "git-1"
#define GITSYNC_RECORDS "records"
#define GITSYNC_REPORTS "reports"
#define GITSYNC_VIEWS "views"     /* with a directory of the helper's for each, */
#define GITSYNC_PRIVATE "private" /* and one of code's */
#define GITSYNC_PENDING "pending" /* in the first */
/* Mount points in the second. */
#define GITSYNC_REAL_OBJECTS "real/objects"
#define GITSYNC_REAL_LFS "real/lfs/objects"
#define GITSYNC_MODULES "modules"
/* The one directory of ours in the real repository. */
#define GITSYNC_OWN_DIR "codecell"

enum gitsync_verb {
    GITSYNC_SHOW = 's',  /* the real repository, in a private directory that code cannot write */
    GITSYNC_SYNC = 'y',  /* both ways */
    GITSYNC_HOLD = 'h',  /* code's changes wait, and while there are any so do the person's */
    GITSYNC_APPLY = 'a', /* those that have waited */
    GITSYNC_CHECK_UNDO = 'c',
    GITSYNC_UNDO = 'u',
};

/* A request is a list of words, each of which begins with one of these. */
enum gitsync_field {
    FIELD_VERB = 'v',
    FIELD_PROGRAM = 'p',
    FIELD_STATE = 'd', /* the path of GITSYNC_DIR */
    FIELD_VIEW = 'w',  /* its name */
    FIELD_COMMON = 'c',
    FIELD_OWN = 'o',    /* as in struct git_ref_files */
    FIELD_TOP = 't',    /* of the working tree */
    FIELD_PREFIX = 'x', /* the workspace, from there */
    FIELD_HOME = 'h',   /* these three as code sees them */
    FIELD_UID = 'u',
    FIELD_GID = 'g',
    FIELD_MAX_DAYS = 'y',
    FIELD_MAX_DISK = 'k',
    FIELD_MAX_MEMORY = 'm',
    FIELD_KEEPS_RECORDS = 'e',
    FIELD_LOOSE_STATUS = 'l', /* sandboxes differ in the inode numbers that they give */
    FIELD_ENTRY = 'i',        /* the history's id for an undo or an apply, */
    FIELD_UNDONE = 'n',       /* and for what is undone */
    FIELD_KNOWS_REFS = 'f',   /* no real ref has changed since the last request, but for these: */

    /* These may repeat. */
    FIELD_REF = 'R',
    FIELD_READ_ONLY = 'P', /* from the workspace's root */
    FIELD_HIDDEN = 'H',
    FIELD_RULE = 'U', /* a word of rule_snapshot_save() */
};

void gitsync_request_add(struct strv *request, enum gitsync_field field, const char *value);
void gitsync_request_add_all(struct strv *request, enum gitsync_field field,
                             const struct strv *values);

/* NULL if there is none. */
const char *gitsync_request_get(const struct strv *request, enum gitsync_field field);
void gitsync_request_list(const struct strv *request, enum gitsync_field field,
                          struct strv *values);

/* The bits of the helper's exit code. */
enum gitsync_outcome {
    GITSYNC_FAILED = 1 << 0,        /* standard error says why */
    GITSYNC_POSTPONED = 1 << 1,     /* so ask again for the next run */
    GITSYNC_HAS_LOCKS = 1 << 2,     /* that can go once no code is at work */
    GITSYNC_HAS_WORKTREES = 1 << 3, /* that can go with the sandboxes */
    GITSYNC_OUTCOME_LIMIT = 1 << 4,
};

/* Runs the helper to its end. Blocks. */
int gitsync_request_run(const struct strv *request, struct error *err);

int gitsync_main(int argc, char **argv);
