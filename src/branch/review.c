#include "branch/review.h"

#include "base/fd.h"
#include "base/path.h"

#define REVIEWED "reviewed"
#define MAX_REVIEWED_BYTES (256 * MIB)

/* Stands for what was shown of a branch that the model has discarded since. */
static char *marker_of(const struct branch_job *job)
{
    return xasprintf("%s/%s." REVIEWED, job->branches_dir, job->request.name);
}

void review_add(struct buf *shown, const struct branch_dir *dir, const struct edit *edit,
                const struct buf *bytes)
{
    struct content content = { 0 };

    if (bytes)
        content.oid = oid_of(buf_str(bytes), bytes->len);
    else if (is_file_or_link(edit->mode))
        content_beneath(dir->files, edit->path, NULL, &content);
    buf_printf(shown, "%o %s %s", edit->mode, oid_text(&content.oid).text, edit->path);
    buf_add_char(shown, '\0');
}

static void add_git(struct buf *shown, const struct branch_job *job)
{
    if (job->git_changes.len)
        buf_printf(shown, "0 %s .git%c", job->git_changes.items[job->git_changes.len - 1], '\0');
}

/* Appends the lines that were saved for paths within the job's, or for all the others. */
static int add_saved(const struct branch_job *job, bool is_within, struct buf *out)
{
    cleanup_buf struct buf saved = { 0 };

    int r = read_file(job->dir.fd, REVIEWED, MAX_REVIEWED_BYTES, &saved);
    for (const char *line = saved.data; line < saved.data + saved.len; line += strlen(line) + 1) {
        const char *id = strchr(line, ' '), *path = id ? strchr(id + 1, ' ') : NULL;

        if (is_within == (!path || path_within(path + 1, job->only)))
            buf_add(out, line, strlen(line) + 1);
    }
    return r;
}

int review_save(struct branch_job *job, const struct buf *shown, struct error *err)
{
    cleanup_buf struct buf all = { 0 };

    add_saved(job, false, &all);
    buf_add(&all, buf_str(shown), shown->len);
    add_git(&all, job);
    return branch_dir_save(&job->dir, REVIEWED, all.data, all.len, err);
}

void review_forget(struct branch_job *job)
{
    struct error ignored;

    if (faccessat(job->dir.fd, REVIEWED, F_OK, 0) == 0)
        review_save(job, &(struct buf){ 0 }, &ignored);
}

int review_end(const struct branch_job *job, struct error *err)
{
    cleanup_free char *marker = marker_of(job);

    if (job->request.by_person || job->request.verb == BRANCH_APPLY)
        unlink(marker);
    else if (renameat(job->dir.fd, REVIEWED, AT_FDCWD, marker) < 0 && errno != ENOENT)
        return fail_errno(err, "cannot create %s", marker);
    return 0;
}

int review_check(const struct branch_job *job, struct error *err)
{
    cleanup_free char *marker = marker_of(job);
    const struct edits *edits = &job->proposal.edits;
    cleanup_buf struct buf saved = { 0 }, now = { 0 };
    cleanup_pathmap struct pathmap lines = { 0 };

    if (!job->request.by_person ||
        (add_saved(job, true, &saved) == -ENOENT && access(marker, F_OK) < 0))
        return 0;
    for (const char *line = saved.data; line < saved.data + saved.len; line += strlen(line) + 1)
        pathmap_put(bool, &lines, line);

    add_git(&now, job);

    bool is_same =
        lines.count == edits->count + (now.len > 0) && (!now.len || pathmap_find(&lines, now.data));
    for (size_t i = 0; is_same && i < edits->count; i++) {
        buf_set_len(&now, 0);
        review_add(&now, &job->dir, &edits->items[i], NULL);
        is_same = pathmap_find(&lines, now.data);
    }
    if (is_same)
        return 0;
    return fail(
        err, -ESTALE,
        "the branch %1$s has changed since you read its diff. Read `codecell branch diff %1$s` "
        "again, and then apply it",
        job->request.name);
}
