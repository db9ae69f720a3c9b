/* The engine and its tools on an event loop, as every subcommand that runs code needs them. */
#pragma once

#include "cli/settings.h"
#include "exec/engine.h"
#include "tools/toolbox.h"

struct app {
    uv_loop_t loop;
    struct profile *profile;
    struct engine *engine;
    struct toolbox *toolbox;
    uv_signal_t signals[3];
    int signal; /* the one that stopped the loop, or 0 */
};

/* Takes over the profile. `state_dir` is NULL for the user's. SIGINT, SIGTERM and SIGHUP stop the
 * loop. */
int app_open(struct app *app, struct profile *profile, const char *workspace, const char *state_dir,
             const struct toolbox_options *tools, struct error *err);

/* The same, with the profile and the workspace that the options ask for. */
int app_open_as_asked(struct app *app, const struct options *options, struct toolbox_options tools,
                      struct error *err);

/* Runs the loop until the tool answers. NULL if a signal came first. The caller frees it. */
cJSON *app_call(struct app *app, const char *tool, const cJSON *arguments);

/* The same for execute_code. */
cJSON *app_execute(struct app *app, const char *language, const char *code);

/* The text block of such a result. */
const char *app_result_text(const cJSON *result);

/* Prints it on standard error. */
void app_log_refusal(const cJSON *result);

/* Ends every sandbox, and waits until they have gone. */
void app_close(struct app *app);
