/* git inside can neither read a hidden file nor write a protected one. So those that it tracks are
 * left out of a sparse checkout: it then takes them to be unchanged, and switches around them. */
#include "gitsync/helper.h"

#include "base/hash.h"

#define STAMP_DIR "masks"
#define SKIPPED "skipped"
#define SPARSE_SETTINGS                                                                            \
    "[core]\n\tsparseCheckout = true\n\tsparseCheckoutCone = false\n"                              \
    "[sparse]\n\texpectFilesOutsideOfPatterns = true\n"

static void *at_or_above(const struct pathmap *map, const char *path)
{
    return map->count ? pathmap_find(map, path) ?: pathmap_above(map, path) : NULL;
}

bool path_is_guarded(const struct git_helper *helper, const char *path)
{
    return !path_within(path, helper->prefix) || at_or_above(&helper->guards, path);
}

bool masks_cover(const struct git_helper *helper, const char *path)
{
    return !path_within(path, helper->prefix) || at_or_above(&helper->masks, path);
}

bool path_is_protected(const struct git_helper *helper, const char *path, mode_t mode)
{
    const char *own = path_within(path, helper->prefix);

    for (size_t i = 0; own && i < helper->rule_count; i++)
        if (rule_snapshot_names(helper->rules[i], own, mode) ||
            rule_snapshot_encloses(helper->rules[i], own))
            return true;
    return path_is_guarded(helper, path);
}

bool path_is_hidden(const struct git_helper *helper, const char *path)
{
    const char *own = path_within(path, helper->prefix);
    const bool *is_hidden = at_or_above(&helper->guards, path);

    for (size_t i = 0; own && !is_hidden && i < helper->rule_count; i++)
        if (rule_snapshot_hides(helper->rules[i], own))
            return true;
    return is_hidden && *is_hidden;
}

void masks_add(struct git_helper *helper, const char *path)
{
    cleanup_free char *key = path_join(STAMP_DIR, path);

    stamp_set(helper, key, 1);
    pathmap_put(bool, &helper->masks, path);
}

static void add_guards(struct git_helper *helper, enum gitsync_field field)
{
    cleanup_strv struct strv paths = { 0 };

    gitsync_request_list(&helper->request, field, &paths);
    STRV_FOREACH(path, &paths) {
        cleanup_free char *whole = path_join(helper->prefix, path);

        if (!streq(path_name(path), ".git"))
            *pathmap_put(bool, &helper->guards, whole) = field == FIELD_HIDDEN;
    }
}

void masks_load(struct git_helper *helper)
{
    add_guards(helper, FIELD_READ_ONLY);
    add_guards(helper, FIELD_HIDDEN);
    PATHMAP_FOREACH(uint64_t, stamp, &helper->stamps) {
        const char *path = path_within(pathmap_path(stamp), STAMP_DIR);

        if (path && *stamp && path_is_protected(helper, path, S_IFREG))
            pathmap_put(bool, &helper->masks, path);
        else if (path)
            *stamp = 0;
    }
}

/* One stays when a switch leaves its file untracked, or that would stop the switch back. */
bool masks_choose(struct git_helper *helper, const struct git_index *index)
{
    struct git_index_reader reader;
    size_t count = helper->masks.count;

    for (git_index_begin(&reader, index); reader.fields && helper->guards.count;
         git_index_advance(&reader)) {
        const bool *guard = at_or_above(&helper->guards, reader.path);

        if (guard && !pathmap_find(&helper->masks, pathmap_path(guard)))
            masks_add(helper, pathmap_path(guard));
    }
    return helper->masks.count > count;
}

static void add_line(struct buf *text, const char *sign, const char *path, const char *end)
{
    if (strchr(path, '\n'))
        return;
    buf_printf(text, "%s/", sign);
    pattern_add_path(text, path);
    buf_printf(text, "%s\n", end);
}

int masks_note_skipped(struct git_helper *helper)
{
    cleanup_buf struct buf patterns = { 0 };
    struct git_index_reader reader;

    for (git_index_begin(&reader, &helper->real.index); reader.fields && !helper->real_is_sparse;
         git_index_advance(&reader))
        if (git_index_flags(&reader) & GIT_SKIP_WORKTREE)
            add_line(&patterns, "!", reader.path, "");
    return patterns.len || file_stamp(helper->view, SKIPPED)
               ? file_save(helper, SKIPPED, patterns.data, patterns.len)
               : 0;
}

/* `out` and `in` begin a line that leaves a path out, and one that lets it in. */
static void add_outside(struct buf *text, const char *dir, const char *out, const char *in)
{
    cleanup_free char *parent = path_parent(dir);

    if (!*dir)
        return;
    add_outside(text, parent, out, in);
    add_line(text, out, parent, *parent ? "/*" : "*");
    add_line(text, in, dir, "");
}

static void add_real_file(const struct git_helper *helper, const char *path, struct buf *text)
{
    read_file_beneath(helper->real.files.common, path, HELPER_MAX_TEXT_BYTES, text);
    buf_add_str(text, text->len && !ends_with(text->data, "\n") ? "\n" : "");
}

/* What code has added to one of these stays until the text changes. */
static int put_if_new(struct git_helper *helper, const char *path, const char *text)
{
    cleanup_free char *key = path_join("written", path);
    uint64_t stamp = hash_text(text ?: "");

    if (stamp_get(helper, key) == stamp &&
        (!text || file_stamp(helper->private.files.common, path)))
        return 0;

    int r = file_put(helper, path, text);
    stamp_set(helper, key, r < 0 ? 0 : stamp);
    return r;
}

int masks_write(struct git_helper *helper)
{
    cleanup_free char *list = git_ref_path(&helper->real.files, "info/sparse-checkout");
    cleanup_buf struct buf excluded = { 0 }, patterns = { 0 };
    bool has_masks = helper->masks.count || *helper->prefix;

    add_real_file(helper, "info/exclude", &excluded);
    add_outside(&excluded, helper->prefix, "", "!");
    if (helper->real_is_sparse)
        add_real_file(helper, list, &patterns);
    else if (has_masks)
        buf_add_str(&patterns, "/*\n");
    if (!helper->real_is_sparse)
        add_outside(&patterns, helper->prefix, "!", "");
    if (has_masks)
        read_file(helper->view, SKIPPED, HELPER_MAX_TEXT_BYTES, &patterns);

    /* `git add -A` would take a hidden file for an empty one, and `git stash -u` would stop halfway
     * at any that it cannot remove. */
    PATHMAP_FOREACH(bool, guard, &helper->guards)
        add_line(&excluded, "", pathmap_path(guard), "");
    PATHMAP_FOREACH(bool, mask, &helper->masks) {
        add_line(&excluded, "", pathmap_path(mask), "");
        add_line(&patterns, "!", pathmap_path(mask), "");
        add_line(&patterns, "!", pathmap_path(mask), "/**");
    }
    return put_if_new(helper, "info/exclude", buf_str(&excluded))
               ?: put_if_new(helper, list, patterns.data)
               ?: file_put(helper, MASKS_CONFIG, has_masks ? SPARSE_SETTINGS : NULL);
}
