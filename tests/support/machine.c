#include "support/machine.h"

#include "base/strv.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <sys/utsname.h>
#include <sys/xattr.h>
#include <unistd.h>

static bool succeeds(const char *command)
{
    return system(fmt("PATH=/usr/bin:/bin; (%s) >/dev/null 2>&1", command)) == 0;
}

void require(const char *command)
{
    if (!succeeds(command))
        cr_skip_test("needs `%s` to succeed", command);
}

void require_program(const char *name)
{
    if (access(fmt("/usr/bin/%s", name), X_OK) < 0 && access(fmt("/bin/%s", name), X_OK) < 0)
        cr_skip_test("%s is not installed", name);
}

/* Finding a module is far quicker than importing it. */
void require_modules(const char *names)
{
    if (!succeeds(fmt(PYTHON " -I -c 'import importlib.util, sys\n"
                             "sys.exit(not all(map(importlib.util.find_spec, sys.argv[1:])))' %s",
                      names)))
        cr_skip_test("needs the Python modules %s", names);
}

bool has_reflinks(void)
{
    return succeeds(fmt("cp --reflink=always '%1$s' '%1$s.clone'",
                        put_file(scratch_path("reflink-probe"), "x")));
}

bool can_mount_overlays(void)
{
    const char *dir = scratch_path("overlay-probe");
    bool is_root = geteuid() == 0;
    struct utsname system;

    /* Root's lower layer is an id-mapped mount, which older overlays refuse. */
    if (is_root && (uname(&system) < 0 || strverscmp(system.release, "5.19") < 0))
        return false;
    host_shell("mkdir -p '%1$s' && cd '%1$s' && mkdir -p lower upper work view", dir);
    return setxattr(dir, "user.probe", "", 0, 0) == 0 &&
           succeeds(fmt("cd '%s' && unshare --mount %s mount -t overlay overlay view"
                        " -o lowerdir=lower,upperdir=upper,workdir=work,userxattr",
                        dir, is_root ? "" : "--map-root-user"));
}

bool can_make_cgroup(const char *controller, const char *file)
{
    cleanup_strv struct strv lines = { 0 };

    if (streq(env_value("CODECELL_CGROUPS") ?: "", "off"))
        return false;
    strv_split(&lines, get_file("/proc/self/cgroup") ?: "", "\n");
    STRV_FOREACH(line, &lines) {
        char *path = strchr(line, ':') + 1;
        const char *controllers = strsep(&path, ":");
        const char *dir = fmt("/sys/fs/cgroup/%s%s", controller, path);

        if (strstr(fmt(",%s,", controllers), fmt(",%s,", controller)))
            return access(dir, W_OK) == 0 && exists(fmt("%s/%s", dir, file));
    }
    return false;
}
