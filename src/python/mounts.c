/* Decides how much of the directory that holds a Python is Python's. A planted link can choose
 * the directory, so this must be safe for any that holds one. */
#include "base/path.h"
#include "python/probe.h"

#include <fnmatch.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

/* What installers put at the top of a Python. */
static const char *const python_parts[] = {
    "bin",          "sbin",         "lib",        "lib64",
    "libexec",      "include",      "share",      "man",
    "etc",          "ssl",          "fonts",      "plugins",
    "pyvenv.cfg",   "BUILD",        "conda-meta", "compiler_compat",
    "*-conda*-gnu", "CACHEDIR.TAG", ".gitignore", ".lock",
};

static const char *const project_marks[] = {
    ".git", ".hg", "pyproject.toml", "setup.py", "requirements.txt", "package.json", "Makefile",
};

/* Every sandbox has its own of these. */
static const char *const system_dirs[] = { "/usr", "/etc", "/bin", "/sbin", "/lib", "/lib64" };

static bool is_provided(const struct probe *probe, const char *path)
{
    ARRAY_FOREACH(dir, system_dirs)
        if (path_within(path, *dir))
            return true;
    return path_within_any(path, &probe->python->prefixes) || probe_in_workspace(probe, path);
}

static void add_prefix(struct probe *probe, const char *path)
{
    struct strv *prefixes = &probe->python->prefixes, kept = { 0 };

    if (is_provided(probe, path))
        return;
    STRV_FOREACH(prefix, prefixes)
        if (!path_within(prefix, path))
            strv_add(&kept, prefix);
    strv_add(&kept, path);
    strv_done(prefixes);
    *prefixes = kept;
}

/* A part that is a symlink stays one, so that nothing is mounted from where it points. */
static void add_part(struct probe *probe, const char *root, const char *part)
{
    cleanup_free char *path = path_join(root, part), *real = realpath(path, NULL);
    cleanup_free char *dir = path_parent(path), *real_dir = realpath(dir, NULL);

    if (real && streq(real, path))
        add_prefix(probe, path);
    else if (real && real_dir && streq(real_dir, dir))
        strv_add(&probe->links, path);
}

/* Whether it has other uses than to hold a Python: /opt, a home, ~/.local or a project. */
static bool is_general(const struct probe *probe, const char *root)
{
    static const char *const names[] = { ".local", "local", ".config", ".cache", "opt", "usr" };
    cleanup_free char *parent = path_parent(root);

    if (path_within(path_home(), root) || streq(parent, "/home") ||
        (probe->workspace && path_within(probe->workspace, root)))
        return true;
    /* A --prefix such as ~/software holds other programs' settings too. */
    if (streq(parent, path_home()) && !strcasestr(path_name(root), "py") &&
        !probe_has(root, "conda-meta") && !probe_has(root, "pyvenv.cfg"))
        return true;
    ARRAY_FOREACH(name, names)
        if (streq(path_name(root), *name))
            return true;
    ARRAY_FOREACH(mark, project_marks)
        if (probe_has(root, *mark))
            return true;
    return false;
}

static void add_bare_minimum(struct probe *probe, const char *root, const struct installation *base)
{
    static const char *const libs[] = { "lib", "lib64" };
    cleanup_free char *shared = xasprintf("lib%s*.so*", path_name(base->library));
    const char *const programs[] = { base->binary, probe->python->path };

    ARRAY_FOREACH(program, programs)
        if (path_within(*program, root))
            add_part(probe, root, path_within(*program, root));
    add_part(probe, root, "pyvenv.cfg");

    ARRAY_FOREACH(lib, libs) {
        cleanup_free char *dir = path_join(root, *lib);
        cleanup_strv struct strv names = { 0 };

        probe_list(dir, &names);
        STRV_FOREACH(name, &names)
            if (streq(name, path_name(base->library)) || fnmatch(shared, name, 0) == 0)
                add_part(probe, dir, name);
    }
}

/* conda's packages add directories of their own, such as go/. */
static bool is_conda_part(const char *root, const char *name)
{
    cleanup_free char *path = path_join(root, name);
    struct stat st;

    return *name != '.' && !streq(name, "envs") && !streq(name, "pkgs") &&
           !after_prefix(name, "condarc") && lstat(path, &st) == 0 && S_ISDIR(st.st_mode) &&
           probe_has(root, "conda-meta");
}

static bool is_python_part(const char *name)
{
    ARRAY_FOREACH(part, python_parts)
        if (fnmatch(*part, name, 0) == 0)
            return true;
    return false;
}

static void add_root(struct probe *probe, const char *root, const struct installation *base)
{
    cleanup_strv struct strv names = { 0 }, parts = { 0 };

    if (is_provided(probe, root))
        return;
    if (is_general(probe, root)) {
        add_bare_minimum(probe, root, base);
        return;
    }

    probe_watch(probe, root);
    probe_list(root, &names);
    STRV_FOREACH(name, &names)
        if (is_python_part(name) || is_conda_part(root, name))
            strv_add(&parts, name);
    if (parts.len > 0 && parts.len == names.len)
        add_prefix(probe, root);
    STRV_FOREACH(part, &parts)
        add_part(probe, root, part);
}

/* Nix and Homebrew keep Python's libraries in other packages, beside it. */
static void add_package_store(struct probe *probe, const char *root)
{
    const char *cellar = strstr(root, "/.linuxbrew/Cellar/");

    if (path_within(root, "/nix/store"))
        add_prefix(probe, "/nix/store");
    if (cellar) {
        cleanup_free char *brew = xstrndup(root, cellar - root + strlen("/.linuxbrew"));

        add_part(probe, brew, "Cellar");
        add_part(probe, brew, "opt");
        add_part(probe, brew, "lib");
    }
}

static void add_link(struct python *python, const char *path)
{
    char target[PATH_MAX] = "";

    for (size_t i = 0; i < python->link_count; i++)
        if (streq(python->links[i].path, path))
            return;
    if (readlink(path, target, sizeof target - 1) < 0)
        return;
    python->links = xreallocarray(python->links, python->link_count + 1, sizeof *python->links);
    python->links[python->link_count++] = (struct python_link){ xstrdup(path), xstrdup(target) };
}

void probe_plan_mounts(struct probe *probe, const struct installation *base, const char *venv)
{
    add_package_store(probe, base->root);
    add_root(probe, base->root, base);
    if (venv)
        add_root(probe, venv, base);
    STRV_FOREACH(link, &probe->links)
        if (!is_provided(probe, link))
            add_link(probe->python, link);
}
