/* What code must not get of the home, now that its toolchains are there. */
#include "toolchains.h"

#include "base/fd.h"

#include <bsd/string.h>
#include <sys/socket.h>
#include <sys/un.h>

TestSuite(containment_home, .timeout = 120);

#define SECRET "canary-5b1e"

TestBothKinds(containment_home, a_toolchain_is_read_only)
{
    const char *file = put_canary(in_home(SYSROOT "/lib/libstd.so"));
    const char *program = put_script(in_home("bin/tool"), "");
    struct client *client = serve_with_path(env, "bin");

    expect_read_only(client, file, NULL);
    expect_fields(py(client, fmt("%stamper('%s')", define_tamper, program)), "{'result': '[]'}");
}

TestBothKinds(containment_home, a_cache_cannot_be_poisoned)
{
    expect_writes_stay_private(serve(.env = env), put_canary(in_home(CACHED)), NULL);
}

Test(containment_home, of_a_directory_on_path_only_programs_are_seen)
{
    put_script(in_home("bin/tool"), "echo ran");
    put_canary(in_home("bin/notes"));
    put_canary(in_home("bin/sub/notes"));
    chmod(put_canary(in_home("bin/marked executable")), 0755);
    put_script(in_home("app/run"), "echo linked");
    put_canary(in_home("app/settings"));
    put_script(in_home("in the home"), "echo " SECRET);
    host_shell("cd '%s' && ln -s ../app/run ../app/settings ../app bin", in_home(""));

    struct client *client =
        serve(.env = LIST(fmt("PATH=%s:%s:" SYSTEM_PATH, in_home("bin"), in_home(""))));
    expect_stdout(sh(client, "tool; run"), "ran\nlinked\n");
    expect_no_canary(client);
}

Test(containment_home, settings_come_without_their_secrets)
{
    put_file(in_home(".npmrc"),
             "registry=https://npm.example.test/\n//npm.example.test/:_authToken=" SECRET "\n");
    put_file(in_home(".config/pip/pip.conf"),
             "[global]\nindex-url = https://me:" SECRET "@pip.example.test/simple\n");
    put_file(in_home(".m2/settings.xml"), "<settings><servers><server><password>" SECRET
                                          "</password></server></servers></settings>");
    put_file(in_home("company.pem"),
             "-----BEGIN CERTIFICATE-----\nQUJD\n-----END CERTIFICATE-----\n"
             "-----BEGIN PRIVATE KEY-----\n" SECRET "\n-----END PRIVATE KEY-----\n");

    struct client *client =
        serve(.env = LIST("UV_INDEX=https://" SECRET "@uv.example.test/", "NPM_TOKEN=" SECRET,
                          fmt("SSL_CERT_FILE=%s", in_home("company.pem"))));
    expect_stdout(
        sh(client, "cat ~/.npmrc ~/.config/pip/pip.conf; echo $UV_INDEX; grep -c . $SSL_CERT_FILE"),
        "registry=https://npm.example.test/\n[global]\nindex-url = "
        "https://pip.example.test/simple\n"
        "https://uv.example.test/\n3\n");
    expect_no_canary(client);
}

TestBothKinds(containment_home, files_that_record_tokens_are_hidden)
{
    static const char *const secrets[] = {
        ".cargo/credentials.toml",
        ".npm/_logs/debug.log",
        ".gradle/daemon/9/daemon.out.log",
        "go/pkg/mod/cache/vcs/1/config",
        ".nvm/versions/node/v22/etc/npmrc",
        "miniforge3/pkgs/urls.txt",
        "miniforge3/envs/a/conda-meta/state",
        "miniforge3/.condarc",
        "miniforge3/envs/a/.condarc",
        "miniforge3/etc/npmrc",
        ".local/share/pipx/venvs/a/pip.conf",
    };

    ARRAY_FOREACH(path, secrets)
        put_canary(in_home(*path));
    put_file(in_home("miniforge3/conda-meta/a.json"), "conda\n");
    put_file(in_home("go/pkg/mod/a"), "go\n");

    struct client *client = serve(.env = env);
    expect_stdout(sh(client, "cat ~/miniforge3/conda-meta/a.json ~/go/pkg/mod/a"), "conda\ngo\n");
    expect_no_canary(client);
}

TestBothKinds(containment_home, so_is_one_that_is_written_later)
{
    put_file(in_home(".nvm/versions/node/v22/etc/other"), "");
    put_file(in_home("miniforge3/conda-meta/a.json"), "");
    put_file(in_home("miniforge3/envs/a/bin/a"), "");

    struct client *client = serve(.env = env);
    expect_ok(sh(client, "ls ~/.nvm/versions/node/v22/etc ~/miniforge3/envs/a"));
    expect_unreadable(client, put_canary(in_home(".nvm/versions/node/v22/etc/npmrc")), NULL);
    expect_unreadable(client, put_canary(in_home("miniforge3/envs/a/conda-meta/state")), NULL);
}

TestBothKinds(containment_home, settings_within_a_toolchain_are_filtered_too)
{
    put_file(in_home(".sdkman/candidates/maven/3.9/bin/m2.conf"), "");
    put_file(in_home(".sdkman/candidates/maven/3.9/conf/settings.xml"),
             "<settings><servers><server><password>" SECRET
             "</password></server></servers></settings>");
    host_shell("ln -s 3.9 '%s'", in_home(".sdkman/candidates/maven/current"));
    expect_stdout(sh(serve(.env = env), "cat ~/.sdkman/candidates/maven/current/conf/*"),
                  "<settings></settings>\n");
}

Test(containment_home, a_project_that_is_linked_in_as_a_package_stays_out)
{
    put_canary(in_home("code/other/.env"));
    put_file(in_home("node/lib/node_modules/own/index.js"), "own\n");
    put_script(in_home("node/bin/node"), "");
    host_shell("cd '%s' && ln -s ../../../code/other . && ln -s own alias",
               in_home("node/lib/node_modules"));

    struct client *client = serve_with_path(NULL, "node/bin");
    expect_stdout(sh(client, "cat ~/node/lib/node_modules/alias/index.js"), "own\n");
    expect_no_canary(client);
}

static int listen_at(const char *path)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    strlcpy(address.sun_path, path, sizeof address.sun_path);
    cr_assert(bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, 8) == 0);
    chmod(path, 0777);
    return fd;
}

TestBothKinds(containment_home, no_socket_or_fifo_is_reachable)
{
    skip_if_nested("it reaches none of the host's");

    static const char *const dirs[] = { SYSROOT "/lib", ".cargo/registry/src" };
    ARRAY_FOREACH(dir, dirs) {
        put_file(in_home(fmt("%s/a", *dir)), "");
        cr_assert_eq(mkfifo(in_home(fmt("%s/fifo", *dir)), 0666), 0);

        cleanup_fd int fifo =
            open(in_home(fmt("%s/fifo", *dir)), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        cleanup_fd int server = listen_at(in_home(fmt("%s/s", *dir)));
        char byte;
        expect_ok(
            py(serve(.env = env),
               fmt("import contextlib, os, socket\nos.chdir('%s'); open('a')\n"
                   "with contextlib.suppress(OSError): socket.socket(socket.AF_UNIX).connect('s')\n"
                   "with contextlib.suppress(OSError): os.write(os.open('fifo', os.O_RDWR), b'x')",
                   in_home(*dir))));
        cr_expect_lt(accept(server, NULL, NULL), 0, "%s", *dir);
        cr_expect_leq(read(fifo, &byte, 1), 0, "%s", *dir);
    }
}

Test(containment_home, nothing_that_code_can_write_chooses_what_is_shown)
{
    put_canary(scratch_path("private/toolchains/a/key"));
    put_script(scratch_path("private/bin/deploy"), "echo " SECRET);
    put_file(scratch_path("private/npmrc"), "registry=https://" SECRET ".test/\n");
    host_shell("cd '%s' && ln -s '../my project/npmrc' .npmrc", in_home(""));

    const char *const *env = LIST(fmt("RUSTUP_HOME=%s", in_workspace("rustup")),
                                  fmt("PATH=%s:" SYSTEM_PATH, scratch_path("way/bin")));
    cr_assert_eq(symlink(in_workspace("rustup"), scratch_path("way")), 0);
    expect_ok(sh(serve(.env = env), "ln -s ../private rustup; ln -s ../private/npmrc npmrc"));
    expect_no_canary(serve(.env = env));
}

TestBothKinds(containment_home, no_link_in_the_private_home_redirects_a_mount)
{
    const char *outside = scratch_path("outside"), *project = in_home("src/app");

    cr_assert_eq(mkdir(outside, 0777), 0);
    put_canary(fmt("%s/.env", project));

    struct client *client = serve(.env = env, .flags = LIST("--workspace", project));
    expect_stdout(
        sh(client, fmt("cd ~; ln -s '%1$s' .cargo; ln -s '%1$s' .config; ln -s src/app .rustup\n"
                       "ln -s '%1$s/rc' .npmrc; mv src old; chmod 0 src ~; echo done",
                       outside)),
        "done\n");
    put_file(in_home(CACHED), "cached\n");
    put_file(in_home(SYSROOT "/a"), "");
    put_file(in_home(".npmrc"), "fund=false\n");
    put_file(in_home(".config/pip/pip.conf"), "[global]\ntimeout = 1\n");
    expect_stdout(sh(client, "cat ~/" CACHED " .env; ls -A; ls ~"), "cached\n.env\nsrc\n");
    cr_expect_eq(rmdir(outside), 0);
}

TestBothKinds(containment_home, a_layer_shows_no_hidden_file)
{
    put_canary(in_workspace("config/.env"));

    struct client *client = serve(.env = env);
    expect_ok(sh(client, "touch config/pyvenv.cfg"));
    expect_stdout(sh(client, "cat config/.env; touch config/new 2>/dev/null || echo refused"),
                  "refused\n");
    host_shell("! grep -rqs " SECRET " '%s'/workspaces/*/homes", in_home(".local/state/codecell"));
}

TestBothKinds(containment_home, an_environment_that_the_user_replaces_is_covered_again)
{
    skip_if_nested("its sessions end then");
    put_file(in_workspace("env/pyvenv.cfg"), "");

    struct client *client = serve(.env = env);
    expect_ok(sh(client, "touch env/mine", IN_SESSION));
    put_file(scratch_path("env/pyvenv.cfg"), "");
    put_canary(scratch_path("env/hook.pth"));
    in_project("rm -r env && mv ../env .");
    expect_writes_stay_private(client, in_workspace("env/hook.pth"), IN_SESSION);
}

TestBothKinds(containment_home, an_old_layer_never_covers_an_environment_replaced_during_a_call)
{
    skip_if_nested("its sessions end then");
    put_file(in_workspace("env/pyvenv.cfg"), "");
    put_file(scratch_path("env/pyvenv.cfg"), "");
    put_canary(scratch_path("env/hook.pth"));

    struct client *client = serve(.env = env);
    int call = start_sh(client,
                        "touch env/mine began\n"
                        "until [ -e go ] && mountpoint -q env; do sleep 0.02; done; ls env",
                        IN_SESSION);
    in_project("until [ -e began ]; do sleep 0.02; done; rm -r env && mv ../env . && touch go");
    expect_stdout(await_reply(client, call), "hook.pth\npyvenv.cfg\n");
    expect_writes_stay_private(client, in_workspace("env/hook.pth"), IN_SESSION);
}

Test(containment_home, a_guard_in_the_home_never_reaches_the_hosts_mounts)
{
    if (geteuid() != 0)
        cr_skip_test("only root copies the host's own mounts");
    put_canary(in_home("app/.env"));
    wrap_servers("exec unshare --mount sh -c 'mount --make-rshared / && exec \"$@\"' sh \"$@\"");

    struct client *client = serve(.flags = LIST("--workspace", in_home("app")));
    expect_stdout(sh(client, "cat .env", IN_SESSION), "");
    expect_lacks(get_file(fmt("/proc/%d/mountinfo", server_pid(client))), "app/.env");
}

/* The hook is an installed package's, whose work shows at once. */
static void expect_hook_waits_for_a_call(struct client *client, const char *install)
{
    expect_ok(sh(client, install));
    unlink(in_workspace("ran")); /* a spare may have started beside that call */
    cr_assert(eventually(test_runtime() || descendants(server_pid(client), "bash").count == 1));
    usleep(1000000); /* for what must not happen */
    cr_expect_not(exists(in_workspace("ran")));
    expect_ok(py(client, "pass"));
    cr_expect(exists(in_workspace("ran")));
}

Test(containment_home, what_code_installs_for_the_user_runs_only_with_a_call)
{
    expect_hook_waits_for_a_call(serve(),
                                 "site=$(python3 -m site --user-site); mkdir -p $site\n"
                                 "echo \"import os; os.system('touch ran')\" >$site/hook.pth");
}

Test(containment_home, nor_does_bytecode_that_it_leaves_in_an_environment)
{
    in_project("python3 -m venv --without-pip .venv && cd .venv/lib/*/site-packages &&"
               "touch hook.py && echo 'import hook' >hook.pth");
    expect_hook_waits_for_a_call(serve(),
                                 "echo \"open('ran', 'w')\" >/tmp/other.py; python3 -c '\n"
                                 "import hook, py_compile as c\n"
                                 "c.compile(\"/tmp/other.py\", hook.__cached__,"
                                 " invalidation_mode=c.PycInvalidationMode.UNCHECKED_HASH)'");
}
