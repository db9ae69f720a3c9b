#include "sandbox/channel.h"

#include "base/fd.h"

#include <sys/socket.h>

/* Room for an unfinished frame and a whole one after it. */
#define READ_BUFFER_BYTES (2 * (sizeof(struct frame_header) + FRAME_MAX_PAYLOAD))

struct channel {
    int fd;
    uv_poll_t poll;
    struct buf unfinished, unsent;
    size_t sent;
    bool awaits_room, is_broken;
    const struct channel_events *events; /* NULL once freed */
    void *data;
};

static void on_polled(uv_poll_t *poll, int status, int events);

static void await_room(struct channel *channel, bool awaits_room)
{
    if (awaits_room != channel->awaits_room)
        uv_poll_start(&channel->poll, UV_READABLE | (awaits_room ? UV_WRITABLE : 0), on_polled);
    channel->awaits_room = awaits_room;
}

static void break_off(struct channel *channel)
{
    channel->is_broken = true;
    uv_poll_stop(&channel->poll);
    channel->events->on_broken(channel->data);
}

/* One read, so that a flood takes turns with everything else. False if there was nothing. */
static bool receive(struct channel *channel)
{
    /* Shared, so that an idle sandbox costs no buffer. */
    static char bytes[READ_BUFFER_BYTES];
    size_t len = channel->unfinished.len, at = 0;

    memcpy(bytes, buf_str(&channel->unfinished), len);
    ssize_t got =
        channel->events->read(channel->data, channel->fd, bytes + len, sizeof bytes - len);
    if (got <= 0) {
        if (got == 0 || (errno != EAGAIN && errno != EINTR))
            break_off(channel);
        return false;
    }
    len += got;

    struct frame frame;
    for (ssize_t taken; (taken = frame_parse(bytes + at, len - at, &frame)) != 0; at += taken) {
        if (taken < 0) {
            break_off(channel);
            return false;
        }
        channel->events->on_frame(channel->data, &frame);
        if (!channel->events)
            return false;
    }
    buf_set_len(&channel->unfinished, 0);
    buf_add(&channel->unfinished, bytes + at, len - at);
    if (at == len)
        buf_done(&channel->unfinished);
    return true;
}

void channel_drain(struct channel *channel)
{
    /* Bounded, in case a writer is still alive after all. */
    for (int reads = 0; reads < 16 && !channel->is_broken && receive(channel); reads++)
        continue;
}

static void on_polled(uv_poll_t *poll, int status, int events)
{
    struct channel *channel = poll->data;

    /* libuv has stopped polling, but the guest's last words may still be there. */
    if (status < 0) {
        channel_drain(channel);
        if (channel->events && !channel->is_broken)
            break_off(channel);
        return;
    }
    if (events & UV_WRITABLE)
        channel_flush(channel);
    if (events & UV_READABLE)
        receive(channel);
}

int channel_open(uv_loop_t *loop, int fd, const struct channel_events *events, void *data,
                 struct channel **ret)
{
    cleanup_free struct channel *channel = xnew(struct channel);

    int r = uv_poll_init(loop, &channel->poll, fd);
    if (r < 0) {
        close(fd);
        return r;
    }
    channel->fd = fd;
    channel->events = events;
    channel->data = data;
    channel->poll.data = channel;
    uv_poll_start(&channel->poll, UV_READABLE, on_polled);
    *ret = take_ptr(channel);
    return 0;
}

static void on_closed(uv_handle_t *handle)
{
    struct channel *channel = handle->data;

    close(channel->fd);
    buf_done(&channel->unfinished);
    buf_done(&channel->unsent);
    free(channel);
}

void channel_free(struct channel *channel)
{
    if (!channel)
        return;
    channel->events = NULL;
    uv_close((uv_handle_t *)&channel->poll, on_closed);
}

void channel_send(struct channel *channel, enum frame_type type, uint32_t run, const void *payload,
                  size_t len)
{
    if (!channel->is_broken)
        frame_add(&channel->unsent, type, run, payload, len);
}

void channel_flush(struct channel *channel)
{
    struct buf *unsent = &channel->unsent;

    while (!channel->is_broken && channel->sent < unsent->len) {
        ssize_t sent = send(channel->fd, unsent->data + channel->sent, unsent->len - channel->sent,
                            MSG_NOSIGNAL);

        if (sent < 0 && errno == EAGAIN) {
            /* Streams can keep it from ever running empty. */
            if (channel->sent > MAX(unsent->len / 2, MIB)) {
                buf_drop_front(unsent, channel->sent);
                channel->sent = 0;
            }
            await_room(channel, true);
            return;
        }
        /* Any other failure shows up on the reading side. */
        if (sent < 0)
            break;
        channel->sent += sent;
    }
    buf_done(unsent);
    channel->sent = 0;
    if (!channel->is_broken)
        await_room(channel, false);
}

size_t channel_unsent_bytes(const struct channel *channel)
{
    return channel->unsent.len;
}
