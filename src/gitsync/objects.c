/* New objects go by way of a directory of ours, which has none of the files by which git could be
 * sent elsewhere or be given an index: only loose objects, and packs that git has indexed anew. A
 * pack is made from that, and git reads it into another as it would one from a stranger. What has
 * passed is copied from there. */
#include "gitsync/helper.h"

#include <endian.h>

#define INCOMING "incoming"
#define CHECKED "checked" /* all views share it, so that any finishes a copy that was cut short */
#define OUTGOING_PACK "outgoing.pack"
#define INCOMING_SHALLOW "incoming-shallow"
#define MAX_LOOSE 1000000
#define MAX_PACKS 1000
#define LEAST_PACKED 100 /* objects, as for a fetch */

/* Old tools wrote these into many public histories, and they harm nothing. */
#define STRICT                                                                                     \
    "--strict=zeroPaddedFilemode=ignore,zeroPaddedDate=ignore,badTimezone=ignore,"                 \
    "badEmail=ignore,missingEmail=ignore,badName=ignore,missingSpaceBeforeDate=ignore,"            \
    "missingSpaceBeforeEmail=ignore,missingNameBeforeEmail=ignore"

struct import {
    struct git_batch batch;
    struct strv loose; /* the names of code's */
    bool has_packs;
    struct strv checked_env, incoming_env;
    struct buf known; /* for pack-objects: history that the real repository has */
    struct error *why;
};

static bool is_hex(const char *text, size_t len)
{
    return strlen(text) == len && strspn(text, HEX_DIGITS) == len;
}

static char *loose_path(const char *dir, const char *id)
{
    return xasprintf("%s/%.2s/%s", dir, id, id + 2);
}

static int link_loose(struct git_helper *helper, const char *id)
{
    cleanup_free char *from = loose_path("objects", id), *to = loose_path(INCOMING, id);
    cleanup_free char *dir = path_parent(to);
    cleanup_fd int file = open_regular_beneath(helper->private.files.common, from);

    /* What is missing is found out later, if it is needed. */
    if (file < 0)
        return 0;
    close(file_open_dir(helper->view, dir));
    if (linkat(AT_FDCWD, fd_path(file).text, helper->view, to, AT_SYMLINK_FOLLOW) < 0 &&
        errno != ENOENT)
        return plumbing_judge(helper, fail_errno(&helper->err, "cannot link to a new object"));
    return 0;
}

static void unlink_loose(struct git_helper *helper)
{
    cleanup_fd int incoming = open_beneath(helper->view, INCOMING, O_PATH, 0);
    cleanup_strv struct strv dirs = { 0 };

    list_beneath(incoming, "", SIZE_MAX, &dirs);
    STRV_FOREACH(dir, &dirs)
        if (is_hex(dir, 2))
            path_remove_tree(incoming, dir);
}

static void list_loose(struct git_helper *helper, struct strv *ids)
{
    int private = helper->private.files.common;
    cleanup_strv struct strv dirs = { 0 };

    list_beneath(private, "objects", MAX_LOOSE, &dirs);
    STRV_FOREACH(dir, &dirs) {
        cleanup_free char *path = path_join("objects", dir);
        cleanup_strv struct strv names = { 0 };

        if (is_hex(dir, 2) && ids->len < MAX_LOOSE)
            list_beneath(private, path, MAX_LOOSE, &names);
        STRV_FOREACH(name, &names)
            if (is_hex(name, 2 * helper->real.files.id_len - 2))
                strv_addf(ids, "%s%s", dir, name);
    }
}

static int run_with(struct import *import, const struct strv *env, const char *const *args,
                    int input, int output)
{
    struct git_helper *helper = import->batch.helper;
    struct repository git = helper->git;

    git.env = (const char *const *)env->items;
    return plumbing_judge(helper, git_run_on_files(&git, args, input, output, &helper->err));
}

/* A pack stays indexed for as long as code has it. */
static int index_packs(struct import *import)
{
    struct git_helper *helper = import->batch.helper;
    cleanup_strv struct strv names = { 0 }, indexed = { 0 };
    cleanup_fd int sink = memfd_with("output", "", 0);
    int private = helper->private.files.common, r = 0;

    list_beneath(private, "objects/pack", MAX_PACKS, &names);
    list_beneath(helper->view, INCOMING "/pack", SIZE_MAX, &indexed);
    STRV_FOREACH(name, &indexed) {
        cleanup_free char *path = path_join(INCOMING "/pack", name);
        cleanup_free char *pack = xasprintf("%.*s.pack", (int)strcspn(name, "."), name);

        if (!strv_contains(&names, pack))
            unlinkat(helper->view, path, 0);
    }
    STRV_FOREACH(name, &names) {
        size_t stem = strspn(name, ALPHANUMERIC "-");
        cleanup_free char *from = path_join("objects/pack", name);
        cleanup_free char *to = xasprintf("%s/" INCOMING "/pack/%s", helper->view_path, name);
        cleanup_free char *index = xasprintf("%.*s.idx", (int)stem, name);

        if (!stem || !streq(name + stem, ".pack") || r == -EAGAIN)
            continue;
        import->has_packs = true;

        cleanup_fd int pack = open_regular_beneath(private, from);
        if (pack >= 0 && !strv_contains(&indexed, index)) {
            unlink(to);
            r = run_with(import, &import->incoming_env, GIT_ARGS("index-pack", "--stdin", to), pack,
                         sink);
        }
    }
    return r == -EAGAIN ? r : 0;
}

static int attempt(struct git_batch *batch, char *const *ids, size_t count)
{
    struct import *import = container_of(batch, struct import, batch);
    struct git_helper *helper = import->batch.helper;
    bool is_bulk = import->has_packs || import->loose.len >= LEAST_PACKED;
    cleanup_buf struct buf revisions = { 0 };
    uint32_t header[3];

    for (size_t i = 0; i < count; i++)
        buf_printf(&revisions, "%s\n", ids[i]);
    buf_add_str(&revisions, buf_str(&import->known));

    cleanup_fd int input = memfd_with("revisions", revisions.data, revisions.len);
    cleanup_fd int pack =
        openat(helper->view, OUTGOING_PACK, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (pack < 0)
        return plumbing_judge(helper, fail_errno(&helper->err, "cannot write a pack"));
    unlinkat(helper->view, OUTGOING_PACK, 0);

    int r =
        run_with(import, &import->incoming_env,
                 GIT_ARGS("pack-objects", "--revs", "--local", "--stdout", "-q", "--window=0",
                          "--delta-base-offset", is_bulk ? "--compression=1" : "--compression=0"),
                 input, pack);
    if (r < 0 || pread(pack, header, sizeof header, 0) != sizeof header || header[2] == 0)
        return r;
    lseek(pack, 0, SEEK_SET);
    return run_with(import, &import->checked_env,
                    be32toh(header[2]) < LEAST_PACKED ? GIT_ARGS("unpack-objects", "-q", (STRICT))
                                                      : GIT_ARGS("index-pack", "--stdin", (STRICT)),
                    pack, input);
}

static int copy_object(int to, void *data)
{
    int from = *(int *)data;
    struct stat st;

    if (fstat(to, &st) == 0)
        fchmod(to, st.st_mode & (S_IRUSR | S_IRGRP | S_IROTH));
    return copy_bytes(from, to, UINT64_MAX);
}

/* As git does for a pack. */
static int copy_and_sync(int to, void *data)
{
    return copy_object(to, data) ?: fsync(to) < 0 ? -errno : 0;
}

/* git finds a pack by its index, so that comes last. */
static int copy_checked(struct git_helper *helper, int checked, const char *dir)
{
    cleanup_strv struct strv names = { 0 };
    int r = 0;

    list_beneath(checked, dir, SIZE_MAX, &names);
    for (size_t i = 0; r == 0 && i < 2 * names.len; i++) {
        const char *name = names.items[i % names.len];
        cleanup_free char *from = path_join(dir, name), *to = path_join("objects", from);

        if (after_prefix(name, "tmp_") || ends_with(name, ".idx") != (i >= names.len))
            continue;

        cleanup_fd int file = open_regular_beneath(checked, from);
        r = file_add(helper, to, streq(dir, "pack") ? copy_and_sync : copy_object, &file);
    }
    return r;
}

/* Until this has succeeded, a commit in the real repository may lack what it needs. */
static int take_checked(struct git_helper *helper)
{
    cleanup_fd int checked = open_beneath(helper->state, CHECKED, O_PATH | O_DIRECTORY, 0);
    cleanup_strv struct strv dirs = { 0 };

    list_beneath(checked, "", SIZE_MAX, &dirs);
    STRV_FOREACH(dir, &dirs)
        if (copy_checked(helper, checked, dir) < 0)
            return -EAGAIN;
    path_remove_tree(helper->state, CHECKED);
    return 0;
}

static void note_refusal(struct git_batch *batch, maybe_unused const char *id, const char *why)
{
    fail(container_of(batch, struct import, batch)->why, 0, "%s", why);
}

static void add_ids(struct strv *ids, const char *value)
{
    GIT_FOREACH_LINE(line, value)
        if (*git_id_of(line).text)
            strv_add(ids, git_id_of(line).text);
}

static void list_needs(const struct git_helper *helper, struct strv *needed, struct strv *olds)
{
    add_ids(olds, git_refs_resolve(&helper->real.refs, "HEAD"));
    PATHMAP_FOREACH(const struct git_change, change, &helper->wanted.refs) {
        add_ids(needed, change->new);
        add_ids(olds, change->old);
    }
    PATHMAP_FOREACH(const struct git_change, change, &helper->wanted.index)
        GIT_FOREACH_LINE(line, change->new)
            if (git_index_line_parse(line).mode != GIT_MODE_LINK)
                strv_add(needed, git_id_of(line).text);
    strv_sort(needed);
    strv_sort(olds);
}

static int gather(struct import *import, bool has_own_shallow)
{
    struct git_helper *helper = import->batch.helper;
    int r = 0;

    strv_add_array(&import->checked_env, helper->git.env);
    if (has_own_shallow)
        strv_addf(&import->checked_env, "GIT_SHALLOW_FILE=%s/" INCOMING_SHALLOW, helper->view_path);
    strv_add(&import->checked_env, helper->alternates);
    strv_add_all(&import->incoming_env, &import->checked_env);
    strv_addf(&import->incoming_env, "GIT_OBJECT_DIRECTORY=%s/" INCOMING, helper->view_path);
    strv_addf(&import->checked_env, "GIT_OBJECT_DIRECTORY=%s/" CHECKED,
              helper_field(helper, FIELD_STATE));

    unlink_loose(helper);
    close(file_open_dir(helper->view, INCOMING "/pack"));
    close(file_open_dir(helper->state, CHECKED "/pack"));
    for (size_t i = 0; r == 0 && i < import->loose.len; i++)
        r = link_loose(helper, import->loose.items[i]);
    return r ?: index_packs(import);
}

/* git inside finds them in the real repository from now on. */
static void remove_imported(struct import *import)
{
    struct git_helper *helper = import->batch.helper;
    cleanup_fd int objects = open_beneath(helper->private.files.common, "objects", O_PATH, 0);

    unlink_loose(helper);
    STRV_FOREACH(id, &import->loose) {
        cleanup_free char *path = loose_path("objects", id), *dir = xstrndup(id, 2);

        if (plumbing_type(helper, id)) {
            file_remove(&helper->private, path);
            unlinkat(objects, dir, AT_REMOVEDIR);
        }
    }
}

static int bring_across(struct import *import, struct strv *needed)
{
    struct git_helper *helper = import->batch.helper;
    cleanup_strv struct strv olds = { 0 }, missing = { 0 }, boundaries = { 0 };

    int r = shallow_prepare(helper, INCOMING_SHALLOW, &boundaries, needed);
    list_needs(helper, needed, &olds);
    strv_add_all(&missing, needed);
    strv_add_all(&missing, &olds);
    r = r ?: plumbing_look_up(helper, &missing);
    strv_done(&missing);
    STRV_FOREACH(id, needed)
        if (!plumbing_type(helper, id))
            strv_add(&missing, id);
    /* Past a boundary that has gone, the history of these is not all there. */
    STRV_FOREACH(id, &olds)
        if (!boundaries.len && plumbing_type(helper, id) == 'c')
            buf_printf(&import->known, "^%s\n", id);

    if (r == 0 && missing.len) {
        list_loose(helper, &import->loose);
        r = gather(import, boundaries.len) ?: batch_run(&import->batch, missing.items, missing.len);
        strv_add_all(&missing, &import->loose);
    }
    /* Whatever has failed: commits that have come without their parents need their boundary. */
    return take_checked(helper) ?: shallow_carry(helper, &boundaries) ?: r ?: plumbing_look_up(helper, &missing);
}

int objects_import(struct git_helper *helper, const struct strv *more, struct error *why)
{
    struct import import = { { helper, attempt, note_refusal }, .why = why };
    cleanup_strv struct strv needed = { 0 };

    fail(why, 0, "it is missing, or of the wrong type");
    strv_add_all(&needed, more);

    int r = take_checked(helper) ?: lfs_import(helper) ?: bring_across(&import, &needed);
    remove_imported(&import);
    strv_done(&import.loose);
    strv_done(&import.checked_env);
    strv_done(&import.incoming_env);
    buf_done(&import.known);
    return r;
}
