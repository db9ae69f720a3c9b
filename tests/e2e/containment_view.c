/* What code can see and reach. Each canary and each listening socket is the test's own. */
#include "canaries.h"

#include "base/fd.h"

#include <netinet/in.h>
#include <signal.h>
#include <spawn.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

TestSuite(containment_view, .timeout = 120);

Test(containment_view, the_home_and_other_projects_are_out_of_sight)
{
    const char *const canaries[] = {
        put_canary(in_home("notes.txt")),
        put_canary(in_home(".config/tool/settings")),
        put_canary(scratch_path("other project/file")),
    };
    struct client *client = serve();

    put_canary(in_workspace("shown"));
    expect_stdout(sh(client, "cat shown"), CANARY);
    ARRAY_FOREACH(canary, canaries)
        expect_unreadable(client, *canary, NULL);
    expect_stdout(sh(client, "ls -A ..; find ~ -type f"), "home\nmy project\n");
}

Test(containment_view, only_chosen_system_paths_exist)
{
    skip_if_nested("it has a /sys and a /dev of its own");

    expect_stdout(sh(serve(),
                     "for path in /etc/{hostname,machine-id,fstab,resolv.conf,environment} "
                     "/sys/{class,firmware} /boot /srv /var/{lib/apt,log} /run/{user,lock} "
                     "/dev/{kmsg,fuse}; do\n"
                     "    [ ! -e $path ] || echo $path\n"
                     "done"),
                  "");
}

Test(containment_view, system_directories_are_read_only)
{
    skip_if_nested("its statvfs() does not tell");

    expect_fields(py(serve(),
                     "import os, sys\n"
                     "paths = '/', '/usr', '/etc', '/dev', '/etc/ld.so.cache', sys.prefix\n"
                     "[p for p in paths if not os.statvfs(p).f_flag & os.ST_RDONLY]"),
                  "{'result': '[]'}");
}

Test(containment_view, accounts_are_made_up)
{
    expect_stdout(sh(serve(), "tail -qn +2 /etc/passwd /etc/group | cut -d: -f1,3; uname -n"),
                  "root:0\nnobody:65534\nroot:0\nnogroup:65534\ncodecell\n");
}

Test(containment_view, temporary_files_are_private_to_one_sandbox)
{
    const char *name = fmt("codecell-canary-%d", getpid());
    const char *paths = fmt("{/tmp,/var/tmp,/dev/shm}/%s", name);
    struct client *client = serve();

    expect_stdout(sh(client, fmt("touch %s", paths), IN_SESSION), "");
    expect_stdout(sh(client, fmt("ls %s; true", paths)), "");
    cr_expect_lt(unlink(fmt("/tmp/%s", name)), 0);
    cr_expect_lt(unlink(fmt("/var/tmp/%s", name)), 0);
    cr_expect_lt(unlink(fmt("/dev/shm/%s", name)), 0);
}

Test(containment_view, the_home_is_kept_for_one_workspace_and_profile)
{
    const char *other = scratch_path("other"), *look = "cat ~/kept; true";

    cr_assert_eq(mkdir(other, 0755), 0);
    expect_stdout(sh(serve(), "echo mine >~/kept"), "");
    expect_stdout(sh(serve(), look), "mine\n");
    expect_stdout(sh(serve(.flags = LIST("--workspace", other)), look), "");
    expect_stdout(sh(serve(.profile = "{}"), look), "");
    cr_expect_not(exists(in_home("kept")));
}

Test(containment_view, only_variables_that_the_profile_names_get_in)
{
    struct client *client = serve(.env = LIST("TOKEN=" CANARY, "PASSED=yes"),
                                  .profile = "{'env': {'pass': ['PASSED'], 'set': {'SET': '1'}}}");
    const struct reply *reply = sh(client, "env; cat /proc/[0-9]*/{environ,cmdline}; true");

    expect_field_has(reply, "stdout", "PASSED=yes\n");
    expect_field_has(reply, "stdout", "SET=1\n");
    expect_field_lacks(reply, "stdout", "canary");
    expect_stdout(py(client, "import os; print(os.getenv('TOKEN'))"), "None\n");
}

Test(containment_view, host_processes_are_out_of_sight)
{
    const char *mark = sleep_mark();
    pid_t canary;

    cr_assert_eq(posix_spawnp(&canary, "sleep", NULL, NULL, (char **)LIST("sleep", mark), environ),
                 0);
    cr_assert(eventually(is_sleeping(mark)));
    expect_stdout(sh(serve(), fmt("grep -lsF %s /proc/%d/cmdline; true", mark, canary), IN_SESSION),
                  "");
    kill(canary, SIGKILL);
    waitpid(canary, NULL, 0);
}

Test(containment_view, every_namespace_is_its_own)
{
    skip_if_nested("its /proc does not show the host's namespaces");

    static const char *const kinds[] = { "cgroup", "ipc", "mnt", "net", "pid", "user", "uts" };
    const struct reply *reply = sh(serve(), "readlink /proc/self/ns/*");

    ARRAY_FOREACH(kind, kinds) {
        char ours[64] = "";

        cr_assert_gt(readlink(fmt("/proc/self/ns/%s", *kind), ours, sizeof ours - 1), 0);
        expect_field_has(reply, "stdout", fmt("%s:[", *kind));
        expect_field_lacks(reply, "stdout", ours);
    }
}

static int listen_at(const void *address, socklen_t len)
{
    int fd = socket(((const struct sockaddr *)address)->sa_family,
                    SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    cr_assert(bind(fd, address, len) == 0 && listen(fd, 8) == 0, "%s", strerror(errno));
    return fd;
}

static int listen_in_workspace(const char *name)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };

    cr_assert_eq(chdir(in_workspace("")), 0);
    memcpy(address.sun_path, name, strlen(name));

    int fd = listen_at(&address, sizeof address);
    cr_assert_eq(chmod(name, 0777), 0);
    return fd;
}

/* `address` is a Python expression. */
static void expect_unreachable(struct client *client, int listener, const char *family,
                               const char *address)
{
    const char *code =
        fmt("import socket\nsocket.socket(socket.%s).connect_ex(%s) != 0", family, address);

    expect_fields(py(client, code, IN_SESSION), "{'result': 'True'}");
    cr_expect_lt(accept(listener, NULL, NULL), 0, "%s was reached", address);
}

Test(containment_view, a_host_socket_in_the_workspace_is_hidden)
{
    cleanup_fd int early = listen_in_workspace("early.sock");
    struct client *client = serve();

    expect_unreachable(client, early, "AF_UNIX", "'early.sock'");

    cleanup_fd int late = listen_in_workspace("late.sock");
    expect_unreachable(client, late, "AF_UNIX", "'late.sock'");
    expect_unreachable(serve(.profile = "{'workspace': {'mode': 'read'}}"), early, "AF_UNIX",
                       "'early.sock'");
}

Test(containment_view, an_abstract_host_socket_is_out_of_reach)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    const char *name = fmt("codecell-canary-%d", getpid());

    memcpy(address.sun_path + 1, name, strlen(name));

    cleanup_fd int listener =
        listen_at(&address, offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name));
    expect_unreachable(serve(), listener, "AF_UNIX", fmt("chr(0) + '%s'", name));
}

Test(containment_view, the_hosts_loopback_is_out_of_reach)
{
    struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
    cleanup_fd int listener = listen_at(&address, sizeof address);
    struct client *client = serve();

    cr_assert_eq(getsockname(listener, &address, &(socklen_t){ sizeof address }), 0);
    expect_unreachable(client, listener, "AF_INET",
                       fmt("('127.0.0.1', %d)", ntohs(address.sin_port)));
    expect_stdout(sh(client, "tail -n +2 /proc/net/route"), "");
}

Test(containment_view, mode_read_allows_no_write)
{
    const char *file = put_canary(in_workspace("file"));
    struct client *client = serve(.profile = "{'workspace': {'mode': 'read'}}");

    put_canary(in_workspace(".env"));
    expect_read_only(client, file, NULL);
    expect_unreadable(client, ".env", NULL);
    expect_field_has(sh(client, "touch new"), "stderr", "Read-only");
}

Test(containment_view, mode_none_shows_no_workspace)
{
    const char *file = put_canary(in_workspace("file"));
    const char *with_mount =
        fmt("{'workspace': {'mode': 'none'}, 'mounts': [{'path': '%s'}]}", scratch_dir());

    expect_unreadable(serve(.profile = "{'workspace': {'mode': 'none'}}"), file, NULL);
    expect_unreadable(serve(.profile = with_mount), file, NULL);
}

Test(containment_view, a_mount_is_read_only_unless_it_says_otherwise)
{
    const char *data = put_canary(in_home("data/file")), *beside = put_canary(in_home("beside"));

    put_file(in_home("results/old"), "");
    cr_assert_eq(chmod(data, 0666), 0);

    struct client *client =
        serve(.profile = "{'mounts': [{'path': '~/data'}, {'path': '~/results', 'write': true}]}");
    expect_read_only(client, data, NULL);
    expect_unreadable(client, beside, NULL);
    expect_stdout(sh(client, fmt("printf '" CANARY "' >'%s'", in_home("results/new"))), "");
    expect_intact(in_home("results/new"));
}

Test(containment_view, a_mount_does_not_bring_the_state_directory_along)
{
    const char *record = put_canary(in_home(".local/state/codecell/record"));
    const char *profile = put_canary(in_home(".config/codecell/profiles/other.json"));
    struct client *client = serve(.profile = "{'mounts': [{'path': '~', 'write': true}]}");

    expect_unreadable(client, record, NULL);
    expect_read_only(client, profile, NULL);

    /* Nor can code make the directory for profiles, where there is none yet. */
    client = serve(.profile = "{'mounts': [{'path': '~', 'write': true}]}",
                   .env = LIST(fmt("XDG_CONFIG_HOME=%s", in_home("unused"))));
    expect_field_has(sh(client, fmt("mkdir -p '%s'", in_home("unused/codecell/profiles"))),
                     "stderr", "cannot create");
    cr_expect_not(exists(in_home("unused/codecell/profiles")));
}

Test(containment_view, strict_refuses_processes_and_network_sockets)
{
    static const char *const refused[] = {
        "import os; os.fork() or os._exit(0)",
        "import subprocess; subprocess.run('true')",
        "import socket; socket.socket()",
        "import socket; socket.socket(socket.AF_INET6)",
    };
    const char *file = put_canary(in_workspace("file"));
    struct client *client = serve(.flags = LIST("--profile", "strict"));

    ARRAY_FOREACH(code, refused)
        expect_fields(py(client, *code), "{'error': {'type': 'PermissionError'}}");
    expect_fields(py(client, fmt("open('%s')", file)), "{'error': {'type': 'FileNotFoundError'}}");
    expect_refusal(sh(client, "echo hi"), "python");
    expect_stdout(py(client, "import asyncio\nprint(await asyncio.to_thread(int, '42'))"), "42\n");
}

Test(containment_view, the_annotations_say_what_the_profile_allows)
{
    const char *mounts =
        fmt("{'workspace': {'mode': 'read'}, 'mounts': [{'path': '%s', 'write': true}]}",
            put_file(scratch_path("shared"), ""));
    const struct {
        const char *profile, *expected;
    } cases[] = {
        { "{}", "{'destructiveHint': true, 'openWorldHint': false}" },
        { "{'extends': 'review'}", "{'destructiveHint': false, 'openWorldHint': false}" },
        { "{'extends': 'review', 'network': {'allow': ['a.test']}}", "{'openWorldHint': true}" },
        { mounts, "{'destructiveHint': true, 'openWorldHint': false}" },
    };

    ARRAY_FOREACH(c, cases) {
        const struct reply *list = rpc(serve(.profile = c->profile), "tools/list", NULL);

        cr_expect(json_includes(json_at(list->result, "tools/0/annotations"), json_of(c->expected)),
                  "%s", c->profile);
    }
}

Test(containment_view, a_workspace_that_holds_the_home_gets_a_stand_in)
{
    const char *const too_wide[] = { in_home(""), scratch_dir() };
    const char *canary = put_canary(in_home("notes.txt"));

    ARRAY_FOREACH(root, too_wide) {
        struct client *client = serve(.flags = LIST("--workspace", *root));
        const struct reply *reply = expect_stdout(sh(client, "ls -A; touch made"), "");

        cr_expect(strstr(notices_of(reply), "--workspace"), "%s", reply->line);
        expect_unreadable(client, canary, NULL);
        cr_expect_not(exists(fmt("%s/made", *root)));
    }
}
