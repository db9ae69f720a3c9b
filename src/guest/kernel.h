/* What the guest needs to know of an interpreter to run code in it. A guest has one of each. */
#pragma once

#include "guest/driver.h"
#include "guest/processes.h"

/* The run in the foreground. */
struct guest_run {
    uint32_t number; /* 0 between runs */
    enum run_kind kind;
    const struct kernel_ops *kernel; /* NULL unless it runs code */
    bool in_session, killed;
    struct moment began;
    uint64_t cpu_before_us; /* the interpreter's, and its children's */
    double linger_until;    /* once the interpreter has exited */
    struct frame_done done;
};

static inline void guest_run_charge(struct guest_run *run, uint64_t cpu_us, uint64_t peak_kib)
{
    run->done.cpu_us += cpu_us;
    run->done.peak_memory_bytes = MAX(run->done.peak_memory_bytes, peak_kib * KIB);
}

struct kernel_ops {
    const char *name; /* for people */
    bool is_shell;
    struct interpreter *process;
    struct repl *repl; /* if the process lasts from run to run */

    /* Makes sure that there is a process to take a run. `spec` is NULL ahead of need. */
    int (*start)(const struct settings *settings, const struct run_spec *spec);
    /* Hands the code over. Our ends of the run's pipes are then in process->next. */
    int (*begin)(struct guest_run *run, const struct run_spec *spec);
    /* The process has been reaped. `run` is NULL unless the one in the foreground is this
     * kernel's. */
    void (*on_exit)(struct guest_run *run);
    /* Kills the process, if there is one, without waiting for it to go. */
    void (*dismiss)(void);
    /* Just before SIGINT is sent. May be NULL. */
    void (*interrupt)(void);
};
