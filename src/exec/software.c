#include "exec/software.h"

#include "base/clock.h"
#include "exec/context.h"

#include <errno.h>

/* Long enough for the user to have downloaded what a run lacked. */
#define RECOPY_MS 3000

void software_done(struct software *software)
{
    layers_free(software->layers);
    toolchains_done(&software->toolchains);
}

static const struct system *system_of(const struct context *context)
{
    return context->backend ? context->backend->system : NULL;
}

static void add_system_dirs(const struct system *system, struct pathmap *shares)
{
    STRV_FOREACH(dir, &system->dirs)
        if (!pathmap_above(shares, dir))
            shares_add(shares, dir, SHARE_DIR, dir, "system")->is_public = true;
}

const struct toolchains *software_toolchains(struct context *context)
{
    struct software *software = &context->software;
    struct toolchains *known = &software->toolchains, found;
    struct error ignored;

    /* The helper's answer is for the shares that it was given. */
    if (software->is_found &&
        ((software->grants_generation == context->granted.generation &&
          witnesses_are_unchanged(&known->witnesses)) ||
         (software->layers && layers_status(software->layers, &ignored) == -EINPROGRESS)))
        return known;

    bool was_found = software->is_found;
    software->grants_generation = context->granted.generation;
    software->is_found =
        toolchains_find(context->profile, context->root, context->state_dir,
                        &context->granted.grants.of[GRANT_PATH], &found, &software->error) == 0;
    if (was_found && software->is_found && found.digest == known->digest) {
        witnesses_done(&known->witnesses);
        known->witnesses = found.witnesses;
        found.witnesses = (struct witnesses){ 0 };
        toolchains_done(&found);
        return known;
    }
    toolchains_done(known);
    *known = found;
    software->is_provided = software->has_warned = false;
    context->software_generation++;
    return software->is_found ? known : NULL;
}

static bool has_copies(const struct toolchains *toolchains)
{
    PATHMAP_FOREACH(struct share, share, &toolchains->shares)
        if (share->means == MEANS_COPY)
            return true;
    return false;
}

void software_recheck(struct context *context)
{
    struct software *software = &context->software;
    const struct system *system = system_of(context);

    software_toolchains(context);
    if (software->failed_at && now_ms() - software->failed_at > RECOPY_MS) {
        software->failed_at = 0;
        software->is_provided &= !has_copies(&software->toolchains);
    }
    if (!software->is_provided || (system && !system_is_current(system)))
        context->software_generation++;
}

int software_prepare(struct context *context, struct error *err)
{
    struct software *software = &context->software;
    const struct system *system = system_of(context);

    if (!software_toolchains(context))
        return fail(err, -EINVAL, "%s", software->error.text);
    if (!software->layers)
        software->layers = layers_new(&(struct layers_options){
            context->loop, "toolchains", context->home, context->root, context_notify, context });

    if (!software->is_provided || (system && system->witnesses.stamp != software->system_stamp)) {
        if (system) {
            add_system_dirs(system, &software->toolchains.shares);
            software->system_stamp = system->witnesses.stamp;
        }
        layers_provide(software->layers, &software->toolchains.shares,
                       &software->toolchains.hidden);
    }

    int r = layers_status(software->layers, err);
    software->is_provided = r == 0 || r == -EINPROGRESS;
    return r;
}

void software_warn(struct context *context, struct notices *notices)
{
    struct software *software = &context->software;
    const struct system *system = system_of(context);

    if (software->has_warned)
        return;
    software->has_warned = true;
    notices_add_all(notices, NOTICE_ADVICE, &software->toolchains.warnings);
    if (system && system->problem)
        notices_add(notices, NOTICE_ADVICE, "Some programs will miss their files in /etc: %s.",
                    system->problem);
}
