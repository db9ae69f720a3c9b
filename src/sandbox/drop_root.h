/* Turns the launcher from root into an ordinary user who can reach just the paths staged for it. */
#pragma once

#include "base/error.h"
#include "sandbox/identity.h"

/* Number N appears at STAGING_DIR/N, in the launcher's own mount namespace. Any directory would do
 * that always exists and that no runtime reads. */
#define STAGING_DIR "/sys"

struct staged_mount {
    const char *path; /* a real one */
    /* Through an id-mapped mount, so that the owner's files seem the new user's, and what that user
     * writes is the owner's on disk. */
    bool as_owner;
    int copy; /* set by staged_mount_copy() */
};

/* Makes a detached mount of the path, as the new user is to see it. */
int staged_mount_copy(struct staged_mount *mount, const struct identity *to, struct error *err);

/* The process must exit if this fails. */
int drop_root(const struct identity *to, struct staged_mount *mounts, size_t count,
              struct error *err);
