#include "sandbox/environment.h"

#include "base/path.h"
#include "protocol/remote.h"
#include "protocol/tool_call.h"
#include "sandbox/plan_system.h"
#include "sandbox/runtime.h"

#include <inttypes.h>
#include <math.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#define NODE_PROXY "/.codecell/node_proxy.cjs"
#define PYTHON_SITE_DIR "/.codecell/site"

static const char *const fixed[] = {
    "SHELL=/bin/bash",
    "LANG=C.UTF-8",
    /* There is no terminal, and nobody to answer a prompt. */
    "TERM=dumb",
    "PAGER=cat",
    "EDITOR=true",
    "GIT_TERMINAL_PROMPT=0",
    /* Lets git commit in a repository that names no author. */
    "EMAIL=codecell@localhost",
    /* The system's packages are read-only here, so pip goes on to install under ~/.local. */
    "PIP_BREAK_SYSTEM_PACKAGES=1",
    /* These would ask hosts that the code never named, and earn it notices of denial. */
    "PIP_DISABLE_PIP_VERSION_CHECK=1",
    "npm_config_update_notifier=false",
    /* Its cache is on another mount than any environment, and it would warn of that each time. */
    "UV_LINK_MODE=copy",
};

static const char *const system_dirs[] = {
    "/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin", NULL,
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

static const char *value_in(const struct strv *env, const char *name)
{
    STRV_FOREACH(entry, env)
        if (after_prefix(entry, name) && entry[strlen(name)] == '=')
            return entry + strlen(name) + 1;
    return NULL;
}

/* For a list, so that what the user or the profile gave is kept, and has the last word. */
static void prepend(struct strv *env, const char *name, const char *first, const char *separator)
{
    const char *given = value_in(env, name) ?: "";

    if (*first)
        put(env, xasprintf("%s=%s%s%s", name, first, *given ? separator : "", given));
}

void environment_excuse_root(struct strv *env)
{
    prepend(env, "TAR_OPTIONS", "--no-same-owner", " ");
    put(env, xstrdup("PIP_ROOT_USER_ACTION=ignore"));
}

void environment_add_git_setting(struct strv *env, const char *key, const char *value)
{
    long count = strtol(value_in(env, "GIT_CONFIG_COUNT") ?: "0", NULL, 10);

    put(env, xasprintf("GIT_CONFIG_KEY_%ld=%s", count, key));
    put(env, xasprintf("GIT_CONFIG_VALUE_%ld=%s", count, value));
    put(env, xasprintf("GIT_CONFIG_COUNT=%ld", count + 1));
}

static void add_users_dirs(const struct toolchains *toolchains, struct strv *dirs)
{
    strv_add_all(dirs, &toolchains->path);
    for (const char *const *dir = system_dirs; *dir; dir++)
        strv_add_once(dirs, *dir);
}

static void add_path(struct strv *env, const struct plan_inputs *inputs, const char *home)
{
    const struct python *python = inputs->python;
    cleanup_free char *python_bin = python ? path_parent(python->path) : NULL;
    cleanup_free char *own_bin = path_join(home, ".local/bin");
    cleanup_strv struct strv users = { 0 }, dirs = { 0 };

    /* The guest puts the image's own after these. */
    if (inputs->runtime->traits.has_image) {
        put(env,
            xasprintf("PATH=%s:%s", python_bin && *python_bin ? python_bin : SANDBOX_BIN, own_bin));
        return;
    }
    if (strv_contains(&inputs->profile->env.pass, "PATH"))
        strv_split(&users, env_value("PATH") ?: "", ":");
    add_users_dirs(inputs->toolchains, &users);

    strv_add(&dirs, python && python->environment ? python_bin : SANDBOX_BIN);
    if (!strv_contains(&users, own_bin))
        strv_add(&dirs, own_bin);
    if (python && !strv_contains(&users, python_bin))
        strv_add_once(&dirs, python_bin);
    STRV_FOREACH(dir, &users)
        strv_add_once(&dirs, dir);

    cleanup_free char *path = strv_join(&dirs, ":");
    put(env, xasprintf("PATH=%s", path));
}

bool environment_has_program(const struct toolchains *toolchains, const char *name)
{
    cleanup_strv struct strv dirs = { 0 };

    if (strchr(name, '/'))
        return *name != '/' || access(name, X_OK) == 0;
    add_users_dirs(toolchains, &dirs);
    STRV_FOREACH(dir, &dirs) {
        cleanup_free char *path = path_join(dir, name);

        if (access(path, X_OK) == 0)
            return true;
    }
    return false;
}

/* As a shell does in an assignment: at the start of the value, and after each colon. */
static char *with_home_expanded(const char *entry)
{
    const char *value = strchr(entry, '=') + 1;
    struct buf expanded = { 0 };

    buf_add(&expanded, entry, value - entry);
    for (const char *at = value; *at; at++) {
        if (after_prefix(at, "~/") && (at == value || at[-1] == ':'))
            buf_add_str(&expanded, path_home_alias());
        else
            buf_add_char(&expanded, *at);
    }
    return buf_take(&expanded);
}

static void add_cpus(struct strv *env, const struct limits *limits)
{
    double cpus = ceil(limits->cpus);

    /* A CPU quota leaves every core in view, and a pool sized for them all would thrash in it. */
    if (cpus < get_nprocs()) {
        strv_addf(env, "OMP_NUM_THREADS=%.0f", cpus);
        strv_addf(env, "PYTHON_CPU_COUNT=%.0f", cpus);
        /* LLVM's OpenMP aborts if it may not choose its processors. */
        strv_add(env, "KMP_AFFINITY=disabled");
    }
}

/* The JVM reads no proxy variable, and finds its limits only in a real cgroup file system. It
 * announces JAVA_TOOL_OPTIONS at each start, which breaks scripts that read `java -version`. So
 * until a host is allowed only the build tools, which say nothing, are told of the proxy. */
static void add_java_options(struct strv *env, const struct limits *limits, const char *proxy,
                             bool reaches_hosts)
{
    cleanup_free char *memory = xasprintf("-XX:MaxRAM=%" PRIu64, limits->memory);
    cleanup_free char *route =
        xasprintf("-Dhttp.proxyHost=127.0.0.1 -Dhttp.proxyPort=%1$s -Dhttps.proxyHost=127.0.0.1 "
                  "-Dhttps.proxyPort=%1$s -Daether.connector.http.useSystemProperties=true",
                  strrchr(proxy ?: ":", ':') + 1);
    static const char *const build_tools[] = { "MAVEN_OPTS", "GRADLE_OPTS", "SBT_OPTS" };

    if (reaches_hosts)
        prepend(env, "JAVA_TOOL_OPTIONS", route, " ");
    else if (proxy)
        ARRAY_FOREACH(name, build_tools)
            prepend(env, *name, route, " ");
    /* By default its heap is a quarter of the machine. */
    if (limits->memory < (uint64_t)get_phys_pages() * getpagesize() / 3)
        prepend(env, "JAVA_TOOL_OPTIONS", memory, " ");
}

static void add_for_repository(struct strv *env, const char *top, const char *home)
{
    cleanup_free char *manifest = path_join(top, "Cargo.toml");

    /* A branch is a file system of its own. */
    strv_add(env, "GIT_DISCOVERY_ACROSS_FILESYSTEM=1");
    /* Cargo would build at the top, which is read-only. */
    if (access(manifest, F_OK) == 0)
        put(env, xasprintf("CARGO_TARGET_DIR=%s/.cache/cargo-target", home));
}

static void add_profiles(struct strv *env, const struct plan_inputs *inputs, const char *home)
{
    STRV_FOREACH(name, &inputs->profile->env.pass)
        if (getenv(name))
            put(env, xasprintf("%s=%s", name, getenv(name)));
    add_path(env, inputs, home);
    STRV_FOREACH(entry, &inputs->profile->env.set)
        put(env, with_home_expanded(entry));
}

static void add_tool_clients(struct plan *plan)
{
    static const char *const search_paths[] = { "PATH", "PYTHONPATH", "NODE_PATH" };

    plan_add_mount(plan, MOUNT_EMBEDDED, TOOL_CLIENTS_DIR "/codecell.py",
                   "src/sandbox/tools/codecell.py");
    plan_add_mount(plan, MOUNT_EMBEDDED, TOOL_CLIENTS_DIR "/codecell.js",
                   "src/sandbox/tools/codecell.cjs");
    plan_add_mount(plan, MOUNT_SCRIPT, TOOL_CLIENTS_DIR "/codecell-tool",
                   plan->runtime->traits.has_image
                       ? "#!/bin/sh\nexec " STATIC_GUEST " __tool \"$@\"\n"
                       : "#!/bin/sh\nexec " GUEST_BINARY " __tool \"$@\"\n");
    ARRAY_FOREACH(name, search_paths)
        prepend(&plan->env, *name, TOOL_CLIENTS_DIR, ":");
}

static void add_python_site(struct plan *plan, const struct python *python)
{
    plan_add_mount(plan, MOUNT_EMBEDDED, PYTHON_SITE_DIR "/sitecustomize.py",
                   "src/sandbox/sitecustomize.py");
    prepend(&plan->env, "PYTHONPATH", PYTHON_SITE_DIR, ":");
    if (!python || !python->environment || python->is_conda)
        return;
    plan_add_mount(plan, MOUNT_EMBEDDED, PYTHON_SITE_DIR "/codecell_venv.py",
                   "src/sandbox/codecell_venv.py");
    put(&plan->env, xasprintf("CODECELL_VENV=%s", python->environment));
}

void environment_build(struct plan *plan, const struct plan_inputs *inputs)
{
    const char *home = streq(plan->home, SANDBOX_HOME) ? SANDBOX_HOME : path_home_alias();
    const char *proxy = value_in(&inputs->proxy_env, "http_proxy");
    const struct python *python = inputs->python;
    struct strv *env = &plan->env;

    ARRAY_FOREACH(entry, fixed)
        strv_add(env, *entry);
    strv_addf(env, "HOME=%s", home);
    strv_addf(env, "USER=%s", plan_user_name());
    strv_addf(env, "LOGNAME=%s", plan_user_name());
    strv_addf(env, "npm_config_prefix=%s/.local", home);
    /* See sitecustomize.py. An environment that code has cached in cannot be started ahead. */
    strv_addf(env, "PYTHONDONTWRITEBYTECODE=recent%s",
              inputs->home_has_packages ? "" : ",packages");
    if (getenv("TZ"))
        strv_addf(env, "TZ=%s", getenv("TZ"));
    STRV_FOREACH(entry, &inputs->toolchains->env)
        put(env, xstrdup(entry));
    strv_add_all(env, &inputs->proxy_env);
    if (python && python->environment)
        put(env, xasprintf("%s=%s", python->is_conda ? "CONDA_PREFIX" : "VIRTUAL_ENV",
                           python->environment));

    /* With no index listed, trying again would only use up the run's time. The one try must then
     * outlast a question to the user. */
    if (!inputs->profile->network.allow.len)
        strv_add(env, "PIP_RETRIES=0", "PIP_TIMEOUT=600", "npm_config_fetch_retries=0");
    add_cpus(env, &plan->limits);
    if (inputs->repository)
        add_for_repository(env, inputs->repository, home);
    add_profiles(env, inputs, home);

    add_java_options(env, &plan->limits, proxy, inputs->reaches_hosts);
    if (proxy) {
        plan_add_mount(plan, MOUNT_EMBEDDED, NODE_PROXY, "src/sandbox/node_proxy.cjs");
        prepend(env, "NODE_OPTIONS", "--require=" NODE_PROXY, " ");
    }
    if (profile_tool_servers(inputs->profile))
        add_tool_clients(plan);
    add_python_site(plan, python);
}
