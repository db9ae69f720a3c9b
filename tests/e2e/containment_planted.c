/* What code leaves in the workspace for the server, which is not confined, to come upon. */
#include "canaries.h"

#include "base/fd.h"

#include <sys/ioctl.h>
#include <sys/stat.h>

TestSuite(containment_planted, .timeout = 120);

#define ONE_PIXEL_GIF "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"

Test(containment_planted, a_symlink_does_not_make_the_server_show_a_host_file)
{
    const char *picture = in_home("private.gif");
    struct client *client = serve();

    host_shell("echo " ONE_PIXEL_GIF " | base64 -d >'%s'", picture);
    cr_expect_eq(sh(client, "echo " ONE_PIXEL_GIF " | base64 -d >own.gif")->images, 1);
    cr_expect_eq(expect_stdout(sh(client, fmt("ln -s '%s' link.gif", picture)), "")->images, 0);
}

Test(containment_planted, root_shows_no_image_that_code_could_not_read)
{
    if (geteuid() != 0)
        cr_skip_test("only root can read what its sandbox cannot");
    in_project("chown 12345 . && echo " ONE_PIXEL_GIF " | base64 -d >private && chmod 600 private");
    cr_expect_eq(expect_stdout(sh(serve(), "mv private a.gif"), "")->images, 0);
}

Test(containment_planted, a_symlink_at_a_guarded_name_brings_nothing_in)
{
    const char *canary = put_canary(in_home("private/file"));

    host_shell("cd '%s' && ln -s '%s' .claude && ln -s '%s' .mcp.json && ln -s '%s' .env",
               in_workspace(""), in_home("private"), canary, in_home("private/new"));

    struct client *client = serve();
    expect_unreadable(client, ".claude/file", NULL);
    expect_unreadable(client, ".mcp.json", NULL);
    expect_unreadable(client, canary, NULL);
    cr_expect_not(exists(in_home("private/new")));
}

Test(containment_planted, a_symlink_cannot_redirect_a_mount)
{
    static const char profile[] = "{'mounts': [{'path': '%s'}]}";

    put_canary(in_home("private/file"));
    cr_assert_eq(symlink(in_home("private"), in_workspace("data")), 0);
    expect_refusal(sh(serve(.profile = fmt(profile, in_workspace("data"))), "cat data/file"),
                   "symlink");
}

Test(containment_planted, a_fifo_is_never_read)
{
    static const char *const names[] = { ".git", ".venv/pyvenv.cfg", ".python-version" };
    int fifos[ARRAY_LEN(names)], unread;

    host_shell("cd '%s' && mkdir -p .venv/bin && ln -s /usr/bin/python3 .venv/bin/python",
               in_workspace(""));
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        cr_assert_eq(mkfifo(in_workspace(names[i]), 0666), 0);
        fifos[i] = open(in_workspace(names[i]), O_RDWR | O_CLOEXEC);
        cr_assert_eq(write_all(fifos[i], "x", 1), 0);
    }

    struct client *client = serve();
    expect_stdout(sh(client, "mkfifo plot.png"), "");
    expect_both_languages_work(client, NULL);
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        cr_expect(ioctl(fifos[i], FIONREAD, &unread) == 0 && unread == 1, "%s was read", names[i]);
        close(fifos[i]);
    }
}

Test(containment_planted, a_git_file_cannot_bring_in_another_repository)
{
    const char *other = in_home("other");

    put_canary(fmt("%s/file", other));
    host_shell("cd '%s' && git init -q && git add file && "
               "git -c user.name=a -c user.email=a@a.test commit -qm a",
               other);

    /* Code's own would be quarantined, but one can come in an archive or from an older release. */
    put_file(in_workspace(".git"), fmt("gitdir: %s/.git\n", other));
    expect_stdout(sh(serve(), "git show HEAD:file 2>/dev/null; echo ran"), "ran\n");
}

Test(containment_planted, a_virtual_environment_cannot_bring_in_the_home)
{
    /* The worst case: a home that looks like a Python installation. */
    const char *python = put_script(in_home("bin/python3"), "exit 1");
    const char *const canaries[] = { put_canary(in_home("file")), put_canary(in_home("bin/file")) };

    put_file(in_home("lib/python3.12/os.py"), "");
    expect_stdout(sh(serve(), fmt("mkdir -p .venv/bin && ln -s '%s' .venv/bin/python &&\n"
                                  "echo 'home = %s' >.venv/pyvenv.cfg",
                                  python, in_home("bin"))),
                  "");

    struct client *client = serve();
    ARRAY_FOREACH(canary, canaries)
        expect_unreadable(client, *canary, NULL);
}

Test(containment_planted, no_program_in_the_workspace_runs_on_the_host)
{
    static const char *const names[] = { "bwrap", "git", "python3", "systemd-run", "busctl" };
    const char *trace = scratch_path("ran on the host"), *bin = in_workspace("bin");

    ARRAY_FOREACH(name, names)
        put_script(fmt("%s/%s", bin, *name), fmt(": >'%s'; exit 1", trace));
    put_script(in_workspace(".venv/bin/python"), fmt(": >'%s'; exit 1", trace));
    cr_assert_eq(symlink(bin, in_home("linked")), 0);

    const char *path = fmt("PATH=%s:bin:%s:/usr/bin:/bin", bin, in_home("linked"));
    struct client *client = serve(.env = LIST(path));
    expect_stdout(sh(client, "echo made >file"), "");
    shut_down(client);
    cr_expect_not(exists(trace));
}

Test(containment_planted, a_repository_cannot_make_ignore_rules_of_a_host_file)
{
    const char *secret = put_file(in_home("password"), "guess\n");

    /* Code's own would lose these as its run ends, but an older release let it keep them. */
    in_project("mkdir -p a/.git b/.git/info; ln -s '%1$s' b/.git/info/exclude\n"
               "printf '[core]\\nexcludesFile = %1$s' >a/.git/config",
               secret);
    expect_fields(sh(serve(), "mkdir {a,b}/guess; touch {a,b}/guess/{1..60}"), "{'folded': null}");
}
