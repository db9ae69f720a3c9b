/* What the helpers behind remote sandboxes share. One is started as `codecell ROLE NAME`, tells of
 * its progress in lines on standard error, and exits once the sandbox is gone. It ends the sandbox
 * when the server hangs up the stream, as a killed server does, or at SIGTERM. All of this blocks.
 */
#pragma once

#include "base/strv.h"

#include <sys/types.h>

#define HELPER_STREAM_FD 0
#define HELPER_REQUEST_FD 3 /* a list of words */

#define HELPER_NODE_LINE "node: " /* and its name, which is no progress */

/* Exit codes by which the last line is a whole sentence on why the sandbox ended. */
#define HELPER_EXPLAINED 3
#define HELPER_OUT_OF_MEMORY 4

/* Exits if it was started by anything but a server. */
void helper_begin(int argc, size_t least_words, struct strv *request);

struct helper_child {
    pid_t pid;
    int pidfd;
};

/* The program gets the three descriptors, or /dev/null for -1. */
int helper_spawn(const struct strv *command, const int fds[static 3], struct helper_child *ret);

/* 0 once `fd` is readable, or else -ETIMEDOUT or -ECANCELED, for the server's hanging up. A
 * negative `ms` is for ever. */
int helper_await(int fd, double ms);

/* Gives the child so long to exit, and then kills it. Returns its status as waitpid() has it. */
int helper_reap(struct helper_child *child, int grace_ms);

/* `codecell __container`, whose request is the engine's command line. */
int container_helper_main(int argc, char **argv);

enum pod_request {
    POD_SPEC,
    POD_SCHEDULE_SECONDS,
    POD_DUTIES,  /* any of the two words below */
    POD_KUBECTL, /* and its options, to the end */
};
#define POD_TRIES_POLICY "policy"
#define POD_CLEARS_UP "leftovers"

/* `codecell __pod`. */
int pod_helper_main(int argc, char **argv);
