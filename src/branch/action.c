#include "base/fd.h"
#include "base/path.h"
#include "branch/internal.h"
#include "branch/job.h"

struct branch_action {
    struct branches *branches; /* NULL once they have been freed */
    TAILQ_ENTRY(branch_action) link;
    uv_loop_t *loop;
    char *name;
    struct branch_job job;
    bool is_abandoned;

    /* The first in the queue waits for one of these, or for its transaction. */
    struct timer turn;
    struct tree_waiter waiter;
    uv_work_t work;
};

static void begin(void *data);

static void destroy(struct branch_action *action)
{
    struct branches *branches = action->branches;

    if (branches) {
        bool was_first = action == TAILQ_FIRST(&branches->actions);
        struct branch_action *next = TAILQ_NEXT(action, link);

        TAILQ_REMOVE(&branches->actions, action, link);
        if (was_first && next)
            timer_start(&next->turn, next->loop, 0, begin, next);
    }
    timer_done(&action->turn);
    tree_cancel_sync(&action->waiter);
    branch_job_done(&action->job);
    free(action->name);
    free(action);
}

static void finish(struct branch_action *action)
{
    const struct branch_request *request = &action->job.request;

    if (!action->is_abandoned)
        request->on_done(request->data, &action->job.outcome);
    destroy(action);
}

static void sync_then(struct branch_action *action, void (*next)(struct tree_waiter *waiter))
{
    action->waiter.on_current = next;
    if (tree_sync(workspace_tree(action->branches->options.workspace), &action->waiter))
        next(&action->waiter);
}

static void remove_off_loop(uv_work_t *work)
{
    struct branch_job *job = &container_of(work, struct branch_action, work)->job;

    job->outcome.status = branch_job_remove_branch(job);
}

static void on_removed(uv_work_t *work, maybe_unused int status)
{
    finish(container_of(work, struct branch_action, work));
}

static void remove_branch(struct branch_action *action)
{
    uv_queue_work(action->loop, &action->work, remove_off_loop, on_removed);
}

static void on_applied(void *data, const struct history_answer *answer)
{
    const struct transaction_result *result = &answer->result;
    struct branch_action *action = data;
    struct branch_outcome *outcome = &action->job.outcome;

    outcome->status = result->status;
    outcome->error = result->error;
    outcome->undo_id = *result->id ? xstrdup(result->id) : NULL;
    strv_add_all(&outcome->notices, &result->notices);
    PATHMAP_FOREACH(const char *, why, &result->left)
        strv_add(&action->job.left, pathmap_path(why));
    if (result->status < 0)
        finish(action);
    else
        remove_branch(action);
}

static void apply(struct tree_waiter *waiter)
{
    struct branch_action *action = container_of(waiter, struct branch_action, waiter);
    struct branch_job *job = &action->job;
    cleanup_free char *title = xasprintf("apply branch %s", action->name);
    struct history_request request = {
        .action = HISTORY_APPLY,
        .name = title,
        .edits = job->proposal.edits,
        .source_dir = job->dir.files,
        .force = job->request.force,
        .git_view = job->git_changes.len ? job->git_view : NULL,
        .on_done = on_applied,
        .data = action,
    };

    for (size_t i = 0; *job->only && i < request.edits.count; i++)
        strv_add(&job->applied, request.edits.items[i].path);
    job->proposal.edits = (struct edits){ 0 };
    history_submit(action->branches->options.history, &request);
}

static void prepare_off_loop(uv_work_t *work)
{
    struct branch_job *job = &container_of(work, struct branch_action, work)->job;

    job->outcome.status = branch_job_prepare(job);
}

static void on_prepared(uv_work_t *work, maybe_unused int status)
{
    struct branch_action *action = container_of(work, struct branch_action, work);
    enum branch_verb verb = action->job.request.verb;

    if (action->job.outcome.status < 0 || action->is_abandoned || verb == BRANCH_LIST ||
        verb == BRANCH_DIFF)
        finish(action);
    else if (verb == BRANCH_APPLY &&
             (action->job.proposal.edits.count > 0 || action->job.git_changes.len))
        sync_then(action, apply);
    else
        remove_branch(action);
}

/* Whatever the branch remembers, it may not bring in what is guarded here and now. */
static int add_present_rules(struct branch_action *action, struct error *err)
{
    const struct branches_options *options = &action->branches->options;
    cleanup_buf struct buf description = { 0 };

    int r = branch_rules_describe(options->workspace, options->root, options->profile, &description,
                                  err);
    if (r == 0)
        branch_rules_add(&action->job.rules, &description);
    return r;
}

static void prepare(struct tree_waiter *waiter)
{
    struct branch_action *action = container_of(waiter, struct branch_action, waiter);
    struct branch_job *job = &action->job;
    struct branch_outcome *outcome = &job->outcome;

    job->root = fcntl(workspace_fd(action->branches), F_DUPFD_CLOEXEC, 0);
    if (job->root < 0)
        outcome->status = fail_errno(&outcome->error, "cannot open the workspace");
    else if (job->request.verb == BRANCH_DIFF || job->request.verb == BRANCH_APPLY)
        outcome->status = add_present_rules(action, &outcome->error);

    if (outcome->status < 0)
        finish(action);
    else
        uv_queue_work(action->loop, &action->work, prepare_off_loop, on_prepared);
}

static void begin(void *data)
{
    sync_then(data, prepare);
}

/* NULL if it lies outside. */
static char *relative(const char *root, const char *path)
{
    cleanup_free char *spelt = path_join(*path == '/' ? "" : root, path),
                      *normal = path_normalise(spelt);

    return xstrdup_or_null(path_within(normal, root));
}

struct branch_action *branch_act(struct branches *branches, const struct branch_request *request)
{
    struct branch_action *action = xnew(struct branch_action);

    *action = (struct branch_action){
        .branches = branches,
        .loop = branches->loop,
        .name = xstrdup_or_null(request->name),
        .job = { .request = *request, .root = -1, .dir = BRANCH_DIR_INIT },
    };
    action->job.request.name = action->name;
    action->job.request.path = NULL;
    action->job.only =
        request->path ? relative(branches->options.root, request->path) : xstrdup("");
    action->job.ignore = ignore_new(branches->options.root, false);
    action->job.branches_dir = xstrdup(branches->branches_dir);
    if (TAILQ_EMPTY(&branches->actions))
        timer_start(&action->turn, action->loop, 0, begin, action);
    TAILQ_INSERT_TAIL(&branches->actions, action, link);
    return action;
}

/* Whether a thread or a transaction has it, and will call back. */
static bool is_under_way(const struct branch_action *action)
{
    return action == TAILQ_FIRST(&action->branches->actions) && !timer_is_running(&action->turn) &&
           !action->waiter.tree;
}

void branch_action_abandon(struct branch_action *action)
{
    if (is_under_way(action))
        action->is_abandoned = true;
    else
        destroy(action);
}

void branches_abandon_actions(struct branches *branches)
{
    struct branch_action *action, *next;

    TAILQ_FOREACH_SAFE(action, &branches->actions, link, next)
        branch_action_abandon(action);
    if ((action = TAILQ_FIRST(&branches->actions)))
        action->branches = NULL;
}
