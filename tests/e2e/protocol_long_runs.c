/* Progress, tasks, and saved output as resources. */
#include "support/client.h"

#define TASKS "{'extensions': {'io.modelcontextprotocol/tasks': {}}}"
#define PROGRESS "{'method': 'notifications/progress'}"
#define UNTIL_GO "echo latest; until [ -e go ]; do sleep 0.05; done; echo finished"

TestSuite(protocol_long_runs, .timeout = 120);

static int start_with_token(struct client *client, const char *token)
{
    return start_rpc(client, "tools/call",
                     fmt("{'name': 'execute_code', '_meta': {'progressToken': %s},"
                         " 'arguments': {'language': 'bash', 'code': '" UNTIL_GO "'}}",
                         token));
}

static double progress_of(const struct reply *notification)
{
    return cJSON_GetNumberValue(json_at(notification->message, "params/progress"));
}

Test(protocol_long_runs, progress_rises_and_carries_the_latest_line)
{
    struct client *client = serve();
    int id = start_with_token(client, "'p'");
    const struct reply *step = await_message(client), *previous;

    do {
        previous = step;
        step = expect_message(await_message(client), "{'params': {'progressToken': 'p'}}");
        cr_assert_gt(progress_of(step), progress_of(previous), "%s", step->line);
    } while (!strstr(step->line, "latest"));
    put_file(in_workspace("go"), "");
    expect_stdout(await_reply(client, id), "latest\nfinished\n");
}

Test(protocol_long_runs, the_first_revision_gets_progress_without_a_message)
{
    struct client *client = serve(.revision = "2024-11-05");

    start_with_token(client, "7");
    expect_message(await_message(client), "{'params': {'progressToken': 7, 'message': null}}");
}

Test(protocol_long_runs, progress_needs_a_token_and_ends_with_cancellation)
{
    struct client *client = serve();
    int id = start_with_token(client, "7");

    expect_message(await_message(client), PROGRESS);
    send_cancel(client, id);
    rpc(client, "tools/list", NULL);
    while (take_message(client, PROGRESS))
        continue;
    /* Progress comes each second, so either call has had two chances to report some. */
    expect_stdout(sh(client, "sleep 2.2"), "");
    cr_expect_null(take_message(client, "{}"));
}

/* The params that name the task that the code becomes. */
static const char *start_task(struct client *client, const char *code)
{
    const struct reply *created = sh(client, code, "{'wait': 0.1}");

    expect_message(created, "{'result': {'resultType': 'task', 'status': 'working'}}");
    return fmt("{'taskId': '%s'}", json_get_string(created->result, "taskId"));
}

static bool task_shows(struct client *client, const char *task, const char *key, const char *part)
{
    return strstr(json_get_string(rpc(client, "tasks/get", task)->result, key) ?: "", part);
}

Test(protocol_long_runs, a_run_that_outlasts_its_wait_becomes_a_task)
{
    struct client *client = serve(.capabilities = TASKS);
    const char *task = start_task(client, UNTIL_GO);

    cr_expect(eventually(task_shows(client, task, "statusMessage", "latest")));
    expect_message(rpc(client, "tasks/update", task), "{'result': {'resultType': 'complete'}}");

    send_cancel(client, 1);
    put_file(in_workspace("go"), "");
    cr_assert(eventually(task_shows(client, task, "status", "completed")));
    expect_message(rpc(client, "tasks/get", task),
                   "{'result': {'resultType': 'complete', 'result': {'resultType': 'complete',"
                   " 'structuredContent': {'status': 'ok', 'stdout': 'latest\\nfinished\\n'}}}}");
    cr_expect_null(take_message(client, "{}"));
}

Test(protocol_long_runs, a_failed_run_is_a_completed_task)
{
    struct client *client = serve(.capabilities = TASKS);
    const char *task = start_task(client, UNTIL_GO "; exit 3");

    put_file(in_workspace("go"), "");
    cr_assert(eventually(task_shows(client, task, "status", "completed")));
    expect_message(rpc(client, "tasks/get", task), "{'result': {'result': {'isError': true}}}");
}

Test(protocol_long_runs, a_quick_run_is_no_task)
{
    expect_stdout(sh(serve(.capabilities = TASKS), "echo quick"), "quick\n");
}

Test(protocol_long_runs, cancelling_a_task_stops_its_run)
{
    struct client *client = serve(.capabilities = TASKS);
    const char *mark = sleep_mark(), *task = start_task(client, fmt("sleep %s", mark));

    cr_assert(eventually(is_sleeping(mark)));
    expect_message(rpc(client, "tasks/cancel", task), "{'result': {'resultType': 'complete'}}");
    cr_expect(task_shows(client, task, "status", "cancelled"));
    cr_expect(eventually(!is_sleeping(mark)));
}

Test(protocol_long_runs, a_working_task_does_not_hold_up_exit)
{
    struct client *client = serve(.capabilities = TASKS);
    const char *mark = sleep_mark();

    start_task(client, fmt("sleep %s", mark));
    cr_assert(eventually(is_sleeping(mark)));
    shut_down(client);
    cr_expect(eventually(!is_sleeping(mark)));
}

Test(protocol_long_runs, tasks_are_only_for_modern_requests_that_offer_them)
{
    struct client *modern = serve(),
                  *legacy = serve(.revision = "2025-11-25", .capabilities = TASKS);
    const char *task = "{'taskId': 'x'}";

    expect_fields(sh(modern, UNTIL_GO, "{'wait': 0.1}"), "{'status': 'running'}");
    expect_fields(sh(legacy, UNTIL_GO, "{'wait': 0.1}"), "{'status': 'running'}");
    expect_message(rpc(modern, "tasks/get", task),
                   "{'error': {'code': -32021, 'data': {'requiredCapabilities': " TASKS "}}}");
    expect_message(rpc(legacy, "tasks/get", task), "{'error': {'code': -32601}}");
    expect_message(rpc(serve(.capabilities = TASKS), "tasks/get", task),
                   "{'error': {'code': -32602}}");
}

static const char *find_stdout_uri(struct client *client, const char *run)
{
    const struct reply *list = rpc(client, "resources/list", NULL);
    const cJSON *resource, *resources = json_get(list->result, "resources");

    cJSON_ArrayForEach(resource, resources) {
        const char *uri = json_get_string(resource, "uri");

        if (strstr(uri, run) && strstr(uri, "stdout"))
            return uri;
    }
    cr_assert_fail("run %s is not in %s", run, list->line);
    return NULL;
}

Test(protocol_long_runs, output_that_was_cut_is_a_resource)
{
    struct client *client = serve(), *legacy = serve(.revision = "2025-11-25");
    const struct reply *run = expect_field_lacks(sh(client, "seq 20000"), "stdout", "\n12345\n");
    const char *uri = fmt("run://%s/stdout", field_text(run, "run"));
    const struct reply *read = rpc(client, "resources/read", fmt("{'uri': '%s'}", uri));

    expect_message(read, fmt("{'result': {'ttlMs': 0, 'contents': [{'uri': '%s'}]}}", uri));
    cr_expect(strstr(read->line, "\\n12345\\n"));
    cr_expect_not_null(json_at(rpc(client, "resources/templates/list", NULL)->result,
                               "resourceTemplates/0/uriTemplate"));
    expect_contains(rpc(client, "resources/read", fmt("{'uri': '%s?line=30000'}", uri))->line,
                    "[There is no line 30000");
    expect_message(rpc(client, "resources/list", NULL), "{'result': {'resources': []}}");
    cr_expect_not_null(find_stdout_uri(legacy, field_text(sh(legacy, "echo"), "run")));
}

Test(protocol_long_runs, a_subscription_is_acknowledged_and_stays_open)
{
    struct client *client = serve();
    int id =
        start_rpc(client, "subscriptions/listen", "{'notifications': {'toolsListChanged': true}}");
    const struct reply *first = await_message(client);

    expect_message(first, fmt("{'method': 'notifications/subscriptions/acknowledged', 'params': "
                              "{'_meta': {'io.modelcontextprotocol/subscriptionId': %d}}}",
                              id));
    cr_expect_null(json_at(first->message, "params/notifications")->child);
    expect_message(rpc(client, "subscriptions/listen", NULL), "{'error': {'code': -32602}}");
    cr_expect_null(take_message(client, fmt("{'id': %d}", id)));
    send_cancel(client, id);
    shut_down(client);
}

Test(protocol_long_runs, a_missing_resource_gets_the_code_of_its_era)
{
    const char *params = "{'uri': 'no://such'}";

    expect_message(rpc(serve(), "resources/read", params),
                   "{'error': {'code': -32602, 'data': {'uri': 'no://such'}}}");
    expect_message(rpc(serve(.revision = "2025-11-25"), "resources/read", params),
                   "{'error': {'code': -32002, 'data': {'uri': 'no://such'}}}");
}
