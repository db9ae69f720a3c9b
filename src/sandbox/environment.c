#include "sandbox/environment.h"

#include "base/path.h"
#include "sandbox/plan.h"

#include <math.h>
#include <unistd.h>

static const char *const fixed[] = {
    ("HOME=" SANDBOX_HOME),
    "USER=sandbox",
    "LOGNAME=sandbox",
    "SHELL=/bin/bash",
    "LANG=C.UTF-8",
    /* There is no terminal, and nobody to answer a prompt. */
    "TERM=dumb",
    "PAGER=cat",
    "GIT_TERMINAL_PROMPT=0",
    /* Lets git commit in a repository that names no author. */
    "EMAIL=codecell@localhost",
    /* The system's packages are read-only here, so pip goes on to install under ~/.local. */
    "PIP_BREAK_SYSTEM_PACKAGES=1",
    ("npm_config_prefix=" SANDBOX_HOME "/.local"),
    /* These would ask hosts that the code never named, and earn it notices of denial. */
    "PIP_DISABLE_PIP_VERSION_CHECK=1",
    "npm_config_update_notifier=false",
    /* Its cache is on another mount than any environment, and it would warn of that each time. */
    "UV_LINK_MODE=copy",
};

/* Takes ownership of `entry`, which replaces any of the same name. */
static void put(struct strv *env, char *entry)
{
    size_t name_len = strcspn(entry, "=") + 1;

    for (size_t i = 0; i < env->len; i++) {
        if (strncmp(env->items[i], entry, name_len) == 0) {
            free(env->items[i]);
            env->items[i] = entry;
            return;
        }
    }
    strv_push(env, entry);
}

/* Mounting ~/.cargo should bring its programs along, as they are on the host's PATH. */
static void add_mounted_dirs(const struct profile *profile, struct strv *dirs)
{
    cleanup_strv struct strv host = { 0 };

    strv_split(&host, env_value("PATH") ?: "", ":");
    STRV_FOREACH(dir, &host)
        for (size_t i = 0; i < profile->mount_count; i++)
            if (path_within(dir, profile->mounts[i].path))
                strv_add_once(dirs, dir);
}

static char *search_path(const struct profile *profile, const struct python *python)
{
    cleanup_strv struct strv dirs = { 0 }, system = { 0 };
    cleanup_free char *python_bin = python ? path_parent(python->path) : NULL;

    strv_add(&system, "/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin",
             "/bin");
    strv_add(&dirs, python && python->environment ? python_bin : SANDBOX_BIN);
    strv_add(&dirs, SANDBOX_HOME "/.local/bin");
    if (python && !strv_contains(&system, python_bin))
        strv_add_once(&dirs, python_bin);
    add_mounted_dirs(profile, &dirs);
    STRV_FOREACH(dir, &system)
        strv_add_once(&dirs, dir);
    return strv_join(&dirs, ":");
}

/* See sitecustomize.py. Any PYTHONPATH that the profile gives is kept. */
static void add_site_dir(const struct python *python, struct strv *env)
{
    const char *given = NULL;

    STRV_FOREACH(entry, env)
        given = after_prefix(entry, "PYTHONPATH=") ?: given;
    put(env, xasprintf("PYTHONPATH=" ENVIRONMENT_SITE_DIR "%s%s", given && *given ? ":" : "",
                       given ?: ""));
    put(env, xasprintf("CODECELL_VENV=%s", python->environment));
}

bool environment_has_program(const struct profile *profile, const char *name)
{
    cleanup_free char *search = search_path(profile, NULL);
    cleanup_strv struct strv dirs = { 0 };

    if (strchr(name, '/'))
        return *name != '/' || access(name, X_OK) == 0;
    strv_split(&dirs, search, ":");
    STRV_FOREACH(dir, &dirs) {
        cleanup_free char *path = path_join(dir, name);

        if (access(path, X_OK) == 0)
            return true;
    }
    return false;
}

void environment_build(const struct profile *profile, const struct python *python,
                       const struct strv *proxy, struct strv *env)
{
    cleanup_free char *path = search_path(profile, python);
    double cpus = ceil(profile->limits.cpus);

    ARRAY_FOREACH(entry, fixed)
        strv_add(env, *entry);
    strv_addf(env, "PATH=%s", path);
    strv_add_all(env, proxy);
    if (python && python->environment)
        strv_addf(env, "%s=%s", python->is_conda ? "CONDA_PREFIX" : "VIRTUAL_ENV",
                  python->environment);

    /* With no network, trying again would only use up the run's time. */
    if (!profile->network.allow.len)
        strv_add(env, "PIP_RETRIES=0", "npm_config_fetch_retries=0");

    /* A CPU quota leaves every core in view, and a pool sized for them all would thrash in it. */
    if (cpus < (double)sysconf(_SC_NPROCESSORS_ONLN)) {
        strv_addf(env, "OMP_NUM_THREADS=%.0f", cpus);
        strv_addf(env, "PYTHON_CPU_COUNT=%.0f", cpus);
    }

    STRV_FOREACH(name, &profile->env.pass) {
        const char *value = getenv(name);

        if (value)
            put(env, xasprintf("%s=%s", name, value));
    }
    STRV_FOREACH(entry, &profile->env.set)
        put(env, xstrdup(entry));
    if (python && python->environment && !python->is_conda)
        add_site_dir(python, env);
}
