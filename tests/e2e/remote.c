/* The entry that `config --ssh` prints, run through a real sshd. That has keys and settings of its
 * own, and serves one connection on loopback. */
#include "base/fd.h"
#include "base/strv.h"
#include "support/client.h"

#include <arpa/inet.h>
#include <pwd.h>
#include <shadow.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#define SSH "/usr/bin/ssh"
#define SSHD "/usr/sbin/sshd"

TestSuite(remote, .timeout = 120);

static void skip_unless_sshd_can_admit_us(void)
{
    const struct passwd *account = getpwuid(getuid());

    if (access(SSH, X_OK) < 0 || access(SSHD, X_OK) < 0)
        cr_skip_test("OpenSSH's client and server are not both installed");
    if (!account || ends_with(account->pw_shell, "nologin") ||
        ends_with(account->pw_shell, "false"))
        cr_skip_test("this account has no shell");

    const struct spwd *shadow = getspnam(account->pw_name);
    if (shadow && shadow->sp_pwdp[0] == '!')
        cr_skip_test("this account is locked");
}

/* Runs `program` on the first connection to the port that it returns. */
static int serve_one_connection(const char *program)
{
    struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    socklen_t len = sizeof address;
    cleanup_fd int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    cr_assert(bind(listener, (struct sockaddr *)&address, len) == 0 && listen(listener, 1) == 0 &&
              getsockname(listener, (struct sockaddr *)&address, &len) == 0);
    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        int connection = accept(listener, NULL, NULL);

        if (dup2(connection, STDIN_FILENO) >= 0 && dup2(connection, STDOUT_FILENO) >= 0)
            execl(program, program, NULL);
        _exit(127);
    }
    return ntohs(address.sin_port);
}

static int start_sshd(const char *settings)
{
    const char *dir = scratch_dir();
    const char *config =
        put_file(scratch_path("sshd_config"),
                 fmt("HostKey %s/host_key\nAuthorizedKeysFile %s/user_key.pub\nStrictModes no\n"
                     "AuthenticationMethods publickey\nPermitUserRC no\nLogLevel ERROR\n"
                     "SetEnv HOME=%s PATH=%s/far:/usr/bin:/bin\n%s\n",
                     dir, dir, in_home(""), dir, settings));
    const char *command = fmt("exec " SSHD " -i -f %s -E %s/sshd.log", config, dir);

    /* As root it insists on /run/sshd, which only the system's own service makes. */
    if (getuid() == 0)
        command = fmt("exec unshare --mount sh -c "
                      "'mount -t tmpfs -o mode=755 tmpfs /run && mkdir /run/sshd && %s'",
                      command);
    return serve_one_connection(put_script(scratch_path("sshd"), command));
}

/* Makes `far` a host that the ssh in near/ knows, with codecell on its PATH. */
static void set_up_far_host(const char *sshd_settings)
{
    const char *dir = scratch_dir();

    skip_unless_sshd_can_admit_us();
    host_shell("cd %s && for key in host_key user_key; do ssh-keygen -q -t ed25519 -N '' -f $key; "
               "done && echo far $(cat host_key.pub) >known_hosts",
               dir);
    put_file(scratch_path("ssh_config"),
             fmt("Host far\nHostName 127.0.0.1\nPort %d\nHostKeyAlias far\nIdentityAgent none\n"
                 "IdentityFile %s/user_key\nUserKnownHostsFile %s/known_hosts\n"
                 "RequestTTY force\n", /* which the entry has to overrule */
                 start_sshd(sshd_settings), dir, dir));
    put_script(scratch_path("near/ssh"), fmt("exec " SSH " -F %s/ssh_config \"$@\"", dir));
    put_script(scratch_path("far/codecell"),
               fmt("echo $$ >%s/pid\nexec '%s' \"$@\"", dir, codecell_path()));
}

/* Starts the printed entry as a client would. The harness's "server" is then ssh. */
static struct client *connect_to_far_host(const char *workspace)
{
    const char *printed = cli("config", "claude", "--ssh", "far", "--workspace", workspace).out;
    const cJSON *entry = json_at(json_of(printed), "mcpServers/codecell"), *word;
    cleanup_strv struct strv words = { 0 };

    strv_add(&words, json_get_string(entry, "command"));
    cJSON_ArrayForEach(word, json_get(entry, "args"))
        strv_add(&words, word->valuestring);
    setenv("CODECELL", "/usr/bin/env", true);
    return serve(.flags = (const char *const *)words.items,
                 .env = LIST(fmt("PATH=%s/near", scratch_dir())));
}

static bool far_server_has_ended(void)
{
    return !is_alive((pid_t)strtol(get_file(scratch_path("pid")), NULL, 10));
}

/* Leaves a session's background job and a call running, and sends ssh the signal. */
static void expect_all_to_end_after(int signal, const char *sshd_settings)
{
    const char *job = sleep_mark(), *call = sleep_mark();

    set_up_far_host(sshd_settings);
    struct client *client = connect_to_far_host(in_workspace(""));
    sh(client, fmt("sleep %s &", job), IN_SESSION);
    start_sh(client, fmt("sleep %s", call), "{'timeout': 100}");
    cr_assert(eventually(is_sleeping(job) && is_sleeping(call)));

    kill(server_pid(client), signal);
    cr_expect(eventually(far_server_has_ended() && !is_sleeping(job) && !is_sleeping(call)));
    kill(server_pid(client), SIGKILL);
}

Test(remote, the_printed_entry_works_whatever_the_workspace_is_called)
{
    const char *name = "it's a \"$HOME\" `id` \\ *; é";

    set_up_far_host("");
    cr_assert_eq(mkdir(in_home(name), 0755), 0);
    struct client *client = connect_to_far_host(fmt("~/%s", name));

    expect_stdout(sh(client, "pwd"), fmt("%s\n", in_home(name)));
    py(client, "x = 6 * 7", IN_SESSION);
    expect_fields(py(client, "x", IN_SESSION), "{'result': '42'}");
    shut_down(client);
}

Test(remote, a_dropped_connection_leaves_nothing_running)
{
    expect_all_to_end_after(SIGKILL, "");
}

Test(remote, a_silent_client_leaves_nothing_running_if_sshd_checks_on_it)
{
    expect_all_to_end_after(SIGSTOP, "ClientAliveInterval 2\nClientAliveCountMax 2");
}

Test(remote, paths_are_left_as_the_other_machine_knows_them)
{
    struct cli_result result = cli("config", "vscode", "--ssh", "me@far", "--profile", "./p.json",
                                   "--python", "env/bin/python", "--allow-host", "*.a.test");

    cr_expect(strstr(result.out, "\"me@far\", \"codecell --profile ./p.json --python "
                                 "env/bin/python --allow-host '*.a.test'\"]"),
              "%s", result.out);
    cr_expect(strstr(result.err, "without --workspace"), "%s", result.err);
    cr_expect(strstr(cli("config", "codex", "--ssh", "far").out, "\"codecell --text-only\"]"));
}

Test(remote, a_host_that_is_not_one_is_refused)
{
    static const char *const hosts[] = { "-v", "-oPort=1", "", "far -p 22", "far;ls", "far\n" };

    ARRAY_FOREACH(host, hosts) {
        struct cli_result result = cli("config", "claude", "--ssh", *host);

        cr_expect(result.status == 125 && !*result.out && strstr(result.err, "[USER@]HOST"),
                  "'%s': %s", *host, result.err);
    }
}
