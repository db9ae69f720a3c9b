/* What the helper leaves under the id of a run, an undo or an apply: a record of its changes to the
 * real repository, from which they can be undone, and a report for its result. Both are appended
 * to. `state` is GITSYNC_DIR. */
#pragma once

#include "base/strv.h"
#include "git/changes.h"

/* Zeroed is empty. */
struct gitsync_changes {
    struct pathmap refs, index; /* of struct git_change */
};

void gitsync_changes_done(struct gitsync_changes *changes);

int gitsync_record_add(int state, const char *id, const struct gitsync_changes *changes);
int gitsync_record_read(int state, const char *id, struct gitsync_changes *changes);

/* Whether more of its changes are still to be made, and so to be recorded. */
void gitsync_record_set_postponed(int state, const char *id, bool is_postponed);
bool gitsync_record_is_postponed(int state, const char *id);

/* Zeroed is empty. */
struct gitsync_report {
    struct pathmap moves; /* of struct git_change, with an object's name for each value */
    size_t omitted;
    char *branch; /* that HEAD is on, if that is among them; else NULL */
    struct strv warnings, advice;
    bool has_record;
};

void gitsync_report_add(int state, const char *id, const struct gitsync_report *report);

/* Adds to the report what has been left under the id, and removes that. */
void gitsync_report_take(int state, const char *id, struct gitsync_report *report);
void gitsync_report_done(struct gitsync_report *report);

/* "refs/heads/a 1a2b3c4d5e6f -> none". The caller frees it. */
char *gitsync_move_text(const struct git_change *move);
