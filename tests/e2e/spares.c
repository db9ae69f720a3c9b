/* What is started ahead of a call, and what is skipped at its end, must change no result. */
#include "e2e/history_support.h"

#define USER_SITE "site=$(python3 -m site --user-site); mkdir -p $site; cd $site; "
#define AGE                                                                                        \
    "import os; uptime = float(open('/proc/uptime').read().split()[0]);"                           \
    "print(uptime - int(open('/proc/self/stat').read().split()[21]) / 100 > 0.4)"

TestSuite(spares, .timeout = 120);

/* Only a Python that has been waiting can be so old. */
static bool was_started_ahead(struct client *client, const char *arguments)
{
    usleep(600000);
    return streq(field_text(py(client, AGE, arguments), "stdout"), "True\n");
}

Test(spares, python_waits_although_code_has_installed_packages)
{
    skip_if_nested("its clocks start with it");

    struct client *client = serve();
    expect_ok(sh(client, USER_SITE "echo 'X = 1' >mine.py; mkdir more;"
                                   "echo 'Y = 2' >more/other.py; echo more >mine.pth"));

    const char *path = "import sys, site; print(sys.path[1:], site.USER_SITE)";
    const char *usual = field_text(sh(client, fmt("python3 -c '%s'", path)), "stdout");
    cr_assert(eventually(was_started_ahead(client, NULL)));
    usleep(600000); /* for the next to be waiting too */
    expect_stdout(py(client, fmt("%s; import mine, other, os\n"
                                 "print(mine.X, other.Y, os.getenv('PYTHONUSERBASE'))",
                                 path)),
                  fmt("%s1 2 None\n", usual));
}

Test(spares, a_package_that_a_preloaded_module_looked_for_is_found)
{
    struct client *client = serve(.profile = "{'python': {'preload': ['copy']}}");

    /* Up to Python 3.11, copy looks for Jython's. */
    expect_ok(
        sh(client, USER_SITE "mkdir -p org/python; echo 'PyStringMap = dict' >org/python/core.py"));

    const char *code = "import copy; print(\"org\" in __import__(\"sys\").modules)";
    const char *usual = field_text(sh(client, fmt("python3 -c '%s'", code)), "stdout");
    usleep(600000); /* for the spare to have imported it */
    expect_stdout(py(client, code), usual);
}

Test(spares, a_users_hook_runs_once)
{
    struct client *client = serve();

    expect_ok(sh(client, USER_SITE "echo 'print(\"hook\")' >usercustomize.py"));
    usleep(600000); /* for the spare to be waiting */
    expect_stdout(py(client, "print(1)"), "hook\n1\n");
}

Test(spares, python_waits_on_a_branch_and_sees_the_workspace_change)
{
    const char *on_branch = "{'branch': 'b'}";
    struct client *client = serve();

    skip_if_nested("its clocks start with it");
    expect_ok(sh(client, "echo ours >a", on_branch));
    cr_assert(eventually(was_started_ahead(client, on_branch)));
    usleep(600000); /* for the next to be waiting too */
    put_file(in_workspace("b"), "theirs\n");
    expect_stdout(sh(client, "cat a b", on_branch), "ours\ntheirs\n");
}

TestBothKinds(spares, a_spare_does_not_bring_a_discarded_branch_back)
{
    struct client *client = serve(.env = env);

    for (int wait_ms = 0; wait_ms < 300; wait_ms = 3 * wait_ms + 1) {
        expect_stdout(sh(client, "ls; touch a", "{'branch': 'b'}"), "");
        usleep(wait_ms * 1000); /* to meet the spare at each step */
        expect_ok(call_tool(client, "branches", "{'action': 'discard', 'branch': 'b'}"));
        expect_ok(sh(client, "sleep 0.05"));
        expect_fields(call_tool(client, "branches", "{'action': 'list'}"), "{'branches': []}");
    }
}

Test(spares, a_script_is_finalized_whatever_it_leaves_behind)
{
    static const char *const cases[] = {
        "f = open('out', 'w'); f.write('done')",
        "def cycle(): pass\nf = open('out', 'w'); f.write('done')",
        "import csv\ndef cycle(): pass\nw = csv.writer(open('out', 'w'), lineterminator=''); "
        "w.writerow(['done'])",
        "import os\nclass A:\n"
        "    def __del__(self, w=os.write, o=os.open): w(o('out', 65), b'done')\n"
        "__import__('sys').kept = A()",
        "import os; os.kept = open('out', 'w'); os.kept.write('done')",
        "import atexit; atexit.register(lambda: open('out', 'w').write('done'))",
        "import threading; threading.Timer(0.1, lambda: open('out', 'w').write('done')).start()",
        "import own",
        "import os\n"
        "class A:\n"
        "    def __del__(self, os=os): os.write(os.open('out', os.O_WRONLY | os.O_CREAT), "
        "b'done')\n"
        "a = A(); a.cycle = a",
        "import ctypes; c = ctypes.CDLL(None); c.fopen.restype = ctypes.c_void_p\n"
        "c.fputs(b'done', ctypes.c_void_p(c.fopen(b'out', b'w')))",
    };
    struct client *client = serve();

    put_file(in_workspace("own.py"), "import os\n"
                                     "class A:\n"
                                     "    def __del__(self, os=os):\n"
                                     "        os.write(os.open('out', 65), b'done')\n"
                                     "a = A()\n");
    ARRAY_FOREACH(code, cases) {
        expect_ok(py(client, *code));
        cr_expect_str_eq(get_file(in_workspace("out")) ?: "", "done", "%s", *code);
        unlink(in_workspace("out"));
    }
    expect_stdout(
        py(client, "import sys; sys.out = open(1, 'w', closefd=False); sys.out.write('a');"), "a");
    expect_stdout(py(client,
                     "import ctypes; c = ctypes.CDLL(None); c.fdopen.restype = ctypes.c_void_p\n"
                     "c.fputs(b'b', ctypes.c_void_p(c.fdopen(1, b'w')));"),
                  "b");
}

Test(spares, bytecode_is_cached_but_hides_no_edit)
{
    struct client *client = serve();

    in_project("echo 'X = 0' >old.py; echo 'def test(): assert 1' >test_old.py;"
               "touch -d '1 minute ago' *.py");
    expect_stdout(sh(client, "python3 -Bc 'import old'; PYTHONDONTWRITEBYTECODE=1 python3 -c "
                             "'import old'; ls"),
                  "old.py\ntest_old.py\n");
    expect_ok(sh(client, "python3 -m pytest -q && python3 -c 'import old' &&"
                         "ls __pycache__/old.*.pyc __pycache__/test_old.*pytest*.pyc"));
    expect_stdout(sh(client,
                     "for n in 1 2 3; do echo \"X = $n\" >old.py; touch -d @$EPOCHSECONDS old.py\n"
                     "python3 -c 'import old; print(old.X)'; done"),
                  "1\n2\n3\n");
    expect_stdout(sh(client,
                     "now=$((EPOCHSECONDS + 60))\n"
                     "for n in 0 1; do echo \"def test(): assert $n\" >test_old.py\n"
                     "touch -d @$now test_old.py; python3 -m pytest -q >/dev/null; echo $?; done"),
                  "1\n0\n");
}
