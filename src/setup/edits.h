/* Makes wanted settings hold in a file, and takes exactly that back. Each step is noted as an edit,
 * a JSON object that docs/internals/formats.md describes. */
#pragma once

#include "setup/document.h"

#define SETTINGS_MAX_BYTES (16 * MIB)

/* A file's text, in memory until it is saved. */
struct settings_file {
    const char *path;
    const struct format *format;
    struct buf text, original;
    bool exists;
    bool keeps_values; /* edits_apply() leaves those that the user has set */
    bool was_ours;     /* an edit that made the file has been undone, so it goes if it is empty */
};

/* `file` has a path and a format. One that is not there is empty. Errors name the file. */
int settings_file_read(struct settings_file *file, struct error *err);
int settings_file_check_writable(const struct settings_file *file, struct error *err);
int settings_file_check_unchanged(const struct settings_file *file, struct error *err);

/* `project` is its project's directory, or NULL for a file of the user's. */
int settings_file_save(const struct settings_file *file, const char *project, struct error *err);
void settings_file_done(struct settings_file *file);

/* What it has at those keys, or NULL. The caller frees it. */
cJSON *settings_file_get(const struct settings_file *file, const struct strv *keys);

/* Objects merge and lists gain what they lack, but for a list named `args` or `command`, which is
 * replaced like any other value. Adds to the array `edits`. */
int edits_apply(struct settings_file *file, const cJSON *wanted, cJSON *edits, struct error *err);

/* Unless the user has changed that setting since. Returns whether it made a difference. */
bool edits_undo(struct settings_file *file, const cJSON *edit, bool takes_comments);

/* Appends a line for people, or nothing for an edit that only makes room for others. */
void edits_describe(const cJSON *edit, bool is_undone, struct buf *out);

/* Appends what an edit that cannot be undone replaced, of which the record may be the only copy. */
void edits_describe_lost(const cJSON *edit, struct buf *out);
