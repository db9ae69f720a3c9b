/* What the package manager has installed: dpkg with ucf, pacman or rpm. */
#pragma once

#include "base/pathmap.h"
#include "base/witness.h"

/* Adds the paths that change when packages do. */
void packages_watch(struct witnesses *witnesses);

struct packaged_file {
    char digest[65]; /* MD5 or SHA-256 in hex, as it was installed; "" if none was recorded */
};

/* Adds the packages' files in /etc, and their directories at the top of /opt. */
void packages_list(struct pathmap *files);

/* Whether these are the bytes that were installed. */
bool packaged_file_has(const struct packaged_file *file, const void *bytes, size_t len);
