/* A web server in a session, and the host's side of its port. */
#pragma once

#include "base/fd.h"
#include "net/address.h"
#include "support/client.h"

/* A connected or a listening socket on the host, or -1. */
static inline int host_socket(const char *address, int port, bool listens)
{
    struct address parsed;
    union socket_address at;

    cr_assert(address_parse(address, &parsed));

    socklen_t len = address_to_socket(&parsed, (uint16_t)port, &at);
    cleanup_fd int fd = socket(at.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
    if (listens ? bind(fd, &at.any, len) < 0 || listen(fd, 1) < 0 : connect(fd, &at.any, len) < 0)
        return -1;
    return take_fd(&fd);
}

static inline bool is_open(const char *address, int port)
{
    cleanup_fd int fd = host_socket(address, port, false);

    return fd >= 0;
}

/* Below those that the kernel hands out, so that no other test is given it meanwhile. */
static inline int free_port(void)
{
    static int count;

    for (;;) {
        int port = 12000 + (getpid() * 4 + count++) % 20000;
        cleanup_fd int fd = host_socket("127.0.0.1", port, true);

        if (fd >= 0)
            return port;
    }
}

/* Serves the workspace from session `a`, and returns once it listens. */
static inline const struct reply *start_site(struct client *client, int port, const char *address)
{
    return expect_ok(sh(client,
                        fmt("python3 -m http.server %1$d -b %2$s &>/dev/null & site=$!\n"
                            "until (: </dev/tcp/%2$s/%1$d) 2>/dev/null; do sleep 0.02; done",
                            port, address),
                        IN_SESSION));
}
