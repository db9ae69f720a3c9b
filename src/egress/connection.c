#include "egress/connection.h"

#include "egress/dial.h"
#include "egress/exchange.h"
#include "egress/tunnel.h"
#include "grants/grants.h"
#include "net/hello.h"

#include <errno.h>
#include <stdio.h>

#define HEAD_MS 60000         /* for a whole request head or TLS hello, however it trickles in */
#define HALF_CLOSED_MS 300000 /* of silence, once one side has finished */
#define LINGER_MS 2000
#define MAX_HELD_BYTES MIB /* of a request, while the person is asked */

/* A phase does what it can, and returns one of these. */
enum connection_step {
    STEP_WAIT,
    STEP_AGAIN, /* the phase has changed */
    STEP_CLOSE,
    STEP_ABORT,
};

struct connection {
    struct proxy *proxy;
    struct connection_owner *owner; /* NULL once it has gone */
    enum connection_step (*phase)(struct connection *connection);
    struct wire client, origin;
    struct host target;
    bool is_service, is_tunnel;
    bool is_listed;     /* its target was, rather than allowed by the owner */
    uint16_t published; /* the port, if it came from the host */
    const struct upstream *upstream;
    struct dial *dial;
    struct exchange exchange;
    struct flow up, down; /* of a tunnel or a service */
    struct timer deadline;
    LIST_ENTRY(connection) link;
};

static void advance(void *data);
static enum connection_step read_request(struct connection *connection);
static enum connection_step linger(struct connection *connection);

static void drop_origin(struct connection *connection)
{
    dial_abandon(take_ptr(connection->dial));
    exchange_done(&connection->exchange);
    flow_done(&connection->up);
    flow_done(&connection->down);
    wire_close(&connection->origin);
}

static void close_connection(struct connection *connection)
{
    drop_origin(connection);
    wire_close(&connection->client);
    timer_done(&connection->deadline);
    if (connection->owner)
        connection->owner->connection_count--;
    connection->proxy->connection_count--;
    LIST_REMOVE(connection, link);
    free(connection);
}

static void abort_connection(void *data)
{
    struct connection *connection = data;

    wire_abort(&connection->client);
    wire_abort(&connection->origin);
    close_connection(connection);
}

/* Between requests there is nothing to cut short. */
static void on_deadline(void *data)
{
    struct connection *connection = data;

    if (connection->phase == read_request || connection->phase == linger)
        close_connection(connection);
    else
        abort_connection(connection);
}

static void set_deadline(struct connection *connection, double ms)
{
    if (connection->owner)
        timer_start(&connection->deadline, connection->proxy->loop,
                    MIN(ms, connection->proxy->idle_ms), on_deadline, connection);
}

static void note_activity(struct connection *connection)
{
    bool is_half_closed = connection->client.has_ended || connection->origin.has_ended;

    set_deadline(connection, is_half_closed ? HALF_CLOSED_MS : connection->proxy->idle_ms);
}

static void report(struct connection *connection, bool allowed, const char *notice)
{
    if (connection->owner)
        connection->owner->on_connection(connection->owner, &connection->target, allowed, notice);
}

/* Closing with input unread would reset the connection, and the client could lose the answer. */
static enum connection_step linger(struct connection *connection)
{
    struct wire *client = &connection->client;

    int r = wire_flush(client);
    if (r < 0)
        return r == -EAGAIN ? STEP_WAIT : STEP_CLOSE;
    shutdown(client->fd, SHUT_WR);

    buf_done(&client->in);
    return wire_gather(client, HEAD_MAX_BYTES) ? STEP_WAIT : STEP_CLOSE;
}

static enum connection_step begin_linger(struct connection *connection)
{
    drop_origin(connection);
    set_deadline(connection, LINGER_MS);
    connection->phase = linger;
    return STEP_AGAIN;
}

static enum connection_step refuse(struct connection *connection, const char *status,
                                   const char *why)
{
    if (connection->is_service)
        return STEP_ABORT;
    http_add_refusal(&connection->client.out, status, why);
    return begin_linger(connection);
}

static char *denial(const struct connection *connection, const char *why)
{
    return xasprintf("A connection to %s was denied: %s.", host_text(&connection->target).text,
                     why);
}

static enum connection_step deny(struct connection *connection, const char *why)
{
    cleanup_free char *notice = denial(connection, why);

    report(connection, false, notice);
    return refuse(connection, "403 Forbidden", notice);
}

static enum connection_step blame_target(struct connection *connection, const char *why)
{
    cleanup_free char *notice = xasprintf("%s is allowed, but could not be reached: %s.",
                                          host_text(&connection->target).text, why);

    report(connection, true, notice);
    return refuse(connection, "502 Bad Gateway", notice);
}

static enum connection_step blame_request(struct connection *connection, const char *problem)
{
    cleanup_free char *why = xasprintf("the request was refused: %s", problem);

    if (connection->is_tunnel)
        return deny(connection, why);
    return refuse(connection, "400 Bad Request", why);
}

/* Passes the end of the stream on too. If the receiver has gone, what it sent may still be read. */
static int pump_stream(struct flow *flow)
{
    int r = flow_pump(flow);
    if (r < 0 && r != -EPIPE)
        return r;
    if (flow->to)
        shutdown(flow->to->fd, SHUT_WR);
    flow_done(flow);
    return 0;
}

static enum connection_step relay_streams(struct connection *connection)
{
    int up = pump_stream(&connection->up), down = pump_stream(&connection->down);

    note_activity(connection);
    if ((up < 0 && up != -EAGAIN) || (down < 0 && down != -EAGAIN))
        return STEP_ABORT;
    return up == 0 && down == 0 ? STEP_CLOSE : STEP_WAIT;
}

static void start_stream(struct connection *connection, struct flow *flow, struct wire *from,
                         struct wire *to)
{
    flow_start(flow, &connection->proxy->relay, from, to,
               (struct body){ .state = BODY_UNTIL_CLOSE });
}

static enum connection_step begin_relay(struct connection *connection)
{
    start_stream(connection, &connection->up, &connection->client, &connection->origin);
    start_stream(connection, &connection->down, &connection->origin, &connection->client);
    connection->phase = relay_streams;
    return STEP_AGAIN;
}

static enum connection_step await_request(struct connection *connection)
{
    set_deadline(connection, HEAD_MS);
    connection->phase = read_request;
    return STEP_AGAIN;
}

static enum connection_step deny_hello(struct connection *connection, const char *why)
{
    cleanup_free char *notice = denial(connection, why);

    report(connection, false, notice);
    buf_add(&connection->client.out, TLS_DENIAL, sizeof TLS_DENIAL - 1);
    return begin_linger(connection);
}

/* The server is heard meanwhile, since in some protocols it speaks first. */
static enum connection_step inspect_tunnel(struct connection *connection)
{
    struct wire *client = &connection->client;
    struct error why;

    int down = pump_stream(&connection->down);
    if (down < 0 && down != -EAGAIN)
        return STEP_ABORT;

    bool was_silent = client->in.len == 0, is_open = wire_gather(client, TLS_MAX_HELLO_BYTES);

    switch (tunnel_inspect(&connection->target, client->in.data, client->in.len, &why)) {
    case TUNNEL_OPAQUE:
        return begin_relay(connection);
    case TUNNEL_HTTP:
        flow_done(&connection->down);
        return await_request(connection);
    case TUNNEL_DENIED:
        return deny_hello(connection, why.text);
    case TUNNEL_UNDECIDED:
        break;
    }
    if (client->in.len == 0)
        note_activity(connection);
    else if (was_silent)
        set_deadline(connection, HEAD_MS);
    if (is_open)
        return STEP_WAIT;
    if (!client->has_ended)
        return STEP_ABORT;
    /* The server gets the end of the stream, and nothing that was never checked. */
    buf_done(&client->in);
    return begin_relay(connection);
}

static enum connection_step run_exchange(struct connection *connection)
{
    note_activity(connection);
    switch (exchange_advance(&connection->exchange)) {
    case EXCHANGE_PENDING:
        return STEP_WAIT;
    case EXCHANGE_KEEP_ALIVE:
        drop_origin(connection);
        return await_request(connection);
    case EXCHANGE_CLOSE:
        return begin_linger(connection);
    case EXCHANGE_UPGRADED:
        exchange_done(&connection->exchange);
        return begin_relay(connection);
    case EXCHANGE_BAD_REQUEST:
        return blame_request(connection, connection->exchange.problem);
    case EXCHANGE_BAD_GATEWAY:
        return blame_target(connection, connection->exchange.problem);
    case EXCHANGE_BROKEN:
        break;
    }
    return STEP_ABORT;
}

static enum connection_step await_dial(maybe_unused struct connection *connection)
{
    return STEP_WAIT;
}

static void carry_out(struct connection *connection, enum connection_step step)
{
    while (step == STEP_AGAIN)
        step = connection->phase(connection);
    if (step == STEP_CLOSE) {
        close_connection(connection);
    } else if (step == STEP_ABORT) {
        abort_connection(connection);
    } else {
        wire_wait(&connection->client);
        wire_wait(&connection->origin);
    }
}

static void advance(void *data)
{
    carry_out(data, STEP_AGAIN);
}

/* The request was left in the buffer, and is read again now that it has somewhere to go. */
static void on_dialled(void *data, const struct dial_result *result)
{
    struct connection *connection = data;

    connection->dial = NULL;
    if (!result->wire) {
        carry_out(connection, (result->is_denied ? deny : blame_target)(connection, result->why));
        return;
    }
    wire_move(&connection->origin, result->wire, advance, connection);
    report(connection, true, NULL);
    carry_out(connection, (connection->is_service ? begin_relay : await_request)(connection));
}

static enum connection_step begin_dial(struct connection *connection, bool is_tunnel)
{
    struct proxy *proxy = connection->proxy;
    struct dial_spec spec = {
        .allowed = &proxy->allowed,
        .own_hosts = &proxy->own_hosts,
        .profile = proxy->profile,
        .target = connection->target,
        .upstream = upstreams_pick(&proxy->upstreams, &connection->target, is_tunnel),
        .is_tunnel = is_tunnel,
    };

    timer_stop(&connection->deadline);
    connection->upstream = is_tunnel ? NULL : spec.upstream;
    connection->dial = dial_start(proxy->loop, &spec, on_dialled, connection);
    connection->phase = await_dial;
    return STEP_WAIT;
}

static enum connection_step open_tunnel(struct connection *connection,
                                        const struct http_request *request)
{
    buf_drop_front(&connection->client.in, request->head.len);
    buf_add_str(&connection->client.out, "HTTP/1.1 200 Connection established\r\n\r\n");
    start_stream(connection, &connection->down, &connection->origin, &connection->client);
    connection->is_tunnel = true;
    connection->phase = inspect_tunnel;
    return STEP_AGAIN;
}

/* A request must not be sent once its sender has given up, and perhaps sent it again. Only reading
 * on can show that. */
static enum connection_step await_verdict(struct connection *connection)
{
    if (wire_gather(&connection->client, MAX_HELD_BYTES))
        return STEP_WAIT;

    cleanup_free char *advice =
        grant_advice(connection->proxy->profile, allow_entry_for(&connection->target).text);
    cleanup_free char *why = xasprintf(
        "%s while the user was being asked. They can also %s",
        connection->client.in.len < MAX_HELD_BYTES
            ? "the code's own timeout ran out, so raise that. It stopped waiting"
            : "its request is too large to be held, so make a small one first. It could not wait",
        advice);
    connection->phase = linger;
    return deny(connection, why);
}

/* True if the target is allowed. If not, `ret` is what follows. */
static bool admit(struct connection *connection, enum connection_step *ret)
{
    struct connection_owner *owner = connection->owner;
    struct error why;

    connection->is_listed = allow_list_has(&connection->proxy->allowed, &connection->target);
    switch (connection->is_listed ? VERDICT_ALLOW
                                  : owner->judge(owner, &connection->target, &why)) {
    case VERDICT_ALLOW:
        return true;
    case VERDICT_DENY:
        *ret = deny(connection, why.text);
        break;
    case VERDICT_WAIT:
        timer_stop(&connection->deadline);
        connection->phase = await_verdict;
        *ret = STEP_AGAIN;
    }
    return false;
}

static enum connection_step reach_service(struct connection *connection)
{
    enum connection_step step = STEP_ABORT;

    return connection->owner && admit(connection, &step) ? begin_dial(connection, true) : step;
}

static enum connection_step serve_request(struct connection *connection,
                                          const struct http_request *request)
{
    enum connection_step step = STEP_ABORT;
    struct error why;

    connection->target = request->target;
    if (!http_host_agrees(request)) {
        fail(&why, -EACCES, "its Host header is that of another host, %s",
             host_text(&request->named).text);
        return deny(connection, why.text);
    }
    if (!admit(connection, &step))
        return step;
    if (!connection->origin.poll)
        return begin_dial(connection, connection->is_tunnel || request->is_connect);
    if (request->is_connect)
        return open_tunnel(connection, request);

    exchange_start(&connection->exchange, &connection->proxy->relay, &connection->client,
                   &connection->origin, request,
                   connection->upstream ? connection->upstream->fields : NULL);
    connection->phase = run_exchange;
    return STEP_AGAIN;
}

static enum connection_step read_request(struct connection *connection)
{
    struct wire *client = &connection->client;
    struct http_request request;

    bool is_open = wire_gather(client, HEAD_MAX_BYTES);
    int r = http_parse_request(buf_str(&client->in), client->in.len,
                               connection->is_tunnel ? &connection->target : NULL, &request);
    if (r == 0)
        return serve_request(connection, &request);
    if (r != -EAGAIN)
        return blame_request(connection, request.head.problem);
    return is_open ? STEP_WAIT : STEP_CLOSE;
}

bool connections_have_room(const struct proxy *proxy, const struct connection_owner *owner)
{
    return owner->connection_count < MAX_CONNECTIONS &&
           proxy->connection_count < MAX_CONNECTIONS_IN_ALL;
}

static struct connection *connection_new(struct proxy *proxy, struct connection_owner *owner)
{
    struct connection *connection = xnew(struct connection);

    connection->proxy = proxy;
    connection->owner = owner;
    owner->connection_count++;
    proxy->connection_count++;
    LIST_INSERT_HEAD(&proxy->connections, connection, link);
    return connection;
}

void connection_start(struct proxy *proxy, struct connection_owner *owner, int fd,
                      const struct host *service)
{
    struct connection *connection = connection_new(proxy, owner);

    if (wire_open(&connection->client, proxy->loop, fd, advance, connection) < 0) {
        close_connection(connection);
    } else if (service) {
        connection->is_service = true;
        connection->target = *service;
        carry_out(connection, reach_service(connection));
    } else {
        carry_out(connection, await_request(connection));
    }
}

void connection_join(struct proxy *proxy, struct connection_owner *owner, int visitor, int inside,
                     uint16_t port)
{
    struct connection *connection = connection_new(proxy, owner);
    int first = wire_open(&connection->client, proxy->loop, visitor, advance, connection);
    int second = wire_open(&connection->origin, proxy->loop, inside, advance, connection);

    connection->published = port;
    carry_out(connection, first < 0 || second < 0 ? STEP_ABORT : begin_relay(connection));
}

bool proxy_publishes(const struct proxy *proxy, uint16_t port)
{
    char text[sizeof "65535"];

    snprintf(text, sizeof text, "%u", port);
    return strv_contains(&proxy->published, text);
}

bool connections_are_held(const struct proxy *proxy, const struct connection_owner *owner)
{
    const struct connection *connection;

    LIST_FOREACH(connection, &proxy->connections, link)
        if (connection->owner == owner && connection->phase == await_verdict)
            return true;
    return false;
}

void connections_review(struct proxy *proxy)
{
    struct connection *connection, *next;

    LIST_FOREACH_SAFE(connection, &proxy->connections, link, next) {
        if (connection->phase == await_verdict)
            carry_out(connection,
                      (connection->is_service ? reach_service : await_request)(connection));
        else if (connection->published ? !proxy_publishes(proxy, connection->published)
                                       : connection->is_listed &&
                                             !allow_list_has(&proxy->allowed, &connection->target))
            abort_connection(connection);
    }
}

void connections_disown(struct proxy *proxy, struct connection_owner *owner)
{
    struct connection *connection, *next;

    LIST_FOREACH_SAFE(connection, &proxy->connections, link, next) {
        if (connection->owner != owner)
            continue;
        connection->owner = NULL;
        if ((connection->is_service && connection->phase != await_verdict) ||
            connection->phase == relay_streams)
            timer_start(&connection->deadline, proxy->loop, LINGER_MS, on_deadline, connection);
        else
            close_connection(connection);
    }
}

void connections_close_all(struct proxy *proxy)
{
    struct connection *connection, *next;

    LIST_FOREACH_SAFE(connection, &proxy->connections, link, next)
        close_connection(connection);
}
