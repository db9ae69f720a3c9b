/* Running on branches. */
#include "branches.h"

TestSuite(branches, .timeout = 120);

TestBothKinds(branches, run_side_by_side_on_private_views)
{
    put("f", "base");
    struct client *client = serve(.env = env);
    const char *meet = "printf %s >f; touch ~/%s; until [ -e ~/%s ]; do sleep 0.02; done; cat f";
    int a = start_sh(client, fmt(meet, "a", "a", "b"), ON_A);
    int b = start_sh(client, fmt(meet, "b", "b", "a"), ON_B);

    expect_fields(await_reply(client, a), "{'stdout': 'a', 'branch': 'a'}");
    expect_fields(await_reply(client, b), "{'stdout': 'b', 'branch': 'b'}");
    expect_stdout(sh(client, "cat f"), "base");
    expect_stdout(sh(client, "cat f", ON_A), "a");
}

TestBothKinds(branches, list_changed_files_as_the_code_saw_them)
{
    in_project("mkdir -p d/e; echo 1 >kept; echo 2 >old; echo 3 >opened; echo 4 >d/e/x");
    struct client *client = serve(.env = env);

    expect_fields(
        py(client,
           "import os, shutil; open('kept', 'a').write('x'); os.remove('old'); open('new', 'w')\n"
           "os.close(os.open('opened', os.O_RDONLY)); shutil.move('d', 'moved')",
           ON_A),
        "{'files': [{'path': 'd/e/x', 'change': 'deleted'},"
        " {'path': 'kept', 'change': 'modified', 'bytes': 3},"
        " {'path': 'moved/e/x', 'change': 'created'}, {'path': 'new', 'change': 'created'},"
        " {'path': 'old', 'change': 'deleted'}]}");
    expect_fields(sh(client, "mkdir -p d/e; touch d/e/x old; rm kept new", ON_A),
                  "{'files': [{'path': 'd/e/x', 'change': 'created'},"
                  " {'path': 'kept', 'change': 'deleted'}, {'path': 'new', 'change': 'deleted'},"
                  " {'path': 'old', 'change': 'created'}]}");
    expect_fields(sh(client, "cat old", ON_A), "{'files': null}");
}

TestBothKinds(branches, are_shared_by_sandboxes_and_servers)
{
    const char *in_session = "{'branch': 'a', 'session': 's'}";
    put("f", "0");
    struct client *one = serve(.env = env), *two = serve(.env = env);

    expect_stdout(sh(one, "cat f; test ! -e new", in_session), "0");
    expect_stdout(sh(two, "cat f; printf 1 >>f; printf n >new", in_session), "0");
    expect_stdout(sh(one, "cat f new; printf 2 >>f", in_session), "01n");

    kill_server(one);
    expect_stdout(sh(serve(.env = env), "cat f; rm new", ON_A), "012");
    expect_stdout(sh(two, "ls", in_session), "f\n");
}

TestBothKinds(branches, show_a_fresh_call_the_workspace_as_it_is_now)
{
    if (!env)
        skip_if_nested("it holds open what a session has read, which pins it in the overlay");
    in_project("mkdir gone; for f in replaced written mine gone/f; do printf old >$f; done");
    struct client *client = serve(.env = env);

    expect_ok(sh(client, "cat replaced written gone/f; test ! -e new; printf mine >mine",
                 "{'branch': 'a', 'session': 'keeps-it-open'}"));
    in_project("printf R >t; mv t replaced; printf W >written; printf N >new; printf M >mine;"
               "rm -r gone");
    expect_stdout(sh(client, "cat replaced written new mine; test ! -e gone", ON_A), "RWNmine");
    expect_fields(act(client, "diff", "a"), "{'created': 0, 'modified': 1, 'deleted': 0}");
}

Test(branches, show_an_open_session_a_replaced_file_but_no_new_secret)
{
    skip_if_nested("a new secret ends the session");

    const char *in_session = "{'branch': 'a', 'session': 's'}";
    put("f", "old");
    struct client *client = serve();

    expect_stdout(sh(client, "cat f; test ! -e .env", in_session), "old");
    require_overlay("a");
    in_project("printf new >t; mv t f; printf canary >.env");
    expect_stdout(sh(client, "cat f .env", in_session), "new");
}

TestBothKinds(branches, keep_the_guards_and_store_no_secret)
{
    put(".env", "canary");
    put(".hg/hgrc", "mine");
    struct client *client = serve(.env = env);
    const struct reply *reply =
        sh(client, "cat .env .hg/hgrc; echo x >.hg/hgrc; mv .hg g; cat .hg/hgrc", ON_A);

    expect_fields(reply, "{'stdout': 'minemine'}");
    host_shell("! grep -rqs canary %s", folder_of("a"));
    expect_fields(act(client, "diff", "a"), "{'diff': '', 'notices': null}");
}

TestBothKinds(branches, show_nothing_that_only_root_could_read)
{
    if (geteuid() != 0)
        cr_skip_test("this needs root");
    in_project("printf canary >theirs; chmod 600 theirs; chown 4242 theirs");
    struct client *client = serve(.env = env);

    expect_fields(sh(client, "cat theirs; touch new; mv -f new theirs", ON_A), "{'stdout': ''}");
    cr_expect_null(strstr(act(client, "diff", "a")->line, "canary"));
}

Test(branches, hide_a_state_directory_that_lies_in_the_workspace)
{
    struct client *client = serve(.env = LIST(fmt("XDG_STATE_HOME=%s", in_workspace("state"))));

    expect_stdout(sh(client, "printf 1 >f; find state -mindepth 2", ON_A), "");
    expect_fields(act(client, "apply", "a"), "{'created': 1, 'deleted': 0}");
}

static void skip_with_reflinks(void)
{
    if (has_reflinks())
        cr_skip_test("this file system has reflinks, so a copy costs nothing");
}

Test(branches, copy_no_large_git_objects)
{
    skip_with_reflinks();
    in_project("mkdir -p .git/objects/pack; truncate -s 200M .git/objects/pack/big; printf 1 >f");
    struct client *client = serve(.env = LIST("CODECELL_OVERLAY=off"));
    const struct reply *reply = sh(client, "cat f; ls .git/objects/pack", ON_A);

    expect_stdout(reply, "1");
    expect_field_has(reply, "notices/0", ".git/objects was too large");
    expect_fields(act(client, "apply", "a"), "{'deleted': 0, 'notices': null}");
}

Test(branches, refuse_to_copy_too_much_and_leave_nothing)
{
    skip_with_reflinks();
    in_project("truncate -s 3G big");
    struct client *client =
        serve(.env = LIST("CODECELL_OVERLAY=off"), .profile = "{'workspace': {'history': false}}");
    const struct reply *reply = sh(client, "true", ON_A);

    cr_expect(reply->failed, "%s", reply->line);
    expect_text_has(reply, "workspace.hide");
    expect_fields(act(client, "list", ""), "{'branches': []}");
}

Test(branches, may_be_named_with_dots_alone)
{
    struct client *client = serve();

    expect_ok(sh(client, "printf 1 >f", "{'branch': '.'}"));
    expect_ok(sh(client, "printf 2 >f", "{'branch': '..'}"));
    expect_fields(act(client, "list", ""), "{'branches': [{'branch': '.'}, {'branch': '..'}]}");
    expect_refusal(act(client, "discard", "../branches/."), "there is no branch");
    expect_ok(act(client, "discard", ".."));
    expect_ok(act(client, "apply", "."));
    expect_file("f", "1");
}

Test(branches, are_capped_in_number)
{
    struct client *client = serve();

    for (int i = 0; i < 32; i++)
        expect_ok(sh(client, "true", fmt("{'branch': 'b%d'}", i)));
    expect_text_has(sh(client, "true", ON_A), "has 32 branches");
    expect_ok(sh(client, "true", "{'branch': 'b0'}"));
    expect_ok(act(client, "discard", "b1"));
    expect_ok(sh(client, "true", ON_A));
}

static bool has_holder(void)
{
    return system(fmt("grep -qsa '[_]_branch.%s' /proc/[0-9]*/cmdline", scratch_dir())) == 0;
}

TestBothKinds(branches, outlast_a_killed_server_whose_processes_do_not)
{
    struct client *client = serve(.env = env);

    expect_ok(sh(client, "printf kept >f", "{'branch': 'a', 'session': 's'}"));
    cr_expect(has_holder());
    kill_server(client);
    cr_expect(eventually(!has_holder()));
    cr_expect_null(strstr(get_file("/proc/self/mounts"), scratch_dir()));
    expect_stdout(sh(serve(.env = env), "cat f", ON_A), "kept");
}

Test(branches, of_a_newer_format_can_only_be_discarded)
{
    struct client *client = serve();

    expect_ok(sh(client, "touch f", ON_A));
    shut_down(client);
    host_shell("sed -i 's/: 1,/: 2,/' %s/branch.json", folder_of("a"));

    client = serve();
    expect_text_has(sh(client, "true", ON_A), "newer codecell");
    expect_refusal(act(client, "apply", "a"), "newer codecell");
    expect_fields(act(client, "list", ""), "{'branches': [{'unreadable': true}]}");
    expect_fields(act(client, "discard", "a"), "{'discarded': 'a'}");
}

Test(branches, do_not_exist_where_nothing_may_write)
{
    expect_refusal(act(serve(.flags = LIST("--profile", "strict")), "list", ""), "no branches");
}
