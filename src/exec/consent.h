/* Decides on the hosts that one runner's code connects to without their being listed, by asking the
 * person through a call that awaits the run. One question is open at a time. */
#pragma once

#include "exec/run_audit.h"

#define MAX_QUESTIONS 5 /* for one run */
#define MAX_QUESTION_SECONDS 600

struct consent {
    struct context *context;
    struct run_audit *audit;
    void (*on_closed)(struct consent *consent); /* of a question */

    struct allow_list once;
    struct run *run; /* whose code is going, or NULL */
    unsigned asked;
    bool is_unanswered; /* a question was, so nobody is there */

    struct run_watcher *asker; /* NULL unless a question is open */
    struct host target;
    struct timer expiry;
};

void consent_done(struct consent *consent);

/* Questions can be asked between these two. Ending closes any, and is harmless if repeated. */
void consent_begin_run(struct consent *consent, struct run *run);
void consent_end_run(struct consent *consent);

/* As gateway_judge_fn. */
enum verdict consent_judge(struct consent *consent, const struct host *target, struct error *why);

/* Closes the question if its host has been allowed meanwhile. */
void consent_recheck(struct consent *consent);

/* Acts on what the person said when `run` asked, even if that question has been closed since. */
void consent_answer(struct consent *consent, struct run *run, const struct host *target,
                    enum answer answer);
