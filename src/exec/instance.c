#include "exec/instance.h"

#include "base/path.h"
#include "base/state.h"
#include "base/timer.h"

#include <errno.h>

/* In order. Mounting the guards again later changes no state. */
enum instance_state {
    INSTANCE_NEW,        /* waits for the indexes, the backend or its branch */
    INSTANCE_STARTING,   /* for the sandbox's hello */
    INSTANCE_GUARDING,   /* for its first guards, while any listeners are made alongside */
    INSTANCE_CONNECTING, /* for those listeners, and before that for a machine to boot */
    INSTANCE_COLD,       /* has no interpreters yet */
    INSTANCE_WARM,
    INSTANCE_USED, /* has been given to a run, and so cannot be started over */
    INSTANCE_FAILED,
};

#define RESTART_OR_FAIL (STATE_BIT(INSTANCE_NEW) | STATE_BIT(INSTANCE_FAILED))

static const struct state states[] = {
    [INSTANCE_NEW] = { "new", STATE_BIT(INSTANCE_STARTING) | STATE_BIT(INSTANCE_FAILED) },
    [INSTANCE_STARTING] = { "starting", STATE_BIT(INSTANCE_GUARDING) | RESTART_OR_FAIL },
    [INSTANCE_GUARDING] = { "guarding", STATE_BIT(INSTANCE_CONNECTING) | RESTART_OR_FAIL },
    [INSTANCE_CONNECTING] = { "connecting", STATE_BIT(INSTANCE_COLD) | RESTART_OR_FAIL },
    [INSTANCE_COLD] = { "cold", STATE_BIT(INSTANCE_WARM) | RESTART_OR_FAIL },
    [INSTANCE_WARM] = { "warm", STATE_BIT(INSTANCE_USED) | RESTART_OR_FAIL },
    [INSTANCE_USED] = { "used", STATE_BIT(INSTANCE_FAILED) },
    [INSTANCE_FAILED] = { "failed" },
};

struct instance {
    struct context *context;
    unsigned id;
    enum instance_state state;
    enum instance_state reached; /* the last before INSTANCE_FAILED */
    bool is_awaited;
    bool is_wary;  /* its interpreters were started without the home's packages */
    bool is_ahead; /* on a branch that was opened for an earlier call */
    bool must_guard_again;
    bool must_push;        /* once for each time that it is awaited */
    bool has_stale_layers; /* which its next call must see to */
    char *failure;
    struct context_listener listener;
    struct context_waiter waiter;
    struct timer timer;

    char *branch_name;
    struct branch_hold hold;
    struct git_view *git_view; /* once it has been started, if there is a workspace */

    /* These go when it is started over. */
    struct plan plan;
    struct sandbox *sandbox;
    struct activity *activity; /* once code may have run in it */
    struct gateway *gateway;
    struct replica *replica; /* if its runtime copies files */
    char *python;
    uint64_t software_generation, layer_generation, git_generation, guard_generation;

    const struct instance_events *events;
    void *data;
};

static void advance(struct instance *instance);
static void catch_up(struct instance *instance);

static void set_state(struct instance *instance, enum instance_state state, const char *detail)
{
    state_check_move(&(struct state_machine){ "instance", states }, instance->id, instance->state,
                     state, detail);
    instance->state = state;
    if (state != INSTANCE_FAILED)
        instance->reached = state;
}

static void report_failure(void *data)
{
    struct instance *instance = data;

    instance->events->on_ended(instance->data, instance->failure);
}

static void give_up(struct instance *instance, const char *why)
{
    if (instance->state == INSTANCE_FAILED)
        return;
    set_state(instance, INSTANCE_FAILED, why);
    instance->failure = xstrdup(why);
    if (instance->sandbox)
        sandbox_kill(instance->sandbox);
    else
        timer_start(&instance->timer, instance->context->loop, 0, report_failure, instance);
}

static const struct runtime_traits *traits_of(const struct instance *instance)
{
    return &instance->context->backend->runtime->traits;
}

/* An engine mounts guards by their paths, so code must not have moved any of them meanwhile. */
static void on_settled(void *data)
{
    (traits_of(data)->guards_at_start ? catch_up : advance)(data);
}

static void on_frame(void *data, const struct frame *frame)
{
    struct instance *instance = data;

    instance->events->on_frame(instance->data, frame);
}

static void on_connection(void *data, const char *target, bool allowed, const char *notice)
{
    struct instance *instance = data;

    if (instance->events->on_connection)
        instance->events->on_connection(instance->data, target, allowed, notice);
}

static enum verdict judge(void *data, const struct host *target, struct error *why)
{
    struct instance *instance = data;

    if (instance->events->judge)
        return instance->events->judge(instance->data, target, why);
    fail(why, 0, "it is not listed");
    return VERDICT_DENY;
}

static int fail_on_network(struct error *err, const char *cause)
{
    return fail(err, -EIO, "cannot give the sandbox its network: %s", cause);
}

static void on_synced(void *data, const char *why)
{
    struct error err;

    if (why) {
        fail_on_network(&err, why);
        give_up(data, err.text);
    } else {
        advance(data);
    }
}

static void on_ended(void *data, const char *why)
{
    struct instance *instance = data;

    if (instance->state != INSTANCE_FAILED)
        set_state(instance, INSTANCE_FAILED, why);
    instance->events->on_ended(instance->data, instance->failure ?: why);
}

static void on_branch_open(struct branch_hold *hold, const char *why)
{
    struct instance *instance = container_of(hold, struct instance, hold);

    instance->waiter.branch = hold->branch;
    if (hold->branch)
        catch_up(instance);
    else
        give_up(instance, why);
}

static int await_branch(struct instance *instance)
{
    if (!instance->branch_name || instance->hold.branch)
        return 0;
    if (!instance->hold.awaited) {
        instance->is_ahead &= !instance->is_awaited;
        /* It would make the branch again if that had just been discarded. */
        if (instance->is_ahead &&
            !branch_can_wait(instance->context->branches, instance->branch_name))
            return -EINPROGRESS;
        instance->hold.on_open = on_branch_open;
        if (traits_of(instance)->guards_at_start)
            branches_forgo_overlays(instance->context->branches);
        branch_acquire(instance->context->branches, instance->branch_name, &instance->hold);
    }
    return -EINPROGRESS;
}

/* Adds those that do not come from the plan. */
static int list_guards(struct instance *instance, struct guard_paths *guards, struct error *err)
{
    int r = context_guards(instance->context, instance->hold.branch, guards, err);
    if (r == 0 && instance->git_view)
        r = git_view_guard(instance->git_view, guards, err);
    instance->guard_generation = context_guard_generation(instance->context);
    return r;
}

static int start(struct instance *instance, struct error *err)
{
    static const struct sandbox_events events = { on_settled, on_frame, on_ended };
    struct context *context = instance->context;

    int r = backend_prepare(context->backend, err) ?: await_branch(instance);
    if (r == 0)
        r = context_plan(context, instance->hold.branch, &instance->plan, err);
    if (r < 0)
        return r;

    instance->software_generation = context->software_generation;
    instance->layer_generation = context->python_layers.generation;
    instance->git_generation = context_git_generation(context);
    instance->python = xstrdup_or_null(context->python.path);
    if (context->git_views && !instance->git_view)
        instance->git_view =
            git_view_acquire(context->git_views,
                             instance->hold.branch ? branch_git_view(instance->hold.branch) : NULL);
    if (traits_of(instance)->guards_at_start)
        r = list_guards(instance, &instance->plan.guards, err);
    instance->must_push = true;
    return r
               ?: sandbox_start(context->backend, &instance->plan, &events, instance,
                                &instance->sandbox, err);
}

static void drop_sandbox(struct instance *instance)
{
    gateway_free(take_ptr(instance->gateway));
    replica_free(take_ptr(instance->replica));
    if (instance->activity)
        activity_retire(take_ptr(instance->activity));
    else
        sandbox_free(instance->sandbox);
    instance->sandbox = NULL;
    plan_done(&instance->plan);
    free(take_ptr(instance->python));
}

static void start_over(struct instance *instance, const char *why)
{
    set_state(instance, INSTANCE_NEW, why);
    drop_sandbox(instance);
}

static bool has_stale_guards(const struct instance *instance)
{
    return instance->guard_generation != context_guard_generation(instance->context);
}

static bool has_late_mounts(const struct plan *plan)
{
    for (size_t i = 0; plan && i < plan->mount_count; i++)
        if (plan->mounts[i].is_late)
            return true;
    return false;
}

static int guard(struct instance *instance, bool is_first, struct error *err)
{
    struct context *context = instance->context;
    cleanup(guard_paths_done) struct guard_paths guards = { .plan =
                                                                is_first ? &instance->plan : NULL };

    instance->must_guard_again = false;
    if (traits_of(instance)->guards_at_start)
        return 0;

    strv_add_all(&guards.read_only, &instance->plan.guards.read_only);
    strv_add_all(&guards.hidden, &instance->plan.guards.hidden);
    int r = list_guards(instance, &guards, err);
    if (r < 0 || traits_of(instance)->copies_files)
        return r;

    python_layers_guard(context, &guards);
    instance->has_stale_layers = guards.layers_are_stale;
    if (!has_late_mounts(guards.plan) && !guards.read_only.len && !guards.hidden.len &&
        !guards.lifted.len && !guards.cover_count)
        return 0;

    struct guard_anchor anchor = {
        context->root, context->workspace ? context_root_fd(context, instance->hold.branch) : -1
    };
    sandbox_guard(instance->sandbox, context->workspace ? &anchor : NULL, &guards);
    return 0;
}

static int open_replica(struct instance *instance)
{
    const struct context *context = instance->context;
    struct branch *branch = instance->hold.branch;
    cleanup_free char *quarantine = path_join(context->own_dir, QUARANTINE_NAME);

    return replica_new(
        &(struct replica_options){
            .loop = context->loop,
            .link = sandbox_link(instance->sandbox),
            .max_growth = context->profile->limits.disk,
            .quarantine = quarantine,
            .workspace = context->workspace,
            .root = context->root,
            .root_fd = context->workspace ? context_root_fd(context, branch) : -1,
            .branch_tree = branch ? branch_tree(branch) : NULL,
            .journal_dir = branch ? branch_state_dir(branch) : context->own_dir,
            .is_writable = profile_writes_workspace(context->profile),
            .home = context->home,
            .home_inside = instance->plan.home,
            .home_tree = context->home_tree,
        },
        &instance->replica);
}

/* If the sandbox is ending, it has the better explanation. */
static void on_pushed(void *data, const struct replica_report *report)
{
    struct instance *instance = data;

    STRV_FOREACH(notice, report->lost)
        if (instance->events->on_loss)
            instance->events->on_loss(instance->data, notice);
    if (!report->failure)
        advance(instance);
    else if (sandbox_is_settled(instance->sandbox))
        give_up(instance, report->failure);
}

/* 0 once it has the files as they were when it was last awaited. */
static int push_files(struct instance *instance, struct error *err)
{
    cleanup(guard_paths_done) struct guard_paths guards = { 0 };

    if (!traits_of(instance)->copies_files)
        return 0;

    int r = instance->replica ? 0 : open_replica(instance);
    if (r < 0)
        return fail(err, r, "cannot send the workspace to the sandbox: %s", strerror(-r));
    if (replica_is_busy(instance->replica))
        return -EINPROGRESS;

    uint64_t stamp = context_guard_generation(instance->context) +
                     (instance->git_view ? git_view_stamp(instance->git_view) : 0);
    bool is_due = instance->must_push && replica_is_behind(instance->replica, stamp);
    instance->must_push = false;
    if (!is_due || (r = list_guards(instance, &guards, err)) < 0)
        return r;
    replica_push(instance->replica, &guards, stamp, on_pushed, instance);
    return -EINPROGRESS;
}

/* 0 once it has the listeners that the rules call for. */
static int connect_network(struct instance *instance, struct error *err)
{
    static const struct gateway_events events = { on_synced, on_connection, judge };
    struct egress *egress = instance->context->egress;

    if (!egress)
        return 0;
    if (!instance->gateway)
        instance->gateway = gateway_new(egress, instance->sandbox, &events, instance);

    int r = gateway_sync(instance->gateway);
    return r == 0 || r == -EINPROGRESS ? r : fail_on_network(err, strerror(-r));
}

static void follow_activity(struct instance *instance)
{
    if (!instance->activity)
        instance->activity =
            activity_new(instance->context, instance->hold.branch, instance->sandbox);
}

/* Whether starting the interpreters can run anything that code could have written. */
static bool may_start_with_code(const struct context *context)
{
    const struct profile *profile = context->profile;

    return context->python.environment || context->home_has_packages ||
           profile->python.preload.len || profile->env.set.len || profile->env.pass.len;
}

static uint64_t max_file_bytes(const struct instance *instance)
{
    return plan_disk_ceiling(&instance->plan) +
           context_largest_file(instance->context, instance->hold.branch);
}

/* Nothing that code wrote may run while no call is there to answer for it. */
static bool must_be_wary(const struct instance *instance)
{
    return !instance->is_awaited && instance->context->home_has_packages;
}

/* Not before the guards are up: Python runs what it finds in its environment. */
static void warm_up(struct instance *instance)
{
    const struct context *context = instance->context;
    const struct buf *filter = &context->backend->filters.narrow;
    struct channel *channel = sandbox_channel(instance->sandbox);

    /* Python can do without the user site for a while, but not without its environment. */
    instance->is_wary = must_be_wary(instance);
    bool starts_python = instance->python && !(instance->is_wary && context->python.environment);
    struct frame_prepare prepare = {
        .max_file_bytes = max_file_bytes(instance),
        .max_processes = sandbox_measure(instance->sandbox, MEASURE_PROCESS_RLIMIT),
        .kernels = (starts_python ? 1U << KERNEL_PYTHON : 0) |
                   (context->profile->sandbox.subprocesses ? 1U << KERNEL_BASH : 0),
        .has_tools = context->bridge.count,
        .withholds_user_site = instance->is_wary,
    };

    if (instance->is_wary ? starts_python && context->profile->python.preload.len
                          : may_start_with_code(context))
        follow_activity(instance);
    STRV_FOREACH(entry, &instance->plan.env)
        channel_send(channel, FRAME_ENV, 0, entry, strlen(entry));
    channel_send(channel, FRAME_CWD, 0, instance->plan.cwd, strlen(instance->plan.cwd));
    if (instance->python)
        channel_send(channel, FRAME_PYTHON, 0, instance->python, strlen(instance->python));
    STRV_FOREACH(module, &context->profile->python.preload)
        channel_send(channel, FRAME_PRELOAD, 0, module, strlen(module));
    if (filter->len)
        channel_send(channel, FRAME_FILTER, 0, filter->data, filter->len);
    channel_send(channel, FRAME_PREPARE, 0, &prepare, sizeof prepare);
    channel_flush(channel);
}

/* The profile's variables may lead to the home's packages, as may an image's. And a spare that
 * never sleeps must not be a suspect for all that the user does. */
static bool must_stay_cold(const struct instance *instance)
{
    bool never_sleeps = instance->plan.jail && !instance->plan.jail->fileless_pid;
    const struct profile *profile = instance->context->profile;

    return (must_be_wary(instance) &&
            (profile->env.set.len || profile->env.pass.len || profile->image)) ||
           (!instance->is_awaited && never_sleeps && may_start_with_code(instance->context));
}

/* For when the sandbox is no longer what it should be, and cannot be made so. */
static bool retire_if_unfit(struct instance *instance)
{
    if (!instance->sandbox)
        return false;

    const struct runtime_traits *traits = traits_of(instance);
    bool cannot_be_guarded = (instance_is_warm(instance) || traits->guards_at_start) &&
                             has_stale_guards(instance) && traits->has_fixed_mounts;

    if (instance->state == INSTANCE_USED && cannot_be_guarded)
        give_up(instance, "a protected file was created or replaced, and this runtime can protect "
                          "it only in a new sandbox");
    else if (cannot_be_guarded)
        start_over(instance, "its guards are out of date");
    else if (instance->state < INSTANCE_USED &&
             instance->layer_generation != instance->context->python_layers.generation)
        start_over(instance, "an environment has a new layer");
    else if (instance->state == INSTANCE_WARM && must_be_wary(instance) && !instance->is_wary)
        start_over(instance, "the home has packages");
    else
        return false;
    return true;
}

/* The life of a sandbox, a step at a time. -EINPROGRESS if there is something to wait for. */
static int take_step(struct instance *instance, struct error *err)
{
    int r = 0;

    if (instance->state == INSTANCE_FAILED ||
        (instance->sandbox && !sandbox_is_settled(instance->sandbox)))
        return -EINPROGRESS;

    /* Code that is running must not wait for its guards to be settled; any other can. */
    bool is_unsettled = (instance->state < INSTANCE_USED || instance->is_awaited) &&
                        (!context_settle(instance->context) ||
                         (instance->sandbox && !python_layers_settle(instance->context)));
    if (is_unsettled && instance->state < INSTANCE_USED)
        return -EINPROGRESS;
    if (retire_if_unfit(instance))
        return 0;
    if (instance->state >= INSTANCE_GUARDING &&
        (has_stale_guards(instance) || instance->must_guard_again))
        return guard(instance, false, err);
    if (is_unsettled)
        return -EINPROGRESS;

    switch (instance->state) {
    case INSTANCE_NEW:
        if ((r = start(instance, err)) == 0)
            set_state(instance, INSTANCE_STARTING, NULL);
        return r;
    case INSTANCE_STARTING:
        set_state(instance, INSTANCE_GUARDING, NULL);
        r = guard(instance, true, err);
        return r < 0 || traits_of(instance)->is_vm ? r : connect_network(instance, err);
    case INSTANCE_GUARDING:
        if (traits_of(instance)->is_vm)
            sandbox_boot(instance->sandbox, max_file_bytes(instance));
        set_state(instance, INSTANCE_CONNECTING, NULL);
        return 0;
    case INSTANCE_CONNECTING:
        if ((r = connect_network(instance, err)) == 0)
            set_state(instance, INSTANCE_COLD, NULL);
        return r;
    case INSTANCE_COLD:
        if ((r = push_files(instance, err)) < 0 || must_stay_cold(instance))
            return r ?: -EINPROGRESS;
        warm_up(instance);
        set_state(instance, INSTANCE_WARM, NULL);
        return 0;
    default:
        if ((r = connect_network(instance, err)) < 0)
            return r;
        if (!instance->is_awaited || !sandbox_has_guest(instance->sandbox))
            return -EINPROGRESS;
        if ((r = push_files(instance, err)) < 0)
            return r;
        if (instance->state == INSTANCE_WARM)
            set_state(instance, INSTANCE_USED, NULL);
        follow_activity(instance);
        instance->is_awaited = false;
        instance->events->on_ready(instance->data);
        return -EINPROGRESS;
    }
}

/* Called whenever something that it may be waiting for has come. */
static void advance(struct instance *instance)
{
    struct error err;
    int r;

    if (context_is_syncing(&instance->waiter))
        return;
    while ((r = take_step(instance, &err)) == 0)
        continue;
    if (r != -EINPROGRESS)
        give_up(instance, err.text);
}

static bool is_out_of_date(struct instance *instance)
{
    context_refresh_python(instance->context);
    software_recheck(instance->context);
    return instance->software_generation != instance->context->software_generation ||
           instance->git_generation != context_git_generation(instance->context) ||
           !plan_is_current(&instance->plan);
}

/* Its call opens the branch afresh. */
static void let_branch_go(struct instance *instance)
{
    if (instance->sandbox)
        start_over(instance, "the workspace has changed under its branch");
    git_view_release(take_ptr(instance->git_view));
    branch_release(&instance->hold);
    instance->waiter.branch = NULL;
}

static void on_context_current(struct context_waiter *waiter)
{
    struct instance *instance = container_of(waiter, struct instance, waiter);

    if (instance->state < INSTANCE_USED) {
        if (instance->is_ahead &&
            !branch_can_wait(instance->context->branches, instance->branch_name))
            let_branch_go(instance);
        else if (instance->sandbox && is_out_of_date(instance))
            start_over(instance, "Python, its packages or a mount have changed");
    }
    advance(instance);
}

static void catch_up(struct instance *instance)
{
    if (instance->state != INSTANCE_FAILED && context_sync(instance->context, &instance->waiter))
        on_context_current(&instance->waiter);
}

static void on_next_turn(void *data)
{
    advance(data);
}

/* Deferred, because advancing may end other instances while the context is still telling them. */
static void on_change(struct context_listener *listener)
{
    struct instance *instance = container_of(listener, struct instance, listener);

    if (instance->state != INSTANCE_FAILED)
        timer_start(&instance->timer, instance->context->loop, 0, on_next_turn, instance);
}

struct instance *instance_new(struct context *context, const char *branch, bool is_spare,
                              const struct instance_events *events, void *data)
{
    struct instance *instance = xnew(struct instance);
    struct error err;

    instance->context = context;
    instance->id = state_new_id();
    instance->branch_name = xstrdup_or_null(branch);
    instance->is_ahead = is_spare && branch;
    instance->listener.on_change = on_change;
    instance->waiter.on_current = on_context_current;
    instance_adopt(instance, events, data);
    LIST_INSERT_HEAD(&context->listeners, &instance->listener, link);

    if (context_open(context, &err) < 0)
        give_up(instance, err.text);
    catch_up(instance);
    return instance;
}

void instance_free(struct instance *instance)
{
    if (!instance)
        return;
    drop_sandbox(instance);
    context_cancel_sync(&instance->waiter);
    git_view_release(instance->git_view);
    branch_release(&instance->hold);
    free(instance->branch_name);
    LIST_REMOVE(&instance->listener, link);
    timer_done(&instance->timer);
    free(instance->failure);
    free(instance);
}

void instance_adopt(struct instance *instance, const struct instance_events *events, void *data)
{
    instance->events = events;
    instance->data = data;
}

void instance_await(struct instance *instance)
{
    struct workspace *workspace = instance->context->workspace;

    /* A guard falls off a file that is replaced, which a remote file system need not report. */
    if (workspace && instance->sandbox && !instance->plan.runtime->traits.has_fixed_mounts)
        instance->must_guard_again = tree_remote_file_system(workspace_tree(workspace));
    instance->must_guard_again |= instance->has_stale_layers;
    granted_refresh(instance->context);
    context_recheck(instance->context);
    instance->is_awaited = instance->must_push = true;
    catch_up(instance);
}

void instance_cancel_await(struct instance *instance)
{
    instance->is_awaited = false;
}

void instance_refresh(struct instance *instance)
{
    if (instance->sandbox &&
        instance->software_generation != instance->context->software_generation)
        catch_up(instance);
}

bool instance_is_warm(const struct instance *instance)
{
    return instance->reached >= INSTANCE_WARM;
}

bool instance_has_python(const struct instance *instance)
{
    return instance->python;
}

bool instance_holds_connection(const struct instance *instance)
{
    return instance->gateway && gateway_holds_connection(instance->gateway);
}

void instance_scan_ports(struct instance *instance, struct strv *notices)
{
    if (instance->gateway)
        gateway_scan(instance->gateway, notices);
}

struct replica *instance_replica(struct instance *instance)
{
    return instance->replica;
}

const char *instance_progress(const struct instance *instance)
{
    return instance->sandbox ? sandbox_progress(instance->sandbox) : NULL;
}

struct branch *instance_branch(struct instance *instance)
{
    return instance->hold.branch;
}

struct sandbox *instance_sandbox(struct instance *instance)
{
    return instance->sandbox;
}

struct activity *instance_activity(struct instance *instance)
{
    return instance->activity;
}

struct git_view *instance_git_view(struct instance *instance)
{
    return instance->git_view;
}
