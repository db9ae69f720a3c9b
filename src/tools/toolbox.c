#include "tools/toolbox.h"

#include "base/hash.h"
#include "tools/arguments.h"
#include "tools/describe.h"
#include "tools/reply.h"
#include "tools/tool.h"
#include "tools/tracing.h"

/* Each has its definition in schemas/tools. */
static const struct tool {
    const char *name;
    tool_fn *call;
    void (*fit_to_profile)(const struct toolbox *toolbox, cJSON *definition);
    bool is_about_writes; /* and so not listed where there can be none; a call still says why */
} tools[] = {
    { "execute_code", execute_code_tool, describe_execute_code },
    { "read_output", read_output_tool },
    { "send_input", send_input_tool, describe_effects },
    { "stop_run", stop_run_tool },
    { "sessions", sessions_tool },
    { "history", history_tool, describe_history, .is_about_writes = true },
    { "branches", branches_tool, .is_about_writes = true },
};

struct toolbox *toolbox_new(struct engine *engine, const struct toolbox_options *options)
{
    struct toolbox *toolbox = xnew(struct toolbox);

    toolbox->engine = engine;
    toolbox->context = engine_context(engine);
    toolbox->profile = toolbox->context->profile;
    toolbox->options = *options;
    toolbox->tracer = tracer_new(engine);
    toolbox->definitions = cJSON_CreateObject();
    return toolbox;
}

void toolbox_free(struct toolbox *toolbox)
{
    tracer_free(toolbox->tracer);
    cJSON_Delete(toolbox->definitions);
    free(toolbox);
}

void toolbox_set_script(struct toolbox *toolbox, const char *path,
                        const struct profile_language *interpreter)
{
    toolbox->options.path = path;
    toolbox->options.interpreter = interpreter;
}

void toolbox_warm_up(struct toolbox *toolbox)
{
    engine_warm_up(toolbox->engine);
}

static const cJSON *definition_of(struct toolbox *toolbox, const struct tool *tool)
{
    cJSON *definition = json_get(toolbox->definitions, tool->name);

    if (!definition) {
        cleanup_free char *path = xasprintf("schemas/tools/%s.json", tool->name);

        definition = json_embedded(path);
        if (tool->fit_to_profile)
            tool->fit_to_profile(toolbox, definition);
        cJSON_AddItemToObject(toolbox->definitions, tool->name, definition);
    }
    return definition;
}

cJSON *toolbox_list(struct toolbox *toolbox)
{
    cJSON *list = cJSON_CreateArray();

    ARRAY_FOREACH(tool, tools) {
        if (tool->is_about_writes && !profile_writes_workspace(toolbox->profile))
            continue;

        cJSON *definition = cJSON_Duplicate(definition_of(toolbox, tool), true);
        arguments_strip_extensions(json_get(definition, "inputSchema"));
        if (!toolbox->options.structured)
            cJSON_DeleteItemFromObjectCaseSensitive(definition, "outputSchema");
        if (toolbox->options.client.load_key)
            cJSON_AddTrueToObject(cJSON_AddObjectToObject(definition, "_meta"),
                                  toolbox->options.client.load_key);
        cJSON_AddItemToArray(list, definition);
    }
    return list;
}

bool toolbox_call(struct toolbox *toolbox, struct tool_call *call)
{
    const char *key = toolbox->options.client.conversation_key;
    const char *conversation = key ? json_get_string(call->meta, key) : NULL;

    call->caller.conversation = conversation ? hash_text(conversation) : 0;
    ARRAY_FOREACH(tool, tools) {
        if (!streq(tool->name, call->name))
            continue;
        call = tracer_begin(toolbox->tracer, call);

        struct error err;
        const cJSON *schema = json_get(definition_of(toolbox, tool), "inputSchema");
        cleanup_json cJSON *arguments = arguments_check(schema, call->arguments, &err);
        if (arguments)
            tool->call(toolbox, call, arguments);
        else
            reply_refusal(call, "%s", err.text);
        return true;
    }
    return false;
}
