/* The summary of one thing that history holds: a run, a transaction or a checkpoint. */
#pragma once

#include "base/buf.h"
#include "base/pathmap.h"
#include "changeset/content.h"

#define ENTRY_NAME_SIZE 65
#define ENTRY_TITLE_SIZE 256

/* The values of these two are stored. */
enum entry_kind {
    ENTRY_RUN,
    ENTRY_TRANSACTION,
    ENTRY_CHECKPOINT,
    ENTRY_KIND_COUNT,
};

enum entry_flag {
    ENTRY_UNPREPARED = 1 << 0,  /* began before the files were saved, so its changes are unknown */
    ENTRY_OVERLAPPED = 1 << 1,  /* another run went on meanwhile */
    ENTRY_INTERRUPTED = 1 << 2, /* holds all that changed until the next start */
    ENTRY_GIT = 1 << 3,         /* changed refs or the index, of which gitsync/ has the record */
};

struct entry {
    enum entry_kind kind;
    char name[ENTRY_NAME_SIZE]; /* an id, or a checkpoint's name */
    uint64_t time_us;           /* since 1970 */
    unsigned flags;
    size_t created, modified, deleted; /* a checkpoint's files count as created */
    size_t unsaved;
    /* One printable line; of a checkpoint, the name of the stat cache that saved it. */
    char title[ENTRY_TITLE_SIZE];
};

/* Newest first. Zeroed is empty. */
struct entries {
    struct entry *items;
    size_t count;
};

void entries_done(struct entries *entries);

/* NULL if there is none. Checkpoints have names of their own. */
const struct entry *entries_find(const struct entries *entries, const char *name,
                                 bool is_checkpoint);

/* Sets the counts from a map of struct delta. */
void entry_count(struct entry *entry, const struct pathmap *deltas);
void entry_count_one(struct entry *entry, const struct delta *delta); /* adds to them */

/* The first line of `text` that is not blank, cut short. */
void entry_set_title(struct entry *entry, const char *text);

/* The caller frees these three. */
char *entry_ref(const struct entry *entry);
char *entry_message(const struct entry *entry);
char *entry_line(const struct entry *entry); /* as entries_parse() reads it */

/* Reads lines of a ref, a space and a message. Others are passed over. */
void entries_parse(const char *text, struct entries *ret);
