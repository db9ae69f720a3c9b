#include "base/fd.h"
#include "base/utf8.h"
#include "cli/app.h"
#include "cli/cli.h"
#include "cli/run_input.h"
#include "cli/run_report.h"
#include "cli/run_script.h"

#include <math.h>

struct run_options {
    const char *code, *language, *timeout, *max_output;
    bool as_json;
};

static int read_code(const struct run_options *own, const char *file, struct buf *code,
                     struct error *err)
{
    int r = 0;

    if (own->code)
        buf_add_str(code, own->code);
    else if (streq(file, "-"))
        r = read_all(STDIN_FILENO, GUEST_MAX_CODE, code);
    else
        r = read_file(AT_FDCWD, file, GUEST_MAX_CODE, code);

    if (r == -EFBIG)
        return fail(err, r, "the code is over %s", size_text(GUEST_MAX_CODE).text);
    if (r < 0)
        return fail(err, r, "cannot read %s: %s", file, strerror(-r));
    if (utf8_valid_len(buf_str(code), strlen(buf_str(code))) != code->len)
        return fail(err, -EINVAL, "the code holds a NUL or is not UTF-8. Save it as UTF-8 text");
    buf_drop_front(code, utf8_mark_len(buf_str(code), code->len));
    return 0;
}

/* Values go in as the strings they are: the tool reads and checks them. */
static cJSON *tool_arguments(const struct run_options *own, const struct buf *code)
{
    cJSON *arguments = cJSON_CreateObject();

    cJSON_AddStringToObject(arguments, "code", buf_str(code));
    cJSON_AddStringToObject(arguments, "language", own->language ?: "");
    cJSON_AddStringToObject(arguments, "timeout", own->timeout ?: "");
    cJSON_AddStringToObject(arguments, "max_output", own->max_output ?: "");
    return arguments;
}

static int execute(struct app *app, cJSON *arguments, bool forwards_input, bool as_json)
{
    struct run_input *input = forwards_input ? run_input_start(app) : NULL;

    cJSON_AddBoolToObject(arguments, "interactive", input != NULL);
    cleanup_json cJSON *result = app_call(app, "execute_code", arguments);
    run_input_stop(input);
    if (!result)
        return 128 + app->signal;
    return run_report(result, engine_next_run(app->engine, NULL), as_json);
}

int run_main(int argc, char **argv)
{
    struct run_options own = { 0 };
    const struct flag flags[] = {
        { "code", 'c', &own.code },         { "language", 'l', &own.language },
        { "timeout", 't', &own.timeout },   { "max-output", .value = &own.max_output },
        { "json", .is_set = &own.as_json }, { 0 },
    };
    struct options options = options_parse(argc, argv, flags, 1);
    const char *file = options.operand_count ? options.operands[0] : NULL;

    if (!own.code == !file)
        usage_error("run needs exactly one of -c CODE, a FILE, or - for standard input");

    struct toolbox_options tools = { .default_wait = INFINITY, .single_call = true };
    cleanup_buf struct buf code = { 0 };
    struct error err;
    struct app app;
    if (read_code(&own, file, &code, &err) < 0 ||
        app_open_as_asked(&app, &options, tools, &err) < 0)
        return unable(&err);

    cleanup(run_script_done) struct run_script script = run_script_of(
        app.profile, file && !streq(file, "-") ? file : "", buf_str(&code), own.language);
    toolbox_set_script(app.toolbox, script.path,
                       script.interpreter.name ? &script.interpreter : NULL);
    own.language = script.language;

    cleanup_json cJSON *arguments = tool_arguments(&own, &code);
    int status = execute(&app, arguments, !file || !streq(file, "-"), own.as_json);
    app_close(&app);
    return status;
}
