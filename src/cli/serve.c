#include "cli/app.h"
#include "cli/cli.h"
#include "mcp/server.h"

#include <unistd.h>

/* Under the 60 s after which many clients give up on a call. */
#define DEFAULT_WAIT_SECONDS 50

static double number_in(const cJSON *object, const char *key)
{
    return json_get(object, key) ? json_get(object, key)->valuedouble : 0;
}

/* Its strings are borrowed. */
static struct client_traits traits_of(const cJSON *serve)
{
    return (struct client_traits){
        .max_wait = number_in(serve, "max_wait"),
        .max_output = (size_t)number_in(serve, "max_output"),
        .hides_tasks = cJSON_IsTrue(json_get(serve, "hides_tasks")),
        .garbles_errors = cJSON_IsTrue(json_get(serve, "garbles_errors")),
        .conversation_key = json_get_string(serve, "conversation_key"),
        .load_key = json_get_string(serve, "load_key"),
        .advice = json_get_string(serve, "advice"),
    };
}

static void on_end(void *data)
{
    uv_stop(data);
}

int serve_main(int argc, char **argv)
{
    struct options options = options_parse(argc, argv, NULL, 0);
    cleanup_json cJSON *client = options.client ? options_client(options.client, "--client") : NULL;
    const cJSON *serve = json_get(client, "serve");
    struct toolbox_options tools = {
        .default_wait = options_wait(&options, number_in(serve, "wait") ?: DEFAULT_WAIT_SECONDS),
        .client = traits_of(serve),
    };
    struct error err;
    struct app app;

    /* None of them shows a model more for structuredContent, and some show it less. */
    options.text_only |= client != NULL;
    if (app_open_as_asked(&app, &options, tools, &err) < 0)
        return unable(&err);
    if (isatty(STDIN_FILENO))
        log_error("waiting for an MCP client on standard input; see 'codecell --help'");

    struct mcp_server *server =
        mcp_server_new(&app.loop, STDIN_FILENO, STDOUT_FILENO, app.toolbox, on_end, &app.loop);
    uv_run(&app.loop, UV_RUN_DEFAULT);
    mcp_server_free(server);
    app_close(&app);
    return EXIT_SUCCESS;
}
