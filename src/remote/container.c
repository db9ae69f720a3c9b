/* Sandboxes as containers of Podman or Docker, one `run` for each. */
#include "remote/backends.h"

#include "base/command.h"
#include "base/path.h"
#include "base/static_guest.h"
#include "remote/container_mounts.h"
#include "remote/remote_sandbox.h"
#include "sandbox/environment.h"
#include "sandbox/plan_system.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#define INFO_TIMEOUT_MS 60000

#define LIMITATIONS                                                                                \
    "the image's programs, and none of your toolchains or granted directories; no devices"

struct container_backend {
    struct remote_backend remote;
    struct container_engine engine;
    struct command *probe;
    bool is_known;
};

#define CONTAINER(base) container_of(base, struct container_backend, remote.backend)

static const char *setting(const struct backend *backend, const char *key)
{
    return json_get_string(json_get(backend->options.profile->resolved, "container"), key);
}

/* Where the server may enter a container, it makes the user's mounts itself, as for bubblewrap. */
static int adapt(struct plan *plan, const struct plan_inputs *inputs, struct error *err)
{
    struct stat st;

    if (inputs->profile->devices.len)
        return fail(err, -ENOTSUP,
                    "the container runtime cannot pass devices. Take \"devices\" out of the "
                    "profile, or use the bubblewrap runtime");
    for (struct mount *mount = plan->mounts; mount < plan->mounts + plan->mount_count; mount++) {
        if (!mount_is_bind(mount))
            continue;
        mount->is_late = !plan->runtime->traits.guards_at_start;
        if (!mount->is_late && mount->namespace >= 0)
            return fail(err, -ENOTSUP,
                        "this branch is an overlay, which this engine cannot be given. Apply or "
                        "discard it, or use another name");
        if (!mount->is_late && plan->identity.drops_root && mount->access == ACCESS_AS_OWNER &&
            stat(mount->source, &st) == 0 && st.st_uid != plan->identity.host_uid)
            return fail(err, -EPERM,
                        "codecell runs as root and will not pass that on, but under this OCI "
                        "runtime only root could use %s. Give it to an ordinary user with chown -R",
                        mount->source);
    }
    plan->identity.uid = plan->identity.host_uid;
    plan->identity.gid = plan->identity.host_gid;
    plan_add_accounts(plan);
    plan_add_hosts(plan);
    if (plan->runtime->shows_root)
        environment_excuse_root(&plan->env);
    return 0;
}

static void settle_traits(struct container_backend *container)
{
    const struct container_engine *engine = &container->engine;
    struct runtime *runtime = &container->remote.runtime;
    bool can_enter = !engine->is_elsewhere && (engine->is_rootless || identity_is_real_root());

    runtime->traits.guards_at_start = runtime->traits.has_fixed_mounts = !can_enter;
    /* Rootless Docker can give the user's files to no other id. */
    runtime->shows_root = engine->is_rootless && (!engine->is_podman || geteuid() == 0);
    runtime->limitations = can_enter ? LIMITATIONS ". docs/containers.md has the rest"
                                     : LIMITATIONS
                               "; codecell cannot enter this engine's containers, so a session "
                               "ends when a protected file is created or replaced, and branches "
                               "are copies. docs/containers.md has the rest";
}

static void on_info(void *data, struct command_result *result)
{
    struct container_backend *container = data;
    struct backend *backend = &container->remote.backend;
    cleanup_json cJSON *info = json_parse(buf_str(&result->out), result->out.len, NULL);
    const char *said = cJSON_GetStringValue(cJSON_GetArrayItem(json_get(info, "ServerErrors"), 0))
                           ?: buf_str(&result->err);
    struct error problem;

    container->probe = NULL;
    container->is_known =
        engine_read_info(&container->engine, info, setting(backend, "oci_runtime"));
    if (container->is_known)
        settle_traits(container);
    fail(&problem, 0,
         "%s does not answer (%.*s). Make `%s info` work, or choose another with "
         "\"container.engine\" in the profile",
         backend->program, (int)MIN(strcspn(said, "\n"), 400), said, path_name(backend->program));
    remote_release(&container->remote, container->is_known ? NULL : problem.text);
}

static int ask_engine(struct container_backend *container, struct error *err)
{
    struct backend *backend = &container->remote.backend;
    const char *chosen = setting(backend, "engine"), *untrusted = backend->options.untrusted;
    char *path = path_find_program(chosen ?: "podman", untrusted)
                     ?: chosen ? NULL
                               : path_find_program("docker", untrusted);

    if (!path)
        return fail(err, -ENOENT,
                    "the container runtime needs %s on PATH. Install it with `sudo apt install "
                    "%s`, or your distribution's equivalent",
                    chosen ?: "podman or docker",
                    chosen && streq(chosen, "docker") ? "docker.io" : "podman");
    free(container->engine.path);
    backend->program = container->engine.path = path;

    struct child_spec spec = {
        .path = path,
        .argv = (const char *const[]){ path, "info", "--format", "{{json .}}", NULL },
        .env = (const char *const *)environ,
    };
    int r = command_start(backend->options.loop, &spec, INFO_TIMEOUT_MS, MIB, on_info, container,
                          &container->probe);
    container->remote.is_held = r == 0;
    return r < 0 ? fail(err, r, "cannot start %s: %s", path, strerror(-r)) : -EINPROGRESS;
}

static int prepare(struct backend *backend, struct error *err)
{
    struct container_backend *container = CONTAINER(backend);

    int r = remote_prepare(&container->remote, err);
    return r < 0 || container->is_known ? r : ask_engine(container, err);
}

/* Each is spelt out, whatever the engine's own settings would make it. */
static void add_isolation(const struct container_engine *engine, const struct plan *plan,
                          struct strv *command)
{
    strv_add(command, "--network=none", "--ipc=private", "--read-only", "--cap-drop=ALL",
             "--security-opt=no-new-privileges", "--init=false", "--no-healthcheck",
             ("--hostname=" SANDBOX_HOSTNAME), "--workdir=/");
    /* The other way to share files under SELinux would relabel the user's. */
    strv_add(command, "--security-opt=label=disable");
    strv_addf(command, "--user=%u:%u", plan->runtime->shows_root ? 0 : plan->identity.uid,
              plan->runtime->shows_root ? 0 : plan->identity.gid);
    strv_add(command, engine->is_rootless && !plan->runtime->shows_root ? "--userns=keep-id"
                                                                        : "--userns=host");
    /* Podman looks for its keys in any stream, and ours can hold all bytes. */
    if (engine->is_podman)
        strv_add(command, "--detach-keys=", "--env-host=false", "--http-proxy=false",
                 "--image-volume=ignore", "--pid=private", "--uts=private");
}

/* An engine refuses a limit that it cannot hold. The guest reads back which of them do. */
static void add_limits(const struct container_engine *engine, const struct limits *limits,
                       struct strv *command)
{
    if (engine->can_limit[RESOURCE_MEMORY]) {
        strv_addf(command, "--memory=%" PRIu64, limits->memory);
        strv_addf(command, "--memory-swap=%" PRIu64, limits->memory);
    }
    /* Another kernel takes many of the host's tasks for each of its own. */
    if (engine->can_limit[RESOURCE_PROCESSES] && !engine->is_elsewhere)
        strv_addf(command, "--pids-limit=%u", limits->processes + LINK_OWN_TASKS);
    if (engine->can_limit[RESOURCE_CPUS] && limits->cpus < get_nprocs())
        strv_addf(command, "--cpus=%.2f", MAX(limits->cpus, 0.01));
}

static int start(struct backend *backend, const struct plan *plan, struct sandbox **ret,
                 int *ret_stream, struct error *err)
{
    const struct container_engine *engine = &CONTAINER(backend)->engine;
    cleanup_free char *name = remote_new_name();
    cleanup_strv struct strv command = { 0 };

    /* An engine would keep all that code prints in a log. */
    strv_add(&command, engine->path, "run", "--rm", "--interactive", "--log-driver=none",
             "--label=codecell", "--name", name);
    add_isolation(engine, plan, &command);
    add_limits(engine, &plan->limits, &command);
    if (setting(backend, "oci_runtime"))
        strv_addf(&command, "--runtime=%s", setting(backend, "oci_runtime"));

    int r = container_add_mounts(engine, plan, backend->options.state_dir, &command, err);
    if (r < 0)
        return r;
    strv_add(&command, ("--entrypoint=" STATIC_GUEST), "--", backend->options.profile->image, name);

    struct remote_launch launch = { "__container", name, &command,
                                    engine->is_rootless && !plan->runtime->shows_root };
    return remote_sandbox_start(&CONTAINER(backend)->remote, plan, &launch, ret, ret_stream, err);
}

static void free_backend(struct backend *backend)
{
    struct container_backend *container = CONTAINER(backend);

    remote_sandboxes_let_go(&container->remote);
    remote_backend_done(&container->remote);
    command_abandon(container->probe);
    free(container->engine.path);
    free(container);
}

struct backend *container_backend_new(const struct backend_options *options)
{
    static const struct backend_ops ops = { prepare, start, remote_limit_means, free_backend };
    struct container_backend *container = xnew(struct container_backend);
    struct remote_backend *remote = &container->remote;

    remote->runtime = *runtime_of(options->profile);
    remote->runtime.adapt = adapt;
    remote->backend = (struct backend){ &ops, *options, &remote->runtime };
    return &remote->backend;
}
