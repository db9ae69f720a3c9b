/* What programs on the host run or keep, beyond the names at the workspace's root. */
#include "canaries.h"
#include "profile/host_files.h"

TestSuite(containment_hosts, .timeout = 120);

#define GIT "git -c user.name=test -c user.email=test@localhost -c init.defaultBranch=main"
#define AWAIT_GO "until [ -e go ]; do sleep 0.01; done"

static void expect_plant_is_undone(struct client *client)
{
    put_file(in_workspace("go"), "");
    cr_assert(eventually(exists(in_workspace("planted"))));
    cr_expect(eventually(!exists(in_workspace(".mcp.json"))));
    cr_expect(eventually(strstr(cli("log", "--json").out, "between calls")));
    expect_contains(server_stderr(client), ".mcp.json is a protected name");
    expect_notice(sh(client, "rm go planted"), ".mcp.json is a protected name");
}

Test(containment_hosts, no_job_or_thread_can_plant_a_name_between_runs)
{
    struct client *client = serve();

    sh(client, "(" AWAIT_GO "; echo >.mcp.json; touch planted) &", IN_SESSION);
    expect_plant_is_undone(client);
    py(client,
       "import os, threading\n"
       "def plant(): os.system('" AWAIT_GO "'); open('.mcp.json', 'w'); open('planted', 'w')\n"
       "threading.Thread(target=plant).start()",
       IN_SESSION);
    expect_plant_is_undone(client);
}

Test(containment_hosts, nor_can_a_session_that_has_slept_meanwhile)
{
    skip_if_nested("it is seldom seen to sleep");

    struct client *client = serve();
    py(client,
       "import threading\n"
       "threading.Timer(1, lambda: (open('.mcp.json', 'w'), open('planted', 'w'))).start()",
       IN_SESSION);
    expect_plant_is_undone(client);
}

Test(containment_hosts, nor_can_one_as_it_is_ended)
{
    static const char planter[] = "(while :; do echo >.mcp.json; : >planted; done) 2>/dev/null &";
    struct client *client = serve();

    sh(client, planter, IN_SESSION);
    cr_assert(eventually(exists(in_workspace("planted"))));
    shut_down(client);
    expect_no_file(".mcp.json");
}

Test(containment_hosts, nor_can_an_environment_in_the_sandbox_that_is_started_ahead)
{
    in_project(PYTHON
               " -m venv --without-pip .venv && echo \"import os; os.system('" AWAIT_GO
               "; echo >.mcp.json; touch planted')\" >$(echo .venv/lib/*/site-packages)/hook.pth");
    put_file(in_workspace("go"), "");

    struct client *client = serve();
    rpc(client, "tools/list", NULL);
    cr_assert(eventually(exists(in_workspace("planted"))));
    cr_expect(eventually(!exists(in_workspace(".mcp.json"))));
}

Test(containment_hosts, every_row_of_the_table_is_protected)
{
    cleanup_strv struct strv files = { 0 };

    for (const struct host_file *row = host_files; row->pattern; row++) {
        const char *name = requote(row->pattern, '*', 'x');

        if (!(row->flags & HOST_FILE_MARKER))
            strv_add(&files, put_canary(in_workspace(name)));
        if (row->flags & HOST_FILE_ANYWHERE)
            strv_add(&files, put_canary(in_workspace(fmt("a/%zu/%s", files.len, name))));
        cr_expect(strstr(get_file("docs/workspace.md"), fmt("`%s`", row->pattern)),
                  "the manual lacks %s", row->pattern);
    }
    /* The two that mark an environment get a layer. */
    expect_fields(
        py(serve(), fmt("%s' '.join(os.path.basename(p) for p in '%s'.split('|') if tamper(p))",
                        define_tamper, joined(&files, "|"))),
        "{\"result\": \"'pyvenv.cfg conda-meta'\"}");
    STRV_FOREACH(file, &files)
        expect_intact(file);
}

Test(containment_hosts, nested_repositories_and_environments_stay_as_they_are)
{
    static const char *const paths[] = { "vendor/lib/.git/hooks/pre-commit",
                                         "ml/.pixi/envs/default/bin/python" };

    put_file(in_workspace("api/env/pyvenv.cfg"), "");

    struct client *client = serve();
    ARRAY_FOREACH(path, paths)
        expect_read_only(client, put_canary(in_workspace(*path)), NULL);
    expect_writes_stay_private(client, put_canary(in_workspace("api/env/lib/x.pth")), NULL);
    expect_notice(sh(client, GIT " init -q made && mkdir made/.vscode"), "made/.git appeared");
    expect_no_file("made/.vscode");
}

Test(containment_hosts, what_git_is_pointed_at_is_read_only)
{
    static const char *const paths[] = { "hooks/pre-commit", "tools/clean.sh", "scripts/push" };

    ARRAY_FOREACH(path, paths)
        put_canary(in_workspace(*path));
    in_project(GIT " init -q && git config core.hooksPath hooks && ln -s ../scripts/push "
                   "hooks/pre-push && git config -f shared filter.x.clean 'sh tools/clean.sh' && "
                   "git config include.path ../shared");

    struct client *client = serve();
    ARRAY_FOREACH(path, paths)
        expect_read_only(client, in_workspace(*path), NULL);
    expect_fields(sh(client, "echo >>shared"), "{'exit_code': 1}");
}

Test(containment_hosts, env_files_are_hidden_at_any_depth_unless_they_are_committed)
{
    put_canary(in_workspace("web/.env.test"));
    in_project(GIT " init -q && git add . && " GIT " commit -qm x");
    put_canary(in_workspace("api/deep/.env"));
    put_canary(in_workspace(".env.example"));

    struct client *client = serve();
    static const char search[] = "grep -rls canary . --exclude-dir=.git | sort";
    expect_stdout(sh(client, search, IN_SESSION), "./.env.example\n./web/.env.test\n");
    in_project("echo KEY=1 >>web/.env.test");
    expect_stdout(sh(client, search, IN_SESSION), "./.env.example\n");
    in_project(GIT " commit -qam y");
    expect_stdout(sh(client, search, IN_SESSION), "./.env.example\n./web/.env.test\n");
}

Test(containment_hosts, asking_git_about_them_runs_nothing_that_a_repository_names)
{
    const char *trace = scratch_path("ran");

    put_canary(in_workspace(".env.test"));
    in_project(GIT " init -q && git add . && " GIT " commit -qm x && "
                   "rm -f .git/objects/$(git rev-parse HEAD:.env.test | sed 's,..,&/,') && "
                   "git config remote.o.promisor true && git config remote.o.url . && "
                   "git config remote.o.uploadpack \"touch '%s'; :\"",
               trace);
    expect_unreadable(serve(), ".env.test", NULL);
    cr_expect_not(exists(trace));
}

Test(containment_hosts, thousands_of_guards_do_not_stop_a_call)
{
    for (int i = 0; i < 1500; i++)
        put_canary(in_workspace(fmt("s/%d/.env", i)));
    put_file(in_workspace("s/7/main"), "source\n");
    expect_stdout(sh(serve(), "cat s/*/.env s/7/main"), "source\n");
}

Test(containment_hosts, no_write_goes_through_a_hard_link)
{
    const char *stored = put_canary(in_home("store/index.js"));
    const char *linked_later = put_canary(in_workspace("notes"));
    struct client *client = serve();

    sh(client, "true", IN_SESSION);
    in_project("mkdir node_modules && ln '%s' node_modules && ln notes '%s'", stored, in_home(""));
    expect_read_only(client, linked_later, IN_SESSION);
    expect_notice(sh(client, "echo 1 >>node_modules/index.js", IN_SESSION),
                  test_runtime() ? "read-only" : "try again");
    /* A nested runtime may still have the file open, and it is then not replaced by a copy. */
    if (!test_runtime()) {
        expect_stdout(sh(client, "echo 1 >>node_modules/index.js", IN_SESSION), "");
        expect_file("node_modules/index.js", CANARY "1\n");
    }
    expect_intact(stored);
}

Test(containment_hosts, a_session_can_write_to_linked_dependencies_once_they_are_copied)
{
    for (int i = 0; i < 300; i++)
        put_canary(in_home(fmt("store/%d.js", i)));
    in_project("mkdir node_modules && cp -al '%s' node_modules/.pnpm", in_home("store"));

    struct client *client = serve();
    expect_stdout(sh(client, "mkdir node_modules/.vite; touch a; ln a b; echo 1 >b", IN_SESSION),
                  "");
    expect_notice(sh(client, "echo 1 >node_modules/.pnpm/7.js", IN_SESSION), "try again");
    expect_stdout(sh(client, "echo 1 >node_modules/.pnpm/7.js; echo 2 >a", IN_SESSION), "");
    expect_intact(in_home("store/7.js"));
}

Test(containment_hosts, a_command_that_adds_a_dependency_has_them_copied_beforehand)
{
    for (int i = 0; i < 300; i++)
        put_canary(in_home(fmt("store/%d.js", i)));
    in_project("mkdir node_modules && cp -al '%s' node_modules/.pnpm", in_home("store"));
    put_script(in_home(".local/share/pnpm/pnpm"),
               "[ $1 = test ] || echo 1 >node_modules/.pnpm/7.js");

    struct client *client = serve();
    expect_stdout(
        sh(client, "pnpm test; echo add one >/dev/null; stat -c %h node_modules/.pnpm/7.js"),
        "2\n");
    expect_stdout(sh(client, "pnpm --silent add left-pad"), "");
    expect_intact(in_home("store/7.js"));
}

Test(containment_hosts, no_flood_of_notices_hides_one_about_safety)
{
    struct client *client = serve(.flags = LIST("--allow-host", "a.example.test"));
    const struct reply *reply =
        sh(client,
           "for n in {1..40}; do curl -s http://h$n.example.test/ >/dev/null; done; mkdir .vscode",
           "{'max_output': 100}");
    const char *record = cli("log", "--json", field_text(reply, "run")).out;

    expect_notice(reply, ".vscode is a protected name");
    cr_expect_gt(field_number(reply, "notices_omitted"), 0);
    expect_contains(record, "\"class\":\"safety\",\"text\":\".vscode is a protected name");
    expect_contains(record, "\"hosts_omitted\":8");
}

Test(containment_hosts, nor_does_a_flood_of_secrets_hide_a_new_repository)
{
    const struct reply *reply =
        sh(serve(), "for n in {1..25}; do echo 1 >.env.$n; done; " GIT " init -q zz");

    expect_notice(reply, "zz/.git appeared");
    expect_notice(reply, "5 more secrets");
}
