#include "sandbox/link.h"

#include "base/fd.h"
#include "base/timer.h"
#include "protocol/mux.h"
#include "sandbox/seccomp.h"

#include <math.h>
#include <sys/sysinfo.h>

/* Beats are counted, not time, so that a server that was suspended blames nobody. */
#define BEAT_MS 2000
#define MAX_SILENT_BEATS 10
#define GUEST_SILENCE_SECONDS 45

#define MAX_UNSENT_BYTES (512 * MIB)

struct link {
    struct link_options options;
    struct mux *mux; /* NULL once it has hung up, */
    uv_poll_t *poll; /* like this */
    struct timer beat;
    unsigned silent_beats;
    bool awaits_answer;

    struct frame_usage last;
    struct buf ports;
    struct link_usage usage;
    enum breach breach; /* since the last check */
    uint64_t cpu_ms_before, peak_memory;

    const struct link_network_events *network;
    void *network_data;
};

static void send_frame(void *data, enum frame_type type, uint32_t stream, const void *payload,
                       size_t len)
{
    struct link *link = data;

    channel_send(link->options.channel, type, stream, payload, len);
    channel_flush(link->options.channel);
}

static void ask(struct link *link)
{
    link->awaits_answer = true;
    send_frame(link, FRAME_MEASURE, 0, NULL, 0);
}

static void on_beat(void *data)
{
    struct link *link = data;

    if (++link->silent_beats > MAX_SILENT_BEATS) {
        link->options.on_failure(link->options.data,
                                 "the sandbox has not answered for 20 seconds. Its machine or the "
                                 "way there may be down");
        return;
    }
    ask(link);
    timer_start(&link->beat, link->options.loop, BEAT_MS, on_beat, link);
}

static int pair_up(int flags, int *theirs)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0, ends) < 0)
        return -errno;
    *theirs = ends[1];
    return ends[0];
}

static int on_open(void *data, const struct endpoint *endpoint)
{
    struct host local = host_of_address(&endpoint->address, endpoint->port);
    struct link *link = data;
    int theirs = -1;

    int ours = link->network && local.port ? pair_up(SOCK_NONBLOCK, &theirs) : -ECONNREFUSED;
    if (ours >= 0)
        link->network->on_accepted(link->network_data, &local, theirs);
    return ours;
}

static void on_streams_ready(uv_poll_t *poll, maybe_unused int status, maybe_unused int events)
{
    mux_serve(((struct link *)poll->data)->mux);
}

static int confine(struct link *link, const struct frame_hello *hello, struct error *err)
{
    const struct limits *limits = &link->options.profile->limits;
    cleanup(filters_done) struct filters filters = { 0 };
    bool *has_cgroup = link->usage.has_cgroup;

    /* An engine rounds them a little. */
    has_cgroup[RESOURCE_MEMORY] = hello->memory && hello->memory <= limits->memory + MIB;
    has_cgroup[RESOURCE_PROCESSES] =
        hello->tasks && hello->tasks <= limits->processes + LINK_OWN_TASKS;
    has_cgroup[RESOURCE_CPUS] =
        hello->milli_cpus && (double)hello->milli_cpus <= limits->cpus * 1000 + 10;

    bool pins_cpus =
        !has_cgroup[RESOURCE_CPUS] && (link->options.is_distant || limits->cpus < get_nprocs());
    int r = filters_build(link->options.profile, pins_cpus, AROUND_GUEST, &filters, err);
    if (r < 0)
        return r;

    struct frame_confine how = {
        .watched_memory = has_cgroup[RESOURCE_MEMORY] ? 0 : limits->memory,
        .disk = link->options.is_vm ? 0 : limits->disk,
        .cpus = pins_cpus ? (uint32_t)ceil(limits->cpus) : 0,
        .silence = link->options.is_distant ? GUEST_SILENCE_SECONDS : 0,
    };
    send_frame(link, FRAME_CONFINE, 0, &how, sizeof how);
    send_frame(link, FRAME_OWN_FILTER, 0, filters.deny.data, filters.deny.len);
    send_frame(link, FRAME_OWN_FILTER, 0, filters.allow.data, filters.allow.len);
    return 0;
}

int link_open(const struct link_options *options, const struct frame *hello, struct link **ret,
              struct error *err)
{
    static const struct mux_events events = { send_frame, on_open };
    cleanup_free struct link *link = xnew(struct link);
    cleanup_free uv_poll_t *poll = xnew(uv_poll_t);
    struct frame_hello facts = { 0 };

    memcpy(&facts, hello->payload, MIN(hello->len, sizeof facts));
    if (facts.version != REMOTE_VERSION)
        return fail(err, -EPROTO, "the sandbox's first process is not this release's guest");

    link->options = *options;
    int r = confine(link, &facts, err);
    if (r < 0)
        return r;
    r = mux_new(false, &events, link, &link->mux)
            ?: uv_poll_init(options->loop, poll, mux_fd(link->mux));
    if (r < 0) {
        mux_free(link->mux);
        return fail(err, r, "cannot carry the sandbox's connections: %s", strerror(-r));
    }
    link->poll = take_ptr(poll);
    link->poll->data = link;
    uv_poll_start(link->poll, UV_READABLE, on_streams_ready);
    on_beat(link);
    *ret = take_ptr(link);
    return 0;
}

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

/* Closing a handle acts on its descriptor's number, so it must come while that is still ours. */
void link_hang_up(struct link *link)
{
    if (!link || !link->mux)
        return;
    timer_done(&link->beat);
    uv_close((uv_handle_t *)take_ptr(link->poll), free_handle);
    mux_free(take_ptr(link->mux));
}

void link_free(struct link *link)
{
    if (!link)
        return;
    link_hang_up(link);
    buf_done(&link->ports);
    free(link);
}

static bool take_usage(struct link *link, const struct frame *frame)
{
    const struct limits *limits = &link->options.profile->limits;
    const bool *has_cgroup = link->usage.has_cgroup;
    struct frame_usage now;

    if (frame->len < sizeof now ||
        frame->len - sizeof now > MAX_REPORTED_PORTS * sizeof(struct endpoint))
        return false;
    memcpy(&now, frame->payload, sizeof now);
    buf_set_len(&link->ports, 0);
    buf_add(&link->ports, frame->payload + sizeof now, frame->len - sizeof now);

    if (has_cgroup[RESOURCE_MEMORY] ? now.oom_kills > link->last.oom_kills
                                    : now.memory > limits->memory)
        link->breach = BREACH_MEMORY;
    else if (has_cgroup[RESOURCE_PROCESSES] ? now.refused_forks > link->last.refused_forks
                                            : now.tasks > limits->processes + LINK_OWN_TASKS)
        link->breach = link->breach ?: BREACH_PROCESSES;

    link->last = now;
    link->awaits_answer &= !now.is_answer;
    link->peak_memory = MAX(link->peak_memory, MIN(now.memory, (uint64_t)1 << 48));
    link->usage.scratch_bytes = MIN(now.scratch_bytes, (uint64_t)1 << 48);
    link->usage.unseen_bytes = MIN(now.unseen_bytes, (uint64_t)1 << 48);
    link->usage.extra_threads = now.tasks - MIN(now.processes, now.tasks);
    return true;
}

static bool take_refusal(struct link *link, const struct frame *frame)
{
    struct endpoint endpoint;

    if (frame->len != sizeof endpoint)
        return false;
    memcpy(&endpoint, frame->payload, sizeof endpoint);

    struct host local = host_of_address(&endpoint.address, endpoint.port);
    if (link->network)
        link->network->on_unable(link->network_data, &local, -(int)(frame->run & 0xff));
    return true;
}

bool link_take(struct link *link, const struct frame *frame)
{
    bool is_allowed;

    link->silent_beats = 0;
    if (frame->type == FRAME_USAGE)
        is_allowed = take_usage(link, frame);
    else if (frame->type == FRAME_UNLISTEN)
        is_allowed = take_refusal(link, frame);
    else if (mux_owns(frame))
        is_allowed = !link->mux || mux_take(link->mux, frame);
    else
        return false;

    if (!is_allowed || channel_unsent_bytes(link->options.channel) > MAX_UNSENT_BYTES)
        link->options.on_failure(link->options.data, "the sandbox broke its protocol");
    return true;
}

const struct link_usage *link_usage(const struct link *link)
{
    return &link->usage;
}

static enum breach take_breach(struct link *link)
{
    enum breach breach = link->breach;

    link->breach = BREACH_NONE;
    return breach;
}

void link_begin_run(struct link *link)
{
    link->cpu_ms_before = link->last.cpu_ms;
    link->peak_memory = 0;
}

enum breach link_end_run(struct link *link, struct usage *usage)
{
    /* The guest counts a run exactly, but not what goes on between runs. */
    if (!usage->peak_memory_bytes)
        usage->cpu_ms = MAX((double)link->last.cpu_ms - (double)link->cpu_ms_before, 0);
    usage->peak_memory_bytes = MAX(usage->peak_memory_bytes, link->peak_memory);
    return take_breach(link);
}

/* An answer to a question from before the sweep would tell of the same breach again. */
enum breach link_check(struct link *link)
{
    if (link->mux && !link->awaits_answer && !link->breach)
        ask(link);
    return take_breach(link);
}

/* As a local sandbox's. */
bool link_survives(const struct link *link, enum breach breach)
{
    const struct limits *limits = &link->options.profile->limits;
    const struct link_usage *usage = &link->usage;

    if (breach == BREACH_PROCESSES)
        return usage->extra_threads <= limits->processes / 2;
    return breach != BREACH_MEMORY ||
           (usage->has_cgroup[RESOURCE_MEMORY] && usage->scratch_bytes <= limits->memory / 2);
}

void link_watch_network(struct link *link, const struct link_network_events *events, void *data)
{
    link->network = events;
    link->network_data = data;
}

void link_listen(struct link *link, const struct host *local, bool listens)
{
    send_frame(link, listens ? FRAME_LISTEN : FRAME_UNLISTEN, 0,
               &(struct endpoint){ local->address, local->port }, sizeof(struct endpoint));
}

int link_connect(struct link *link, const struct host *peer)
{
    struct endpoint endpoint = { 0 };
    cleanup_fd int theirs = -1;

    if (peer)
        endpoint = (struct endpoint){ peer->address, peer->port };

    int ours = link->mux ? pair_up(peer ? SOCK_NONBLOCK : 0, &theirs) : -EPIPE;
    return ours < 0 ? ours : mux_open(link->mux, ours, &endpoint) ?: take_fd(&theirs);
}

int link_list_ports(const struct link *link, port_table_fn *on_port, void *data)
{
    struct endpoint endpoint;

    for (size_t at = 0; at + sizeof endpoint <= link->ports.len; at += sizeof endpoint) {
        memcpy(&endpoint, link->ports.data + at, sizeof endpoint);

        struct host local = host_of_address(&endpoint.address, endpoint.port);
        if (local.port)
            on_port(data, &local);
    }
    return link->last.lacks_ports ? -ENOTSUP : 0;
}
