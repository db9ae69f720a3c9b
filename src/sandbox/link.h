/* The server's side of a static guest, which stands in for what the server cannot do from outside:
 * it reports what the sandbox uses, and carries its connections. */
#pragma once

#include "base/error.h"
#include "limits/usage.h"
#include "net/port_table.h"
#include "profile/profile.h"
#include "sandbox/channel.h"

/* On top of the limit: the guest's three threads, and two interpreters. */
#define LINK_OWN_TASKS 5

struct link;

struct link_options {
    uv_loop_t *loop;
    struct channel *channel;
    const struct profile *profile;
    bool is_distant; /* so that a stream can fall silent without ending */
    /* The guest can no longer be relied on. `why` is a sentence. */
    void (*on_failure)(void *data, const char *why);
    void *data;
    bool is_vm; /* whose files are opened on the host */
};

/* Answers the hello, and so confines the guest. */
int link_open(const struct link_options *options, const struct frame *hello, struct link **ret,
              struct error *err);

/* Ends its connections, and asks the guest nothing more. These two accept NULL. */
void link_hang_up(struct link *link);
void link_free(struct link *link);

/* Call it with every frame. True if the frame was the link's. */
bool link_take(struct link *link, const struct frame *frame);

/* What the guest has reported, at most a check ago. */
struct link_usage {
    uint64_t scratch_bytes, unseen_bytes;
    unsigned extra_threads;
    bool has_cgroup[RESOURCE_CPUS + 1];
};
const struct link_usage *link_usage(const struct link *link);

/* As those of sandbox.h. */
void link_begin_run(struct link *link);
enum breach link_end_run(struct link *link, struct usage *usage);
enum breach link_check(struct link *link);
bool link_survives(const struct link *link, enum breach breach);

/* These come from the loop. `local` is the guest's word, so check it. */
struct link_network_events {
    void (*on_accepted)(void *data, const struct host *local, int fd);  /* owns `fd` */
    void (*on_unable)(void *data, const struct host *local, int error); /* to listen there */
};

/* `events` is NULL for none. */
void link_watch_network(struct link *link, const struct link_network_events *events, void *data);
void link_listen(struct link *link, const struct host *local, bool listens);

/* A socket that leads to `peer` on the sandbox's network, or if that is NULL to the guest's end of
 * protocol/sync.h. Only the second blocks. */
int link_connect(struct link *link, const struct host *peer);

/* As port_table_read(). */
int link_list_ports(const struct link *link, port_table_fn *on_port, void *data);
