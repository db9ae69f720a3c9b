#include "egress/listener.h"

#include "base/fd.h"

#include <netinet/tcp.h>

#define ACCEPTS_PER_TURN 16
#define ACCEPT_RETRY_MS 100

int listener_accept(const struct listener *listener)
{
    int fd = accept4(listener->wire.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

    return fd < 0 ? -errno : fd;
}

static void on_acceptable(void *data)
{
    struct listener *listener = data;
    int fd = 0;

    for (int i = 0; i < ACCEPTS_PER_TURN && (fd = listener_accept(listener)) >= 0; i++)
        listener->on_accepted(listener, fd);

    /* Out of descriptors, the socket would stay readable and the loop would spin. */
    if (fd < 0 && fd != -EAGAIN)
        timer_start(&listener->retry, listener->wire.poll->loop, ACCEPT_RETRY_MS, on_acceptable,
                    listener);
    else
        listener->wire.wanted = UV_READABLE;
    wire_wait(&listener->wire);
}

int listener_open(struct listener *listener, uv_loop_t *loop, int fd)
{
    cleanup_fd int owned = fd;
    union socket_address local;
    socklen_t len = address_to_socket(&listener->local.address, listener->local.port, &local);

    if (fd < 0)
        return -EAFNOSUPPORT;
    /* Connections inherit it. A default such as BBR paces even loopback, to half the speed. */
    setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", strlen("reno"));
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
    if (bind(fd, &local.any, len) < 0 || listen(fd, SOMAXCONN) < 0)
        return errno == EADDRNOTAVAIL ? -EAFNOSUPPORT : -errno;

    int r = wire_open(&listener->wire, loop, take_fd(&owned), on_acceptable, listener);
    listener->wire.wanted = UV_READABLE;
    wire_wait(&listener->wire);
    return r;
}

void listener_close(struct listener *listener)
{
    wire_close(&listener->wire);
    timer_done(&listener->retry);
}
