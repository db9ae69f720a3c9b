/* The guest as a program of its own, which needs no library, for sandboxes that are made from an
 * image and for virtual machines. It also does there what the server would otherwise do from
 * outside. */
#pragma once

#include "base/error.h"
#include "protocol/remote.h"

/* main.c */
_Noreturn void give_up(const char *what); /* with errno as the cause */

/* boot.c: returns in the process that is to be the guest, with true if code is to be root. */
bool boot(char **arguments);

/* confine.c: the sandbox's limits, and what it uses. */
struct frame_hello confine_read_cgroup(void);
void confine_apply(const struct frame_confine *confine);
void confine_report(bool is_answer);

/* network.c: streams, and the sockets on which they begin. */
void network_open(int fds[static 2]); /* which are readable when network_serve() has work */
void network_serve(void);
void network_take(const struct frame *frame);
int network_list_ports(struct buf *endpoints);

/* files.c: the copy of the host's directories, where they cannot be shared. */
int files_start(int socket); /* which it takes over */
uint64_t files_growth(void); /* since the two sides last agreed; walks all of it */

/* pod.c: see remote/pod_spec.h. */
void pod_await_stream(void);
int pod_link_main(bool has_stream);
int pod_reach_main(void);
