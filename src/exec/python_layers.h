/* The layers over the project's Python environments. Code installs into its layer, and the user's
 * environment stays as it is. A layer lasts until the user changes the environment. */
#pragma once

#include "base/witness.h"
#include "exec/notices.h"
#include "layer/layers.h"
#include "sandbox/plan.h"

struct context;

/* Zeroed, there are none. */
struct python_layers {
    struct strv dirs;      /* every environment in the workspace, with a layer or not */
    struct pathmap shares; /* of struct share */
    struct pathmap states; /* by the layer's name */
    struct strv needed;    /* environments that a run has tried to change */
    struct layers *layers;
    struct witnesses witnesses;
    uint64_t guard_generation, software_generation; /* of the context, when they were listed */
    uint64_t digest, generation;
    bool is_listed, is_providing;
    struct strv pending; /* notices */
};

void python_layers_done(struct python_layers *layers);

/* Has the next settling see whether the user has changed an environment. */
void python_layers_recheck(struct context *context);

/* Whether they are in step with the workspace, which must be settled. Otherwise the context's
 * listeners will be told. An environment that can have no layer stays read-only. */
bool python_layers_settle(struct context *context);

bool python_layers_cover(const struct context *context, const char *environment);

/* Adds those that are ready. */
void python_layers_guard(struct context *context, struct guard_paths *guards);

/* For a change in the home other than a seed, by its path there. True if it is code's change to an
 * environment. */
bool python_layers_note_change(struct context *context, const char *path, bool exists);

/* Adds what the model must know at the end of a run. `evidence` is of its failure, or NULL. True if
 * that has been explained. */
bool python_layers_report(struct context *context, const char *evidence, struct notices *notices);
