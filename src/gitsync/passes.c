#include "gitsync/internal.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/utf8.h"

#include <inttypes.h>

#define HELPER_TIMEOUT_MS 3600000
#define MAX_KNOWN_REFS 1000

/* Changes between runs are seen to once they have rested, so that no call waits for that. */
#define REST_MS 200

/* The second finds that what the first wrote was its own, or else catches what it missed. */
#define PASSES_PER_SYNC 2

bool views_can_commit(const struct git_views *views)
{
    return profile_commits(views->options.profile) && views->place.common &&
           !views->place.has_reftable;
}

enum gitsync_verb view_verb(const struct git_view *view)
{
    if (!views_can_commit(view->views))
        return GITSYNC_SHOW;
    if (view->is_of_branch)
        return GITSYNC_HOLD;
    return view->views->options.profile->workspace.mode == WORKSPACE_WRITE ? GITSYNC_SYNC
                                                                           : GITSYNC_SHOW;
}

static void add_number(struct strv *request, enum gitsync_field field, uint64_t number)
{
    strv_addf(request, "%c%" PRIu64, field, number);
}

void view_request(const struct git_views *views, const char *name, struct strv *request)
{
    const struct git_views_options *options = &views->options;
    const struct profile *profile = options->profile;
    const char *top = options->top ?: options->root;
    struct rule_snapshot *rules = workspace_rules(options->workspace);
    cleanup_strv struct strv words = { 0 };

    gitsync_request_add(request, FIELD_PROGRAM, views->program);
    gitsync_request_add(request, FIELD_STATE, views->state);
    gitsync_request_add(request, FIELD_VIEW, name);
    gitsync_request_add(request, FIELD_COMMON, views->place.common);
    gitsync_request_add(request, FIELD_OWN, views->place.own);
    gitsync_request_add(request, FIELD_TOP, top);
    gitsync_request_add(request, FIELD_PREFIX, path_within(options->root, top));
    gitsync_request_add(request, FIELD_HOME, path_home());
    add_number(request, FIELD_UID, options->identity->uid);
    add_number(request, FIELD_GID, options->identity->gid);
    add_number(request, FIELD_MAX_DISK, profile->limits.disk);
    add_number(request, FIELD_MAX_MEMORY, profile->limits.memory);
    strv_addf(request, "%c%g", FIELD_MAX_DAYS, profile->history.max_days);
    if (!streq(profile->runtime, "bubblewrap"))
        gitsync_request_add(request, FIELD_LOOSE_STATUS, "");
    if (profile->workspace.history)
        gitsync_request_add(request, FIELD_KEEPS_RECORDS, "");
    gitsync_request_add_all(request, FIELD_READ_ONLY, &views->guards.read_only);
    gitsync_request_add_all(request, FIELD_HIDDEN, &views->guards.hidden);
    rule_snapshot_save(rules, &words);
    rule_snapshot_unref(rules);
    gitsync_request_add_all(request, FIELD_RULE, &words);
}

static bool has_use(const struct git_view *view, enum user_state state)
{
    const struct git_use *use;

    LIST_FOREACH(use, &view->uses, link)
        if (use->state == state)
            return true;
    return false;
}

/* A run's own changes wait for its end: git may be halfway through them. */
static void on_rested(void *data)
{
    struct git_views *views = data;
    struct git_view *view;

    LIST_FOREACH(view, &views->all, link)
        if (!LIST_EMPTY(&view->waiting) ||
            (view->is_dirty && (view->references || !view->is_of_branch) &&
             !has_use(view, USER_RUNNING)))
            view_advance(view);
}

static void rest(struct git_views *views)
{
    if (!timer_is_running(&views->rest))
        timer_start(&views->rest, views->options.loop, REST_MS, on_rested, views);
}

void view_mark_dirty(struct git_view *view, const char *ref)
{
    view->is_dirty = true;
    view->knows_refs &= !ref || (*ref && view->refs.len < MAX_KNOWN_REFS);
    if (ref && view->knows_refs)
        strv_add_once(&view->refs, ref);
    rest(view->views);
}

void views_mark_dirty(struct git_views *views, const char *ref)
{
    struct git_view *view;

    LIST_FOREACH(view, &views->all, link)
        view_mark_dirty(view, ref);
}

static void note_failure(struct git_view *view, const char *why)
{
    free(view->failure);
    view->failure = utf8_printable(why);
    view->knows_refs = false;
}

static void sync_trees(struct git_view *view, bool with_workspace);

static void on_pass_done(void *data, struct command_result *result)
{
    struct git_view *view = data;
    bool has_exited = result->exit_code < GITSYNC_OUTCOME_LIMIT;

    view->helper = NULL;
    view->outcome = has_exited ? (unsigned)result->exit_code : GITSYNC_FAILED;
    view->has_report = true;
    if (view->outcome & GITSYNC_FAILED)
        note_failure(view, has_exited ? buf_str(&result->err) : "its helper was killed");
    if (LIST_EMPTY(&view->waiting)) {
        rest(view->views);
        return;
    }
    sync_trees(view, true);
    view_advance(view);
}

static void start_pass(struct git_view *view)
{
    struct git_views *views = view->views;
    const struct tree *real = views->real_tree ?: workspace_tree(views->options.workspace);
    cleanup_strv struct strv request = { 0 };

    strv_addf(&request, "%c%c", FIELD_VERB, view_verb(view));
    view_request(views, view->name, &request);
    if (view->knows_refs && !tree_shortfall(real)) {
        gitsync_request_add(&request, FIELD_KNOWS_REFS, "");
        gitsync_request_add_all(&request, FIELD_REF, &view->refs);
    }
    strv_done(&view->refs);
    view->is_dirty = view->has_private_changes = false;
    view->knows_refs = true;
    view->passes++;

    cleanup_fd int input = strv_to_file(&request);
    struct child_spec spec = {
        .path = CHILD_SELF,
        .argv = (const char *const[]){ "codecell", "__git", NULL },
        .fds = (const int[]){ input },
        .fd_count = 1,
    };
    int r = input < 0 ? input
                      : command_start(views->options.loop, &spec, HELPER_TIMEOUT_MS, KIB,
                                      on_pass_done, view, &view->helper);
    if (r < 0) {
        note_failure(view, strerror(-r));
        view->outcome = GITSYNC_FAILED | GITSYNC_POSTPONED;
    }
}

static bool is_at_work(const struct git_view *view)
{
    return view->helper || view->syncs[0].tree || view->syncs[1].tree || view->syncs[2].tree;
}

static bool needs_pass(const struct git_view *view)
{
    return view->is_dirty && view->is_made && view->views->place.common;
}

static struct git_use *first_served(const struct git_view *view)
{
    struct git_use *use;

    LIST_FOREACH(use, &view->waiting, waiting_link)
        if (!needs_pass(view) || use->last_pass <= view->passes)
            return use;
    return NULL;
}

void view_advance(struct git_view *view)
{
    bool was_awaited = !LIST_EMPTY(&view->waiting);

    for (struct git_use *use; !is_at_work(view) && (use = first_served(view));) {
        git_use_cancel_sync(use);
        use->on_current(use);
    }
    if (is_at_work(view) || !needs_pass(view) || (was_awaited && LIST_EMPTY(&view->waiting)))
        return;
    start_pass(view);
    if (!view->helper)
        rest(view->views);
}

static void on_synced(struct git_view *view, struct tree_waiter *waiter)
{
    waiter->tree = NULL;
    view_advance(view);
}

static void on_private_synced(struct tree_waiter *waiter)
{
    on_synced(container_of(waiter, struct git_view, syncs[0]), waiter);
}

static void on_workspace_synced(struct tree_waiter *waiter)
{
    on_synced(container_of(waiter, struct git_view, syncs[1]), waiter);
}

static void on_real_synced(struct tree_waiter *waiter)
{
    on_synced(container_of(waiter, struct git_view, syncs[2]), waiter);
}

static void sync_tree(struct tree *tree, struct tree_waiter *waiter,
                      void (*on_current)(struct tree_waiter *waiter))
{
    tree_cancel_sync(waiter);
    waiter->on_current = on_current;
    if (tree)
        tree_sync(tree, waiter);
}

static void sync_trees(struct git_view *view, bool with_workspace)
{
    struct git_views *views = view->views;

    sync_tree(views->private_tree, &view->syncs[0], on_private_synced);
    if (with_workspace && !views->real_tree)
        sync_tree(workspace_tree(views->options.workspace), &view->syncs[1], on_workspace_synced);
    sync_tree(views->real_tree, &view->syncs[2], on_real_synced);
}

void view_stop(struct git_view *view)
{
    sync_trees(view, false);

    bool is_current = !view->syncs[0].tree;
    command_detach(take_ptr(view->helper));
    ARRAY_FOREACH(sync, view->syncs)
        tree_cancel_sync(sync);
    if ((view->has_private_changes || !is_current) && view->is_made && view->views->place.common &&
        view_verb(view) != GITSYNC_SHOW && access(view->path, F_OK) == 0) {
        start_pass(view);
        command_detach(take_ptr(view->helper));
    }
}

/* Whether something that had to wait can be done now, or is worth another try. */
static bool is_due(const struct git_view *view)
{
    bool is_busy = has_use(view, USER_RUNNING) || has_use(view, USER_HAS_JOBS);
    const struct git_views *views = view->views;

    return view->outcome & GITSYNC_POSTPONED || (view->outcome & GITSYNC_HAS_LOCKS && !is_busy) ||
           (view->outcome & GITSYNC_HAS_WORKTREES && !is_busy && !has_use(view, USER_IDLE)) ||
           tree_is_full(views->real_tree ?: workspace_tree(views->options.workspace)) ||
           tree_shortfall(views->private_tree);
}

bool view_sync(struct git_view *view, struct git_use *use)
{
    view->is_dirty |= is_due(view);
    sync_trees(view, false);

    uint64_t last_pass = view->passes + PASSES_PER_SYNC;
    if (!is_at_work(view) && needs_pass(view))
        start_pass(view);
    if (!is_at_work(view))
        return true;
    use->last_pass = last_pass;
    LIST_INSERT_HEAD(&view->waiting, use, waiting_link);
    return false;
}

void git_use_cancel_sync(struct git_use *use)
{
    if (use->last_pass)
        LIST_REMOVE(use, waiting_link);
    use->last_pass = 0;
}
