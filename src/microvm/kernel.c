#include "microvm/kernel.h"

#include "base/fd.h"
#include "base/path.h"

/* In a bzImage; see boot.rst in the kernel's documents. */
#define SIGNATURE "HdrS"
#define SIGNATURE_AT 0x202
#define VERSION_POINTER_AT 0x20e
#define VERSION_BASE 0x200

#define MAX_RELEASE 64
#define MAX_INDEX_BYTES (16 * MIB)

struct module_index {
    char *dir;
    struct buf dependencies, built_in;
};

void guest_kernel_done(struct guest_kernel *kernel)
{
    free(take_ptr(kernel->path));
    strv_done(&kernel->modules);
}

static void module_index_done(struct module_index *index)
{
    free(index->dir);
    buf_done(&index->dependencies);
    buf_done(&index->built_in);
}

/* From the file itself, since its name may be anything. */
static int read_release(const char *path, char release[static MAX_RELEASE + 1], struct error *err)
{
    cleanup_fd int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    char signature[sizeof SIGNATURE] = "";
    uint16_t pointer = 0;

    if (fd < 0 && errno == EACCES)
        return fail(err, -EACCES,
                    "you may not read the kernel %s. Make it readable with `sudo chmod a+r`, or "
                    "name a copy with \"microvm.kernel\" in the profile",
                    path);
    if (fd < 0)
        return fail(err, -ENOENT, "cannot open the kernel %s: %s. Correct \"microvm.kernel\"", path,
                    strerror(errno));
    if (pread(fd, signature, strlen(SIGNATURE), SIGNATURE_AT) < 0 || !streq(signature, SIGNATURE) ||
        pread(fd, &pointer, sizeof pointer, VERSION_POINTER_AT) < 0 ||
        pread(fd, release, MAX_RELEASE, VERSION_BASE + pointer) < 0)
        return fail(err, -ENOEXEC,
                    "%s is not a kernel for x86-64. Have \"microvm.kernel\" name a vmlinuz or a "
                    "bzImage",
                    path);
    release[strcspn(release, " /")] = '\0';
    return 0;
}

/* Beside the kernel, as in an unpacked package, or else the system's. NULL if there is none. */
static char *find_modules(const char *kernel, const char *release)
{
    cleanup_free char *dir = path_parent(kernel);
    cleanup_strv struct strv places = { 0 };
    char *found = NULL;

    strv_addf(&places, "%s/../lib/modules/%s", dir, release);
    strv_addf(&places, "%s/../usr/lib/modules/%s", dir, release);
    strv_addf(&places, "/lib/modules/%s", release);
    STRV_FOREACH(place, &places)
        found = found ?: realpath(place, NULL);
    return found;
}

static int read_index(struct module_index *index, struct error *err)
{
    cleanup_fd int dir = open(index->dir, O_PATH | O_CLOEXEC);

    int r = read_file(dir, "modules.dep", MAX_INDEX_BYTES, &index->dependencies)
                ?: read_file(dir, "modules.builtin", MAX_INDEX_BYTES, &index->built_in);
    if (r < 0)
        return fail(err, -ENOENT,
                    "cannot read the lists of modules in %s: %s. Make them with `depmod`, and its "
                    "-b for an unpacked package",
                    index->dir, strerror(-r));
    return 0;
}

/* A line has a module's file, a colon, and all that it needs. The last of those loads first. */
static bool add_module(const struct module_index *index, const char *name, struct strv *modules)
{
    cleanup_free char *file = xasprintf("/%s.ko", name);
    const char *text = buf_str(&index->dependencies), *at = text;
    cleanup_strv struct strv words = { 0 };

    while ((at = strstr(at, file)) && at[strcspn(at, ": \n")] != ':')
        at++;
    if (!at)
        return strstr(buf_str(&index->built_in), file);
    while (at > text && at[-1] != '\n')
        at--;

    cleanup_free char *line = xstrndup(at, strcspn(at, "\n"));
    strv_split(&words, line, ": ");
    for (size_t i = words.len; i-- > 0;) {
        cleanup_free char *path = path_join(index->dir, words.items[i]);

        strv_add_once(modules, path);
    }
    return true;
}

static int add_modules(const struct module_index *index, bool has_virtiofs,
                       struct guest_kernel *kernel, struct error *err)
{
    cleanup_strv struct strv names = { 0 };

    strv_add(&names, "virtio_mmio", "virtio_console");
    strv_split(&names, has_virtiofs ? "virtiofs" : "9pnet_virtio 9p", " ");
    STRV_FOREACH(name, &names)
        if (!add_module(index, name, &kernel->modules))
            return fail(err, -ENODEV, "the kernel %s lacks the driver %s", kernel->path, name);
    /* Only to tell which ports code listens on. */
    add_module(index, "tcp_diag", &kernel->modules);
    return 0;
}

/* Code could make a module a link to any of the user's files, and so have that sent in. */
static int check_trust(const char *path, const struct strv *untrusted, struct error *err)
{
    if (path_within_any(path, untrusted))
        return fail(err, -EPERM,
                    "code could change %s. Keep the kernel and its modules out of the workspace "
                    "and of writable mounts",
                    path);
    return 0;
}

int guest_kernel_open(const char *path, bool has_virtiofs, const struct strv *untrusted,
                      struct guest_kernel *ret, struct error *err)
{
    cleanup(guest_kernel_done) struct guest_kernel kernel = { realpath(path, NULL) };
    cleanup(module_index_done) struct module_index index = { 0 };
    char release[MAX_RELEASE + 1] = "";

    kernel.path = kernel.path ?: xstrdup(path);
    int r = check_trust(path, untrusted, err)
                ?: check_trust(kernel.path, untrusted, err)
                       ?: read_release(kernel.path, release, err);
    if (r == 0 && (index.dir = find_modules(kernel.path, release)))
        r = check_trust(index.dir, untrusted, err)
                ?: read_index(&index, err) ?: add_modules(&index, has_virtiofs, &kernel, err);
    if (r < 0)
        return r;
    kernel.has_modules = index.dir;
    *ret = kernel;
    kernel = (struct guest_kernel){ 0 };
    return 0;
}
