/* What is particular to gVisor. `make test-gvisor` runs the other suites under it as well. */
#include "history_support.h"

#include <stdio.h>

TestSuite(gvisor, .timeout = 120);

static struct client *serve_gvisor(const char *profile)
{
    if (IS_SANITIZED)
        cr_skip_test("ASan will not start after the library that programs load under gVisor");
    require_program("runsc");
    return serve(.flags = LIST("--runtime", "gvisor"), .profile = profile);
}

Test(gvisor, code_runs_on_its_kernel_and_sees_none_of_its_state)
{
    const struct reply *reply = py(serve_gvisor(NULL), "import os\n"
                                                       "print(os.listdir('/.codecell/gvisor'))\n"
                                                       "open('/proc/version').read()");

    expect_stdout(reply, "[]\n");
    expect_field_has(reply, "result", "Linux version");
    expect_field_lacks(reply, "result", fmt("%.40s", get_file("/proc/version")));
}

Test(gvisor, its_own_options_for_tar_are_added_to_the_profiles)
{
    expect_stdout(sh(serve_gvisor("{'env': {'set': {'TAR_OPTIONS': '-v'}}}"), "echo $TAR_OPTIONS"),
                  "--no-same-owner -v\n");
}

Test(gvisor, devices_are_refused_by_name)
{
    expect_text_has(sh(serve_gvisor("{'devices': ['/dev/zero']}"), "echo ran"),
                    "the gvisor runtime cannot pass devices");
}

Test(gvisor, a_session_ends_when_a_protected_file_is_replaced)
{
    const char *path = put_file(in_workspace(".mcp.json"), "old");
    struct client *client = serve_gvisor(NULL);

    expect_stdout(sh(client, "kept=yes", IN_SESSION), "");
    cr_assert_eq(rename(put_file(in_workspace("next"), "new"), path), 0);

    const struct reply *reply = sh(client, "echo x >>.mcp.json; echo \"[$kept]\"", IN_SESSION);
    expect_fields(reply, "{'stdout': '[]\\n', 'state_lost': true}");
    cr_expect_str_eq(get_file(path), "new");
}

Test(gvisor, undo_replaces_files_that_it_has_cached_for_a_session)
{
    in_project("printf 0 | tee a >b");
    struct client *client = serve_gvisor(NULL);
    const char *first = run_of(sh(client, "echo 1 >a", IN_SESSION));
    const char *second = run_of(sh(client, "echo 1 >b", IN_SESSION));

    cr_expect_eq(cli("undo", first).status, 0);
    expect_ok(undo(client, second));
    expect_stdout(sh(client, "cat a b", IN_SESSION), "00");
}

Test(gvisor, shared_memory_is_capped_and_its_semaphores_work)
{
    struct client *client = serve_gvisor("{'limits': {'disk': '20M'}}");

    expect_field_has(sh(client, "head -c 30M /dev/zero >/dev/shm/fill"), "stderr", "No space left");
    expect_stdout(py(client, "import multiprocessing\n"
                             "with multiprocessing.get_context('spawn').Pool(2) as pool:\n"
                             "    print(pool.map(abs, [-1, -2]))"),
                  "[1, 2]\n");
}

Test(gvisor, its_kernel_holds_the_process_limit)
{
    const struct reply *reply = py(serve_gvisor("{'limits': {'processes': 8}}"),
                                   "import os, signal\n"
                                   "for _ in range(64): os.fork() or signal.pause()\n"
                                   "print('all started')");

    expect_fields(reply, "{'status': 'process_limit', 'stdout': ''}");
}

static void kill_all_called(struct client *client, const char *program)
{
    struct process_list all = descendants(server_pid(client), "");
    size_t killed = 0;

    for (size_t i = 0; i < all.count; i++) {
        if (streq(get_file(fmt("/proc/%d/cmdline", all.pids[i])) ?: "", program)) {
            kill_descendant(server_pid(client), all.pids[i]);
            killed++;
        }
    }
    cr_assert_gt(killed, 0, "no %s is running", program);
}

Test(gvisor, a_session_whose_kernel_or_file_server_is_killed_says_so)
{
    static const char *const programs[] = { "runsc-sandbox", "runsc-gofer" };
    struct client *client = serve_gvisor(NULL);

    ARRAY_FOREACH(program, programs) {
        expect_stdout(sh(client, "kept=yes", IN_SESSION), "");
        kill_all_called(client, *program);
        /* runsc notices within a second that the file server has gone. */
        expect_fields(
            sh(client, "[[ -z $kept ]] || while :; do :; done", "{'session': 'a', 'timeout': 20}"),
            "{'state_lost': true}");
        /* The spare was killed as well, and may take one more call with it. */
        sh(client, "echo >f", IN_SESSION);
        expect_stdout(sh(client, "echo \"[$kept]\" >f; cat f", IN_SESSION), "[]\n");
    }
}
