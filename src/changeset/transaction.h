/* Changes many paths in a directory, all or none, as undo, restore and a branch's apply do. It
 * follows no symlink, and refuses conflicts and protected or hidden paths. There is one at a time
 * across processes. After a crash or a full disk the directory is wholly old or wholly new, at the
 * latest after transaction_recover(). It replaces no file that a program of the host's has open,
 * and destroys none that has no other copy. These calls block.
 *
 * transaction_plan.c and transaction_leave.c work out the steps, transaction_swap.c takes them, and
 * transaction.c keeps the journal. */
#pragma once

#include "base/mentions.h"
#include "base/pathmap.h"
#include "changeset/content.h"
#include "index/changes.h"
#include "workspace/rule_snapshot.h"

/* One change that is asked for. */
struct edit {
    char *path; /* relative to the workspace; any bytes */

    /* Type and permissions: a file, a symlink or a directory; 0 removes the path. */
    mode_t mode;

    /* What is there now, as lstat() has it; a mode of 0 for nothing. Of a directory only the type
     * counts. A path that is as the edit would make it already is no conflict. */
    struct tree_entry expected;

    bool is_ignored; /* by git: if it cannot be made without loss it is left out, and stops no other
                      */
};

/* Zeroed is empty. In any order, each path once. Missing parents are created. To remove a
 * directory, remove all that is in it too: if anything but caches is left, it stays, with a notice,
 * or is a conflict if something else was to take its place. */
struct edits {
    struct edit *items;
    size_t count;
};

/* Copies its arguments. `expected` is NULL for nothing. */
struct edit *edits_add(struct edits *edits, const char *path, mode_t mode,
                       const struct tree_entry *expected);
void edits_done(struct edits *edits);

#define TRANSACTION_ID_SIZE 11

struct transaction_result {
    /* 0, or else nothing has changed: -EEXIST for conflicts, -EPERM for protected paths. */
    int status;
    struct error error; /* names the paths and the cause, but no way out of a conflict */

    size_t created, modified, deleted; /* files and symlinks */
    struct change_list files;          /* all of those */
    struct pathmap left;               /* of const char *: why each was left as it is */
    char id[TRANSACTION_ID_SIZE];      /* what `undo` takes; "" if it was not recorded */
    struct strv notices;
};

void transaction_result_done(struct transaction_result *result);

enum step_check {
    CHECK_CONTENT,
    CHECK_STATUS,
    CHECK_NOTHING,
};

struct step {
    struct content want;
    int64_t mtime_ns; /* that a file is to have, or 0 for now */
    enum step_check check;
    struct content expected;  /* for CHECK_CONTENT */
    struct tree_entry status; /* for CHECK_STATUS; once planned, what was found */
    enum skip_reason unsaved; /* why what is there now has no other copy */
    bool may_leave;           /* as the transaction has it, but for this step */
    bool is_conflict, is_open_on_host, is_open_in_sandbox;

    /* Once planned. Its old and new selves wait in the nearest directory above it that is there
     * both before and after, and so on the same file system. */
    mode_t found;
    size_t anchor_len, number;
};

/* A descriptor, which the caller closes, for the bytes that a step wants. */
typedef int step_source_fn(void *data, const struct step *step, struct error *err);

struct transaction {
    int root;
    const struct rule_snapshot *rules; /* or NULL for none */
    struct pathmap steps;              /* of struct step */

    /* What to do about a step that cannot be taken without loss: leave it out, or else refuse all.
     * Where an unsaved file is in the way of a saved one, or `is_forced`, it is renamed instead. */
    bool may_leave, is_forced;
    struct mentions kept; /* the names that those were given */

    step_source_fn *open_source;
    void *data;

    int journal_dir; /* locked */
    char token[9];
};

/* Waits for any other transaction, and finishes or takes back one that was cut off. `dir` is the
 * workspace's own in the state directory. transaction_end() follows, whatever the outcome. */
int transaction_begin(struct transaction *transaction, const char *dir, struct error *err);
void transaction_end(struct transaction *transaction);

/* As transaction_begin(), with no transaction to follow. */
int transaction_recover(int root, const char *dir, struct error *err);

/* Whether one is under way or was cut off. Quick enough for the loop. */
bool transaction_has_journal(const char *dir);

/* Drops the steps that have nothing to do, adds those that the rest need, and counts them. Changes
 * nothing. Returns the result's status. */
int transaction_plan(struct transaction *transaction, struct transaction_result *result);

/* Takes the planned steps, all or none. */
int transaction_commit(struct transaction *transaction, struct error *err);

/* For the plan: adds to `left` the steps that would lose something, and why. */
void steps_leave_out(struct transaction *transaction, struct pathmap *left);

/* Whether the path holds that content, or has the status that stands for it. */
bool path_holds(int root, const char *path, const struct content *content);

/* The phases of a commit. */
int steps_stage(struct transaction *transaction, struct error *err);
int steps_swap(const struct transaction *transaction, struct error *err);
int steps_swap_back(const struct transaction *transaction, struct error *err);
void steps_clear_up(struct transaction *transaction, bool is_committed);

/* Whether a directory holds nothing but caches and what `steps`, unless NULL, will remove. */
bool dir_will_be_empty(int root, const char *path, const struct pathmap *steps);

bool status_matches(const struct tree_entry *expected, const struct stat *st);
