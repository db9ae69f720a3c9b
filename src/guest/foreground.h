/* The life of the run in the foreground, and of the kernels that wait for the next. */
#pragma once

#include "guest/feed.h"
#include "guest/kernel.h"

struct foreground {
    struct settings settings;
    bool counts_tasks;                                /* since the host cannot see them */
    void (*before_done)(const struct guest_run *run); /* or NULL */
    struct guest_run run;
    struct feed input;
};

/* Starts the kernels that the settings ask for, unless they are running. */
void foreground_prepare(struct foreground *foreground);

void foreground_start(struct foreground *foreground, uint32_t number, struct frame_start start,
                      const struct run_spec *spec);

/* SIGINT or SIGKILL, for the run in the foreground. */
void foreground_signal(struct foreground *foreground, int signal);

/* For when a child has ended. */
void foreground_reap(struct foreground *foreground);

/* The descriptor to poll for a kernel, or -1; and what to call when that, or checkpoint_channel(),
 * is readable. */
int foreground_kernel_channel(enum kernel kernel);
void foreground_read_kernel(struct foreground *foreground, enum kernel kernel);
void foreground_read_copy(struct foreground *foreground);

/* Ends a run that was only waiting for the last of its output. Returns how many milliseconds may
 * pass before the next call, or -1. */
int foreground_settle(struct foreground *foreground);
