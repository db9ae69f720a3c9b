#include "net/port_table.h"

#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <netinet/tcp.h>

/* Each holds some 70 sockets or more. Code must not be able to keep the loop reading. */
#define MAX_PACKETS 32

static struct host reachable_at(const struct inet_diag_msg *entry)
{
    static const uint32_t any[4];
    bool is_v4 = entry->idiag_family == AF_INET;
    struct address address = is_v4 ? address_loopback_v4 : address_loopback_v6;
    size_t len = is_v4 ? sizeof(struct in_addr) : sizeof address;

    if (memcmp(entry->id.idiag_src, any, len) != 0)
        memcpy(address.bytes + sizeof address - len, entry->id.idiag_src, len);
    return host_of_address(&address, ntohs(entry->id.idiag_sport));
}

int port_table_read(int fd, port_table_fn *on_port, void *data)
{
    /* The older request, which covers both families at once. */
    static const struct {
        struct nlmsghdr header;
        struct inet_diag_req body;
    } request = {
        { sizeof request, TCPDIAG_GETSOCK, NLM_F_REQUEST | NLM_F_DUMP },
        { .idiag_states = 1U << TCP_LISTEN },
    };
    struct nlmsghdr packet[8 * KIB / sizeof(struct nlmsghdr)];

    if (send(fd, &request, sizeof request, 0) < 0)
        return -errno;
    for (int i = 0; i < MAX_PACKETS; i++) {
        ssize_t len = recv(fd, packet, sizeof packet, 0);

        for (struct nlmsghdr *at = packet; NLMSG_OK(at, len); at = NLMSG_NEXT(at, len)) {
            /* Both begin with an error number. */
            if (at->nlmsg_type == NLMSG_DONE || at->nlmsg_type == NLMSG_ERROR)
                return *(int *)NLMSG_DATA(at);

            struct host local = reachable_at(NLMSG_DATA(at));
            on_port(data, &local);
        }
    }
    return -E2BIG;
}
