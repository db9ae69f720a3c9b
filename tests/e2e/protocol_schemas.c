/* Real replies against MCP's official schemas, which are not part of this repository. */
#include "base/buf.h"
#include "e2e/asking.h"

#define CHECKER "tests/e2e/conforms.py"
#define UNTIL_GO "{'language': 'bash', 'code': 'until [ -e go ]; do sleep 0.05; done'"
#define ONE_PIXEL                                                                                  \
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="

static struct buf claims;

TestSuite(protocol_schemas, .timeout = 120);

static const char *schema_dir(void)
{
    return env_value("MCP_SCHEMAS") ?: "../shared/mcp/schema";
}

static void require_schemas(void)
{
    if (access(CHECKER, R_OK) < 0 || access(fmt("%s/ext-tasks.json", schema_dir()), R_OK) < 0)
        cr_skip_test("run from the top of the checkout, with the schemas in $MCP_SCHEMAS");
    require_modules("jsonschema");
}

static void claim(const char *schema, const char *type, const cJSON *value)
{
    cr_assert_not_null(value, "no %s in %s", type, schema);

    cleanup_free char *text = json_print(value);
    buf_printf(&claims, "%s %s %s\n", schema, type, text);
}

static const struct reply *claim_result(const char *revision, const char *type,
                                        const struct reply *reply)
{
    claim(revision, "JSONRPCMessage", reply->message);
    claim(revision, type, reply->result);
    return reply;
}

static void check_claims(void)
{
    host_shell(PYTHON " " CHECKER " '%s' <'%s'", schema_dir(),
               put_file(scratch_path("claims"), claims.data));
}

static void claim_tools(struct client *client, const char *revision)
{
    claim_result(revision, "ListToolsResult", rpc(client, "tools/list", NULL));
    claim_result(revision, "CallToolResult", sh(client, "seq 20000; exit 1"));
    claim_result(revision, "CallToolResult", call_tool(client, "execute_code", NULL));

    const struct reply *image = sh(client, "base64 -d >pixel.png <<<" ONE_PIXEL);
    cr_expect_eq(image->images, 1, "%s", image->line);
    claim_result(revision, "CallToolResult", image);
    unlink(in_workspace("pixel.png"));
    claim_result(revision, "CallToolResult",
                 expect_text_has(py(client, "display(b'RIFF1234WAVEfmt ')"), "audio/wav"));

    start_rpc(client, "tools/call",
              "{'name': 'execute_code', 'arguments': " UNTIL_GO
              "}, '_meta': {'progressToken': 1}}");
    claim(revision, "ProgressNotification", await_message(client)->message);
}

static void claim_resources(struct client *client, const char *revision)
{
    const char *said = sh(client, "echo")->text;
    const char *uri = fmt("run://%.10s/stdout", strstr(said, "run=") + strlen("run="));

    claim_result(revision, "ListResourcesResult", rpc(client, "resources/list", NULL));
    claim_result(revision, "ReadResourceResult",
                 rpc(client, "resources/read", fmt("{'uri': '%s'}", uri)));
    claim_result(revision, "ListResourceTemplatesResult",
                 rpc(client, "resources/templates/list", NULL));
    claim(revision, "JSONRPCMessage",
          rpc(client, "resources/read", "{'uri': 'no://such'}")->message);
}

Test(protocol_schemas, replies_conform_in_every_revision)
{
    static const char *const revisions[] = { "2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25",
                                             MODERN_REVISION };

    require_schemas();
    ARRAY_FOREACH(revision, revisions) {
        struct client *client = serve(.revision = *revision);

        if (client_greeting(client))
            claim_result(*revision, "InitializeResult", client_greeting(client));
        else
            claim_result(*revision, "DiscoverResult", rpc(client, "server/discover", NULL));
        claim_tools(client, *revision);
        claim_resources(client, *revision);
    }
    check_claims();
}

Test(protocol_schemas, modern_errors_conform)
{
    require_schemas();

    struct client *client = serve();
    start_rpc(client, "subscriptions/listen", "{'notifications': {}}");
    claim(MODERN_REVISION, "SubscriptionsAcknowledgedNotification", await_message(client)->message);
    send_line(client, "{oops");
    claim(MODERN_REVISION, "JSONRPCErrorResponse", await_message(client)->message);
    claim(MODERN_REVISION, "MissingRequiredClientCapabilityError",
          rpc(client, "tasks/get", NULL)->message);
    claim(MODERN_REVISION, "UnsupportedProtocolVersionError",
          rpc(client, "tools/list", "{'_meta': {'io.modelcontextprotocol/protocolVersion': 'x'}}")
              ->message);
    check_claims();
}

Test(protocol_schemas, tasks_conform)
{
    require_schemas();

    struct client *client =
        serve(.capabilities = "{'extensions': {'io.modelcontextprotocol/tasks': {}}}");
    const cJSON *state = call_tool(client, "execute_code", UNTIL_GO ", 'wait': 0.1}")->result;
    const char *task = fmt("{'taskId': '%s'}", json_get_string(state, "taskId"));

    claim("ext-tasks", "CreateTaskResult", state);
    claim("ext-tasks", "GetTaskResult", rpc(client, "tasks/get", task)->result);
    claim("ext-tasks", "UpdateTaskResult", rpc(client, "tasks/update", task)->result);
    put_file(in_workspace("go"), "");
    cr_assert(eventually(json_get(state = rpc(client, "tasks/get", task)->result, "result")));
    claim("ext-tasks", "GetTaskResult", state);
    claim(MODERN_REVISION, "CallToolResult", json_get(state, "result"));
    claim("ext-tasks", "CancelTaskResult", rpc(client, "tasks/cancel", task)->result);
    check_claims();
}

Test(protocol_schemas, questions_conform)
{
    static const char *const revisions[] = { "2025-06-18", LEGACY_REVISION };

    require_schemas();
    ARRAY_FOREACH(revision, revisions) {
        struct client *client = serve_asking(.revision = *revision, .capabilities = FORMS);
        int call = start_sh(client, FETCH("a.test"));

        claim(*revision, "ElicitRequest", await_question(client)->message);
        send_cancel(client, call);
        claim(*revision, "CancelledNotification", await_message(client)->message);
    }

    struct client *client = serve_asking(.capabilities = FORMS_AND_TASKS);
    claim_result(MODERN_REVISION, "InputRequiredResult", sh(client, FETCH("a.test")));

    const cJSON *state =
        sh(client, "until [ -e go ]; do sleep 0.05; done; " FETCH("a.test"), "{'wait': 0}")->result;
    const char *task = fmt("{'taskId': '%s'}", json_get_string(state, "taskId"));
    put_file(in_workspace("go"), "");
    cr_assert(
        eventually(json_get(state = rpc(client, "tasks/get", task)->result, "inputRequests")));
    claim("ext-tasks", "GetTaskResult", state);
    check_claims();
}
