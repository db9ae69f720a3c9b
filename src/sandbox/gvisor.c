/* gVisor as a nested runtime: runsc, rootless, with bubblewrap's view as its root. */
#include "base/fd.h"
#include "base/json.h"
#include "base/open_files.h"
#include "base/path.h"
#include "guest/guest.h"
#include "protocol/frame.h"
#include "sandbox/environment.h"
#include "sandbox/runtime.h"
#include "sandbox/seccomp.h"

#include <inttypes.h>
#include <poll.h>

#define RUNSC GVISOR_BUNDLE "/runsc"
#define STATE GVISOR_BUNDLE "/state"
#define PRELOAD "/.codecell/statx.so"
#define SHM "/dev/shm"
#define INSIDE "inside"

static cJSON *strings(const char *const *items, size_t count)
{
    return cJSON_CreateStringArray(items, (int)count);
}

#define STRINGS(...)                                                                               \
    strings((const char *[]){ __VA_ARGS__ }, ARRAY_LEN(((const char *[]){ __VA_ARGS__ })))

static void add_oci_mount(cJSON *mounts, const char *type, const char *path, const char *access)
{
    cJSON *mount = cJSON_CreateObject();

    cJSON_AddStringToObject(mount, "type", type);
    cJSON_AddStringToObject(mount, "source", path);
    cJSON_AddStringToObject(mount, "destination", path);
    cJSON_AddItemToObject(mount, "options",
                          streq(type, "bind") ? STRINGS("rbind", "nosuid", "nodev", access)
                                              : STRINGS(access));
    cJSON_AddItemToArray(mounts, mount);
}

static bool may_change(const struct mount *mount)
{
    struct stat st;

    /* gVisor has a /sys of its own. A file in the home shows with the home, if it shows at all. */
    if (mount->kind == MOUNT_SNAPSHOT || path_within(mount->target, "/sys") ||
        streq(mount->target, SHM))
        return false;
    if (mount->is_optional)
        return mount->kind == MOUNT_READ && stat(mount->target, &st) == 0 && S_ISDIR(st.st_mode);
    return mount->kind == MOUNT_SCRATCH || mount->access != ACCESS_PUBLIC;
}

/* The root shows every mount already, but is cached as if nothing else could change it. */
static void add_oci_mounts(cJSON *mounts, const struct plan *plan, const char *git_view)
{
    for (size_t i = 0; i < plan->mount_count; i++) {
        const struct mount *mount = &plan->mounts[i];

        if (may_change(mount) && !(git_view && path_within(mount->target, git_view)))
            add_oci_mount(mounts, "bind", mount->target, mount->kind == MOUNT_READ ? "ro" : "rw");
    }
    add_oci_mount(mounts, "tmpfs", GVISOR_BUNDLE, "ro");
}

static char *oci_spec(const struct plan *plan, const struct plan_inputs *inputs)
{
    cleanup_json cJSON *spec = json_embedded("src/sandbox/gvisor.json");
    cJSON *process = json_get(spec, "process");
    const struct limits *limits = &inputs->profile->limits;
    cleanup_free char *shm_size = xasprintf("size=%" PRIu64, MIN(limits->disk, limits->memory));

    cJSON_AddStringToObject(spec, "hostname", SANDBOX_HOSTNAME);
    cJSON_AddStringToObject(process, "cwd", plan->cwd);
    cJSON_AddItemToObject(process, "args", STRINGS(GUEST_BINARY, "__runtime", "gvisor", INSIDE));
    add_oci_mounts(json_get(spec, "mounts"), plan, inputs->git_view);
    /* In a directory of the host's, a named semaphore wakes no other process. */
    add_oci_mount(json_get(spec, "mounts"), "tmpfs", SHM, shm_size);
    if (inputs->git_view && !path_within(inputs->git_view, inputs->workspace))
        add_oci_mount(json_get(spec, "mounts"), "bind", inputs->git_view, "rw");
    if (plan_guards_environment(inputs))
        add_oci_mount(json_get(spec, "mounts"), "bind", inputs->python->environment, "ro");
    return json_print(spec);
}

static int adapt(struct plan *plan, const struct plan_inputs *inputs, struct error *err)
{
    cleanup_free char *found = path_find_program("runsc", inputs->workspace);
    cleanup_free char *runsc = found ? realpath(found, NULL) : NULL;

    if (!runsc)
        return fail(err, -ENOENT,
                    "the gvisor runtime needs runsc on PATH. Install it with `sudo apt install "
                    "runsc`");
    if (inputs->profile->devices.len)
        return fail(err, -ENOTSUP,
                    "the gvisor runtime cannot pass devices. Take \"devices\" out of the profile, "
                    "or use the bubblewrap runtime");

    cleanup_free char *spec = oci_spec(plan, inputs);
    plan_add_mount(plan, MOUNT_TEXT, GVISOR_BUNDLE "/config.json", spec);
    plan_add_mount(plan, MOUNT_READ, RUNSC, runsc)->access = ACCESS_REACH;
    plan_add_mount(plan, MOUNT_SCRATCH, STATE, "");
    plan_add_mount(plan, MOUNT_EMBEDDED, PRELOAD, "statx.so");

    enum mount_outer etc = plan_mount_at(plan, "/etc") ? OUTER_SNAPSHOT : OUTER_EMPTY;
    plan_add_mount(plan, MOUNT_TEXT, "/etc/ld.so.preload", PRELOAD "\n")->outer = etc;

    /* The proxy listens in bubblewrap's network namespace, which only host sockets can reach. */
    strv_add(&plan->command, GUEST_BINARY, "__runtime", "gvisor", (RUNSC), "--rootless",
             "--ignore-cgroups", "--overlay2=none", ("--root=" STATE),
             profile_has_network(inputs->profile) ? "--network=host" : "--network=none", "run",
             ("--bundle=" GVISOR_BUNDLE), "codecell");
    environment_excuse_root(&plan->env);
    return 0;
}

/* The server mounts its guards between the hello and its first frame, which the guest will read. */
static int start_runsc(char **command, struct error *err)
{
    struct frame_header hello = { .type = FRAME_HELLO };
    struct pollfd stream = { .fd = STDIN_FILENO, .events = POLLIN };

    if (write_all(STDIN_FILENO, &hello, sizeof hello) < 0 || poll(&stream, 1, -1) < 0)
        return fail_errno(err, "cannot reach the server");
    execv(command[0], command);
    return fail_errno(err, "cannot execute runsc");
}

/* There are two: outside gVisor's kernel, and inside. */
static int run_stage(maybe_unused int argc, char **argv)
{
    struct error err;

    if (!streq(argv[1], INSIDE))
        start_runsc(argv + 1, &err);
    else if (filters_load_nested(&err) == 0)
        return guest_main_nested();
    log_error("%s", err.text);
    return EXIT_FAILURE;
}

const struct runtime runtime_gvisor = {
    .name = "gvisor",
    .traits = { .loads_seccomp = true,
                .has_outer_stage = true,
                .has_fixed_mounts = true,
                .hides_tasks = true,
                .inflates_cpu = true,
                .dies_of_oom = true },
    .shows_root = true,
    .limitations =
        "no devices; a session ends when a protected file is created or replaced, and at the "
        "process limit; chmod on a protected file does nothing but reports success; an overlay "
        "branch misses the host's replacing of a file that a session has read; FIFOs and sockets "
        "stay inside; gVisor's own memory counts. docs/runtimes.md has the rest",
    .adapt = adapt,
    .main = run_stage,
};
