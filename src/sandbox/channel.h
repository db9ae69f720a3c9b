/* The server's end of the framed stream to a guest. */
#pragma once

#include "protocol/frame.h"

#include <uv.h>

struct channel;

struct channel_events {
    /* The frame is borrowed. The channel may be freed from within. */
    void (*on_frame)(void *data, const struct frame *frame);
    /* The guest has gone, or has sent something that is no frame. */
    void (*on_broken)(void *data);
    /* In place of read(), for a stream that brings more than bytes. */
    ssize_t (*read)(void *data, int fd, char *into, size_t room);
};

/* Takes over `fd`, any stream socket, even if it fails. */
int channel_open(uv_loop_t *loop, int fd, const struct channel_events *events, void *data,
                 struct channel **ret);
void channel_free(struct channel *channel);

/* Queues a frame until channel_flush(). The queue is bounded by what a run may be sent. */
void channel_send(struct channel *channel, enum frame_type type, uint32_t run, const void *payload,
                  size_t len);
void channel_flush(struct channel *channel);
size_t channel_unsent_bytes(const struct channel *channel);

/* Delivers what a guest that has died left unread. */
void channel_drain(struct channel *channel);
