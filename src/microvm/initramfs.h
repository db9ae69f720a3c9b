/* The archive that a guest's kernel starts from: the static guest, and modules for it to load. */
#pragma once

#include "microvm/kernel.h"

/* Gives its path, which the caller frees. It is built only if `state_dir` does not have it yet. */
int initramfs_provide(const struct guest_kernel *kernel, const char *state_dir, char **ret,
                      struct error *err);
