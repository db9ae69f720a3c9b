/* Writes the real refs, under the locks that git takes. `git update-ref` would follow symlinks, and
 * code may have made the repository. */
#include "gitsync/helper.h"

#include <time.h>

#define PACKED "packed-refs"
#define FIXED_DEPTH 2 /* refs/heads and its like stay when they are empty */

static struct git_id tip_of(const char *value)
{
    return git_id_of(git_ref_tip(value));
}

static bool is_expected(const struct git_change *change, const char *present)
{
    return git_values_equal(change->old, ANY_VALUE) ||
           git_values_equal(present, tip_of(change->old).text);
}

static int read_packed(struct git_helper *helper, struct buf *text)
{
    int r = read_file_beneath(helper->real.files.common, PACKED, GIT_MAX_LIST_BYTES, text);

    return r < 0 && r != -ENOENT
               ? fail(&helper->err, -EAGAIN, "cannot read " PACKED ": %s", strerror(-r))
               : 0;
}

static int load_packed(struct git_helper *helper)
{
    uint64_t stamp = file_stamp(helper->real.files.common, PACKED);
    cleanup_buf struct buf text = { 0 };

    if (stamp == helper->packed_stamp)
        return 0;
    git_refs_done(&helper->packed);

    int r = read_packed(helper, &text);
    git_refs_parse_packed(&helper->packed, &text, helper->real.files.id_len);
    helper->packed_stamp = r < 0 ? ANY_STAMP : stamp;
    return r;
}

/* A line is an object's name and a ref's. One that begins with ^ belongs to the line before. */
static bool is_removed(const struct git_helper *helper, const struct pathmap *changes,
                       const char *line)
{
    struct git_id id = git_id_of(line);
    const char *start = line + strlen(id.text) + (*id.text && line[strlen(id.text)] == ' ');
    cleanup_free char *name = xstrndup(start, strcspn(start, "\n"));
    const struct git_change *change = pathmap_find(changes, name);

    if (!change || change->new)
        return false;

    cleanup_free char *loose = git_ref_read(&helper->real.files, name);
    return is_expected(change, loose ?: id.text);
}

int ref_files_unpack(struct git_helper *helper, struct pathmap *changes)
{
    cleanup(file_unlock) struct file_lock lock = { 0 };
    cleanup_buf struct buf text = { 0 }, rest = { 0 };
    bool has_any = false, is_dropped = false;
    int r = 0;

    PATHMAP_FOREACH(const struct git_change, change, changes)
        if (r == 0 && !change->new && (r = load_packed(helper)) == 0)
            has_any |= git_refs_get(&helper->packed, pathmap_path(change)) != NULL;
    if (r < 0 || !has_any ||
        (r = file_lock(helper, &helper->real, PACKED, &lock) ?: read_packed(helper, &text)) < 0)
        return r;
    GIT_FOREACH_LINE(line, text.data) {
        is_dropped = *line == '^' ? is_dropped : is_removed(helper, changes, line);
        if (!is_dropped)
            buf_printf(&rest, "%.*s\n", (int)strcspn(line, "\n"), line);
    }
    return file_replace(helper, &helper->real, PACKED,
                        &(struct replacement){ &rest, ANY_STAMP, .is_locked = true });
}

void ref_files_log(struct git_helper *helper, const char *name, const char *old, const char *new,
                   const char *message)
{
    const struct git_ref_files *files = &helper->real.files;
    struct git_id none = git_id_from((char[GIT_SHA256_LEN]){ 0 }, files->id_len);
    cleanup_free char *path = xasprintf("%slogs/%s", streq(name, "HEAD") ? files->own : "", name);
    cleanup_fd int log = file_open_real(helper, path, O_WRONLY | O_APPEND);

    if (log >= 0)
        dprintf(log, "%s %s " COMMITTER " %lld +0000\t%s\n", old ?: none.text, new ?: none.text,
                (long long)time(NULL), message);
}

static void remove_empty_parents(int root, const char *path, size_t fixed)
{
    cleanup_free char *dir = path_parent(path), *above = path_parent(dir);
    cleanup_fd int parent = open_beneath(root, above, O_PATH | O_DIRECTORY, 0);
    size_t depth = 0;

    for (const char *at = path; (at = strchr(at, '/')); at++)
        depth++;
    if (depth > fixed && unlinkat(parent, path_name(dir), AT_REMOVEDIR) == 0)
        remove_empty_parents(root, dir, fixed);
}

/* A branch may be deleted again after an undo, and the log that is there has its past. */
static int move_log(struct git_helper *helper, const char *from, const char *to)
{
    cleanup_buf struct buf text = { 0 };

    if (!file_stamp(helper->real.files.common, to))
        return file_move(helper, from, to);

    cleanup_fd int fd = file_open_real(helper, to, O_WRONLY | O_APPEND);
    int r = read_file_beneath(helper->real.files.common, from, HELPER_MAX_TEXT_BYTES, &text);
    return r ?: write_all(fd, text.data, text.len);
}

/* The log of a ref that is removed goes to `heir`, if there is one. */
static void update_logs(struct git_helper *helper, const struct git_change *change,
                        const char *heir)
{
    const char *name = pathmap_path(change);
    cleanup_free char *log = path_join("logs", name), *moved = path_join("logs", heir ?: "");

    if (change->new && !after_prefix(name, "refs/tags/") && !after_prefix(name, KEPT_REFS) &&
        !streq(name, GIT_STASH))
        ref_files_log(helper, name, change->old, change->new, helper->message);
    if (change->new &&git_values_equal(git_refs_get(&helper->real.refs, "HEAD"), name))
        ref_files_log(helper, "HEAD", change->old, change->new, helper->message);
    if (change->new)
        return;
    if (heir)
        move_log(helper, log, moved);
    file_remove(&helper->real, log);
    remove_empty_parents(helper->real.files.common, log, FIXED_DEPTH + 1);
}

char *ref_files_stash_log(const char *value, size_t id_len)
{
    struct git_id previous = git_id_from((char[GIT_SHA256_LEN]){ 0 }, id_len);
    struct buf log = { 0 };

    GIT_FOREACH_LINE(line, value) {
        buf_printf(&log, "%s %.*s\n", previous.text, (int)strcspn(line, "\n"), line);
        previous = git_id_of(line);
    }
    return buf_take(&log);
}

static int check_and_write(struct git_helper *helper, const struct git_change *change)
{
    const char *name = pathmap_path(change);
    cleanup_free char *loose = git_ref_read(&helper->real.files, name);

    int r = loose && change->new ? 0 : load_packed(helper);
    const char *packed = git_refs_get(&helper->packed, name);
    if (r < 0 || (!change->new && !loose && !packed))
        return r;
    if (!is_expected(change, loose ?: packed))
        return fail(&helper->err, -ESTALE, MOVED_MEANWHILE);
    if (!change->new &&packed)
        return fail(&helper->err, -EAGAIN, "another git was packing refs");
    if (!loose && !packed && git_refs_clash(&helper->packed, name))
        return fail(&helper->err, -EEXIST, NAME_IN_THE_WAY);
    if (streq(name, GIT_STASH)) {
        cleanup_free char *log = ref_files_stash_log(change->new, helper->real.files.id_len);

        r = file_replace_text(
            helper, &helper->real, GIT_STASH_LOG, log,
            (struct replacement){ .stamp = helper->stash_stamp, .is_locked = true });
    }

    cleanup_free char *text = change->new ? git_ref_text(tip_of(change->new).text) : NULL;
    return r
               ?: file_replace_text(helper, &helper->real, name, text,
                                    (struct replacement){ .stamp = ANY_STAMP, .is_locked = true });
}

int ref_files_write(struct git_helper *helper, const struct git_change *change, const char *heir)
{
    const char *name = pathmap_path(change);
    struct file_lock lock = { 0 };

    /* One that was only packed has gone already, whoever has its lock. */
    int r = change->new || file_stamp(helper->real.files.common, name)
                ? file_lock(helper, &helper->real, name, &lock)
                : 0;
    if ((r = r ?: check_and_write(helper, change)) == 0)
        update_logs(helper, change, heir);
    file_unlock(&lock);
    remove_empty_parents(helper->real.files.common, name, FIXED_DEPTH);
    return r;
}
