/* What the kernels have in common whose one process, a driver, does run after run in a session. */
#pragma once

#include "guest/kernel.h"

struct repl {
    struct driver driver;
    bool has_lost_state; /* and no run has said so yet */
    bool is_interrupted;
    uint64_t children_peak_before_kib;
};

/* Whether it has a process that can take a run. */
bool repl_is_up(struct repl *repl);

/* As driver_begin(). */
int repl_begin(struct repl *repl, struct guest_run *run, const struct run_spec *spec,
               bool passes_pipes);

/* `run` is NULL unless the one in the foreground is this kernel's. DRIVER_DONE ends that run, and
 * DRIVER_GARBLED kills it. */
enum driver_event repl_on_readable(struct repl *repl, struct guest_run *run);
void repl_on_exit(struct repl *repl, struct guest_run *run);

/* Just before SIGINT is sent, and just before FRAME_DONE. */
void repl_interrupt(struct repl *repl);
void repl_end(struct repl *repl, struct guest_run *run);
