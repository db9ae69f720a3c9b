#include "static_guest/static_guest.h"

#include "base/fd.h"
#include "guest/guest.h"
#include "guest/uplink.h"
#include "net/port_table.h"
#include "protocol/mux.h"

#include <linux/netlink.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>

#define MAX_LISTENERS 256

static struct guest_listener {
    struct endpoint local; /* without a port for a free place */
    int fd;
} listeners[MAX_LISTENERS];

static struct mux *mux;
static int acceptable = -1, port_table = -1;

static void send_frame(maybe_unused void *data, enum frame_type type, uint32_t stream,
                       const void *payload, size_t len)
{
    uplink_send(type, stream, payload, len);
}

/* What arrives has waited long enough already. */
static int new_socket(const struct endpoint *endpoint)
{
    int fd =
        socket(address_family(&endpoint->address), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return -errno;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    return fd;
}

static int open_files(void)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;

    cleanup_fd int ours = ends[0];
    return files_start(ends[1]) ?: take_fd(&ours);
}

static int on_open(maybe_unused void *data, const struct endpoint *endpoint)
{
    if (!endpoint->port)
        return open_files();

    cleanup_fd int fd = new_socket(endpoint);
    union socket_address peer;
    socklen_t len = address_to_socket(&endpoint->address, endpoint->port, &peer);
    return connect(fd, &peer.any, len) == 0 || errno == EINPROGRESS ? take_fd(&fd) : -errno;
}

void network_open(int fds[static 2])
{
    static const struct mux_events events = { send_frame, on_open };

    acceptable = epoll_create1(EPOLL_CLOEXEC);
    if (acceptable < 0 || mux_new(true, &events, NULL, &mux) < 0)
        give_up("cannot wait for connections");
    port_table = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    fds[0] = acceptable;
    fds[1] = mux_fd(mux);
}

void network_serve(void)
{
    struct epoll_event ready;

    for (int i = 0; i < MUX_MAX_STREAMS && epoll_wait(acceptable, &ready, 1, 0) > 0; i++) {
        const struct guest_listener *listener = ready.data.ptr;
        int fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

        if (fd >= 0)
            mux_open(mux, fd, &listener->local);
    }
    mux_serve(mux);
}

static struct guest_listener *find_listener(const struct endpoint *local)
{
    ARRAY_FOREACH(listener, listeners)
        if (memcmp(&listener->local, local, sizeof *local) == 0)
            return listener;
    return NULL;
}

static int start_listening(const struct endpoint *local)
{
    struct guest_listener *listener = find_listener(&(struct endpoint){ 0 });
    cleanup_fd int fd = listener ? new_socket(local) : -EMFILE;
    union socket_address address;
    socklen_t len = address_to_socket(&local->address, local->port, &address);

    if (fd < 0)
        return fd;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
    if (bind(fd, &address.any, len) < 0 || listen(fd, SOMAXCONN) < 0 ||
        epoll_ctl(acceptable, EPOLL_CTL_ADD, fd,
                  &(struct epoll_event){ EPOLLIN, { .ptr = listener } }) < 0)
        return -errno;
    *listener = (struct guest_listener){ *local, take_fd(&fd) };
    return 0;
}

void network_take(const struct frame *frame)
{
    struct guest_listener *listener;
    struct endpoint local;

    if (mux_owns(frame)) {
        errno = EPROTO;
        if (!mux_take(mux, frame))
            give_up("cannot follow a stream");
        return;
    }

    guest_copy_payload(frame, &local, sizeof local);
    if (frame->type == FRAME_LISTEN) {
        int r = start_listening(&local);

        if (r < 0)
            uplink_send(FRAME_UNLISTEN, -r, &local, sizeof local);
    } else if ((listener = find_listener(&local))) {
        epoll_ctl(acceptable, EPOLL_CTL_DEL, listener->fd, NULL);
        close(listener->fd);
        *listener = (struct guest_listener){ 0 };
    }
}

static void add_port(void *data, const struct host *local)
{
    struct endpoint endpoint = { local->address, local->port };
    struct buf *endpoints = data;

    if (endpoints->len < MAX_REPORTED_PORTS * sizeof endpoint)
        buf_add(endpoints, &endpoint, sizeof endpoint);
}

int network_list_ports(struct buf *endpoints)
{
    int r = port_table_read(port_table, add_port, endpoints);

    if (r < 0)
        close_fd(&port_table);
    return r;
}
