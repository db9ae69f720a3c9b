#include "exec/granted.h"

#include "base/path.h"
#include "exec/context.h"
#include "exec/state_dir.h"

void granted_done(struct granted *granted)
{
    grants_done(&granted->grants);
    witnesses_done(&granted->file);
    free(granted->problem);
    strv_done(&granted->declined);
}

bool granted_reaches_hosts(const struct context *context)
{
    return context->profile->sandbox.sockets &&
           (context->profile->network.allow.len || context->granted.grants.of[GRANT_HOST].len);
}

const struct grants *granted_refresh(struct context *context)
{
    struct granted *granted = &context->granted;
    struct error err;

    if (!context->profile->grants ||
        (granted->generation && witnesses_are_unchanged(&granted->file)))
        return &granted->grants;

    cleanup_free char *dir = state_workspace_dir(context->state_dir, context->asked_root);
    cleanup_free char *path = path_join(dir, GRANTS_FILE);
    bool reached_hosts = granted_reaches_hosts(context);

    witnesses_done(&granted->file);
    witnesses_add(&granted->file, path);
    grants_done(&granted->grants);
    free(granted->problem);
    granted->problem = grants_read(dir, &granted->grants, &err) < 0 ? xstrdup(err.text) : NULL;
    granted->generation++;
    /* A sandbox's variables depend on that. */
    context->software_generation += reached_hosts != granted_reaches_hosts(context);
    if (context->egress) {
        egress_set_grants(context->egress, &granted->grants);
        context_notify(context);
    }
    return &granted->grants;
}
