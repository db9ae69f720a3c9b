#include "egress/wire.h"

#include "base/reset.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <unistd.h>

#define FILL_BYTES (16 * KIB)

int wire_open(struct wire *wire, uv_loop_t *loop, int fd, wire_fn *on_ready, void *data)
{
    cleanup_free uv_poll_t *poll = xnew(uv_poll_t);

    int r = uv_poll_init(loop, poll, fd);
    if (r < 0) {
        close(fd);
        return r;
    }
    /* The sender has already decided what is worth a packet. */
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    poll->data = wire;
    *wire = (struct wire){ .poll = take_ptr(poll), .fd = fd, .on_ready = on_ready, .data = data };
    return 0;
}

void wire_move(struct wire *to, struct wire *from, wire_fn *on_ready, void *data)
{
    *to = *from;
    *from = (struct wire){ 0 };
    to->poll->data = to;
    to->on_ready = on_ready;
    to->data = data;
}

static void on_closed(uv_handle_t *handle)
{
    free(handle);
}

void wire_close(struct wire *wire)
{
    if (wire->poll) {
        uv_close((uv_handle_t *)wire->poll, on_closed);
        close(wire->fd);
    }
    buf_done(&wire->in);
    buf_done(&wire->out);
    *wire = (struct wire){ 0 };
}

void wire_abort(struct wire *wire)
{
    if (wire->poll)
        reset_on_close(wire->fd);
    wire_close(wire);
}

ssize_t wire_note_read(struct wire *wire, ssize_t result)
{
    if (result == 0 && was_reset(wire->fd))
        return -ECONNRESET;
    if (result == 0)
        wire->has_ended = true;
    if (result < 0 && errno == EAGAIN)
        wire->wanted |= UV_READABLE;
    return result < 0 ? -errno : result;
}

ssize_t wire_fill(struct wire *wire)
{
    char bytes[FILL_BYTES];
    ssize_t got = wire_note_read(wire, recv(wire->fd, bytes, sizeof bytes, 0));

    if (got > 0)
        buf_add(&wire->in, bytes, got);
    return got;
}

bool wire_gather(struct wire *wire, size_t max)
{
    ssize_t got = wire->in.len < max ? wire_fill(wire) : 0;

    if (got > 0)
        wire->wanted |= UV_READABLE;
    return got > 0 || got == -EAGAIN;
}

int wire_flush(struct wire *wire)
{
    ssize_t sent = wire->out.len ? send(wire->fd, wire->out.data, wire->out.len, MSG_NOSIGNAL) : 0;

    if (sent < 0 && errno != EAGAIN)
        return -EPIPE;
    if (sent == (ssize_t)wire->out.len) {
        buf_done(&wire->out);
        return 0;
    }
    if (sent > 0)
        buf_drop_front(&wire->out, sent);
    wire->wanted |= UV_WRITABLE;
    return -EAGAIN;
}

static void on_polled(uv_poll_t *poll, int status, maybe_unused int events)
{
    struct wire *wire = poll->data;

    /* libuv has stopped watching. The next read or write meets the error itself. */
    if (status < 0)
        wire->watched = 0;
    wire->on_ready(wire->data);
}

void wire_wait(struct wire *wire)
{
    if (wire->poll && wire->wanted != wire->watched)
        uv_poll_start(wire->poll, wire->wanted, on_polled);
    wire->watched = wire->wanted;
    wire->wanted = 0;
}
