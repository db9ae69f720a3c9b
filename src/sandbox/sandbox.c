#include "sandbox/backend.h"

#include "base/state.h"

#include <unistd.h>

#define START_TIMEOUT_MS 60000
#define SLOW_START_TIMEOUT_MS (2 * 3600e3)

static const struct state states[] = {
    [SANDBOX_STARTING] = { "starting", STATE_BIT(SANDBOX_OUTER_UP) | STATE_BIT(SANDBOX_UP) |
                                           STATE_BIT(SANDBOX_DYING) },
    [SANDBOX_OUTER_UP] = { "outer-up", STATE_BIT(SANDBOX_UP) | STATE_BIT(SANDBOX_DYING) },
    [SANDBOX_UP] = { "up", STATE_BIT(SANDBOX_DYING) },
    [SANDBOX_DYING] = { "dying" },
};

static void set_state(struct sandbox *sandbox, enum sandbox_state state)
{
    state_check_move(&(struct state_machine){ "sandbox", states }, sandbox->id, sandbox->state,
                     state, sandbox->why);
    sandbox->state = state;
    if (state != SANDBOX_DYING)
        sandbox->reached = state;
    else
        link_hang_up(sandbox->link);
    if (state != SANDBOX_OUTER_UP)
        timer_stop(&sandbox->timer);
}

int backend_prepare(struct backend *backend, struct error *err)
{
    return backend->ops->prepare(backend, err);
}

const char *backend_limit_means(const struct backend *backend, enum resource resource)
{
    return backend->ops->limit_means(backend, resource);
}

void backend_free(struct backend *backend)
{
    if (!backend)
        return;
    filters_done(&backend->filters);
    backend->ops->free(backend);
}

/* `why` is NULL if the owner asked for it. */
static void end(struct sandbox *sandbox, const char *why)
{
    if (sandbox->state == SANDBOX_DYING)
        return;
    sandbox->why = xstrdup_or_null(why);
    sandbox->was_killed = !why;
    set_state(sandbox, SANDBOX_DYING);
    sandbox->ops->kill(sandbox, false);
}

void sandbox_kill(struct sandbox *sandbox)
{
    end(sandbox, NULL);
}

static void on_start_timeout(void *data)
{
    struct sandbox *sandbox = data;

    end(sandbox,
        sandbox->progress ? "the sandbox did not start within two hours"
        : sandbox->is_booting
            ? "the virtual machine did not boot within a minute. Unless this machine is "
              "overloaded, its KVM does not work, as is common within another virtual machine, or "
              "\"microvm.kernel\" cannot be a guest"
            : "the sandbox did not start within a minute. Is the machine overloaded, or a mounted "
              "file system hung?");
}

void sandbox_note_progress(struct sandbox *sandbox, const char *progress)
{
    if (sandbox->state != SANDBOX_STARTING)
        return;
    if (!sandbox->progress)
        timer_start(&sandbox->timer, sandbox->backend->options.loop, SLOW_START_TIMEOUT_MS,
                    on_start_timeout, sandbox);
    free(sandbox->progress);
    sandbox->progress = xstrdup(progress);
    log_error("%s: %s", sandbox->name, progress);
}

static void on_link_failure(void *data, const char *why)
{
    end(data, why);
}

static int take_hello(struct sandbox *sandbox, const struct frame *hello, struct error *err)
{
    const struct backend *backend = sandbox->backend;
    bool is_first = sandbox->state == SANDBOX_STARTING;
    struct link_options options = {
        backend->options.loop,    sandbox->channel,
        backend->options.profile, backend->runtime->traits.copies_files,
        on_link_failure,          sandbox,
        sandbox->is_booting,
    };

    int r = backend->runtime->traits.has_image || sandbox->is_booting
                ? link_open(&options, hello, &sandbox->link, err)
                : 0;
    sandbox->is_booting = false;
    return r == 0 && is_first ? sandbox->ops->attach(sandbox, err) : r;
}

static void on_frame(void *data, const struct frame *frame)
{
    struct sandbox *sandbox = data;
    bool is_first = sandbox->state == SANDBOX_STARTING;
    bool has_outer_stage = sandbox->backend->runtime->traits.has_outer_stage;
    struct error err;

    if (sandbox->link && link_take(sandbox->link, frame))
        return;
    if (sandbox_has_guest(sandbox)) {
        sandbox->events->on_frame(sandbox->data, frame);
    } else if (sandbox->state == SANDBOX_DYING || frame->type != FRAME_HELLO) {
        end(sandbox, "the sandbox's first process did not introduce itself");
    } else if (take_hello(sandbox, frame, &err) < 0) {
        end(sandbox, err.text);
    } else {
        set_state(sandbox, is_first && has_outer_stage ? SANDBOX_OUTER_UP : SANDBOX_UP);
        sandbox->events->on_settled(sandbox->data);
    }
}

static void on_broken(void *data)
{
    struct sandbox *sandbox = data;

    if (sandbox->state != SANDBOX_DYING)
        set_state(sandbox, SANDBOX_DYING);
    sandbox->ops->kill(sandbox, true);
}

static ssize_t read_stream(void *data, int fd, char *into, size_t room)
{
    struct sandbox *sandbox = data;

    return sandbox->ops->read ? sandbox->ops->read(sandbox, fd, into, room) : read(fd, into, room);
}

static void report_exit(void *data)
{
    struct sandbox *sandbox = data;
    void (*on_gone)(void *data) = sandbox->on_gone;
    void *owner = sandbox->data;

    if (!on_gone) {
        sandbox->events->on_ended(owner, sandbox->why);
        return;
    }
    sandbox_free(sandbox);
    on_gone(owner);
}

static void ignore_settling(maybe_unused void *data)
{
}

static void ignore_frame(maybe_unused void *data, maybe_unused const struct frame *frame)
{
}

void sandbox_dispose(struct sandbox *sandbox, void (*on_gone)(void *data), void *data)
{
    static const struct sandbox_events ignored = { ignore_settling, ignore_frame };

    sandbox->events = &ignored;
    sandbox->on_gone = on_gone;
    sandbox->data = data;
    sandbox_kill(sandbox);
    if (sandbox->has_exited)
        timer_start(&sandbox->timer, sandbox->backend->options.loop, 0, report_exit, sandbox);
}

void sandbox_note_exit(struct sandbox *sandbox, const char *why)
{
    sandbox->has_exited = true;
    if (!sandbox->why && !sandbox->was_killed)
        sandbox->why = xstrdup(why);
    if (sandbox->state != SANDBOX_DYING)
        set_state(sandbox, SANDBOX_DYING);
    /* Reported from the timer, since the owner may free the sandbox over one of the last frames. */
    timer_start(&sandbox->timer, sandbox->backend->options.loop, 0, report_exit, sandbox);
    channel_drain(sandbox->channel);
}

int sandbox_start(struct backend *backend, const struct plan *plan,
                  const struct sandbox_events *events, void *data, struct sandbox **ret,
                  struct error *err)
{
    static const struct channel_events stream_events = { on_frame, on_broken, read_stream };
    uv_loop_t *loop = backend->options.loop;
    struct sandbox *sandbox;
    int stream;

    int r = backend->ops->start(backend, plan, &sandbox, &stream, err);
    if (r < 0)
        return r;

    sandbox->backend = backend;
    sandbox->id = state_new_id();
    sandbox->events = events;
    sandbox->data = data;
    r = channel_open(loop, stream, &stream_events, sandbox, &sandbox->channel);
    if (r < 0) {
        sandbox_free(sandbox);
        return fail(err, r, "cannot start a sandbox: %s", strerror(-r));
    }
    timer_start(&sandbox->timer, loop, START_TIMEOUT_MS, on_start_timeout, sandbox);
    *ret = sandbox;
    return 0;
}

void sandbox_free(struct sandbox *sandbox)
{
    if (!sandbox)
        return;
    if (sandbox->state != SANDBOX_DYING)
        set_state(sandbox, SANDBOX_DYING);
    timer_done(&sandbox->timer);
    link_free(sandbox->link);
    channel_free(sandbox->channel);
    free(sandbox->name);
    free(sandbox->node);
    free(sandbox->progress);
    free(sandbox->why);
    sandbox->ops->free(sandbox);
}

bool sandbox_is_settled(const struct sandbox *sandbox)
{
    return (sandbox->state == SANDBOX_OUTER_UP || sandbox->state == SANDBOX_UP) &&
           !sandbox->is_guarding && !sandbox->is_booting;
}

void sandbox_boot(struct sandbox *sandbox, uint64_t max_file_bytes)
{
    sandbox->is_booting = true;
    channel_send(sandbox->channel, FRAME_BOOT, 0, &max_file_bytes, sizeof max_file_bytes);
    channel_flush(sandbox->channel);
}

bool sandbox_has_guest(const struct sandbox *sandbox)
{
    return sandbox->reached == SANDBOX_UP;
}

struct channel *sandbox_channel(struct sandbox *sandbox)
{
    return sandbox->channel;
}

struct link *sandbox_link(struct sandbox *sandbox)
{
    return sandbox->link;
}

const char *sandbox_name(const struct sandbox *sandbox)
{
    return sandbox->name;
}

const char *sandbox_node(const struct sandbox *sandbox)
{
    return sandbox->node;
}

const char *sandbox_progress(const struct sandbox *sandbox)
{
    return sandbox->state == SANDBOX_STARTING ? sandbox->progress : NULL;
}

void sandbox_note_guarded(struct sandbox *sandbox, const char *problem)
{
    struct error why;

    sandbox->is_guarding = false;
    if (!problem) {
        sandbox->events->on_settled(sandbox->data);
        return;
    }
    fail(&why, 0, "the workspace's protected files could not be kept safe (%s)", problem);
    end(sandbox, why.text);
}

void sandbox_guard(struct sandbox *sandbox, const struct guard_anchor *anchor,
                   const struct guard_paths *guards)
{
    struct error why;

    int r = sandbox->ops->guard(sandbox, anchor, guards);
    sandbox->is_guarding = r == 0;
    if (r < 0) {
        fail(&why, r, "cannot start the helper that protects files: %s", strerror(-r));
        end(sandbox, why.text);
    }
}

int sandbox_make_sockets(struct sandbox *sandbox, const int *families, size_t count,
                         struct socket_request *request)
{
    return sandbox->ops->make_sockets(sandbox, families, count, request);
}

void sandbox_abandon_request(struct socket_request *request)
{
    if (request->job)
        request->abandon(request);
}

void sandbox_begin_run(struct sandbox *sandbox)
{
    sandbox->ops->begin_run(sandbox);
}

enum breach sandbox_end_run(struct sandbox *sandbox, struct usage *usage)
{
    return sandbox->ops->end_run(sandbox, usage);
}

enum breach sandbox_check(struct sandbox *sandbox)
{
    return sandbox->ops->check(sandbox);
}

bool sandbox_survives(const struct sandbox *sandbox, enum breach breach)
{
    return sandbox->ops->survives(sandbox, breach);
}

uint64_t sandbox_measure(const struct sandbox *sandbox, enum measure measure)
{
    return sandbox->ops->measure(sandbox, measure);
}
