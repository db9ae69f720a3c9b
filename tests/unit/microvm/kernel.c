#include "microvm/kernel.h"

#include "base/fd.h"
#include "base/path.h"
#include "support/scratch.h"
#include "support/text.h"

#include <criterion/criterion.h>
#include <stdio.h>

#define RELEASE "9.9.9-made-up"

TestSuite(guest_kernel, .timeout = 120);

/* An unpacked package with these lists of modules. Returns its kernel. */
static const char *make_package(const char *dependencies, const char *built_in)
{
    char image[0x400] = { [0x202] = 'H', 'd', 'r', 'S', [0x20f] = 1 };

    snprintf(image + 0x300, 0x100, RELEASE " (nobody@example.org) #1");
    put_file(scratch_path("boot/any name"), "");
    cr_assert_eq(replace_file(scratch_path("boot/any name"), image, sizeof image, 0644), 0);
    if (dependencies)
        put_file(scratch_path("usr/lib/modules/" RELEASE "/modules.dep"), dependencies);
    if (built_in)
        put_file(scratch_path("usr/lib/modules/" RELEASE "/modules.builtin"), built_in);
    return scratch_path("boot/any name");
}

/* The modules' names, or the error. */
static const char *try_kernel(const char *path, bool has_virtiofs, const char *untrusted)
{
    cleanup(guest_kernel_done) struct guest_kernel kernel = { 0 };
    const char *names = "";
    cleanup_strv struct strv writable = { 0 };
    struct error err;

    strv_add(&writable, untrusted);
    if (guest_kernel_open(path, has_virtiofs, &writable, &kernel, &err) < 0)
        return fmt("%s", err.text);
    STRV_FOREACH(module, &kernel.modules)
        names = fmt("%s%s ", names, path_name(module));
    return names;
}

Test(guest_kernel, modules_come_once_and_after_what_they_need)
{
    const char *path = make_package("k/other.ko.xz: k/virtiofs.ko.xz k/virtio_mmio.ko.xz\n"
                                    "k/virtiofs.ko.xz: k/fuse.ko.xz k/virtio.ko.xz k/ring.ko.xz\n"
                                    "k/not_9p.ko.xz:\n"
                                    "k/virtio_mmio.ko.xz: k/virtio.ko.xz k/ring.ko.xz",
                                    "k/virtio_console.ko\nk/9pnet_virtio.ko\n");

    expect_text(try_kernel(path, true, NULL),
                "ring.ko.xz virtio.ko.xz virtio_mmio.ko.xz fuse.ko.xz virtiofs.ko.xz ");
    expect_text(try_kernel(path, false, NULL), fmt("the kernel %s lacks the driver 9p", path));
}

Test(guest_kernel, one_without_modules_needs_none)
{
    expect_text(try_kernel(make_package(NULL, NULL), true, NULL), "");
}

Test(guest_kernel, bad_files_name_their_fix)
{
    const char *path = make_package(NULL, "");

    expect_contains(try_kernel(path, true, NULL), "depmod");
    expect_contains(try_kernel(path, true, scratch_path("usr")), "code could change");
    expect_contains(try_kernel(scratch_path("absent"), true, NULL), "No such file");
    expect_contains(try_kernel(scratch_path("boot"), true, NULL), "is not a kernel");
    put_file(path, "");
    expect_contains(try_kernel(path, true, NULL), "is not a kernel");
}
