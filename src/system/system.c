#include "system/system.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/hash.h"
#include "base/path.h"
#include "base/version.h"
#include "system/packages.h"
#include "system/snapshot.h"

#define HELPER_TIMEOUT_MS 120000
#define FORMAT_VERSION "1"

static const char *const live_paths[] = {
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/nix/store",
    /* Programs keep these up to date between one package and the next. */
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/etc/fonts",
    "/etc/crypto-policies",
    "/etc/ssl/certs",
    "/etc/ssl/cert.pem",
    "/etc/pki/ca-trust/extracted",
    "/etc/pki/tls/certs",
    "/etc/pki/tls/cert.pem",
    "/etc/ca-certificates/extracted",
    "/var/cache/fontconfig",
    "/var/cache/man",
    /* Which packages there are. */
    "/var/lib/dpkg",
    "/var/lib/rpm",
    "/var/lib/pacman/local",
};

void system_list_live_paths(struct strv *paths)
{
    ARRAY_FOREACH(path, live_paths)
        strv_add(paths, *path);
}

bool system_shows(const char *path)
{
    ARRAY_FOREACH(live, live_paths)
        if (path_within(path, *live))
            return true;
    return false;
}

struct system *system_new(uv_loop_t *loop, const char *state_dir, void (*on_ready)(void *data),
                          void *data)
{
    struct system *system = xnew(struct system);

    system->loop = loop;
    system->dir = path_join(state_dir, "system");
    system->on_ready = on_ready;
    system->data = data;
    return system;
}

static void forget(struct system *system)
{
    free(take_ptr(system->etc));
    free(take_ptr(system->problem));
    strv_done(&system->dirs);
    witnesses_done(&system->witnesses);
}

void system_free(struct system *system)
{
    if (!system)
        return;
    command_abandon(system->helper);
    forget(system);
    while (system->lock_count > 0)
        close(system->locks[--system->lock_count]);
    free(system->locks);
    free(system->dir);
    free(system);
}

static char *snapshot_name(const struct system *system)
{
    return xasprintf(FORMAT_VERSION "-%016" PRIx64,
                     hash_mix(system->witnesses.stamp, hash_text(CODECELL_VERSION)));
}

static bool open_snapshot(struct system *system)
{
    cleanup_free char *name = snapshot_name(system), *path = path_join(system->dir, name);
    cleanup_fd int dir = dir_open_locked(AT_FDCWD, path, LOCK_SH | LOCK_NB);
    cleanup_fd int dirs = dir < 0 ? -1 : openat(dir, SNAPSHOT_DIRS, O_RDONLY | O_CLOEXEC);

    if (dirs < 0 || strv_from_file(&system->dirs, dirs) < 0)
        return false;
    system->etc = path_join(path, SNAPSHOT_ETC);
    system->locks = xreallocarray(system->locks, system->lock_count + 1, sizeof *system->locks);
    system->locks[system->lock_count++] = take_fd(&dir);
    return true;
}

static void on_helper_done(void *data, struct command_result *result)
{
    struct system *system = data;

    system->helper = NULL;
    if (!open_snapshot(system))
        system->problem = xstrdup(result->err.len ? result->err.data : "the helper was killed");
    system->on_ready(system->data);
}

bool system_is_current(const struct system *system)
{
    return witnesses_are_unchanged(&system->witnesses);
}

bool system_prepare(struct system *system)
{
    if (system->helper || (system->witnesses.paths.len && system_is_current(system)))
        return !system->helper;

    forget(system);
    packages_watch(&system->witnesses);
    if (open_snapshot(system))
        return true;

    cleanup_free char *name = snapshot_name(system);
    struct child_spec spec = {
        .path = CHILD_SELF,
        .argv = (const char *const[]){ "codecell", "__system", system->dir, name, NULL },
    };
    int r = command_start(system->loop, &spec, HELPER_TIMEOUT_MS, KIB, on_helper_done, system,
                          &system->helper);
    if (r < 0)
        system->problem = xstrdup(strerror(-r));
    return r < 0;
}
