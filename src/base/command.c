#include "base/command.h"

#include "base/fd.h"

struct capture {
    struct command *command;
    struct buf *into;
    int fd;
    uv_poll_t poll;
};

struct command {
    struct child *child;
    struct capture captures[2];
    uv_timer_t timer;
    unsigned open_handles;
    size_t max_output;
    struct command_result result;
    command_fn *on_done;
    void *data;
};

/* Returns what read() did. */
static ssize_t capture_some(struct capture *capture)
{
    char bytes[16 * KIB];
    ssize_t got = read(capture->fd, bytes, sizeof bytes);

    if (got > 0)
        buf_add(capture->into, bytes,
                MIN((size_t)got, capture->command->max_output - capture->into->len));
    return got;
}

static void on_readable(uv_poll_t *poll, maybe_unused int status, maybe_unused int events)
{
    if (capture_some(container_of(poll, struct capture, poll)) == 0)
        uv_poll_stop(poll);
}

static void on_timeout(uv_timer_t *timer)
{
    struct command *command = timer->data;

    command->result.timed_out = true;
    child_kill(command->child);
}

static void on_closed(uv_handle_t *handle)
{
    struct command *command = handle->data;

    if (--command->open_handles > 0)
        return;
    ARRAY_FOREACH(capture, command->captures) {
        close(capture->fd);
        buf_done(capture->into);
    }
    free(command);
}

static void on_child_exit(void *data, int exit_code)
{
    struct command *command = data;

    ARRAY_FOREACH(capture, command->captures) {
        while (capture->into->len < command->max_output && capture_some(capture) > 0)
            continue;
        uv_close((uv_handle_t *)&capture->poll, on_closed);
    }
    uv_close((uv_handle_t *)&command->timer, on_closed);
    command->result.exit_code = exit_code;
    if (command->on_done)
        command->on_done(command->data, &command->result);
}

static void start_capture(uv_loop_t *loop, struct command *command, struct capture *capture, int fd,
                          struct buf *into)
{
    *capture = (struct capture){ .command = command, .into = into, .fd = fd };
    uv_poll_init(loop, &capture->poll, fd);
    capture->poll.data = command;
    uv_poll_start(&capture->poll, UV_READABLE, on_readable);
}

static int make_pipe(int *read_end, int *write_end)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    *read_end = ends[0];
    *write_end = ends[1];
    return 0;
}

int command_start(uv_loop_t *loop, const struct child_spec *spec, unsigned timeout_ms,
                  size_t max_output, command_fn *on_done, void *data, struct command **ret)
{
    cleanup_fd int out = -1, child_out = -1, err = -1, child_err = -1;

    int r = make_pipe(&out, &child_out) ?: make_pipe(&err, &child_err);
    if (r < 0)
        return r;

    struct child_spec captured = *spec;
    captured.fd_count = MAX(spec->fd_count, 3);
    cleanup_free int *fds = xcalloc(captured.fd_count, sizeof *fds);
    for (size_t i = 0; i < captured.fd_count; i++)
        fds[i] = i < spec->fd_count ? spec->fds[i] : -1;
    fds[1] = child_out;
    fds[2] = child_err;
    captured.fds = fds;

    cleanup_free struct command *command = xnew(struct command);
    *command = (struct command){
        .open_handles = 3, .max_output = max_output, .on_done = on_done, .data = data
    };
    r = child_start(loop, &captured, on_child_exit, command, &command->child);
    if (r < 0)
        return r;

    start_capture(loop, command, &command->captures[0], take_fd(&out), &command->result.out);
    start_capture(loop, command, &command->captures[1], take_fd(&err), &command->result.err);
    uv_timer_init(loop, &command->timer);
    command->timer.data = command;
    uv_timer_start(&command->timer, on_timeout, timeout_ms, 0);
    *ret = take_ptr(command);
    return 0;
}

void command_detach(struct command *command)
{
    if (command)
        command->on_done = NULL;
}

void command_abandon(struct command *command)
{
    command_detach(command);
    if (command)
        child_kill(command->child);
}
