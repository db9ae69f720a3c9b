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

const struct grants *granted_refresh(struct context *context)
{
    struct granted *granted = &context->granted;
    struct error err;

    if (!context->profile->grants ||
        (granted->generation && witnesses_are_unchanged(&granted->file)))
        return &granted->grants;

    cleanup_free char *dir = state_workspace_dir(context->state_dir, context->asked_root);
    cleanup_free char *path = path_join(dir, GRANTS_FILE);

    witnesses_done(&granted->file);
    witnesses_add(&granted->file, path);
    grants_done(&granted->grants);
    free(granted->problem);
    granted->problem = grants_read(dir, &granted->grants, &err) < 0 ? xstrdup(err.text) : NULL;
    granted->generation++;
    if (context->egress) {
        egress_set_grants(context->egress, &granted->grants);
        context_notify(context);
    }
    return &granted->grants;
}
