#include "exec/activity.h"

#include "base/timer.h"

/* Looks at a sandbox that is awake come at doubling intervals. One that sleeps is looked at too,
 * so that a brief waking does not make it a suspect for ever. That is soon at first, since the
 * guest wakes for its pipes a few milliseconds after a run has begun or printed. */
#define FIRST_LOOK_MS 1
#define FIRST_RUN_LOOK_MS 4 /* a look would hold up the end of a short run */
#define AWAKE_LOOK_MS 64
#define FIRST_ASLEEP_LOOK_MS 4
#define ASLEEP_LOOK_MS 250

struct activity {
    struct context *context;
    LIST_ENTRY(activity) link;
    struct sandbox *sandbox; /* NULL once it is retired */
    bool writes_workspace, is_awake, is_finished;
    uint64_t stamp;
    double look_ms;
    int64_t growth;
    uint64_t context_bytes; /* at the last count */
    struct timer timer;
    struct context_waiter waiter;
};

static void look(void *data);

static void look_in(struct activity *activity, double ms)
{
    activity->look_ms = ms;
    timer_start(&activity->timer, activity->context->loop, ms, look, activity);
}

static void set_awake(struct activity *activity, bool is_awake)
{
    if (activity->writes_workspace && is_awake != activity->is_awake)
        (is_awake ? tree_hold : tree_release)(workspace_tree(activity->context->workspace));
    activity->is_awake = is_awake;
}

static uint64_t stamp_of(const struct activity *activity)
{
    return sandbox_measure(activity->sandbox, MEASURE_SLEEP_STAMP);
}

static bool has_been_awake(struct activity *activity)
{
    if (!activity->is_awake && !activity->is_finished && stamp_of(activity) != activity->stamp) {
        set_awake(activity, true);
        look_in(activity, FIRST_LOOK_MS);
    }
    return activity->is_awake;
}

int64_t activity_growth(struct activity *activity)
{
    uint64_t bytes = context_bytes(activity->context, activity->waiter.branch);
    int64_t change = (int64_t)(bytes - activity->context_bytes);

    activity->context_bytes = bytes;
    if (change && ((change < 0 && activity->growth > 0) || has_been_awake(activity)))
        activity->growth += change;
    return activity->growth;
}

static void fall_asleep(struct context_waiter *waiter)
{
    struct activity *activity = container_of(waiter, struct activity, waiter);

    activity_growth(activity);
    set_awake(activity, false);
    look_in(activity, FIRST_ASLEEP_LOOK_MS);
}

static void sync_then(struct activity *activity, void (*on_current)(struct context_waiter *waiter))
{
    activity->waiter.on_current = on_current;
    if (context_sync(activity->context, &activity->waiter))
        on_current(&activity->waiter);
}

static void look(void *data)
{
    struct activity *activity = data;

    if (!activity->is_awake) {
        if (!has_been_awake(activity))
            look_in(activity, MIN(8 * activity->look_ms, ASLEEP_LOOK_MS));
        return;
    }
    /* Twice, since one pass can miss a task that another starts meanwhile. */
    activity->stamp = stamp_of(activity);
    if (activity->stamp && activity->stamp == stamp_of(activity))
        sync_then(activity, fall_asleep);
    else
        look_in(activity, MIN(2 * activity->look_ms, AWAKE_LOOK_MS));
}

static void wake(struct activity *activity, double look_ms)
{
    activity_growth(activity);
    context_cancel_sync(&activity->waiter);
    set_awake(activity, true);
    look_in(activity, look_ms);
}

void activity_wake(struct activity *activity)
{
    wake(activity, FIRST_LOOK_MS);
}

void activity_begin_run(struct activity *activity)
{
    wake(activity, FIRST_RUN_LOOK_MS);
}

bool activity_is_asleep(struct activity *activity)
{
    if (!context_is_syncing(&activity->waiter))
        look(activity);
    return !activity->is_awake;
}

void activity_finish(struct activity *activity)
{
    context_cancel_sync(&activity->waiter);
    timer_done(&activity->timer);
    set_awake(activity, false);
    activity->is_finished = true;
}

struct activity *activity_new(struct context *context, struct branch *branch,
                              struct sandbox *sandbox)
{
    struct activity *activity = xnew(struct activity);

    *activity = (struct activity){
        .context = context,
        .sandbox = sandbox,
        .writes_workspace = !branch && context->profile->workspace.mode == WORKSPACE_WRITE,
        .context_bytes = context_bytes(context, branch),
        .waiter.branch = branch,
    };
    LIST_INSERT_HEAD(&context->activities, activity, link);
    activity_wake(activity);
    return activity;
}

static void destroy(struct context_waiter *waiter)
{
    struct activity *activity = container_of(waiter, struct activity, waiter);

    activity_finish(activity);
    LIST_REMOVE(activity, link);
    free(activity);
}

static void on_gone(void *data)
{
    sync_then(data, destroy);
}

void activity_retire(struct activity *activity)
{
    struct sandbox *sandbox = take_ptr(activity->sandbox);

    if (activity->is_finished || !activity->writes_workspace) {
        sandbox_free(sandbox);
        destroy(&activity->waiter);
        return;
    }
    context_cancel_sync(&activity->waiter);
    timer_stop(&activity->timer);
    set_awake(activity, true);
    sandbox_dispose(sandbox, on_gone, activity);
}

bool activity_may_have_written(struct context *context)
{
    struct activity *activity;

    LIST_FOREACH(activity, &context->activities, link)
        if (activity->writes_workspace && has_been_awake(activity))
            return true;
    return false;
}
