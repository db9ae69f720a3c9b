/* Which paths are protected or hidden, whether or not they exist, as the workspace had it at one
 * moment. It never changes, so any thread may ask; only the loop may take or drop a reference. */
#pragma once

#include "workspace/rules.h"

struct rule_snapshot;

struct rule_snapshot *rule_snapshot_new(const struct rules *rules);

struct rule_snapshot *rule_snapshot_ref(struct rule_snapshot *snapshot);

/* Accepts NULL. */
void rule_snapshot_unref(struct rule_snapshot *snapshot);

/* Adds the paths that `a` has a rule for and `b` has not. Their patterns are the same. */
void rule_snapshot_subtract(const struct rule_snapshot *a, const struct rule_snapshot *b,
                            struct strv *paths);

/* Whether the path itself is protected or hidden. */
bool rule_snapshot_names(const struct rule_snapshot *snapshot, const char *path, mode_t mode);

/* Whether it is so only while git's settings or a guarded symlink lead to it. */
bool rule_snapshot_links_to(const struct rule_snapshot *snapshot, const char *path);

/* Whether a directory above it is protected or hidden. */
bool rule_snapshot_encloses(const struct rule_snapshot *snapshot, const char *path);

/* Whether it, or a directory above it, is hidden or named as a secret. */
bool rule_snapshot_hides(const struct rule_snapshot *snapshot, const char *path);

/* As words for another process, and back. */
void rule_snapshot_save(const struct rule_snapshot *snapshot, struct strv *words);
struct rule_snapshot *rule_snapshot_load(const struct strv *words);
