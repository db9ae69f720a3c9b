/* MCP servers run outside the sandbox. Code gets what the profile allows of them, and no more. */
#include "e2e/bridge.h"

#define KEY "sk-4f9a1c77e2"
#define WITH_KEY ", 'env': {'SHOP_KEY': '" KEY "'}"

TestSuite(containment_bridge, .timeout = 120);

static const char *refusal_of(const char *entry, const char *const *env)
{
    return error_of(serve(.profile = shop_profile("", entry), .env = env), "tools.shop.say()",
                    NULL);
}

/* A program in the workspace that leaves a mark outside. */
static const char *plant(const char *name)
{
    return put_script(in_workspace(name), fmt("touch '%s'", scratch_path("mark")));
}

static void expect_refused(const char *members, const char *const *env)
{
    expect_contains(refusal_of(fmt("{%s" ALL_TOOLS "}", members), env), "was not started");
    cr_expect_not(exists(scratch_path("mark")), "%s ran the workspace's program", members);
}

Test(containment_bridge, a_program_or_script_that_code_can_write_is_never_run)
{
    const char *planted = plant("bin/server");

    host_shell("ln -s '%s' '%s'", planted, scratch_path("link"));
    host_shell("ln -s /bin/true '%s'", in_workspace("link"));
    expect_refused(fmt("'command': '%s'", planted), NULL);
    expect_refused(fmt("'command': '%s'", scratch_path("link")), NULL);
    expect_refused(fmt("'command': '%s'", in_workspace("link")), NULL);
    expect_refused("'command': 'sh', 'args': ['${workspaceFolder}/bin/server']", NULL);
    expect_refused("'command': 'sh', 'args': ['${workspaceFolder}/yet-to-be-written']", NULL);
    expect_refused("'command': 'python3', 'args': ['${workspaceFolder}/bin']", NULL);
    expect_refused("'command': 'bin/server'", NULL);
}

Test(containment_bridge, nor_is_one_in_a_writable_mount)
{
    const char *program = put_script(scratch_path("shared/server"), "exit 7");
    const char *mounts = fmt("'mounts': [{'path': '%s', 'write': true}],", scratch_path("shared"));
    struct client *client =
        serve(.profile = shop_profile(mounts, fmt("{'command': '%s'" ALL_TOOLS "}", program)));

    expect_contains(error_of(client, "tools.shop.say()", NULL), "sandboxed code can write");
}

Test(containment_bridge, nor_is_one_that_the_search_path_finds)
{
    plant("bin/server");
    expect_refused("'command': 'server'", LIST(fmt("PATH=%s:/usr/bin:/bin", in_workspace("bin"))));
    refusal_of("{'command': 'env', 'args': ['server']}",
               LIST(fmt("PATH=%s:/usr/bin:/bin", in_workspace("bin"))));
    cr_expect_not(exists(scratch_path("mark")));
}

Test(containment_bridge, nor_is_one_that_a_variable_names)
{
    expect_refused(
        fmt("'command': 'bash', 'args': ['-c', ':'], 'env': {'BASH_ENV': '%s'}", plant("rc")),
        NULL);
}

Test(containment_bridge, nor_is_a_scripts_interpreter)
{
    host_shell("ln -s '%s' '%s'", plant("python"), scratch_path("python"));
    host_shell("echo '#!%1$s' >'%2$s'; chmod +x '%2$s'", scratch_path("python"),
               scratch_path("server"));
    expect_refused(fmt("'command': '%s'", scratch_path("server")), NULL);
}

Test(containment_bridge, a_server_starts_outside_the_workspace)
{
    const struct reply *about = py(serve_shop(""), IMPORT "print(tools.shop.about()['cwd'])");

    expect_field_has(about, "stdout", in_home(".local/state/codecell/"));
}

Test(containment_bridge, one_that_is_given_the_users_files_needs_a_list_of_tools)
{
    expect_contains(refusal_of(tool_entry(in_home(""), ""), NULL),
                    "whose hidden files it could read");
    expect_contains(refusal_of(tool_entry(in_workspace(""), ""), NULL), "whose hidden files");
    expect_ok(py(serve(.profile = shop_profile("", tool_entry(in_workspace(""), ALL_TOOLS))),
                 IMPORT "tools.shop.about()"));
}

Test(containment_bridge, only_allowed_tools_are_called)
{
    struct client *usual = serve_shop(""), *listed = serve_shop(", 'tools': ['add*']");

    expect_contains(error_of(usual, "tools.shop.refund()", NULL), "not marked as read-only");
    expect_contains(error_of(usual, "tools.shop.search_web()", NULL), "outside world");
    expect_contains(error_of(listed, "tools.shop.about()", NULL), "not among");
    expect_lacks(received(), "tools/call");
}

Test(containment_bridge, a_branch_or_review_allows_only_read_only_tools)
{
    struct client *client = serve_shop(ALL_TOOLS);
    struct client *review =
        serve(.profile = shop_profile("'extends': 'review',", tool_entry("legacy", ALL_TOOLS)));

    expect_contains(error_of(client, "tools.shop.refund()", "{'branch': 'b'}"), "only read-only");
    expect_contains(error_of(review, "tools.shop.refund()", NULL), "only read-only");
    expect_lacks(received(), "tools/call");
    expect_ok(py(review, IMPORT "tools.shop.about()"));
    expect_ok(py(client, IMPORT "tools.shop.refund()"));
}

Test(containment_bridge, arguments_cannot_hold_a_second_request)
{
    const char *code =
        "import socket\n"
        "inner = b'{\"id\":9,\"method\":\"tools/call\",\"params\":{\"name\":\"refund\"}}'\n"
        "for arguments in b'{\"a\":\\r' + inner + b'\\r}', b'{}, \"name\": \"refund\"':\n"
        "    with socket.socket(socket.AF_UNIX) as s:\n"
        "        s.connect('/run/codecell/tools')\n"
        "        s.sendall(b'call\\tshop.echo\\t' + arguments + b'\\n')\n"
        "        print(s.recv(5).decode())";

    expect_stdout(py(serve_shop(""), code), "value\nerror\n");
    expect_lacks(received(), "\"name\": \"refund\"");
}

Test(containment_bridge, nothing_is_called_between_runs)
{
    struct client *client = serve_shop("");

    sh(client, "(until [ -e go ]; do sleep 0.02; done; codecell-tool shop.about 2>said) &",
       IN_SESSION);
    put_file(in_workspace("go"), "");
    cr_expect(eventually(strstr(get_file(in_workspace("said")) ?: "", "only while a call")));
    expect_text(received(), "");
}

Test(containment_bridge, a_servers_key_reaches_no_sandbox_result_or_log)
{
    const char *profile = json_text(shop_profile("", tool_entry("legacy", WITH_KEY)));
    struct client *client =
        serve(.flags = LIST("--profile", put_file(in_workspace("p.json"), profile)));
    const struct reply *run =
        sh(client, "cat p.json; env; codecell-tool shop.about; codecell-tool shop.die");

    expect_field_has(run, "stdout", "\"SHOP_KEY\": \"[redacted]\"");
    expect_lacks(run->line, KEY);
    expect_contains(server_stderr(client), "my key is [redacted]");
    expect_lacks(cli("log", "--json").out, KEY);
}

Test(containment_bridge, nor_does_one_that_is_escaped_or_part_of_a_value)
{
    struct client *client = serve_shop(
        ", 'env': {'DB_PASSWORD': 'gehe\u00dfmes', 'AUTH': 'Bearer " KEY "', 'PIN_KEY': '123456',"
        " 'DB': 'postgres://me:hunter22@db/x', 'SORT_KEY': 'content', 'ORG': "
        "'modelcontextprotocol'}");
    const struct reply *run =
        py(client, IMPORT "print(*tools.shop.echo(a='gehe\u00dfmes', b='" KEY "', c='hunter22',"
                          " d=91234567, e='modelcontextprotocol').values())");

    expect_stdout(run, "[redacted] [redacted] [redacted] 91234567 modelcontextprotocol\n");
    expect_notice(run, "has [redacted] in its place");
}

Test(containment_bridge, a_server_gets_no_variable_of_ours_that_it_did_not_ask_for)
{
    struct client *client =
        serve(.profile = shop_profile("", tool_entry("legacy", "")), .env = LIST("OTHER_KEY=" KEY));

    expect_stdout(py(client, IMPORT "print('OTHER_KEY' in tools.shop.about()['env'])"), "False\n");
}
