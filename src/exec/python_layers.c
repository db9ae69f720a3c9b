#include "exec/python_layers.h"

#include "base/beneath.h"
#include "base/hash.h"
#include "base/path.h"
#include "base/utf8.h"
#include "exec/context.h"

#define MAX_ENVIRONMENTS 16
#define MAX_PACKAGES 100000

/* A layer's name is a hash of its environment's path, a dash and a hash of the packages in it. */
#define PATH_HASH_LEN 16
#define NAME_LEN (2 * PATH_HASH_LEN + 1)

struct layer_state {
    char *environment; /* or NULL, if it is an earlier one's */
    bool has_changes, is_unreported;
};

/* The first that the project has tells how the user brings an environment up to date. */
static const struct {
    const char *file, *command;
} managers[] = {
    { "uv.lock", "`uv sync`" },          { "poetry.lock", "`poetry install`" },
    { "pdm.lock", "`pdm sync`" },        { "pixi.lock", "`pixi install`" },
    { "Pipfile.lock", "`pipenv sync`" },
};

static void forget_environments(struct python_layers *layers)
{
    PATHMAP_FOREACH(struct layer_state, state, &layers->states)
        free(take_ptr(state->environment));
}

void python_layers_done(struct python_layers *layers)
{
    layers_free(layers->layers);
    forget_environments(layers);
    pathmap_done(&layers->states);
    shares_done(&layers->shares);
    witnesses_done(&layers->witnesses);
    strv_done(&layers->dirs);
    strv_done(&layers->needed);
    strv_done(&layers->pending);
}

/* Names alone, since Python writes its caches there without changing anything. */
static uint64_t add_packages(uint64_t stamp, struct witnesses *witnesses, const char *dir)
{
    cleanup_strv struct strv names = { 0 };

    witnesses_add(witnesses, dir);

    cleanup_fd int fd = open_real_path(dir);
    list_beneath(fd, "", MAX_PACKAGES, &names);
    STRV_FOREACH(name, &names)
        stamp += streq(name, "__pycache__") ? 0 : hash_text(name);
    return stamp;
}

static char *name_for(const char *environment, struct witnesses *witnesses)
{
    cleanup_free char *config = path_join(environment, "pyvenv.cfg");
    cleanup_free char *records = path_join(environment, "conda-meta");
    cleanup_fd int dir = open_real_path(environment);
    cleanup_strv struct strv versions = { 0 };
    struct stat top = { 0 }, made = { 0 };

    witnesses_add(witnesses, config);
    status_beneath(dir, "", &top);
    status_beneath(dir, "pyvenv.cfg", &made);
    list_beneath(dir, "lib", MAX_PACKAGES, &versions);

    uint64_t stamp =
        add_packages(hash_mix(top.st_ino, timespec_ns(made.st_mtim)), witnesses, records);
    STRV_FOREACH(version, &versions) {
        cleanup_free char *site = xasprintf("%s/lib/%s/site-packages", environment, version);

        if ((after_prefix(version, "python3") || after_prefix(version, "pypy3")) &&
            witnesses->paths.len < 8 * MAX_ENVIRONMENTS)
            stamp = add_packages(stamp, witnesses, site);
    }
    return xasprintf("%s-%016" PRIx64, hash_name(environment).text, stamp);
}

static const char *shown_path(const struct context *context, const char *environment)
{
    return path_within(environment, context->root) ?: environment;
}

static void tell_if_dropped(struct context *context, const char *environment, const char *name)
{
    struct python_layers *layers = &context->python_layers;
    cleanup_free char *upper = xasprintf("%s/" LAYERS_DIR "/%s", context->home, name);
    cleanup_free char *copy = xasprintf("%s-copy", upper);
    cleanup_free char *shown = utf8_printable(shown_path(context, environment));

    if (access(upper, F_OK) == 0 || access(copy, F_OK) == 0)
        return;
    PATHMAP_FOREACH(struct layer_state, state, &layers->states) {
        if (!state->has_changes || strncmp(pathmap_path(state), name, PATH_HASH_LEN) != 0)
            continue;
        state->has_changes = false;
        strv_addf(&layers->pending,
                  "The user has changed %s, so new sandboxes start from theirs. Install again what "
                  "was added only in the sandbox.",
                  shown);
    }
}

static bool is_in_writable_mount(const struct profile *profile, const char *path)
{
    for (size_t i = 0; i < profile->mount_count; i++) {
        cleanup_free char *real =
            profile->mounts[i].write ? realpath(profile->mounts[i].path, NULL) : NULL;

        if (real && path_within(path, real))
            return true;
    }
    return false;
}

static void list_layered(struct context *context, struct strv *wanted)
{
    const struct python *python = &context->python;
    const struct runtime_traits *traits = &context->backend->runtime->traits;

    /* A layer is mounted into a sandbox that is up. */
    if (!profile_writes_workspace(context->profile) || traits->guards_at_start ||
        traits->copies_files)
        return;
    if (python->environment && !python->is_conda &&
        !path_within(python->environment, context->root) &&
        !is_in_writable_mount(context->profile, python->environment))
        strv_add(wanted, python->environment);
    strv_add_all(wanted, &context->python_layers.dirs);
}

/* The workspace's own comes first, so that it is never past the cap. */
static void list_dirs(struct context *context)
{
    struct python_layers *layers = &context->python_layers;
    cleanup_free char *own = path_join(context->root, ".venv");
    cleanup_strv struct strv all = { 0 };

    strv_done(&layers->dirs);
    if (context->workspace)
        workspace_environments(context->workspace, &all);
    if (strv_contains(&all, own))
        strv_add(&layers->dirs, own);
    STRV_FOREACH(dir, &all)
        if (layers->dirs.len < MAX_ENVIRONMENTS)
            strv_add_once(&layers->dirs, dir);
}

static bool holds_any(const char *dir, const struct strv *paths)
{
    STRV_FOREACH(path, paths)
        if (path_within(path, dir))
            return true;
    return false;
}

/* Returns a digest of them. A copy of an environment would show a file that is hidden in it. */
static uint64_t list_shares(struct context *context, struct pathmap *shares)
{
    struct python_layers *layers = &context->python_layers;
    cleanup(guard_paths_done) struct guard_paths guards = { 0 };
    cleanup_strv struct strv wanted = { 0 };
    struct error ignored;
    uint64_t digest = 0;

    list_layered(context, &wanted);
    witnesses_done(&layers->witnesses);
    forget_environments(layers);
    if (wanted.len && context_guards(context, NULL, &guards, &ignored) < 0)
        return 0;
    STRV_FOREACH(dir, &wanted) {
        if (holds_any(dir, &guards.hidden))
            continue;

        cleanup_free char *name = name_for(dir, &layers->witnesses);
        struct share *share = shares_add(shares, dir, SHARE_ENVIRONMENT, dir, "python");
        share->view = path_join(LAYERS_DIR, name);
        share->is_needed = strv_contains(&layers->needed, dir);
        if (!pathmap_find(&layers->states, name))
            tell_if_dropped(context, dir, name);
        pathmap_put(struct layer_state, &layers->states, name)->environment = xstrdup(dir);
        digest = hash_mix(digest + share->is_needed, hash_text(name));
    }
    return digest;
}

static void on_provided(void *data)
{
    struct context *context = data;

    context->python_layers.is_providing = false;
    context->python_layers.generation++;
    context_notify(context);
}

void python_layers_recheck(struct context *context)
{
    struct python_layers *layers = &context->python_layers;

    layers->is_listed &= witnesses_are_unchanged(&layers->witnesses);
}

static bool is_in_step(const struct context *context)
{
    const struct python_layers *layers = &context->python_layers;

    return layers->is_listed && layers->software_generation == context->software_generation &&
           (!context->workspace ||
            layers->guard_generation == workspace_guard_generation(context->workspace));
}

bool python_layers_settle(struct context *context)
{
    struct python_layers *layers = &context->python_layers;
    struct pathmap shares = { 0 };
    struct error ignored;

    if (layers->is_providing || is_in_step(context))
        return !layers->is_providing;

    list_dirs(context);
    context_refresh_python(context);
    uint64_t digest = list_shares(context, &shares);
    layers->is_listed = true;
    layers->software_generation = context->software_generation;
    layers->guard_generation =
        context->workspace ? workspace_guard_generation(context->workspace) : 0;
    if (layers->layers && digest == layers->digest) {
        shares_done(&shares);
        return true;
    }

    if (!layers->layers)
        layers->layers = layers_new(&(struct layers_options){
            context->loop, "environments", context->home, context->root, on_provided, context });
    shares_done(&layers->shares);
    layers->shares = shares;
    layers->digest = digest;
    layers_provide(layers->layers, &layers->shares, &(struct strv){ 0 });
    layers->is_providing = layers_status(layers->layers, &ignored) == -EINPROGRESS;
    return !layers->is_providing;
}

static bool is_provided(const struct share *share)
{
    return share && (share->means == MEANS_OVERLAY || share->means == MEANS_COPY);
}

bool python_layers_cover(const struct context *context, const char *environment)
{
    return environment && is_provided(pathmap_find(&context->python_layers.shares, environment));
}

void python_layers_guard(struct context *context, struct guard_paths *guards)
{
    const struct python_layers *layers = &context->python_layers;

    if (!layers->shares.count)
        return;

    /* A hidden file that the user has just made must be there to be covered. */
    layers_forget(layers->layers);
    guards->layers = xcalloc(layers->shares.count, sizeof *guards->layers);
    guards->layers_are_stale = layers->is_providing || !is_in_step(context);
    PATHMAP_FOREACH(struct share, share, &layers->shares) {
        if (is_provided(share) || layers->is_providing)
            guards->layers[guards->layer_count++] = (struct mount){
                .kind = MOUNT_PRIVATE,
                .target = share->source,
                .source = share->view,
                .namespace = share->means == MEANS_OVERLAY ? layers_namespace(layers->layers) : -1,
                .is_optional = true,
            };
    }
    strv_addf(&guards->hidden, "%s/" LAYERS_DIR, context_home_inside(context));
}

bool python_layers_note_change(struct context *context, const char *path, bool exists)
{
    const char *layer = path_within(path, LAYERS_DIR);

    if (!layer || strcspn(layer, "/") < NAME_LEN || ends_with(path, "/.lock"))
        return false;
    /* Not worth a notice, though Python would run it. */
    if (ends_with(path, ".pyc"))
        return exists;

    cleanup_free char *name = xstrndup(layer, NAME_LEN);
    struct layer_state *state =
        pathmap_put(struct layer_state, &context->python_layers.states, name);

    /* An earlier layer is being cleared away. */
    if (!exists && !state->environment)
        return false;
    state->has_changes = true;
    state->is_unreported = state->environment;
    return true;
}

static char *how_to_sync(const char *environment)
{
    cleanup_free char *project = path_parent(environment);
    char *in_pixi = strstr(project, "/.pixi/");

    if (in_pixi)
        *in_pixi = '\0';
    ARRAY_FOREACH(manager, managers) {
        cleanup_free char *path = path_join(project, manager->file);
        struct stat st;

        if (lstat(path, &st) == 0)
            return xasprintf("run %s, or the same `pip install` if that is what you used",
                             manager->command);
    }
    return xstrdup("run the same `pip install` there");
}

static bool explain_failure(struct context *context, const char *evidence, struct notices *notices)
{
    struct python_layers *layers = &context->python_layers;

    PATHMAP_FOREACH(struct share, share, &layers->shares) {
        cleanup_free char *shown = utf8_printable(shown_path(context, share->source));

        if (!strstr(evidence, shown))
            continue;
        if (is_provided(share) && strcasestr(evidence, "resource busy")) {
            notices_add(
                notices, NOTICE_ADVICE,
                "%s is a mount point here, so it can be emptied but not removed or renamed. "
                "Make it again in place, with `python3 -m venv --clear` or `uv venv --clear`.",
                shown);
            return true;
        }
        if (is_provided(share) && strstr(evidence, "/bin/python: No such file")) {
            notices_add(
                notices, NOTICE_ADVICE,
                "Code has emptied %1$s, though only in the sandbox. Make it again from Bash "
                "with `python3 -m venv %1$s`, and install its packages.",
                shown);
            return true;
        }
        if (!is_provided(share) && !share->is_needed &&
            strcasestr(evidence, "Read-only file system")) {
            strv_add(&layers->needed, share->source);
            layers->is_listed = false;
            notices_add(
                notices, NOTICE_ADVICE,
                "%s was read-only. The next call gets a private copy of it, so run this again.",
                shown);
            return true;
        }
    }
    return false;
}

bool python_layers_report(struct context *context, const char *evidence, struct notices *notices)
{
    struct python_layers *layers = &context->python_layers;

    notices_add_all(notices, NOTICE_LOSS, &layers->pending);
    strv_done(&layers->pending);
    PATHMAP_FOREACH(struct layer_state, state, &layers->states) {
        if (!state->is_unreported || !state->environment)
            continue;

        cleanup_free char *shown = utf8_printable(shown_path(context, state->environment));
        cleanup_free char *how = how_to_sync(state->environment);
        notices_add(notices, NOTICE_ADVICE,
                    "The changes to %s last across calls, but only in the sandbox, and undo leaves "
                    "them. To have them, the user must %s.",
                    shown, how);
        state->is_unreported = false;
    }
    return evidence && explain_failure(context, evidence, notices);
}
