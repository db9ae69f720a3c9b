/* The protected files that a switch or a merge should have written, and could not. */
#include "gitsync/helper.h"

bool working_file_is(const struct git_helper *helper, const char *path, const char *id,
                     unsigned mode)
{
    cleanup_buf struct buf bytes = { 0 };
    struct stat st;

    if (status_beneath(helper->top, path, &st) < 0 || !st.st_mode || !mode)
        return !st.st_mode && !mode;
    return (st.st_mode & S_IFMT) == (mode & S_IFMT) &&
           (S_ISLNK(mode) || st.st_mode & S_IXUSR || !(mode & S_IXUSR)) &&
           read_bytes_beneath(helper->top, path, mode, HELPER_MAX_TEXT_BYTES, &bytes) == 0 &&
           streq(git_blob_id(buf_str(&bytes), bytes.len, helper->real.files.id_len).text, id);
}

static void restage(struct git_helper *helper, maybe_unused struct pathmap *data, const char *path,
                    const char *id, unsigned mode)
{
    cleanup_buf struct buf value = { 0 };

    if (!path_is_protected(helper, path, mode) || path_is_guarded(helper, path) ||
        pathmap_find(&helper->wanted.index, path))
        return;
    git_index_line_add(&value, &(struct git_index_line){ git_id_of(id), mode });
    if (git_index_value_is_sound(path, value.data))
        git_changes_put(&helper->wanted.index, path, NULL, value.data);
}

int stale_restage(struct git_helper *helper)
{
    const char *head = git_refs_resolve(&helper->private.refs, "HEAD");
    const char *first = helper->first_commit.text;

    if (!helper->head_has_passed || !head || !*first || streq(head, first))
        return 0;

    int r = plumbing_visit_changes(
        helper, GIT_ARGS("diff-tree", "-r", "-z", "--raw", "--diff-filter=A", first, head), NULL,
        restage, NULL);
    return r == -EAGAIN ? r : 0;
}

static bool has_version(const struct git_helper *helper, const char *path, const char *value)
{
    struct git_index_line line = git_index_line_parse(value ?: "");

    /* What git has written at a path without a guard is about to be quarantined. */
    return path_is_guarded(helper, path) ? working_file_is(helper, path, line.id.text, line.mode)
                                         : !value;
}

void stale_note(struct git_helper *helper)
{
    cleanup_mentions struct mentions stale = { 0 };
    bool are_edited = false;

    PATHMAP_FOREACH(const struct git_change, change, &helper->wanted.index) {
        const char *path = pathmap_path(change);

        if (!path_is_protected(helper, path,
                               git_index_line_parse(change->new ?: "").mode ?: S_IFREG))
            continue;
        if (change->new && !path_is_guarded(helper, path))
            masks_add(helper, path);
        helper->has_new_masks = true;
        if ((path_is_guarded(helper, path) && path_is_hidden(helper, path)) ||
            !has_version(helper, path, change->new)) {
            mention(&stale, path, NULL);
            are_edited |= !has_version(helper, path, change->old);
        }
    }
    if (stale.count)
        helper_warn(helper,
                    "git could not update these files, as code may not write them: %s. Until the "
                    "run's move is taken back, the user's `git status` may list them. %s",
                    mentions_text(&stale),
                    are_edited
                        ? "They hold edits of the user's own, which must not be discarded."
                        : "They hold no edits, so the user can update them with `git restore`, "
                          "or remove those that are now untracked.");
}
