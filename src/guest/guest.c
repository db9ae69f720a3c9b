#include "guest/guest.h"

#include "base/error.h"
#include "base/fd.h"
#include "guest/checkpoint.h"
#include "guest/foreground.h"
#include "guest/run_output.h"
#include "guest/setgid.h"
#include "guest/tool_socket.h"
#include "guest/uplink.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>

#define READ_BYTES (64 * KIB)

struct guest {
    struct foreground foreground;
    int child_signals;
    struct buf received; /* less than one frame, between reads */
    struct run_spec next;
    struct guest_extension *extension; /* or NULL */
};

static _Noreturn void die(const char *why)
{
    log_error("guest: %s", why);
    _exit(EXIT_FAILURE);
}

void guest_copy_payload(const struct frame *frame, void *ret, size_t size)
{
    if (frame->len != size)
        die("a frame has the wrong length");
    memcpy(ret, frame->payload, size);
}

static void start_run(struct guest *guest, const struct frame *frame)
{
    struct frame_start start;

    guest_copy_payload(frame, &start, sizeof start);
    guest->next.in_session = start.flags & START_IN_SESSION;
    if (guest->foreground.run.number || !frame->run || start.kernel >= KERNEL_COUNT ||
        start.kind > (guest->next.in_session ? RUN_RESTORE : RUN_CODE))
        die("this run cannot start");
    foreground_start(&guest->foreground, frame->run, start, &guest->next);
    buf_done(&guest->next.code);
    buf_done(&guest->next.variables);
    buf_done(&guest->next.source);
    free(take_ptr(guest->next.source_path));
}

/* One that does not fit is left out, which is better than losing the run. */
static void add_variable(struct guest *guest, const struct frame *frame)
{
    struct buf *variables = &guest->next.variables;

    if (!frame->run) {
        strv_push(&guest->foreground.settings.env, xstrndup(frame->payload, frame->len));
    } else if (variables->len + frame->len < GUEST_MAX_RUN_ENV) {
        buf_add(variables, frame->payload, frame->len);
        buf_add_char(variables, '\0');
    }
}

static void enter_directory(const struct frame *frame)
{
    cleanup_free char *path = xstrndup(frame->payload, frame->len);
    struct error err;

    if (chdir(path) < 0) {
        fail_errno(&err, "cannot enter %s", path);
        die(err.text);
    }
}

static void control_run(struct foreground *foreground, const struct frame *frame)
{
    if (!frame->run || frame->run != foreground->run.number)
        return;
    if (frame->type == FRAME_INPUT)
        feed_add(&foreground->input, frame->payload, frame->len);
    else if (frame->type == FRAME_INPUT_END)
        feed_end(&foreground->input);
    else
        foreground_signal(foreground, frame->type == FRAME_KILL ? SIGKILL : SIGINT);
}

static void handle_frame(struct guest *guest, const struct frame *frame)
{
    struct settings *settings = &guest->foreground.settings;

    if (guest->extension && guest->extension->take(settings, frame))
        return;
    switch (frame->type) {
    case FRAME_ENV:
        add_variable(guest, frame);
        break;
    case FRAME_PRELOAD:
        strv_push(&settings->preload, xstrndup(frame->payload, frame->len));
        break;
    case FRAME_CWD:
        enter_directory(frame);
        break;
    case FRAME_PYTHON:
        free(settings->python);
        settings->python = xstrndup(frame->payload, frame->len);
        break;
    case FRAME_FILTER:
        buf_add(&settings->filter, frame->payload, frame->len);
        break;
    case FRAME_PREPARE:
        guest_copy_payload(frame, &settings->limits, sizeof settings->limits);
        if (settings->limits.has_tools && tool_socket_open() < 0)
            die("cannot listen for calls to tools");
        foreground_prepare(&guest->foreground);
        break;
    case FRAME_CODE:
        if (guest->next.code.len + frame->len > GUEST_MAX_CODE)
            die("the code is too long");
        buf_add(&guest->next.code, frame->payload, frame->len);
        break;
    case FRAME_SOURCE:
        guest->next.source = guest->next.code;
        guest->next.code = (struct buf){ 0 };
        guest->next.source_path = xstrndup(frame->payload, frame->len);
        break;
    case FRAME_START:
        start_run(guest, frame);
        break;
    case FRAME_INPUT:
    case FRAME_INPUT_END:
    case FRAME_INTERRUPT:
    case FRAME_KILL:
        control_run(&guest->foreground, frame);
        break;
    case FRAME_TOOL_REPLY:
    case FRAME_TOOL_END:
        tool_socket_take(frame);
        break;
    case FRAME_SWEEP:
        processes_sweep();
        break;
    case FRAME_EVICT:
        checkpoint_evict_copies();
        break;
    default:
        die("a frame is of an unknown type");
    }
}

static void read_server(struct guest *guest)
{
    struct buf *received = &guest->received;
    ssize_t got = read(UPLINK_FD, buf_reserve(received, READ_BYTES), READ_BYTES), taken;
    struct frame frame;
    size_t used = 0;

    /* With process 1 gone, the kernel kills all the rest. */
    if (got <= 0)
        _exit(EXIT_SUCCESS);
    buf_set_len(received, received->len + got);

    while ((taken = frame_parse(received->data + used, received->len - used, &frame)) > 0) {
        handle_frame(guest, &frame);
        used += taken;
    }
    if (taken < 0)
        die("a frame is too long");
    buf_drop_front(received, used);
}

static void reap_children(struct guest *guest)
{
    struct signalfd_siginfo signal;

    if (read(guest->child_signals, &signal, sizeof signal) > 0)
        foreground_reap(&guest->foreground);
}

static void report_input_taken(struct foreground *foreground)
{
    struct feed *input = &foreground->input;

    if (foreground->run.number && !input->ending && input->taken > input->reported) {
        input->reported = input->taken;
        uplink_send(FRAME_INPUT_TAKEN, foreground->run.number, &input->taken, sizeof input->taken);
    }
}

static void serve_once(struct guest *guest)
{
    enum {
        SERVER,
        CHILDREN,
        COPY,
        INPUT,
        EXTENSION,
        KERNELS = EXTENSION + GUEST_EXTENSION_FDS,
        OUTPUTS = KERNELS + KERNEL_COUNT
    };
    static struct pollfd fds[OUTPUTS + RUN_OUTPUT_MAX_PIPES + TOOL_SOCKET_MAX_FDS];
    struct foreground *foreground = &guest->foreground;
    int timeout_ms = foreground_settle(foreground);

    report_input_taken(foreground);
    /* The end of a run takes along whatever can wait. */
    if (foreground->run.number)
        uplink_flush_urgent();
    else
        uplink_flush();
    fds[SERVER] = (struct pollfd){ UPLINK_FD, POLLIN };
    fds[CHILDREN] = (struct pollfd){ guest->child_signals, POLLIN };
    fds[COPY] = (struct pollfd){ checkpoint_channel(), POLLIN };
    fds[INPUT] = (struct pollfd){ feed_waiting_fd(&foreground->input), POLLOUT };
    for (int i = 0; i < GUEST_EXTENSION_FDS; i++)
        fds[EXTENSION + i] =
            (struct pollfd){ guest->extension ? guest->extension->fds[i] : -1, POLLIN };
    for (enum kernel kernel = 0; kernel < KERNEL_COUNT; kernel++)
        fds[KERNELS + kernel] = (struct pollfd){ foreground_kernel_channel(kernel), POLLIN };

    size_t outputs = run_output_watch(fds + OUTPUTS, &timeout_ms);
    size_t callers = tool_socket_watch(fds + OUTPUTS + outputs);
    if (poll(fds, OUTPUTS + outputs + callers, timeout_ms) < 0 && errno != EINTR)
        die(strerror(errno));

    /* The server comes last, so that no run is given to an interpreter known to be dead. */
    run_output_serve(fds + OUTPUTS, outputs);
    tool_socket_serve(fds + OUTPUTS + outputs, callers);
    if (guest->extension && (fds[EXTENSION].revents || fds[EXTENSION + 1].revents))
        guest->extension->serve();
    if (fds[INPUT].revents)
        feed_write(&foreground->input);
    for (enum kernel kernel = 0; kernel < KERNEL_COUNT; kernel++)
        if (fds[KERNELS + kernel].revents)
            foreground_read_kernel(foreground, kernel);
    if (fds[COPY].revents)
        foreground_read_copy(foreground);
    if (fds[CHILDREN].revents)
        reap_children(guest);
    if (fds[SERVER].revents)
        read_server(guest);
}

/* Leaves no handler: the kernel gives process 1 no signal from inside that lacks one. */
static int watch_children(void)
{
    sigset_t signals;

    for (int number = 1; number < NSIG; number++)
        signal(number, number == SIGPIPE ? SIG_IGN : SIG_DFL);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    /* Held from the moment of a fork, for spawn_interpreter() to decide. */
    sigaddset(&signals, SIGINT);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    sigdelset(&signals, SIGINT);
    return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

static _Noreturn void serve(bool is_nested, struct guest_extension *extension)
{
    static struct guest guest;

    /* It signals every process it can see, which anywhere else would be the user's. */
    if (getpid() != 1)
        die("this runs only as process 1 of a sandbox");

    /* Keeps the code, which has the same user, out of our memory and descriptors. */
    if (prctl(PR_SET_DUMPABLE, 0) < 0)
        die(strerror(errno));
    if (!extension)
        closefrom(STDERR_FILENO + 1);
    fcntl(UPLINK_FD, F_SETFL, 0);

    guest.child_signals = watch_children();
    if (guest.child_signals < 0)
        die(strerror(errno));
    guest.foreground.input.fd = -1;
    guest.foreground.counts_tasks = is_nested;
    if (!is_nested && !(extension && extension->is_unfiltered) && setgid_supervise() < 0)
        die("cannot load the filter against setgid files");
    guest.extension = extension;
    if (extension) {
        guest.foreground.before_done = extension->before_done;
        extension->begin(&guest.foreground.settings);
    } else {
        uplink_send(FRAME_HELLO, 0, "", 0);
    }
    for (;;)
        serve_once(&guest);
}

int guest_main(maybe_unused int argc, maybe_unused char **argv)
{
    serve(false, NULL);
}

int guest_main_nested(void)
{
    serve(true, NULL);
}

int guest_main_extended(struct guest_extension *extension)
{
    serve(false, extension);
}
