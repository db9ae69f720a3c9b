#include "history/work.h"

#include "base/clock.h"
#include "base/mentions.h"
#include "base/path.h"
#include "base/schema.h"
#include "base/utf8.h"
#include "history/prune.h"
#include "history/work_git.h"

#define MAX_COMPARED_RUNS 100

int work_fail_to_write(const struct work *work)
{
    return fail(work->err, -EIO, "the history cannot be written: %s", work->job->problem.text);
}

int work_flush(struct work *work)
{
    return work->worker->is_open && worker_flush(work->worker, work->job)
               ? 0
               : work_fail_to_write(work);
}

int work_list(struct work *work)
{
    struct object_store *store = &work->worker->store;
    struct entries *entries = &work->answer->entries;
    double deadline = now_ms() + PEER_TIMEOUT_MS;
    int r;

    object_store_lock_alone(store, PEER_TIMEOUT_MS);
    object_store_lock(store);
    for (;; usleep(PEER_GRACE_US / 10)) {
        /* A run's result goes out before its worker has taken the lock. */
        bool is_early = stat_cache_awaits_peer(&work->worker->cache, entries);

        entries_done(entries);
        r = object_store_list(store, entries, work->err);
        if (r < 0 || !is_early || now_ms() > deadline)
            break;
    }
    while (entries->count > 0 &&
           entry_has_expired(&entries->items[entries->count - 1], &work->worker->caps))
        entries->count--;
    return r;
}

static int refuse_unknown_checkpoint(const struct work *work)
{
    const struct entries *entries = &work->answer->entries;
    cleanup_mentions struct mentions names = { 0 };

    for (size_t i = 0; i < entries->count; i++)
        if (entries->items[i].kind == ENTRY_CHECKPOINT)
            mention(&names, entries->items[i].name, NULL);
    return fail(work->err, -ENOENT, "there is no checkpoint %s. Saved now: %s",
                quoted(work->request->name).text, names.count ? mentions_text(&names) : "none");
}

char *work_private_name(const struct work *work)
{
    return xasprintf("%.*s.%s", ENTRY_NAME_SIZE - STAT_CACHE_NAME_SIZE - 1, work->request->name,
                     work->worker->cache.name);
}

static int load_entry(struct work *work, bool is_checkpoint)
{
    struct entries *entries = &work->answer->entries;
    const char *name = work->request->name;

    int r = work_list(work);
    /* A peer whose intents are full gives no sign of its run. */
    if (r == 0 && !is_checkpoint && !entries_find(entries, name, false)) {
        usleep(PEER_GRACE_US);
        r = work_list(work);
    }
    if (r < 0)
        return r;

    cleanup_free char *own = work_private_name(work);
    const struct entry *entry = is_checkpoint ? entries_find(entries, own, true) : NULL;

    entry = entry ?: entries_find(entries, name, is_checkpoint);
    if (!entry && is_checkpoint)
        return refuse_unknown_checkpoint(work);
    if (!entry)
        return fail(work->err, -ENOENT,
                    "the history has no run %s. It lists only runs that changed files in the "
                    "workspace itself, have ended, and have not been pruned",
                    quoted(name).text);
    if (entry->flags & ENTRY_UNPREPARED)
        return fail(work->err, -ENODATA,
                    "run %s began before the workspace had been saved, so what it replaced is not "
                    "known",
                    name);
    work->entry = entry;
    return object_store_read_deltas(&work->worker->store, work->entry, &work->deltas, work->err);
}

int work_load_checkpoint(struct work *work)
{
    return load_entry(work, true);
}

/* A name that is not text can be given as results show it. */
bool work_selects(const struct work *work, const char *path)
{
    const char *wanted = work->request->path;

    if (!wanted || path_within(path, wanted))
        return true;

    cleanup_free char *shown = utf8_printable(path);
    return path_within(shown, wanted);
}

static void mention_shared(struct work *work, const struct entry *other, struct mentions *shared)
{
    cleanup_pathmap struct pathmap theirs = { 0 };
    struct error ignored;

    object_store_read_deltas(&work->worker->store, other, &theirs, &ignored);
    PATHMAP_FOREACH(const struct delta, delta, &theirs) {
        const char *path = pathmap_path(delta);
        const struct delta *ours = pathmap_find(&work->deltas, path);

        if (ours && !S_ISDIR(ours->after.mode) && content_equal(&ours->after, &delta->after) &&
            work_selects(work, path) && scope_of(work->job->rules, path, 0) == SCOPE_INSIDE)
            mention(shared, path, other->name);
    }
}

/* Nothing tells who wrote a file. A run that ended sooner and left it the same is the best guess.
 */
static void explain_overlap(struct work *work)
{
    const struct entries *entries = &work->answer->entries;
    size_t first = work->entry - entries->items + 1;
    struct strv *notices = &work->answer->result.notices;
    cleanup_mentions struct mentions shared = { 0 };

    for (size_t i = first; i < MIN(entries->count, first + MAX_COMPARED_RUNS); i++) {
        const struct entry *other = &entries->items[i];

        if (other->kind == ENTRY_RUN && !(other->flags & ENTRY_OVERLAPPED))
            break;
        if (other->kind != ENTRY_CHECKPOINT)
            mention_shared(work, other, &shared);
    }
    strv_add(notices, "Other runs went on at the same time, and what they changed meanwhile counts "
                      "as this run's too.");
    if (shared.count)
        strv_addf(notices, "These are probably the work of the runs named: %s.%s",
                  mentions_text(&shared),
                  work->request->action == HISTORY_UNDO
                      ? " To have one again, take this undo back for that `path` alone."
                      : "");
}

int work_load_run(struct work *work)
{
    cleanup_mentions struct mentions changed = { 0 };

    int r = load_entry(work, false);
    if (r < 0)
        return r;
    if (work->entry->flags & ENTRY_OVERLAPPED)
        explain_overlap(work);
    if (work->entry->flags & ENTRY_INTERRUPTED)
        strv_add(&work->answer->result.notices,
                 "codecell was killed during this run, and all that changed until its next start "
                 "counts as the run's.");

    work_git_load(work);
    if (!work->request->path &&
        (work->git.refs.count || work->git.index.count || work->git_is_postponed))
        return 0;
    PATHMAP_FOREACH(const struct delta, delta, &work->deltas) {
        if (work_selects(work, pathmap_path(delta)))
            return 0;
        mention(&changed, pathmap_path(delta), NULL);
    }
    return fail(work->err, -ENOENT, "run %s did not change %s. It changed: %s", work->entry->name,
                quoted(work->request->path ?: "").text, mentions_text(&changed));
}
