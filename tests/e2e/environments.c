/* The private layers over the project's Python environments. */
#include "support/client.h"

TestSuite(environments, .timeout = 120);

#define SITE "$(echo .venv/lib/*/site-packages)"
#define HAS(module) "python -c 'import " module "' 2>/dev/null && echo yes || echo no"

static void make_environment(const char *name)
{
    host_shell(PYTHON " -m venv --without-pip '%s'", in_workspace(name));
}

TestBothKinds(environments, what_code_installs_lasts_and_the_user_is_told_how_to_have_it)
{
    make_environment(".venv");
    put_file(in_workspace("uv.lock"), "");

    const char *before = fingerprint();
    struct client *client = serve(.env = env);
    expect_notice(sh(client, "echo 'N = 1' >" SITE "/mine.py"),
                  "The changes to .venv last across calls, but only in the sandbox, and undo "
                  "leaves them. To have them, "
                  "the user must run `uv sync`, or the same `pip install`");
    expect_fields(py(client, "import mine; mine.N"), "{'result': '1', 'notices': null}");
    expect_stdout(sh(client, HAS("mine"), "{'branch': 'a'}"), "yes\n");
    shut_down(client);
    expect_fields(py(serve(.env = env), "import mine; mine.N"), "{'result': '1', 'notices': null}");
    expect_text(fingerprint(), before);
}

Test(environments, a_new_one_is_not_called_read_only)
{
    struct client *client = serve();
    const struct reply *reply = sh(client, "python -m venv --without-pip .venv");

    expect_notice(reply, "what code changes there from now on stays in the sandbox");
    cr_expect_null(strstr(notices_of(reply), "read-only"), "%s", reply->text);
    expect_ok(sh(client, "touch " SITE "/mine.py"));
    expect_notice(sh(client, "mkdir .git; touch .git/pyvenv.cfg"), ".git appeared during this run");
}

TestBothKinds(environments, what_code_removes_stays_removed)
{
    make_environment(".venv");
    in_project("touch " SITE "/theirs.py");

    struct client *client = serve(.env = env);
    expect_notice(sh(client, "rm " SITE "/theirs.py"), "The changes to .venv");
    shut_down(client);
    expect_stdout(sh(serve(.env = env), HAS("theirs")), "no\n");
}

TestBothKinds(environments, the_layer_goes_when_the_user_changes_theirs_but_not_under_a_session)
{
    skip_if_nested("its sessions end when their guards change");
    make_environment(".venv");

    struct client *client = serve(.env = env);
    expect_ok(sh(client, "touch " SITE "/mine.py", IN_SESSION));
    in_project("mkdir " SITE "/__pycache__");
    expect_fields(sh(client, HAS("mine")), "{'stdout': 'yes\\n', 'notices': null}");

    in_project("touch " SITE "/theirs.py");

    const struct reply *reply =
        expect_stdout(sh(client, HAS("mine") ";" HAS("theirs")), "no\nyes\n");
    expect_notice(reply, "The user has changed .venv");
    expect_fields(sh(client, HAS("mine"), IN_SESSION), "{'stdout': 'yes\\n', 'notices': null}");
    shut_down(client);

    expect_fields(sh(serve(.env = env), HAS("mine")), "{'stdout': 'no\\n', 'notices': null}");
    host_shell("! find '%s' -name mine.py | grep .", in_home(".local/state"));
}

TestBothKinds(environments, one_made_inside_works_outside_and_takes_installs_in_its_session)
{
    struct client *client = serve(.env = env);

    expect_ok(
        sh(client, "python3 -m venv --without-pip .venv && touch " SITE "/first.py", IN_SESSION));
    in_project(".venv/bin/python -c 'import first'");
    expect_stdout(sh(client, ". .venv/bin/activate; touch " SITE "/second.py;" HAS("first, second"),
                     IN_SESSION),
                  "yes\n");
}

Test(environments, each_has_the_python_that_made_it)
{
    const char *base = scratch_path("python");

    host_shell("mkdir -p '%1$s/bin' '%1$s/lib' && cp \"$(realpath " PYTHON
               ")\" '%1$s/bin' && cd '%1$s' && "
               "cp -rs /usr/lib/$(ls bin) lib && cp --remove-destination /usr/lib/$(ls bin)/os.py "
               "lib/*/ && "
               "bin/* -m venv --without-pip '%2$s'",
               base, in_workspace("docs/env"));
    make_environment(".venv");
    expect_stdout(
        sh(serve(), ". docs/env/bin/activate; python -c 'import sys; print(sys.base_prefix)'"),
        fmt("%s\n", base));
}

TestBothKinds(environments, the_users_own_site_stays_out_of_one_but_what_was_kept_does_not)
{
    struct client *client = serve(.env = env);

    expect_ok(
        sh(client, "site=$(python3 -m site --user-site); mkdir -p $site; touch $site/kept.py"));
    shut_down(client);
    make_environment(".venv");
    host_shell("site=$(HOME='%s' " PYTHON
               " -m site --user-site); mkdir -p $site; touch $site/own.py",
               in_home(""));
    /* A copy of the user's site lies among the kept files, and cannot be told from them. */
    expect_stdout(sh(serve(.env = env), HAS("kept") "; " PYTHON " -c 'import own, kept'"), "yes\n");
    if (!env && can_mount_overlays())
        expect_stdout(sh(serve(), HAS("own")), "no\n");
}

Test(environments, without_overlays_a_large_one_is_copied_on_first_need)
{
    make_environment(".venv");
    in_project("truncate -s 40M .venv/large");

    struct client *client = serve(.env = LIST("CODECELL_OVERLAY=off"));
    expect_notice(sh(client, "touch .venv/bin/new"), "run this again");
    expect_ok(sh(client, "touch .venv/bin/new"));
    expect_no_file(".venv/bin/new");
}

Test(environments, removing_one_says_how_to_make_it_again)
{
    skip_if_nested("it words the failure otherwise");
    make_environment(".venv");

    struct client *client = serve();
    expect_notice(sh(client, "rm -rf .venv"), "-m venv --clear");
    expect_ok(sh(client, "python3 -m venv --clear --without-pip .venv"));
    expect_stdout(py(client, "import sys; print(sys.prefix[-5:])"), ".venv\n");
}

Test(environments, one_that_code_has_emptied_is_explained)
{
    in_project("python3 -m venv --without-pip .venv");

    struct client *client = serve();
    expect_notice(sh(client, "rm -r .venv/*"), "undo leaves them");
    expect_notice(py(client, "1"), "`python3 -m venv .venv`");
    expect_ok(sh(client, "python3 -m venv --without-pip .venv"));
    expect_fields(py(client, "1"), "{'result': '1'}");
}
