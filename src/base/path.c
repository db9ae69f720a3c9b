#include "base/path.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/strv.h"

#include <pwd.h>
#include <sys/stat.h>

char *path_join(const char *dir, const char *name)
{
    return xasprintf("%s%s%s", dir, !*dir || !*name || ends_with(dir, "/") ? "" : "/", name);
}

char *path_parent(const char *path)
{
    const char *slash = strrchr(path, '/');

    return xstrndup(path, !slash ? 0 : slash == path ? 1 : (size_t)(slash - path));
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

char *path_normalise(const char *path)
{
    cleanup_strv struct strv names = { 0 };
    char *normal = xstrdup("/");

    strv_split(&names, path, "/");
    STRV_FOREACH(name, &names) {
        if (streq(name, "."))
            continue;

        char *next = streq(name, "..") ? path_parent(normal) : path_join(normal, name);
        free(normal);
        normal = next;
    }
    return normal;
}

const char *path_within(const char *path, const char *dir)
{
    const char *rest = after_prefix(path, dir);

    if (!rest || !*rest || !*dir || streq(dir, "/"))
        return rest;
    return *rest == '/' ? rest + 1 : NULL;
}

bool path_within_any(const char *path, const struct strv *dirs)
{
    STRV_FOREACH(dir, dirs)
        if (path_within(path, dir))
            return true;
    return false;
}

const char *path_home(void)
{
    static char *home;

    if (!home) {
        const char *given = env_value("HOME");

        if (!given || *given != '/') {
            const struct passwd *account = getpwuid(getuid());

            given = account ? account->pw_dir : "/";
        }
        home = realpath(given, NULL);
        if (!home)
            home = xstrdup(given);
    }
    return home;
}

const char *path_home_alias(void)
{
    static char *alias;

    if (!alias) {
        cleanup_free char *spelt = path_normalise(env_value("HOME") ?: "/");
        cleanup_free char *real = realpath(spelt, NULL);

        alias = real && streq(real, path_home()) ? take_ptr(spelt) : xstrdup(path_home());
    }
    return alias;
}

char *path_expand_home(const char *path)
{
    const char *rest = path_within(path, "~");

    return rest ? path_join(path_home(), rest) : xstrdup(path);
}

static char *xdg_dir(const char *variable, const char *fallback)
{
    const char *base = env_value(variable);

    /* The specification says to ignore a relative one. */
    if (base && *base == '/')
        return path_join(base, "codecell");
    return path_join(path_home(), fallback);
}

char *path_state_dir(void)
{
    return xdg_dir("XDG_STATE_HOME", ".local/state/codecell");
}

char *path_config_dir(void)
{
    return xdg_dir("XDG_CONFIG_HOME", ".config/codecell");
}

char *path_find_program(const char *name, const char *untrusted)
{
    cleanup_strv struct strv dirs = { 0 };

    strv_split(&dirs, env_value("PATH") ?: "/usr/local/bin:/usr/bin:/bin", ":");
    STRV_FOREACH(dir, &dirs) {
        cleanup_free char *path = path_join(dir, name);
        struct stat st;

        if (*dir != '/' || stat(path, &st) < 0 || !S_ISREG(st.st_mode) || access(path, X_OK) < 0)
            continue;

        cleanup_free char *real_dir = realpath(dir, NULL), *real = realpath(path, NULL);
        if (!real || !real_dir)
            continue;
        if (!untrusted || !(path_within(dir, untrusted) || path_within(real_dir, untrusted) ||
                            path_within(real, untrusted)))
            return take_ptr(path);
    }
    return NULL;
}

int path_make_dirs(const char *path)
{
    if (mkdir(path, 0700) == 0 || errno == EEXIST)
        return 0;
    if (errno != ENOENT || !*path)
        return -errno;

    cleanup_free char *parent = path_parent(path);
    int r = path_make_dirs(parent);
    if (r < 0)
        return r;
    return mkdir(path, 0700) == 0 || errno == EEXIST ? 0 : -errno;
}

int path_remove_tree(int dir, const char *name)
{
    if (unlinkat(dir, name, 0) == 0 || errno == ENOENT)
        return 0;

    cleanup_fd int handle = openat(dir, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (handle < 0)
        return -errno;

    /* Its owner may have taken away their own right to list or empty it. */
    chmod(fd_path(handle).text, 0700);
    cleanup_dir DIR *entries = dir_open(handle, "");
    if (!entries)
        return -errno;
    close_fd(&handle);

    int r = 0;
    for (const char *entry; r == 0 && (entry = dir_next(entries));)
        r = path_remove_tree(dirfd(entries), entry);
    return r < 0 || unlinkat(dir, name, AT_REMOVEDIR) == 0 ? r : -errno;
}
