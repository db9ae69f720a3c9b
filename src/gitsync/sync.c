/* One pass: what code has changed since the base goes out, and the private directory then follows
 * the real one. So what was refused is put back, and the two agree again. */
#include "gitsync/helper.h"

#include "base/hash.h"

#define BASE_REFS "refs"
#define BASE_INDEX "index"
#define MAX_BASE_BYTES (256 * MIB)

/* The others belong to one side alone. */
static void keep_shared(struct git_refs *refs)
{
    static const char *const own[] = { KEPT_REFS, "refs/bisect/", "refs/worktree/",
                                       "refs/rewritten/" };

    for (size_t i = 0; i < refs->count; i++)
        ARRAY_FOREACH(prefix, own)
            if (after_prefix(refs->items[i].name, *prefix))
                refs->items[i].value = NULL;
    git_refs_sort(refs);
}

static void load_refs(const struct git_helper *helper, struct git_refs *refs)
{
    cleanup_buf struct buf bytes = { 0 };

    read_file(helper->view, BASE_REFS, MAX_BASE_BYTES, &bytes);
    git_refs_load(refs, &bytes);
}

/* `*is_whole` says that each was read, and not only those that the server saw change. */
static int read_real_refs(struct git_helper *helper, bool *is_whole)
{
    struct git_side *real = &helper->real;
    cleanup_strv struct strv names = { 0 };

    helper->stash_stamp = file_stamp(real->files.common, GIT_STASH_LOG);
    *is_whole = !helper_field(helper, FIELD_KNOWS_REFS) || !stamp_get(helper, "real/is-base");
    gitsync_request_list(&helper->request, FIELD_REF, &names);
    if (!*is_whole) {
        load_refs(helper, &real->refs);
        *is_whole = git_refs_read_some(&real->files, &names, &real->refs) < 0;
    }
    if (*is_whole)
        git_refs_done(&real->refs);

    int r = *is_whole ? git_refs_read(&real->files, &real->refs) : 0;
    if (r == -E2BIG)
        return fail(&helper->err, r, "the repository has more than %d refs", GIT_MAX_REFS);
    if (r == 0 && !git_refs_get(&real->refs, "HEAD"))
        r = -ENOENT;
    return r < 0 ? fail(&helper->err, r, "cannot read the repository's refs: %s", strerror(-r)) : 0;
}

/* git removes none of these, so without one the refs that are missing were not deleted by it. */
static bool read_private_refs(struct git_helper *helper)
{
    struct git_side *private = &helper->private;

    return git_refs_read(&private->files, &private->refs) == 0 &&
           file_stamp(private->files.common, "packed-refs") &&
           file_stamp(private->files.common, "refs/heads") &&
           !git_values_equal(git_refs_get(&private->refs, "HEAD") ?: GIT_BROKEN, GIT_BROKEN);
}

static void open_private(struct git_helper *helper)
{
    uint64_t format = hash_mix(hash_text(helper->real.files.own),
                               2 * helper->real.files.id_len + helper->has_reftable);
    bool has_base = stamp_get(helper, "format") == format;

    if (has_base && !helper->has_reftable) {
        load_refs(helper, &helper->base.refs);
        has_base = helper->base.refs.count && read_private_refs(helper);
        if (!has_base && helper->base.refs.count)
            helper_warn(helper, "The sandbox's .git was damaged, and has been made anew from the "
                                "user's repository, which is unharmed.");
    }
    if (!has_base)
        tidy_start_over(helper);
    stamp_set(helper, "format", format);
}

/* Returns whether the private index must be written anew, whatever becomes of the changes. */
static bool find_staged(struct git_helper *helper)
{
    struct git_side *private = &helper->private;
    struct pathmap *changes = &helper->wanted.index;
    cleanup_free char *path = git_ref_path(&private->files, "index");
    bool has_lost_masks = false;

    private->index_stamp = file_stamp(private->files.common, path);
    if (!file_stamp(helper->view, BASE_INDEX))
        return true;
    if (private->index_stamp == stamp_get(helper, "private/index"))
        return false;
    if (index_read(helper, private) < 0 || index_read(helper, &helper->base) < 0) {
        helper_advise(helper, "git's index has been put back as the user has it: %s.",
                      helper->err.text);
        helper->has_lost_index = true;
        return true;
    }

    git_index_compare(&helper->base.index, &private->index, changes);
    for (struct git_change *change = pathmap_first(changes), *next; change; change = next) {
        next = pathmap_next(change);
        if (git_index_values_alike(change->old, change->new)) {
            has_lost_masks |= masks_cover(helper, pathmap_path(change));
            git_changes_remove(changes, change);
        }
    }
    return has_lost_masks;
}

static void find_moved(struct git_helper *helper, struct pathmap *moved)
{
    cleanup_git_changes struct pathmap all = { 0 };

    if (helper->base.refs.count)
        git_refs_compare(&helper->base.refs, &helper->private.refs, &all);
    PATHMAP_FOREACH(const struct git_change, change, &all) {
        if (carry_allows(pathmap_path(change), change)) {
            git_changes_put(&helper->wanted.refs, pathmap_path(change), change->old, change->new);
            pathmap_put(bool, moved, pathmap_path(change));
        }
    }
}

static bool have_guards_changed(struct git_helper *helper)
{
    uint64_t digest = HASH_START;

    PATHMAP_FOREACH(bool, guard, &helper->guards)
        digest = hash_mix(digest, hash_text(pathmap_path(guard)));
    return stamp_set(helper, "guards", digest);
}

/* A line for each move, and last a digest of all that is wanted. Empty if nothing is. */
static void describe_wanted(const struct git_helper *helper, struct buf *text)
{
    cleanup_buf struct buf all = { 0 };
    const struct pathmap *maps[] = { &helper->wanted.refs, &helper->wanted.index };

    ARRAY_FOREACH(map, maps)
        PATHMAP_FOREACH(const struct git_change, change, *map)
            buf_printf(&all, "%s%c%s%c", pathmap_path(change), '\0', change->new ?: "", '\0');
    PATHMAP_FOREACH(const struct git_change, change, &helper->wanted.refs) {
        cleanup_free char *move = gitsync_move_text(change);

        buf_printf(text, "%s\n", move);
    }
    if (helper->wanted.index.count)
        buf_printf(text, "the index (paths: %zu)\n", helper->wanted.index.count);
    if (all.len)
        buf_printf(text, "%s\n", git_blob_id(all.data, all.len, GIT_SHA256_LEN).text);
}

uint64_t sync_digest_of_wanted(const struct git_helper *helper)
{
    cleanup_buf struct buf text = { 0 };

    describe_wanted(helper, &text);
    return hash_text(buf_str(&text));
}

static bool is_as_pending(const struct git_helper *helper, struct buf *text)
{
    cleanup_buf struct buf saved = { 0 };

    describe_wanted(helper, text);
    read_file(helper->view, GITSYNC_PENDING, MAX_BASE_BYTES, &saved);
    return streq(buf_str(&saved), buf_str(text));
}

static int note_pending(struct git_helper *helper)
{
    cleanup_buf struct buf text = { 0 };

    if (is_as_pending(helper, &text))
        return 0;
    stale_note(helper);
    return file_save(helper, GITSYNC_PENDING, text.data, text.len);
}

/* A branch with changes of its own follows nothing but the guards. */
static int stand_still(struct git_helper *helper, bool has_lost_masks)
{
    struct git_side *private = &helper->private;
    bool has_new_masks = has_lost_masks || helper->has_new_masks;

    if (have_guards_changed(helper) && index_read(helper, private) == 0)
        has_new_masks |= masks_choose(helper, &private->index);
    return masks_write(helper)
               ?: has_new_masks && index_read(helper, private) == 0 ? index_show(helper, private)
                                                                    : 0;
}

static int follow_index(struct git_helper *helper, bool must_write, bool has_staged)
{
    struct git_side *real = &helper->real, *private = &helper->private;
    cleanup_free char *path = git_ref_path(&real->files, "index");
    int r = 0;

    must_write |= helper->has_refused_index || helper->has_new_masks ||
                  file_stamp(real->files.common, path) != stamp_get(helper, "real/index");
    if ((have_guards_changed(helper) || must_write) &&
        (r = index_read(helper, real) ?: masks_note_skipped(helper)) == 0)
        must_write |= masks_choose(helper, &real->index);
    r = r ?: masks_write(helper) ?: must_write ? index_show(helper, real) : 0;
    if (r == 0 && (must_write || has_staged))
        r = file_save(helper, BASE_INDEX, private->index.bytes.data, private->index.bytes.len);
    if (must_write)
        stamp_set(helper, "real/index", r < 0 ? ANY_STAMP : real->index_stamp);
    if (r == 0)
        stamp_set(helper, "private/index", private->index_stamp);
    return r;
}

static int follow_refs(struct git_helper *helper, struct pathmap *names)
{
    cleanup_git_changes struct pathmap theirs = { 0 }, changes = { 0 };
    cleanup_buf struct buf bytes = { 0 };
    bool has_new_head = helper->has_refused_head;

    keep_shared(&helper->real.refs);
    git_refs_compare(&helper->base.refs, &helper->real.refs, &theirs);
    PATHMAP_FOREACH(const struct git_change, change, &theirs)
        pathmap_put(bool, names, pathmap_path(change));
    PATHMAP_FOREACH(bool, entry, names) {
        const char *name = pathmap_path(entry), *old = git_refs_get(&helper->private.refs, name);
        const char *new = git_refs_get(&helper->real.refs, name);

        if (!git_values_equal(old, new)) {
            git_changes_put(&changes, name, old, new);
            has_new_head |= !after_prefix(name, "refs/");
        }
    }

    int r = private_refs_follow(helper, &changes);
    if (r < 0)
        return r;
    mirror_follow_state(helper, has_new_head);
    if (theirs.count) {
        git_refs_save(&helper->real.refs, &bytes);
        r = file_save(helper, BASE_REFS, bytes.data, bytes.len);
    }
    stamp_set(helper, "real/is-base", r == 0 && !helper->doubts_real_refs);
    return r;
}

static void tell_of_operation(struct git_helper *helper)
{
    const char *operation = mirror_operation(helper);

    if (operation)
        helper_advise(
            helper,
            "A %s is unfinished, and only the sandbox's git can go on with it. The user's "
            "git shows just where it stands, so finish or abort it, or tell them.",
            operation);
    else if (git_refs_are_merging(&helper->real.refs))
        helper_advise(helper, "A merge, cherry-pick or revert is unfinished, and the user's git "
                              "shows that too. Finish or abort it, or tell them.");
}

static void expire(struct git_helper *helper)
{
    file_expire(helper, helper->state, GITSYNC_RECORDS);
    file_expire(helper, helper->state, GITSYNC_REPORTS);
    if (!helper->users.are_busy && !mirror_operation(helper))
        tidy_expire_objects(helper);
    mirror_expire(helper);
    refs_expire(helper);
}

static int apply(struct git_helper *helper)
{
    cleanup_buf struct buf text = { 0 };
    bool is_whole;

    if (!is_as_pending(helper, &text)) {
        helper_warn(helper, "git's refs and index were left out, as a job changed them after the "
                            "branch's last run.");
        return 0;
    }
    return read_real_refs(helper, &is_whole) ?: carry_changes(helper);
}

static int exchange(struct git_helper *helper)
{
    cleanup_pathmap struct pathmap moved = { 0 };
    bool must_write_index = find_staged(helper), is_whole = false;
    bool has_staged = helper->wanted.index.count;

    find_moved(helper, &moved);

    bool has_changes = moved.count || has_staged;
    if (helper->verb == GITSYNC_APPLY)
        return has_changes ? apply(helper) : 0;

    int r = helper->verb == GITSYNC_HOLD ? note_pending(helper) : 0;
    if (r == 0 && !helper->has_reftable && !(helper->verb == GITSYNC_HOLD && has_changes))
        r = read_real_refs(helper, &is_whole);
    stamp_set(helper, "real/is-base", false);
    if (r < 0 || (helper->verb == GITSYNC_HOLD && has_changes))
        return r ?: stand_still(helper, must_write_index);

    if (helper->verb == GITSYNC_SYNC && (has_changes || mirror_is_changed(helper, "shallow")))
        r = carry_changes(helper);
    if (r == 0 && helper->verb == GITSYNC_SYNC && is_whole)
        expire(helper);
    must_write_index |= has_staged && helper->verb == GITSYNC_SHOW;
    r = r ?: follow_index(helper, must_write_index, has_staged) ?: follow_refs(helper, &moved);
    if (r == 0 && has_changes)
        tell_of_operation(helper);
    return r;
}

int sync_run(struct git_helper *helper)
{
    bool is_whole;

    if (helper->verb == GITSYNC_UNDO || helper->verb == GITSYNC_CHECK_UNDO)
        return read_real_refs(helper, &is_whole) ?: carry_undo(helper);

    open_private(helper);
    masks_load(helper);

    /* Even if the rest fails, so that no lock of code's stands in the way for good. */
    int r = tidy_up(helper) ?: config_update(helper, !helper_field(helper, FIELD_KNOWS_REFS));
    mirror_follow_frame(helper);
    return r ?: exchange(helper);
}
