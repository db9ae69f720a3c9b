/* Watches one sandbox's limits from its first run on, between runs too, and judges the one limit
 * that the sandbox itself cannot: disk. */
#pragma once

#include "base/timer.h"
#include "exec/activity.h"

struct monitor {
    struct context *context;
    struct branch *branch; /* or NULL */
    struct sandbox *sandbox;
    struct activity *activity;
    /* Comes from the loop, and again if the limit is met again. */
    void (*on_breach)(void *data, enum breach breach);
    void (*on_tick)(void *data); /* at each look, for what else must be looked at */
    void *data;

    struct timer timer;
    bool in_run;
    int64_t began_ns;
    int64_t free_bytes, free_bytes_lost; /* at the last look */
    int64_t hosts_bytes;                 /* of its growth, found to be the host's */
    uint64_t tolerated; /* use past the disk limit that has been reported already */
};

void monitor_begin_run(struct monitor *monitor);

/* Corrects the usage that the guest gave. Sync the context first. */
enum breach monitor_end_run(struct monitor *monitor, struct usage *usage);

void monitor_done(struct monitor *monitor);
