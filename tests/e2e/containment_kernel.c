/* System calls, privileges and descriptors. Every system call here has arguments that the kernel
 * would refuse, so the only difference that the filter makes is which error comes back. */
#include "canaries.h"

#include "sandbox/identity.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <linux/sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

TestSuite(containment_kernel, .timeout = 120);

#define SOME_USER 54321

static struct client *serve_system_calls(void)
{
    struct client *client = serve();

    expect_stdout(py(client,
                     "import ctypes\n"
                     "libc = ctypes.CDLL(None, use_errno=True)\n"
                     "def error_of(*words):\n"
                     "    failed = libc.syscall(*map(ctypes.c_long, words)) < 0\n"
                     "    return ctypes.get_errno() if failed else 0",
                     IN_SESSION),
                  "");
    return client;
}

/* A call that this architecture lacks is passed over. */
static void expect_error(struct client *client, int error, const char *name, long a, long b, long c,
                         long d)
{
    int number = seccomp_syscall_resolve_name(name);

    /* libseccomp knows that one only from 2.5.5, and before then leaves it off the list. */
    cr_assert(number != __NR_SCMP_ERROR || streq(name, "fchmodat2"), "no call is named %s", name);
    if (number < 0)
        return;

    const char *call = fmt("error_of(%d, %ld, %ld, %ld, %ld, -1, -1)", number, a, b, c, d);
    cr_expect_str_eq(field_text(py(client, call, IN_SESSION), "result"), fmt("%d", error), "%s: %s",
                     name, call);
}

Test(containment_kernel, calls_off_the_list_do_not_exist)
{
    static const char *const names[] = {
        "clone3",   "openat2",     "io_uring_setup", "io_uring_enter", "io_uring_register",
        "add_key",  "request_key", "keyctl",         "pidfd_getfd",    "process_vm_writev",
        "vmsplice",
    };
    static const char *const privileged[] = {
        "mount",       "umount2",           "pivot_root",  "chroot",
        "fsopen",      "open_tree",         "move_mount",  "mount_setattr",
        "setns",       "open_by_handle_at", "bpf",         "perf_event_open",
        "userfaultfd", "settimeofday",      "sethostname", "swapon",
    };
    struct client *client = serve_system_calls();

    ARRAY_FOREACH(name, names)
        expect_error(client, ENOSYS, *name, -1, -1, -1, -1);
    ARRAY_FOREACH(name, privileged)
        expect_error(client, EPERM, *name, -1, -1, -1, -1);
    expect_error(client, EBADF, "close", -1, 0, 0, 0);
}

Test(containment_kernel, no_namespace_can_be_made)
{
    static const long flags[] = {
        CLONE_NEWCGROUP, CLONE_NEWIPC,  CLONE_NEWNET, CLONE_NEWNS,
        CLONE_NEWPID,    CLONE_NEWUSER, CLONE_NEWUTS,
    };
    struct client *client = serve_system_calls();

    ARRAY_FOREACH(flag, flags) {
        expect_error(client, EPERM, "unshare", *flag | CLONE_VFORK, 0, 0, 0);
        expect_error(client, EPERM, "clone", *flag | CLONE_SIGHAND, 0, 0, 0);
    }
    expect_error(client, EPERM, "unshare", CLONE_NEWTIME | CLONE_VFORK, 0, 0, 0);
    if (!test_runtime()) /* gVisor passes over flags that it does not know */
        expect_error(client, EINVAL, "unshare", CLONE_VFORK, 0, 0, 0);
}

Test(containment_kernel, only_ordinary_sockets_can_be_made)
{
    static const long families[] = { AF_VSOCK, AF_ALG, AF_KEY, AF_BLUETOOTH };
    struct client *client = serve_system_calls();

    ARRAY_FOREACH(family, families)
        expect_error(client, ENOSYS, "socket", *family, -1, 0, 0);
    expect_error(client, ENOSYS, "socket", AF_NETLINK, -1, NETLINK_NETFILTER, 0);
    expect_error(client, EPERM, "socket", AF_PACKET, -1, 0, 0);
    expect_error(client, EINVAL, "socket", AF_UNIX, -1, 0, 0);
}

Test(containment_kernel, nothing_can_be_typed_into_a_terminal)
{
    struct client *client = serve_system_calls();

    expect_error(client, EPERM, "ioctl", -1, TIOCSTI, 0, 0);
    expect_error(client, EPERM, "ioctl", -1, TIOCSTI | 1L << 32, 0, 0);
    expect_error(client, EPERM, "ioctl", -1, TIOCLINUX, 0, 0);
    expect_error(client, EBADF, "ioctl", -1, FIONREAD, 0, 0);
}

Test(containment_kernel, no_file_can_be_made_setuid_or_setgid)
{
    static const long modes[] = { S_ISUID | 0755, S_ISGID | 0755 };
    struct client *client = serve_system_calls();

    ARRAY_FOREACH(mode, modes) {
        expect_error(client, EPERM, "chmod", 0, *mode, 0, 0);
        expect_error(client, EPERM, "fchmod", -1, *mode, 0, 0);
        expect_error(client, EPERM, "fchmodat", -1, 0, *mode, 0);
        expect_error(client, EPERM, "fchmodat2", -1, 0, *mode, 0);
        expect_error(client, EPERM, "creat", 0, *mode, 0, 0);
        expect_error(client, EPERM, "mknod", 0, S_IFREG | *mode, 0, 0);
        expect_error(client, EPERM, "mknodat", -1, 0, S_IFREG | *mode, 0);
        expect_error(client, EPERM, "open", 0, O_CREAT, *mode, 0);
        expect_error(client, EPERM, "openat", -1, 0, O_CREAT, *mode);
        expect_error(client, EPERM, "openat", -1, 0, O_TMPFILE | O_WRONLY, *mode);
    }
    expect_error(client, EBADF, "fchmod", -1, 0755, 0, 0);
}

Test(containment_kernel, only_a_directory_can_keep_its_setgid_bit)
{
    skip_if_nested("its filter refuses the bit everywhere");
    in_project("chmod g+s .");

    struct client *client = serve();
    expect_stdout(
        sh(client,
           "mkdir d && chmod 750 d && cp -a d e && cd d && chmod g+w ../e && stat -c %a . ../e"),
        "2750\n2770\n");
    expect_stdout(py(client,
                     "import os\n"
                     "open('f', 'w').close(); os.symlink('f', 'link'); fd = os.open('f', 0)\n"
                     "for target in 'f', 'link', fd, f'/proc/self/fd/{fd}', 'd':\n"
                     "    try: os.chmod(target, 0o6755 if target == 'd' else 0o2755)\n"
                     "    except PermissionError: print(end='no ')\n"
                     "os.chmod(os.open('d', 0), 0o2700)"),
                  "no no no no no ");
    in_project("[ ! -g f ] && [ $(stat -c %%a d) = 2700 ]");
}

/* Not the bounding set: a bubblewrap built with old headers leaves the newest capabilities in it,
 * and no_new_privs makes it moot. gVisor has no line for that. */
Test(containment_kernel, no_process_has_a_capability_or_can_gain_one)
{
    expect_stdout(sh(serve(), "grep -hE '^(Cap(Inh|Prm|Eff|Amb)|NoNewPrivs|Seccomp):' \\\n"
                              "    /proc/{1,self}/status | sed 's/^Cap.../Cap/' | sort -u"),
                  fmt("Cap:\t0000000000000000\n%sSeccomp:\t2\n",
                      streq(test_runtime() ?: "", "gvisor") ? "" : "NoNewPrivs:\t1\n"));
}

Test(containment_kernel, the_servers_descriptors_are_not_inherited)
{
    /* Above those that the server passes to bubblewrap, which would overwrite it. */
    put_canary(in_home("canary"));
    wrap_servers("exec bash -c 'exec \"$@\" 99<~/canary' bash \"$@\"");

    struct client *client = serve();
    const struct reply *reply = sh(client, "readlink /proc/[0-9]*/fd/*; true");
    expect_field_has(reply, "stdout", "pipe:");
    expect_field_lacks(reply, "stdout", scratch_dir());
    expect_field_lacks(reply, "stdout", "canary");
    /* The listing's own, and the driver's two. */
    expect_stdout(py(client, "import os; print(*sorted(map(int, os.listdir('/proc/self/fd'))))"),
                  "0 1 2 3 254 255\n");
}

Test(containment_kernel, the_guest_is_out_of_reach)
{
    skip_if_nested("it lets code kill process 1");

    static const char *const refused[] = {
        "open('/proc/1/mem', 'rb')",
        "open('/proc/1/environ').read()",
        "import os; os.readlink('/proc/1/fd/0')",
    };
    struct client *client = serve();

    ARRAY_FOREACH(code, refused)
        expect_fields(py(client, *code, IN_SESSION), "{'error': {'type': 'PermissionError'}}");
    expect_stdout(sh(client, "for s in HUP INT TERM STOP KILL; do kill -$s 1; done", IN_SESSION),
                  "");
    expect_fields(py(client, "os.getppid()", IN_SESSION), "{'result': '1', 'state_lost': null}");
}

static void require_root(void)
{
    if (!identity_is_real_root())
        cr_skip_test("this is about a server that root starts");
}

Test(containment_kernel, root_is_not_passed_on)
{
    require_root();

    struct client *client = serve();
    expect_both_languages_work(client, IN_SESSION);

    /* The host knows gVisor's processes as "exe", and the server's helpers too. */
    struct process_list inside;
    cr_assert(eventually((inside = descendants(descendants(server_pid(client), "bwrap").pids[0],
                                               test_runtime() ? "exe" : "python"))
                             .count > 0));
    for (size_t i = 0; i < inside.count; i++) {
        const char *status = get_file(fmt("/proc/%d/status", inside.pids[i])) ?: "";

        cr_expect(!strstr(status, "\nUid:\t0") && !strstr(status, "\nGid:\t0") &&
                      !strstr(status, "\nGroups:\t0"),
                  "%s", status);
    }
}

static void expect_files_belong_to(uid_t uid, gid_t gid)
{
    struct stat st;

    cr_assert(chown(in_workspace(""), uid, gid) == 0 && chmod(in_workspace(""), 0777) == 0);
    expect_stdout(sh(serve(), "touch file"), "");
    cr_assert_eq(stat(in_workspace("file"), &st), 0);
    cr_expect(st.st_uid == uid && st.st_gid == gid, "it belongs to %u:%u", st.st_uid, st.st_gid);
}

Test(containment_kernel, new_files_belong_to_the_user)
{
    expect_files_belong_to(geteuid(), getegid());
}

Test(containment_kernel, under_root_new_files_belong_to_the_workspaces_owner)
{
    require_root();
    expect_files_belong_to(SOME_USER, SOME_USER);
}
