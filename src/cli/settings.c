#include "cli/settings.h"

#include "base/path.h"
#include "exec/state_dir.h"
#include "net/allow.h"
#include "sandbox/runtime.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

static void replace(char **setting, char *value)
{
    free(*setting);
    *setting = value;
}

static int choose_image(const struct options *options, struct profile *profile, struct error *err)
{
    const struct runtime *runtime = runtime_of(profile);
    const char *image =
        options->image ?: json_get_string(json_get(profile->resolved, runtime->name), "image");

    if (!runtime->traits.has_image)
        return options->image
                   ? fail(err, -EINVAL, "--image needs --runtime container or --runtime kubernetes")
                   : 0;
    if (!image || !*image)
        return fail(err, -EINVAL,
                    "the %1$s runtime needs an image. Pass --image NAME, or set \"%1$s.image\" in "
                    "the profile",
                    runtime->name);
    profile->image = xstrdup(image);
    /* A commit could not come back from a copy. */
    profile->workspace.git_commits &= !runtime->traits.copies_files;
    return 0;
}

int settings_load_profile(const struct options *options, struct profile **ret, struct error *err)
{
    const struct runtime *runtime = NULL;
    struct profile *profile = NULL;

    for (size_t i = 0; i < options->allow_host.len; i++)
        if (allow_entry_check(options->allow_host.items[i], err) < 0)
            return fail(err, -EINVAL, "--allow-host: %s", err->text);

    int r = options->runtime ? runtime_find(options->runtime, &runtime, err) : 0;
    if (r < 0 || (r = profile_load(options->profile, &profile, err)) < 0)
        return r;

    if (options->python)
        replace(&profile->python.path, path_expand_home(options->python));
    if (runtime)
        replace(&profile->runtime, xstrdup(runtime->name));
    strv_add_array(&profile->network.allow, options->allow_host.items);
    r = choose_image(options, profile, err);
    if (r < 0)
        profile_free(profile);
    else
        *ret = profile;
    return r;
}

static char *workspace_as_asked(const struct options *options)
{
    return path_expand_home(options->workspace ?: env_value("CLAUDE_PROJECT_DIR") ?: ".");
}

char *settings_find_alias(const struct options *options, const char *workspace)
{
    cleanup_free char *asked = workspace_as_asked(options);
    const char *name = *asked == '/' ? asked : env_value("PWD") ?: "";
    cleanup_free char *real = realpath(name, NULL), *joined = NULL;
    cleanup_strv struct strv parts = { 0 };

    strv_split(&parts, name, "/");
    if (!real || !streq(real, workspace) || strv_contains(&parts, ".") ||
        strv_contains(&parts, ".."))
        return NULL;
    joined = strv_join(&parts, "/");
    return streq(joined, workspace + 1) ? NULL : path_join("/", joined);
}

int settings_find_workspace(const struct options *options, char **ret, struct error *err)
{
    cleanup_free char *asked = workspace_as_asked(options);
    cleanup_free char *real = realpath(asked, NULL);
    struct stat st;

    if (!real || stat(real, &st) < 0 || !S_ISDIR(st.st_mode))
        return fail(err, -ENOTDIR, "cannot use %s as the workspace: %s. Pass --workspace DIR",
                    asked, strerror(real ? ENOTDIR : errno));
    *ret = take_ptr(real);
    return 0;
}

void settings_point_upward(const struct options *options)
{
    cleanup_free char *state_dir = path_state_dir(), *dir = realpath(".", NULL);

    if (!dir || options->workspace || env_value("CLAUDE_PROJECT_DIR"))
        return;
    for (replace(&dir, path_parent(dir)); !path_within(path_home(), dir);
         replace(&dir, path_parent(dir))) {
        cleanup_free char *state = state_workspace_dir(state_dir, dir);

        if (access(state, F_OK) == 0) {
            log_error("this directory lies within the workspace %s. If you meant that, run the "
                      "command there or pass --workspace",
                      dir);
            return;
        }
    }
}
