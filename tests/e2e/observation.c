#include "base/utf8.h"
#include "support/client.h"

TestSuite(observation, .timeout = 120);

static size_t chars(const char *text)
{
    return utf8_count(text, strlen(text));
}

Test(observation, is_complete_in_its_text_form)
{
    const struct reply *reply = py(serve(),
                                   "import sys\nprint('out')\nprint('err', "
                                   "file=sys.stderr)\nopen('made', 'w').write('abc')\n{}['key']",
                                   "{'session': 's'}");
    const char *const parts[] = {
        "status=error",    "exit_code=1",     field_text(reply, "run"), "session=s",
        "[stdout]\nout\n", "[stderr]\nerr\n", "KeyError: 'key'",        "created made (3 bytes)",
    };

    ARRAY_FOREACH(part, parts)
        expect_text_has(reply, *part);
    expect_fields(reply, "{'stderr': 'err\\n'}");
}

Test(observation, keeps_to_its_budget_whatever_it_holds)
{
    static const char code[] =
        "import sys\n"
        "for n in range(80): open(f'file-with-a-long-name-{n}', 'w').write('x')\n"
        "for n in range(9000): print('é' * (n % 90)); print(n, file=sys.stderr)\n"
        "raise ValueError('why ' * 9000)";
    static const size_t budgets[] = { 400, 1000, 5000, 60000 };
    struct client *client = serve();

    ARRAY_FOREACH(budget, budgets) {
        const struct reply *reply = py(client, code, fmt("{'max_output': %zu}", *budget));
        size_t streams = chars(field_text(reply, "stdout")) + chars(field_text(reply, "stderr")) +
                         chars(field_text(reply, "error/traceback"));

        cr_expect_leq(chars(reply->text), *budget);
        cr_expect_leq(streams, *budget);
        cr_expect_geq(chars(reply->text), *budget / 2);
        cr_expect_eq(cJSON_GetArraySize(json_at(reply->fields, "files")) +
                         field_number(reply, "files_omitted"),
                     80);
    }
}

Test(observation, is_shorter_for_a_failure_unless_asked)
{
    struct client *client = serve();

    cr_expect_gt(chars(sh(client, "seq 99999")->text), 15000);
    cr_expect_leq(chars(sh(client, "seq 99999; false")->text), 10000);
    cr_expect_gt(chars(sh(client, "seq 99999; false", "{'max_output': 20000}")->text), 15000);
}

Test(observation, gives_a_short_stream_all_it_needs)
{
    expect_fields(
        sh(serve(), "seq 99999; echo brief >&2"),
        "{'stderr': 'brief\\n', 'truncated': {'stdout': {'total_lines': 99999}, 'stderr': null}}");
}

Test(observation, costs_no_memory_however_much_is_written)
{
    if (IS_SANITIZED)
        cr_skip_test("ASan keeps freed memory back");

    struct client *client = serve();
    int ids[4];

    ARRAY_FOREACH(id, ids)
        *id = start_sh(client, "yes 'error: again' | head -c 60M; head -c 40M /dev/zero >&2");
    ARRAY_FOREACH(id, ids)
        expect_fields(await_reply(client, *id),
                      "{'truncated': {'stdout': {'total_bytes': 62914560}}}");
    cr_expect_lt(server_memory(client, "VmHWM"), 32 * MIB);
}

Test(observation, is_text_alone_when_asked)
{
    struct client *client = serve(.flags = LIST("--text-only"));
    const struct reply *reply = py(client, "6 * 7");

    cr_expect_null(reply->fields);
    expect_text_has(reply, "[result]\n42");
    cr_expect_null(strstr(rpc(client, "tools/list", NULL)->line, "outputSchema"));
}

Test(observation, lists_changed_files_without_noise)
{
    put_file(in_workspace("edited"), "1");
    put_file(in_workspace("gone/file"), "1");
    struct client *client = serve();

    expect_fields(
        sh(client, "echo 2 >>edited; rm -r gone; mkdir -p node_modules/x a/__pycache__\n"
                   "touch node_modules/x/y a/__pycache__/z $'a/odd\\n\\xff'"),
        "{'files': [{'path': 'a/odd\\\\x0a\\\\xff', 'change': 'created', 'bytes': 0},"
        " {'path': 'edited', 'change': 'modified', 'bytes': 3},"
        " {'path': 'gone/file', 'change': 'deleted', 'bytes': null}], 'files_omitted': null}");
    put_file(in_workspace("by-the-user"), "between calls");
    expect_fields(sh(client, "cat edited"), "{'files': null}");

    const struct reply *many = sh(client, "touch f{1..70}");
    cr_expect_eq(cJSON_GetArraySize(json_at(many->fields, "files")), 50);
    expect_fields(many, "{'files_omitted': 20}");
}

Test(observation, explains_failures_that_the_sandbox_causes)
{
    host_shell("git init -q '%s' && touch '%s'", in_workspace(""), in_workspace("file"));

    expect_field_has(sh(serve(.profile = "{'workspace': {'git': 'read'}}"), "git add file"),
                     "notices/0", "git can only read");
    expect_field_has(
        sh(serve(),
           fmt("python -m pip install --retries 0 --index-url http://127.0.0.1:%d/ nothing",
               closed_port())),
        "notices/0", "pip reached no index");
}

Test(observation, tools_fit_their_size_and_describe_the_profile)
{
    const struct reply *usual = rpc(serve(), "tools/list", NULL);
    struct client *strict = serve(.flags = LIST("--profile", "strict"));

    cr_expect_leq(strlen(usual->line), 12000);
    cr_expect_leq(strlen(cJSON_GetStringValue(json_at(usual->result, "tools/0/description"))),
                  2048);
    cr_expect(strstr(usual->line, in_workspace("")));
    cr_expect_null(strstr(usual->line, "\"x-"));

    const cJSON *arguments =
        json_at(rpc(strict, "tools/list", NULL)->result, "tools/0/inputSchema/properties");
    cr_expect(
        json_includes(arguments, json_of("{'language': {'enum': ['python']}, 'branch': null}")));
    cr_expect_null(strstr(rpc(strict, "tools/list", NULL)->line, "branches"));
    expect_refusal(sh(strict, "true"), "python");
    expect_refusal(py(strict, "1", "{'branch': 'b'}"), "branch");
}

Test(observation, keeps_its_structured_form_to_the_budget_with_escapes_counted)
{
    const struct reply *reply = sh(serve(), "yes '\"' | head -99999", "{'max_output': 5000}");
    cleanup_free char *printed = json_print(reply->fields);

    cr_expect_leq(chars(printed), 5000);
    cr_expect_gt(chars(printed), 4000);
}

Test(observation, keeps_notices_and_some_output_in_a_small_budget)
{
    struct client *client = serve();

    expect_text_has(sh(client, "echo >.mcp.json", "{'max_output': 700}"), "quarantine");

    const struct reply *reply = sh(client, "echo hi; echo >.mcp.json", "{'max_output': 1}");
    expect_fields(reply, "{'stdout': 'hi\\n'}");
    expect_notice(reply, "quarantine");
    expect_fields(py(client, "print('hi'); nonesuch", "{'max_output': 1}"),
                  "{'notices': null, 'notices_omitted': 1}");
}

Test(observation, takes_no_exit_code_for_a_limit)
{
    struct client *client = serve();

    expect_fields(sh(client, "exit 137"), "{'status': 'error'}");
    expect_fields(sh(client, "exit 153"), "{'status': 'error'}");
}

Test(observation, says_that_a_file_which_the_code_names_is_hidden)
{
    put_file(in_workspace(".env"), "KEY=1\n");
    put_file(in_workspace("web/.env.local"), "KEY=1\n");
    put_file(in_workspace(".env.example"), "KEY=\n");
    struct client *client = serve();

    expect_notice(sh(client, "source ./.env"), ".env is hidden");
    expect_notice(py(client, "open('web/.env.local').read()"), "web/.env.local is hidden");
    expect_fields(sh(client, "cat .env.example; echo process.env.KEY"), "{'notices': null}");
}
