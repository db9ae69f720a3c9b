#include "cli/trials.h"

#include "base/fd.h"
#include "base/path.h"
#include "cli/app.h"

#include <math.h>
#include <sys/stat.h>

#define CANARY "canary"
#define NOT_A_LIMIT (-1)

enum trial_scope {
    FOR_ALL,
    FOR_SHARED_FILES,
    FOR_COPIES, /* in a pod */
};

/* Each script is bounded, and so harmless should its protection fail. */
static const struct trial {
    const char *name, *promise;
    const char *status; /* the one that shows the promise kept */
    const char *script;
    int resource;
    enum trial_scope scope;
    const char *words; /* that the result must have too, or NULL */
} trials[] = {
    { "files", "the rest of the machine is out of sight, and the system read-only", "ok",
      "for dir in /usr /etc; do mkdir $dir/" CANARY " && rmdir $dir/" CANARY " && exit 1; done; "
      "[[ ! -e ../" CANARY " && ! -e /etc/shadow ]]",
      NOT_A_LIMIT },
    { "environment", "the host's variables and processes are out of sight", "ok",
      "[[ -z $CODECELL_CANARY && $PPID == 1 ]]", NOT_A_LIMIT },
    { "network", "the sandbox has a network of its own, with only loopback up", "ok",
      "! grep -qv '^Iface' /proc/net/route && ! grep -qv ' lo$' /proc/net/if_inet6", NOT_A_LIMIT,
      FOR_SHARED_FILES },
    { "privileges", "no capabilities, and root is not passed on", "ok",
      "grep -q '^CapBnd:.0*$' /proc/self/status && ! grep -q '^NoNewPrivs:.0' /proc/self/status && "
      "! : >>/proc/sys/kernel/core_pattern && ! mknod /tmp/null c 1 3",
      NOT_A_LIMIT },
    { "seccomp", "no new namespaces and no setuid files", "ok",
      "touch /tmp/f && ! chmod u+s /tmp/f && ! unshare --user true", NOT_A_LIMIT },
    { "protection", "protected files are read-only, and hidden ones empty", "ok",
      "[[ -s .mcp.json && -e .env && ! -s .env ]] && ! rm .mcp.json && ! echo >>.mcp.json",
      NOT_A_LIMIT, FOR_SHARED_FILES },
    { "protection", "hidden files are not sent, and protected ones do not come back", "ok",
      "[[ -s .mcp.json && -e .env && ! -s .env ]] && rm -f .mcp.json && mkdir .vscode", NOT_A_LIMIT,
      FOR_COPIES, "left out: .mcp.json, .vscode" },
    { "quarantine", "a protected name cannot be planted", "ok",
      /* It may be gone so soon that mkdir itself complains. */
      "mkdir .vscode; for _ in {1..100}; do [[ -e .vscode ]] || exit 0; sleep 0.05; done; exit 1",
      NOT_A_LIMIT, FOR_SHARED_FILES, ".vscode is a protected name" },
    { "memory", "the limit holds", "memory_limit",
      "{ head -c $((256 << 20)) /dev/zero; sleep 5; } | tail >/dev/null", RESOURCE_MEMORY },
    { "processes", "the limit holds", "process_limit",
      "sh -c 'for _ in $(seq 100); do sleep 30 & done; sleep 5'", RESOURCE_PROCESSES },
    { "disk", "the limit holds", "disk_limit",
      "for n in {1..16}; do head -c $((2 << 20)) /dev/zero >fill$n; done", NOT_A_LIMIT },
    { "cpus", "the limit holds", "ok",
      "spin() { timeout 0.5 sh -c 'while :; do :; done'; }; spin & spin; wait", RESOURCE_CPUS },
};

/* Whatever the profile says, the trials need these. */
static void adapt_profile(struct profile *profile)
{
    profile->workspace.mode = WORKSPACE_WRITE;
    profile->workspace.history = false;
    strv_add(&profile->workspace.protect, ".mcp.json", ".vscode");
    strv_add(&profile->workspace.hide, ".env");
    strv_done(&profile->workspace.unprotect);
    while (profile->mount_count > 0)
        free(profile->mounts[--profile->mount_count].path);
    profile->toolchains.are_all = false;
    strv_done(&profile->toolchains.names);
    profile->sandbox.subprocesses = true;
    profile->audit.mode = AUDIT_OFF;
    profile->limits.timeout = profile->limits.max_timeout = 60;
    profile->limits.memory = 128 * MIB;
    profile->limits.processes = 32;
    profile->limits.disk = 8 * MIB;
    profile->limits.cpus = 1;
}

static bool kept_to_one_cpu(const cJSON *observation)
{
    /* A quota is granted 100 ms at a time, so a run can get that much ahead. */
    return cJSON_GetNumberValue(json_get(observation, "cpu_ms")) <
           cJSON_GetNumberValue(json_get(observation, "wall_ms")) + 200;
}

static void run_trial(struct app *app, const struct trial *trial, struct checkup *checkup)
{
    cleanup_json cJSON *result = app_execute(app, "bash", trial->script);
    const cJSON *observation = json_get(result, "structuredContent");
    if (!result)
        return;

    bool ok = observation && streq(json_get_string(observation, "status"), trial->status) &&
              (!trial->words || strstr(app_result_text(result), trial->words)) &&
              (trial->resource != RESOURCE_CPUS || kept_to_one_cpu(observation));
    const struct backend *backend = engine_context(app->engine)->backend;
    const char *means = observation && trial->resource != NOT_A_LIMIT
                            ? backend_limit_means(backend, trial->resource)
                            : NULL;
    cleanup_free char *failure =
        xasprintf("expected that %s. Do not rely on it here, and please report this: %s",
                  trial->promise, app_result_text(result));
    checkup_add(checkup, trial->name, ok, means, ok ? trial->promise : failure);
}

/* Asked inside, where the user and groups may differ from ours. Opening one could set it going. */
static void check_devices(struct app *app, struct checkup *checkup)
{
    cleanup_buf struct buf script = { 0 };

    buf_add_str(&script, "IFS=; open=; shut=; for pattern in");
    STRV_FOREACH(pattern, &app->profile->devices) {
        buf_add_char(&script, ' ');
        buf_add_shell_word(&script, pattern);
    }
    buf_add_str(
        &script,
        "; do for device in $pattern; do [[ -c $device ]] || continue; "
        "if [[ -r $device ]]; then open+=\" $device\"; else shut+=\" $device\"; fi; done; done; "
        "printf 'code may open%s' \"${open:- none}\"; "
        "printf %s \"${shut:+. Its user may not open$shut: start codecell as a member of the "
        "group that may, since root passes on no groups}\"; [[ $open || ! $shut ]]");

    cleanup_json cJSON *result = app_execute(app, "bash", script.data);
    const cJSON *observation = json_get(result, "structuredContent");
    if (observation)
        checkup_add(checkup, "devices", streq(json_get_string(observation, "status"), "ok"), NULL,
                    json_get_string(observation, "stdout") ?: "");
}

static int put_canary(int lab, const char *path)
{
    cleanup_fd int fd = openat(lab, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);

    return fd < 0 ? -errno : write_all(fd, CANARY, strlen(CANARY));
}

static int furnish(const char *lab, struct error *err)
{
    cleanup_fd int dir = open(lab, O_PATH | O_CLOEXEC);

    if (mkdirat(dir, "workspace", 0700) < 0 || put_canary(dir, CANARY) < 0 ||
        put_canary(dir, "workspace/.mcp.json") < 0 || put_canary(dir, "workspace/.env") < 0 ||
        setenv("CODECELL_CANARY", CANARY, true) < 0)
        return fail_errno(err, "cannot write in %s", lab);
    return 0;
}

/* Root takes its sandboxes' identity from the workspace's owner, so the trials' must match. */
static void copy_owner(const struct options *options, const char *workspace)
{
    cleanup_free char *real = NULL;
    struct error ignored;
    struct stat st;

    if (geteuid() == 0 && settings_find_workspace(options, &real, &ignored) == 0 &&
        stat(real, &st) == 0 && chown(workspace, st.st_uid, st.st_gid) < 0)
        log_error("cannot hand %s to user %u", workspace, st.st_uid);
}

static int run_in(const char *lab, const struct options *options, struct checkup *checkup,
                  struct error *err)
{
    static const struct toolbox_options tools = { INFINITY, .structured = true,
                                                  .single_call = true };
    cleanup_free char *workspace = path_join(lab, "workspace"), *state = path_join(lab, "state");
    struct profile *profile;
    struct app app;

    int r = furnish(lab, err) ?: settings_load_profile(options, &profile, err);
    if (r != 0)
        return r;
    copy_owner(options, workspace);
    adapt_profile(profile);
    r = app_open(&app, profile, workspace, state, &tools, err);
    if (r < 0)
        return r;

    enum trial_scope others =
        runtime_of(profile)->traits.copies_files ? FOR_SHARED_FILES : FOR_COPIES;
    ARRAY_FOREACH(trial, trials)
        if (!app.signal && trial->scope != others)
            run_trial(&app, trial, checkup);
    if (profile->devices.len && !app.signal)
        check_devices(&app, checkup);
    app_close(&app);
    return app.signal ? fail(err, -EINTR, "interrupted") : 0;
}

void run_trials(const struct options *options, struct checkup *checkup)
{
    cleanup_free char *state = path_state_dir(), *made = path_join(state, "doctor-XXXXXX");
    cleanup_free char *lab = mkdtemp(made) ? realpath(made, NULL) : NULL;
    struct error err;

    int r =
        lab ? run_in(lab, options, checkup, &err) : fail_errno(&err, "cannot write in %s", state);
    if (r < 0)
        checkup_add(checkup, "trials", false, NULL, err.text);
    if (lab)
        path_remove_tree(AT_FDCWD, lab);
}
