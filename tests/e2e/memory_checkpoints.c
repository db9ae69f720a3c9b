/* What a checkpoint keeps of a session's memory, and what it leaves alone. */
#include "support/client.h"

TestSuite(memory_checkpoints, .timeout = 120);

static const struct reply *ask(struct client *client, const char *action, const char *name)
{
    return call_tool(client, "history",
                     fmt("{'action': '%s', 'name': '%s', 'session': 'a'}", action, name));
}

static const struct reply *save(struct client *client, const char *name)
{
    return expect_that(ask(client, "checkpoint", name), !it_->failed, "a checkpoint", name);
}

static const struct reply *restore(struct client *client, const char *name)
{
    return expect_that(ask(client, "restore", name), !it_->failed, "a restore of", name);
}

Test(memory_checkpoints, both_languages_come_back_again_and_again)
{
    const char *python = "print(next(g), random.random(), f.read(2), os.getcwd()); os.chdir('/')";
    struct client *client = serve();

    put_file(in_workspace("letters"), "abcdef");
    py(client, "import os, random; g = iter(range(9)); f = open('letters', 'rb', 0); f.read(1)",
       IN_SESSION);
    sh(client, "n=1", IN_SESSION);
    save(client, "c");

    const char *first = field_text(py(client, python, IN_SESSION), "stdout");
    cr_expect(strstr(first, "b'bc'"), "%s", first);
    for (int i = 0; i < 3; i++) {
        expect_stdout(sh(client, "echo $((n++))", IN_SESSION), "1\n");
        restore(client, "c");
        expect_stdout(py(client, python, IN_SESSION), first);
    }
}

Test(memory_checkpoints, a_restore_undoes_a_crash)
{
    struct client *client = serve();

    py(client, "import os; x = 1", IN_SESSION);
    save(client, "c");
    for (int i = 0; i < 2; i++) {
        expect_fields(py(client, "os.abort()", IN_SESSION),
                      "{'exit_code': 134, 'state_lost': true}");
        restore(client, "c");
        expect_fields(py(client, "x", IN_SESSION), "{'result': '1', 'state_lost': null}");
    }
}

Test(memory_checkpoints, an_unused_language_is_restored_to_nothing)
{
    struct client *client = serve();

    sh(client, "x=1", IN_SESSION);
    save(client, "bash");
    py(client, "x = 1", IN_SESSION);
    restore(client, "bash");
    expect_fields(py(client, "'x' in dir()", IN_SESSION),
                  "{'result': 'False', 'state_lost': null}");
}

Test(memory_checkpoints, tasks_and_workers_run_after_a_restore)
{
    struct client *client = serve();

    py(client,
       "import asyncio, multiprocessing\n"
       "queue, event = multiprocessing.Queue(), asyncio.Event()\n"
       "task = asyncio.ensure_future(event.wait()); await asyncio.to_thread(abs, 0)",
       IN_SESSION);
    save(client, "c");
    for (int i = 0; i < 2; i++) {
        restore(client, "c");
        expect_stdout(py(client,
                         "event.set(); print(await task, await asyncio.to_thread(abs, -1))\n"
                         "multiprocessing.Process(target=queue.put, args=[2]).start()\n"
                         "print(queue.get())",
                         IN_SESSION),
                      "True 1\n2\n");
    }
}

Test(memory_checkpoints, a_librarys_own_threads_are_pointed_out)
{
    struct client *client = serve();

    py(client,
       "import ctypes; libc = ctypes.CDLL(None); thread = ctypes.c_ulong()\n"
       "libc.pthread_create(ctypes.byref(thread), None, libc.pause, None)",
       IN_SESSION);
    expect_text_has(save(client, "c"), "Threads that a library started");
    expect_text_has(restore(client, "c"), "Threads that a library started");
    expect_notice(py(client, "import time; time.sleep(20)", "{'session': 'a', 'timeout': 0.2}"),
                  "a thread that the restore could not bring back");
}

Test(memory_checkpoints, openmp_works_after_a_restore)
{
    static const char in_parallel[] = "ran = []; omp.GOMP_parallel(work, None, 3, 0); len(ran)";
    struct client *client = serve();

    require(PYTHON " -c 'import ctypes; ctypes.CDLL(\"libgomp.so.1\")'");
    py(client,
       "import ctypes; omp = ctypes.CDLL('libgomp.so.1')\n"
       "work = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: ran.append(1))",
       IN_SESSION);
    expect_fields(py(client, in_parallel, IN_SESSION), "{'result': '3'}");
    save(client, "c");
    restore(client, "c");
    expect_fields(py(client, in_parallel, IN_SESSION), "{'result': '3'}");
}

Test(memory_checkpoints, the_parked_copy_holds_nothing_of_the_live_one)
{
    struct client *client = serve();

    py(client,
       "import fcntl, os, socket, subprocess, threading\n"
       "cat = subprocess.Popen('cat', stdin=-1, stdout=-1)\n"
       "server = socket.create_server(('127.0.0.1', 8000))\n"
       "lock = open('/tmp/lock', 'w'); fcntl.flock(lock, fcntl.LOCK_EX)\n"
       "threading.Thread(target=threading.Event().wait).start()",
       IN_SESSION);

    const struct reply *saved = save(client, "c");
    expect_text_has(saved, "Threads");
    expect_text_has(saved, "Sockets");
    expect_text_has(saved, "Background processes");
    expect_fields(py(client,
                     "print(cat.communicate(b'x')[0]); server.close(); lock.close()\n"
                     "socket.create_server(('127.0.0.1', 8000))\n"
                     "fcntl.flock(open('/tmp/lock'), fcntl.LOCK_EX | fcntl.LOCK_NB); os.wait()",
                     IN_SESSION),
                  "{'stdout': 'b\\u0027x\\u0027\\n', 'error': {'type': 'ChildProcessError'}}");
}

Test(memory_checkpoints, it_outlasts_a_kill)
{
    struct client *client = serve();

    py(client, "import signal, time; x = 1", IN_SESSION);
    save(client, "c");
    expect_fields(py(client, "signal.signal(signal.SIGINT, signal.SIG_IGN); time.sleep(60)",
                     "{'session': 'a', 'timeout': 1}"),
                  "{'status': 'timeout'}");
    restore(client, "c");
    expect_fields(py(client, "x", IN_SESSION), "{'result': '1'}");
}

Test(memory_checkpoints, the_oldest_is_evicted_and_a_refusal_changes_nothing)
{
    struct client *client = serve();

    py(client, "x = 1", IN_SESSION);
    for (int i = 0; i < 8; i++)
        save(client, fmt("c%d", i));
    expect_text_has(save(client, "c8"), "c0, was evicted");
    py(client, "x = 2", IN_SESSION);
    expect_text_has(ask(client, "restore", "c0"), "evicted");
    expect_fields(py(client, "x", IN_SESSION), "{'result': '2'}");
    restore(client, "c1");
    expect_fields(py(client, "x", IN_SESSION), "{'result': '1'}");
}

Test(memory_checkpoints, a_profile_without_subprocesses_says_why_it_has_none)
{
    struct client *client = serve(.profile = "{'sandbox': {'subprocesses': false}}");

    py(client, "x = 1", IN_SESSION);
    expect_text_has(ask(client, "checkpoint", "c"), "sandbox.subprocesses");
    expect_fields(py(client, "x", IN_SESSION), "{'result': '1'}");
}

/* The live copy alone fits. With the checkpoint's it is half as much again as the limit. */
static void expect_eviction_before_the_limit(const char *const *env)
{
    skip_if_nested("reaching the memory limit ends its whole sandbox");

    struct client *client = serve(.profile = "{'limits': {'memory': '200M'}}", .env = env);
    expect_stdout(py(client, "data = bytearray(b'a') * (140 << 20)", IN_SESSION), "");
    save(client, "c");

    const struct reply *reply = py(client,
                                   "import time\n"
                                   "for at in range(0, len(data), 4096):\n"
                                   "    data[at] = ord('b')\n"
                                   "    if at % (1 << 20) == 0: time.sleep(0.02)\n"
                                   "data[:2]",
                                   IN_SESSION);
    expect_fields(reply, "{'status': 'ok'}");
    expect_field_has(reply, "result", "ba");
    expect_text_has(reply, "checkpoints have lost their variables");
    expect_refusal(ask(client, "restore", "c"), "evicted");
}

Test(memory_checkpoints, they_go_before_the_run_does_when_memory_is_short)
{
    expect_eviction_before_the_limit(NULL);
}

Test(memory_checkpoints, they_go_before_the_run_does_without_cgroups)
{
    expect_eviction_before_the_limit(LIST("CODECELL_CGROUPS=off"));
}

Test(memory_checkpoints, a_checkpoint_does_not_hide_that_the_state_was_lost)
{
    skip_if_nested("its guest is out of sight");
    struct client *client =
        serve(.profile = "{'limits': {'memory': '100M'}}", .env = LIST("CODECELL_CGROUPS=off"));
    const char *mark = sleep_mark();

    sh(client,
       fmt("sleep %s &\n(until [ -e go ]; do sleep 0.02; done;"
           " python3 -c 'import time; x = b\"x\" * 200_000_000; time.sleep(20)') &",
           mark),
       IN_SESSION);
    cr_assert(eventually(is_sleeping(mark)));
    put_file(in_workspace("go"), "");
    cr_assert(eventually(!is_sleeping(mark)));
    save(client, "c");
    expect_fields(py(client, "1", IN_SESSION), "{'state_lost': true}");
}
