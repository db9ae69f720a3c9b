#include "branch/action.h"
#include "cli/app.h"
#include "cli/cli.h"

#include <errno.h>
#include <stdio.h>

/* A person's diff is whole, unless it would be too much to keep in memory. */
#define MAX_DIFF_CHARS (256 * MIB)

#define UNANSWERED (-1)

struct branch_command {
    const struct options *options;
    uv_loop_t *loop;
    int status;
};

static int print_outcome(const struct branch_outcome *outcome)
{
    /* Beside a diff the words go to standard error, so that it can be piped. */
    FILE *words = outcome->diff ? stderr : stdout;

    if (outcome->status < 0) {
        log_error("%s%s", outcome->undo_id ? "" : "nothing was done: ", outcome->error.text);
        return EXIT_FAILURE;
    }
    if (outcome->diff && (fputs(outcome->diff, stdout) < 0 || fflush(stdout) != 0))
        return EXIT_UNABLE;
    fprintf(words, "%s\n", outcome->headline);
    STRV_FOREACH(notice, &outcome->notices)
        fprintf(words, "%s\n", notice);
    if (outcome->undo_id)
        fprintf(words, "To take it back: codecell undo %s\n", outcome->undo_id);
    return EXIT_SUCCESS;
}

static void on_done(void *data, const struct branch_outcome *outcome)
{
    struct branch_command *command = data;

    command->status = print_outcome(outcome);
    if (outcome->status == -ENOENT || (outcome->status == 0 && outcome->count == 0))
        settings_point_upward(command->options);
    uv_stop(command->loop);
}

static int carry_out(struct app *app, const struct options *options, struct branch_request request)
{
    struct context *context = engine_context(app->engine);
    struct branch_command command = { options, &app->loop, UNANSWERED };
    struct error err;

    int r = context_open(context, &err);
    if (r == 0 && !context->branches)
        r = fail(&err, -EINVAL, "the profile %s has no branches. Leave --profile out",
                 app->profile->name);
    if (r < 0)
        return unable(&err);

    request.on_done = on_done;
    request.data = &command;
    struct branch_action *action = branch_act(context->branches, &request);
    while (command.status == UNANSWERED && !app->signal)
        uv_run(&app->loop, UV_RUN_DEFAULT);
    if (command.status != UNANSWERED)
        return command.status;
    branch_action_abandon(action);
    return 128 + app->signal;
}

int branch_main(int argc, char **argv)
{
    struct branch_request request = { .max_chars = MAX_DIFF_CHARS, .by_person = true };
    const struct flag flags[] = { { "force", .is_set = &request.force },
                                  { "path", .value = &request.path },
                                  { 0 } };
    struct options options = options_parse(argc, argv, flags, 2);
    struct error err;
    struct app app;

    if (options.operand_count > 0 && !branch_verb_parse(options.operands[0], &request.verb))
        usage_error("branch takes list, diff, apply or discard, not '%s'", options.operands[0]);
    if (options.operand_count > 1 && request.verb == BRANCH_LIST)
        usage_error("branch list takes no name");
    if (request.force && request.verb != BRANCH_APPLY)
        usage_error("--force is for branch apply");
    if (request.path && request.verb != BRANCH_DIFF && request.verb != BRANCH_APPLY)
        usage_error("--path is for branch diff and branch apply");
    request.name = options.operand_count > 1 ? options.operands[1] : NULL;

    if (app_open_as_asked(&app, &options, (struct toolbox_options){ .single_call = true }, &err) <
        0)
        return unable(&err);
    int status = carry_out(&app, &options, request);
    app_close(&app);
    return status;
}
