/* Servers that can ask the person, with the rig's proxy as the user's own. */
#pragma once

#include "e2e/network_rig.h"

#define FORMS "{'elicitation': {'form': {}}}"
#define FORMS_AND_TASKS "{'elicitation': {}, 'extensions': {'io.modelcontextprotocol/tasks': {}}}"
#define LEGACY_REVISION "2025-11-25"
#define ACCEPT(choice) "{'action': 'accept', 'content': {'allow': '" choice "'}}"
#define FETCH(host) "curl -fsS http://" host "/page"
#define BASH(code, more) "{'language': 'bash', 'code': '" code "'" more "}"

#define serve_asking(...) serve(.env = proxy_env(), __VA_ARGS__)

static inline const char *const *proxy_env(void)
{
    static const char *env[3];

    env[0] = fmt("http_proxy=http://127.0.0.1:%d", servers()->proxy);
    env[1] = fmt("https_proxy=http://127.0.0.1:%d", servers()->proxy);
    return env;
}

/* The one question in a modern result or a task. Its key is `->string`. */
static inline const cJSON *question_in(const struct reply *reply)
{
    const cJSON *requests = json_get(reply->result, "inputRequests");

    cr_assert_eq(cJSON_GetArraySize(requests), 1, "no question in %s", reply->line);
    return requests->child;
}

static inline const char *message_in(const struct reply *reply)
{
    return cJSON_GetStringValue(json_at(question_in(reply), "params/message"));
}

static inline const struct reply *retry_tool(struct client *client, const char *tool,
                                             const struct reply *asked, const char *arguments,
                                             const char *response)
{
    return rpc(
        client, "tools/call",
        fmt("{'name': '%s', 'arguments': %s, 'requestState': '%s', 'inputResponses': {'%s': %s}}",
            tool, arguments, json_get_string(asked->result, "requestState"),
            question_in(asked)->string, response));
}

static inline const struct reply *retry(struct client *client, const struct reply *asked,
                                        const char *arguments, const char *response)
{
    return retry_tool(client, "execute_code", asked, arguments, response);
}

static inline const struct reply *execute(struct client *client, const char *arguments)
{
    return call_tool(client, "execute_code", arguments);
}

static inline const struct reply *execute_and_answer(struct client *client, const char *arguments,
                                                     const char *response)
{
    return retry(client, execute(client, arguments), arguments, response);
}

static inline const struct reply *await_question(struct client *client)
{
    return expect_message(await_message(client), "{'method': 'elicitation/create'}");
}

static inline void respond(struct client *client, const struct reply *asked, const char *key,
                           const char *body)
{
    send_line(client, json_text(fmt("{'jsonrpc': '2.0', 'id': '%s', '%s': %s}",
                                    json_get_string(asked->message, "id"), key, body)));
}
