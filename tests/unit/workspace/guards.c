#include "fixture.h"

#include <limits.h>
#include <sys/stat.h>

static void set_up(void)
{
    enter_project();
}

TestSuite(guards, .init = set_up, .fini = close_workspace, .timeout = 120);

static void put_socket(const char *path)
{
    cr_assert_eq(mknod(path, S_IFSOCK | 0600, 0), 0, "%s", path);
}

Test(guards, follow_the_patterns)
{
    static const struct {
        const char *files, *protect, *hide, *unprotect, *expected;
    } cases[] = {
        { "mkdir .git src; touch .env .mcp.json src/x", "", "", "", ".git .mcp.json|.env" },
        { "mkdir secrets 'b '", "", "secrets\t", "", "|secrets" },
        { "mkdir -p a/.git a/b/.vscode; touch a/.envrc a/tui.json", "", "", "",
          "a/.envrc a/.git a/b/.vscode|" },
        { "mkdir -p a/.git b/.git", "", "", "a/.git", "b/.git|" },
        { "mkdir -p node_modules/a/.vscode node_modules/b/.git", "**/.git", "", "",
          "node_modules/b/.git|" },
        { "mkdir -p a/env b/conda-meta .tox/py; touch pyvenv.cfg a/env/pyvenv.cfg "
          ".tox/py/pyvenv.cfg",
          "", "", "", "a/env b|" },
        { "mkdir a shared; ln -s ../shared a/.claude", "", "", "", "a/.claude shared|" },
        { "mkdir -p a/b; touch k.pem a/b/k.pem", "", "*.pem", "k.pem", "|a/b/k.pem" },
        { "mkdir -p a/.git x.lock", "**/.git **/x.lock", "", "", "a/.git x.lock|" },
        { "mkdir .git; touch .git/config .git/a.sh", "*.sh", ".git/config", "",
          ".git|.git/config" },
        { "mkdir s; touch s/a.sh s/b.pem", "*.sh s", "./s/ *.pem", "", "|s" },
        { "mkdir -p .git/hooks", ".git/hooks", "", ".git", ".git/hooks|" },
        { "mkdir d; touch d/real; ln -s d via; ln -s via/real .mcp.json", "", "", "",
          ".mcp.json d/real via|" },
        { "touch real; ln -s \"$PWD/real\" .env", "", "", "", ".env|real" },
        { "touch real; ln -s project/real ../out; ln -s ../out .env", "", "", "", ".env|real" },
        { "ln -s .. .vscode; ln -s .env .env; ln -s . .venv", "", "", "", ".env .venv .vscode|" },
        { "mkdir -p ci/workflows; ln -s ci .github", ".github/workflows", "", "",
          ".github ci/workflows|" },
        { "mkdir -p ci/w; ln -s ci .github; ln -s ci other", ".github/w/*.yml */x", "", "",
          ".github ci/w|" },
        { "mkdir store; echo gitdir: store >.git", "", "", "", ".git store|" },
    };

    ARRAY_FOREACH(c, cases) {
        host_shell("find . -mindepth 1 -delete; %s", c->files);
        open_workspace(c->protect, c->hide, c->unprotect);
        expect_text(guarded(), c->expected);
        workspace_free(take_ptr(workspace));
    }
}

Test(guards, cover_the_servers_own_paths)
{
    host_shell("mkdir bin state free; touch bin/tool; ln -s bin via");
    open_workspace("", "", "free state");
    workspace_protect(workspace, scratch_path("project/via/tool"));
    workspace_protect(workspace, scratch_path("project/free"));
    workspace_protect(workspace, scratch_path("project"));
    workspace_protect(workspace, "/usr");
    workspace_hide(workspace, scratch_path("project/state"));
    expect_text(guarded(), "bin/tool via|state");
}

Test(guards, change_on_a_replacement_but_not_on_a_write)
{
    host_shell("mkdir .git; touch .mcp.json");
    open_workspace("", "", "");
    RUN_LOOP_UNTIL(guard_callbacks > 0);
    expect_text(guarded(), ".git .mcp.json|");

    uint64_t generation = workspace_guard_generation(workspace);
    host_shell("echo 1 >.mcp.json; chmod 600 .mcp.json; touch .git/index other");
    sync_tree(workspace_tree(workspace));
    cr_expect_eq(workspace_guard_generation(workspace), generation);

    guard_callbacks = 0;
    host_shell("sed -i s/1/2/ .mcp.json");
    RUN_LOOP_UNTIL(guard_callbacks > 0);
    cr_expect_gt(workspace_guard_generation(workspace), generation);
}

Test(guards, leave_the_hosts_edit_during_a_visit_alone)
{
    host_shell("mkdir .vscode; echo 1 >.mcp.json");
    open_workspace("", "", "");

    struct workspace_run *run = begin_run();
    host_shell("sed -i s/1/2/ .mcp.json; rmdir .vscode");
    expect_text(guarded(), ".mcp.json|");
    host_shell("mkdir .vscode");
    expect_text(guarded(), ".mcp.json .vscode|");
    expect_text(end_run(run), "");
}

Test(guards, forget_a_path_that_was_deleted_before_the_visit)
{
    put_file("./.mcp.json", "");
    open_workspace("", "", "");
    run_with("rm .mcp.json");
    expect_contains(run_with("touch .mcp.json"), "was moved to");
}

Test(guards, take_what_appears_between_visits_at_once_and_mention_it_once)
{
    put_file("./.env", "");
    open_workspace("", "", "");
    expect_text(run_with(":"), "");
    host_shell("touch .mcp.json; sed -i s/a/b/ .env");
    expect_text(guarded(), ".mcp.json|.env");

    const char *notices = run_with(":");
    expect_contains(notices, ".mcp.json appeared since the last run");
    cr_expect_null(strstr(notices, ".env"));
    expect_text(run_with(":"), "");
}

Test(guards, wait_for_the_visits_that_saw_a_repository_or_a_secret_appear)
{
    open_workspace("", "", "");

    struct workspace_run *first = begin_run(), *second = begin_run();
    host_shell("mkdir .git .venv; touch .env");
    struct workspace_run *later = begin_run();
    expect_contains(end_run(first), ".git appeared during this run. It is protected");
    expect_text(guarded(), "|");
    expect_contains(end_run(second), ".env appeared during this run");
    expect_text(guarded(), ".git .venv|.env");
    expect_text(end_run(later), "");
}

Test(guards, hide_the_hosts_sockets_but_not_the_codes)
{
    host_shell("mkdir .git");
    put_socket("host");
    open_workspace("", "", "");

    struct workspace_run *run = begin_run();
    put_socket("own");
    put_socket(".git/daemon");
    host_shell("rm host");
    put_socket("host");
    end_run(run);
    put_socket("between");
    expect_text(guarded(), ".git|.git/daemon between host");
}

Test(guards, hide_the_hosts_fifos_but_not_the_codes)
{
    host_shell("mkfifo host");
    open_workspace("", "", "");

    struct workspace_run *run = begin_run();
    host_shell("mkfifo own");
    end_run(run);
    host_shell("mkfifo between");
    expect_text(guarded(), "|between host");
}

Test(guards, lapse_with_the_link_that_led_there)
{
    host_shell("mkdir a b; touch a/x.sh; ln -s a .vscode");
    open_workspace("*.sh", "", "");
    expect_text(guarded(), ".vscode a|");
    host_shell("ln -sfn b .vscode");
    expect_text(guarded(), ".vscode a/x.sh b|");
}

Test(guards, cover_a_crowded_directory_whole_and_say_so)
{
    cleanup_strv struct strv caveats = { 0 };

    open_workspace("", "*.pem", "");
    host_shell("mkdir -p a/crowd; touch a/key.pem; cd a/crowd; seq -f %%g.pem %d | xargs touch",
               MAX_MOUNTS);
    expect_text(guarded(), "|a/crowd a/key.pem");
    workspace_caveats(workspace, &caveats);
    expect_contains(joined(&caveats, "\n"), "a/crowd (hidden)");
    host_shell("rm a/crowd/1.pem");
    expect_contains(guarded(), "|a/crowd/10.pem ");
}

Test(guards, cover_a_path_that_is_too_long_to_mount_by_its_directory)
{
    const char *deep =
        fmt("%0*d", (int)(PATH_MAX - 16 * 251 + 172 - strlen(scratch_path("project/"))), 0);

    for (int i = 0; i < 15; i++)
        deep = fmt("%s/%0250d", deep, 0);
    host_shell("mkdir -p %1$s/%2$075d && touch %1$s/%2$075d/.envrc", deep, 0);
    open_workspace("", "", "");
    cr_expect_not(strstr(guarded(), ".envrc"));
    cr_expect(after_prefix(guarded(), deep));
}

Test(guards, take_what_appears_during_a_run_for_the_hosts_while_the_code_sleeps)
{
    open_workspace("", "", "");

    struct workspace_run *run = begin_run();
    code_at_work--;
    host_shell("mkdir .vscode; mkfifo pipe");
    expect_text(guarded(), ".vscode|pipe");
    code_at_work++;
    expect_contains(end_run(run), ".vscode appeared during this run");
}

Test(guards, do_not_let_code_take_the_place_of_what_the_host_removed_earlier)
{
    put_file("./.mcp.json", "");
    open_workspace("", "", "");

    struct workspace_run *run = begin_run();
    host_shell("rm .mcp.json");
    expect_text(guarded(), "|");
    host_shell("sleep 1.1; touch .mcp.json");
    expect_contains(end_run(run), "was moved to");
}

Test(guards, hide_a_socket_that_appears_beside_a_background_job)
{
    open_workspace("", "", "");
    run_with(":");
    code_at_work++;
    put_socket("either");
    expect_text(guarded(), "|either");
}

Test(guards, hold_when_the_index_is_full)
{
    host_shell("touch .env .mcp.json");
    open_workspace("", "", "");
    tree_limit(workspace_tree(workspace), SIZE_MAX, 0);
    expect_text(guarded(), ".mcp.json|.env");
    expect_contains(run_with("mkdir .vscode"), ".vscode is a protected name");
    cr_expect_not(exists(".vscode"));
}

Test(guards, fail_once_the_root_has_been_replaced)
{
    open_workspace("", "", "");
    host_shell("cd ..; mv project old; mkdir project");
    expect_contains(guarded(), "Restart the codecell server");
}

Test(guards, say_whether_git_is_writable)
{
    struct profile profile = { 0 };

    strv_add(&profile.workspace.protect, "**/.git");
    cr_expect_not(workspace_git_is_writable(&profile));
    strv_add(&profile.workspace.unprotect, ".git");
    cr_expect(workspace_git_is_writable(&profile));
    profile.workspace.mode = WORKSPACE_READ;
    cr_expect_not(workspace_git_is_writable(&profile));
    strv_done(&profile.workspace.protect);
    strv_done(&profile.workspace.unprotect);
}
