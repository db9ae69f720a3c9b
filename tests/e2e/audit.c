/* The audit log as servers write it and `codecell log` shows it. */
#include "base/fd.h"
#include "support/client.h"

#include <glob.h>
#include <signal.h>
#include <sys/stat.h>

TestSuite(audit, .timeout = 120);

/* The only file of the log, or NULL. */
static const char *log_path(void)
{
    cleanup(globfree) glob_t found = { 0 };

    glob(in_home(".local/state/codecell/workspaces/*/audit/*"), 0, NULL, &found);
    return found.gl_pathc == 1 ? fmt("%s", found.gl_pathv[0]) : NULL;
}

/* What `log --json RUN` prints, for expect_message(). */
static const struct reply *record_of(const struct reply *observation)
{
    const char *line = cli("log", "--json", field_text(observation, "run")).out;

    return reply_parse(line, strlen(line));
}

static size_t count_of(const char *text, const char *part)
{
    size_t count = 0;

    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

Test(audit, records_a_run_and_its_outcome_but_none_of_its_output)
{
    const char *code = "open('a.txt', 'w').write('abc')\nprint(input())\n{}['k' * 5]";
    const struct reply *run = py(serve(), code, "{'session': 's', 'stdin': 'typed'}");
    const struct reply *record = record_of(run);
    struct stat st;

    expect_message(record, "{'version': 1, 'status': 'error', 'exit_code': 1, 'session': 's',"
                           " 'language': 'python', 'profile': 'default', 'stdin_bytes': 5,"
                           " 'error': {'type': 'KeyError'}, 'event': null,"
                           " 'files': [{'path': 'a.txt', 'change': 'created', 'bytes': 3}]}");
    cr_expect_str_eq(json_get_string(record->message, "code"), code);
    cr_expect_str_eq(json_get_string(record->message, "workspace"), in_workspace(""));
    cr_expect_leq(strcmp(json_get_string(record->message, "time"),
                         json_get_string(record->message, "end_time")),
                  0);
    expect_lacks(get_file(log_path()), "typed");
    expect_lacks(get_file(log_path()), "kkkkk");
    cr_expect(stat(log_path(), &st) == 0 && (st.st_mode & 0777) == 0600);
}

Test(audit, a_run_shows_as_running_and_then_as_lost_with_its_server)
{
    struct client *client = serve();
    const char *mark = sleep_mark();
    const struct reply *run = sh(client, fmt("sleep %s", mark), "{'wait': 0}");

    cr_assert(eventually(is_sleeping(mark)));
    expect_message(record_of(run), "{'status': 'running', 'end_time': null}");
    cr_expect(is_sleeping(mark), "looking at the log stopped the run");
    kill_server(client);
    expect_message(record_of(run), fmt("{'status': 'lost', 'code': 'sleep %s'}", mark));
}

Test(audit, a_run_that_its_server_ends_on_exit_is_cancelled)
{
    struct client *client = serve();
    const char *mark = sleep_mark();
    const struct reply *run = sh(client, fmt("sleep %s", mark), "{'wait': 0}");

    cr_assert(eventually(is_sleeping(mark)));
    shut_down(client);
    expect_message(record_of(run), "{'status': 'cancelled'}");
}

Test(audit, passed_values_appear_nowhere)
{
    struct client *client =
        serve(.env = LIST("TOKEN=Hush-Hush", "KEY=quiet\"\nly"),
              .profile =
                  "{'env': {'pass': ['TOKEN', 'KEY']}, 'network': {'allow': ['a.invalid']}}");
    const struct reply *run =
        py(client,
           "import os, urllib.request\n"
           "open(os.environ['KEY'], 'w')\n"
           "try: urllib.request.urlopen('http://Hush-Hush.invalid/')\n"
           "except OSError: raise type('Hush-Hush', (Exception,), {})('''quiet\"\nly''')",
           "{'session': 'Hush-Hush'}");

    expect_message(
        record_of(run),
        "{'session': '[redacted]', 'error': {'type': '[redacted]'},"
        " 'files': [{'path': '[redacted]'}], 'hosts_denied': ['[redacted].invalid:80']}");
    expect_lacks(get_file(log_path()), "ush-");
    expect_lacks(get_file(log_path()), "quiet");
}

Test(audit, a_profile_can_keep_only_a_hash_or_nothing)
{
    expect_stdout(sh(serve(.profile = "{'audit': {'mode': 'off'}}"), "echo"), "\n");
    cr_expect_null(log_path());

    /* The example in FIPS 180. */
    expect_message(record_of(sh(serve(.profile = "{'audit': {'mode': 'hash'}}"), "abc")),
                   "{'code': null, 'code_bytes': 3, 'code_sha256': "
                   "'ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad'}");
    expect_contains(cli("log").out, "sha256:ba7816bf");
}

Test(audit, the_largest_code_is_kept_whole)
{
    cleanup_free char *code = memset(xcalloc(8 * MIB + 1, 1), '#', 8 * MIB);
    const struct reply *record = record_of(py(serve(), code));

    expect_message(record, "{'status': 'ok'}");
    cr_expect(streq(json_get_string(record->message, "code"), code));
    cr_expect_lt(strlen(cli("log").out), 300);
}

Test(audit, an_unwritable_log_is_told_to_every_caller_and_once_to_stderr)
{
    struct client *client = serve();

    sh(client, "true");
    const char *path = log_path();
    cr_assert(unlink(path) == 0 && mkdir(path, 0700) == 0);
    for (int i = 0; i < 3; i++) {
        const struct reply *run = expect_stdout(sh(client, "echo ran"), "ran\n");

        expect_field_has(run, "notices/0", path);
        cr_expect_null(json_at(run->fields, "notices/1"));
    }
    cr_expect_eq(count_of(server_stderr(client), "audit log"), 1);
    cr_expect_eq(cli("log").status, 125);

    cr_assert_eq(rmdir(path), 0);
    expect_fields(sh(client, "true"), "{'notices': null}");
}

Test(audit, a_torn_line_costs_no_other_run)
{
    cli("run", "-c", "'first'");
    host_shell("printf '{\"version\":1,\"eve' >>'%s'", log_path());
    cr_expect_eq(count_of(cli("log", "--json").out, "\n"), 1);

    cli("run", "-c", "'second'");
    struct cli_result shown = cli("log");
    cr_expect_eq(shown.status, 0);
    cr_expect_eq(count_of(shown.out, " ok "), 2, "%s", shown.out);
    cr_expect_lt(strstr(shown.out, "first"), strstr(shown.out, "second"));
    expect_contains(shown.err, "1 line");
}

Test(audit, the_table_has_the_recent_runs_of_this_workspace_alone)
{
    struct client *client = serve();

    for (int i = 100; i < 122; i++)
        py(client, fmt("n%d = 1", i), "{'session': 's'}");
    expect_lacks(cli("log").out, "n101");
    expect_contains(cli("log").out, "n102");
    expect_contains(cli("log", "--all").out, "n100");
    cr_expect_eq(count_of(cli("log", "--json").out, "\n"), 22);

    const char *elsewhere = fmt("CLAUDE_PROJECT_DIR=%s", in_home(""));
    cr_expect_str_empty(cli_with(.args = LIST("log"), .env = LIST(elsewhere)).out);
    struct cli_result unknown = cli("log", "rnone");
    cr_expect(unknown.status == 125 && strstr(unknown.err, "rnone"));
}

Test(audit, control_characters_stay_text)
{
    /* ESC, CR, DEL, CSI, an override and its end, and a tag. */
    static const char *const raw[] = {
        "\x1b", "\r", "\x7f", "\xc2\x9b", "\xf3\xa0\x81\x81", "\xe2\x80\xae\xe2\x80\xac"
    };
    cleanup_buf struct buf name = { 0 };

    ARRAY_FOREACH(bytes, raw)
        buf_add_str(&name, *bytes);

    const char *code = fmt("touch '%sé'\n# status  fake", name.data);
    const struct reply *run = sh(serve(), code);
    const char *full = cli("log", field_text(run, "run")).out;
    const char *all = fmt("%s%s%s", full, cli("log").out, cli("log", "--json").out);

    ARRAY_FOREACH(bytes, raw)
        expect_lacks(all, *bytes);
    expect_contains(
        full, "    touch '\\x1b\\x0d\\x7f\\u{9b}\\u{e0041}\\u{202e}\\u{202c}é'\n    # status");
    cr_expect_str_eq(json_get_string(record_of(run)->message, "code"), code);
}

Test(audit, follow_shows_runs_begin_and_end_across_rotation)
{
    struct client *client = serve();
    const char *out = put_file(scratch_path("follow.out"), "");
    cleanup_fd int fd = open(out, O_RDWR | O_CLOEXEC);
    cleanup_free char *filler = memset(xcalloc(8 * MIB + 1, 1), '#', 8 * MIB);

    const char *run = field_text(sh(client, "read -r", "{'interactive': true, 'wait': 0}"), "run");
    pid_t follower = spawn_codecell(LIST("log", "--follow"), NULL, (int[]){ fd, fd, fd });
    cr_expect(eventually(strstr(get_file(out), fmt("%s  running", run))));

    py(client, filler);
    call_tool(client, "send_input", fmt("{'run': '%s', 'text': '\\n'}", run));
    cr_expect(eventually(strstr(get_file(out), fmt("%s  ok", run))));
    cr_expect_eq(count_of(get_file(out), "read -r"), 2, "%s", get_file(out));
    cr_expect_null(log_path(), "the log was not rotated");
    kill(follower, SIGTERM);
    await_process(follower);
}

Test(audit, code_cannot_reach_a_state_directory_within_the_workspace)
{
    const char *const *env = LIST(fmt("XDG_STATE_HOME=%s", in_workspace("state")));
    struct client *client = serve(.env = env);

    sh(client, "true");
    expect_stdout(sh(client, "find state -type s -o -name '*.jsonl'; rm -rf state; true"), "");
    cr_expect_eq(count_of(cli_with(.args = LIST("log", "--json"), .env = env).out, "\n"), 2);
}
