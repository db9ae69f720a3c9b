/* What the loop has handed to the worker and the stat cache's file does not have yet. It is written
 * before a run begins, so that a kill at any moment leaves a record of the run, and of which files
 * were no longer as the stat cache had them. */
#pragma once

#include "changeset/record.h"
#include "history/dirty_paths.h"
#include "history/entry.h"

/* The number of an end record for a run that changed something, and is still to be recorded. */
#define INTENT_HAS_ENTRY 1

/* Zeroed but for `file`, which is -1, it writes nothing. */
struct intents {
    int file;
    size_t size;
    bool is_full; /* so that runs which begin now could not be told apart */
};

/* `name` is that of the stat cache, whose lock covers this file too. */
void intents_open(struct intents *intents, const char *repository, const char *name);

void intents_add_paths(struct intents *intents, const struct pathmap *dirty_paths);
void intents_begin_run(struct intents *intents, const struct entry *entry);
void intents_end_run(struct intents *intents, const struct entry *entry, bool has_changes);

/* For when the stat cache's file has caught up. */
void intents_clear(struct intents *intents);

/* `caches` is the directory of the stat caches. */
void intents_read(int caches, const char *name, struct buf *bytes);
void intents_remove(int caches, const char *name);

/* Whether they tell of a run that has ended with changes, and is not among the entries yet. */
bool intents_promise_entry(int caches, const char *name, const struct entries *entries);
