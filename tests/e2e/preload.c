/* python.preload: a call is quicker for it, and otherwise none the wiser. */
#include "support/client.h"

#include <stdio.h>

/* Whether `early` was there before the code imported it. */
#define AHEAD "import sys; ahead = 'early' in sys.modules; import early\n"

/* Ends a module, so that a test can tell when a spare has come this far. */
#define MARK "\nopen('loaded', 'w').close()\n"

TestSuite(preload, .timeout = 120);

static void put_module(const char *name, const char *source)
{
    put_file(scratch_path(fmt("lib/%s.py", name)), source);
}

static void await_mark(void)
{
    cr_assert(eventually(unlink(in_workspace("loaded")) == 0));
}

/* A server whose spare has come to the MARK in one of `modules`. */
static struct client *serve_preloading(const char *modules)
{
    const char *lib = scratch_path("lib");
    struct client *client =
        serve(.profile = fmt("{'mounts': [{'path': '%s'}], 'env': {'set': {'PYTHONPATH': '%s'}}, "
                             "'python': {'preload': [%s]}}",
                             lib, lib, modules));

    rpc(client, "tools/list", NULL);
    await_mark();
    return client;
}

static struct client *serve_early(const char *source)
{
    put_module("early", fmt("%s" MARK, source));
    return serve_preloading("'early'");
}

Test(preload, a_module_is_there_ahead_and_leaves_no_trace)
{
    struct client *client =
        serve_early("import os; print('out'); os.write(2, b'err'); os.read(0, 9)");

    expect_fields(py(client,
                     "names = [name for name in dir() if name[0] != '_']\n" AHEAD
                     "print(ahead, names, input())",
                     "{'stdin': 'in'}"),
                  "{'stdout': 'True [] in\\n', 'stderr': ''}");
}

Test(preload, a_missing_or_broken_module_is_passed_over)
{
    put_module("broken", "print('noise'); raise SystemExit(3)");
    put_module("early", MARK);

    struct client *client = serve_preloading("'absent', 'broken', 'early'");
    expect_fields(py(client, AHEAD "print(ahead)"), "{'stdout': 'True\\n', 'stderr': ''}");
    await_mark();
    expect_fields(py(client, "import broken"), "{'stdout': 'noise\\n', 'exit_code': 3}");
}

Test(preload, a_module_that_hangs_holds_up_no_call)
{
    struct client *client = serve_early("import time" MARK "time.sleep(100)");

    expect_stdout(py(client, "print(1)"), "1\n");
    await_mark();
    expect_stdout(sh(client, "echo 2"), "2\n");
}

Test(preload, a_module_that_ends_python_costs_no_call)
{
    struct client *client = serve_early("import os" MARK "os.system('(sleep 0.1; >loaded) &')\n"
                                        "os._exit(1)");

    await_mark();
    expect_stdout(py(client, "print(1)"), "1\n");
}

Test(preload, the_workspace_still_shadows)
{
    struct client *client = serve_early("origin = 'library'");

    put_file(in_workspace("early/__init__.py"), "origin = 'package'" MARK);
    expect_stdout(py(client, "import early; print(early.origin)"), "package\n");
}

Test(preload, a_module_that_the_code_writes_still_shadows)
{
    struct client *client = serve_early("origin = 'library'");

    expect_stdout(py(client, "open('early.py', 'w').write('origin = 1')\n"
                             "import early; print(early.origin)"),
                  "1\n");
}

Test(preload, a_variable_set_before_the_import_takes_effect)
{
    struct client *client = serve_early("import os; threads = os.getenv('THREADS')");

    expect_stdout(py(client, "import os; os.environ['THREADS'] = '3'\n"
                             "import early; print(early.threads)"),
                  "3\n");
}

Test(preload, a_session_that_does_not_begin_with_the_module_imports_it_itself)
{
    struct client *client = serve_early("");

    py(client, "x = 1", IN_SESSION);
    expect_stdout(py(client, AHEAD "print(ahead)", IN_SESSION), "False\n");
}

Test(preload, an_upgrade_is_seen)
{
    struct client *client = serve_early("version = 1");

    put_module("early.new", "version = 22");
    cr_assert_eq(rename(scratch_path("lib/early.new.py"), scratch_path("lib/early.py")), 0);
    expect_stdout(py(client, "import early; print(early.version)"), "22\n");
}

Test(preload, two_sandboxes_share_no_random_state)
{
    struct client *client = serve_early("import random");
    const char *code = AHEAD "print(early.random.random()); assert ahead; hash('a')";
    const struct reply *first = py(client, code);

    await_mark();

    const struct reply *second = py(client, code);
    cr_expect_str_neq(field_text(first, "stdout"), field_text(second, "stdout"));
    cr_expect_str_neq(field_text(first, "result"), field_text(second, "result"));
}

Test(preload, the_data_profile_keeps_pictures_wide_tables_and_settings)
{
    require_modules("pandas matplotlib");

    struct client *client = serve(.flags = LIST("--profile", "data"));
    const char *patient = "{'timeout': 100, 'wait': 100}";

    expect_ok(py(client, "import pandas, matplotlib.pyplot", patient));

    const struct reply *reply = py(client,
                                   "import numpy, pandas, matplotlib.pyplot as plt\n"
                                   "plt.plot([1, 2]); pandas.DataFrame(numpy.eye(30))",
                                   patient);
    cr_expect_eq(reply->images, 1);
    expect_field_lacks(reply, "result", "...");

    put_file(in_workspace("matplotlibrc"), "lines.linewidth: 7\n");
    expect_stdout(py(client,
                     "import matplotlib.pyplot as plt; print(plt.rcParams['lines.linewidth'])",
                     patient),
                  "7.0\n");
}
