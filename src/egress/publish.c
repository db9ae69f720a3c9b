#include "egress/publish.h"

#include "base/fd.h"
#include "egress/listener.h"

/* Of those that are not published. A server's helpers listen too, on ports that nobody opens. */
#define MAX_UNPUBLISHED 32
#define MAX_NOTICES_AT_ONCE 2

enum port_state {
    PORT_UNTOLD,
    PORT_PRIVATE,
    PORT_OPEN,
    PORT_TAKEN, /* it is published, but the host's cannot be had */
};

struct served_port {
    struct publisher *publisher;
    struct host inside;
    bool is_seen; /* since the last update */
    struct listener outside[2];
    int error; /* with which those could not be opened */
    enum port_state told;
    TAILQ_ENTRY(served_port) link;
};

/* A connection from the host that waits for its socket in the sandbox. */
struct visit {
    struct publisher *publisher;
    struct socket_request request;
    struct host inside;
    int fd;
    LIST_ENTRY(visit) link;
};

struct publisher {
    struct proxy *proxy;
    struct connection_owner *owner;
    struct sandbox *sandbox;
    TAILQ_HEAD(, served_port) ports;
    size_t port_count;
    LIST_HEAD(, visit) visits;
};

static void visit_free(struct visit *visit)
{
    sandbox_abandon_request(&visit->request);
    close_fd(&visit->fd);
    visit->publisher->owner->connection_count--;
    LIST_REMOVE(visit, link);
    free(visit);
}

/* Takes over `inside`, which is negative if there is no way in. */
static void finish_visit(struct visit *visit, int inside)
{
    struct publisher *publisher = visit->publisher;
    cleanup_fd int fd = inside;

    if (fd >= 0 && proxy_publishes(publisher->proxy, visit->inside.port))
        connection_join(publisher->proxy, publisher->owner, take_fd(&visit->fd), take_fd(&fd),
                        visit->inside.port);
    visit_free(visit);
}

static void on_socket(struct socket_request *request, const int *fds, maybe_unused const char *why)
{
    struct visit *visit = container_of(request, struct visit, request);
    cleanup_fd int fd = fds ? *fds : -1;
    union socket_address peer;
    socklen_t len = address_to_socket(&visit->inside.address, visit->inside.port, &peer);

    finish_visit(visit,
                 connect(fd, &peer.any, len) == 0 || errno == EINPROGRESS ? take_fd(&fd) : -1);
}

static void on_accepted(struct listener *listener, int fd)
{
    const struct served_port *port = listener->data;
    struct publisher *publisher = port->publisher;
    struct visit *visit = xnew(struct visit);
    bool has_room = connections_have_room(publisher->proxy, publisher->owner);
    int family = address_family(&port->inside.address);

    *visit = (struct visit){ publisher, { on_socket }, port->inside, fd };
    LIST_INSERT_HEAD(&publisher->visits, visit, link);
    publisher->owner->connection_count++;
    if (has_room && sandbox_link(publisher->sandbox))
        finish_visit(visit, link_connect(sandbox_link(publisher->sandbox), &port->inside));
    else if (!has_room || sandbox_make_sockets(publisher->sandbox, &family, 1, &visit->request) < 0)
        visit_free(visit);
}

static void close_outside(struct served_port *port)
{
    ARRAY_FOREACH(listener, port->outside)
        listener_close(listener);
}

/* On both addresses or neither, or `localhost` could lead to another program. */
static int open_outside(struct served_port *port)
{
    const struct address *addresses[] = { &address_loopback_v4, &address_loopback_v6 };

    for (size_t i = 0; i < ARRAY_LEN(addresses); i++) {
        int fd =
            socket(address_family(addresses[i]), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

        port->outside[i] = (struct listener){ host_of_address(addresses[i], port->inside.port),
                                              on_accepted, port };
        int r = listener_open(&port->outside[i], port->publisher->proxy->loop, fd);
        if (r < 0 && (i == 0 || r != -EAFNOSUPPORT)) {
            close_outside(port);
            return r;
        }
    }
    return 0;
}

void publisher_note_port(struct publisher *publisher, const struct host *local)
{
    struct served_port *port;

    TAILQ_FOREACH(port, &publisher->ports, link)
        if (port->inside.port == local->port)
            break;
    if (!port && (publisher->port_count < MAX_UNPUBLISHED ||
                  proxy_publishes(publisher->proxy, local->port))) {
        port = xnew(struct served_port);
        port->publisher = publisher;
        TAILQ_INSERT_TAIL(&publisher->ports, port, link);
        publisher->port_count++;
    }
    if (port) {
        port->inside = *local;
        port->is_seen = true;
    }
}

static void remove_port(struct publisher *publisher, struct served_port *port)
{
    close_outside(port);
    TAILQ_REMOVE(&publisher->ports, port, link);
    publisher->port_count--;
    free(port);
}

static enum port_state update_port(struct served_port *port)
{
    port->is_seen = false;
    if (!proxy_publishes(port->publisher->proxy, port->inside.port)) {
        close_outside(port);
        return PORT_PRIVATE;
    }
    if (!port->outside->wire.poll)
        port->error = open_outside(port);
    return port->error ? PORT_TAKEN : PORT_OPEN;
}

static char *describe(const struct served_port *port)
{
    unsigned number = port->inside.port;

    if (port->told == PORT_OPEN)
        return xasprintf("Port %u is published: the user can open http://localhost:%u.", number,
                         number);
    if (port->told == PORT_TAKEN)
        return xasprintf("Port %u is published, but cannot be had on the user's machine (%s). It "
                         "will be once it is free; or listen on another.",
                         number, uv_strerror(port->error));
    if (port->publisher->proxy->profile->grants)
        return xasprintf("Port %u is listening, in the sandbox alone. To open it as "
                         "http://localhost:%u, the user can run `codecell allow --publish %u`.",
                         number, number, number);
    return xasprintf("Port %u is listening, in the sandbox alone. To open it, the user can add it "
                     "to \"network.publish\" in the profile.",
                     number);
}

void publisher_update(struct publisher *publisher, struct strv *notices)
{
    struct served_port *port, *next;
    cleanup_buf struct buf others = { 0 };
    size_t private_count = 0;

    TAILQ_FOREACH_SAFE(port, &publisher->ports, link, next) {
        if (!port->is_seen) {
            remove_port(publisher, port);
            continue;
        }

        enum port_state state = update_port(port);
        if (!notices || state == port->told)
            continue;
        port->told = state;
        if (state != PORT_PRIVATE || private_count++ < MAX_NOTICES_AT_ONCE)
            strv_push(notices, describe(port));
        else
            buf_printf(&others, "%s%u", others.len ? ", " : "", port->inside.port);
    }
    if (others.len)
        strv_addf(notices, "These ports are listening too: %s.", others.data);
}

struct publisher *publisher_new(struct proxy *proxy, struct connection_owner *owner,
                                struct sandbox *sandbox)
{
    struct publisher *publisher = xnew(struct publisher);

    *publisher = (struct publisher){ proxy, owner, sandbox };
    TAILQ_INIT(&publisher->ports);
    return publisher;
}

void publisher_free(struct publisher *publisher)
{
    struct served_port *port, *next_port;
    struct visit *visit, *next_visit;

    if (!publisher)
        return;
    TAILQ_FOREACH_SAFE(port, &publisher->ports, link, next_port)
        remove_port(publisher, port);
    LIST_FOREACH_SAFE(visit, &publisher->visits, link, next_visit)
        visit_free(visit);
    free(publisher);
}
