/* What the files of the helper share. It works with three states: the real repository, the private
 * directory, which is hostile, and the base, on which those two last agreed. All of it blocks.
 *
 * Code may have made the real repository, and may still have it open. So git only reads there, and
 * we write, following no symlink. */
#pragma once

#include "base/beneath.h"
#include "base/mentions.h"
#include "base/path.h"
#include "git/index.h"
#include "git/process.h"
#include "git/refs.h"
#include "gitsync/record.h"
#include "gitsync/request.h"
#include "gitsync/users.h"
#include "workspace/rule_snapshot.h"

#define KEPT_REFS "refs/codecell/"
#define COMMITTER "codecell <codecell@localhost>" /* in reflogs */
#define MOVED_MEANWHILE "the user has moved them, or HEAD, meanwhile"
#define NAME_IN_THE_WAY "the name of another ref is in the way"
#define MASKS_CONFIG "config.masks" /* the private settings include it */
#define HELPER_MAX_TEXT_BYTES (64 * MIB)

struct git_side {
    struct git_ref_files files;
    struct git_refs refs;

    /* Once it has been read. */
    struct git_index index;
    bool has_index;
    uint64_t index_stamp;
    struct timespec index_time;
};

struct git_object {
    char type; /* its first letter */
    off_t size;
};

struct git_helper {
    struct strv request;
    enum gitsync_verb verb;
    const char *common, *prefix;
    char *view_path, *message; /* that is for reflogs */
    char *alternates;          /* the variable by which git finds the real objects */
    int state, view, top;
    struct repository git; /* the real one */
    struct gitsync_users users;

    struct git_side real, private, base;
    struct pathmap stamps; /* of uint64_t, kept with the base */
    struct pathmap guards; /* of bool: whether it is hidden. From the top, as are all paths here */
    struct pathmap masks;  /* those of them that git inside is to pass over */
    struct rule_snapshot **rules;
    size_t rule_count;
    bool has_new_masks, real_is_sparse, has_reftable;

    struct gitsync_changes wanted; /* for the real repository; what is refused leaves it */
    struct gitsync_changes made;
    struct pathmap refused; /* of struct mentions, by reason */
    struct pathmap objects; /* of struct git_object: those known to be in the real repository */
    struct pathmap keeps;   /* of struct git_change: the refs to add under KEPT_REFS */
    bool has_refused_index; /* or a part of it */
    bool has_lost_index, has_refused_head, head_has_passed, doubts_real_refs;
    struct git_id first_commit; /* that the real HEAD was at */
    struct git_refs packed;     /* the real ones, once they are needed */
    uint64_t packed_stamp;
    uint64_t stash_stamp; /* of the real log, before that was read */

    struct gitsync_report report;
    unsigned outcome;
    struct error err; /* with -EAGAIN, why it is to be tried again */
};

#define helper_warn(helper, ...) strv_addf(&(helper)->report.warnings, __VA_ARGS__)
#define helper_advise(helper, ...) strv_addf(&(helper)->report.advice, __VA_ARGS__)

static inline const char *helper_field(const struct git_helper *helper, enum gitsync_field field)
{
    return gitsync_request_get(&helper->request, field);
}

/* files.c */

#define ANY_STAMP UINT64_MAX

/* Changes when the file does. 0 if there is none. */
uint64_t file_stamp(int dir, const char *path);

struct replacement {
    const struct buf *bytes;     /* NULL removes it */
    uint64_t stamp;              /* that it must have; afterwards, that it has */
    const struct timespec *time; /* or NULL */
    bool is_locked;              /* by the caller */
};

/* Zeroed is not held. */
struct file_lock {
    char *name;
    int dir;
};

/* git's lock on a file. -EAGAIN if another holds it. */
int file_lock(struct git_helper *helper, const struct git_side *side, const char *path,
              struct file_lock *lock);
void file_unlock(struct file_lock *lock);

/* Under git's lock, which is held for an instant. -EAGAIN if another holds that, or has changed the
 * file. Directories are created. */
int file_replace(struct git_helper *helper, const struct git_side *side, const char *path,
                 struct replacement *replacement);

/* The same from a string, in the place of the replacement's bytes. NULL removes it. */
int file_replace_text(struct git_helper *helper, const struct git_side *side, const char *path,
                      const char *text, struct replacement replacement);

/* The same in the private directory, unless the text is there already. */
int file_put(struct git_helper *helper, const char *path, const char *text);

/* Waits a moment for a lock that has just been taken. */
int file_await_lock(struct git_helper *helper, const struct git_side *side, const char *path);

void file_remove(const struct git_side *side, const char *path);

/* An O_PATH descriptor of a directory, which is created if need be. */
int file_open_dir(int root, const char *path);

/* These three are for the real directory, and create what is missing. The second adds an object,
 * unless that is there. */
int file_open_real(struct git_helper *helper, const char *path, int flags);
int file_add(struct git_helper *helper, const char *path, int (*fill)(int to, void *data),
             void *data);
int file_move(struct git_helper *helper, const char *from, const char *to);

/* Replaces a file in the view's directory. */
int file_save(struct git_helper *helper, const char *name, const void *bytes, size_t len);

/* Whether it is older than the profile's days. */
bool file_has_expired(const struct git_helper *helper, const struct stat *st);

/* Removes what is, at any depth. */
void file_expire(const struct git_helper *helper, int dir, const char *path);

uint64_t stamp_get(const struct git_helper *helper, const char *key);

/* Returns whether it had another value. */
bool stamp_set(struct git_helper *helper, const char *key, uint64_t stamp);

/* plumbing.c */

/* Runs git on the real repository. `input` and `out` may be NULL. */
int plumbing_run(struct git_helper *helper, const char *const *args, const struct buf *input,
                 struct buf *out);

/* -EAGAIN if the last failure may pass, as a lock or a full disk does. Else `r`. */
int plumbing_judge(const struct git_helper *helper, int r);

/* Does all the items at once, or else each half, so that a bad one stops no other. */
struct git_batch {
    struct git_helper *helper;
    int (*attempt)(struct git_batch *batch, char *const *items, size_t count);
    void (*refuse)(struct git_batch *batch, const char *item, const char *why);
    unsigned failures;
};
int batch_run(struct git_batch *batch, char *const *items, size_t count);

/* For a command that prints a raw diff. A deletion has a mode of 0, and the old object's name. */
typedef void version_fn(struct git_helper *helper, struct pathmap *data, const char *path,
                        const char *id, unsigned mode);
int plumbing_visit_changes(struct git_helper *helper, const char *const *command,
                           const struct buf *input, version_fn *visit, struct pathmap *data);

/* Notes in `objects` those of the objects that the real repository has. */
int plumbing_look_up(struct git_helper *helper, const struct strv *ids);
char plumbing_type(const struct git_helper *helper, const char *line);

/* indexes.c */

int index_read(struct git_helper *helper, struct git_side *side);

/* Makes the wanted changes to the real index, where the person has made none. */
int index_carry(struct git_helper *helper);

/* Makes the private index a copy of `from`, with the masks. */
int index_show(struct git_helper *helper, struct git_side *from);

/* masks.c */

void masks_load(struct git_helper *helper);
bool masks_cover(const struct git_helper *helper, const char *path);

/* Adds one for a path that no guard covers yet. */
void masks_add(struct git_helper *helper, const char *path);

/* Whether a mount keeps code from writing it, or it lies outside the workspace. */
bool path_is_guarded(const struct git_helper *helper, const char *path);

/* The same, or it has a name that code may not create. */
bool path_is_protected(const struct git_helper *helper, const char *path, mode_t mode);
bool path_is_hidden(const struct git_helper *helper, const char *path);

/* Returns whether they have changed. */
bool masks_choose(struct git_helper *helper, const struct git_index *index);

/* The real index's --skip-worktree files. A sparse checkout would clear that flag unless it left
 * them out too. */
int masks_note_skipped(struct git_helper *helper);
int masks_write(struct git_helper *helper);

/* objects.c */

/* Brings across what the wanted changes need, and `more`, and notes the types of all that. The
 * reason for a refusal is left in `why`. */
int objects_import(struct git_helper *helper, const struct strv *more, struct error *why);

/* shallow.c and lfs.c */

/* For the boundaries that code has changed: writes all of its own to `name`, and adds the parents
 * of those that it has removed. Zeroed `changed` is none. */
int shallow_prepare(struct git_helper *helper, const char *name, struct strv *changed,
                    struct strv *parents);
int shallow_carry(struct git_helper *helper, const struct strv *changed);

/* Has the boundaries among these lines stay, whatever code fetches later. */
int shallow_fix(struct git_helper *helper, const struct buf *commits);
int lfs_import(struct git_helper *helper);

/* vet.c */

/* Refuses the wanted changes from which a checkout would plant something. */
int vet_refs(struct git_helper *helper);
int vet_index(struct git_helper *helper);

/* stale.c */

/* A mode of 0 asks whether there is none. */
bool working_file_is(const struct git_helper *helper, const char *path, const char *id,
                     unsigned mode);

/* A switch that brings a protected file, and then `git add -A`, would leave it out of the index. */
int stale_restage(struct git_helper *helper);

/* Tells of the protected files that are not as the wanted index has them. */
void stale_note(struct git_helper *helper);

/* ref_files.c */

#define ANY_VALUE "*"

/* Takes out of packed-refs those that are to be removed. It comes before the next. */
int ref_files_unpack(struct git_helper *helper, struct pathmap *changes);

/* Makes a change beneath refs/, if the ref has the old value. */
int ref_files_write(struct git_helper *helper, const struct git_change *change, const char *heir);
void ref_files_log(struct git_helper *helper, const char *name, const char *old, const char *new,
                   const char *message);

/* The caller frees the reflog that goes with a value of the stash. */
char *ref_files_stash_log(const char *value, size_t id_len);

/* real_refs.c */

/* Takes a change out of those that are wanted, and keeps the commits that it would have added. */
void refs_refuse(struct git_helper *helper, const char *name, const char *why);
void refs_keep(struct git_helper *helper, const char *name, const char *line);

/* Makes those beneath refs/, after keeping the commits that they drop. */
int refs_carry(struct git_helper *helper);

/* And then HEAD and its like. */
int refs_carry_heads(struct git_helper *helper);

int refs_write_keeps(struct git_helper *helper);
void refs_expire(struct git_helper *helper);

/* Adds the branches that other worktrees have checked out, or are rebasing. */
void refs_list_taken(const struct git_helper *helper, bool with_own, struct strv *names);

/* carry.c */

/* Whether code's change to a ref is one that may cross at all. */
bool carry_allows(const char *name, const struct git_change *change);
int carry_changes(struct git_helper *helper);
int carry_undo(struct git_helper *helper);

/* private_refs.c */

/* Gives the private directory the real value of each of `changes`, unless code has just moved it.
 */
int private_refs_follow(struct git_helper *helper, const struct pathmap *changes);

/* mirror.c */

/* The hooks and the other worktrees. */
void mirror_follow_frame(struct git_helper *helper);

/* What goes with the refs, and so follows them. `has_new_head` ends an operation of code's. */
void mirror_follow_state(struct git_helper *helper, bool has_new_head);

/* Puts back the operation of the person's that a run has gone on with. */
void mirror_give_back(struct git_helper *helper, const char *id);
void mirror_expire(const struct git_helper *helper);
void mirror_copy(struct git_helper *helper, const char *path);

/* Whether code has changed its copy of a file, by its path in the common directory. */
bool mirror_is_changed(const struct git_helper *helper, const char *path);

/* Such as "rebase", if code has one unfinished; else NULL. */
const char *mirror_operation(const struct git_helper *helper);

/* Adds the commits in which such an operation has put aside the person's changes. */
void mirror_list_autostashes(const struct git_side *side, struct strv *ids);

/* config.c */

int config_update(struct git_helper *helper, bool is_forced);

/* Appends a path to a pattern of git's, in which it then stands for itself. */
void pattern_add_path(struct buf *pattern, const char *path);

/* tidy.c */

/* Empties the private directory, and forgets the base. */
void tidy_start_over(struct git_helper *helper);

/* Restores its frame, and removes the locks and worktrees that sandboxes have left behind. */
int tidy_up(struct git_helper *helper);
void tidy_expire_objects(struct git_helper *helper);

/* sync.c */

int sync_run(struct git_helper *helper);
uint64_t sync_digest_of_wanted(const struct git_helper *helper);
