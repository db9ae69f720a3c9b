/* Works out what a pyenv or asdf shim would run. The shim itself is a script that reads the
 * workspace's files and runs plugins, so it is never executed. */
#include "base/path.h"
#include "python/probe.h"

#include <errno.h>

#define BLANKS " \t\r"

struct manager {
    const char *name;
    const char *installs; /* within its root */
    const char *variable;
    const char *local_file;
    const char *global_file; /* within its root; NULL for local_file in the home directory */
    const char *tool;        /* the word that starts Python's line, if the files list other tools */
};

static const struct manager pyenv = { "pyenv",           "versions", "PYENV_VERSION",
                                      ".python-version", "version",  NULL };
static const struct manager asdf = {
    "asdf", "installs/python", "ASDF_PYTHON_VERSION", ".tool-versions", NULL, "python"
};

static const struct manager *manager_at(const char *root)
{
    if (ends_with(root, "asdf"))
        return &asdf;
    return ends_with(root, "pyenv") || probe_has(root, pyenv.installs) ? &pyenv : NULL;
}

/* A file that is a symlink, a FIFO or huge counts as absent. */
static void read_versions(struct probe *probe, const struct manager *manager, const char *dir,
                          const char *file, struct strv *versions)
{
    cleanup_buf struct buf text = { 0 };
    cleanup_strv struct strv lines = { 0 };

    if (probe_read(probe, dir, file, &text) < 0)
        return;
    strv_split(&lines, buf_str(&text), "\n");
    STRV_FOREACH(line, &lines) {
        const char *words = line + strspn(line, BLANKS);

        line[strcspn(line, "#")] = '\0';
        if (manager->tool)
            words = after_prefix(words, manager->tool);
        if (words && (!manager->tool || strspn(words, BLANKS) > 0))
            strv_split(versions, words, BLANKS);
    }
}

/* The user's own file, which is often a link into a repository of dotfiles. */
static void read_global_versions(struct probe *probe, const struct manager *manager,
                                 const char *root, struct strv *versions)
{
    cleanup_free char *path = manager->global_file ? path_join(root, manager->global_file)
                                                   : path_join(path_home(), manager->local_file);
    cleanup_free char *real = NULL;
    struct error absent;

    if (probe_trace(probe, path, &real, &absent) == 0)
        read_versions(probe, manager, real, "", versions);
}

static void selected_versions(struct probe *probe, const struct manager *manager, const char *root,
                              struct strv *versions)
{
    cleanup_free char *dir = xstrdup(probe->workspace ?: "/");

    strv_split(versions, env_value(manager->variable) ?: "", ": ");
    while (versions->len == 0 && !streq(dir, "/")) {
        cleanup_free char *searched = dir;

        read_versions(probe, manager, searched, manager->local_file, versions);
        dir = path_parent(searched);
    }
    if (versions->len == 0)
        read_global_versions(probe, manager, root, versions);
}

/* The name in `installed` that is `version`, or else its newest release: 3.12.10 for "3.12".
 * Since the name comes from that list, no version can be a path to somewhere else. */
static const char *match_version(const struct strv *installed, const char *version)
{
    const char *newest = NULL;

    STRV_FOREACH(name, installed) {
        const char *rest = after_prefix(name, version);

        if (rest && !*rest)
            return name;
        if (rest && *rest == '.' && !rest[strspn(rest, ".0123456789")] &&
            (!newest || strverscmp(name, newest) > 0))
            newest = name;
    }
    return newest;
}

static int resolve(struct probe *probe, const struct manager *manager, const char *root,
                   const char *name, char **ret, struct error *err)
{
    cleanup_free char *installs = path_join(root, manager->installs);
    cleanup_strv struct strv versions = { 0 }, installed = { 0 };

    selected_versions(probe, manager, root, &versions);
    probe_watch(probe, installs);
    probe_list(installs, &installed);
    STRV_FOREACH(version, &versions) {
        const char *match = match_version(&installed, version);
        cleanup_free char *bin = match ? xasprintf("%s/%s/bin", installs, match) : NULL;

        if (streq(version, "system"))
            return 0;
        if (bin && probe_has(bin, name)) {
            *ret = path_join(bin, name);
            return 0;
        }
    }
    if (versions.len == 0)
        return 0;
    return fail(err, -ENOENT, "%s selects version %.40s, for which no %s is installed",
                manager->name, versions.items[0], name);
}

int probe_resolve_shim(struct probe *probe, const char *program, char **ret, struct error *err)
{
    cleanup_free char *dir = path_parent(program);

    *ret = NULL;
    if (!streq(path_name(dir), "shims")) {
        *ret = xstrdup(program);
        return 0;
    }

    cleanup_free char *root = path_parent(dir);
    const struct manager *manager = manager_at(root);
    if (!manager)
        return fail(
            err, -ENOTSUP,
            "it is a shim that only running it would resolve; name the real Python with --python");
    return resolve(probe, manager, root, path_name(program), ret, err);
}
