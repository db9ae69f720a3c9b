#include "sandbox/diagnosis.h"

#include "base/fd.h"
#include "sandbox/mount_api.h"

static bool file_has(const char *path, const char *text)
{
    cleanup_buf struct buf contents = { 0 };

    return read_file(AT_FDCWD, path, 4 * MIB, &contents) == 0 && strstr(buf_str(&contents), text);
}

static bool setting_is(const char *path, const char *value)
{
    cleanup_buf struct buf contents = { 0 };

    return read_file(AT_FDCWD, path, KIB, &contents) == 0 && streq(buf_str(&contents), value);
}

struct machine_facts machine_facts_read(void)
{
    return (struct machine_facts){
        /* WSL 2's kernel spells it in lower case. */
        .is_wsl1 = file_has("/proc/sys/kernel/osrelease", "-Microsoft"),
        .lacks_mount_api = mount_change(-1, (struct mount_attr){ 0 }) < 0 && errno == ENOSYS,
        .userns_switched_off = setting_is("/proc/sys/user/max_user_namespaces", "0\n") ||
                               setting_is("/proc/sys/kernel/unprivileged_userns_clone", "0\n"),
        .userns_under_apparmor =
            setting_is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n"),
        .is_filtered = file_has("/proc/self/status", "\nSeccomp:\t2"),
        .proc_is_masked = file_has("/proc/self/mountinfo", " /proc/sys ") ||
                          file_has("/proc/self/mountinfo", " /proc/kcore "),
    };
}

const char *diagnose(const struct machine_facts *facts)
{
    if (facts->is_wsl1)
        return "WSL 1 has no Linux namespaces. In PowerShell, run `wsl --set-version "
               "<distribution> 2`";
    if (facts->is_filtered)
        return "A container's defaults are in the way. Start Docker's with `--security-opt "
               "seccomp=unconfined --security-opt apparmor=unconfined --security-opt "
               "systempaths=unconfined`, or Podman's with `--security-opt 'unmask=/proc/*'`";
    if (facts->lacks_mount_api)
        return "codecell needs Linux 5.12 or later. Upgrade the kernel";
    if (facts->userns_switched_off)
        return "User namespaces are switched off. Run `sudo sysctl -w "
               "user.max_user_namespaces=15000`, and on Debian also `sudo sysctl -w "
               "kernel.unprivileged_userns_clone=1`";
    if (facts->proc_is_masked)
        return "Parts of /proc are masked, as in a container, so the kernel will not mount "
               "another. Start the container with `--security-opt systempaths=unconfined` "
               "(Podman: `--security-opt 'unmask=/proc/*'`; Kubernetes: `procMount: Unmasked`)";
    if (facts->userns_under_apparmor)
        return "AppArmor, as on Ubuntu 24.04, keeps user namespaces from programs without a "
               "profile. Give bubblewrap one: `codecell doctor --apparmor | sudo tee "
               "/etc/apparmor.d/codecell-bwrap && sudo apparmor_parser -r "
               "/etc/apparmor.d/codecell-bwrap`";
    return NULL;
}
