#include "egress/dial.h"

#include "base/fd.h"
#include "base/timer.h"
#include "egress/lookup.h"
#include "grants/grants.h"
#include "net/http.h"

/* Within a run's usual timeout, so that the run hears why. */
#define DEADLINE_MS 20000
#define ATTEMPT_MS 3000 /* for an address, while there is another to try */
#define LOOKUP_RETRY_MS 20

struct dial {
    uv_loop_t *loop;
    struct dial_spec spec;
    const struct host *peer; /* the target or the upstream proxy */
    struct wire wire;        /* to the lookup, and then to the peer */
    struct lookup_answer found;
    size_t tried;
    int error; /* of the last attempt */
    struct timer step, deadline;
    dial_fn *on_done;
    void *data;
};

void dial_abandon(struct dial *dial)
{
    if (!dial)
        return;
    wire_close(&dial->wire);
    timer_done(&dial->step);
    timer_done(&dial->deadline);
    free(dial);
}

static void finish(struct dial *dial, struct dial_result result)
{
    dial->on_done(dial->data, &result);
    dial_abandon(dial);
}

static void give_up(struct dial *dial, const char *why)
{
    const struct upstream *upstream = dial->spec.upstream;
    cleanup_free char *whole =
        upstream ? xasprintf("the proxy in the user's %s failed: %s", upstream->variable, why)
                 : xstrdup(why);

    finish(dial, (struct dial_result){ .why = whole });
}

/* Only the status of a refusal is passed on: the rest may repeat the credentials. */
static void on_upstream_ready(void *data)
{
    struct dial *dial = data;
    struct wire *wire = &dial->wire;
    struct http_response response;

    bool is_open = wire_flush(wire) != -EPIPE && wire_gather(wire, HEAD_MAX_BYTES);
    int r = http_parse_response(buf_str(&wire->in), wire->in.len, true, &response);
    if (r == -EAGAIN && is_open) {
        wire_wait(wire);
    } else if (r < 0) {
        give_up(dial, "it gave no HTTP answer");
    } else if (response.status / 100 != 2) {
        cleanup_free char *why = xasprintf("it answered with status %u", response.status);

        give_up(dial, why);
    } else {
        buf_drop_front(&wire->in, response.head.len);
        finish(dial, (struct dial_result){ .wire = wire });
    }
}

static void ask_for_tunnel(struct dial *dial)
{
    struct host_text target = host_text(&dial->spec.target);

    buf_printf(&dial->wire.out, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s\r\n", target.text,
               target.text, dial->spec.upstream->fields);
    dial->wire.on_ready = on_upstream_ready;
    on_upstream_ready(dial);
}

static void try_next(void *data);

static void on_connected(void *data)
{
    struct dial *dial = data;

    timer_stop(&dial->step);
    getsockopt(dial->wire.fd, SOL_SOCKET, SO_ERROR, &dial->error, &(socklen_t){ sizeof(int) });
    if (dial->error)
        try_next(dial);
    else if (dial->spec.upstream && dial->spec.is_tunnel)
        ask_for_tunnel(dial);
    else
        finish(dial, (struct dial_result){ .wire = &dial->wire });
}

static int begin_connecting(struct dial *dial, const struct address *address)
{
    union socket_address peer;
    socklen_t len = address_to_socket(address, dial->peer->port, &peer);
    cleanup_fd int fd = socket(peer.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0 || (connect(fd, &peer.any, len) < 0 && errno != EINPROGRESS))
        return -errno;
    return wire_open(&dial->wire, dial->loop, take_fd(&fd), on_connected, dial);
}

static void try_next(void *data)
{
    struct dial *dial = data;

    wire_close(&dial->wire);
    while (dial->tried < dial->found.count) {
        int r = begin_connecting(dial, &dial->found.addresses[dial->tried++].address);

        if (r == 0) {
            if (dial->tried < dial->found.count)
                timer_start(&dial->step, dial->loop, ATTEMPT_MS, try_next, dial);
            dial->wire.wanted = UV_WRITABLE;
            wire_wait(&dial->wire);
            return;
        }
        dial->error = dial->error ?: -r;
    }
    give_up(dial, uv_strerror(-dial->error));
}

static void deny(struct dial *dial, const struct lookup_address *refused)
{
    struct host literal = host_of_address(&refused->address, dial->peer->port);
    cleanup_free char *advice = grant_advice(dial->spec.profile, allow_entry_for(&literal).text);
    cleanup_free char *why =
        xasprintf("it resolves to the %s address %s. To allow that too, the user would have to %s",
                  address_class_name(refused->class), literal.name, advice);

    finish(dial, (struct dial_result){ .is_denied = true, .why = why });
}

/* `answer` has at least one address. */
static void check_addresses(struct dial *dial, const struct lookup_answer *answer)
{
    for (size_t i = 0; i < answer->count; i++) {
        const struct lookup_address *entry = &answer->addresses[i];

        /* The user's own proxy may be anywhere. */
        if (dial->spec.upstream ||
            allow_list_admits(dial->spec.allowed, &entry->address, entry->class,
                              dial->peer->port) ||
            allow_list_admits_own(dial->spec.own_hosts, dial->peer, &entry->address, entry->class))
            dial->found.addresses[dial->found.count++] = *entry;
    }
    if (dial->found.count)
        try_next(dial);
    else
        deny(dial, &answer->addresses[0]);
}

static void on_answer(void *data)
{
    struct dial *dial = data;
    struct lookup_answer answer;

    if (recv(dial->wire.fd, &answer, sizeof answer, 0) != sizeof answer)
        give_up(dial, "the lookup of its name failed");
    else if (answer.count == 0)
        give_up(dial, answer.error == EAI_NONAME ? "no host has that name"
                                                 : "its name could not be looked up");
    else
        check_addresses(dial, &answer);
}

static void look_up(void *data)
{
    struct dial *dial = data;
    int fd = lookup_start(dial->peer->name);
    int r = fd < 0 ? fd : wire_open(&dial->wire, dial->loop, fd, on_answer, dial);

    if (r == -EAGAIN) {
        timer_start(&dial->step, dial->loop, LOOKUP_RETRY_MS, look_up, dial);
    } else if (r < 0) {
        give_up(dial, uv_strerror(r));
    } else {
        dial->wire.wanted = UV_READABLE;
        wire_wait(&dial->wire);
    }
}

static void find_addresses(void *data)
{
    struct dial *dial = data;
    const struct host *peer = dial->peer;
    struct lookup_answer known = {
        .count = 2,
        .addresses = { { address_loopback_v4, ADDRESS_LOOPBACK },
                       { address_loopback_v6, ADDRESS_LOOPBACK } },
    };

    if (dial->spec.upstream && dial->spec.upstream->problem) {
        give_up(dial, dial->spec.upstream->problem);
    } else if (peer->is_address) {
        known.count = 1;
        known.addresses[0] =
            (struct lookup_address){ peer->address, address_classify(&peer->address) };
        check_addresses(dial, &known);
    } else if (host_is_loopback(peer)) {
        check_addresses(dial, &known);
    } else {
        look_up(dial);
    }
}

static void on_deadline(void *data)
{
    struct dial *dial = data;

    give_up(dial, dial->tried ? "it did not answer in time" : "the lookup of its name timed out");
}

struct dial *dial_start(uv_loop_t *loop, const struct dial_spec *spec, dial_fn *on_done, void *data)
{
    struct dial *dial = xnew(struct dial);

    *dial = (struct dial){ .loop = loop, .spec = *spec, .on_done = on_done, .data = data };
    dial->peer = spec->upstream ? &spec->upstream->host : &dial->spec.target;
    timer_start(&dial->step, loop, 0, find_addresses, dial);
    timer_start(&dial->deadline, loop, DEADLINE_MS, on_deadline, dial);
    return dial;
}
