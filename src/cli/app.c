#include "cli/app.h"

#include "remote/backends.h"
#include "sandbox/local_backend.h"
#include "tools/reply.h"

#include <errno.h>
#include <sys/resource.h>

#define MAX_INDEXES 64

static void on_signal(uv_signal_t *handle, int signal)
{
    struct app *app = handle->data;

    app->signal = signal;
    uv_stop(&app->loop);
}

/* Each sandbox takes a dozen descriptors, and the usual soft limit is 1024. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = MAX(limit.rlim_cur, MIN(limit.rlim_max, 65536));
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static backend_new_fn *backend_for(const struct profile *profile)
{
    const struct runtime_traits *traits = &runtime_of(profile)->traits;

    if (!traits->has_image)
        return local_backend_new;
    return traits->copies_files ? kubernetes_backend_new : container_backend_new;
}

int app_open(struct app *app, struct profile *profile, const char *workspace, const char *state_dir,
             const struct toolbox_options *tools, struct error *err)
{
    static const int signals[ARRAY_LEN(app->signals)] = { SIGINT, SIGTERM, SIGHUP };

    *app = (struct app){ .profile = profile };
    raise_descriptor_limit();
    int r = uv_loop_init(&app->loop);
    if (r < 0) {
        profile_free(profile);
        return fail(err, r, "cannot start an event loop: %s", uv_strerror(r));
    }

    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* If the client left it ignored, children would be reaped before their status was read. */
    signal(SIGCHLD, SIG_DFL);
    for (size_t i = 0; i < ARRAY_LEN(signals); i++) {
        uv_signal_init(&app->loop, &app->signals[i]);
        app->signals[i].data = app;
        uv_signal_start(&app->signals[i], on_signal, signals[i]);
    }
    app->engine =
        engine_new(context_new(&app->loop, profile, workspace, state_dir, backend_for(profile)));
    app->toolbox = toolbox_new(app->engine, tools);
    return 0;
}

/* Only where the profile depends on them, since the first reply need not wait for this. */
static int read_toolchains(struct app *app, struct error *err)
{
    struct context *context = engine_context(app->engine);
    struct profile *profile = app->profile;

    if (!profile->network.indexes && !profile->toolchains.names.len)
        return 0;

    const struct toolchains *toolchains = software_toolchains(context);
    if (!toolchains)
        return fail(err, -EINVAL, "%s", context->software.error.text);
    for (size_t i = 0; profile->network.indexes && i < MIN(toolchains->indexes.len, MAX_INDEXES);
         i++)
        strv_add_once(&profile->network.allow, toolchains->indexes.items[i]);
    return 0;
}

static void find_repository(struct context *context, const char *workspace)
{
    context->top = monorepo_find(workspace);
    if (context->top && runtime_of(context->profile)->traits.copies_files) {
        free(take_ptr(context->top));
        context->warned.must_tell_of_top = true;
    }
}

int app_open_as_asked(struct app *app, const struct options *options, struct toolbox_options tools,
                      struct error *err)
{
    cleanup_free char *workspace = NULL;
    struct profile *profile = NULL;

    int r = settings_find_workspace(options, &workspace, err)
                ?: settings_load_profile(options, &profile, err);
    if (!workspace || !profile)
        return r ?: -EINVAL;

    tools.structured = tools.single_call || (profile->output.structured && !options->text_only);
    r = app_open(app, profile, workspace, NULL, &tools, err);
    if (r < 0)
        return r;
    engine_context(app->engine)->alias = settings_find_alias(options, workspace);
    if (!options->workspace)
        find_repository(engine_context(app->engine), workspace);
    granted_refresh(engine_context(app->engine));
    r = read_toolchains(app, err);
    if (r < 0)
        app_close(app);
    return r;
}

struct execution {
    struct tool_call call;
    uv_loop_t *loop;
    cJSON *result;
};

static void on_reply(struct tool_call *call, cJSON *result)
{
    struct execution *execution = container_of(call, struct execution, call);

    execution->result = result;
    uv_stop(execution->loop);
}

cJSON *app_call(struct app *app, const char *tool, const cJSON *arguments)
{
    struct execution execution = {
        .call = { .caller.is_person = true,
                  .name = tool,
                  .arguments = arguments,
                  .reply = on_reply },
        .loop = &app->loop,
    };

    toolbox_call(app->toolbox, &execution.call);
    while (!execution.result && !app->signal)
        uv_run(&app->loop, UV_RUN_DEFAULT);
    if (!execution.result)
        execution.call.cancel(&execution.call);
    return execution.result;
}

cJSON *app_execute(struct app *app, const char *language, const char *code)
{
    cleanup_json cJSON *arguments = cJSON_CreateObject();

    cJSON_AddStringToObject(arguments, "code", code);
    cJSON_AddStringToObject(arguments, "language", language);
    return app_call(app, "execute_code", arguments);
}

const char *app_result_text(const cJSON *result)
{
    return json_get_string(json_get(result, "content")->child, "text");
}

void app_log_refusal(const cJSON *result)
{
    const char *text = app_result_text(result);

    log_error("%s", after_prefix(text, REFUSAL_PREFIX) ?: text);
}

void app_close(struct app *app)
{
    toolbox_free(app->toolbox);
    engine_free(app->engine);
    /* Still handled meanwhile: clients follow end of input with a signal at once. */
    ARRAY_FOREACH(handle, app->signals)
        uv_unref((uv_handle_t *)handle);
    while (uv_run(&app->loop, UV_RUN_DEFAULT))
        continue;
    ARRAY_FOREACH(handle, app->signals)
        uv_close((uv_handle_t *)handle, NULL);
    uv_run(&app->loop, UV_RUN_DEFAULT);
    uv_loop_close(&app->loop);
    profile_free(app->profile);
}
