/* How to write a backend: the part that starts sandboxes somewhere and acts on them from outside.
 * sandbox.c keeps each one's state and stream. Where an operation has no comment here, its contract
 * is that of the function of the same name in sandbox.h. */
#pragma once

#include "base/timer.h"
#include "sandbox/sandbox.h"

struct backend_ops {
    int (*prepare)(struct backend *backend, struct error *err);
    /* Gives a sandbox that is zeroed but for `ops`, and a socket connected to its guest. */
    int (*start)(struct backend *backend, const struct plan *plan, struct sandbox **ret,
                 int *ret_stream, struct error *err);
    const char *(*limit_means)(const struct backend *backend, enum resource resource);
    void (*free)(struct backend *backend);
};

struct sandbox_ops {
    /* In place of read() on the stream. May be NULL. */
    ssize_t (*read)(struct sandbox *sandbox, int fd, char *into, size_t room);
    /* At the first hello, before any code runs: takes hold of what has started. */
    int (*attach)(struct sandbox *sandbox, struct error *err);
    /* Unless it fails, sandbox_note_guarded() follows from the loop. */
    int (*guard)(struct sandbox *sandbox, const struct guard_anchor *anchor,
                 const struct guard_paths *guards);
    /* Not for one that has a link. */
    int (*make_sockets)(struct sandbox *sandbox, const int *families, size_t count,
                        struct socket_request *request);
    void (*begin_run)(struct sandbox *sandbox);
    enum breach (*check)(struct sandbox *sandbox);
    enum breach (*end_run)(struct sandbox *sandbox, struct usage *usage);
    uint64_t (*measure)(const struct sandbox *sandbox, enum measure measure);
    bool (*survives)(const struct sandbox *sandbox, enum breach breach);
    /* sandbox_note_exit() follows from the loop. One that `has_hung_up` is probably about to exit
     * by itself, with a status worth having. */
    void (*kill)(struct sandbox *sandbox, bool has_hung_up);
    /* Kills and frees it. Nothing more may be reported. */
    void (*free)(struct sandbox *sandbox);
};

enum sandbox_state {
    SANDBOX_STARTING,
    SANDBOX_OUTER_UP, /* see runtime_traits.has_outer_stage */
    SANDBOX_UP,
    SANDBOX_DYING,
};

/* A backend embeds it in a struct of its own, and changes nothing in it but `ops` and the names. */
struct sandbox {
    const struct sandbox_ops *ops;
    struct backend *backend;
    unsigned id;
    enum sandbox_state state;
    enum sandbox_state reached; /* the last before SANDBOX_DYING */
    char *name, *node;          /* as its engine or cluster has them, or NULL */
    char *progress;
    struct channel *channel;
    struct link *link; /* from its hello on, if it has the static guest */
    struct timer timer;
    bool is_guarding, is_booting;
    bool has_exited;
    bool was_killed; /* by its owner */
    char *why;       /* the cause of death */
    const struct sandbox_events *events;
    void (*on_gone)(void *data); /* in place of those, once it has been disposed of */
    void *data;
};

/* While it starts: what it is waiting for, such as an image. That gives it more time. */
void sandbox_note_progress(struct sandbox *sandbox, const char *progress);

/* `problem` is a clause, or NULL if the guards are up. */
void sandbox_note_guarded(struct sandbox *sandbox, const char *problem);

/* Its processes have gone. `why` is a sentence, and counts only if there was no earlier cause. */
void sandbox_note_exit(struct sandbox *sandbox, const char *why);
