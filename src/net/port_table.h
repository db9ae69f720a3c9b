/* Lists the listening TCP sockets of a network namespace, as `ss -lt` does. /proc/net/tcp would
 * take a millisecond, since it also walks the whole machine's table of connections. */
#pragma once

#include "net/host.h"

/* `local` is an address at which the socket can be reached, with its port. */
typedef void port_table_fn(void *data, const struct host *local);

/* `fd` is a NETLINK_SOCK_DIAG socket of that namespace. After a failure it is of no more use. */
int port_table_read(int fd, port_table_fn *on_port, void *data);
