/* The files besides refs, index and settings. They go from the real directory to the private one,
 * each time that they change. */
#include "gitsync/helper.h"

#include "base/hash.h"
#include "git/safe_config.h"
#include "sandbox/seed.h"

#define MAX_NAMES 5000 /* in one directory */
#define MAX_PATH_LEN 512
#define MAX_MESSAGE_BYTES MIB

/* The person's operations, by the run that went on with each. */
#define TAKEN_OVER GITSYNC_OWN_DIR "/operations"

/* The state of an unfinished operation, in a worktree's own directory. Those that name one come
 * first. */
static const struct {
    const char *name, *operation;
} operation_files[] = {
    { "rebase-merge", "rebase" },
    { "rebase-apply", "rebase or am" },
    { "sequencer", "cherry-pick or revert of several commits" },
    { "BISECT_LOG", "bisect" },
    { "BISECT_START" },
    { "BISECT_TERMS" },
    { "BISECT_NAMES" },
    { "BISECT_EXPECTED_REV" },
    { "refs/bisect" },
    { "refs/rewritten" },
    { "REBASE_HEAD" },
    { "MERGE_AUTOSTASH" },
};

/* These are only text for the next commit, and so go both ways. */
static const char *const message_files[] = { "MERGE_MSG", "MERGE_MODE", "SQUASH_MSG" };

static bool is_wanted(const char *name)
{
    return !ends_with(name, ".sample") && !ends_with(name, ".lock");
}

static uint64_t tree_stamp(int dir, const char *path)
{
    cleanup_strv struct strv names = { 0 };
    uint64_t stamp = 1;

    if (strlen(path) > MAX_PATH_LEN || list_beneath(dir, path, MAX_NAMES, &names) < 0)
        return file_stamp(dir, path);
    STRV_FOREACH(name, &names) {
        cleanup_free char *child = path_join(path, name);

        stamp += is_wanted(name) ? hash_mix(hash_text(name), tree_stamp(dir, child)) : 0;
    }
    return stamp;
}

static void copy_tree(struct git_helper *helper, const char *path)
{
    int real = helper->real.files.common;
    cleanup_free char *parent = path_parent(path);
    cleanup_buf struct buf bytes = { 0 }, safe = { 0 };
    cleanup_strv struct strv names = { 0 };
    struct stat st;

    if (strlen(path) > MAX_PATH_LEN || status_beneath(real, path, &st) < 0 || !st.st_mode)
        return;

    cleanup_fd int dir =
        seed_open_dir(helper->private.files.common, S_ISDIR(st.st_mode) ? path : parent);
    if (S_ISDIR(st.st_mode))
        list_beneath(real, path, MAX_NAMES, &names);
    STRV_FOREACH(name, &names) {
        cleanup_free char *child = path_join(path, name);

        if (is_wanted(name))
            copy_tree(helper, child);
    }
    if (S_ISDIR(st.st_mode) ||
        read_bytes_beneath(real, path, st.st_mode, GIT_INDEX_MAX_BYTES, &bytes) < 0)
        return;

    /* Older gits wrote the whole of a remote's address in these. */
    bool has_urls =
        after_prefix(path, "logs/") || strstr(path, "/logs/") || ends_with(path, "HEAD");
    if (has_urls)
        safe_config_strip_urls(&safe, buf_str(&bytes));

    const struct buf *text = has_urls ? &safe : &bytes;
    cleanup_fd int contents = memfd_with("copy", text->data, text->len);
    seed_write(dir, path, st.st_mode | S_IRUSR | S_IWUSR, contents, st.st_mtime);
}

static char *key_for(const char *side, const char *path)
{
    return xasprintf("mirrored/%s/%s", side, path);
}

static void note_private(struct git_helper *helper, const char *path)
{
    cleanup_free char *key = key_for("private", path);

    stamp_set(helper, key, tree_stamp(helper->private.files.common, path));
}

bool mirror_is_changed(const struct git_helper *helper, const char *path)
{
    cleanup_free char *key = key_for("private", path);

    return stamp_get(helper, key) != tree_stamp(helper->private.files.common, path);
}

void mirror_copy(struct git_helper *helper, const char *path)
{
    file_remove(&helper->private, path);
    copy_tree(helper, path);
}

static void follow(struct git_helper *helper, const char *dir, const char *name, bool is_forced)
{
    cleanup_free char *path = path_join(dir, name), *key = key_for("real", path);

    if (stamp_set(helper, key, tree_stamp(helper->real.files.common, path)) || is_forced)
        mirror_copy(helper, path);
}

/* For what git inside cannot do without. */
static void follow_and_restore(struct git_helper *helper, const char *dir, const char *name)
{
    cleanup_free char *path = path_join(dir, name);

    follow(helper, dir, name, !file_stamp(helper->private.files.common, path));
}

/* So that git inside knows which branches are taken, and can read a worktree that it can see. */
static void follow_worktree(struct git_helper *helper, const char *dir)
{
    static const char *const files[] = { "commondir", "gitdir" };
    cleanup_free char *link = path_join(dir, "gitdir"), *lock = path_join(dir, "locked");
    cleanup_buf struct buf place = { 0 };

    ARRAY_FOREACH(name, files)
        follow_and_restore(helper, dir, *name);
    if (path_within(helper->real.files.own, dir))
        return;
    follow_and_restore(helper, dir, "HEAD");
    read_file_beneath(helper->real.files.common, link, PATH_MAX, &place);
    if (path_within(buf_str(&place), helper_field(helper, FIELD_TOP)))
        follow_and_restore(helper, dir, "index");
    else
        file_put(helper, lock, "It lies outside the sandbox.\n");
}

static void follow_worktrees(struct git_helper *helper)
{
    cleanup_strv struct strv names = { 0 };

    list_beneath(helper->real.files.common, "worktrees", MAX_NAMES, &names);
    STRV_FOREACH(name, &names) {
        cleanup_free char *dir = path_join("worktrees", name);

        follow_worktree(helper, dir);
    }
    if (*helper->real.files.own)
        follow_and_restore(helper, "", "HEAD");
}

const char *mirror_operation(const struct git_helper *helper)
{
    ARRAY_FOREACH(file, operation_files) {
        cleanup_free char *path = path_join(helper->private.files.own, file->name);
        cleanup_free char *key = key_for("real", path);

        if (file->operation && file_stamp(helper->private.files.common, path) &&
            (!stamp_get(helper, key) || mirror_is_changed(helper, path)))
            return file->operation;
    }
    return NULL;
}

void mirror_list_autostashes(const struct git_side *side, struct strv *ids)
{
    static const char *const names[] = { "rebase-merge/autostash", "rebase-apply/autostash",
                                         "MERGE_AUTOSTASH" };

    ARRAY_FOREACH(name, names) {
        cleanup_free char *value = git_ref_read(&side->files, *name);

        if (*git_id_of(value).text)
            strv_add(ids, value);
    }
}

/* Whether the real one is as it was copied, and code has changed or removed the copy. */
static bool is_superseded(const struct git_helper *helper, const char *path)
{
    cleanup_free char *key = key_for("real", path);
    uint64_t stamp = stamp_get(helper, key);

    return stamp && stamp == tree_stamp(helper->real.files.common, path) &&
           mirror_is_changed(helper, path);
}

static char *aside_path(const char *id, const char *name)
{
    return xasprintf(TAKEN_OVER "/%s/%s", id, path_name(name));
}

static void set_aside(struct git_helper *helper, const char *path)
{
    cleanup_free char *key = key_for("real", path);
    cleanup_free char *aside =
        aside_path(helper->users.runs.len ? helper->users.runs.items[0] : "job", path);

    file_remove(&helper->real, aside);
    file_move(helper, path, aside);
    stamp_set(helper, key, 0);
}

void mirror_expire(const struct git_helper *helper)
{
    cleanup_fd int dir =
        open_beneath(helper->real.files.common, TAKEN_OVER, O_PATH | O_DIRECTORY, 0);
    cleanup_strv struct strv ids = { 0 };
    struct stat st;

    /* Each goes whole, since its files may be far older than the run. */
    list_beneath(dir, "", MAX_NAMES, &ids);
    STRV_FOREACH(id, &ids)
        if (status_beneath(dir, id, &st) == 0 && file_has_expired(helper, &st))
            path_remove_tree(dir, id);
}

/* Once code has gone on with the person's operation, their record of it would repeat its steps. */
static void take_over(struct git_helper *helper)
{
    const char *operation = NULL;

    ARRAY_FOREACH(file, operation_files) {
        cleanup_free char *path = path_join(helper->real.files.own, file->name);
        bool is_stale = is_superseded(helper, path);

        operation = operation ?: is_stale ? file->operation : NULL;
        if (operation || is_stale)
            set_aside(helper, path);
    }
    if (operation)
        helper_warn(helper,
                    "The run has gone on with the user's own %s, so their git no longer can. "
                    "Undoing the run gives it back to them.",
                    operation);
}

/* Whether an undo has moved HEAD or its like, and left nothing unfinished that a message could be
 * for. */
static bool has_ended_operation(const struct git_helper *helper)
{
    PATHMAP_FOREACH(const struct git_change, change, &helper->made.refs)
        if (!after_prefix(pathmap_path(change), "refs/"))
            return !git_refs_are_merging(&helper->real.refs);
    return false;
}

void mirror_give_back(struct git_helper *helper, const char *id)
{
    ARRAY_FOREACH(file, operation_files) {
        cleanup_free char *path = path_join(helper->real.files.own, file->name);
        cleanup_free char *aside = aside_path(id, file->name);

        if (!file_stamp(helper->real.files.common, path))
            file_move(helper, aside, path);
    }
    ARRAY_FOREACH(name, message_files) {
        cleanup_free char *path = path_join(helper->real.files.own, *name);
        cleanup_free char *aside = aside_path(id, *name);

        if (has_ended_operation(helper))
            file_remove(&helper->real, path);
        if (!file_stamp(helper->real.files.common, path))
            file_move(helper, aside, path);
    }
}

/* Gives the real one the text, unless the person has changed it. NULL removes it. */
static void write_back(struct git_helper *helper, const char *path, const struct buf *text)
{
    cleanup_free char *key = key_for("real", path);
    struct replacement replacement = { text, stamp_get(helper, key) };

    if (file_replace(helper, &helper->real, path, &replacement) == 0)
        stamp_set(helper, key, replacement.stamp);
}

static void follow_messages(struct git_helper *helper, bool has_new_head)
{
    ARRAY_FOREACH(name, message_files) {
        cleanup_free char *path = path_join(helper->real.files.own, *name);
        cleanup_buf struct buf text = { 0 };

        int r = read_file_beneath(helper->private.files.common, path, MAX_MESSAGE_BYTES, &text);
        bool goes_back = helper->verb == GITSYNC_SYNC && !has_new_head;

        if (goes_back && r < 0 && is_superseded(helper, path))
            set_aside(helper, path);
        else if (goes_back && mirror_is_changed(helper, path))
            write_back(helper, path, r == 0 ? &text : NULL);
        follow(helper, "", path, has_new_head);
        note_private(helper, path);
    }
}

/* Code's own value could be any commit, and an old one would mislead `git reset ORIG_HEAD`. */
static void follow_origin(struct git_helper *helper)
{
    cleanup_free char *path = git_ref_path(&helper->real.files, "ORIG_HEAD");
    cleanup_buf struct buf text = { 0 };

    buf_printf(&text, "%s\n", helper->first_commit.text);
    if (helper->made.refs.count && *helper->first_commit.text && mirror_is_changed(helper, path))
        write_back(helper, path, &text);
    follow(helper, "", path, false);
    note_private(helper, path);
}

static void follow_operation(struct git_helper *helper, bool has_new_head)
{
    const char *own = helper->real.files.own, *given_up = mirror_operation(helper);

    if (has_new_head && given_up)
        helper_warn(helper,
                    "The %s that was unfinished in the sandbox has been given up, as HEAD has been "
                    "moved from outside it.",
                    given_up);
    if (!has_new_head && (helper->made.refs.count || helper->made.index.count))
        take_over(helper);
    ARRAY_FOREACH(file, operation_files) {
        cleanup_free char *path = path_join(own, file->name);

        follow(helper, own, file->name, has_new_head);
        note_private(helper, path);
    }
}

void mirror_follow_state(struct git_helper *helper, bool has_new_head)
{
    follow_operation(helper, has_new_head);
    follow_messages(helper, has_new_head);
    follow_origin(helper);
    follow(helper, helper->real.files.own, "FETCH_HEAD", false);
    follow(helper, "", "shallow", mirror_is_changed(helper, "shallow"));
    note_private(helper, "shallow");
}

void mirror_follow_frame(struct git_helper *helper)
{
    follow_and_restore(helper, "", "hooks");
    note_private(helper, "hooks");
    follow(helper, "", "info/attributes", false);
    follow_worktrees(helper);
    if (!helper->has_reftable)
        return;

    cleanup_free char *own_table = path_join(helper->real.files.own, "reftable");
    follow(helper, "", "reftable", false);
    follow(helper, "", own_table, false);
    follow(helper, helper->real.files.own, "HEAD", false);
}
