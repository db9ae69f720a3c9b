/* Tells from the layout of its files what a program is: a Python installation, a virtual
 * environment on top of one, or neither. */
#include "base/beneath.h"
#include "base/path.h"
#include "python/probe.h"

#include <ctype.h>
#include <sys/stat.h>

#define OLDEST_MINOR 9

struct venv {
    char *root;
    char *home;     /* the directory of the Python that made it, or NULL */
    unsigned minor; /* that Python's version, or 0 */
};

static void venv_done(struct venv *venv)
{
    free(venv->root);
    free(venv->home);
}

static void installation_done(struct installation *base)
{
    free(base->root);
    free(base->binary);
    free(base->library);
}

/* The 12 of "3.12.1" or "3.12t", or 0. */
static unsigned minor_of(const char *version)
{
    const char *minor = version ? after_prefix(version, "3.") : NULL;

    return minor && isdigit((unsigned char)*minor) ? MIN(strtoul(minor, NULL, 10), 999) : 0;
}

/* The "3.12t" of "python3.12t", or NULL for a name that is not Python's. */
static const char *version_in(const char *name)
{
    return after_prefix(name, "python") ?: after_prefix(name, "pypy");
}

static char *trim(char *text)
{
    for (size_t len = strlen(text); len > 0 && isspace((unsigned char)text[len - 1]); len--)
        text[len - 1] = '\0';
    return text + strspn(text, " \t");
}

static int read_venv(struct probe *probe, struct venv *venv, struct error *err)
{
    cleanup_buf struct buf text = { 0 };
    cleanup_strv struct strv lines = { 0 };

    if (probe_read(probe, venv->root, "pyvenv.cfg", &text) < 0)
        return fail(err, -EINVAL, "%s/pyvenv.cfg is not a small, readable, regular file",
                    venv->root);

    strv_split(&lines, buf_str(&text), "\n");
    STRV_FOREACH(line, &lines) {
        char *value = line;
        const char *key = trim(strsep(&value, "="));

        if (value && streq(key, "home") && !venv->home)
            venv->home = xstrdup(trim(value));
        else if (value && (streq(key, "version") || streq(key, "version_info")))
            venv->minor = minor_of(trim(value));
    }
    if (venv->home && (*venv->home != '/' || strstr(venv->home, "/../")))
        return fail(err, -EINVAL, "the home in %s/pyvenv.cfg is not a plain absolute path",
                    venv->root);
    return 0;
}

/* os.py is the landmark that Python itself looks for. It must be the root's own, or a link would
 * make any directory pass; Nix alone builds its Pythons of links. */
static bool has_standard_library(const char *root, const char *library)
{
    cleanup_free char *landmark = path_join(library, "os.py");

    if (path_within(root, "/nix/store"))
        return probe_has(root, landmark);

    cleanup_fd int dir = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    cleanup_fd int file = open_regular_beneath(dir, landmark);
    return file >= 0;
}

/* Of several versions under one root: the one named as the binary is, else the newest that fits. */
static void find_library(struct installation *base, const char *lib, unsigned wanted_minor)
{
    cleanup_free char *dir = path_join(base->root, lib);
    cleanup_strv struct strv names = { 0 };

    probe_list(dir, &names);
    STRV_FOREACH(name, &names) {
        cleanup_free char *library = path_join(lib, name);
        unsigned minor = minor_of(version_in(name));

        if (minor == 0 || (wanted_minor && minor != wanted_minor))
            continue;
        if ((minor > base->minor || streq(name, path_name(base->binary))) &&
            has_standard_library(base->root, library)) {
            free(base->library);
            base->library = take_ptr(library);
            base->minor = minor;
        }
    }
}

/* Completes `base` from its binary. `likely_minor` counts if the binary's name gives no version. */
static int identify(struct probe *probe, struct installation *base, unsigned likely_minor,
                    struct error *err)
{
    const char *version = version_in(path_name(base->binary));
    cleanup_free char *bin = path_parent(base->binary);
    struct stat st;

    probe_watch(probe, base->binary);
    if (!version || !streq(path_name(bin), "bin") || stat(base->binary, &st) < 0 ||
        !S_ISREG(st.st_mode))
        return fail(err, -EINVAL, "%s is not the bin/python of an installation", base->binary);
    if (access(base->binary, X_OK) < 0)
        return fail(err, -EACCES, "%s is not executable", base->binary);

    unsigned minor = minor_of(version) ?: likely_minor;
    if (*version == '2' || (minor && minor < OLDEST_MINOR))
        return fail(err, -ENOTSUP, "%s is older than Python 3.%d", base->binary, OLDEST_MINOR);

    base->root = path_parent(bin);
    find_library(base, "lib", minor);
    if (!base->library)
        find_library(base, "lib64", minor);
    if (!base->library)
        return fail(err, -EINVAL, "%s has no standard library (lib/python3.N/os.py) beside it",
                    base->binary);
    if (base->minor < OLDEST_MINOR)
        return fail(err, -ENOTSUP, "%s is older than Python 3.%d", base->binary, OLDEST_MINOR);
    return 0;
}

/* The binary in the environment's `home`, by way of which Python finds its standard library. */
static int trace_home(struct probe *probe, const struct venv *venv, char **ret, struct error *err)
{
    cleanup_free char *versioned = xasprintf("python3.%u", venv->minor);
    const char *const names[] = { versioned, "python3", "python" };

    if (!venv->home)
        return fail(err, -EINVAL, "%s/pyvenv.cfg names no home", venv->root);
    ARRAY_FOREACH(name, names) {
        cleanup_free char *path = path_join(venv->home, *name);

        probe_watch(probe, path);
        if (probe_has(venv->home, *name))
            return probe_trace(probe, path, ret, err);
    }
    return fail(err, -ENOENT, "the Python that made it is no longer in %s", venv->home);
}

/* base->binary is where the environment's own python led. */
static int identify_base(struct probe *probe, const struct venv *venv, struct installation *base,
                         struct error *err)
{
    cleanup_free char *at_home = NULL;
    size_t needed_links = probe->links.len;
    int r = trace_home(probe, venv, &at_home, err);

    if (path_within(base->binary, venv->root)) { /* made with --copies */
        if (!at_home)
            return r;
        probe_watch(probe, base->binary);
        if (access(base->binary, X_OK) < 0)
            return fail(err, -EACCES, "%s is not executable", base->binary);
        free(base->binary);
        base->binary = take_ptr(at_home);
    } else if (!at_home || !streq(at_home, base->binary)) {
        /* A home that leads elsewhere gets nothing into the sandbox. */
        while (probe->links.len > needed_links) {
            probe->links.len--;
            free(take_ptr(probe->links.items[probe->links.len]));
        }
    }

    r = identify(probe, base, venv->minor, err);
    if (r == 0 && venv->minor && venv->minor != base->minor)
        return fail(err, -EINVAL,
                    "it was made for Python 3.%u but now leads to 3.%u; create it again",
                    venv->minor, base->minor);
    return r;
}

static bool followed_workspace_link(const struct probe *probe)
{
    STRV_FOREACH(link, &probe->links)
        if (probe_in_workspace(probe, link))
            return true;
    return false;
}

static void watch_packages(struct probe *probe, const char *root, const struct installation *base)
{
    const char *name = path_name(base->library);
    cleanup_strv struct strv dirs = { 0 };

    strv_addf(&dirs, "%s/lib/%s/site-packages", root, name);
    strv_addf(&dirs, "%s/lib64/%s/site-packages", root, name);
    if (streq(root, "/usr")) {
        strv_add(&dirs, "/usr/lib/python3/dist-packages");
        strv_addf(&dirs, "/usr/local/lib/%s/dist-packages", name);
        strv_addf(&dirs, "/usr/local/%s/site-packages", base->library);
    }
    STRV_FOREACH(dir, &dirs)
        probe_watch(probe, dir);
    /* A virtual environment's come first, and its base's are usually out of its reach. */
    if (!probe->python->sites.len)
        strv_add_all(&probe->python->sites, &dirs);
}

static int inspect_venv(struct probe *probe, const char *root, const char *program,
                        struct error *err)
{
    cleanup(venv_done) struct venv venv = { .root = xstrdup(root) };
    cleanup(installation_done) struct installation base = { 0 };

    /* Code could otherwise help itself to another project's packages. */
    if (followed_workspace_link(probe) && !probe_in_workspace(probe, root))
        return fail(err, -EPERM,
                    "a symlink in the workspace leads to the environment %s; if that is yours, "
                    "name it with --python",
                    root);

    /* It is run by its real directory, so the links so far are not needed. */
    strv_done(&probe->links);
    int r = read_venv(probe, &venv, err);
    if (r == 0)
        r = probe_trace(probe, program, &base.binary, err);
    if (r == 0)
        r = identify_base(probe, &venv, &base, err);
    if (r < 0)
        return r;

    probe->python->path = xstrdup(program);
    probe->python->environment = xstrdup(root);
    watch_packages(probe, root, &base);
    watch_packages(probe, base.root, &base);
    probe_plan_mounts(probe, &base, root);
    return 0;
}

static int inspect_installation(struct probe *probe, const char *program, struct error *err)
{
    cleanup(installation_done) struct installation base = { 0 };

    int r = probe_trace(probe, program, &base.binary, err);
    if (r == 0)
        r = identify(probe, &base, 0, err);
    if (r < 0)
        return r;

    /* It is run by its real path, which needs no links. */
    strv_done(&probe->links);
    probe->python->path = xstrdup(base.binary);
    probe->python->is_conda = probe_has(base.root, "conda-meta");
    if (probe->python->is_conda)
        probe->python->environment = xstrdup(base.root);
    watch_packages(probe, base.root, &base);
    probe_plan_mounts(probe, &base, NULL);
    return 0;
}

int probe_inspect(struct probe *probe, const char *program, struct error *err)
{
    cleanup_free char *dir = path_parent(program), *bin = NULL;

    strv_done(&probe->links);
    int r = probe_trace(probe, dir, &bin, err);
    if (r < 0)
        return r;

    /* As Python does, this looks for pyvenv.cfg before it follows the program's own link. */
    cleanup_free char *root = path_parent(bin), *config = path_join(root, "pyvenv.cfg");
    cleanup_free char *path = path_join(bin, path_name(program));
    probe_watch(probe, config);
    if (probe_has(root, "pyvenv.cfg"))
        return inspect_venv(probe, root, path, err);
    return inspect_installation(probe, path, err);
}
