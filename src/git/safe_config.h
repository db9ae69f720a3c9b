/* git's settings cut down to an allow-list of keys, with no credential in any URL. */
#pragma once

#include "base/strv.h"
#include "git/git_config.h"

struct safe_config {
    /* For a repository that code made: keeps only what names no program and no other file. */
    bool is_for_host;

    /* Reads a file that a setting names, or returns false. If NULL, includes are left out. */
    bool (*read)(void *data, const char *path, struct buf *text);
    void *data;
    bool copies_lists;  /* the ignore file and the like, which any path could be passed off as */
    const char *prefix; /* copies[N] is to be found at this, with N after it */

    /* Zeroed at first. */
    struct git_config_writer writer;
    struct strv copies;
    size_t file_count;
    bool has_cut; /* a key, or a part of one or of its value */
};

/* Adds to the writer the settings in `text`, which the file at `path` holds. */
void safe_config_add(struct safe_config *config, const char *path, const struct buf *text);
void safe_config_done(struct safe_config *config);

/* Appends any text, without the user names, passwords and queries of its URLs. */
void safe_config_strip_urls(struct buf *out, const char *text);
