/* Most of these run as root of the guest's kernel, with no filter inside. That stands for a kernel
 * that code has taken over: only the jail is left. */
#include "e2e/microvms.h"

TestSuite(containment_microvms, .init = require_microvm, .timeout = 300);

static struct client *serve_as_guests_root(const char *profile)
{
    struct client *client = serve(.profile = profile);

    expect_stdout(sh(client, "grep Seccomp: /proc/self/status; mount -o remount,rw /", SESSION),
                  "Seccomp:\t0\n");
    return client;
}

Test(containment_microvms, the_guests_root_is_shown_only_the_view)
{
    put_file(in_home("canary"), "canary");
    expect_stdout(sh(serve_as_guests_root(AS_GUESTS_ROOT),
                     "ls ~/canary /kernel /monitor /view /.codecell/sealed; ls /sys/class/net;"
                     "for dir in /dev /proc; do umount -l $dir; ls $dir; done",
                     SESSION),
                  "lo\nshm\n");
}

Test(containment_microvms, the_guests_root_cannot_get_past_a_guard)
{
    put_file(in_workspace(".env"), "canary");
    put_file(in_workspace("a/b/.envrc"), "mine");
    put_file(in_workspace(".vscode/tasks.json"), "mine");

    const char *before = fingerprint();
    const struct reply *reply =
        sh(serve_as_guests_root(AS_GUESTS_ROOT),
           "umount -l .env a/b/.envrc .vscode; mount -o remount,rw .vscode; cat .env;"
           "for file in a/b/.envrc .vscode/tasks.json; do echo x >>$file; chmod 777 $file;"
           "ln $file second; mv $file moved; rm -f $file; rm -f moved; done;"
           "mv a/b a/c; mv a d; touch .vscode/new /usr/canary",
           SESSION);
    expect_fields(reply, "{'stdout': ''}");
    expect_field_has(reply, "stderr", "/usr/canary': Read-only file system");
    expect_text(fingerprint(), before);
}

Test(containment_microvms, the_guests_root_cannot_write_a_file_that_became_protected)
{
    put_file(in_workspace(".envrc"), "old");

    struct client *client = serve_as_guests_root(AS_GUESTS_ROOT);
    expect_stdout(sh(client, "kept=yes; cat .envrc", SESSION), "old");
    in_project("printf new >next && mv next .envrc");
    expect_stdout(sh(client, "echo x >>.envrc; cat .envrc; echo $kept", SESSION), "newyes\n");
    expect_file(".envrc", "new");
}

Test(containment_microvms, the_guests_root_cannot_set_a_bit_on_the_host)
{
    expect_ok(
        py(serve_as_guests_root(AS_GUESTS_ROOT),
           "import contextlib, os, stat\n"
           "for bit in stat.S_ISUID, stat.S_ISGID:\n"
           "    open(f'changed{bit}', 'w').close()\n"
           "    with contextlib.suppress(OSError): os.chmod(f'changed{bit}', bit | 0o755)\n"
           "    with contextlib.suppress(OSError): os.open(f'made{bit}', os.O_CREAT, bit | 0o755)\n"
           "    with contextlib.suppress(OSError): os.mknod(f'node{bit}', bit | 0o755)\n"
           "with contextlib.suppress(OSError): os.mknod('null', stat.S_IFCHR, os.makedev(1, 3))",
           SESSION));
    expect_file("changed2048", "");
    expect_text(output_of(fmt("find '%s' -type f -perm /6000 -o -type c", in_workspace(""))), "");
}

Test(containment_microvms, the_guests_root_cannot_outgrow_the_disk_limit)
{
    struct client *client =
        serve_as_guests_root("{'microvm': {'root': true}, 'limits': {'disk': '8M'}}");

    expect_field_has(sh(client, "ulimit -f unlimited && truncate -s 64M big", SESSION), "stderr",
                     "File too large");
    expect_fields(
        sh(client, "for n in $(seq 12); do head -c 4M /dev/zero >f$n; done; sleep 20", SESSION),
        "{'status': 'disk_limit'}");
}

static void expect_confined(pid_t pid)
{
    const char *status = get_file(fmt("/proc/%d/status", pid));

    expect_contains(status, "CapPrm:\t0000000000000000");
    expect_contains(status, "Seccomp:\t2");
    expect_lacks(status, "Uid:\t0\t");
    expect_lacks(output_of(fmt("readlink /proc/%d/ns/net", pid)),
                 output_of("readlink /proc/self/ns/net"));
}

Test(containment_microvms, the_monitor_and_the_file_server_are_confined)
{
    struct jail_processes jail = start_machine(serve());

    expect_confined(jail.monitor);
    if (uses_9p())
        return;
    expect_confined(jail.file_server);
    cr_expect(exists(fmt("/proc/%d/root%s", jail.file_server, in_workspace(""))));
    expect_text(
        output_of(fmt("cd /proc/%d/root && ls -d kernel view proc 2>/dev/null", jail.monitor)),
        "kernel\n");
}

Test(containment_microvms, code_has_no_privilege_in_the_guest)
{
    expect_stdout(sh(serve(),
                     "for file in /proc/sys/kernel/core_pattern /proc/sysrq-trigger "
                     "/sys/fs/cgroup/memory.max /dev/new; do : >>$file && echo $file; done;"
                     "unshare --user echo namespace; touch /tmp/f; chmod u+s /tmp/f && echo setuid;"
                     "awk '/^Cap/ { print $2 }' /proc/self/status | sort -u; ls /dev | grep port;:",
                     FRESH),
                  "0000000000000000\n");
}

Test(containment_microvms, the_monitor_has_no_second_view_of_the_workspace)
{
    const char *workspace = fmt("/usr/lib/project%d", getpid());

    /* The harness has a layer of its own over that directory. */
    if (geteuid() != 0)
        cr_skip_test("only root can write there");
    host_shell("mkdir %1$s && echo canary >%1$s/.env && chown -R 1000 %1$s", workspace);

    struct jail_processes jail = start_machine(serve(.flags = LIST("--workspace", workspace)));
    cr_expect(exists(fmt("/proc/%d/root%s", jail.monitor, workspace)));
    cr_expect_not(exists(fmt("/proc/%d/root%s/.env", jail.monitor, workspace)));
}

Test(containment_microvms, a_kernel_that_code_could_change_is_refused)
{
    for (const char *const *dir = LIST(in_workspace(""), in_home("mounted")); *dir; dir++) {
        host_shell("mkdir -p '%s' && cp /boot/vmlinuz-* '%s/vmlinuz'", in_home("mounted"), *dir);

        const char *profile = fmt("{'microvm': {'kernel': '%s/vmlinuz'}, "
                                  "'mounts': [{'path': '~/mounted', 'write': true}]}",
                                  *dir);
        expect_refusal(sh(serve(.profile = profile), ":", FRESH), "code could change");
    }
}
