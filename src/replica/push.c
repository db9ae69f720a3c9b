#include "replica/transfer.h"

#include "base/beneath.h"
#include "base/clock.h"
#include "base/mentions.h"
#include "base/path.h"
#include "base/utf8.h"

static const char *within_workspace(const struct transfer *transfer, const char *path)
{
    return transfer->workspace.path ? path_within(path, transfer->workspace.path) : NULL;
}

const char *transfer_shown_path(const struct transfer *transfer, const char *path)
{
    return within_workspace(transfer, path) ?: path;
}

bool transfer_guards(const struct transfer *transfer, const char *path, mode_t mode)
{
    const char *relative = within_workspace(transfer, path);

    return relative && (pathmap_find(&transfer->read_only, relative) ||
                        pathmap_above(&transfer->read_only, relative) ||
                        rule_snapshot_names(transfer->rules, relative, mode) ||
                        rule_snapshot_encloses(transfer->rules, relative));
}

/* It may have appeared, or been given a secret, after the guards were listed. */
static enum sync_view view_of_secret(struct transfer *transfer, const char *path,
                                     const struct stat *st)
{
    const int64_t *judged = pathmap_find(&transfer->open_secrets, within_workspace(transfer, path));

    if (judged && *judged == timespec_ns(st->st_ctim))
        return SYNC_IF_UNCHANGED;
    strv_add(&transfer->unjudged, path);
    return SYNC_EMPTY;
}

enum sync_view transfer_view_of(struct sync *sync, const char *path, const struct stat *st)
{
    struct transfer *transfer = container_of(sync, struct transfer, sync);
    const char *relative, *own = within_workspace(transfer, path);
    int root = sync_locate(sync, path, &relative);

    if (pathmap_above(&transfer->hidden, path))
        return SYNC_ABSENT;
    if (path_within(path, transfer->home.path))
        return SYNC_AS_IT_IS;
    if (geteuid() == 0 && !sandbox_may_reach(root, relative))
        return SYNC_ABSENT;
    if (pathmap_find(&transfer->hidden, path))
        return SYNC_EMPTY;
    if (own && S_ISREG(st->st_mode) && rule_snapshot_hides(transfer->rules, own))
        return view_of_secret(transfer, path, st);

    /* Code could give itself the right to write, but then knows that it should not. */
    return own && streq(own, relative) && transfer->workspace.is_writable &&
                   !transfer_guards(transfer, path, st->st_mode)
               ? SYNC_AS_IT_IS
               : SYNC_READ_ONLY;
}

/* Has the next push send the host's side of the path, and of all beneath it. */
static void distrust(struct transfer *transfer, const char *path)
{
    const struct pathmap *files = &transfer->sync.files;
    const struct sync_status *end = pathmap_beyond(files, path);

    for (struct sync_status *at = pathmap_from(files, path); at != end; at = pathmap_next(at))
        at->mode = 0;
    pathmap_put(bool, &transfer->dirty, path);
}

static void distrust_difference(struct transfer *transfer, const struct pathmap *paths,
                                const struct pathmap *others)
{
    PATHMAP_FOREACH(bool, path, paths)
        if (!pathmap_find(others, pathmap_path(path)))
            distrust(transfer, pathmap_path(path));
}

static void announce_roots(struct transfer *transfer)
{
    struct sync *sync = &transfer->sync;

    PATHMAP_FOREACH(int, root, &sync->roots) {
        const char *path = pathmap_path(root);

        if (!pathmap_above(&sync->roots, path) && !strv_contains(&transfer->announced, path)) {
            strv_add(&transfer->announced, path);
            sync_write(sync, (struct sync_record){ SYNC_ROOT }, path);
            pathmap_put(bool, &transfer->dirty, path);
        }
    }
}

static int await_answer(struct transfer *transfer, struct error *err)
{
    cleanup_mentions struct mentions replaced = { 0 };
    struct sync *sync = &transfer->sync;
    struct sync_record answer;
    char path[PATH_MAX];

    sync_write(sync, (struct sync_record){ SYNC_END }, "");

    int r = fflush(sync->out);
    while (r == 0 && (r = sync_read(sync, &answer, path)) == 0 && answer.op == SYNC_REPLACED &&
           replaced.count <= SYNC_MAX_REPLACED)
        mention(&replaced, transfer_shown_path(transfer, path), NULL);
    if (r != 0 || answer.op != SYNC_END)
        return fail(err, -EPIPE, "the workspace could not be sent to the sandbox");
    if (replaced.count)
        strv_addf(&transfer->lost,
                  "A background job had changed these paths, and so had something outside this "
                  "sandbox, whose version they now have: %s.",
                  mentions_text(&replaced));
    if (!answer.size)
        return 0;

    cleanup_free char *shown = utf8_printable(path);
    return fail(err, -EIO, "cannot copy %s into the sandbox: %s", shown,
                strerror((int)(answer.size & 0xff)));
}

void transfer_push(struct transfer *transfer)
{
    struct pathmap *dirty = &transfer->dirty;

    announce_roots(transfer);
    distrust_difference(transfer, &transfer->hidden, &transfer->next_hidden);
    distrust_difference(transfer, &transfer->next_hidden, &transfer->hidden);
    pathmap_done(&transfer->hidden);
    transfer->hidden = transfer->next_hidden;
    transfer->next_hidden = (struct pathmap){ 0 };

    for (bool *at = pathmap_first(dirty); at; at = pathmap_beyond(dirty, pathmap_path(at)))
        sync_send_changes(&transfer->sync, pathmap_path(at));
    pathmap_done(dirty);
    STRV_FOREACH(path, &transfer->unjudged)
        distrust(transfer, path);
    strv_done(&transfer->unjudged);
    transfer->status = await_answer(transfer, &transfer->error);
}
