#include "guest/run_output.h"

#include "base/clock.h"
#include "base/fd.h"
#include "guest/uplink.h"

/* Waking for each line of a chatty program would cost more than printing it does. So when no pipe
 * has much to give, all are left to fill for a moment. */
#define REST_MS 1
#define FIRST_REST_MS 3 /* a short run takes over 1 ms on a core that has been asleep */
#define BUSY_BYTES (32 * KIB)

/* The kernel rations pipe memory by user, so only pipes that prove busy get this much. */
#define LARGE_PIPE_BYTES MIB

struct source {
    int fd;
    enum frame_type type;
    uint32_t run;
    bool enlarged, reports_closing;
};

static struct source sources[RUN_OUTPUT_MAX_PIPES]; /* oldest first */
static size_t source_count;
static double rest_until;

static void forget_closed(void)
{
    size_t kept = 0;

    for (size_t i = 0; i < source_count; i++)
        if (sources[i].fd >= 0)
            sources[kept++] = sources[i];
    source_count = kept;
}

static void close_source(struct source *source)
{
    close_fd(&source->fd);
    if (source->reports_closing && !run_output_is_open(source->run))
        uplink_send_later(FRAME_CLOSED, source->run);
}

static size_t pass_on(struct source *source)
{
    ssize_t got = uplink_send_from(source->type, source->run, source->fd);

    if (got <= 0) {
        if (got != -EAGAIN)
            close_source(source);
        return 0;
    }
    if ((size_t)got >= BUSY_BYTES && !source->enlarged) {
        fcntl(source->fd, F_SETPIPE_SZ, (int)LARGE_PIPE_BYTES);
        source->enlarged = true;
    }
    return got;
}

void run_output_add(int fd, enum frame_type type, uint32_t run)
{
    if (source_count == RUN_OUTPUT_MAX_PIPES) {
        close_source(&sources[0]);
        forget_closed();
    }
    sources[source_count++] = (struct source){ fd, type, run };

    /* A short run is over by then, and its output leaves together with its end. Not with more than
     * the previous run's pipes around, which a stream of short runs would starve. */
    rest_until = source_count <= 4 ? now_ms() + FIRST_REST_MS : 0;
}

size_t run_output_watch(struct pollfd *fds, int *timeout_ms)
{
    int left_ms = rest_until > 0 ? (int)(rest_until - now_ms() + 0.999) : 0;

    if (left_ms > 0) {
        *timeout_ms = *timeout_ms < 0 ? left_ms : MIN(*timeout_ms, left_ms);
        return 0;
    }
    for (size_t i = 0; i < source_count; i++)
        fds[i] = (struct pollfd){ .fd = sources[i].fd, .events = POLLIN };
    return source_count;
}

void run_output_serve(const struct pollfd *fds, size_t count)
{
    size_t total = 0;

    for (size_t i = 0; i < count; i++)
        if (fds[i].revents)
            total += pass_on(&sources[i]);
    forget_closed();
    if (total > 0 && total < BUSY_BYTES)
        rest_until = now_ms() + REST_MS;
}

/* A background job may refill the pipe for ever, so this stops after one pipeful. */
static void drain(struct source *source)
{
    for (size_t total = 0, got = 1; got > 0 && total < LARGE_PIPE_BYTES; total += got)
        got = pass_on(source);
}

void run_output_drain(uint32_t run)
{
    for (size_t i = 0; i < source_count; i++)
        if (sources[i].run == run)
            drain(&sources[i]);
    forget_closed();
    rest_until = 0; /* or the guest would wake for nothing once the run is over */
}

void run_output_report_closing(uint32_t run)
{
    for (size_t i = 0; i < source_count; i++)
        if (sources[i].run == run)
            sources[i].reports_closing = true;
    if (!run_output_is_open(run))
        uplink_send_later(FRAME_CLOSED, run);
}

bool run_output_is_open(uint32_t run)
{
    for (size_t i = 0; i < source_count; i++)
        if (sources[i].run == run && sources[i].fd >= 0)
            return true;
    return false;
}
