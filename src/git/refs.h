/* The refs of a git directory in the `files` format, which code may have written.
 *
 * A value is an object's name, or the name of another ref. MERGE_HEAD may have several lines, and
 * the value of refs/stash is its reflog, with the newest entry last. */
#pragma once

#include "base/buf.h"
#include "base/strv.h"
#include "git/changes.h"

#define GIT_MAX_REFS 500000
#define GIT_MAX_LIST_BYTES (128 * MIB) /* of packed-refs, or the stash's log */
#define GIT_STASH "refs/stash"
#define GIT_STASH_LOG "logs/" GIT_STASH
#define GIT_BROKEN "?" /* the value of a ref whose file holds neither */

struct git_ref {
    const char *name, *value;
};

/* An array, as a map of many thousands would take longer to build than a commit may. Zeroed is
 * empty. */
struct git_refs {
    struct git_ref *items;
    size_t count, sorted;
    struct strv storage;
};

#define cleanup_git_refs cleanup(git_refs_done)
void git_refs_done(struct git_refs *refs);

/* Copies its arguments; a NULL value removes. Call git_refs_sort() before the next look. */
void git_refs_set(struct git_refs *refs, const char *name, const char *value);
void git_refs_sort(struct git_refs *refs);
const char *git_refs_get(const struct git_refs *refs, const char *name);

/* Whether the name of one of them is a directory of this name, or lies in it. */
bool git_refs_clash(const struct git_refs *refs, const char *name);

/* Whether a merge, a cherry-pick or a revert is unfinished. */
bool git_refs_are_merging(const struct git_refs *refs);

/* The object that a ref leads to, or NULL. */
const char *git_refs_resolve(const struct git_refs *refs, const char *name);

void git_refs_compare(const struct git_refs *old, const struct git_refs *new,
                      struct pathmap *changes);

/* Where one worktree's refs are. */
struct git_ref_files {
    int common;
    const char *own; /* "" or "worktrees/NAME/", beneath that */
    size_t id_len;
};

/* All of them, sorted. -E2BIG past GIT_MAX_REFS. */
int git_refs_read(const struct git_ref_files *files, struct git_refs *refs);

/* Reads again HEAD and its like, the stash, and those that are named. Fails unless each of those
 * has a file of its own. */
int git_refs_read_some(const struct git_ref_files *files, const struct strv *names,
                       struct git_refs *refs);

/* The value in a ref's own file, which the caller frees; NULL if it has none. */
char *git_ref_read(const struct git_ref_files *files, const char *name);

/* The path of that file beneath `common`, and the text for it. The caller frees these. */
char *git_ref_path(const struct git_ref_files *files, const char *name);
char *git_ref_text(const char *value);

/* Takes over the bytes of a packed-refs file. False if they are malformed. */
bool git_refs_parse_packed(struct git_refs *refs, struct buf *text, size_t id_len);

/* The same for the form in which git_refs_save() keeps any values. */
void git_refs_load(struct git_refs *refs, struct buf *bytes);
void git_refs_save(const struct git_refs *refs, struct buf *bytes);

/* Whether it can be in packed-refs. */
bool git_ref_is_packable(const struct git_ref *ref);

/* The name that a value gives, or NULL if it names an object. */
const char *git_ref_target(const char *value);

/* By the rules of git-check-ref-format. */
bool git_ref_name_is_sound(const char *name);

/* The last line of a value, or NULL. */
const char *git_ref_tip(const char *value);
