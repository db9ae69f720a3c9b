/* A backend whose sandboxes are no processes at all. Each guest is played from the loop: it ends a
 * run at once, unless the code is one of the words below. */
#pragma once

#include "sandbox/backend.h"

#define CODE_THAT_WAITS "wait"       /* until it is interrupted */
#define CODE_THAT_IGNORES "stubborn" /* every signal */

enum fake_step {
    STEP_NONE,
    STEP_PROBE,
    STEP_HELLO,
    STEP_GUARD,
    STEP_LISTEN,
    STEP_GUEST_HELLO, /* behind an outer stage */
    STEP_EXIT,        /* after a kill */
};

extern struct fake {
    /* For the test to set. */
    enum fake_step stalls_at; /* until fake_resume() */
    struct runtime_traits traits;
    const char *refusal, *guard_problem, *listen_problem;
    enum breach breach; /* for the next check */
    bool is_breach_fatal;
    bool is_busy;     /* even between runs */
    unsigned wakings; /* to be raised for a job that has run and sleeps again */

    /* What has happened. */
    unsigned started, alive, guarded, runs, looks;
    struct buf signals; /* the guest's: i for an interrupt, k for a kill, s for a sweep */
} fake;

backend_new_fn fake_backend_new;

/* Lets a stalled step go ahead, and stalls no more. */
void fake_resume(void);

/* These act on the oldest sandbox that is alive. A run of 0 is its latest. */
void fake_die(void);
void fake_send(enum frame_type type, uint32_t run, const void *payload, size_t len);
void fake_finish_run(uint32_t exit_code);
