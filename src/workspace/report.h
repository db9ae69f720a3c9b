/* What one run is told about guarded paths, in sentences for the model. */
#pragma once

#include "workspace/guards.h"
#include "workspace/quarantine.h"

/* Of each sort. The rest are counted. */
#define REPORT_MAX_PATHS 20

/* What became of a planted path. */
struct quarantine_result {
    const char *reason; /* why the name is protected, or NULL */
    bool was_between_runs;
    const char *stored;   /* its host path in the quarantine, or else */
    const char *disarmed; /* its new path in the workspace, or else it is where it was */
    int error;            /* why it was not stored, as a negative errno */
    unsigned pruned;      /* slots that were past their time */
};

struct planted_path {
    char *path;
    char *fate;         /* of the latest */
    const char *reason; /* why the name is protected, or NULL */
    bool was_between_runs;
    unsigned times;
    struct strv stored; /* the copies in the quarantine, oldest first */
};

enum arrival {
    ARRIVAL_PROTECTED,
    ARRIVAL_REPOSITORY,
    ARRIVAL_ENVIRONMENT,
    ARRIVAL_LINKED,
    ARRIVAL_ENDPOINT,
    ARRIVAL_SECRET,
    ARRIVAL_COUNT,
};

/* Zeroed is empty. */
struct report {
    struct planted_path planted[REPORT_MAX_PATHS];
    size_t planted_count, planted_omitted;
    struct strv arrivals;
    size_t arrived[ARRIVAL_COUNT];
    unsigned pruned;
};

/* A path that appeared before or during the run, and was left alone. */
void report_arrival(struct report *report, const struct guard *guard, bool was_during_run);

/* Whether the report can still say where that path went. */
bool report_has_room(struct report *report, const char *path);

/* Returns its entry, or NULL if it is only counted. */
struct planted_path *report_planted(struct report *report, const struct quarantine *quarantine,
                                    const char *path, const struct quarantine_result *outcome);

/* The sentence, which the caller frees. */
char *report_describe(const struct planted_path *planted, const struct quarantine *quarantine);

/* Adds the sentences, and frees the rest. */
void report_finish(struct report *report, const struct quarantine *quarantine,
                   struct strv *notices);
void report_done(struct report *report);
