/* The payloads that only the static guest and its server exchange. That guest runs where the server
 * can reach nothing but its stream. */
#pragma once

#include "base/static_guest.h"
#include "net/address.h"
#include "protocol/frame.h"

/* No code may enter it; see SANDBOX_SEALED_DIR. */
#define STATIC_GUEST_SEALED_DIR "/.codecell/sealed"

/* The hello comes through programs that are not ours, from a file that could be another release's.
 */
#define REMOTE_VERSION 0xc0dece110001

/* What `guest __reach` listens on. */
#define PROBE_PORT 61079

#define MAX_REPORTED_PORTS 1024

/* With the limits of its cgroup, as it reads them: 0 where there is none. */
struct frame_hello {
    uint64_t version;
    uint64_t memory, tasks, milli_cpus;
};

struct frame_confine {
    uint64_t watched_memory; /* the limit, if only samples can hold it; else 0 */
    uint64_t disk;           /* the limit, or 0 if the server can count all that is on disk */
    uint32_t cpus;           /* to keep to, or 0 */
    uint32_t silence;        /* the seconds without a frame after which it exits, or 0 */
};

/* A struct endpoint follows for each socket on which anything listens. */
struct frame_usage {
    uint64_t oom_kills, refused_forks, cpu_ms; /* so far */
    uint64_t memory, scratch_bytes;
    uint64_t unseen_bytes; /* on disk, where the server cannot count them; 0 far below the limit */
    uint32_t tasks, processes;
    uint32_t is_answer; /* to FRAME_MEASURE */
    uint32_t lacks_ports;
};

/* Port 0 stands for the guest's end of sync.h. */
struct endpoint {
    struct address address;
    uint32_t port;
};
