#include "mcp/server.h"

#include "base/clock.h"
#include "mcp/dispatch.h"
#include "mcp/elicitation.h"

#include <malloc.h>

struct mcp_server {
    struct peer peer;
    mcp_end_fn *on_end; /* NULL once called */
    void *data;
};

static void advance(void *data)
{
    struct mcp_server *server = data;
    struct transport *transport = server->peer.outbox.transport;
    struct calls *calls = &server->peer.calls;
    struct framed_line line;

    elicitation_expire(calls, now_ms());
    calls_advance(calls);
    while (!transport_is_congested(transport) && !calls_are_full(calls) &&
           transport_next_line(transport, &line))
        dispatch_line(&server->peer, &line);

    if (transport_is_drained(transport))
        elicitation_give_up(calls);
    /* Tasks do not count: with the input gone, no one can ask for their results. */
    bool finished = transport_is_drained(transport) && calls_are_answered(calls);
    if (server->on_end && (finished || transport_is_broken(transport)))
        take_ptr(server->on_end)(server->data);
}

struct mcp_server *mcp_server_new(uv_loop_t *loop, int in, int out, struct toolbox *toolbox,
                                  mcp_end_fn *on_end, void *data)
{
    struct mcp_server *server = xnew(struct mcp_server);
    struct peer *peer = &server->peer;

    /* Left alone, glibc raises this with each large block freed, and then keeps such blocks. */
    mallopt(M_MMAP_THRESHOLD, MIB);

    *server = (struct mcp_server){ .peer.toolbox = toolbox, .on_end = on_end, .data = data };
    peer->outbox.transport = transport_new(loop, in, out, advance, server);
    tasks_init(&peer->tasks);
    calls_init(&peer->calls, toolbox, &peer->outbox, &peer->tasks);
    return server;
}

void mcp_server_free(struct mcp_server *server)
{
    if (!server)
        return;

    struct peer *peer = &server->peer;
    transport_hang_up(peer->outbox.transport);
    calls_done(&peer->calls);
    tasks_done(&peer->tasks);
    transport_free(peer->outbox.transport);
    free(server);
}
