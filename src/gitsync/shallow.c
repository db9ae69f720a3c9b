/* The commits at which a shallow history ends. git prunes what lies behind one, so a boundary goes
 * by what the real repository has, and not by what code says. */
#include "gitsync/helper.h"

#define MAX_BYTES (4 * MIB)

/* Those that came to a branch from code. What lies behind one has not been vetted, and would pass
 * for the person's history. */
#define FIXED GITSYNC_OWN_DIR "/shallow"

static void read_list(const struct git_side *side, const char *path, struct pathmap *ids)
{
    cleanup_buf struct buf text = { 0 };

    read_file_beneath(side->files.common, path, MAX_BYTES, &text);
    GIT_FOREACH_LINE(line, text.data)
        if (strlen(git_id_of(line).text) == 2 * side->files.id_len)
            pathmap_put(bool, ids, git_id_of(line).text);
}

static void write_list(const struct pathmap *ids, struct buf *text)
{
    PATHMAP_FOREACH(bool, id, ids)
        buf_printf(text, "%s\n", pathmap_path(id));
}

static void add_difference(const struct pathmap *a, const struct pathmap *b, struct strv *ids)
{
    PATHMAP_FOREACH(bool, id, a)
        if (!pathmap_find(b, pathmap_path(id)))
            strv_add(ids, pathmap_path(id));
}

/* For each that the real repository has, adds each of its parents, and itself to `children`. */
static int list_parents(struct git_helper *helper, const struct strv *ids, struct strv *parents,
                        struct strv *children)
{
    cleanup_buf struct buf questions = { 0 }, answers = { 0 };

    STRV_FOREACH(id, ids)
        buf_printf(&questions, "%s\n", id);

    int r = plumbing_run(helper, GIT_ARGS("cat-file", "--batch"), &questions, &answers);
    for (const char *at = answers.data, *end = at + answers.len; at && at < end;) {
        const char *type = at + strlen(git_id_of(at).text), *body = git_next_line(at);
        const char *size = strpbrk(type + 1, " \n");

        for (const char *line = after_prefix(type, " commit") ? git_next_line(body) : NULL;
             line && after_prefix(line, "parent "); line = git_next_line(line)) {
            strv_add(parents, git_id_of(line + strlen("parent ")).text);
            strv_add(children, git_id_of(at).text);
        }
        at = size && *size == ' ' ? body + strtoull(size, NULL, 10) + 1 : body;
    }
    return r;
}

int shallow_prepare(struct git_helper *helper, const char *name, struct strv *changed,
                    struct strv *parents)
{
    cleanup_pathmap struct pathmap real = { 0 }, private = { 0 };
    cleanup_strv struct strv children = { 0 };
    cleanup_buf struct buf text = { 0 };

    if (!mirror_is_changed(helper, "shallow"))
        return 0;
    read_list(&helper->real, "shallow", &real);
    read_list(&helper->private, "shallow", &private);
    add_difference(&real, &private, changed);

    int r = list_parents(helper, changed, parents, &children);
    add_difference(&private, &real, changed);
    write_list(&private, &text);
    return r ?: file_save(helper, name, text.data, text.len);
}

int shallow_carry(struct git_helper *helper, const struct strv *changed)
{
    cleanup_strv struct strv parents = { 0 }, children = { 0 };
    cleanup_pathmap struct pathmap ids = { 0 }, fixed = { 0 };
    cleanup_mentions struct mentions kept = { 0 };
    cleanup_buf struct buf text = { 0 };

    if (!changed->len)
        return 0;

    uint64_t stamp = file_stamp(helper->real.files.common, "shallow");
    int r =
        list_parents(helper, changed, &parents, &children) ?: plumbing_look_up(helper, &parents);
    read_list(&helper->real, "shallow", &ids);
    read_list(&helper->real, FIXED, &fixed);
    STRV_FOREACH(id, changed) {
        if (pathmap_find(&fixed, id) && pathmap_find(&ids, id))
            mention(&kept, id, NULL);
        else
            pathmap_remove(&ids, pathmap_put(bool, &ids, id));
    }
    if (kept.count)
        helper_warn(helper,
                    "The history still ends at these commits. They came to a branch from "
                    "the sandbox, so only the user can deepen it there: %s.",
                    mentions_text(&kept));
    for (size_t i = 0; i < parents.len; i++)
        if (!plumbing_type(helper, parents.items[i]))
            pathmap_put(bool, &ids, children.items[i]);
    write_list(&ids, &text);
    return r
               ?: file_replace(helper, &helper->real, "shallow",
                               &(struct replacement){ text.len ? &text : NULL, stamp });
}

int shallow_fix(struct git_helper *helper, const struct buf *commits)
{
    cleanup_pathmap struct pathmap ids = { 0 }, fixed = { 0 };
    cleanup_buf struct buf text = { 0 };
    uint64_t stamp = file_stamp(helper->real.files.common, FIXED);

    read_list(&helper->real, "shallow", &ids);
    read_list(&helper->real, FIXED, &fixed);

    size_t count = fixed.count;
    GIT_FOREACH_LINE(line, commits->data)
        if (pathmap_find(&ids, git_id_of(line).text))
            pathmap_put(bool, &fixed, git_id_of(line).text);
    write_list(&fixed, &text);
    if (text.len > MAX_BYTES)
        return fail(&helper->err, -E2BIG, "they have too many shallow commits");
    return fixed.count > count
               ? file_replace(helper, &helper->real, FIXED, &(struct replacement){ &text, stamp })
               : 0;
}
