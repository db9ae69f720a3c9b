#include "static_guest/static_guest.h"

#include "base/fd.h"
#include "base/pass.h"
#include "base/strv.h"

#include <poll.h>
#include <stdio.h>
#include <sys/un.h>

#define AWAIT_MS 45000
#define RETRY_MS 10
#define REACH_MS 1000
#define MAX_PEERS 4

/* Abstract, since a pod's containers share their network under every runtime. */
static const struct sockaddr_un meeting = { AF_UNIX, "\0codecell" };

static bool await_input(int fd, int timeout_ms)
{
    errno = ETIMEDOUT;
    return poll(&(struct pollfd){ fd, POLLIN }, 1, timeout_ms) > 0;
}

/* The two connections stay open for life, which is how the other container knows when to end. The
 * listener is gone before any code runs. */
void pod_await_stream(void)
{
    cleanup_fd int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    int links[2], stream[3];
    size_t total = 0;
    char byte;

    if (bind(listener, (const struct sockaddr *)&meeting, sizeof meeting) < 0 ||
        listen(listener, ARRAY_LEN(links)) < 0)
        give_up("cannot wait for the server");
    ARRAY_FOREACH(link, links) {
        size_t count = ARRAY_LEN(stream) - total;

        *link = await_input(listener, AWAIT_MS) ? accept4(listener, NULL, NULL, SOCK_CLOEXEC) : -1;
        if (*link < 0 || !await_input(*link, AWAIT_MS) ||
            pass_receive(*link, &byte, 1, stream + total, &count) < 0)
            give_up("the server did not come");
        total += count;
    }
    for (size_t fd = 0; fd < ARRAY_LEN(stream); fd++)
        if (fd >= total || dup2(stream[fd], (int)fd) < 0 || close(stream[fd]) < 0)
            give_up("the server's stream did not come");
}

int pod_link_main(bool has_stream)
{
    int link = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    char byte = 0;

    for (int waited = 0; connect(link, (const struct sockaddr *)&meeting, sizeof meeting) < 0;
         waited += RETRY_MS) {
        if (waited > AWAIT_MS)
            give_up("cannot reach the sandbox's container");
        usleep(RETRY_MS * 1000);
    }
    return pass_send(link, &byte, 1, (const int[]){ 0, 1, 2 }, has_stream ? 3 : 0, 0) < 0 ||
           read(link, &byte, 1) < 0;
}

static int start_connecting(const char *text)
{
    union socket_address peer;
    struct address address;

    if (!address_parse(text, &address))
        give_up("cannot read a pod's address");

    int fd = socket(address_family(&address), SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (fd < 0)
        give_up("cannot make a socket");
    /* However it fails, it is then not connected. */
    (void)!connect(fd, &peer.any, address_to_socket(&address, PROBE_PORT, &peer));
    return fd;
}

static void try_peers(const struct strv *peers)
{
    size_t count = MIN(peers->len, MAX_PEERS);
    int fds[MAX_PEERS];

    for (size_t i = 0; i < count; i++)
        fds[i] = start_connecting(peers->items[i]);
    for (size_t i = 0; i < count; i++) {
        union socket_address peer;

        poll(&(struct pollfd){ fds[i], POLLOUT }, 1, REACH_MS);
        putchar(getpeername(fds[i], &peer.any, &(socklen_t){ sizeof peer }) == 0 ? 'y' : 'n');
        close(fds[i]);
    }
}

/* Listens, and says so with an empty line. Then answers each line of addresses with a letter for
 * each: whether it took a connection. */
int pod_reach_main(void)
{
    static const struct address any[] = { { { [10] = 0xff, [11] = 0xff } }, { { 0 } } };
    bool is_listening = false;
    char line[256] = "";

    ARRAY_FOREACH(address, any) {
        int fd = socket(address_family(address), SOCK_STREAM, 0);
        union socket_address local;

        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ 1 }, sizeof(int));
        is_listening |= bind(fd, &local.any, address_to_socket(address, PROBE_PORT, &local)) == 0 &&
                        listen(fd, SOMAXCONN) == 0;
    }
    if (!is_listening)
        give_up("cannot listen");
    do {
        cleanup_strv struct strv peers = { 0 };

        strv_split(&peers, line, " \n");
        try_peers(&peers);
        putchar('\n');
    } while (fflush(stdout) == 0 && fgets(line, sizeof line, stdin));
    return EXIT_SUCCESS;
}
