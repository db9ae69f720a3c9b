#include "base/embedded.h"
#include "base/utf8.h"
#include "cli/app.h"
#include "cli/cli.h"
#include "cli/inventory.h"
#include "cli/trials.h"
#include "microvm/parts.h"
#include "sandbox/diagnosis.h"

#include <math.h>
#include <stdio.h>

#define NOT_FOUND 127

/* Returns what the code printed, which the caller frees; or NULL, having added the failure. An
 * image may do without a language. */
static char *try_code(struct app *app, const char *name, const char *language, const char *code,
                      struct checkup *checkup)
{
    cleanup_json cJSON *result = app_execute(app, language, code);

    if (result && !cJSON_IsTrue(json_get(result, "isError")))
        return xstrdup(json_get_string(json_get(result, "structuredContent"), "stdout"));

    if (app->profile->image && cJSON_GetNumberValue(json_get(json_get(result, "structuredContent"),
                                                             "exit_code")) == NOT_FOUND)
        checkup_warn(checkup, name,
                     streq(language, "bash") ? "the image has no bash, so only Python can run, and "
                                               "the protections cannot be tried here"
                                             : "the image has no python3, so only Bash can run");
    else
        checkup_add(checkup, name, false, NULL, result ? app_result_text(result) : "interrupted");
    return NULL;
}

static void check_python(struct app *app, struct checkup *checkup)
{
    const struct python *python = &engine_context(app->engine)->python;
    cleanup_free char *version = try_code(
        app, "python", "python", "import sys; print(sys.version.split()[0], end='')", checkup);

    if (!version)
        return;

    cleanup_free char *detail =
        xasprintf("%s at %s, from %s%s%s", version, python->path, python->origin,
                  python->warning ? "; " : "", python->warning ?: "");
    checkup_add(checkup, "python", true, NULL, detail);
}

static void describe_workspace(const struct context *context, struct checkup *checkup)
{
    cleanup_buf struct buf detail = { 0 };

    utf8_add_printable(&detail, context->asked_root, strlen(context->asked_root));
    if (context->stands_in)
        buf_add_str(&detail, " is too wide, so a private empty directory stands in");
    buf_printf(&detail, ", under the profile %s", context->profile->name);
    checkup_add(checkup, "workspace", true, NULL, detail.data);
}

static void check_tool_servers(const struct context *context, struct checkup *checkup)
{
    const cJSON *servers = profile_tool_servers(context->profile), *entry;

    cJSON_ArrayForEach(entry, servers) {
        struct entry_command command = { 0 };
        struct error why;
        bool ok = entry_resolve(entry, &context->bridge.places, &command, &why) == 0;
        cleanup_free char *detail = xasprintf(
            "%s %s %s", entry->string,
            ok ? "would run" : "would not be started:", ok ? *command.argv.items : why.text);

        checkup_add(checkup, "mcp server", ok, NULL, detail);
        entry_command_done(&command);
    }
}

static void describe_machine(const struct context *context, struct checkup *checkup)
{
    cleanup(microvm_parts_done) struct microvm_parts parts = { 0 };
    struct error ignored;

    if (microvm_find_parts(context->profile, context->root, &parts, &ignored) < 0)
        return;

    cleanup_free char *detail =
        xasprintf("%s boots under %s, with files from %s", parts.kernel.path, parts.monitor,
                  parts.file_server ? parts.file_server->path : "9p");
    checkup_add(checkup, "machine", true, parts.emulates ? "emulated" : "KVM", detail);
    if (!parts.file_server)
        checkup_warn(checkup, "machine",
                     "with 9p, a file that you replace can stay as it was for code that has it "
                     "mapped, and sessions never count as asleep. Install virtiofsd to avoid both");
    if (parts.emulates)
        checkup_warn(checkup, "machine", MICROVM_EMULATION_WARNING);
}

static void describe_sandbox(const struct context *context, struct checkup *checkup)
{
    const struct profile *profile = context->profile;
    bool is_pod = context->backend->runtime->traits.copies_files;
    cleanup_buf struct buf detail = { 0 };

    buf_printf(&detail, "starts, with %s", context->backend->program);
    if (profile->image)
        buf_printf(&detail, ", from %s", profile->image);
    if (!is_pod)
        buf_printf(&detail, ", as user %u", context->identity.host_uid);
    checkup_add(checkup, "sandbox", true, NULL, detail.data);
    if (context->backend->runtime->traits.is_vm)
        describe_machine(context, checkup);

    /* Otherwise it would not have started. */
    if (is_pod && !profile_allows_open_network(profile))
        checkup_add(checkup, "network", true, NULL,
                    "a sandbox can neither reach another pod nor be reached by one");
    else if (is_pod)
        checkup_warn(checkup, "network",
                     "the profile has allow_open_network, so code may reach whatever a pod can");
}

/* With the user's own profile and workspace. False if no sandbox can be had. */
static bool check_set_up(struct app *app, struct checkup *checkup)
{
    const struct context *context = engine_context(app->engine);

    /* A check-up is nothing to log or to undo, and Bash needs no Python to be found. */
    app->profile->workspace.history = false;
    app->profile->audit.mode = AUDIT_OFF;
    app->profile->sandbox.subprocesses = true;
    if (app->profile->workspace.mode == WORKSPACE_BRANCH)
        app->profile->workspace.mode = WORKSPACE_READ;

    describe_workspace(context, checkup);
    cleanup_free char *started = try_code(app, "sandbox", "bash", ":", checkup);
    if (!started)
        return false;

    describe_sandbox(context, checkup);
    if (context->backend->runtime->limitations)
        checkup_add(checkup, "runtime", true, context->backend->runtime->name,
                    context->backend->runtime->limitations);
    STRV_FOREACH(caveat, &context->warned.of_workspace)
        checkup_warn(checkup, "file system", caveat);
    check_python(app, checkup);
    check_tool_servers(context, checkup);
    inventory_add(context, checkup);
    return !app->signal;
}

int doctor_main(int argc, char **argv)
{
    bool as_json = false, wants_apparmor = false;
    const struct flag flags[] = {
        { "json", .is_set = &as_json },
        { "apparmor", .is_set = &wants_apparmor },
        { 0 },
    };
    struct options options = options_parse(argc, argv, flags, 0);

    if (wants_apparmor && access(APPARMOR_DIR "/bwrap-userns-restrict", F_OK) == 0) {
        log_error("this system has its own AppArmor profile for bubblewrap, and needs no other");
        return EXIT_FAILURE;
    }
    if (wants_apparmor) {
        fputs(embedded_find("src/sandbox/bwrap.apparmor")->text, stdout);
        return EXIT_SUCCESS;
    }

    struct toolbox_options tools = { .default_wait = INFINITY, .single_call = true };
    struct checkup checkup = { .checks = as_json ? cJSON_CreateArray() : NULL };
    struct error err;
    struct app app;
    if (app_open_as_asked(&app, &options, tools, &err) < 0) {
        checkup_add(&checkup, "settings", false, NULL, err.text);
        return checkup_finish(&checkup);
    }

    bool has_sandbox = check_set_up(&app, &checkup);
    app_close(&app);
    if (has_sandbox)
        run_trials(&options, &checkup);
    return checkup_finish(&checkup);
}
