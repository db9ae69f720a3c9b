#include "e2e/microvms.h"

TestSuite(microvms, .init = require_microvm, .timeout = 300);

Test(microvms, code_has_a_kernel_of_its_own_and_the_usual_view)
{
    struct client *client = serve(.profile = "{'limits': {'memory': '300M', 'cpus': 1}}");
    const char *release = output_of("cd /boot; ls vmlinuz-* | cut -c 9-");

    expect_stdout(sh(client, "uname -r", SESSION), release);
    expect_stdout(
        sh(client, "id -un; hostname; nproc; pwd; umask", SESSION),
        fmt("%scodecell\n1\n%s\n%s", output_of("id -un"), in_workspace(""), output_of("umask")));
    expect_fields(
        py(client,
           "import os, socket, tempfile, time\n"
           "socket.socket(socket.AF_UNIX).bind('/tmp/socket')\n"
           "tempfile.TemporaryFile().truncate(1); os.openpty(); open('made', 'w').close()\n"
           "size = os.sysconf('SC_PHYS_PAGES') * 4096 >> 20\n"
           "300 < size < 450, abs(os.stat('made').st_mtime - time.time()) < 5",
           SESSION),
        "{'result': '(True, True)', 'files': [{'path': 'made', 'change': 'created'}]}");
}

Test(microvms, the_hosts_edits_show_at_the_next_call)
{
    struct client *client = serve();
    const char *look = "cat edited replaced d/moved; cat removed created 2>/dev/null; :";

    in_project("mkdir d; for f in edited replaced removed d/moved; do printf 1 >$f; done");
    expect_stdout(
        sh(client, fmt("exec 7<edited 8<replaced 9<removed; sleep 100 & %s", look), SESSION),
        "1111");
    in_project("printf 2 >edited; printf 3 >new; mv new replaced; rm removed; printf 5 >created;"
               "mv d old; mkdir d; printf 4 >d/moved");
    expect_stdout(sh(client, look, SESSION), "2345");
}

Test(microvms, what_is_written_through_a_mapping_is_there_when_the_run_ends)
{
    put_file(in_workspace("data"), "old");
    expect_ok(
        py(serve(),
           "import mmap; f = open('data', 'r+b'); m = mmap.mmap(f.fileno(), 0); m[:] = b'new'",
           SESSION));
    expect_file("data", "new");
}

Test(microvms, the_guest_comes_before_code)
{
    expect_stdout(sh(serve(), "cut -d ' ' -f 19 /proc/1/stat /proc/self/stat", FRESH), "-20\n5\n");
}

Test(microvms, a_spare_is_not_blamed_for_the_users_new_file)
{
    struct client *client = serve(.profile = "{'env': {'set': {'A': 'b'}}}");

    expect_ok(py(client, "1", FRESH));
    sleep(15); /* for the next spare to start Python, if it is going to */
    put_file(in_workspace(".envrc"), "mine");
    expect_stdout(sh(client, "cat .envrc", FRESH), "mine");
}

Test(microvms, stop_ends_the_machines_even_of_a_suspended_server)
{
    struct client *client = serve();
    struct jail_processes jail = start_machine(client);

    kill(server_pid(client), SIGSTOP);
    cr_expect_eq(cli("stop").status, 0);
    cr_expect(eventually(!is_alive(jail.monitor) && !is_alive(jail.file_server)));
    kill(server_pid(client), SIGCONT);
}

Test(microvms, a_directory_passes_on_its_group)
{
    in_project("mkdir -m 2775 shared");
    expect_stdout(
        sh(serve(), "umask 2; mkdir shared/d; chmod 2750 shared/d; stat -c %a shared/d", FRESH),
        "2750\n");
}

Test(microvms, an_installer_is_told_what_is_read_only)
{
    host_shell("mkdir '%s'", in_home("lent"));
    expect_stdout(sh(serve(.profile = "{'mounts': [{'path': '~/lent'}]}"),
                     "[[ -d ~/lent && ! -w ~/lent && -w . && -w ~ ]] && echo so", FRESH),
                  "so\n");
}

Test(microvms, git_commits)
{
    in_project("git init -q && git config user.name t && git config user.email t@example.org");
    expect_ok(sh(serve(), "echo >file; git add file && git commit -qm first", FRESH));
    expect_text(output_of(fmt("git -C '%s' log --format=%%s", in_workspace(""))), "first\n");
}

Test(microvms, the_limits_hold_and_the_session_goes_on)
{
    struct client *client =
        serve(.profile = "{'limits': {'memory': '200M', 'processes': 32, 'disk': '16M'}}");

    expect_ok(sh(client, "kept=yes", SESSION));
    expect_fields(py(client, "import time; b = b'm' * (900 << 20); time.sleep(20)", SESSION),
                  "{'status': 'memory_limit'}");
    expect_fields(sh(client, "sh -c 'for _ in $(seq 100); do sleep 20 & done; sleep 20'", SESSION),
                  "{'status': 'process_limit'}");
    for (const char *const *dir = LIST(".", "/tmp"); *dir; dir++) {
        expect_fields(
            sh(client,
               fmt("for n in $(seq 12); do head -c 4M /dev/zero >%s/f$n; done; sleep 20", *dir),
               SESSION),
            "{'status': 'disk_limit'}");
        expect_stdout(sh(client, fmt("rm -f %s/f*; echo $kept", *dir), SESSION), "yes\n");
    }
}

/* Only the file server counts, since a kernel is never idle for long. */
Test(microvms, the_users_new_protected_file_is_not_taken_for_a_sleeping_sessions)
{
    if (uses_9p())
        cr_skip_test("the monitor is the file server");

    struct client *client = serve();
    expect_both_languages_work(client, SESSION);
    for (int i = 0; i < 3; i++) {
        sleep(2);
        put_file(in_workspace(fmt("d%d/.envrc", i)), "mine");
    }
    expect_stdout(sh(client, "cat d?/.envrc", SESSION), "mineminemine");
}

/* The call is answered once, nothing is left of the machine, and the next call works. */
static void expect_machine_lost(struct client *client, int call, pid_t monitor, const char *cause)
{
    const struct reply *reply = await_reply(client, call);

    expect_fields(reply, "{'status': 'error', 'state_lost': true}");
    expect_notice(reply, cause);
    expect_stdout(sh(client, "echo \"[$kept]\"; cat half", SESSION), "[]\nhalf\n");
    cr_expect_null(take_message(client, fmt("{'id': %d}", call)));
    cr_expect_not(is_alive(monitor));
}

Test(microvms, a_panic_answers_the_call)
{
    struct client *client = serve(.profile = AS_GUESTS_ROOT);
    pid_t monitor = start_machine(client).monitor;

    expect_machine_lost(client,
                        start_sh(client, "echo half >half; echo c >/proc/sysrq-trigger", SESSION),
                        monitor, "Kernel panic");
}

static void interfere(bool with_monitor, int signal, const char *cause)
{
    struct client *client = serve();
    struct jail_processes jail = start_machine(client);

    int call = start_sh(client, "echo half >half; echo >written; sleep 100", SESSION);
    cr_assert(eventually(exists(in_workspace("written"))));
    kill(with_monitor ? jail.monitor : jail.file_server, signal);
    expect_machine_lost(client, call, jail.monitor, cause);
}

Test(microvms, a_hang_answers_the_call)
{
    interfere(true, SIGSTOP, "has not answered for 20 seconds");
}

Test(microvms, the_end_of_the_file_server_answers_the_call)
{
    interfere(false, SIGKILL, "was killed by signal 9");
}

Test(microvms, nothing_outlives_a_killed_server)
{
    struct client *client = serve();

    adopt_orphans();
    expect_ok(sh(client, "sleep 20 &", SESSION));
    kill_server(client);
    assert_nothing_is_left("a killed server");
}

Test(microvms, the_initramfs_is_kept)
{
    const char *list = fmt("ls -i '%s'", in_home(".local/state/codecell/microvm"));

    cr_expect_eq(cli("run", "-l", "bash", "-c", ":").status, 0);

    const char *first = output_of(list);
    expect_contains(first, "initramfs-");
    cr_expect_eq(cli("run", "-l", "bash", "-c", ":").status, 0);
    expect_text(output_of(list), first);
}

Test(microvms, a_kernel_that_cannot_boot_says_why)
{
    /* With no modules to be found, its drivers are taken to be built in. */
    host_shell("sed 's/-amd64 (/-amd46 (/' /boot/vmlinuz-* >'%s'; head -c 1M /boot/vmlinuz-* >'%s'",
               in_home("whole"), in_home("cut"));
    expect_refusal(sh(serve(.profile = "{'microvm': {'kernel': '~/cut'}}"), ":", FRESH),
                   "did not boot");
    expect_refusal(sh(serve(.profile = "{'microvm': {'kernel': '~/whole'}}"), ":", FRESH),
                   "virtio_console");
}

Test(microvms, a_boot_has_a_deadline)
{
    struct client *client = serve();
    const char *run = field_text(sh(client, ":", "{'wait': 0}"), "run");

    /* The run's and the spare's. */
    cr_assert(eventually(descendants(server_pid(client), "qemu").count == 2));
    for (int i = 0; i < 2; i++)
        kill(descendants(server_pid(client), "qemu").pids[i], SIGSTOP);

    const char *arguments = fmt("{'run': '%s', 'wait': 40}", run);
    call_tool(client, "read_output", arguments);
    expect_text_has(call_tool(client, "read_output", arguments), "did not boot within a minute");
}

Test(microvms, doctor_boots_one_and_warns_of_emulation)
{
    struct cli_result result = cli("doctor");

    cr_expect_eq(result.status, 0, "%s", result.out);
    expect_contains(result.out, "/boot/vmlinuz-");
    expect_contains(result.out, uses_9p() ? "from 9p" : "virtiofsd");
    expect_contains(result.out, "no security boundary");
}

static void expect_doctor_to_say(const char *profile, const char *words)
{
    put_file(in_home("tried.json"), json_text(profile));

    struct cli_result result = cli("doctor", "--profile", in_home("tried.json"));
    cr_expect_eq(result.status, 1, "%s", result.out);
    expect_contains(result.out, words);
}

/* Servers see the machine with these changes, and with a /dev that has no KVM. */
static void pretend(const char *mounts)
{
    static const char *binary;

    binary = binary ?: fmt("%s", codecell_path());
    setenv("CODECELL", binary, true);
    wrap_servers(fmt("exec bwrap --dev-bind / / --dev /dev %s \"$@\"", mounts));
}

Test(microvms, doctor_names_what_is_missing)
{
    const char *with_kvm = "{'microvm': {'emulate': false}}";

    if (geteuid() == 0)
        cr_skip_test("root can read every file");
    host_shell("install -m 0 /boot/vmlinuz-* '%s'", in_home("closed"));
    expect_doctor_to_say("{'microvm': {'kernel': '~/closed'}}", "sudo chmod a+r");
    expect_doctor_to_say("{'microvm': {'kernel': '/bin/sh'}}", "is not a kernel");
    expect_doctor_to_say("{'devices': ['/dev/zero']}", "\"devices\"");

    pretend("--tmpfs /boot");
    expect_doctor_to_say("{}", "apt install linux-image-amd64");
    pretend("--ro-bind /dev/null /usr/bin/qemu-system-x86_64");
    expect_doctor_to_say("{}", "apt install qemu-system-x86");
    pretend("");
    expect_doctor_to_say(with_kvm, "there is no /dev/kvm");
    pretend("--ro-bind /bin/sh /dev/kvm");
    expect_doctor_to_say(with_kvm, "usermod -aG kvm");
    pretend("--dev-bind /dev/null /dev/kvm");
    expect_doctor_to_say(with_kvm, "kvm version too old");
}
