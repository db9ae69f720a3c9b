/* One branch as it lies in the state directory (see docs/branches.md). */
#pragma once

#include "base/error.h"
#include "branch/fence.h"

enum branch_kind {
    BRANCH_UNFINISHED, /* is being created, or a crash interrupted that */
    BRANCH_OVERLAY,
    BRANCH_COPY,
};

#define FOLDER_FILES "files" /* an overlay's upper directory, or the copy */
#define FOLDER_WORK "work"
#define FOLDER_VIEW "view"

struct folder {
    char *path;
    int dir, lock;
    enum branch_kind kind; /* these two are set by folder_read() */
    int64_t created;       /* in microseconds */
    int files, bases;      /* unless it is unfinished */
};

#define FOLDER_INIT                                                                                \
    {                                                                                              \
        .dir = -1, .lock = -1, .files = -1, .bases = -1                                            \
    }
#define cleanup_folder cleanup(folder_done)
void folder_done(struct folder *folder);

/* `shelf` is the directory of a workspace's branches. Sorted. */
int folder_list(const char *shelf, struct strv *names, struct error *err);

/* Makes the branch's directory, unless it is there. */
int folder_create(const char *shelf, const char *name, struct error *err);

/* -ENOENT if there is no such branch. */
int folder_open(struct folder *folder, const char *shelf, const char *name, struct error *err);
int folder_read(struct folder *folder, struct error *err);
int folder_load_fence(const struct folder *folder, struct fence *fence, struct error *err);

/* With the gate (see locks.h). A branch is created by folder_prepare(), filling it, and
 * folder_finish(). */
int folder_prepare(struct folder *folder, struct error *err);
int folder_finish(struct folder *folder, enum branch_kind kind, struct error *err);
int folder_save_fence(struct folder *folder, const char *profile, const struct buf *description,
                      struct error *err);

/* With the gate. The branch goes at once, and its files with the next folder_sweep(). */
int folder_remove(struct folder *folder, struct error *err);
void folder_sweep(const char *shelf);
