#include "microvm/initramfs.h"

#include "base/child.h"
#include "base/clock.h"
#include "base/dir.h"
#include "base/embedded.h"
#include "base/fd.h"
#include "base/hash.h"
#include "base/path.h"
#include "protocol/boot.h"

#include <inttypes.h>
#include <time.h>

#define MAX_MODULE_BYTES (64 * MIB)
#define UNUSED_SECONDS (30 * 24 * 3600)

static void align(struct buf *archive)
{
    buf_add(archive, "\0\0\0", -archive->len % 4);
}

/* In cpio's "newc" format, of whose 13 numbers only the mode and the two lengths matter. */
static void add_member(struct buf *archive, const char *name, mode_t mode, const char *bytes,
                       size_t len)
{
    buf_printf(archive, "070701%08X%08X%016X%08X%08X%08zX%032X%08zX%08X%s%c", 0, mode, 0, 1, 0, len,
               0, strlen(name) + 1, 0, name, '\0');
    align(archive);
    buf_add(archive, bytes, len);
    align(archive);
}

static int build(const struct guest_kernel *kernel, const char *path, struct error *err)
{
    const struct embedded *guest = embedded_find("static-guest");
    cleanup_buf struct buf archive = { 0 };
    int r;

    add_member(&archive, "init", S_IFREG | 0555, guest->text, guest->len);
    for (size_t i = 0; i < kernel->modules.len; i++) {
        const char *module = kernel->modules.items[i];
        cleanup_free char *name = xasprintf(BOOT_MODULE_START "%03zu-%s", i, path_name(module));
        cleanup_buf struct buf bytes = { 0 };

        if ((r = read_file(AT_FDCWD, module, MAX_MODULE_BYTES, &bytes)) < 0)
            return fail(err, r, "cannot read the module %s: %s. Install its kernel again", module,
                        strerror(-r));
        add_member(&archive, name, S_IFREG | 0444, buf_str(&bytes), bytes.len);
    }
    add_member(&archive, "TRAILER!!!", 0, "", 0);
    r = replace_file(path, archive.data, archive.len, 0444);
    return r < 0 ? fail(err, r, "cannot write %s: %s", path, strerror(-r)) : 0;
}

static uint64_t add_identity(uint64_t hash, const char *path)
{
    struct stat st = { 0 };

    stat(path, &st);
    return hash_mix(hash_mix(hash_mix(hash, st.st_ino), st.st_size), timespec_ns(st.st_ctim));
}

/* Each upgrade of the kernel or of codecell leaves one behind. */
static void remove_unused(const char *dir)
{
    cleanup_fd int fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    cleanup_strv struct strv names = { 0 };
    struct stat st;

    dir_list(AT_FDCWD, dir, SIZE_MAX, &names);
    STRV_FOREACH(name, &names)
        if (fstatat(fd, name, &st, 0) == 0 && st.st_atime < time(NULL) - UNUSED_SECONDS)
            unlinkat(fd, name, 0);
}

int initramfs_provide(const struct guest_kernel *kernel, const char *state_dir, char **ret,
                      struct error *err)
{
    cleanup_free char *dir = path_join(state_dir, "microvm");
    uint64_t hash = add_identity(HASH_START, CHILD_SELF);

    STRV_FOREACH(module, &kernel->modules)
        hash = add_identity(hash, module);
    *ret = xasprintf("%s/initramfs-%016" PRIx64, dir, hash);

    /* Its time of access tells that it is in use, however the file system is mounted. */
    if (utimensat(AT_FDCWD, *ret, (struct timespec[]){ { 0, UTIME_NOW }, { 0, UTIME_OMIT } }, 0) ==
        0)
        return 0;
    path_make_dirs(dir);
    remove_unused(dir);
    return build(kernel, *ret, err);
}
