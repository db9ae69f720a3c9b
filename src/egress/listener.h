/* A listening socket, in a sandbox or on the host. */
#pragma once

#include "base/timer.h"
#include "egress/wire.h"
#include "net/host.h"

/* Zeroed is closed. */
struct listener {
    struct host local;
    /* Owns `fd`, and may not close the listener. */
    void (*on_accepted)(struct listener *listener, int fd);
    void *data;

    struct wire wire;
    struct timer retry;
};

/* Has a new socket, which it takes over even if it fails, listen at `local`. -EAFNOSUPPORT if that
 * needs IPv6 and there is none, which is what an `fd` of -1 stands for. */
int listener_open(struct listener *listener, uv_loop_t *loop, int fd);
void listener_close(struct listener *listener);

/* A connection that is waiting, or -errno. */
int listener_accept(const struct listener *listener);
