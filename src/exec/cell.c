#include "exec/cell.h"

#include "base/timer.h"

#include <errno.h>

struct cell {
    struct site *site;
    struct site_listener listener;
    struct site_waiter waiter;
    struct plan plan;
    struct sandbox *sandbox;
    char *branch_name;
    struct branch_hold hold;
    struct gateway *gateway;
    char *python;
    uint64_t software_generation, guard_generation;
    bool is_guarded, is_connected, is_warm;
    bool is_awaited, has_been_used;
    char *failure; /* to be reported from the timer */
    struct timer timer;
    const struct cell_events *events;
    void *data;
};

static void advance(struct cell *cell);
static void catch_up(struct cell *cell);

static void report_failure(void *data)
{
    struct cell *cell = data;

    cell->events->on_ended(cell->data, cell->failure);
}

static void give_up(struct cell *cell, const char *why)
{
    if (cell->failure)
        return;
    cell->failure = xstrdup(why);
    if (cell->sandbox)
        sandbox_kill(cell->sandbox);
    else
        timer_start(&cell->timer, cell->site->loop, 0, report_failure, cell);
}

static void on_settled(void *data)
{
    advance(data);
}

static void on_frame(void *data, const struct frame *frame)
{
    struct cell *cell = data;

    cell->events->on_frame(cell->data, frame);
}

static void on_ended(void *data, const char *why)
{
    struct cell *cell = data;

    cell->events->on_ended(cell->data, cell->failure ?: why);
}

static void on_branch_open(struct branch_hold *hold, const char *why)
{
    struct cell *cell = container_of(hold, struct cell, hold);

    cell->waiter.branch = hold->branch;
    if (hold->branch)
        catch_up(cell);
    else
        give_up(cell, why);
}

static int await_branch(struct cell *cell)
{
    if (!cell->branch_name || cell->hold.branch)
        return 0;
    if (!cell->hold.on_open) {
        cell->hold.on_open = on_branch_open;
        branch_acquire(cell->site->branches, cell->branch_name, &cell->hold);
    }
    return -EINPROGRESS;
}

static int start(struct cell *cell, struct error *err)
{
    static const struct sandbox_events events = { on_settled, on_frame, on_ended };
    struct site *site = cell->site;

    int r = machine_prepare(&site->machine, err) ?: await_branch(cell);
    if (r == 0)
        r = site_plan(site, cell->hold.branch, &cell->plan, err);
    if (r < 0)
        return r;

    cell->software_generation = site->software_generation;
    cell->python = xstrdup_or_null(site->python.path);
    return sandbox_start(&site->machine, &cell->plan, &events, cell, &cell->sandbox, err);
}

static void stop(struct cell *cell)
{
    gateway_free(take_ptr(cell->gateway));
    sandbox_free(take_ptr(cell->sandbox));
    plan_done(&cell->plan);
    free(take_ptr(cell->python));
    cell->is_guarded = cell->is_connected = cell->is_warm = false;
}

static int guard(struct cell *cell, struct error *err)
{
    struct site *site = cell->site;
    cleanup(guard_paths_done) struct guard_paths guards = { 0 };

    if (cell->is_guarded && cell->guard_generation == site_guard_generation(site))
        return 0;

    strv_add_all(&guards.read_only, &cell->plan.guards.read_only);
    strv_add_all(&guards.hidden, &cell->plan.guards.hidden);
    int r = site_guards(site, &guards, err);
    if (r < 0)
        return r;

    cell->is_guarded = true;
    cell->guard_generation = site_guard_generation(site);
    if (!guards.read_only.len && !guards.hidden.len)
        return 0;

    struct guard_anchor anchor = { site->root,
                                   site->workspace ? site_root_fd(site, cell->hold.branch) : -1 };
    sandbox_guard(cell->sandbox, site->workspace ? &anchor : NULL, &guards);
    return 0;
}

static void on_gateway_open(void *data, const char *why)
{
    struct cell *cell = data;

    cell->is_connected = !why;
    if (why)
        give_up(cell, why);
    else
        advance(cell);
}

static void on_verdict(void *data, const char *target, bool allowed, const char *notice)
{
    struct cell *cell = data;

    if (cell->events->on_verdict)
        cell->events->on_verdict(cell->data, target, allowed, notice);
}

static int await_gateway(struct cell *cell, struct error *err)
{
    static const struct gateway_events events = { on_gateway_open, on_verdict };

    if (!cell->site->egress || cell->is_connected)
        return 0;
    if (cell->gateway)
        return -EINPROGRESS;
    return gateway_open(cell->site->egress, sandbox_guest(cell->sandbox), &events, cell,
                        &cell->gateway, err)
               ?: -EINPROGRESS;
}

/* Not before the guards are up: Python runs what it finds in its environment. */
static void warm_up(struct cell *cell)
{
    const struct site *site = cell->site;
    const struct buf *filter = &site->machine.filters.narrow;
    struct channel *channel = sandbox_channel(cell->sandbox);
    struct frame_prepare prepare = {
        .max_file_bytes =
            plan_disk_ceiling(&cell->plan) + site_largest_file(site, cell->hold.branch),
        .max_processes = cage_process_rlimit(sandbox_cage(cell->sandbox)),
        .languages = (cell->python ? 1U << LANGUAGE_PYTHON : 0) |
                     (site->profile->sandbox.subprocesses ? 1U << LANGUAGE_BASH : 0),
    };

    STRV_FOREACH(entry, &cell->plan.env)
        channel_send(channel, FRAME_ENV, 0, entry, strlen(entry));
    if (cell->python)
        channel_send(channel, FRAME_PYTHON, 0, cell->python, strlen(cell->python));
    STRV_FOREACH(module, &site->profile->python.preload)
        channel_send(channel, FRAME_PRELOAD, 0, module, strlen(module));
    if (filter->len)
        channel_send(channel, FRAME_FILTER, 0, filter->data, filter->len);
    channel_send(channel, FRAME_PREPARE, 0, &prepare, sizeof prepare);
    channel_flush(channel);
    cell->is_warm = true;
}

/* Nothing that code wrote may run while no call is there to answer for it. */
static bool must_stay_cold(const struct cell *cell)
{
    return cell->site->home_has_packages && !cell->is_awaited && !cell->has_been_used;
}

static bool needs_guards_it_cannot_take(const struct cell *cell)
{
    return cell->is_warm && cell->plan.runtime->is_nested &&
           cell->guard_generation != site_guard_generation(cell->site);
}

/* Takes whatever step is next. Called whenever something that it may be waiting for has come. */
static void advance(struct cell *cell)
{
    struct error err;

    if (cell->failure || site_is_syncing(&cell->waiter))
        return;

    if (needs_guards_it_cannot_take(cell)) {
        if (cell->has_been_used) {
            give_up(cell, "a protected file was created or replaced, and this runtime can protect "
                          "it only in a new sandbox");
            return;
        }
        stop(cell);
    }

    if (cell->is_warm && must_stay_cold(cell))
        stop(cell);

    int r = cell->sandbox ? 0 : start(cell, &err);
    if (r == 0 && sandbox_is_settled(cell->sandbox))
        r = guard(cell, &err) ?: await_gateway(cell, &err);
    if (r < 0 && r != -EINPROGRESS)
        give_up(cell, err.text);
    if (r < 0 || !sandbox_is_settled(cell->sandbox) || must_stay_cold(cell))
        return;

    if (!cell->is_warm)
        warm_up(cell);
    if (cell->is_awaited && sandbox_has_guest(cell->sandbox)) {
        cell->is_awaited = false;
        cell->has_been_used = true;
        cell->events->on_ready(cell->data);
    }
}

static bool is_out_of_date(struct cell *cell)
{
    site_refresh_python(cell->site);
    return cell->software_generation != cell->site->software_generation ||
           !plan_is_current(&cell->plan);
}

static void on_site_current(struct site_waiter *waiter)
{
    struct cell *cell = container_of(waiter, struct cell, waiter);

    if (cell->sandbox && !cell->has_been_used && !cell->failure && is_out_of_date(cell))
        stop(cell);
    advance(cell);
}

static void catch_up(struct cell *cell)
{
    if (!cell->failure && site_sync(cell->site, &cell->waiter))
        on_site_current(&cell->waiter);
}

static void on_next_turn(void *data)
{
    advance(data);
}

/* Deferred, because advancing may end other cells while the site is still telling them. */
static void on_news(struct site_listener *listener)
{
    struct cell *cell = container_of(listener, struct cell, listener);

    if (!cell->failure)
        timer_start(&cell->timer, cell->site->loop, 0, on_next_turn, cell);
}

struct cell *cell_new(struct site *site, const char *branch, const struct cell_events *events,
                      void *data)
{
    struct cell *cell = xnew(struct cell);
    struct error err;

    cell->site = site;
    cell->branch_name = xstrdup_or_null(branch);
    cell->listener.on_news = on_news;
    cell->waiter.on_current = on_site_current;
    cell_adopt(cell, events, data);
    LIST_INSERT_HEAD(&site->listeners, &cell->listener, link);

    if (site_open(site, &err) < 0)
        give_up(cell, err.text);
    catch_up(cell);
    return cell;
}

void cell_free(struct cell *cell)
{
    if (!cell)
        return;
    stop(cell);
    site_cancel_sync(&cell->waiter);
    branch_release(&cell->hold);
    free(cell->branch_name);
    LIST_REMOVE(&cell->listener, link);
    timer_done(&cell->timer);
    free(cell->failure);
    free(cell);
}

void cell_adopt(struct cell *cell, const struct cell_events *events, void *data)
{
    cell->events = events;
    cell->data = data;
}

void cell_await(struct cell *cell)
{
    cell->is_awaited = true;
    catch_up(cell);
}

void cell_cancel_await(struct cell *cell)
{
    cell->is_awaited = false;
}

bool cell_is_warm(const struct cell *cell)
{
    return cell->is_warm;
}

bool cell_has_python(const struct cell *cell)
{
    return cell->python;
}

struct branch *cell_branch(struct cell *cell)
{
    return cell->hold.branch;
}

struct sandbox *cell_sandbox(struct cell *cell)
{
    return cell->sandbox;
}
