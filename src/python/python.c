/* The order in which Pythons are tried, and what is said of those that will not do. */
#include "python/python.h"

#include "base/path.h"
#include "base/utf8.h"
#include "python/probe.h"

#include <errno.h>
#include <sys/stat.h>

/* The first is kept, since that is the Python the user most expected. */
static void pass_over(struct probe *probe, const char *candidate, const struct error *why)
{
    cleanup_free char *warning = xasprintf("%s cannot be used: %s", candidate, why->text);

    if (!probe->python->warning)
        probe->python->warning = utf8_printable(warning); /* code may have chosen the names */
}

static bool try_program(struct probe *probe, const char *program, const char *origin)
{
    cleanup_free char *real_program = NULL;
    struct error why;

    strv_done(&probe->links);
    int r = probe_resolve_shim(probe, program, &real_program, &why);
    if (r == 0 && real_program)
        r = probe_inspect(probe, real_program, &why);
    if (r < 0)
        pass_over(probe, program, &why);
    probe->python->origin = origin;
    return probe->python->path;
}

static bool try_environment(struct probe *probe, const char *dir, const char *origin)
{
    if (!dir || *dir != '/')
        return false;

    bool only_python3 = !probe_has(dir, "bin/python") && probe_has(dir, "bin/python3");
    cleanup_free char *program = path_join(dir, only_python3 ? "bin/python3" : "bin/python");
    return try_program(probe, program, origin);
}

static bool try_workspace(struct probe *probe)
{
    if (!probe->workspace)
        return false;

    cleanup_free char *dir = path_join(probe->workspace, ".venv");
    struct stat st;

    /* Some tools keep the name of an environment in a file called .venv. */
    probe_watch(probe, dir);
    return lstat(dir, &st) == 0 && !S_ISREG(st.st_mode) &&
           try_environment(probe, dir, "the workspace's .venv");
}

static bool try_conda(struct probe *probe, const char *dir, const char *origin)
{
    if (!dir)
        return false;

    /* A conda environment need not have a Python. */
    cleanup_free char *program = path_join(dir, "bin/python");
    probe_watch(probe, program);
    return probe_has(dir, "bin/python") && try_environment(probe, dir, origin);
}

static bool try_path(struct probe *probe, const char *name, const char *origin)
{
    cleanup_strv struct strv dirs = { 0 };

    strv_split(&dirs, env_value("PATH") ?: "/usr/local/bin:/usr/bin:/bin", ":");
    STRV_FOREACH(dir, &dirs) {
        cleanup_free char *program = path_join(dir, name);

        if (*dir != '/')
            continue;
        probe_watch(probe, program);
        if (probe_has(dir, name) && try_program(probe, program, origin))
            return true;
    }
    return false;
}

static bool try_requested(struct probe *probe, const char *requested)
{
    static const char origin[] = "--python or the profile";

    if (!strchr(requested, '/') && try_path(probe, requested, origin))
        return true;

    cleanup_free char *cwd = realpath(".", NULL), *expanded = path_expand_home(requested);
    cleanup_free char *path = path_join(*expanded == '/' ? "" : cwd ?: "/", expanded);

    if (probe_has(path, "bin"))
        return try_environment(probe, path, origin);
    return strchr(requested, '/') && try_program(probe, path, origin);
}

static bool try_usual_places(struct probe *probe)
{
    cleanup_free char *pixi =
        probe->workspace ? path_join(probe->workspace, ".pixi/envs/default") : NULL;

    return try_workspace(probe) || try_conda(probe, pixi, "the workspace's .pixi") ||
           try_environment(probe, env_value("VIRTUAL_ENV"), "$VIRTUAL_ENV") ||
           try_conda(probe, env_value("CONDA_PREFIX"), "$CONDA_PREFIX") ||
           try_path(probe, "python3", "PATH") || try_path(probe, "python", "PATH");
}

static int explain_failure(const char *requested, const char *warning, struct error *err)
{
    if (requested && warning)
        return fail(err, -ENOENT,
                    "%s. Give --python, or python.path in the profile, a Python 3.9 or later",
                    warning);
    if (requested)
        return fail(err, -ENOENT, "there is no Python called %s in PATH; give its full path",
                    requested);
    return fail(
        err, -ENOENT,
        "no Python 3.9 or later was found%s%s%s. Install python3, or name one with --python",
        warning ? " (" : "", warning ?: "", warning ? ")" : "");
}

int python_find(const char *requested, const char *workspace, struct python *ret, struct error *err)
{
    cleanup(python_done) struct python python = { 0 };
    struct probe probe = { .workspace = workspace, .python = &python };
    bool found = requested ? try_requested(&probe, requested) : try_usual_places(&probe);

    strv_done(&probe.links);
    if (!found)
        return explain_failure(requested, python.warning, err);
    *ret = python;
    python = (struct python){ 0 };
    return 0;
}

void python_add_environment(struct python *python, const char *workspace, const char *dir)
{
    struct python other = *python;
    struct probe probe = { .workspace = workspace, .python = &other };

    other.path = other.environment = other.warning = NULL;
    try_environment(&probe, dir, NULL);
    python->prefixes = other.prefixes;
    python->links = other.links;
    python->link_count = other.link_count;
    python->witnesses = other.witnesses;
    strv_done(&probe.links);
    free(other.path);
    free(other.environment);
    free(other.warning);
}

void python_done(struct python *python)
{
    free(python->path);
    free(python->environment);
    free(python->warning);
    strv_done(&python->prefixes);
    strv_done(&python->sites);
    for (size_t i = 0; i < python->link_count; i++) {
        free(python->links[i].path);
        free(python->links[i].target);
    }
    free(python->links);
    witnesses_done(&python->witnesses);
    *python = (struct python){ 0 };
}
