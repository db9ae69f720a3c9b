#include "fixture.h"
#include "git/git_config.h"
#include "support/machine.h"

static void set_up(void)
{
    require_program("git");
    enter_project();
    host_shell("mkdir ../home");
}

TestSuite(git_targets, .init = set_up, .fini = close_workspace, .timeout = 120);

Test(git_targets, are_guarded)
{
    static const struct {
        const char *set_up, *expected;
    } cases[] = {
        { "mkdir h; git config core.hooksPath h", ".git h" },
        { "mkdir h; git config core.hooksPath \"$PWD/h/\"", ".git h" },
        { "mkdir h; git config --global core.hooksPath h", ".git h" },
        { "mkdir h; touch s; ln -s ../s h/pre-push; git config core.hooksPath h", ".git h s" },
        { "touch s; ln -s ../../s .git/hooks/pre-commit", ".git s" },
        { "mkdir h; rm -r .git/hooks; ln -s ../h .git/hooks", ".git h" },
        { "touch s; git config -f shared core.fsmonitor ./s; git config include.path ../shared",
          ".git s shared" },
        { "touch c; git config 'includeIf.onbranch:x y.path' ../c", ".git c" },
        { "git config -f c include.path c; git config include.path ../c", ".git c" },
        { "mkdir t; touch t/f.py x; git config filter.a.clean 'python3 t/f.py --to t %f'",
          ".git t/f.py" },
        { "touch 'a b'; git config diff.x.textconv \"sh 'a b'\"", ".git a b" },
        { "touch m; git config merge.x.driver '$(git rev-parse --show-toplevel)/m %A'", ".git m" },
        { "mkdir t; touch t/x list; git config alias.a '!t/x >>list'", ".git t/x" },
        { "touch m; git config commit.template m", ".git" },
        { GIT "init -q --bare o; git remote add o ./o", ".git o/config o/hooks" },
        { GIT "init -q a; mkdir a/h; git -C a config core.hooksPath h", ".git a/.git a/h" },
        { "touch c; ln -s ../project/c ~/.gitconfig", ".git c" },
        { "mkdir h; mv .git ..; git config core.hooksPath project/h", "h" },
    };

    ARRAY_FOREACH(c, cases) {
        host_shell("find . ../home -mindepth 1 -delete; " GIT "init -q; %s", c->set_up);
        open_workspace("", "", "");
        expect_text(guarded(), fmt("%s|", c->expected));
        workspace_free(take_ptr(workspace));
    }
}

Test(git_targets, follow_a_change_of_the_settings)
{
    host_shell(GIT "init -q; mkdir a b; touch s");
    open_workspace("", "", "");
    expect_text(guarded(), ".git|");
    host_shell("git config --global core.hooksPath a");
    expect_text(guarded(), ".git a|");
    host_shell("rm ~/.gitconfig; printf '[core]\\nhooksPath=b' >>.git/config");
    expect_text(guarded(), ".git b|");
    host_shell("ln -s ../s b/post-merge");
    expect_text(guarded(), ".git b s|");
}

Test(git_targets, that_do_not_exist_cannot_be_planted)
{
    host_shell(GIT "init -q; git config core.hooksPath t/h; git config core.pager ./page");
    open_workspace("", "", "");
    expect_contains(run_with("mkdir -p t/h"), "t/h is a protected name");
    expect_contains(run_with("touch page"), "page is a protected name");
}

static void add_setting(void *data, const char *key, const char *value)
{
    strv_addf((struct strv *)data, "%s\n%s", key, value);
}

Test(git_targets, settings_are_read_as_git_reads_them)
{
    static const char *const texts[] = {
        "[core]\n\tbare = false\n\tworktree = ../a b \r\n",
        "\xef\xbb\xbf[core]\r\nworktree=\"a#\\\"b \" ; why\r\n",
        "[a] b = c # d\n# [e]\n; f = g\nh = i",
        "[a \"B.c\\\"]\"]\nd = e\\\n  f\\\r\ng\n[h.i]j=\\t\\\\k\\n",
        "[a]\nb =\nc = \"\"\n",
    };

    ARRAY_FOREACH(text, texts) {
        cleanup_strv struct strv settings = { 0 };

        put_file("./config", *text);
        host_shell("git config -f config -z --list | tr '\\0' '|' >gits");
        git_config_parse(*text, strlen(*text), add_setting, &settings);
        expect_text(fmt("%s|", joined(&settings, "|")), get_file("gits"));
    }
}
