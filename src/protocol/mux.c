#include "protocol/mux.h"

#include "base/fd.h"
#include "base/reset.h"

#include <sys/epoll.h>

#define WINDOW (256 * KIB)
#define SYNC_WINDOW (4 * MIB) /* a whole workspace goes through that one */

struct mux_stream {
    uint32_t id; /* 0 for a free place */
    int fd;
    size_t window;
    size_t in_flight;   /* sent, and not yet taken */
    size_t taken;       /* and the other end not yet told */
    struct buf pending; /* for the socket */
    uint32_t watched;
    bool has_sent_all, has_received_all, is_closing, is_reset;
};

struct mux {
    struct mux_stream streams[MUX_MAX_STREAMS];
    int epoll;
    uint32_t last_id; /* the guest's are even */
    const struct mux_events *events;
    void *data;
};

int mux_new(bool is_guest, const struct mux_events *events, void *data, struct mux **ret)
{
    int epoll = epoll_create1(EPOLL_CLOEXEC);
    if (epoll < 0)
        return -errno;

    *ret = xnew(struct mux);
    **ret = (struct mux){ .epoll = epoll, .last_id = !is_guest, .events = events, .data = data };
    return 0;
}

int mux_fd(const struct mux *mux)
{
    return mux->epoll;
}

static void tell(struct mux *mux, enum frame_type type, uint32_t id)
{
    mux->events->send(mux->data, type, id, "", 0);
}

static struct mux_stream *find(struct mux *mux, uint32_t id)
{
    ARRAY_FOREACH(stream, mux->streams)
        if (stream->id == id)
            return stream;
    return NULL;
}

/* One that waits for nothing leaves the set, or its hang-up would be reported without end. */
static void watch(struct mux *mux, struct mux_stream *stream, uint32_t events)
{
    if (events != stream->watched)
        epoll_ctl(mux->epoll,
                  !events           ? EPOLL_CTL_DEL
                  : stream->watched ? EPOLL_CTL_MOD
                                    : EPOLL_CTL_ADD,
                  stream->fd, &(struct epoll_event){ events, { .ptr = stream } });
    stream->watched = events;
}

static void drop(struct mux *mux, struct mux_stream *stream)
{
    watch(mux, stream, 0);
    if (stream->is_reset)
        reset_on_close(stream->fd);
    close(stream->fd);
    buf_done(&stream->pending);
    *stream = (struct mux_stream){ 0 };
}

/* What a socket refuses is dropped, since it may still have an answer to give. */
static void write_pending(struct mux_stream *stream)
{
    struct buf *pending = &stream->pending;
    ssize_t sent = pending->len
                       ? send(stream->fd, pending->data, pending->len, MSG_NOSIGNAL | MSG_DONTWAIT)
                       : 0;

    if (sent < 0)
        sent = errno == EAGAIN ? 0 : (ssize_t)pending->len;
    stream->taken += sent;
    if ((size_t)sent < pending->len)
        buf_drop_front(pending, sent);
    else
        buf_done(pending);
}

static void advance(struct mux *mux, struct mux_stream *stream)
{
    bool has_written_all = stream->has_received_all && !stream->pending.len;
    bool may_read = !stream->has_sent_all && stream->in_flight < stream->window;

    if (has_written_all && stream->has_sent_all) {
        drop(mux, stream);
        return;
    }
    if (has_written_all)
        shutdown(stream->fd, SHUT_WR);
    if (stream->taken >= stream->window / 4 && !stream->is_closing) {
        mux->events->send(mux->data, FRAME_STREAM_TAKEN, stream->id,
                          &(uint32_t){ (uint32_t)stream->taken }, sizeof(uint32_t));
        stream->taken = 0;
    }
    watch(mux, stream, (may_read ? EPOLLIN : 0) | (stream->pending.len ? EPOLLOUT : 0));
}

static void begin_closing(struct mux_stream *stream)
{
    stream->is_closing = stream->has_sent_all = stream->has_received_all = true;
}

static void read_some(struct mux *mux, struct mux_stream *stream, bool has_hung_up)
{
    static char bytes[FRAME_MAX_PAYLOAD];
    ssize_t got = recv(stream->fd, bytes, MIN(sizeof bytes, stream->window - stream->in_flight),
                       MSG_DONTWAIT);

    if (got > 0) {
        stream->in_flight += got;
        mux->events->send(mux->data, FRAME_STREAM_DATA, stream->id, bytes, got);
    } else if (got == 0 && !has_hung_up) {
        stream->has_sent_all = true;
        tell(mux, FRAME_STREAM_END, stream->id);
    } else if (got == 0 || errno != EAGAIN) {
        begin_closing(stream);
        tell(mux, got < 0 || was_reset(stream->fd) ? FRAME_STREAM_RESET : FRAME_STREAM_CLOSE,
             stream->id);
    }
}

void mux_serve(struct mux *mux)
{
    struct epoll_event ready[MUX_MAX_STREAMS];

    for (int i = epoll_wait(mux->epoll, ready, ARRAY_LEN(ready), 0); i-- > 0;) {
        struct mux_stream *stream = ready[i].data.ptr;

        write_pending(stream);
        if (stream->watched & EPOLLIN)
            read_some(mux, stream, ready[i].events & EPOLLHUP);
        advance(mux, stream);
    }
}

static void begin(struct mux *mux, struct mux_stream *stream, uint32_t id, int fd,
                  const struct endpoint *endpoint)
{
    *stream = (struct mux_stream){ id, fd, endpoint->port ? WINDOW : SYNC_WINDOW };
    advance(mux, stream);
}

int mux_open(struct mux *mux, int fd, const struct endpoint *endpoint)
{
    struct mux_stream *stream = find(mux, 0);

    if (!stream) {
        close(fd);
        return -EMFILE;
    }
    mux->last_id += 2;
    mux->events->send(mux->data, FRAME_STREAM_OPEN, mux->last_id, endpoint, sizeof *endpoint);
    begin(mux, stream, mux->last_id, fd, endpoint);
    return 0;
}

static bool take_open(struct mux *mux, const struct frame *frame)
{
    struct endpoint endpoint;

    if (frame->len != sizeof endpoint || frame->run % 2 == mux->last_id % 2 ||
        find(mux, frame->run))
        return false;
    memcpy(&endpoint, frame->payload, sizeof endpoint);

    struct mux_stream *stream = find(mux, 0);
    int fd = stream ? mux->events->on_open(mux->data, &endpoint) : -EMFILE;
    if (fd < 0)
        tell(mux, FRAME_STREAM_RESET, frame->run);
    else
        begin(mux, stream, frame->run, fd, &endpoint);
    return true;
}

bool mux_take(struct mux *mux, const struct frame *frame)
{
    uint32_t taken;

    if (!frame->run)
        return false;
    if (frame->type == FRAME_STREAM_OPEN)
        return take_open(mux, frame);

    /* It may have been sent before the other end knew. */
    struct mux_stream *stream = find(mux, frame->run);
    if (!stream || stream->is_closing)
        return true;

    if (frame->type == FRAME_STREAM_DATA) {
        if (stream->has_received_all || stream->pending.len + frame->len > stream->window)
            return false;
        buf_add(&stream->pending, frame->payload, frame->len);
        write_pending(stream);
    } else if (frame->type == FRAME_STREAM_TAKEN) {
        if (frame->len != sizeof taken)
            return false;
        memcpy(&taken, frame->payload, sizeof taken);
        stream->in_flight -= MIN(taken, stream->in_flight);
    } else if (frame->type == FRAME_STREAM_END) {
        stream->has_received_all = true;
    } else {
        stream->is_reset = frame->type == FRAME_STREAM_RESET;
        begin_closing(stream);
    }
    advance(mux, stream);
    return true;
}

void mux_free(struct mux *mux)
{
    if (!mux)
        return;
    ARRAY_FOREACH(stream, mux->streams) {
        if (stream->id) {
            write_pending(stream);
            drop(mux, stream);
        }
    }
    close(mux->epoll);
    free(mux);
}
