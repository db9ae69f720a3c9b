/* git, reading the real repository. */
#include "gitsync/helper.h"

#include <sys/mman.h>

#define MAX_OUTPUT_BYTES (256 * MIB)
#define MAX_FAILURES 32 /* in one batch, past which the rest of a failing half is refused */

int plumbing_run(struct git_helper *helper, const char *const *args, const struct buf *input,
                 struct buf *out)
{
    cleanup_fd int from = memfd_with("input", input ? input->data : "", input ? input->len : 0);
    cleanup_fd int to = memfd_create("output", MFD_CLOEXEC | MFD_ALLOW_SEALING);

    /* It is memory, and a few small trees can hold any number of paths. */
    if (ftruncate(to, MAX_OUTPUT_BYTES) < 0 || fcntl(to, F_ADD_SEALS, F_SEAL_GROW) < 0)
        return fail(&helper->err, -EAGAIN, "cannot start git: %s", strerror(errno));

    int r = git_run_on_files(&helper->git, args, from, to, &helper->err);
    if (r == 0 && out &&
        (ftruncate(to, lseek(to, 0, SEEK_CUR)) < 0 || lseek(to, 0, SEEK_SET) < 0 ||
         read_all(to, MAX_OUTPUT_BYTES, out) < 0))
        return fail(&helper->err, -EIO, "cannot read what git %s printed", args[0]);
    return plumbing_judge(helper, r);
}

int plumbing_judge(const struct git_helper *helper, int r)
{
    static const int passing[] = { EEXIST, ENOSPC, EDQUOT, EACCES, EROFS, EAGAIN };

    ARRAY_FOREACH(error, passing)
        if (r < 0 && strstr(helper->err.text, strerror(*error)))
            return -EAGAIN;
    return r < 0 && strstr(helper->err.text, "insufficient permission") ? -EAGAIN : r;
}

int batch_run(struct git_batch *batch, char *const *items, size_t count)
{
    int r = count ? batch->attempt(batch, items, count) : 0;

    if (r == 0 || r == -EAGAIN)
        return r;
    if (count > 1 && ++batch->failures < MAX_FAILURES)
        return batch_run(batch, items, count / 2)
                   ?: batch_run(batch, items + count / 2, count - count / 2);
    for (size_t i = 0; i < count; i++)
        batch->refuse(batch, items[i], batch->helper->err.text);
    return 0;
}

int plumbing_look_up(struct git_helper *helper, const struct strv *ids)
{
    cleanup_buf struct buf questions = { 0 }, answers = { 0 };

    STRV_FOREACH(id, ids)
        if (!plumbing_type(helper, id))
            buf_printf(&questions, "%s\n", id);
    if (!questions.len)
        return 0;

    int r = plumbing_run(helper, GIT_ARGS("cat-file", "--batch-check", "--buffer"), &questions,
                         &answers);
    GIT_FOREACH_LINE(line, answers.data) {
        struct git_id id = git_id_of(line);
        const char *type = line + strlen(id.text);
        const char *size = strpbrk(type + 1, " \n");

        if (size && *size == ' ')
            *pathmap_put(struct git_object, &helper->objects, id.text) =
                (struct git_object){ type[1], strtoll(size, NULL, 10) };
    }
    return r;
}

char plumbing_type(const struct git_helper *helper, const char *line)
{
    const struct git_object *object = pathmap_find(&helper->objects, git_id_of(line).text);

    return object ? object->type : '\0';
}

/* Each change is ":MODE MODE ID ID STATUS" and a path, with one more colon, mode and name for each
 * further parent. */
int plumbing_visit_changes(struct git_helper *helper, const char *const *command,
                           const struct buf *input, version_fn *visit, struct pathmap *data)
{
    cleanup_buf struct buf changes = { 0 };

    int r = plumbing_run(helper, command, input, &changes);
    for (const char *at = changes.data, *path; r == 0 && at < changes.data + changes.len;
         at = path + strlen(path) + 1) {
        cleanup_strv struct strv words = { 0 };
        size_t parents = strspn(at, ":");

        path = at + strlen(at) + 1;
        strv_split(&words, at + parents, " ");
        if (!parents || words.len != 2 * parents + 3 || path >= changes.data + changes.len)
            return fail(&helper->err, -EINVAL, "git diff-tree printed what it should not");

        unsigned mode = strtoul(words.items[parents], NULL, 8);
        visit(helper, data, path, words.items[mode ? 2 * parents + 1 : parents + 1], mode);
    }
    return r;
}
