/* A kernel as a distribution installs it, and those of its modules that a guest needs. */
#pragma once

#include "base/error.h"
#include "base/strv.h"

struct guest_kernel {
    char *path;          /* real */
    struct strv modules; /* in the order in which they load */
    bool has_modules;    /* if not, there is no telling which drivers it has */
};

/* -ENODEV, with a sentence that names no fix, if it lacks a driver. Refuses files that lie within
 * `untrusted`. */
int guest_kernel_open(const char *path, bool has_virtiofs, const struct strv *untrusted,
                      struct guest_kernel *ret, struct error *err);
void guest_kernel_done(struct guest_kernel *kernel);
