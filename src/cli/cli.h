/* The subcommands. Each gets the command line from its own name on, and returns the exit status. */
#pragma once

#include "base/error.h"

/* For bad usage and for anything else that kept codecell from its job, as env and timeout have it.
 */
#define EXIT_UNABLE 125
#define EXIT_TIMED_OUT 124

static inline int unable(const struct error *why)
{
    log_error("%s", why->text);
    return EXIT_UNABLE;
}

int serve_main(int argc, char **argv);
int run_main(int argc, char **argv);
int doctor_main(int argc, char **argv);
int config_main(int argc, char **argv);
int setup_main(int argc, char **argv);
int allow_main(int argc, char **argv);
int profile_main(int argc, char **argv);
int history_main(int argc, char **argv);
int undo_main(int argc, char **argv);
int branch_main(int argc, char **argv);
int log_main(int argc, char **argv);
int stop_main(int argc, char **argv);

void print_help(void);
