/* Finds what a microVM is made from, or names what is missing and how to get it. */
#pragma once

#include "microvm/kernel.h"
#include "profile/profile.h"

#define MICROVM_EMULATION_WARNING                                                                  \
    "microvm.emulate is set, and QEMU's emulation is no security boundary. Count only on the "     \
    "jail around it, which shares your kernel"

struct file_server {
    const char *path;
    const char *options; /* separated by spaces */
};

struct microvm_parts {
    char *monitor;
    const struct file_server *file_server; /* NULL for the monitor's own, which speaks 9p */
    struct guest_kernel kernel;
    bool emulates;
};

/* Takes nothing from within `untrusted`. */
int microvm_find_parts(const struct profile *profile, const char *untrusted,
                       struct microvm_parts *ret, struct error *err);
void microvm_parts_done(struct microvm_parts *parts);
