/* One live sandbox and the stream to its guest, whichever backend runs it. */
#pragma once

#include "limits/usage.h"
#include "sandbox/channel.h"
#include "sandbox/link.h"
#include "sandbox/runtime.h"
#include "sandbox/seccomp.h"

struct sandbox;

struct backend_options {
    uv_loop_t *loop;
    const struct profile *profile;
    const char *untrusted; /* no program within it is run */
    const char *state_dir;
    void (*on_probed)(void *data);
    void *data;
};

/* What all sandboxes of a server have in common. backend.h says how to write one. */
struct backend {
    const struct backend_ops *ops;
    struct backend_options options;

    /* Set by backend_prepare(). */
    const struct runtime *runtime;
    const char *program; /* that starts sandboxes, for people */
    bool keeps_hostname; /* sandboxes cannot have their own */
    struct filters filters;
    struct system *system; /* if its sandboxes have the host's, else NULL */
};

typedef struct backend *backend_new_fn(const struct backend_options *options);

/* 0 once sandboxes can start. -EINPROGRESS until then, and on_probed says when to ask again. A
 * failure is not remembered, so installing what was missing needs no restart. */
int backend_prepare(struct backend *backend, struct error *err);

/* What enforces a limit, for people. The backend must be prepared. */
const char *backend_limit_means(const struct backend *backend, enum resource resource);

/* Its sandboxes must have been freed. Accepts NULL. */
void backend_free(struct backend *backend);

/* All come from the loop, and the sandbox may be freed from within any. */
struct sandbox_events {
    /* The outer stage or the guest has said hello, or a sandbox_guard() has finished. */
    void (*on_settled)(void *data);
    void (*on_frame)(void *data, const struct frame *frame);
    /* Its processes have gone. `why` is a sentence, or NULL if sandbox_kill() came first. */
    void (*on_ended)(void *data, const char *why);
};

int sandbox_start(struct backend *backend, const struct plan *plan,
                  const struct sandbox_events *events, void *data, struct sandbox **ret,
                  struct error *err);

/* Kills it. No event follows. Accepts NULL. */
void sandbox_free(struct sandbox *sandbox);

/* Kills it, and frees it once its processes have gone. Only `on_gone` follows, from the loop. */
void sandbox_dispose(struct sandbox *sandbox, void (*on_gone)(void *data), void *data);

/* Kills it; on_ended follows. */
void sandbox_kill(struct sandbox *sandbox);

/* Whether it has said hello and is alive, with no guarding or booting under way. */
bool sandbox_is_settled(const struct sandbox *sandbox);

/* Starts a virtual machine, once it has its first guards. It settles again when its guest is up. */
void sandbox_boot(struct sandbox *sandbox, uint64_t max_file_bytes);

/* Whether the guest itself is up, which behind an outer stage comes later. */
bool sandbox_has_guest(const struct sandbox *sandbox);

struct channel *sandbox_channel(struct sandbox *sandbox);

/* Each is NULL if it has none. It has progress only while it is slow to start. */
struct link *sandbox_link(struct sandbox *sandbox);
const char *sandbox_name(const struct sandbox *sandbox);
const char *sandbox_node(const struct sandbox *sandbox);
const char *sandbox_progress(const struct sandbox *sandbox);

/* Makes paths read-only or hidden in a settled sandbox. `anchor` may be NULL. If that fails, now or
 * later, the sandbox ends. */
void sandbox_guard(struct sandbox *sandbox, const struct guard_anchor *anchor,
                   const struct guard_paths *guards);

/* Zeroed but for `on_made` is idle. */
struct socket_request {
    /* From the loop, with a socket for each family, which the callee then owns, or -1 where the
     * kernel lacks that family. After a failure `fds` is NULL, and `why` a clause. */
    void (*on_made)(struct socket_request *request, const int *fds, const char *why);
    void *job; /* the backend's, while it is under way */
    void (*abandon)(struct socket_request *request);
};

/* Asks for new non-blocking sockets on its network: TCP ones, or for AF_NETLINK one of sock_diag.
 * Abandon the request before freeing the sandbox, which is harmless if it is idle. A sandbox
 * that has a link has no such sockets. */
#define SANDBOX_MAX_SOCKETS 250 /* one message can carry 253 descriptors */
int sandbox_make_sockets(struct sandbox *sandbox, const int *families, size_t count,
                         struct socket_request *request);
void sandbox_abandon_request(struct socket_request *request);

/* These two bracket a run, on the path between request and reply. Ending corrects `usage` with what
 * the host knows, and is a last check. It works after the sandbox has died too. */
void sandbox_begin_run(struct sandbox *sandbox);
enum breach sandbox_end_run(struct sandbox *sandbox, struct usage *usage);

/* The limit that was met since the last check. Call it every LIMIT_CHECK_MS while code may run. */
enum breach sandbox_check(struct sandbox *sandbox);

/* Whether killing the code's processes would cure the breach, so that the sandbox can stay. */
bool sandbox_survives(const struct sandbox *sandbox, enum breach breach);

enum measure {
    MEASURE_SCRATCH_BYTES,  /* in its memory-backed directories */
    MEASURE_UNLINKED_BYTES, /* on disk, in open files without a name; takes up to 20 ms */
    MEASURE_PROCESS_RLIMIT, /* that the guest must set, or 0 for none */
    /* Stays the same while none of its tasks is scheduled. 0 if one may be at work. */
    MEASURE_SLEEP_STAMP,
};

uint64_t sandbox_measure(const struct sandbox *sandbox, enum measure measure);
