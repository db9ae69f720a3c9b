/* The life of one pod, for a helper. It blocks. */
#pragma once

#include "base/error.h"
#include "base/json.h"

struct pod {
    char *name;
    cJSON *spec; /* from pod_spec.h */
    double schedule_seconds;

    size_t boot; /* which of the ways to bring the guest in is being tried */
    bool may_exist;
    cJSON *state; /* as last seen */
};

/* In this order. The second returns once its containers run, which then wait a minute for the
 * third. */
int pod_create(struct pod *pod, struct error *err);
int pod_await(struct pod *pod, struct error *err);
int pod_install_guest(const struct pod *pod, struct error *err);

const char *pod_address(const struct pod *pod);
const char *pod_node(const struct pod *pod);

/* Looks at a pod whose stream has ended. Returns 0 if it shows no cause, and otherwise one of the
 * exit codes of helper.h. */
int pod_explain_end(struct pod *pod, struct error *why);

/* Both delete it, if there is one. After the first it can be created again. */
void pod_start_over(struct pod *pod);
void pod_done(struct pod *pod);
