#include "workspace/planted.h"

#include "base/clock.h"
#include "base/path.h"
#include "base/pathmap.h"
#include "workspace/new_repository.h"

#include <errno.h>

struct workspace_run {
    TAILQ_ENTRY(workspace_run) link;
    uint64_t number;
    struct report report;
};

void planted_init(struct planted *planted, struct guards *guards, struct tree *tree,
                  const char *quarantine)
{
    *planted = (struct planted){ guards, tree, { xstrdup(quarantine), tree_root_fd(tree) } };
    TAILQ_INIT(&planted->runs);
}

void planted_done(struct planted *planted)
{
    struct workspace_run *run, *next;

    planted_quarantine_all(planted);
    TAILQ_FOREACH_SAFE(run, &planted->runs, link, next) {
        report_done(&run->report);
        free(run);
    }
    report_done(&planted->between_runs);
    free(planted->quarantine.dir);
}

/* Nothing leaves the workspace without a notice that says where it went. */
static bool can_report(struct planted *planted, const char *path)
{
    struct workspace_run *run;

    TAILQ_FOREACH(run, &planted->runs, link)
        if (!report_has_room(&run->report, path))
            return false;
    return report_has_room(&planted->between_runs, path);
}

static void tell(struct planted *planted, const char *path, const struct quarantine_result *outcome)
{
    const struct quarantine *quarantine = &planted->quarantine;
    struct workspace_run *run;

    TAILQ_FOREACH(run, &planted->runs, link)
        report_planted(&run->report, quarantine, path, outcome);
    if (!outcome->was_between_runs)
        return;

    const struct planted_path *entry =
        report_planted(&planted->between_runs, quarantine, path, outcome);
    if (entry && entry->times == 1) {
        cleanup_free char *notice = report_describe(entry, quarantine);

        planted->on_between_runs(planted->data, notice);
    }
}

static void quarantine_first(struct planted *planted)
{
    const struct quarantine *quarantine = &planted->quarantine;
    struct guards *guards = planted->guards;
    struct guard *guard = TAILQ_FIRST(&guards->planted);
    cleanup_free char *path = xstrdup(guard->path), *disarmed = NULL, *stored = NULL;

    int r = quarantine_disarm(quarantine, path, &disarmed);
    bool vanished = r == -ENOENT || r == -ENOTDIR || r == -ELOOP;
    if (r < 0 && !vanished) {
        guards_activate(guards, guard);
    } else {
        guards_drop(guards, guard);
        /* Without a watch, the index would not notice that it had been away and come back. */
        tree_reexamine(planted->tree, path);
    }
    if (vanished)
        return;

    unsigned pruned = 0;
    if (disarmed && can_report(planted, path)) {
        pruned = quarantine_prune(quarantine);
        r = quarantine_store(quarantine, disarmed, path, &stored);
    } else if (disarmed) {
        r = -E2BIG;
    }
    if (disarmed && !stored)
        guards_probe(guards, disarmed, SEEN_ALL_ALONG); /* it may still match */

    const struct host_file *file = rules_host_file(&guards->rules, path);
    tell(planted, path,
         &(struct quarantine_result){ file ? file->reason : NULL, TAILQ_EMPTY(&planted->runs),
                                      stored, disarmed, r, pruned });
}

void planted_quarantine_due(struct planted *planted, double deadline)
{
    const struct guard *first;

    while ((first = TAILQ_FIRST(&planted->guards->planted)) &&
           guards_grace_ms(planted->guards, first) == 0 && now_ms() < deadline)
        quarantine_first(planted);
}

void planted_quarantine_all(struct planted *planted)
{
    while (!TAILQ_EMPTY(&planted->guards->planted))
        quarantine_first(planted);
}

static void note_runs_changed(struct planted *planted)
{
    const struct workspace_run *oldest = TAILQ_FIRST(&planted->runs);

    planted->guards->oldest_open_run = oldest ? oldest->number : 0;
    guards_advance(planted->guards);
}

static bool has_arrived(const struct guard *guard, const struct workspace_run *run, bool is_ending)
{
    return guard->is_unreported ||
           (is_ending && guard->state == GUARD_DEFERRED && guard->since >= run->number);
}

/* An environment is reported once, by its marker. A repository cannot pass for one. */
static void report_arrivals(struct guards *guards, struct workspace_run *run, bool is_ending)
{
    cleanup_pathmap struct pathmap environments = { 0 };
    struct guard *guard;

    RB_FOREACH(guard, guard_set, &guards->all) {
        if (guard->match.kinds == GUARD_MARKER && has_arrived(guard, run, is_ending)) {
            cleanup_free char *dir = path_parent(guard->path);

            pathmap_put(bool, &environments, dir);
        }
    }
    RB_FOREACH(guard, guard_set, &guards->all) {
        if (has_arrived(guard, run, is_ending) &&
            (guard_is_repository(guard) || !pathmap_find(&environments, guard->path)))
            report_arrival(&run->report, guard, is_ending);
        guard->is_unreported = false;
    }
}

struct workspace_run *planted_begin_run(struct planted *planted)
{
    struct workspace_run *run = xnew(struct workspace_run);

    run->report = planted->between_runs;
    planted->between_runs = (struct report){ 0 };
    run->number = ++planted->guards->latest_run;
    report_arrivals(planted->guards, run, false);
    TAILQ_INSERT_TAIL(&planted->runs, run, link);
    tree_hold(planted->tree);
    note_runs_changed(planted);
    return run;
}

/* At the end of every run until it is guarded, since the others can write to it again. */
static void disarm_repositories(struct planted *planted, struct strv *notices)
{
    struct guard *guard;

    RB_FOREACH(guard, guard_set, &planted->guards->all)
        if (guard->state == GUARD_DEFERRED && guard_is_repository(guard))
            new_repository_disarm(planted->guards, &planted->quarantine, guard->path,
                                  notices->len < REPORT_MAX_PATHS ? notices : NULL);
}

void planted_end_run(struct planted *planted, struct workspace_run *run, struct strv *notices)
{
    planted_quarantine_all(planted);
    disarm_repositories(planted, notices);
    report_arrivals(planted->guards, run, true);
    report_finish(&run->report, &planted->quarantine, notices);
    TAILQ_REMOVE(&planted->runs, run, link);
    free(run);
    tree_release(planted->tree);
    note_runs_changed(planted);
}
