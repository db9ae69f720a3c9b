/* A sandbox kept fit to run code: started when the context allows, guarded, its interpreters
 * waiting, and started over if it goes out of date before its first use. */
#pragma once

#include "egress/gateway.h"
#include "exec/activity.h"
#include "replica/replica.h"

struct instance;

/* The instance may be freed from within any of these but on_ready and on_loss. */
struct instance_events {
    void (*on_ready)(void *data);
    void (*on_frame)(void *data, const struct frame *frame);
    gateway_fn *on_connection; /* may be NULL until code has run, */
    gateway_judge_fn *judge;   /* like this */
    /* As for a sandbox, though there may never have been one. */
    void (*on_ended)(void *data, const char *why);
    void (*on_loss)(void *data, const char *notice); /* may be NULL until code has run */
};

/* Starts it, on `branch` unless that is NULL. Failure comes through on_ended, from the loop. */
struct instance *instance_new(struct context *context, const char *branch, bool is_spare,
                              const struct instance_events *events, void *data);

/* Accepts NULL. */
void instance_free(struct instance *instance);

/* Hands it to a new owner. */
void instance_adopt(struct instance *instance, const struct instance_events *events, void *data);

/* Brings it up to date with the context, then calls on_ready: usually before returning. */
void instance_await(struct instance *instance);
void instance_cancel_await(struct instance *instance);

/* Starts an unused one over now if packages have changed, so that its call need not. */
void instance_refresh(struct instance *instance);

/* Whether its interpreters have been started, even if it has failed since. */
bool instance_is_warm(const struct instance *instance);

/* Whether it has a Python, which it keeps for life. */
bool instance_has_python(const struct instance *instance);

/* As sandbox_progress(). */
const char *instance_progress(const struct instance *instance);

/* Valid from on_ready on. */
bool instance_holds_connection(const struct instance *instance);
void instance_scan_ports(struct instance *instance, struct strv *notices); /* as gateway_scan() */
struct sandbox *instance_sandbox(struct instance *instance);
struct activity *instance_activity(struct instance *instance);
struct branch *instance_branch(struct instance *instance);     /* or NULL */
struct git_view *instance_git_view(struct instance *instance); /* or NULL */
struct replica *instance_replica(struct instance *instance);   /* or NULL */
