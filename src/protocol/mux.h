/* Carries many sockets over the one stream, as frames. Each has a window, so a reader that is slow
 * holds up no other, and neither side can make the other keep more than that. Both ends are alike.
 */
#pragma once

#include "protocol/remote.h"

/* A little over what the proxy lets one sandbox have, so that it is the proxy that refuses. */
#define MUX_MAX_STREAMS 300

struct mux;

struct mux_events {
    void (*send)(void *data, enum frame_type type, uint32_t stream, const void *payload,
                 size_t len);
    /* The other end has opened a stream. Returns a socket to join it to, or -errno. */
    int (*on_open)(void *data, const struct endpoint *endpoint);
};

int mux_new(bool is_guest, const struct mux_events *events, void *data, struct mux **ret);

/* Closes its sockets, after one more try at what waits for them. Accepts NULL. */
void mux_free(struct mux *mux);

/* Takes over `fd`, even if it fails. */
int mux_open(struct mux *mux, int fd, const struct endpoint *endpoint);

/* Is readable when mux_serve() has something to do. */
int mux_fd(const struct mux *mux);
void mux_serve(struct mux *mux);

static inline bool mux_owns(const struct frame *frame)
{
    return frame->type >= FRAME_STREAM_OPEN && frame->type <= FRAME_STREAM_RESET;
}

/* False if the other end has broken the rules. */
bool mux_take(struct mux *mux, const struct frame *frame);
