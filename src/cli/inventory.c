#include "cli/inventory.h"

#include "base/path.h"
#include "base/utf8.h"

static void add_path(struct buf *text, const char *path, const char *remark)
{
    const char *in_home = path_within(path, path_home());

    buf_printf(text, "%s%s", text->len ? ", " : "", in_home ? "~/" : "");
    utf8_add_printable(text, in_home ?: path, strlen(in_home ?: path));
    if (remark)
        buf_printf(text, " (%s)", remark);
}

static const char *remark_on(const struct share *share)
{
    if (share->kind == SHARE_TEXT)
        return "without secrets";
    if (share->kind == SHARE_LINK)
        return "link";
    if (share->kind == SHARE_CACHE || share->kind == SHARE_ENVIRONMENT)
        return share->means == MEANS_OVERLAY ? "private writes"
               : share->means == MEANS_COPY  ? "private copy"
               : share->kind == SHARE_CACHE  ? "not copied, so it starts empty"
                                             : "read-only until it is needed";
    return share->kind == SHARE_DIR && share->means == MEANS_NONE
               ? "left out: too large to search for sockets"
               : NULL;
}

static void add_owner(const struct toolchains *toolchains, const char *owner,
                      struct checkup *checkup)
{
    cleanup_buf struct buf paths = { 0 };

    PATHMAP_FOREACH(struct share, share, &toolchains->shares)
        if (streq(share->owner, owner) && share->means != MEANS_PARENT)
            add_path(&paths, pathmap_path(share), remark_on(share));

    cleanup_free char *detail = xasprintf("%s: %s", owner, buf_str(&paths));
    checkup_add(checkup, "shown", true,
                strv_contains(&toolchains->untried, owner) ? "untried" : NULL, detail);
}

static void add_list(struct checkup *checkup, const char *name, const struct buf *paths)
{
    cleanup_free char *detail = xasprintf("%s: %s", name, buf_str(paths));

    if (paths->len)
        checkup_add(checkup, "shown", true, NULL, detail);
}

static void add_others(const struct context *context, struct checkup *checkup)
{
    cleanup_buf struct buf python = { 0 }, mounts = { 0 };

    STRV_FOREACH(prefix, &context->python.prefixes)
        if (!pathmap_find(&context->software.toolchains.shares, prefix) &&
            !pathmap_above(&context->software.toolchains.shares, prefix))
            add_path(&python, prefix, NULL);
    PATHMAP_FOREACH(struct share, share, &context->python_layers.shares)
        add_path(&python, pathmap_path(share), remark_on(share));
    add_list(checkup, "the project's Python", &python);

    if (context->monorepo)
        add_path(&mounts, context->top, "the repository, without what git ignores");
    for (size_t i = 0; i < context->profile->mount_count; i++)
        add_path(&mounts, context->profile->mounts[i].path,
                 context->profile->mounts[i].write ? "writable" : NULL);
    add_list(checkup, "mounts", &mounts);
}

/* From the file, since they are listed under a profile that ignores them too. */
static void add_grants(const struct context *context, struct checkup *checkup)
{
    cleanup(grants_done) struct grants grants = { 0 };
    cleanup_strv struct strv lines = { 0 };
    struct error err;

    if (grants_read(context->own_dir, &grants, &err) < 0)
        checkup_warn(checkup, "grants", err.text);
    grants_list(&grants, &lines);

    cleanup_free char *all = strv_join(&lines, ", ");
    checkup_add(checkup, "grants", true, context->profile->grants ? NULL : "off in this profile",
                lines.len ? all : "none");
}

static bool lacks_overlays(const struct pathmap *shares)
{
    PATHMAP_FOREACH(struct share, share, shares)
        if (share_is_dir(share) && share->means != MEANS_OVERLAY && share->means != MEANS_PARENT)
            return true;
    return false;
}

void inventory_add(const struct context *context, struct checkup *checkup)
{
    const struct toolchains *toolchains = &context->software.toolchains;
    const struct system *system = context->backend->system;
    cleanup_strv struct strv owners = { 0 };
    bool copies =
        lacks_overlays(&toolchains->shares) || lacks_overlays(&context->python_layers.shares);
    bool overlays = layers_have_overlays(context->software.layers) ||
                    layers_have_overlays(context->python_layers.layers);
    cleanup_free char *home = xasprintf("code has a private %s, with only what is shown below",
                                        context_home_inside(context));

    checkup_add(checkup, "home", true,
                copies     ? (overlays ? "overlays and copies" : "copies, for want of overlays")
                : overlays ? "overlays"
                           : NULL,
                home);
    PATHMAP_FOREACH(struct share, share, &toolchains->shares)
        strv_add(&owners, share->owner);
    strv_sort(&owners);
    STRV_FOREACH(owner, &owners)
        add_owner(toolchains, owner, checkup);
    add_others(context, checkup);
    add_grants(context, checkup);
    STRV_FOREACH(warning, &toolchains->warnings)
        checkup_warn(checkup, "toolchains", warning);
    if (system && system->problem)
        checkup_warn(checkup, "system", system->problem);
}
