/* The git repository that holds saved bytes and entries. These calls block.
 *
 * Whoever reads or writes it holds its lock shared, from before the first object is written until
 * something on disk refers to the last. Pruning holds it exclusively. */
#pragma once

#include "base/pathmap.h"
#include "changeset/content.h"
#include "git/process.h"
#include "history/stat_cache.h"

/* The number is the version of the stored format. */
#define OBJECT_STORE_NAME "history-1.git"

/* How long another process may take to write out its latest runs. */
#define PEER_TIMEOUT_MS 2000

struct caps {
    uint64_t max_file, max_total; /* bytes */
    double max_days;
};

struct object_store {
    struct repository repository;
    struct git writer, reader, finder;
    int turn;             /* locked by the one process that is working through its backlog */
    double writing_since; /* now_ms() */
    bool reader_is_midway, has_turn;
    bool has_grown;       /* by a pack that the writer did not make, since pruning last looked */
    bool is_damaged;      /* something that should be there could not be read */
    struct error trouble; /* why the writer could not be started */
};

/* Creates it, or any missing part of its layout, in `dir`, and takes the lock. */
int object_store_open(struct object_store *store, const char *program, const char *dir,
                      struct error *err);
void object_store_close(struct object_store *store);

void object_store_lock(struct object_store *store);
void object_store_unlock(struct object_store *store);

/* Trades the shared lock for the exclusive one, which comes when no other process has anything
 * unwritten. False, with the shared lock, if that takes longer than `timeout_ms`. */
bool object_store_lock_alone(struct object_store *store, double timeout_ms);

/* Whether no other process is saving in bulk. The turn lasts until the next flush, and by then the
 * next to take it finds what this one has stored. */
bool object_store_take_turn(struct object_store *store);

/* What these four add is written out by object_store_flush(), which also reports any failure. */
void object_store_add_bytes(struct object_store *store, const struct buf *bytes);
int object_store_add_file(struct object_store *store, int fd, uint64_t size,
                          struct oid *ret); /* as blob_copy */
void object_store_add_deltas(struct object_store *store, const char *ref, const struct entry *entry,
                             const struct pathmap *deltas);

/* `contents` has values that begin with a struct content. `base` is NULL, or a checkpoint in the
 * store that differs from them by just those changes. */
void object_store_add_checkpoint(struct object_store *store, const struct entry *entry,
                                 const struct pathmap *contents, const struct entry *base,
                                 struct cache_changes *changes);

/* Stores an entry again without the blobs that `keeps` rejects, which become `skip`. With
 * SKIP_UNREADABLE it is stored in any case, as its trees may have gone too. False, with nothing
 * stored, if nothing of it could then be undone. Only a repair takes that to be so of one that it
 * cannot read. */
typedef bool blob_filter_fn(void *data, const struct content *content);
bool object_store_thin_entry(struct object_store *store, const struct entry *entry,
                             blob_filter_fn *keeps, void *data, enum skip_reason skip);

/* Hands git what was added, so that it is written even if this process is killed. */
void object_store_push(struct object_store *store);
bool object_store_has_failed(const struct object_store *store);
int object_store_flush(struct object_store *store, struct error *err);

/* These see only what has been flushed. */
bool object_store_has(struct object_store *store, const struct oid *oid);
int object_store_list(struct object_store *store, struct entries *ret, struct error *err);
int object_store_read_deltas(struct object_store *store, const struct entry *entry,
                             struct pathmap *deltas, struct error *err);
int object_store_read_blob(struct object_store *store, const struct content *content,
                           struct buf *out, struct error *err);

/* A descriptor, the caller's, from which exactly the content's bytes must be read next. */
int object_store_open_blob(struct object_store *store, const struct content *content,
                           struct error *err);
void object_store_end_reading(struct object_store *store);
