/* The system calls that a sandbox may make, as BPF programs. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "profile/profile.h"

/* Three programs, because libseccomp lets a plain allow cancel a conditional denial in one. */
struct filters {
    struct buf allow;  /* everything else is ENOSYS, so that libc falls back */
    struct buf deny;   /* certain arguments of allowed calls */
    struct buf narrow; /* what the profile forbids to code but the guest needs; may be empty */
};

enum filter_place {
    AROUND_GUEST,
    AROUND_MONITOR, /* and its file server: the same, with what that needs to confine itself */
    AROUND_RUNTIME, /* which makes namespaces and filters the guest: only what would mark the host
                     */
    WITHIN_RUNTIME,
};

/* `pin_cpus`: the CPU limit rests on affinity, which code must then not change. */
int filters_build(const struct profile *profile, bool pin_cpus, enum filter_place place,
                  struct filters *ret, struct error *err);
void filters_done(struct filters *filters);

/* Inside a nested runtime: puts this process under the usual `allow` and `deny`. */
int filters_load_nested(struct error *err);
