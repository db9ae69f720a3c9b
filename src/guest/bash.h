/* The Bash kernel, with prelude.sh and session.sh: one process for each run, started ahead. */
#pragma once

#include "guest/kernel.h"

extern const struct kernel_ops bash_kernel;

/* With that variable, Bash reads a byte of input and loads a session's state; see prelude.sh. */
const char *bash_program(void);
extern char bash_prelude[];

/* The session's state, kept under a name. Restoring dismisses the Bash that has loaded the old. */
int bash_save_checkpoint(const char *name);
int bash_restore_checkpoint(const char *name);
void bash_drop_checkpoint(const char *name);
