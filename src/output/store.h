/* The limits and totals that all outputs share, and their files. */
#pragma once

#include "output/output.h"

/* Past any of these the store counts as full, and its owner frees the oldest outputs... */
#define STORE_FULL_MEMORY (2 * MIB)
#define STORE_FULL_DISK (448 * MIB)
#define STORE_FULL_FILES 128

/* ...so that only many floods at once reach these, where files stop growing or being made. */
#define STORE_MAX_DISK (512 * MIB)
#define STORE_MAX_FILES 256

struct output_store {
    char *dir;
    size_t memory; /* of finished outputs: freeing old ones would not shrink those that run */
    uint64_t disk;
    unsigned files;
};

/* Returns a new file without a name, or -errno. */
int store_open_file(struct output_store *store);

/* `size` is what the file's owner added to `disk`. */
void store_close_file(struct output_store *store, int fd, uint64_t size);
