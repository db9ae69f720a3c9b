#include "base/reset.h"

#include <sys/socket.h>
#include <sys/un.h>

/* A Unix socket has no reset to send. But half of a pair has no name until it is given one, and
 * the other half can read that however full its buffer is. */
void reset_on_close(int socket)
{
    int family = AF_UNSPEC;

    getsockopt(socket, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){ sizeof family });
    if (family == AF_UNIX)
        (void)!bind(socket, &(struct sockaddr){ AF_UNIX }, sizeof(sa_family_t));
    else
        setsockopt(socket, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 }, sizeof(struct linger));
}

bool was_reset(int socket)
{
    struct sockaddr_un peer = { 0 };
    socklen_t len = sizeof peer;

    return getpeername(socket, (struct sockaddr *)&peer, &len) == 0 && peer.sun_family == AF_UNIX &&
           len > sizeof(sa_family_t);
}
