/* Whatever frames a static guest sends, the server's link keeps to its bounds and leaks nothing.
 * The input is a series of a type, a stream's number, a length and that many bytes. */
#include "sandbox/link.h"

#include "protocol/mux.h"
#include "sandbox/seccomp.h"

#include <assert.h>
#include <unistd.h>

static bool has_failed;

void channel_send(maybe_unused struct channel *channel, enum frame_type type,
                  maybe_unused uint32_t run, maybe_unused const void *payload, size_t len)
{
    assert(type >= FRAME_CONFINE && len <= FRAME_MAX_PAYLOAD);
}

void channel_flush(maybe_unused struct channel *channel)
{
}

size_t channel_unsent_bytes(maybe_unused const struct channel *channel)
{
    return 0;
}

/* Building the real ones would be most of each run's time. */
int filters_build(maybe_unused const struct profile *profile, maybe_unused bool pin_cpus,
                  maybe_unused enum filter_place place, maybe_unused struct filters *ret,
                  maybe_unused struct error *err)
{
    return 0;
}

void filters_done(maybe_unused struct filters *filters)
{
}

static void on_failure(maybe_unused void *data, maybe_unused const char *why)
{
    has_failed = true;
}

static void on_port(maybe_unused void *data, const struct host *local)
{
    assert(local->is_address && local->port);
}

static void on_accepted(void *data, const struct host *local, int fd)
{
    on_port(data, local);
    close(fd);
}

static void on_unable(maybe_unused void *data, maybe_unused const struct host *local, int error)
{
    assert(error <= 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    static const struct link_network_events events = { on_accepted, on_unable };
    const struct frame_hello facts = { REMOTE_VERSION };
    struct profile profile = { .limits = { .memory = MIB, .processes = 8, .cpus = 1 } };
    struct link_options options = { uv_default_loop(), NULL, &profile, false, on_failure };
    struct link *link;
    struct error err;

    has_failed = false;
    assert(link_open(&options,
                     &(struct frame){ FRAME_HELLO, 0, (const char *)&facts, sizeof facts }, &link,
                     &err) == 0);
    link_watch_network(link, &events, NULL);
    for (size_t size; len >= 3 && !has_failed; data += 3 + size, len -= 3 + size) {
        struct usage usage = { 0 };

        size = MIN(data[2], len - 3);
        link_take(link, &(struct frame){ FRAME_CONFINE + data[0] % 16, data[1],
                                         (const char *)data + 3, size });
        link_list_ports(link, on_port, NULL);
        link_end_run(link, &usage);
        assert(usage.cpu_ms >= 0 && usage.peak_memory_bytes <= (uint64_t)1 << 48);
        uv_run(options.loop, UV_RUN_NOWAIT);
    }
    link_free(link);
    uv_run(options.loop, UV_RUN_NOWAIT);
    return 0;
}
