#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/schema.h"
#include "base/utf8.h"
#include "history/diff.h"
#include "history/keeper.h"
#include "history/prune.h"
#include "history/steps.h"

#include <bsd/string.h>

/* How long another process may take to write out its latest runs, and to begin to. */
#define PEER_PATIENCE_MS 2000
#define PEER_GRACE_US 100000

struct work {
    struct keeper *keeper;
    struct job *job;
    const struct history_query *query;
    struct history_answer *answer;
    struct error *err;

    const struct entry *entry; /* in the answer */
    struct pathmap deltas;     /* the entry's */
    struct landing landing;
};

static int vault_trouble(const struct work *work)
{
    return fail(work->err, -EIO, "the history cannot be written: %s", work->job->problem.text);
}

static int flush(struct work *work)
{
    return work->keeper->is_open && keeper_flush(work->keeper, work->job) ? 0 : vault_trouble(work);
}

static int list(struct work *work)
{
    struct vault *vault = &work->keeper->vault;
    struct entries *entries = &work->answer->entries;

    vault_lock_alone(vault, PEER_PATIENCE_MS);
    vault_lock(vault);
    entries_done(entries);

    int r = vault_list(vault, entries, work->err);
    while (entries->count > 0 &&
           entry_has_expired(&entries->items[entries->count - 1], &work->keeper->caps))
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
                quoted(work->query->name).text, names.count ? mentions_text(&names) : "none");
}

static int load_entry(struct work *work, bool is_checkpoint)
{
    struct entries *entries = &work->answer->entries;
    const char *name = work->query->name;

    int r = list(work);
    if (r == 0 && !is_checkpoint && !entries_find(entries, name, false)) {
        usleep(PEER_GRACE_US);
        r = list(work);
    }
    if (r < 0)
        return r;

    const struct entry *entry = entries_find(entries, name, is_checkpoint);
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
    entries->items[0] = *entry;
    entries->count = 1;
    work->entry = entries->items;
    return vault_read_deltas(&work->keeper->vault, work->entry, &work->deltas, work->err);
}

/* A name that is not text can be given as results show it. */
static bool is_selected(const struct work *work, const char *path)
{
    const char *wanted = work->query->path;

    if (!wanted || path_within(path, wanted))
        return true;

    cleanup_free char *shown = utf8_printable(path);
    return path_within(shown, wanted);
}

static int load_run(struct work *work)
{
    cleanup_mentions struct mentions changed = { 0 };

    int r = load_entry(work, false);
    if (r < 0)
        return r;
    if (work->entry->flags & ENTRY_OVERLAPPED)
        strv_add(&work->answer->result.notices,
                 "Other runs went on at the same time, and what they changed meanwhile counts as "
                 "this run's too.");
    if (work->entry->flags & ENTRY_INTERRUPTED)
        strv_add(&work->answer->result.notices,
                 "codecell was killed during this run, and all that changed until its next start "
                 "counts as the run's.");

    PATHMAP_FOREACH(const struct delta, delta, &work->deltas) {
        if (is_selected(work, pathmap_path(delta)))
            return 0;
        mention(&changed, pathmap_path(delta), NULL);
    }
    return fail(work->err, -ENOENT, "run %s did not change %s. It changed: %s", work->entry->name,
                quoted(work->query->path ?: "").text, mentions_text(&changed));
}

static int read_side(struct work *work, const struct content *content, bool reads,
                     struct buf *bytes, struct diff_side *ret)
{
    *ret = (struct diff_side){ S_ISDIR(content->mode) ? 0 : content->mode, NULL, content->size };
    if (!reads || !content_has_blob(content))
        return 0;

    int r = vault_read_blob(&work->keeper->vault, content, bytes, work->err);
    *ret = (struct diff_side){ content->mode, buf_str(bytes), bytes->len };
    return r;
}

static int diff_one(struct work *work, struct diff *diff, const struct delta *delta)
{
    cleanup_buf struct buf old = { 0 }, new = { 0 };
    struct diff_side before, after;
    bool reads = !diff_is_full(diff) && MAX(delta->before.size, delta->after.size) <= DIFF_MAX_FILE;

    int r = read_side(work, &delta->before, reads, &old, &before)
                ?: read_side(work, &delta->after, reads, &new, &after);
    if (r == 0)
        diff_add(diff, pathmap_path(delta), &before, &after);
    return r;
}

static int diff_run(struct work *work)
{
    struct diff diff = { .max_chars = work->query->max_chars };
    int r = load_run(work);

    /* It may have been recorded under a profile that hid less. */
    PATHMAP_FOREACH(const struct delta, delta, &work->deltas)
        if (r == 0 && is_selected(work, pathmap_path(delta)) &&
            scope_of(work->job->bounds, pathmap_path(delta), 0) == SCOPE_INSIDE)
            r = diff_one(work, &diff, delta);
    work->answer->diff = diff_finish(&diff, "Pass `path` for one file or directory.");
    return r;
}

static int open_saved(void *data, const struct step *step, struct error *err)
{
    return vault_open_blob(&((struct work *)data)->keeper->vault, &step->want, err);
}

static void survey_steps(struct work *work)
{
    struct survey survey = keeper_survey(work->keeper, work->job);
    cleanup(sightings_done) struct pathmap sightings = { 0 };

    PATHMAP_FOREACH(const struct step, step, &work->landing.steps)
        pathmap_put(struct sighting, &sightings, pathmap_path(step))->serial = SERIAL_EVERYBODY;
    survey_sightings(&survey, &sightings, false);
}

/* Opens a trace, once all that the steps replace is safely in the vault. */
static int begin_recording(struct work *work, struct entry *entry)
{
    struct keeper *keeper = work->keeper;

    if (!keeper->is_open)
        return vault_trouble(work);
    if (!keeper->is_scanned)
        keeper_scan(keeper, work->job);
    survey_steps(work);
    ledger_begin_trace(&keeper->ledger, entry, SERIAL_NOBODY);
    return flush(work);
}

static void end_recording(struct work *work, struct entry *entry)
{
    struct landing_result *result = &work->answer->result;
    struct keeper *keeper = work->keeper;

    survey_steps(work);
    keeper_end_trace(keeper, ledger_find_trace(&keeper->ledger, entry->name), entry);

    bool has_entry = keeper->has_unwritten_entries;
    if (!keeper_flush(keeper, work->job))
        strv_addf(&result->notices, "This cannot be undone, as the history cannot be written: %s.",
                  work->job->problem.text);
    else if (has_entry)
        strlcpy(result->id, entry->name, sizeof result->id);
    if (entry->unsaved)
        strv_addf(&result->notices, "%zu of these paths could not be saved, and cannot be undone.",
                  entry->unsaved);
}

static int land(struct work *work, const char *title, bool must_record)
{
    struct landing_result *result = &work->answer->result;
    struct entry entry = { ENTRY_LANDING, "h", wall_clock_us() };

    int r = landing_plan(&work->landing, result);
    if (r < 0 || work->landing.steps.count == 0)
        return r;

    random_id(entry.name + 1, LANDING_ID_SIZE - 1);
    entry_set_title(&entry, title);
    if (work->keeper->git && (r = begin_recording(work, &entry)) < 0) {
        if (must_record)
            return r;
        strv_addf(&result->notices, "This cannot be undone, as %s.", work->err->text);
    }
    r = landing_swap(&work->landing, work->err);
    if (work->keeper->is_open)
        end_recording(work, &entry);
    return r;
}

static void add_step(struct work *work, const char *path, const struct content *from,
                     const struct content *to)
{
    *pathmap_put(struct step, &work->landing.steps, path) =
        (struct step){ .want = *to, .check = CHECK_CONTENT, .expected = *from };
}

/* The directories that it lay in come back with it, and what they hid stays unknown. */
static void add_undoing(struct work *work, const struct delta *delta)
{
    add_step(work, pathmap_path(delta), &delta->after, &delta->before);
    for (const struct delta *above = delta;
         (above = pathmap_above(&work->deltas, pathmap_path(above)));)
        if (S_ISDIR(above->before.mode) && (above->before.gap || !S_ISDIR(above->after.mode)))
            add_step(work, pathmap_path(above), &above->after, &above->before);
}

static int undo(struct work *work)
{
    const char *path = work->query->path;

    int r = load_run(work) ?: landing_begin(&work->landing, work->keeper->dir, work->err);
    if (r < 0)
        return r;
    PATHMAP_FOREACH(const struct delta, delta, &work->deltas)
        if (is_selected(work, pathmap_path(delta)))
            add_undoing(work, delta);

    cleanup_free char *title = xasprintf("undo %s %s", work->entry->name, path ?: "");
    r = land(work, title, true);
    if (r == -EEXIST || r == -ENODATA || r == -EPERM)
        fail(work->err, r, "%s. %sOther paths of the run can be undone one by one", work->err->text,
             r == -EEXIST ? "If later runs did that, undo those first. " : "");
    return r;
}

static int checkpoint(struct work *work)
{
    struct keeper *keeper = work->keeper;
    struct entries *entries = &work->answer->entries;
    cleanup_mentions struct mentions unsaved = { 0 };

    keeper_scan(keeper, work->job);
    PATHMAP_FOREACH(const struct known, known, &keeper->ledger.paths) {
        enum gap gap = known->content.gap;

        pathmap_put(struct delta, &work->deltas, pathmap_path(known))->after = known->content;
        if (gap && gap != GAP_EXCLUDED)
            mention(&unsaved, pathmap_path(known), gap_reason(gap));
    }
    if (unsaved.count)
        strv_addf(&work->answer->result.notices, "Not saved, so a restore leaves them alone: %s.",
                  mentions_text(&unsaved));

    *entries = (struct entries){ xnew(struct entry), 1 };
    *entries->items = (struct entry){ ENTRY_CHECKPOINT, .time_us = wall_clock_us() };
    strlcpy(entries->items->name, work->query->name, ENTRY_NAME_SIZE);
    keeper_add_entry(keeper, entries->items, &work->deltas);
    return flush(work);
}

/* What was not saved then cannot come back, and what is not saved now would be lost. */
static void add_restoring(struct work *work, const char *path, struct mentions *left)
{
    const struct pathmap *paths = &work->keeper->ledger.paths;
    const struct delta *saved = pathmap_find(&work->deltas, path);
    const struct content *then = saved ? &saved->after : &(struct content){ 0 };
    const struct content *now = &ledger_get(&work->keeper->ledger, path)->content;

    if (content_equal(then, now))
        return;

    const struct delta *then_above = pathmap_above(&work->deltas, path);
    const struct known *now_above = pathmap_above(paths, path);
    if ((then_above && then_above->after.gap) || (now_above && now_above->content.gap) ||
        then->gap == GAP_EXCLUDED || now->gap == GAP_EXCLUDED ||
        scope_of(work->job->bounds, path, then->mode) != SCOPE_INSIDE)
        return;
    if (then->gap || now->gap)
        mention(left, path, gap_reason(then->gap ?: now->gap));
    else
        add_step(work, path, now, then);
}

static int restore(struct work *work)
{
    cleanup_mentions struct mentions left = { 0 };

    int r = load_entry(work, true) ?: landing_begin(&work->landing, work->keeper->dir, work->err);
    if (r < 0)
        return r;

    keeper_scan(work->keeper, work->job);
    PATHMAP_FOREACH(const struct delta, saved, &work->deltas)
        add_restoring(work, pathmap_path(saved), &left);
    PATHMAP_FOREACH(const struct known, known, &work->keeper->ledger.paths)
        if (!pathmap_find(&work->deltas, pathmap_path(known)))
            add_restoring(work, pathmap_path(known), &left);
    if (left.count)
        strv_addf(&work->answer->result.notices,
                  "These were not saved, then or now, and are left as they are: %s.",
                  mentions_text(&left));
    if (work->query->action == HISTORY_CHECK_RESTORE)
        return landing_plan(&work->landing, &work->answer->result) ?: flush(work);

    cleanup_free char *title = xasprintf("restore %s", work->entry->name);
    return land(work, title, true);
}

static int refuse_source(const char *path, int r, struct error *err)
{
    cleanup_mentions struct mentions name = { 0 };

    mention(&name, path, NULL);
    return fail(err, r, "cannot read the new %s: %s", mentions_text(&name), strerror(-r));
}

static int open_given(void *data, const struct step *step, struct error *err)
{
    const struct work *work = data;
    struct stat st;

    int fd = blob_open(work->job->order->landing.source_dir, pathmap_path(step), &st);
    return fd < 0 ? refuse_source(pathmap_path(step), fd, err) : fd;
}

static int add_edit(struct work *work, const struct landing_request *request,
                    const struct edit *edit)
{
    struct content want = { .mode = edit->mode };

    if (edit->mode && !S_ISDIR(edit->mode)) {
        int r = content_beneath(request->source_dir, edit->path, NULL, &want);

        if (r == 0 && (want.mode & S_IFMT) != (edit->mode & S_IFMT))
            r = -ENOENT;
        if (r == 0 && !S_ISREG(want.mode) && !S_ISLNK(want.mode))
            r = -ENOTSUP;
        if (r < 0)
            return refuse_source(edit->path, r, work->err);
        want.mode = S_ISLNK(edit->mode) ? S_IFLNK | ACCESSPERMS : edit->mode;
    }
    *pathmap_put(struct step, &work->landing.steps, edit->path) = (struct step){
        .want = want,
        .check = request->force ? CHECK_NOTHING : CHECK_STATUS,
        .status = edit->expected,
    };
    return 0;
}

static int land_edits(struct work *work, const struct landing_request *request)
{
    int r = landing_begin(&work->landing, work->keeper->dir, work->err);

    work->landing.open_source = open_given;
    for (size_t i = 0; r == 0 && i < request->edits.count; i++)
        r = add_edit(work, request, &request->edits.items[i]);
    return r ?: land(work, request->title, false);
}

void order_run(struct keeper *keeper, struct job *job)
{
    static int (*const actions[])(struct work * work) = {
        [HISTORY_LIST] = list,
        [HISTORY_DIFF] = diff_run,
        [HISTORY_UNDO] = undo,
        [HISTORY_CHECKPOINT] = checkpoint,
        [HISTORY_CHECK_RESTORE] = restore,
        [HISTORY_RESTORE] = restore,
    };
    struct order *order = job->order;
    struct landing_result *result = &order->answer.result;
    struct work work = {
        .keeper = keeper,
        .job = job,
        .query = &order->query,
        .answer = &order->answer,
        .err = &result->error,
        .landing = { keeper->root, job->bounds, .open_source = open_saved, .data = &work,
                     .journal_dir = -1 },
    };

    if (order->is_query)
        result->status = flush(&work) ?: actions[order->query.action](&work);
    else
        result->status = land_edits(&work, &order->landing);
    landing_end(&work.landing);
    pathmap_done(&work.deltas);
}
