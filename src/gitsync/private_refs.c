/* The private refs are kept packed, so that those which code moves are the only loose ones. */
#include "gitsync/helper.h"

#define MAX_LOGS 200

static bool is_packable(const struct git_change *change)
{
    return change->new &&git_ref_is_packable(
        &(struct git_ref){ pathmap_path(change), change->new });
}

static int write_packed(struct git_helper *helper, const struct pathmap *changes)
{
    const struct git_ref_files *files = &helper->private.files;
    uint64_t stamp = file_stamp(files->common, "packed-refs");
    cleanup_git_refs struct git_refs packed = { 0 };
    cleanup_buf struct buf text = { 0 };

    read_file_beneath(files->common, "packed-refs", GIT_MAX_LIST_BYTES, &text);
    git_refs_parse_packed(&packed, &text, files->id_len);
    PATHMAP_FOREACH(const struct git_change, change, changes)
        git_refs_set(&packed, pathmap_path(change), is_packable(change) ? change->new : NULL);
    git_refs_sort(&packed);

    buf_add_str(&text, "# pack-refs with: sorted \n");
    for (size_t i = 0; i < packed.count; i++)
        buf_printf(&text, "%s %s\n", packed.items[i].value, packed.items[i].name);
    return file_replace(helper, &helper->private, "packed-refs",
                        &(struct replacement){ &text, stamp });
}

static int write_loose(struct git_helper *helper, const struct git_change *change)
{
    const struct git_ref_files *files = &helper->private.files;
    const char *name = pathmap_path(change);
    bool is_stash = streq(name, GIT_STASH), has_file = change->new && !is_packable(change);
    cleanup_free char *path = git_ref_path(files, name);
    uint64_t stamp = file_stamp(files->common, path);

    if (!stamp && !has_file)
        return 0;

    cleanup_free char *present = git_ref_read(files, name);
    if (present && !git_values_equal(present, change->old) &&
        !(is_stash && streq(present, git_id_of(git_ref_tip(change->old)).text)))
        return fail(&helper->err, -EAGAIN, "code was moving a ref");
    /* A directory of other refs. */
    if (!present && !has_file)
        return 0;

    cleanup_free char *text =
        has_file ? git_ref_text(is_stash ? git_id_of(git_ref_tip(change->new)).text : change->new)
                 : NULL;
    return file_replace_text(helper, &helper->private, path, text,
                             (struct replacement){ .stamp = stamp });
}

static void copy_log(struct git_helper *helper, const char *name)
{
    cleanup_free char *log = path_join("logs", name);
    cleanup_free char *path = path_join(streq(name, "HEAD") ? helper->real.files.own : "", log);

    mirror_copy(helper, path);
}

int private_refs_follow(struct git_helper *helper, const struct pathmap *changes)
{
    const char *head = git_refs_get(&helper->real.refs, "HEAD") ?: "HEAD";
    size_t logs = 0;

    if (!changes->count)
        return 0;

    int r = write_packed(helper, changes);
    PATHMAP_FOREACH(const struct git_change, change, changes) {
        const char *name = pathmap_path(change);

        r = r ?: write_loose(helper, change);
        if (r < 0)
            return r;
        if (streq(name, GIT_STASH)) {
            cleanup_free char *log = ref_files_stash_log(change->new, helper->real.files.id_len);

            r = file_put(helper, GIT_STASH_LOG, change->new ? log : NULL);
        } else if (after_prefix(name, "refs/") && (logs++ < MAX_LOGS || streq(name, head))) {
            copy_log(helper, name);
        }
    }
    if (pathmap_find(changes, "HEAD") || pathmap_find(changes, head))
        copy_log(helper, "HEAD");
    return r;
}
