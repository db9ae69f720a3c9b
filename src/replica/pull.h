/* What comes back from a sandbox. All of it is hostile. pull.c receives it whole, before anything
 * is changed, and landing.c makes one transaction of it for each place. */
#pragma once

#include "changeset/content.h"
#include "replica/transfer.h"

enum arrival_fate {
    FATE_ACCEPTED,
    FATE_GUARDED,
    FATE_CONFLICT,
    FATE_IN_USE,
    FATE_HELD, /* a removal that may be half of a move, whose other half was not accepted */
    FATE_FAILED,
};

struct pulled {
    struct sync_record record;
    off_t offset;          /* of its bytes in the spool */
    struct tree_entry was; /* on the host, when the two sides last agreed */
    struct oid oid;
    enum arrival_fate fate;
};

struct pull {
    struct transfer *transfer;
    struct pathmap paths; /* of struct pulled */
    int spool;
};

void pull_land(struct pull *pull);
