/* Process 1 of a microVM's jail, which starts the monitor and its file server and ends with either.
 */
#pragma once

/* With a file server, the monitor is shut into this directory, which has no view of the user's
 * files. It is then the only process whose being awake does not matter. */
#define JAIL_MONITOR_ROOT "/monitor"
#define JAIL_MONITOR_PID 3

/* The descriptors that they are given. */
#define JAIL_STREAM_FD "3"
#define JAIL_FILES_FD "4"

#define JAIL_SEPARATOR "--"

/* `codecell __runtime microvm [FILE_SERVER...] -- MONITOR...` */
int jail_main(int argc, char **argv);
