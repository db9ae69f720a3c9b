/* The guest's side of codecell_driver.py or node.cjs: one process, which in a session does run
 * after run. */
#pragma once

#include "guest/packet.h"
#include "guest/spawn.h"

struct driver {
    struct interpreter process;
    int channel;   /* -1 once the driver has closed it, or abused it */
    int code_file; /* shared with the driver: writing a file never has to wait for the reader */
    bool has_run;
    pid_t announced_pid;     /* of a copy, before it has been checked */
    struct packet_done last; /* how its latest run ended */
};

#define DRIVER_NONE                                                                                \
    {                                                                                              \
        .process.next = PIPES_CLOSED, .channel = -1, .code_file = -1                               \
    }

/* Adds the private descriptors to `spawn`. */
int driver_start(struct driver *driver, const struct settings *settings, struct spawn spawn);

/* Hands the code over, and with it perhaps their ends of the pipes in process.next. */
int driver_begin(struct driver *driver, const struct run_spec *spec, bool passes_pipes);

void driver_tell(const struct driver *driver, const char *word);

enum driver_event {
    DRIVER_QUIET,
    DRIVER_DONE, /* see `last` */
    DRIVER_GARBLED,
};

/* Passes on what the driver has sent as frames of `run`, or drops it if that is 0. */
enum driver_event driver_receive(struct driver *driver, uint32_t run);

/* Asks one that is between runs for a fork of itself. A copy of a live driver is parked, and good
 * only for copying; a copy of a parked one is live. */
int driver_copy(const struct driver *original, struct driver *ret);

/* For when the copy's channel is readable. -EINPROGRESS until it is ready or has failed. */
int driver_await_copy(struct driver *copy, uint32_t run);

/* The driver ignores SIGINT between runs, and looks for this mark as it begins one. */
void driver_mark_interrupted(bool interrupted);

/* Does ahead of the next run what would otherwise delay it. */
void driver_prepare_next(struct driver *driver);

/* For when the process has ended. */
void driver_forget(struct driver *driver);

/* Kills it, if there is one, without waiting for it to go. */
void driver_dismiss(struct driver *driver);

/* Hands it over, leaving DRIVER_NONE. */
struct driver driver_take(struct driver *driver);
