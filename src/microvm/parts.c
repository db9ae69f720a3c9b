#include "microvm/parts.h"

#include "base/json.h"
#include "base/path.h"
#include "sandbox/plan.h"
#include "system/system.h"

#include <errno.h>
#include <glob.h>
#include <unistd.h>

#define MONITOR "qemu-system-x86_64"
#define KERNEL_PLACES "{/boot/vmlinuz-*,/usr/lib/modules/*/vmlinuz}"
#define GET_A_KERNEL                                                                               \
    "Install one with `sudo apt install linux-image-amd64` (on Ubuntu, linux-image-generic), "     \
    "or name one with \"microvm.kernel\" in the profile"

/* Neither may cache a name, or the host's edits would show late. Each shuts itself into the view,
 * and then keeps no capability. */
#define NO_CAPABILITIES "-chown:-dac_override:-fowner:-fsetid:-setgid:-setuid:-mknod:-setfcap"
#define RUST_OPTIONS                                                                               \
    "--shared-dir=" JAIL_VIEW " --sandbox=chroot --cache=never --allow-mmap --announce-submounts " \
    "--inode-file-handles=never --log-level=error --modcaps=" NO_CAPABILITIES
#define C_OPTIONS                                                                                  \
    "-o source=" JAIL_VIEW ",sandbox=chroot,cache=auto,timeout=0,announce_submounts,"              \
    "log_level=err,modcaps=" NO_CAPABILITIES

/* Where there is the first, the last may be a link to it. */
static const struct file_server file_servers[] = {
    { "/usr/libexec/virtiofsd", RUST_OPTIONS },
    { "/usr/lib/virtiofsd", RUST_OPTIONS },
    { "/usr/lib/qemu/virtiofsd", C_OPTIONS },
};

void microvm_parts_done(struct microvm_parts *parts)
{
    free(take_ptr(parts->monitor));
    guest_kernel_done(&parts->kernel);
}

static int find_monitor(const char *untrusted, char **ret, struct error *err)
{
    cleanup_free char *found = path_find_program(MONITOR, untrusted);

#ifndef __x86_64__
    return fail(err, -ENOTSUP, "the microvm runtime needs an x86-64 machine. Use another runtime");
#endif
    *ret = found ? realpath(found, NULL) : NULL;
    if (!*ret || !system_shows(*ret))
        return fail(err, -ENOENT,
                    "the microvm runtime needs the system's " MONITOR " first on PATH. Install it "
                    "with `sudo apt install qemu-system-x86`, or your distribution's equivalent");
    return 0;
}

static const struct file_server *find_file_server(void)
{
    ARRAY_FOREACH(server, file_servers)
        if (access(server->path, X_OK) == 0)
            return server;
    return NULL;
}

static int compare_newest_first(const void *a, const void *b)
{
    return strverscmp(*(char *const *)b, *(char *const *)a);
}

static void list_kernels(const char *named, struct strv *paths)
{
    glob_t found = { 0 };

    if (named) {
        strv_add(paths, named);
    } else if (glob(KERNEL_PLACES, GLOB_BRACE, NULL, &found) == 0) {
        qsort(found.gl_pathv, found.gl_pathc, sizeof(char *), compare_newest_first);
        strv_add_array(paths, (const char *const *)found.gl_pathv);
    }
    globfree(&found);
}

static void list_writable(const struct profile *profile, const char *workspace, struct strv *dirs)
{
    strv_add(dirs, workspace);
    for (size_t i = 0; i < profile->mount_count; i++) {
        char *real = profile->mounts[i].write ? realpath(profile->mounts[i].path, NULL) : NULL;

        if (real)
            strv_push(dirs, real);
    }
}

/* Leaves out the file server if the kernel can do only without it. */
static int try_kernel(const char *path, const struct strv *untrusted, bool allows_9p,
                      struct microvm_parts *parts, struct error *err)
{
    const struct file_server *server = parts->file_server;

    int r = guest_kernel_open(path, server, untrusted, &parts->kernel, err);
    if (r == -ENODEV && server && allows_9p &&
        (r = guest_kernel_open(path, false, untrusted, &parts->kernel, err)) == 0)
        parts->file_server = NULL;
    if (r == -ENODEV)
        fail(err, r, "%s. " GET_A_KERNEL, err->text);
    return r;
}

int microvm_find_parts(const struct profile *profile, const char *untrusted,
                       struct microvm_parts *ret, struct error *err)
{
    const cJSON *settings = json_get(profile->resolved, "microvm");
    const char *files = json_get_string(settings, "files"),
               *named = json_get_string(settings, "kernel");
    cleanup(microvm_parts_done) struct microvm_parts parts = {
        .file_server = files && streq(files, "9p") ? NULL : find_file_server(),
        .emulates = profile_emulates(profile),
    };
    cleanup_strv struct strv kernels = { 0 }, writable = { 0 };
    struct error of_older;

    int r = find_monitor(untrusted, &parts.monitor, err);
    if (r < 0)
        return r;
    if (files && streq(files, "virtiofs") && !parts.file_server)
        return fail(err, -ENOENT,
                    "the profile asks for virtiofs, and there is no virtiofsd. Install the package "
                    "of that name, or take \"microvm.files\" out of the profile");

    r = fail(err, -ENOENT, "the microvm runtime found no kernel in /boot. " GET_A_KERNEL);
    list_kernels(named, &kernels);
    list_writable(profile, untrusted, &writable);
    for (size_t i = 0; r < 0 && i < kernels.len; i++) {
        r = try_kernel(kernels.items[i], &writable, !files, &parts, i ? &of_older : err);
        /* Such as one that a package has left behind. */
        if (r == 0 && !named && !parts.kernel.has_modules) {
            r = fail(i ? &of_older : err, -ENOENT, "the kernel %s has no modules. " GET_A_KERNEL,
                     kernels.items[i]);
            guest_kernel_done(&parts.kernel);
        }
    }
    if (r < 0)
        return r;
    *ret = parts;
    parts = (struct microvm_parts){ 0 };
    return 0;
}
