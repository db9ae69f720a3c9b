/* Python outside a session: a script, with a value and a clean traceback. */
#include "support/client.h"

TestSuite(python, .timeout = 120);

Test(python, the_last_expression_is_the_result)
{
    static const struct {
        const char *code, *fields;
    } cases[] = {
        { "x = 6\nx * 7", "{'result': '42'}" },
        { "6 * 7  # a comment;", "{'result': '42'}" },
        { "6 * 7;  # silenced", "{'result': null}" },
        { "len('\xc3\xa9;') ;", "{'result': null}" },
        { "None", "{'result': null}" },
        { "if True:\n    42", "{'result': null}" },
        { "\xef\xbb\xbfx = 1\r\nx\r\n", "{'result': '1'}" },
        { "# nothing", "{'status': 'ok', 'result': null}" },
        { "import asyncio\nawait asyncio.sleep(0, 5)", "{'result': '5'}" },
        { "import asyncio\nasyncio.run(asyncio.sleep(0, 5))", "{'result': '5'}" },
    };
    struct client *client = serve();

    ARRAY_FOREACH(c, cases)
        expect_fields(py(client, c->code), c->fields);
}

Test(python, the_namespace_is_main_and_holds_nothing_of_ours)
{
    expect_stdout(py(serve(), "print([n for n in dir() if n[:2] != '__'], __name__)\n"
                              "import __main__\n"
                              "print(vars(__main__) is globals())"),
                  "[] __main__\nTrue\n");
}

Test(python, tracebacks_show_the_code_and_none_of_our_frames)
{
    static const struct {
        const char *code, *type, *shown;
    } cases[] = {
        { "def f(d):\n    return d['k']\nf({})", "KeyError", "return d['k']" },
        { "try: 1/0\nexcept Exception as e: raise OSError from e", "OSError", "try: 1/0" },
        { "x = (1,\n", "SyntaxError", "x = (1," },
        { "return 5", "SyntaxError", "return 5" },
        { "def f(): f()\nf()", "RecursionError", "Previous line repeated" },
        { "class E(Exception):\n    def __str__(s): 1/0\nraise E", "E", "raise E" },
        { "class R:\n    def __repr__(s): 1/0\nR()", "ZeroDivisionError", "__repr__" },
        { "async def f(): [][0]\nawait f()", "IndexError", "await f()" },
        { "import os\nos.system(5)", "TypeError", "os.system(5)" },
    };
    struct client *client = serve();

    ARRAY_FOREACH(c, cases) {
        const struct reply *reply = py(client, c->code);

        expect_fields(reply,
                      fmt("{'exit_code': 1, 'stderr': '', 'error': {'type': '%s'}}", c->type));
        expect_field_has(reply, "error/traceback", c->shown);
        expect_field_lacks(reply, "error/traceback", "codecell");
        expect_field_lacks(reply, "error/traceback", "asyncio");
    }
}

Test(python, tracebacks_fold_a_long_way_through_installed_packages)
{
    const char *chain =
        "def a(f): b(f)\ndef b(f): c(f)\ndef c(f): d(f)\ndef d(f): e(f)\ndef e(f): f()";
    const char *code = "import sys; sys.path.append('%s'); import chain\nchain.%s(lambda: 1 / 0)";
    struct client *client = serve();

    put_file(in_workspace("site-packages/chain.py"), chain);
    put_file(in_workspace("own/chain.py"), chain);

    const struct reply *folded = py(client, fmt(code, "site-packages", "a"));
    expect_field_has(folded, "error/traceback", ", in a\n");
    expect_field_has(folded, "error/traceback", "[3 more frames in installed packages]");
    expect_field_lacks(folded, "error/traceback", ", in c\n");
    expect_field_has(folded, "error/traceback", ", in e\n");
    expect_field_has(folded, "error/traceback", ", in <lambda>\n");
    expect_field_has(py(client, fmt(code, "site-packages", "c")), "error/traceback", ", in d\n");
    expect_field_has(py(client, fmt(code, "own", "a")), "error/traceback", ", in c\n");
}

Test(python, every_way_out_gives_its_exit_code)
{
    static const struct {
        const char *code, *fields;
    } cases[] = {
        { "exit()", "{'status': 'ok', 'exit_code': 0}" },
        { "raise SystemExit(260)", "{'exit_code': 4, 'error': null}" },
        { "exit('why')", "{'exit_code': 1, 'stderr': 'why\\n', 'error': null}" },
        { "raise KeyboardInterrupt", "{'exit_code': 130}" },
        { "import os; print(1); os._exit(7)", "{'exit_code': 7, 'stdout': '1\\n'}" },
        { "import os; os.kill(os.getpid(), 15)", "{'exit_code': 143}" },
        { "import os; os.execlp('sh', 'sh', '-c', 'exit 9')", "{'exit_code': 9}" },
    };
    struct client *client = serve();

    ARRAY_FOREACH(c, cases)
        expect_fields(py(client, c->code), c->fields);
}

Test(python, it_ends_as_a_script_does)
{
    expect_stdout(py(serve(), "import atexit, threading\n"
                              "def late(): threading.main_thread().join(); print('thread')\n"
                              "threading.Thread(target=late).start()\n"
                              "atexit.register(print, 'atexit')\n"
                              "f = open('unclosed', 'w'); f.write('kept');"),
                  "thread\natexit\n");
    cr_expect_str_eq(get_file(in_workspace("unclosed")), "kept");
}

Test(python, output_of_c_and_of_children_keeps_its_place)
{
    expect_stdout(py(serve(), "import ctypes, os, subprocess\n"
                              "print(1)\n"
                              "ctypes.CDLL(None).printf(b'2\\n')\n"
                              "subprocess.run(['echo', '3'])\n"
                              "print(4, end=' ')\n"
                              "os.system('echo 5 >/dev/stdout')\n"
                              "print('\\u20ac', end='')"),
                  "1\n2\n3\n4 5\n\xe2\x82\xac");
}

Test(python, workers_can_use_functions_from_the_code)
{
    expect_stdout(py(serve(),
                     "from concurrent.futures import ProcessPoolExecutor\n"
                     "def cube(n): return n ** 3\n"
                     "with ProcessPoolExecutor(2) as pool: print(*pool.map(cube, [2, 3]))"),
                  "8 27\n");
}

Test(python, modules_in_the_workspace_are_for_the_code_alone)
{
    static const char *const names[] = { "ast",    "asyncio", "json",     "linecache",
                                         "signal", "re",      "traceback" };
    struct client *client = serve();

    ARRAY_FOREACH(name, names)
        put_file(in_workspace(fmt("%s.py", *name)), "MINE = 1\n");

    const struct reply *reply = py(client,
                                   "import ast, linecache\n"
                                   "async def f(): return [ast.MINE][1]\n"
                                   "await f()",
                                   IN_SESSION);
    expect_field_has(reply, "error/traceback", "[ast.MINE][1]");
    expect_fields(py(client, "import re, traceback\nre.MINE + traceback.MINE", IN_SESSION),
                  "{'result': '2'}");
    cr_expect_neq(access(in_workspace("__pycache__"), F_OK), 0);
}

Test(python, a_timeout_says_where_the_code_was)
{
    struct client *client = serve();
    const struct reply *reply;
    int seconds = 1;

    /* On a busy machine the time may be up before the code has begun. */
    do
        reply = py(client, "import time; print(flush=True)\ntime.sleep(100)",
                   fmt("{'timeout': %d}", seconds));
    while (!*field_text(reply, "stdout") && (seconds *= 2) <= 8);
    expect_fields(reply, "{'status': 'timeout'}");
    expect_text_has(reply, "time.sleep(100)");
}

Test(python, it_needs_no_new_process)
{
    struct client *client = serve(.flags = LIST("--profile", "strict"));

    expect_fields(py(client, "import asyncio\nawait asyncio.sleep(0, 5)"), "{'result': '5'}");
    expect_fields(py(client, "import os; os.fork()", IN_SESSION), "{'status': 'error'}");
    expect_fields(py(client, "os.name == 'posix'", IN_SESSION), "{'result': 'True'}");
}
