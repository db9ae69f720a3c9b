/* The two indexes. Entries cross, but not the status by which git takes a file to be unchanged, nor
 * the flags that have it look away: with either, code could keep an edit from the person's eyes. */
#include "gitsync/helper.h"

#include "base/clock.h"

#define SCRATCH "scratch"
#define PLAIN_INDEX SCRATCH "/index"

static int read_bytes(int dir, const char *path, struct git_side *side)
{
    cleanup_fd int fd = open_regular_beneath(dir, path);
    struct stat st = { 0 };

    buf_set_len(&side->index.bytes, 0);
    if (fd < 0 || fstat(fd, &st) < 0)
        return fd < 0 ? fd : -errno;
    side->index_time = st.st_mtim;
    buf_reserve(&side->index.bytes, 2 * MIN((size_t)st.st_size, GIT_INDEX_MAX_BYTES) + 8 * KIB);
    return read_all(fd, GIT_INDEX_MAX_BYTES, &side->index.bytes) ?: git_index_check(&side->index);
}

/* git works on a copy, and will split the real one again when it next writes that. */
static int make_plain(struct git_helper *helper, struct git_side *side)
{
    cleanup_strv struct strv env = { 0 };
    const struct timespec times[] = { side->index_time, side->index_time };
    struct repository copy = helper->git;

    strv_addf(&env, "GIT_INDEX_FILE=%s/" PLAIN_INDEX, helper->view_path);
    /* It finds no file there to give to a filter, and may write trees. */
    strv_addf(&env, "GIT_WORK_TREE=%s/" SCRATCH "/files", helper->view_path);
    strv_addf(&env, "GIT_OBJECT_DIRECTORY=%s/" SCRATCH, helper->view_path);
    strv_add(&env, helper->alternates);
    close(file_open_dir(helper->view, SCRATCH "/files"));
    for (const char *const *entry = copy.env; *entry; entry++)
        if (!after_prefix(*entry, "GIT_INDEX_FILE="))
            strv_add(&env, *entry);
    copy.env = (const char *const *)env.items;

    int r = file_save(helper, PLAIN_INDEX, side->index.bytes.data, side->index.bytes.len);
    utimensat(helper->view, PLAIN_INDEX, times, 0);
    r = r ?: git_run(&copy, GIT_ARGS("update-index", "--no-split-index", "--force-write-index"),
                     NULL, NULL, &helper->err)
          ?: read_bytes(helper->view, PLAIN_INDEX, side);
    path_remove_tree(helper->view, SCRATCH);
    return r;
}

int index_read(struct git_helper *helper, struct git_side *side)
{
    cleanup_free char *path = git_ref_path(&side->files, "index");

    if (side->has_index)
        return 0;
    side->index.id_len = side->files.id_len;
    side->index_stamp = file_stamp(side->files.common, path);

    int r = read_bytes(side->files.common, path, side);
    if (r == -ENOTSUP && side == &helper->real)
        r = make_plain(helper, side);
    if (r == -ENOENT && side != &helper->private)
        r = 0;
    side->has_index = r == 0;
    return r < 0 ? fail(&helper->err, r, "cannot read git's index: %s",
                        r == -EINVAL    ? "it is malformed"
                        : r == -ENOTSUP ? "it is split or sparse"
                                        : strerror(-r))
                 : 0;
}

/* The index keeps its time, and git looks into any file that is no older. So this vouches for
 * nothing, and only spares the person a refresh. But git goes by a size that differs. */
static bool find_status(void *data, const char *path, const char *id, struct stat *ret)
{
    const struct git_helper *helper = data;
    const struct git_object *blob = pathmap_find(&helper->objects, id);

    return helper->real.index_stamp && blob && status_beneath(helper->top, path, ret) == 0 &&
           is_file_or_link(ret->st_mode) && ret->st_size == blob->size &&
           timespec_ns(ret->st_mtim) > timespec_ns(helper->real.index_time) + 1;
}

static char *with_persons_flags(const struct git_helper *helper, const char *path,
                                const char *value, const char *present)
{
    unsigned allowed = GIT_INTENT_TO_ADD | (present ? git_index_line_parse(present).flags : 0);
    struct buf flagged = { 0 };

    if (helper->real_is_sparse && !masks_cover(helper, path) && !file_stamp(helper->top, path))
        allowed |= GIT_SKIP_WORKTREE;
    GIT_FOREACH_LINE(text, value) {
        struct git_index_line line = git_index_line_parse(text);

        line.flags &= helper->verb == GITSYNC_UNDO ? ~0U : allowed;
        git_index_line_add(&flagged, &line);
    }
    return flagged.data;
}

/* Leaves in `changes` those to make, from the real values. */
static void merge(struct git_helper *helper, struct pathmap *changes)
{
    cleanup_git_changes struct pathmap present = { 0 };
    cleanup_mentions struct mentions conflicts = { 0 };

    PATHMAP_FOREACH(const struct git_change, change, &helper->wanted.index)
        git_changes_put(&present, pathmap_path(change), NULL, NULL);
    git_index_look_up(&helper->real.index, &present);
    PATHMAP_FOREACH(const struct git_change, change, &helper->wanted.index) {
        const char *path = pathmap_path(change);
        const char *now = ((struct git_change *)pathmap_find(&present, path))->new;
        cleanup_free char *new = with_persons_flags(helper, path, change->new, now);

        if (git_index_values_alike(now, change->new))
            continue;
        if (git_index_values_alike(now, change->old))
            git_changes_put(changes, path, now, new);
        else
            mention(&conflicts, path, NULL);
    }
    helper->has_refused_index |= conflicts.count;
    if (conflicts.count)
        helper_warn(helper,
                    "These have been staged anew meanwhile, and stay so in git's index: %s.",
                    mentions_text(&conflicts));
}

int index_carry(struct git_helper *helper)
{
    struct git_side *real = &helper->real;
    cleanup_free char *path = git_ref_path(&real->files, "index");
    cleanup_git_changes struct pathmap changes = { 0 };
    cleanup_buf struct buf bytes = { 0 };

    int r = helper->wanted.index.count ? index_read(helper, real) : 0;
    if (r == 0 && helper->wanted.index.count)
        merge(helper, &changes);
    if (r < 0 || !changes.count)
        return r;

    /* Some programs go by the time alone to see that it has changed. */
    struct timespec time = real->index_time;
    time.tv_nsec = MIN(time.tv_nsec + 1, 999999999);

    struct replacement replacement = { &bytes, real->index_stamp,
                                       real->index_stamp ? &time : NULL };
    git_index_write(&real->index,
                    &(struct git_index_edits){ &changes, find_status, .data = helper }, &bytes);
    if (git_index_has_clash(&(struct git_index){ bytes, real->index.id_len }) &&
        !git_index_has_clash(&real->index)) {
        helper_warn(helper, "git's index is as the user had it, as it would otherwise have a file "
                            "and a directory of the same name.");
        helper->has_refused_index = true;
        return 0;
    }
    if ((r = file_replace(helper, real, path, &replacement)) < 0)
        return r;
    /* The private one has these changes already, unless they are an undo's. */
    if (helper->verb != GITSYNC_UNDO && stamp_get(helper, "real/index") == real->index_stamp)
        stamp_set(helper, "real/index", replacement.stamp);
    real->has_index = false;
    helper->made.index = changes;
    changes = (struct pathmap){ 0 };
    return 0;
}

static bool is_masked(void *data, const char *path)
{
    return masks_cover(data, path);
}

int index_show(struct git_helper *helper, struct git_side *from)
{
    struct git_side *private = &helper->private;
    cleanup_free char *path = git_ref_path(&private->files, "index");
    struct stat owner = { .st_uid = strtoul(helper_field(helper, FIELD_UID), NULL, 10),
                          .st_gid = strtoul(helper_field(helper, FIELD_GID), NULL, 10) };
    struct buf bytes = { 0 };
    struct replacement replacement = { &bytes, private->index_stamp,
                                       from->index_stamp ? &from->index_time : NULL };

    git_index_write(&from->index,
                    &(struct git_index_edits){ .is_skipped = is_masked, helper, &owner }, &bytes);

    int r = file_replace(helper, private, path, &replacement);
    buf_done(&private->index.bytes);
    private->index = (struct git_index){ bytes, from->index.id_len };
    private->index_stamp = replacement.stamp;
    return r;
}
