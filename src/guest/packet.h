/* What a driver says to the guest: packets of one byte for the kind, then the payload.
 * A packet is written whole or not at all, so neither an interrupt nor a thread can tear one. The
 * code can write here too. codecell_driver.py and node.cjs have the same numbers. */
#pragma once

#include "protocol/frame.h"

#define PACKET_MAX_BYTES (1 + 64 * KIB)

enum packet_kind {
    PACKET_RESULT = 1,
    PACKET_ERROR_TYPE,
    PACKET_ERROR_MESSAGE,
    PACKET_TRACEBACK,
    PACKET_IMAGE,
    PACKET_IMAGE_END,
    PACKET_NOTICE,
    PACKET_DONE, /* the fields of struct packet_done in decimal, each followed by a space */
    PACKET_COPY, /* on the channel of a new copy: its process id, in the same form */
};

/* Ends a run in a session. The children's figures cover the interpreter's whole life. */
struct packet_done {
    uint64_t exit_code, peak_kib, children_cpu_us, children_peak_kib;
};

struct packet {
    enum packet_kind kind;
    enum frame_type type; /* to pass the payload on as, for the kinds before PACKET_DONE */
    const char *payload;  /* points into the packet */
    size_t len;
    struct packet_done done;
    pid_t copy;
};

/* False for anything that the driver would not send. */
bool packet_parse(const char *bytes, size_t len, struct packet *ret);
