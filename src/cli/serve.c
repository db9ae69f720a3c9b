#include "cli/app.h"
#include "cli/cli.h"
#include "mcp/server.h"

#include <math.h>
#include <unistd.h>

/* Under the 60 s after which many clients give up on a call. */
#define DEFAULT_WAIT_SECONDS 50

static double parse_wait(const char *text)
{
    char *end;
    double seconds = strtod(text, &end);

    if (end == text || *end || !isfinite(seconds) || seconds < 0)
        usage_error("--wait takes a number of seconds, not '%s'", text);
    return seconds;
}

static void on_end(void *data)
{
    uv_stop(data);
}

int serve_main(int argc, char **argv)
{
    struct options options = options_parse(argc, argv, NULL, 0);
    struct toolbox_options tools = {
        .default_wait = options.wait ? parse_wait(options.wait) : DEFAULT_WAIT_SECONDS,
    };
    struct error err;
    struct app app;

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
