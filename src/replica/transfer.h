/* The side of a replica that blocks. It belongs to a thread while a push or a pull lasts, and to
 * the loop in between. Paths are absolute, as code sees them. */
#pragma once

#include "base/error.h"
#include "protocol/sync.h"
#include "workspace/rule_snapshot.h"

/* A directory that code's changes may come back to. */
struct landing_place {
    char *path; /* NULL if there is none */
    char *journal_dir;
    bool is_writable;
};

struct transfer {
    struct sync sync;
    struct landing_place workspace, home;
    uint64_t max_growth;
    char *quarantine; /* or NULL */

    struct rule_snapshot *rules; /* of the workspace, or NULL */
    struct pathmap hidden;       /* as the guest has them */
    struct pathmap read_only;    /* beyond what the rules name; from the workspace's root, */
    struct pathmap open_secrets; /* like these, which are named as secrets. Each has the int64_t
                                    ctime at which it held none */
    struct strv unjudged;        /* hidden in this push for their names alone */
    struct strv announced;       /* the roots that the guest knows */

    /* For a push, which uses them up. A pull adds the paths on which the two sides now differ. */
    struct pathmap dirty, next_hidden;

    int status;
    struct error error;
    struct strv left_out, lost;
};

void transfer_push(struct transfer *transfer);
void transfer_pull(struct transfer *transfer);

/* For `sync`. */
enum sync_view transfer_view_of(struct sync *sync, const char *path, const struct stat *st);

/* For a notice. */
const char *transfer_shown_path(const struct transfer *transfer, const char *path);

/* Whether it lies in the workspace, and is protected or hidden. */
bool transfer_guards(const struct transfer *transfer, const char *path, mode_t mode);
