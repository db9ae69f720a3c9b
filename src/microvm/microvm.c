/* QEMU's microvm as a nested runtime. bubblewrap builds the usual view in a directory of a jail, a
 * file server gives that to the guest's kernel as its root, and the static guest runs there. */
#include "base/clock.h"
#include "base/json.h"
#include "base/path.h"
#include "base/procfs.h"
#include "microvm/initramfs.h"
#include "microvm/jail.h"
#include "microvm/parts.h"
#include "protocol/boot.h"
#include "sandbox/link.h"
#include "sandbox/runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#define KVM "/dev/kvm"
#define KERNEL "/kernel"
#define INITRAMFS "/initramfs"

/* On top of the limits: what the guest's kernel takes, and then the monitor and the file server. */
#define KERNEL_BYTES (96 * MIB)
#define KERNEL_BYTES_DIVISOR 32
#define MONITOR_BYTES (512 * MIB)
#define MONITOR_TASKS 128

/* Each lengthens the boot. */
#define MAX_CPUS 32

#define OR_EMULATE "\"microvm.emulate\" does without, slowly and as no security boundary"

static int check_kvm(const struct identity *identity, struct error *err)
{
    struct stat st;

    if (stat(KVM, &st) < 0)
        return fail(
            err, -ENODEV,
            "the microvm runtime needs KVM, and there is no " KVM ". Turn virtualization "
            "on in the firmware, or in a virtual machine nested virtualization. " OR_EMULATE);
    if (identity->drops_root ? !(st.st_mode & S_IWOTH) : access(KVM, R_OK | W_OK) < 0)
        return fail(err, -EACCES, "the microvm runtime needs " KVM ". %s. " OR_EMULATE,
                    identity->drops_root
                        ? "Root passes on no groups, so run codecell as an ordinary user in the "
                          "group kvm"
                        : "Join the group kvm with `sudo usermod -aG kvm $USER`, and log in again");
    return 0;
}

/* An emulated kernel has the host's counter, and on a busy host it stalls in measuring that. */
static uint64_t time_stamp_khz(void)
{
    static uint64_t khz;

#ifdef __x86_64__
    for (int tries = 0; !khz && tries < 20; tries++) {
        double before = now_ms();
        uint64_t first = __builtin_ia32_rdtsc();
        double began = now_ms();

        usleep(20000);

        double ended = now_ms();
        uint64_t last = __builtin_ia32_rdtsc();
        if (began - before + now_ms() - ended < 0.005)
            khz = (uint64_t)((double)(last - first) / (ended - began));
    }
#endif
    return khz;
}

/* From /proc, since umask() can only be asked by changing it for all threads. */
static mode_t current_umask(void)
{
    char status[KIB] = "";

    procfs_read(AT_FDCWD, "/proc/self/status", status, sizeof status);

    const char *line = strstr(status, "Umask:");
    return line ? (mode_t)strtoul(line + strlen("Umask:"), NULL, 8) : 022;
}

static char *kernel_arguments(const struct microvm_parts *parts, const struct plan *plan,
                              const struct profile *profile)
{
    const struct limits *limits = &plan->limits;
    struct buf text = { 0 };

    buf_add_str(&text,
                "console=ttyS0 loglevel=1 edd=off oops=panic panic=-1 reboot=t cryptomgr.notests");
    if (parts->emulates)
        buf_printf(&text, " tsc_early_khz=%" PRIu64 " tsc=reliable no_timer_check mitigations=off",
                   time_stamp_khz());
    buf_printf(&text, " -- " BOOT_ROLE " %s %d %u %u %o %" PRIu64 " %u %.0f %" PRIu64,
               parts->file_server ? "virtiofs" : "9p",
               cJSON_IsTrue(json_get(json_get(profile->resolved, "microvm"), "root")),
               plan->identity.uid, plan->identity.gid, current_umask(), limits->memory,
               limits->processes + LINK_OWN_TASKS, MAX(limits->cpus * 1e5, 1000),
               plan_disk_ceiling(plan));
    for (const struct mount *mount = plan->mounts; mount < plan->mounts + plan->mount_count;
         mount++)
        if (mount->kind == MOUNT_SCRATCH && plan_mount_at(plan, mount->target) == mount)
            buf_printf(&text, " %s", mount->target);
    return buf_take(&text);
}

static void add_monitor(const struct microvm_parts *parts, uint64_t mebibytes, unsigned cpus,
                        const char *arguments, struct strv *command)
{
    /* Some kernels panic over an emulated cmpxchg16b. Nesting and counters would lay much more of
     * KVM open. */
    const char *processor = parts->emulates ? "-accel tcg,tb-size=64 -cpu qemu64,+rdrand,-cx16"
                                            : "-accel kvm -cpu host,-vmx,-svm,pmu=off";
    const char *files =
        parts->file_server
            ? "-chardev socket,id=files,fd=" JAIL_FILES_FD " "
              "-device vhost-user-fs-device,chardev=files,tag=" BOOT_SHARE_TAG
            : "-fsdev local,id=files,security_model=none,multidevs=remap,path=" JAIL_VIEW " "
              "-device virtio-9p-device,fsdev=files,mount_tag=" BOOT_SHARE_TAG;
    cleanup_free char *options = xasprintf(
        "-nodefaults -no-user-config -display none -no-reboot -serial stdio "
        "-sandbox on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny "
        "-machine microvm,memory-backend=ram,graphics=on -global virtio-mmio.force-legacy=false "
        "-kernel " KERNEL " -initrd " INITRAMFS " -chardev socket,id=stream,fd=" JAIL_STREAM_FD " "
        "-device virtio-serial-device,max_ports=2 -device virtserialport,chardev=stream "
        "-object memory-backend-%s,id=ram,reserve=off,size=%" PRIu64 "M -smp %u %s %s",
        parts->file_server ? "memfd,share=on" : "ram", mebibytes, cpus, processor, files);

    strv_add(command, parts->monitor, "-append", arguments);
    strv_split(command, options, " ");
}

static void add_to_jail(struct plan *jail, const char *root, const struct mount *mount)
{
    cleanup_free char *target = xasprintf("%s%s", root, mount->target);

    plan_add_mount(jail, mount->kind, target, mount->source)->access = mount->access;
}

/* The jail has the system without guards, so what of the user's lies there is left out. */
static void leave_out(struct plan *jail, const char *root, char *path)
{
    struct stat st;

    if (system_shows(path) && !path_within(path, "/etc") && !path_within(path, "/var") &&
        stat(path, &st) == 0)
        add_to_jail(jail, root,
                    &(struct mount){ S_ISDIR(st.st_mode) ? MOUNT_SCRATCH : MOUNT_READ,
                                     ACCESS_PUBLIC, path, "/dev/null" });
}

/* What the monitor runs on. None of it is in the view, which the guest's kernel has all of. */
static void furnish(struct plan *plan, const struct plan_inputs *inputs, const char *root,
                    const struct microvm_parts *parts, char *initramfs)
{
    for (const struct mount *mount = plan->mounts; mount < plan->mounts + plan->mount_count;
         mount++)
        if (mount->access == ACCESS_PUBLIC && mount->outer == OUTER_EMPTY &&
            system_shows(mount->target))
            add_to_jail(plan->jail, root, mount);
    leave_out(plan->jail, root, (char *)(inputs->repository ?: inputs->workspace));
    STRV_FOREACH(path, &plan->guards.hidden)
        if (!path_within(path, inputs->repository ?: inputs->workspace))
            leave_out(plan->jail, root, path);
    add_to_jail(plan->jail, root,
                &(struct mount){ MOUNT_READ, ACCESS_REACH, KERNEL, parts->kernel.path });
    add_to_jail(plan->jail, root,
                &(struct mount){ MOUNT_READ, ACCESS_REACH, INITRAMFS, initramfs });
    if (!parts->emulates)
        add_to_jail(plan->jail, root, &(struct mount){ MOUNT_DEVICE, ACCESS_PUBLIC, KVM, KVM });
}

static bool holds_writable(const struct plan *plan, const char *dir)
{
    for (const struct mount *mount = plan->mounts; mount < plan->mounts + plan->mount_count;
         mount++)
        if ((mount->kind == MOUNT_WRITE || mount->kind == MOUNT_PRIVATE) &&
            path_within(mount->target, dir))
            return true;
    return false;
}

/* For installers, which ask whether they may write before they choose where. */
static void list_read_only(struct plan *plan, const struct plan_inputs *inputs)
{
    cleanup_buf struct buf list = { 0 };

    for (const struct mount *mount = plan->mounts; mount < plan->mounts + plan->mount_count;
         mount++)
        if (mount->kind == MOUNT_READ && mount->access != ACCESS_PUBLIC &&
            !holds_writable(plan, mount->target) && !strchr(mount->target, '\n'))
            buf_printf(&list, "%s\n", mount->target);
    if (plan_guards_environment(inputs) && !strchr(inputs->python->environment, '\n'))
        buf_add_str(&list, inputs->python->environment);
    plan_add_mount(plan, MOUNT_TEXT, BOOT_READ_ONLY_LIST, buf_str(&list));
}

static int adapt(struct plan *plan, const struct plan_inputs *inputs, struct error *err)
{
    static bool has_warned;
    cleanup(microvm_parts_done) struct microvm_parts parts = { 0 };
    cleanup_free char *initramfs = NULL;
    const struct limits *limits = &plan->limits;

    if (inputs->profile->devices.len)
        return fail(err, -ENOTSUP,
                    "the microvm runtime cannot pass devices. Take \"devices\" out of the profile, "
                    "or use the bubblewrap runtime");

    int r = microvm_find_parts(inputs->profile, inputs->workspace, &parts, err);
    if (r == 0 && !parts.emulates)
        r = check_kvm(&plan->identity, err);
    if (r < 0 || (r = initramfs_provide(&parts.kernel, inputs->state_dir, &initramfs, err)) < 0)
        return r;
    if (parts.emulates && !has_warned)
        log_error(MICROVM_EMULATION_WARNING);
    has_warned = true;

    uint64_t mebibytes =
        (limits->memory + limits->memory / KERNEL_BYTES_DIVISOR + KERNEL_BYTES) / MIB;
    unsigned cpus = (unsigned)MIN(ceil(limits->cpus), MIN(get_nprocs(), MAX_CPUS));
    plan->jail = xnew(struct plan);
    plan->jail->limits = (struct limits){ .memory = mebibytes * MIB + MONITOR_BYTES,
                                          .processes = cpus + MONITOR_TASKS,
                                          .cpus = limits->cpus };
    list_read_only(plan, inputs);
    furnish(plan, inputs, "", &parts, initramfs);

    strv_add(&plan->command, JAIL_VIEW GUEST_BINARY, "__runtime", "microvm");
    if (parts.file_server) {
        furnish(plan, inputs, JAIL_MONITOR_ROOT, &parts, initramfs);
        plan->jail->fileless_pid = JAIL_MONITOR_PID;
        strv_add(&plan->command, parts.file_server->path, ("--fd=" JAIL_FILES_FD),
                 "--rlimit-nofile=0");
        strv_split(&plan->command, parts.file_server->options, " ");
    }
    strv_add(&plan->command, JAIL_SEPARATOR);

    cleanup_free char *arguments = kernel_arguments(&parts, plan, inputs->profile);
    add_monitor(&parts, mebibytes, cpus, arguments, &plan->command);
    return 0;
}

const struct runtime runtime_microvm = {
    .name = "microvm",
    .traits = { .has_outer_stage = true, .is_vm = true },
    .limitations = "no devices; locks on files, FIFOs and sockets stay inside, and a watcher there "
                   "misses your edits. docs/microvm.md has the rest",
    .adapt = adapt,
    .main = jail_main,
};
