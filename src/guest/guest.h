/* Process 1 of a sandbox: starts interpreters, relays their output, reaps, and exits when its
 * stream closes, which ends the sandbox. */
#pragma once

#include "guest/kernel.h"

/* `codecell __guest`. */
int guest_main(int argc, char **argv);

/* The same, on a kernel that has no tasks but the sandbox's. */
int guest_main_nested(void);

#define GUEST_EXTENSION_FDS 2

/* What the static guest adds. */
struct guest_extension {
    void (*begin)(struct settings *settings);                           /* and says hello */
    bool (*take)(struct settings *settings, const struct frame *frame); /* true if it has */
    void (*serve)(void); /* when one of `fds` is readable */
    void (*before_done)(const struct guest_run *run);
    int fds[GUEST_EXTENSION_FDS];
    bool is_unfiltered; /* in a virtual machine where code is root */
};

/* The caller has closed the descriptors that code must not get. */
int guest_main_extended(struct guest_extension *extension);

/* Exits unless it is of that size. */
void guest_copy_payload(const struct frame *frame, void *ret, size_t size);
