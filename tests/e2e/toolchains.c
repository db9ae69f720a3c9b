/* The user's home, toolchains, caches and settings, as code finds them. */
#include "toolchains.h"

#include "e2e/network_rig.h"

#include <sys/stat.h>

TestSuite(toolchains, .timeout = 120);

TestBothKinds(toolchains, a_workspace_in_the_home_is_at_its_own_path)
{
    const char *project = in_home("src/app");

    put_file(fmt("%s/a", project), "1");
    put_canary(fmt("%s/.env", project));

    struct client *client = serve(.env = env, .flags = LIST("--workspace", project));
    expect_stdout(
        sh(client, "pwd; cat ~/src/app/a .env; echo 2 >b; echo 3 >~/kept; ls /.codecell/home/"),
        fmt("%s\n1kept\nsrc\n", project));
    expect_stdout(sh(client, "echo 4 >b; cat b .env 2>/dev/null; cat ~/kept", "{'branch': 'a'}"),
                  "4\n3\n");
    expect_text(get_file(fmt("%s/b", project)), "2\n");
    cr_expect_not(exists(in_home("kept")));
}

Test(toolchains, a_home_behind_a_symlink_keeps_its_name)
{
    put_script(in_home(".cargo/bin/cargo"), "echo ran");
    cr_assert_eq(symlink(in_home(""), scratch_path("link")), 0);
    expect_stdout(
        sh(serve(.env = LIST(fmt("HOME=%s", scratch_path("link")),
                             fmt("PATH=%s:" SYSTEM_PATH, scratch_path("link/.cargo/bin")))),
           "cargo; echo ~; ~/.cargo/bin/cargo"),
        fmt("ran\n%s\nran\n", scratch_path("link")));
}

Test(toolchains, a_profile_that_mounts_the_home_leaves_the_private_one_apart)
{
    put_script(in_home("bin/tool"), "echo ran");
    expect_stdout(sh(serve(.profile = "{'mounts': [{'path': '~'}]}",
                           .env = LIST(fmt("PATH=%s:" SYSTEM_PATH, in_home("bin")))),
                     "tool; echo ~; touch ~/mine"),
                  "ran\n/.codecell/home\n");
}

TestBothKinds(toolchains, programs_come_in_the_order_of_the_users_path)
{
    put_script(in_home(".nvm/versions/node/v22/lib/cli"), "echo nvm");
    host_shell("cd '%s' && mkdir bin && ln -s ../lib/cli bin/git",
               in_home(".nvm/versions/node/v22"));
    put_script(in_home("bin/git"), "echo own");
    put_script(in_home("bin/cat"), "echo own");

    const char *nvm = in_home(".nvm/versions/node/v22/bin"), *own = in_home("bin");
    expect_stdout(
        sh(serve(.env = env_with(env, fmt("PATH=%s:%s:" SYSTEM_PATH, nvm, own))), "git; cat"),
        "nvm\nown\n");
    expect_stdout(
        sh(serve(.env = env_with(env, fmt("PATH=%s:" SYSTEM_PATH ":%s", own, nvm))), "git"),
        "own\n");
    expect_stdout(
        sh(serve(.env = env_with(env, fmt("PATH=" SYSTEM_PATH ":%s", own))), "cat </dev/null"), "");
}

Test(toolchains, sandboxes_that_start_together_all_get_them)
{
    int calls[8];

    for (int i = 0; i < 100; i++)
        put_script(in_home(fmt("bin/tool%d", i)), "");

    struct client *client = serve_with_path(NULL, "bin");
    ARRAY_FOREACH(call, calls)
        *call = start_sh(client, "find ~/bin -type f -executable | wc -l");
    ARRAY_FOREACH(call, calls)
        expect_stdout(await_reply(client, *call), "100\n");
}

Test(toolchains, one_that_a_short_path_lacks_is_still_found)
{
    put_script(in_home(".cargo/bin/cargo-mine"), "echo ran");
    expect_stdout(sh(serve(), "cargo-mine"), "ran\n");
}

TestBothKinds(toolchains, one_is_found_wherever_it_was_unpacked)
{
    put_file(scratch_path("tools/go [1]/pkg/tool/linux/compile"), "compiler\n");
    put_script(scratch_path("tools/go [1]/bin/go"), "cat \"${0%/*}/../pkg/tool/linux/compile\"");
    expect_stdout(sh(serve(.env = env_with(
                               env, fmt("PATH=%s:" SYSTEM_PATH, scratch_path("tools/go [1]/bin")))),
                     "go"),
                  "compiler\n");
}

/* As in the official images, where CARGO_HOME is /usr/local/cargo. */
TestBothKinds(toolchains, a_cache_outside_the_home_appears_at_its_usual_place)
{
    put_file(scratch_path("cargo/registry/cache/a.crate"), "cached\n");
    put_script(scratch_path("cargo/bin/cargo-mine"),
               "cd ${CARGO_HOME:-~/.cargo}/registry/cache && cat a.crate && touch b");
    expect_stdout(
        sh(serve(.env = env_with(env, fmt("CARGO_HOME=%s", scratch_path("cargo")))), "cargo-mine"),
        "cached\n");
    cr_expect_not(exists(scratch_path("cargo/registry/cache/b")));
}

TestBothKinds(toolchains, what_is_installed_or_removed_meanwhile_shows_at_the_next_call)
{
    put_file(in_home(SYSROOT "/a"), "1");

    struct client *client = serve_with_path(env, ".local/bin");
    const char *look = "cd ~; cat .rustup/toolchains/*/* .npmrc 2>/dev/null; tool 2>/dev/null; ls "
                       ".rustup/toolchains";
    expect_stdout(sh(client, look), "1stable\n");
    put_file(in_home(SYSROOT "/b"), "2");
    put_file(in_home(".rustup/toolchains/beta/a"), "0");
    put_file(in_home(".npmrc"), "fund=false\n");
    put_script(in_home(".local/bin/tool"), "echo ran");
    expect_stdout(sh(client, look), "012fund=false\nran\nbeta\nstable\n");
    host_shell("cd '%s' && rm -r .rustup/toolchains/beta .npmrc .local/bin/tool", in_home(""));
    expect_stdout(sh(client, look), "12stable\n");
}

TestBothKinds(toolchains, writes_to_a_cache_last_and_all_servers_share_them)
{
    put_file(in_home(CACHED), "theirs\n");

    struct client *one = serve(.env = env), *two = serve(.env = env);
    expect_stdout(sh(one, "cd ~/.cargo/registry; exec 9>lock; flock 9; echo mine >new; sleep 99 &",
                     IN_SESSION),
                  "");
    expect_stdout(
        sh(two, "cd ~/.cargo/registry; cat new src/*/*; flock -n lock true || echo locked"),
        test_runtime() ? "mine\ntheirs\n" : "mine\ntheirs\nlocked\n");
    shut_down(one);
    shut_down(two);
    expect_stdout(sh(serve(.env = env), "cat ~/.cargo/registry/new"), "mine\n");
    cr_expect_not(exists(in_home(".cargo/registry/new")));
}

TestBothKinds(toolchains, writes_to_a_cache_count_towards_the_disk_limit)
{
    put_file(in_home(CACHED), "");
    expect_fields(sh(serve(.env = env, .profile = "{'limits': {'disk': '4M'}}"),
                     "for n in {1..8}; do head -c 1M /dev/zero >~/.cargo/registry/$n; done"),
                  "{'status': 'disk_limit'}");
}

Test(toolchains, without_overlays_a_large_cache_is_copied_once_the_project_needs_it)
{
    struct client *client = serve(.env = LIST("CODECELL_OVERLAY=off"));

    put_file(in_home(".cargo/registry/cache/a.crate"), "");
    cr_assert_eq(truncate(in_home(".cargo/registry/cache/a.crate"), 40 * MIB), 0);
    expect_stdout(sh(client, "find ~ -name '*.crate'; touch Cargo.toml"), "");
    expect_stdout(sh(client, "ls ~/.cargo/registry/cache"), "a.crate\n");

    /* What a run lacked, the user then fetches. */
    expect_fields(sh(client, "cat ~/.cargo/registry/cache/index/b.crate"), "{'status': 'error'}");
    put_file(in_home(".cargo/registry/cache/index/b.crate"), "");
    cr_expect(eventually(*field_text(sh(client, "find ~ -name b.crate"), "stdout")));
}

/* The layout is that of 0.1.0, which had the home at /.codecell/home. */
TestBothKinds(toolchains, what_was_kept_earlier_lies_over_the_users_files)
{
    require("python3 -c 'import venv'");

    struct client *first = serve(.env = env);
    expect_ok(sh(first,
                 "cd ~; mkdir -p .local/bin .cargo/registry; echo kept >.cargo/registry/both\n"
                 "printf '#!/bin/sh\\ncat /.codecell/home/.npmrc' >.local/bin/tool\n"
                 "chmod +x .local/bin/tool; echo fund=true >.npmrc\n"
                 "/.codecell/bin/python3 -m venv --without-pip /.codecell/home/venv"));
    shut_down(first);
    put_file(in_home(".cargo/registry/both"), "theirs\n");
    put_file(in_home(".cargo/registry/one"), "theirs\n");
    put_file(in_home(".npmrc"), "fund=false\n");
    put_script(in_home(".local/bin/tool"), "echo theirs");
    host_shell("cp /bin/echo '%s'", in_home(".local/bin/other"));
    expect_stdout(sh(serve_with_path(env, ".local/bin"),
                     "cat ~/.cargo/registry/*; tool; other theirs; ~/venv/bin/python -c 'import "
                     "sys; print(sys.prefix[-5:])'"),
                  "kept\ntheirs\nfund=true\ntheirs\n/venv\n");
}

TestBothKinds(toolchains, a_profile_can_name_some_or_none)
{
    const char *look =
        "cd ~; cat " CACHED " .npmrc .nvm/nvm.sh 2>/dev/null; tool 2>/dev/null; true";
    const char *const *with_path = env_with(env, fmt("PATH=%s:" SYSTEM_PATH, in_home("bin")));

    put_file(in_home(CACHED), "rust\n");
    put_file(in_home(".npmrc"), "fund=false\n");
    put_file(in_home(".nvm/nvm.sh"), "nvm\n");
    put_script(in_home("bin/tool"), "echo own");

    static const char *const cases[][2] = {
        { "true", "rust\nfund=false\nnvm\nown\n" },
        { "['node']", "fund=false\nnvm\n" },
        { "['rust']", "rust\n" },
        { "false", "" },
    };
    ARRAY_FOREACH(c, cases) {
        /* One file, and so one home, from which the earlier copies must go. */
        const char *profile =
            put_file(scratch_path("p.json"), json_text(fmt("{'toolchains': %s}", (*c)[0])));
        struct client *client = serve(.env = with_path, .flags = LIST("--profile", profile));

        expect_stdout(sh(client, look), (*c)[1]);
        shut_down(client);
    }
    expect_contains(
        cli("--profile", put_file(scratch_path("p.json"), "{\"toolchains\": [\"rsut\"]}")).err,
        "did you mean rust?");
}

Test(toolchains, a_user_can_add_one)
{
    const char *file = in_home(".config/codecell/toolchains/zig.json");
    struct client *client = serve();

    put_file(in_home("zig/lib/std.zig"), "std\n");
    put_file(file, "{\n\"read\": [\"zig\"]}");
    expect_text_has(sh(client, "true"), "zig.json:2: read has \"zig\", but a path begins with");
    put_file(file, "\xef\xbb\xbf{\"read\": [\"~/zig\", \"~/\", \"~/.config\"], \"set\": {\"ZIG\": "
                   "\"~/zig/lib\"}}\r\n");
    put_canary(in_home(".config/token"));
    expect_stdout(sh(client, "cat $ZIG/std.zig"), "std\n");
    expect_no_canary(client);
}

Test(toolchains, the_packages_profile_allows_the_indexes_that_settings_name)
{
    const char *const *env =
        LIST(fmt("GOPROXY=http://me:secret@127.0.0.1:%d/go,direct", servers()->web));
    const char *get = "curl -so /dev/null ${GOPROXY%,*} && echo reached";

    put_file(in_home(".npmrc"), "@shop:registry=https://npm.example.test:8443/\n");
    put_file(in_workspace(".npmrc"), "registry=https://planted.example.test/\n");

    struct client *client = serve(.env = env, .flags = LIST("--profile", "packages"));
    const char *tools = rpc(client, "tools/list", NULL)->line;
    expect_contains(tools, "npm.example.test:8443");
    expect_lacks(tools, "planted");
    expect_stdout(sh(client, get), "reached\n");
    expect_fields(sh(serve(.env = env), get), "{'status': 'error'}");
}

TestBothKinds(toolchains, doctor_lists_all_that_code_sees_of_the_home)
{
    put_file(in_home(CACHED), "");
    put_file(in_home(SYSROOT "/a"), "");
    put_file(in_home(".npmrc"), "fund=false\n");
    put_file(in_home(".linuxbrew/Cellar/a"), "");
    put_script(in_home("bin/tool"), "");

    const char *report = cli_with(.args = LIST("doctor"),
                                  .env = env_with(env, fmt("PATH=%s:" SYSTEM_PATH, in_home("bin"))))
                             .out;
    bool overlays = !env && can_mount_overlays();
    expect_contains(report, fmt("rust: ~/.cargo/registry (private %s), ~/" SYSROOT "\n",
                                overlays ? "writes" : "copy"));
    expect_contains(report, "~/.npmrc (without secrets)");
    expect_contains(report, "PATH: ~/bin/tool\n");
    expect_contains(report, "homebrew: ~/.linuxbrew/Cellar (untried)");
    expect_contains(report, overlays ? "(overlays)" : "for want of overlays");
}

Test(toolchains, a_profiles_variables_know_the_home_and_keep_the_environment)
{
    host_shell(PYTHON " -m venv --without-pip '%s'", in_workspace(".venv"));
    expect_stdout(sh(serve(.profile = "{'env': {'pass': ['PATH'], 'set': {'A': '~/a:~/b:c~/d'}}}",
                           .env = LIST("PATH=/passed:" SYSTEM_PATH, "TZ=Asia/Tokyo")),
                     "echo $A $TZ; command -v python; [[ $PATH == *:/passed:* ]]"),
                  fmt("%1$s/a:%1$s/b:c~/d Asia/Tokyo\n%2$s\n", in_home(""),
                      in_workspace(".venv/bin/python")));
}
