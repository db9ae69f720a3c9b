#include "egress/gateway.h"

#include "base/clock.h"
#include "base/fd.h"
#include "egress/listener.h"
#include "egress/publish.h"
#include "net/http.h"
#include "net/port_table.h"

#include <linux/netlink.h>

/* So many targets are always reported when first seen, whatever the flood. */
#define MAX_REMEMBERED 256
#define MAX_REPEATS_PER_SECOND 500

/* A listener inside the sandbox: the proxy's, or one that leads to a service on the host. */
struct entrance {
    struct listener listener; /* stays closed if it could not be opened */
    bool is_proxy, is_new, is_open;
    bool is_own; /* so it stays even while it is not allowed, for the user to be asked */
    TAILQ_ENTRY(entrance) link;
};

struct report_budget {
    struct strv seen;
    double second_began;
    unsigned repeats;
};

struct gateway {
    struct proxy *proxy;
    struct sandbox *sandbox;
    struct link *link; /* if it has one, which then listens in our place */
    struct connection_owner owner;
    TAILQ_HEAD(, entrance) entrances;
    struct socket_request request;
    uint64_t generation;         /* of the rules that those follow */
    struct publisher *publisher; /* once the first request has been answered */
    int port_table;
    bool lacks_ports;
    struct strv problems; /* sentences that the next scan gives */
    struct report_budget allowed, denied;
    const struct gateway_events *events;
    void *data;
};

static bool may_report(struct report_budget *budget, const char *target)
{
    double now = now_ms();

    if (budget->seen.len < MAX_REMEMBERED && !strv_contains(&budget->seen, target)) {
        strv_add(&budget->seen, target);
        return true;
    }
    if (now - budget->second_began >= 1000) {
        budget->second_began = now;
        budget->repeats = 0;
    }
    return budget->repeats++ < MAX_REPEATS_PER_SECOND;
}

static void on_connection(struct connection_owner *owner, const struct host *target, bool allowed,
                          const char *notice)
{
    struct gateway *gateway = container_of(owner, struct gateway, owner);
    struct host_text text = host_text(target);

    if (may_report(allowed ? &gateway->allowed : &gateway->denied, text.text))
        gateway->events->on_connection(gateway->data, text.text, allowed, notice);
}

static enum verdict judge(struct connection_owner *owner, const struct host *target,
                          struct error *why)
{
    struct gateway *gateway = container_of(owner, struct gateway, owner);

    return gateway->events->judge(gateway->data, target, why);
}

/* One made by `localhost` leads to whichever loopback address the host's service is on. */
static struct host service_at(const struct gateway *gateway, const struct host *local)
{
    struct host localhost = { .name = "localhost", .port = local->port };
    bool is_usual = address_equal(&local->address, &address_loopback_v4) ||
                    address_equal(&local->address, &address_loopback_v6);
    const struct proxy *proxy = gateway->proxy;
    const struct allow_list *list =
        allow_list_has(&proxy->allowed, local) ? &proxy->allowed : &proxy->own_hosts;

    return is_usual && allow_list_has(list, &localhost) ? localhost : *local;
}

static void turn_away(struct gateway *gateway, const struct entrance *entrance, int fd)
{
    cleanup_free char *notice =
        xasprintf("A connection was denied: too many are open. A sandbox may have %d, and all "
                  "sandboxes together %d.",
                  MAX_CONNECTIONS, MAX_CONNECTIONS_IN_ALL);
    cleanup_buf struct buf answer = { 0 };

    on_connection(&gateway->owner, &entrance->listener.local, false, notice);
    if (entrance->is_proxy) {
        http_add_refusal(&answer, "503 Service Unavailable", notice);
        send(fd, answer.data, answer.len, MSG_NOSIGNAL);
    }
    close(fd);
}

static bool is_wanted(const struct gateway *gateway, const struct entrance *entrance)
{
    return entrance->is_proxy ||
           allow_list_has(&gateway->proxy->allowed, &entrance->listener.local);
}

static void on_accepted(struct listener *listener, int fd)
{
    struct entrance *entrance = container_of(listener, struct entrance, listener);
    struct gateway *gateway = listener->data;
    struct host service = service_at(gateway, &listener->local);

    if (!is_wanted(gateway, entrance) && !entrance->is_own)
        close(fd);
    else if (connections_have_room(gateway->proxy, &gateway->owner))
        connection_start(gateway->proxy, &gateway->owner, fd, entrance->is_proxy ? NULL : &service);
    else
        turn_away(gateway, entrance, fd);
}

static struct entrance *find_entrance(const struct gateway *gateway, const struct host *local)
{
    struct entrance *entrance;

    TAILQ_FOREACH(entrance, &gateway->entrances, link)
        if (entrance->listener.local.port == local->port &&
            streq(entrance->listener.local.name, local->name))
            break;
    return entrance;
}

static struct entrance *add_entrance(struct gateway *gateway, const struct host *local,
                                     bool is_proxy)
{
    struct entrance *entrance = find_entrance(gateway, local);
    if (entrance)
        return entrance;

    entrance = xnew(struct entrance);
    *entrance = (struct entrance){ { *local, on_accepted, gateway }, is_proxy, .is_new = true };
    TAILQ_INSERT_TAIL(&gateway->entrances, entrance, link);
    return entrance;
}

/* Code may connect to a service, write and exit before the loop has so much as accepted. */
static void remove_entrance(struct gateway *gateway, struct entrance *entrance)
{
    struct listener *listener = &entrance->listener;
    int fd;

    if (listener->wire.poll && !entrance->is_proxy && is_wanted(gateway, entrance))
        while (connections_have_room(gateway->proxy, &gateway->owner) &&
               (fd = listener_accept(listener)) >= 0)
            on_accepted(listener, fd);
    if (gateway->link && entrance->is_open)
        link_listen(gateway->link, &listener->local, false);
    listener_close(listener);
    TAILQ_REMOVE(&gateway->entrances, entrance, link);
    free(entrance);
}

static void note_opening(struct gateway *gateway, struct entrance *entrance, int r)
{
    if (r < 0 && r != -EAFNOSUPPORT)
        strv_addf(&gateway->problems,
                  "The user's %s is allowed, but cannot appear in this sandbox: %s. Use another "
                  "session.",
                  host_text(&entrance->listener.local).text, uv_strerror(r));
    entrance->is_new = false;
    entrance->is_open = r == 0;
}

static int open_entrance(struct gateway *gateway, struct entrance *entrance, int fd)
{
    int r = listener_open(&entrance->listener, gateway->proxy->loop, fd);

    note_opening(gateway, entrance, r);
    return entrance->is_proxy && fd >= 0 ? r : 0;
}

static void on_link_accepted(void *data, const struct host *local, int fd)
{
    struct entrance *entrance = find_entrance(data, local);

    if (entrance)
        on_accepted(&entrance->listener, fd);
    else
        close(fd);
}

static void on_link_unable(void *data, const struct host *local, int error)
{
    struct entrance *entrance = find_entrance(data, local);

    if (entrance && entrance->is_open)
        note_opening(data, entrance, error == -EADDRNOTAVAIL ? -EAFNOSUPPORT : error ?: -EIO);
}

/* There is nothing to wait for, since the guest takes its frames in order. */
static void listen_through_link(struct gateway *gateway)
{
    struct entrance *entrance;

    TAILQ_FOREACH(entrance, &gateway->entrances, link) {
        if (entrance->is_new) {
            link_listen(gateway->link, &entrance->listener.local, true);
            note_opening(gateway, entrance, 0);
        }
    }
}

static void on_sockets(struct socket_request *request, const int *fds, const char *why)
{
    struct gateway *gateway = container_of(request, struct gateway, request);
    struct entrance *entrance;
    size_t at = 0;
    int r = 0;

    if (fds && !gateway->publisher) {
        gateway->publisher = publisher_new(gateway->proxy, &gateway->owner, gateway->sandbox);
        gateway->port_table = fds[at++];
    }
    TAILQ_FOREACH(entrance, &gateway->entrances, link)
        if (fds && entrance->is_new && at < SANDBOX_MAX_SOCKETS)
            r = open_entrance(gateway, entrance, fds[at++]) ?: r;
    gateway->events->on_synced(gateway->data, r < 0 ? uv_strerror(r) : why);
}

static void match_rules(struct gateway *gateway)
{
    const struct allow_list *allowed = &gateway->proxy->allowed;
    struct entrance *entrance, *next;

    TAILQ_FOREACH_SAFE(entrance, &gateway->entrances, link, next)
        if (!is_wanted(gateway, entrance) && !entrance->is_own)
            remove_entrance(gateway, entrance);
    for (size_t i = 0; i < allowed->count; i++)
        if (allowed->rules[i].host.is_address && host_is_loopback(&allowed->rules[i].host))
            add_entrance(gateway, &allowed->rules[i].host, false);
    gateway->generation = gateway->proxy->generation;
}

int gateway_sync(struct gateway *gateway)
{
    int families[SANDBOX_MAX_SOCKETS] = { AF_NETLINK };
    size_t count = !gateway->publisher;
    struct entrance *entrance;

    if (gateway->request.job)
        return -EINPROGRESS;
    if (gateway->generation != gateway->proxy->generation)
        match_rules(gateway);
    if (gateway->link) {
        listen_through_link(gateway);
        return 0;
    }
    TAILQ_FOREACH(entrance, &gateway->entrances, link)
        if (entrance->is_new && count < ARRAY_LEN(families))
            families[count++] = address_family(&entrance->listener.local.address);
    if (count == 0)
        return 0;
    return sandbox_make_sockets(gateway->sandbox, families, count, &gateway->request)
               ?: -EINPROGRESS;
}

static void on_port(void *data, const struct host *local)
{
    struct gateway *gateway = data;
    const struct entrance *entrance;

    TAILQ_FOREACH(entrance, &gateway->entrances, link)
        if (entrance->is_open && entrance->listener.local.port == local->port)
            return;
    publisher_note_port(gateway->publisher, local);
}

void gateway_scan(struct gateway *gateway, struct strv *notices)
{
    int r = gateway->lacks_ports       ? 0
            : gateway->link            ? link_list_ports(gateway->link, on_port, gateway)
            : gateway->port_table >= 0 ? port_table_read(gateway->port_table, on_port, gateway)
                                       : 0;

    if (r < 0) {
        gateway->lacks_ports = true;
        strv_add(&gateway->problems,
                 "No port of this sandbox can be published: code listens on thousands, or the "
                 "kernel lacks the module tcp_diag.");
    }
    publisher_update(gateway->publisher, notices);
    if (notices) {
        strv_add_all(notices, &gateway->problems);
        strv_done(&gateway->problems);
    }
}

bool gateway_holds_connection(const struct gateway *gateway)
{
    return connections_are_held(gateway->proxy, &gateway->owner);
}

static void on_hosts_port(void *data, const struct host *local)
{
    struct gateway *gateway = data;
    const struct allow_list *own_hosts = &gateway->proxy->own_hosts;

    for (size_t i = 0; i < own_hosts->count; i++) {
        const struct host *own = &own_hosts->rules[i].host;

        if (own->port == local->port && own->is_address && host_is_loopback(own))
            add_entrance(gateway, own, false)->is_own = true;
    }
}

/* Only where the host is listening, since code may mean to start that service itself. */
static void add_own_services(struct gateway *gateway)
{
    const struct allow_list *own_hosts = &gateway->proxy->own_hosts;
    bool any = false;

    for (size_t i = 0; i < own_hosts->count; i++)
        any |= host_is_loopback(&own_hosts->rules[i].host);

    cleanup_fd int table =
        any ? socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_SOCK_DIAG) : -1;
    if (table >= 0)
        port_table_read(table, on_hosts_port, gateway);
}

struct gateway *gateway_new(struct egress *egress, struct sandbox *sandbox,
                            const struct gateway_events *events, void *data)
{
    static const struct link_network_events link_events = { on_link_accepted, on_link_unable };
    struct gateway *gateway = xnew(struct gateway);

    *gateway = (struct gateway){
        .proxy = &egress->proxy,
        .sandbox = sandbox,
        .link = sandbox_link(sandbox),
        .owner = { on_connection, judge },
        .request.on_made = on_sockets,
        .port_table = -1,
        .events = events,
        .data = data,
    };
    TAILQ_INIT(&gateway->entrances);
    if (gateway->link) {
        link_watch_network(gateway->link, &link_events, gateway);
        gateway->publisher = publisher_new(gateway->proxy, &gateway->owner, sandbox);
    }
    if (profile_has_proxy(egress->proxy.profile))
        add_entrance(gateway, &egress->address, true);
    if (egress->proxy.profile->grants)
        add_own_services(gateway);
    return gateway;
}

void gateway_free(struct gateway *gateway)
{
    struct entrance *entrance, *next;

    if (!gateway)
        return;
    sandbox_abandon_request(&gateway->request);
    if (gateway->link)
        link_watch_network(gateway->link, NULL, NULL);
    TAILQ_FOREACH_SAFE(entrance, &gateway->entrances, link, next)
        remove_entrance(gateway, entrance);
    publisher_free(gateway->publisher);
    close_fd(&gateway->port_table);
    connections_disown(gateway->proxy, &gateway->owner);
    strv_done(&gateway->problems);
    strv_done(&gateway->allowed.seen);
    strv_done(&gateway->denied.seen);
    free(gateway);
}
