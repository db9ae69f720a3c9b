#include "fake_backend.h"

#include "base/fd.h"

#include <bsd/sys/queue.h>
#include <criterion/criterion.h>
#include <sys/socket.h>

#define TICK_MS 1

struct fake_sandbox {
    struct sandbox sandbox;
    TAILQ_ENTRY(fake_sandbox) link; /* until it has exited */
    struct timer tick;
    int stream;
    struct buf received, code;
    unsigned due; /* a bit for each step that it has yet to take */
    uint32_t run;
    struct socket_request *request;
    bool has_exited;
};

#define FAKE(base) container_of(base, struct fake_sandbox, sandbox)

struct fake fake;
static struct backend the_backend;
static struct runtime runtime;
static TAILQ_HEAD(, fake_sandbox) living = TAILQ_HEAD_INITIALIZER(living);

static void send_frame(struct fake_sandbox *box, enum frame_type type, uint32_t run,
                       const void *payload, size_t len)
{
    cleanup_buf struct buf frame = { 0 };

    frame_add(&frame, type, run, payload, len);
    cr_assert_eq(write_all(box->stream, frame.data, frame.len), 0);
}

static void finish_run(struct fake_sandbox *box, uint32_t exit_code)
{
    struct frame_done done = { .exit_code = exit_code };

    send_frame(box, FRAME_DONE, box->run, &done, sizeof done);
}

static void obey(struct fake_sandbox *box, const struct frame *frame)
{
    bool waits = streq(buf_str(&box->code), CODE_THAT_WAITS);

    if (frame->type == FRAME_PREPARE && fake.traits.has_outer_stage) {
        box->due |= 1U << STEP_GUEST_HELLO;
    } else if (frame->type == FRAME_CODE) {
        buf_done(&box->code);
        buf_add(&box->code, frame->payload, frame->len);
    } else if (frame->type == FRAME_START) {
        fake.runs++;
        box->run = frame->run;
        if (!waits && !streq(buf_str(&box->code), CODE_THAT_IGNORES))
            finish_run(box, 0);
    } else if (frame->type >= FRAME_INTERRUPT && frame->type <= FRAME_SWEEP) {
        buf_add_char(&fake.signals, "iks"[frame->type - FRAME_INTERRUPT]);
        if (waits && frame->type == FRAME_INTERRUPT)
            finish_run(box, 130);
    }
}

static void read_frames(struct fake_sandbox *box)
{
    struct buf *received = &box->received;
    struct frame frame;
    char bytes[4 * KIB];

    for (ssize_t got; (got = recv(box->stream, bytes, sizeof bytes, MSG_DONTWAIT)) > 0;)
        buf_add(received, bytes, got);
    for (ssize_t len; (len = frame_parse(buf_str(received), received->len, &frame)) > 0;) {
        obey(box, &frame);
        buf_drop_front(received, len);
    }
}

static void bury(struct fake_sandbox *box)
{
    if (box->has_exited)
        return;
    box->has_exited = true;
    fake.alive--;
    TAILQ_REMOVE(&living, box, link);
    timer_done(&box->tick);
    close_fd(&box->stream);
}

static void die(struct fake_sandbox *box)
{
    bury(box);
    sandbox_note_exit(&box->sandbox, "the fake has died");
}

static bool takes(struct fake_sandbox *box, enum fake_step step)
{
    bool is_due = box->due & (1U << step) && fake.stalls_at != step;

    if (is_due)
        box->due &= ~(1U << step);
    return is_due;
}

/* As if the kernel had no family of them, so that nothing listens on the host. */
static void hand_over_sockets(struct socket_request *request)
{
    int fds[SANDBOX_MAX_SOCKETS];

    memset(fds, -1, sizeof fds);
    request->job = NULL;
    request->on_made(request, fake.listen_problem ? NULL : fds, fake.listen_problem);
}

/* One step a tick, since the owner may free the sandbox over any. */
static void on_tick(void *data)
{
    struct fake_sandbox *box = data;
    struct sandbox *sandbox = &box->sandbox;

    timer_start(&box->tick, the_backend.options.loop, TICK_MS, on_tick, box);
    if (!(box->due & (1U << STEP_EXIT)))
        read_frames(box);

    if (takes(box, STEP_EXIT))
        die(box);
    else if (takes(box, STEP_HELLO) || takes(box, STEP_GUEST_HELLO))
        send_frame(box, FRAME_HELLO, 0, NULL, 0);
    else if (takes(box, STEP_GUARD))
        sandbox_note_guarded(sandbox, fake.guard_problem);
    else if (takes(box, STEP_LISTEN))
        hand_over_sockets(box->request);
}

static int attach(maybe_unused struct sandbox *sandbox, maybe_unused struct error *err)
{
    return 0;
}

static int guard(struct sandbox *sandbox, maybe_unused const struct guard_anchor *anchor,
                 maybe_unused const struct guard_paths *guards)
{
    fake.guarded++;
    FAKE(sandbox)->due |= 1U << STEP_GUARD;
    return 0;
}

static void abandon(struct socket_request *request)
{
    struct fake_sandbox *box = take_ptr(request->job);

    box->due &= ~(1U << STEP_LISTEN);
}

static int make_sockets(struct sandbox *sandbox, maybe_unused const int *families,
                        maybe_unused size_t count, struct socket_request *request)
{
    FAKE(sandbox)->request = request;
    request->job = FAKE(sandbox);
    request->abandon = abandon;
    FAKE(sandbox)->due |= 1U << STEP_LISTEN;
    return 0;
}

static void begin_run(maybe_unused struct sandbox *sandbox)
{
}

static enum breach check(maybe_unused struct sandbox *sandbox)
{
    enum breach breach = fake.breach;

    fake.breach = BREACH_NONE;
    return breach;
}

static enum breach end_run(struct sandbox *sandbox, maybe_unused struct usage *usage)
{
    return check(sandbox);
}

static uint64_t measure(maybe_unused const struct sandbox *sandbox, enum measure what)
{
    fake.looks += what == MEASURE_SLEEP_STAMP;
    return what == MEASURE_SLEEP_STAMP && !fake.is_busy ? 1 + fake.runs + fake.wakings : 0;
}

static bool survives(maybe_unused const struct sandbox *sandbox, maybe_unused enum breach breach)
{
    return !fake.is_breach_fatal;
}

static void kill_sandbox(struct sandbox *sandbox, maybe_unused bool has_hung_up)
{
    FAKE(sandbox)->due = 1U << STEP_EXIT;
}

static void free_sandbox(struct sandbox *sandbox)
{
    struct fake_sandbox *box = FAKE(sandbox);

    bury(box);
    buf_done(&box->received);
    buf_done(&box->code);
    free(box);
}

static int start(maybe_unused struct backend *backend, maybe_unused const struct plan *plan,
                 struct sandbox **ret, int *ret_stream, maybe_unused struct error *err)
{
    static const struct sandbox_ops ops = {
        NULL,    attach,  guard,    make_sockets, begin_run,    check,
        end_run, measure, survives, kill_sandbox, free_sandbox,
    };
    struct fake_sandbox *box = xnew(struct fake_sandbox);
    int ends[2];

    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    *box = (struct fake_sandbox){ .sandbox.ops = &ops, .stream = ends[1], .due = 1U << STEP_HELLO };
    TAILQ_INSERT_TAIL(&living, box, link);
    timer_start(&box->tick, the_backend.options.loop, TICK_MS, on_tick, box);
    fake.started++;
    fake.alive++;
    *ret = &box->sandbox;
    *ret_stream = ends[0];
    return 0;
}

static int prepare(struct backend *backend, struct error *err)
{
    const struct runtime *plain;

    if (fake.stalls_at == STEP_PROBE)
        return -EINPROGRESS;
    if (fake.refusal)
        return fail(err, -ENOENT, "%s", fake.refusal);
    cr_assert_eq(runtime_find("bubblewrap", &plain, err), 0);
    runtime = (struct runtime){ "fake", fake.traits, .adapt = plain->adapt };
    backend->runtime = &runtime;
    return 0;
}

static void free_backend(maybe_unused struct backend *backend)
{
    buf_done(&fake.signals);
}

struct backend *fake_backend_new(const struct backend_options *options)
{
    static const struct backend_ops ops = { prepare, start, .free = free_backend };

    the_backend = (struct backend){ &ops, *options };
    return &the_backend;
}

void fake_resume(void)
{
    bool was_probing = fake.stalls_at == STEP_PROBE;

    fake.stalls_at = STEP_NONE;
    if (was_probing)
        the_backend.options.on_probed(the_backend.options.data);
}

static struct fake_sandbox *oldest(void)
{
    cr_assert_not(TAILQ_EMPTY(&living), "no sandbox is alive");
    return TAILQ_FIRST(&living);
}

void fake_die(void)
{
    die(oldest());
}

void fake_send(enum frame_type type, uint32_t run, const void *payload, size_t len)
{
    send_frame(oldest(), type, run ?: oldest()->run, payload, len);
}

void fake_finish_run(uint32_t exit_code)
{
    finish_run(oldest(), exit_code);
}
