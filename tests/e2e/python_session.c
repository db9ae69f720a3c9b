/* Python in a session: what carries over, and what must not. */
#include "support/client.h"

#define STARTED "open('started', 'w').close()"

TestSuite(python_session, .timeout = 120);

/* Cancels code once it has come to STARTED. */
static void interrupt(struct client *client, const char *code)
{
    int id = start_py(client, code, IN_SESSION);

    cr_assert(eventually(unlink(in_workspace("started")) == 0));
    send_cancel(client, id);
}

Test(python_session, state_and_streams_survive_what_the_code_does_to_them)
{
    static const char *const abuses[] = {
        "1 / 0",
        "exit(3)",
        "sys.stdout.close(); sys.stderr.close(); sys.stdin.close()",
        "sys.stdout = sys.stderr = sys.stdin = None",
        "sys.stdout = io.TextIOWrapper(sys.stdout.buffer)",
        "sys.stdout = io.TextIOWrapper(sys.stdout.detach())",
        "print('unsent', end=''); os.close(0); os.close(1); os.close(2)",
        "if os.fork() == 0: exit(5)\nos.wait()",
        "if os.fork(): os.wait()",
        "sys.path.clear(); os.chdir('/'); [][0]",
    };
    struct client *client = serve();

    py(client, "import io, logging, os, sys\nlogging.basicConfig(format='%(message)s')",
       IN_SESSION);
    ARRAY_FOREACH(abuse, abuses) {
        py(client, *abuse, IN_SESSION);
        expect_fields(py(client, "print(input()); logging.error('e')",
                         "{'session': 'a', 'stdin': 'in\\nunread\\n'}"),
                      "{'stdout': 'in\\n', 'stderr': 'e\\n', 'state_lost': null}");
    }
}

Test(python_session, state_survives_running_out_of_descriptors)
{
    struct client *client = serve();

    expect_fields(py(client,
                     "import resource\n"
                     "resource.setrlimit(resource.RLIMIT_NOFILE, (300, 300))\n"
                     "files = []\n"
                     "while True: files.append(open('/dev/null'))",
                     IN_SESSION),
                  "{'error': {'type': 'OSError'}}");
    expect_stdout(py(client, "print(len(files) > 200)", IN_SESSION), "True\n");
}

Test(python_session, earlier_calls_keep_their_source_value_and_future_imports)
{
    struct client *client = serve();

    py(client, "from __future__ import annotations\ndef f(): return 1 / 0\n21", IN_SESSION);
    expect_fields(py(client, "def g(x: Undefined): pass\n_ * 2", IN_SESSION), "{'result': '42'}");
    expect_field_has(py(client, "f()", IN_SESSION), "error/traceback", "return 1 / 0");
    expect_stdout(py(client, "import inspect; print(inspect.getsource(f), end='')", IN_SESSION),
                  "def f(): return 1 / 0\n");
}

Test(python_session, an_interpreter_that_ends_is_replaced)
{
    static const char *const endings[] = {
        "os._exit(3)",
        "os.abort()",
        "os.closerange(3, 1000)",
        "os.write(255, b'garbage'); time.sleep(100)",
    };
    struct client *client = serve();

    ARRAY_FOREACH(ending, endings) {
        expect_stdout(py(client, "print('os' in dir()); import os, time", IN_SESSION), "False\n");
        expect_fields(py(client, *ending, IN_SESSION), "{'state_lost': true}");
    }
}

Test(python_session, a_death_between_calls_is_reported_by_the_next)
{
    struct client *client = serve();
    const char *pid = field_text(py(client, "import os; os.getpid()", IN_SESSION), "result");

    sh(client, fmt("kill -9 %s; while [ -e /proc/%s ]; do sleep 0.01; done", pid, pid), IN_SESSION);
    expect_fields(py(client, "'os' in dir()", IN_SESSION),
                  "{'result': 'False', 'state_lost': true}");
}

Test(python_session, an_interrupt_spares_state_and_earlier_servers)
{
    const char *server = sleep_mark(), *child = sleep_mark();
    const char *const waits[] = {
        STARTED "\nwhile True: pass",
        STARTED "\nawait asyncio.sleep(100)",
        fmt("while True: os.system('touch started; exec sleep %s')", child),
        fmt("subprocess.run('touch started; exec sleep %s', shell=True)", child),
    };
    struct client *client = serve();

    py(client,
       fmt("import asyncio, os, signal, subprocess\n"
           "server = subprocess.Popen(['sleep', '%s'])\n"
           "signal.signal(signal.SIGINT, signal.SIG_IGN)",
           server),
       IN_SESSION);
    ARRAY_FOREACH(wait, waits) {
        interrupt(client, *wait);
        expect_stdout(py(client, "print(server.poll())", IN_SESSION), "None\n");
    }
    cr_expect(eventually(!is_sleeping(child)));
}

Test(python_session, a_kill_spares_earlier_servers)
{
    const char *server = sleep_mark(), *child = sleep_mark();
    struct client *client = serve();

    py(client, fmt("import signal, subprocess; s = subprocess.Popen(['sleep', '%s'])", server),
       IN_SESSION);
    interrupt(client, fmt("signal.signal(signal.SIGINT, signal.SIG_IGN)\n"
                          "subprocess.run('touch started; exec sleep %s', shell=True)",
                          child));
    expect_stdout(py(client, "print('s' in dir())", IN_SESSION), "False\n");
    cr_expect(eventually(!is_sleeping(child)));
    cr_expect(is_sleeping(server));
}

Test(python_session, an_interrupt_never_reaches_the_next_call)
{
    struct client *client = serve();

    py(client, "import time; kept = 1", IN_SESSION);
    for (int i = 0; i < 50; i++) {
        py(client, fmt("time.sleep(%d / 25000)", i), "{'session': 'a', 'timeout': 0.001}");
        expect_fields(py(client, "kept", IN_SESSION), "{'status': 'ok', 'result': '1'}");
    }
}

Test(python_session, a_thread_prints_to_the_call_that_started_it)
{
    struct client *client = serve();
    const struct reply *first =
        py(client,
           "import concurrent.futures, threading\n"
           "go = threading.Event()\n"
           "def chatter():\n"
           "    go.wait()\n"
           "    inner = threading.Thread(target=print, args=['old']); inner.start(); inner.join()\n"
           "thread = threading.Thread(target=chatter); thread.start()\n"
           "pool = concurrent.futures.ThreadPoolExecutor(1); pool.submit(int).result();",
           IN_SESSION);

    expect_stdout(
        py(client, "go.set(); thread.join(); pool.submit(print, 'new').result()", IN_SESSION),
        "new\n");

    const char *arguments = fmt("{'run': '%s'}", field_text(first, "run"));
    cr_expect(eventually(strstr(call_tool(client, "read_output", arguments)->text, "old")));
}

Test(python_session, tasks_wait_for_the_next_await)
{
    struct client *client = serve();

    py(client,
       "import asyncio\nqueue = asyncio.Queue()\ntask = asyncio.create_task(queue.get())\n"
       "await asyncio.sleep(0)",
       IN_SESSION);
    expect_fields(py(client, "asyncio.run(asyncio.sleep(0, 1))", IN_SESSION), "{'result': '1'}");
    expect_fields(py(client, "queue.put_nowait(2)\nawait task", IN_SESSION), "{'result': '2'}");
}

Test(python_session, a_module_that_changed_on_disk_is_mentioned_until_reloaded)
{
    struct client *client = serve();

    put_file(in_workspace("mine.py"), "VALUE = 1\n");
    py(client, "import importlib, mine", IN_SESSION);
    put_file(in_workspace("mine.py"), "VALUE = 22\n");
    expect_text_has(py(client, "mine.VALUE", IN_SESSION), "reload");
    put_file(in_workspace("mine.py"), "VALUE = 33\n");
    expect_fields(py(client, "importlib.reload(mine).VALUE", IN_SESSION),
                  "{'result': '33', 'notices': null}");
}

Test(python_session, packages_installed_meanwhile_can_be_imported)
{
    struct client *client = serve();

    expect_fields(py(client, "import fresh", IN_SESSION), "{'status': 'error'}");
    expect_stdout(sh(client,
                     "site=$(python3 -m site --user-site); mkdir -p \"$site\" /tmp/source\n"
                     "echo 'A = 1' >\"$site/fresh.py\"\n"
                     "echo 'B = 2' >/tmp/source/linked.py; echo /tmp/source >\"$site/linked.pth\"",
                     IN_SESSION),
                  "");
    expect_fields(py(client, "import fresh, linked; fresh.A + linked.B", IN_SESSION),
                  "{'result': '3'}");
}

Test(python_session, usage_is_that_of_the_one_call)
{
    skip_if_nested("it returns freed memory late");

    struct client *client = serve();
    const struct reply *heavy = py(client,
                                   "import time\n"
                                   "len(b'x' * (200 << 20))\n"
                                   "while time.process_time() < 0.5: pass",
                                   IN_SESSION);
    const struct reply *light = py(client, "1", IN_SESSION);

    cr_expect_gt(field_number(heavy, "peak_memory_bytes"), 200 * MIB);
    cr_expect_lt(field_number(light, "peak_memory_bytes"), 100 * MIB);
    cr_expect_gt(field_number(heavy, "cpu_ms"), 300);
    cr_expect_lt(field_number(light, "cpu_ms"), field_number(heavy, "cpu_ms") / 3);
}
