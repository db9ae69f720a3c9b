#include "sandbox/diagnosis.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/path.h"
#include "sandbox/mount_api.h"

#define MAX_PROFILES 10000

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

unsigned count_bwrap_profiles(const char *dir)
{
    cleanup_strv struct strv names = { 0 };
    unsigned count = 0;

    dir_list(AT_FDCWD, dir, MAX_PROFILES, &names);
    STRV_FOREACH(name, &names) {
        cleanup_free char *path = path_join(dir, name);
        cleanup_buf struct buf text = { 0 };
        cleanup_strv struct strv lines = { 0 };
        bool attaches = false;

        read_file(AT_FDCWD, path, MIB, &text);
        strv_split(&lines, buf_str(&text), "\n");
        STRV_FOREACH(line, &lines)
            attaches |=
                (after_prefix(line, "profile ") || *line == '/') && strstr(line, "bin/bwrap ");
        count += attaches;
    }
    return count;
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
        .bwrap_profiles = count_bwrap_profiles(APPARMOR_DIR),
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
    if (facts->userns_under_apparmor && facts->bwrap_profiles > 1)
        return "AppArmor has several profiles for bubblewrap, and then applies none. Find them "
               "with `grep -l bin/bwrap " APPARMOR_DIR "/*`, keep the system's own "
               "(bwrap-userns-restrict), and remove each other with `sudo apparmor_parser -R FILE "
               "&& sudo rm FILE`";
    if (facts->userns_under_apparmor && facts->bwrap_profiles == 1)
        return "AppArmor has a profile for bubblewrap, which may not be loaded. Run `sudo "
               "systemctl reload apparmor`. Do not add another: with two, it applies neither";
    if (facts->userns_under_apparmor)
        return "AppArmor, as on Ubuntu 24.04, keeps user namespaces from programs without a "
               "profile. Give bubblewrap one: `codecell doctor --apparmor | sudo tee " APPARMOR_DIR
               "/bwrap && sudo apparmor_parser -r " APPARMOR_DIR "/bwrap`";
    return NULL;
}
