#include "exec/spare.h"

#define AFTER_REPLY_MS 2
/* Only a run that lasts longer does not notice the cost. */
#define AFTER_TAKING_MS 350
#define BRANCH_WAIT_MS 60000

static void on_frame(maybe_unused void *data, maybe_unused const struct frame *frame)
{
}

static void drop(void *data)
{
    struct spare *spare = data;

    timer_stop(&spare->timer);
    instance_free(take_ptr(spare->instance));
    free(take_ptr(spare->branch));
}

/* Not replaced: the next call starts an instance of its own, and reports the cause if that fails
 * too. */
static void on_ended(void *data, maybe_unused const char *why)
{
    drop(data);
}

static void start(void *data)
{
    static const struct instance_events events = { .on_frame = on_frame, .on_ended = on_ended };
    struct spare *spare = data;
    struct context *context = spare->spares->context;

    if (spare->branch)
        timer_start(&spare->timer, context->loop, BRANCH_WAIT_MS, drop, spare);
    spare->instance = instance_new(context, spare->branch, true, &events, spare);
}

static void start_in(struct spare *spare, double ms)
{
    const struct spares *spares = spare->spares;
    bool has_use = spare->branch || (spare == &spares->of_workspace &&
                                     spares->context->profile->workspace.mode != WORKSPACE_BRANCH);

    if (spare->instance)
        instance_refresh(spare->instance);
    else if (spares->are_wanted && has_use)
        timer_start(&spare->timer, spares->context->loop, ms, start, spare);
}

void spares_replenish(struct spares *spares)
{
    start_in(&spares->of_workspace, AFTER_REPLY_MS);
    start_in(&spares->of_branch, AFTER_REPLY_MS);
}

struct instance *spares_take(struct spares *spares, const char *branch,
                             const struct instance_events *events, void *data)
{
    struct spare *spare = branch ? &spares->of_branch : &spares->of_workspace;

    if (branch && !streq(branch, spare->branch ?: "")) {
        drop(spare);
        spare->branch = xstrdup(branch);
    }

    struct instance *instance = take_ptr(spare->instance);
    if (instance)
        instance_adopt(instance, events, data);
    else
        instance = instance_new(spares->context, branch, false, events, data);
    timer_stop(&spare->timer);
    /* Calls that outpace the spare are better served by starting the next alongside. But a branch
     * may not be open yet. */
    if (!branch)
        start_in(spare, instance_is_warm(instance) ? AFTER_TAKING_MS : 0);
    return instance;
}

void spares_drop(struct spares *spares, const char *branch)
{
    if (!branch)
        drop(&spares->of_workspace);
    if (!branch || streq(branch, spares->of_branch.branch ?: ""))
        drop(&spares->of_branch);
}

void spares_init(struct spares *spares, struct context *context)
{
    *spares = (struct spares){ context, { spares }, { spares } };
}

void spares_done(struct spares *spares)
{
    spares_drop(spares, NULL);
    timer_done(&spares->of_workspace.timer);
    timer_done(&spares->of_branch.timer);
}
