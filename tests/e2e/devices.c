/* Devices that a profile passes, and mounts that may be missing. */
#include "support/client.h"

#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

static void needs_devices(void)
{
    skip_if_nested("it passes no devices");
}

TestSuite(devices, .timeout = 120);

/* A /dev for this test alone. Its odd nodes are /dev/zero by other names, and a disk that has no
 * driver. */
static void make_devices(void)
{
    static const struct {
        const char *path;
        mode_t mode;
        unsigned major, minor;
    } nodes[] = {
        { "/dev/null", S_IFCHR | 0666, 1, 3 },    { "/dev/zero", S_IFCHR | 0666, 1, 5 },
        { "/dev/full", S_IFCHR | 0666, 1, 7 },    { "/dev/random", S_IFCHR | 0666, 1, 8 },
        { "/dev/urandom", S_IFCHR | 0666, 1, 9 }, { "/dev/tty", S_IFCHR | 0666, 5, 0 },
        { "/dev/toy0", S_IFCHR | 0666, 1, 5 },    { "/dev/toy1", S_IFCHR | 0666, 1, 5 },
        { "/dev/toydisk", S_IFBLK | 0666, 0, 1 }, { "/dev/shut", S_IFCHR | 0600, 1, 5 },
    };

    needs_devices();
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
        mount("tmpfs", "/dev", "tmpfs", 0, "mode=755") < 0)
        cr_skip_test("only root can make a /dev");
    ARRAY_FOREACH(node, nodes)
        if (mknod(node->path, node->mode, makedev(node->major, node->minor)) < 0 ||
            chmod(node->path, node->mode & ACCESSPERMS) < 0)
            cr_skip_test("cannot make devices here");
}

Test(devices, only_those_named_can_be_used)
{
    const char *code = "echo /dev/toy*; head -c 3 /dev/toy0 | wc -c";

    make_devices();
    expect_stdout(sh(serve(), code), "/dev/toy*\n0\n");
    expect_stdout(sh(serve(.profile = "{'devices': ['/dev/toy0']}"), code), "/dev/toy0\n3\n");
}

Test(devices, a_block_device_is_never_passed)
{
    make_devices();
    expect_stdout(sh(serve(.profile = "{'devices': ['/dev/toy*']}"), "echo /dev/toy*"),
                  "/dev/toy0 /dev/toy1\n");
    expect_text_has(sh(serve(.profile = "{'devices': ['/dev/toydisk']}"), ":"),
                    "/dev/toydisk, which is not a character device");
}

Test(devices, doctor_names_one_that_code_may_not_open)
{
    const char *profile =
        put_file(scratch_path("shut.json"), json_text("{'devices': ['/dev/toy0', '/dev/shut']}"));

    make_devices();
    const char *report = cli("doctor", "--profile", profile).out;
    cr_expect(strstr(report, "may open /dev/toy0. Its user may not open /dev/shut"), "%s", report);
}

Test(devices, a_missing_one_is_an_error_unless_named_by_a_wildcard)
{
    needs_devices();
    expect_text_has(sh(serve(.profile = "{'devices': ['/dev/no-such']}"), ":"), "/dev/no-such");
    expect_stdout(sh(serve(.profile = "{'devices': ['/dev/no-such*']}"), "echo up"), "up\n");
}

Test(devices, an_optional_mount_is_shown_only_if_it_exists)
{
    put_file(in_home("here/a"), "seen\n");
    struct client *client = serve(.profile = "{'mounts': [{'path': '~/gone', 'optional': true},"
                                             " {'path': '~/here', 'optional': true}]}");

    expect_stdout(sh(client, fmt("cat '%s'", in_home("here/a"))), "seen\n");
}

Test(devices, the_gpu_profile_starts_with_or_without_a_gpu)
{
    needs_devices();
    const struct reply *reply =
        py(serve(.flags = LIST("--profile", "gpu")),
           "import os\n"
           "path = '/sys/devices'\n"
           "print(os.path.isdir(path) and os.statvfs(path).f_flag & os.ST_RDONLY)");

    /* A bare root may have no sysfs. */
    expect_stdout(reply, access("/sys/devices", F_OK) == 0 ? "1\n" : "False\n");
}
