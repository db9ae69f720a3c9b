/* Paths that have changed, on their way from the loop to the worker. The loop reads what it can of
 * them at once, so that the next run need not wait for that. */
#pragma once

#include "base/buf.h"
#include "base/pathmap.h"
#include "changeset/file_class.h"
#include "index/tree.h"

#include <stdatomic.h>

#define SMALL_FILE (64 * KIB)

struct dirty_path {
    uint64_t serial;
    struct tree_entry status; /* as the index last had it; a mode of 0 for nothing */
    enum file_class class;
    bool is_excluded;
    bool by_host; /* no run was open */

    /* Its bytes, if they were read at once. */
    bool is_captured;
    bool may_throttle; /* see struct version */
    struct buf bytes;
    uid_t owner;
    uint64_t stamp;

    int pin;                /* see pin_open(); the worker takes it over */
    atomic_bool is_settled; /* the worker has put it in the stat cache */
};

/* Adds or replaces one, with no pin. `status` is NULL for nothing. */
struct dirty_path *dirty_paths_put(struct pathmap *dirty_paths, const char *path,
                                   const struct tree_entry *status, uint64_t serial);

/* Reads the most valuable, for some milliseconds and up to `max_bytes`, and pins some more. Returns
 * the memory taken. */
size_t dirty_paths_capture(struct pathmap *dirty_paths, int root, size_t max_bytes);

void dirty_paths_done(struct pathmap *dirty_paths);

/* An O_PATH descriptor, through which a file can still be read after it has been removed or
 * replaced. Negative if too many are open, or on a remote file system, where it would be in
 * the way. */
int pin_open(int root, const char *path, const struct tree_entry *status);
void pin_close(int *pin);

/* While the stat cache has the same, the file need not be read. Never 0. */
uint64_t status_stamp(const struct tree_entry *status);

/* The same, or 0 if the file could change again and keep its times. Ask before reading it. */
uint64_t trusted_stamp(const struct stat *st);
