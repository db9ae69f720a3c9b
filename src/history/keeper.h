/* The side of a history that works off the loop, one job at a time. keeper.c keeps the ledger and
 * the vault in step, orders.c answers queries and lands edits, and prune.c applies the caps. */
#pragma once

#include "history/query.h"
#include "history/survey.h"

/* A run that the ledger has yet to hear of. */
struct opening {
    struct entry entry;
    uint64_t serial;
};

/* A query, or else a landing. */
struct order {
    bool is_query;
    struct history_query query;
    struct landing_request landing;
    char *name, *path; /* own what those two point to */
    struct history_answer answer;
};

/* Its parts are done in this order, and each may be absent. */
struct job {
    struct bounds *bounds;
    bool recovers; /* from a landing that was cut off */
    bool opens;    /* the vault, if it is not open */
    struct opening *openings;
    size_t opening_count;
    struct pathmap sightings;
    bool scans;
    struct entry ended; /* a run, if it has a name */
    struct order *order;
    bool flushes;

    /* The outcome. After a problem the vault is closed, and what was unwritten is lost. */
    struct error problem;
    bool is_scanned, is_writing, lost_entries;

    /* The loop's own. */
    uv_work_t work;
    TAILQ_ENTRY(job) link;
    size_t bytes;
    bool holds_up_runs, is_overdue;
};

struct keeper {
    char *dir;
    char *git; /* NULL if nothing is recorded */
    int root;
    struct caps caps;
    struct gaps gaps;
    _Atomic bool cancelled;

    bool is_open, is_scanned, has_unwritten_entries;
    struct vault vault;
    struct ledger ledger;
};

void keeper_run(struct keeper *keeper, struct job *job);
void keeper_close(struct keeper *keeper);

/* For orders. The vault must be open. */
struct survey keeper_survey(struct keeper *keeper, const struct job *job);
void keeper_scan(struct keeper *keeper, const struct job *job);

/* Counts the deltas into the entry, and stores it. */
void keeper_add_entry(struct keeper *keeper, struct entry *entry, const struct pathmap *deltas);

/* Adds the entry for a trace, unless nothing has changed. */
void keeper_end_trace(struct keeper *keeper, struct trace *trace, struct entry *entry);

/* False if it failed, and the vault has been closed. */
bool keeper_flush(struct keeper *keeper, struct job *job);

void order_run(struct keeper *keeper, struct job *job);
