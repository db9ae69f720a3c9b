#include "tools/describe.h"

#include "tools/installed.h"
#include "tools/languages.h"

/* A profile's lists can be long, and descriptions are cut at 2 KB by some clients. */
#define MAX_NAMED 12
#define MAX_LIST_BYTES 240

static void add_names(struct buf *text, const struct strv *names)
{
    for (size_t i = 0; i < names->len && i < MAX_NAMED; i++)
        buf_printf(text, "%s%s", i ? ", " : "", names->items[i]);
    if (names->len > MAX_NAMED)
        buf_add_str(text, " and more");
}

static void add_hosts(struct buf *text, const struct context *context)
{
    cleanup_strv struct strv hosts = { 0 };
    size_t start = text->len, named = 0;

    strv_add_all(&hosts, &context->profile->network.allow);
    strv_add_all(&hosts, &context->granted.grants.of[GRANT_HOST]);
    for (; named < hosts.len && text->len - start < MAX_LIST_BYTES; named++)
        buf_printf(text, "%s%s", named ? ", " : "", hosts.items[named]);
    if (named < hosts.len)
        buf_printf(text, " and %zu more", hosts.len - named);
}

void describe_reach(struct buf *text, const struct context *context)
{
    bool has_grants = context->profile->grants;

    buf_add_str(text, "reaches only ");
    if (granted_reaches_hosts(context))
        add_hosts(text, context);
    if (has_grants)
        buf_printf(text, "%shosts that the user allows when code first connects",
                   granted_reaches_hosts(context) ? ", and " : "");
}

static void add_network(struct buf *text, const struct context *context)
{
    const struct profile *profile = context->profile;

    if (!profile_has_proxy(profile)) {
        buf_add_str(text,
                    " There is no network, so use the packages that are installed or cached.");
        return;
    }
    buf_add_str(text, " The network ");
    describe_reach(text, context);
    buf_add_str(text, " (a proxy is already set).");
    if (profile->sandbox.subprocesses)
        buf_add_str(text, " Installed packages last across calls, and leave "
                          "the user's Python environments and caches untouched.");
}

static void add_workspace(struct buf *text, const struct context *context)
{
    const struct profile *profile = context->profile;

    if (profile->workspace.mode == WORKSPACE_NONE) {
        buf_add_str(text, "The user's files are out of sight; code starts in a private /tmp.");
    } else if (context->stands_in) {
        buf_add_str(text, "Code starts in a private directory, since no project is open.");
    } else {
        buf_printf(text, "Code starts in the workspace, %s, ", context->root);
        if (profile->workspace.mode == WORKSPACE_READ) {
            buf_add_str(text, "which is read-only; /tmp and ~ are writable and private.");
        } else {
            buf_add_str(text, "which is writable, as are a private /tmp and ~. ");
            if (profile->workspace.mode == WORKSPACE_BRANCH)
                buf_add_str(text, "Writes to it wait in the branch `" REVIEW_BRANCH
                                  "`, which later calls see and only the user can apply. ");
            buf_add_str(text, workspace_git_is_writable(profile) ? "Editor settings are read-only."
                              : profile_commits(profile)
                                  ? "git works as usual. Editor settings are read-only."
                                  : ".git is read-only (status, diff and log work; add and commit "
                                    "do not), as are editor settings.");
        }
        if (runtime_of(profile)->traits.copies_files)
            buf_add_str(text, " Code has a copy, whose changes reach the user when a run ends.");
        if (context->top)
            buf_add_str(text, " The rest of its repository is read-only.");
        if (profile->workspace.hide.len) {
            buf_add_str(text, " These read as empty: ");
            add_names(text, &profile->workspace.hide);
            buf_add_str(text, ", and other uncommitted .env files.");
        }
    }
}

static void add_mounts(struct buf *text, const struct context *context)
{
    const struct profile *profile = context->profile;
    cleanup_strv struct strv mounts = { 0 };

    for (size_t i = 0; i < profile->mount_count; i++)
        strv_addf(&mounts, "%s (%s)", profile->mounts[i].path,
                  profile->mounts[i].write ? "writable" : "read-only");
    STRV_FOREACH(path, &context->granted.grants.of[GRANT_PATH])
        if (!profile->image)
            strv_addf(&mounts, "%s (read-only)", path);
    if (mounts.len) {
        buf_add_str(text, " Also mounted: ");
        add_names(text, &mounts);
        buf_add_char(text, '.');
    }
}

static void add_surroundings(struct buf *text, const struct toolbox *toolbox)
{
    add_workspace(text, toolbox->context);
    if (toolbox->profile->toolchains.are_all)
        buf_add_str(
            text,
            " The user's toolchains and package caches are there, but nothing else of their home.");
    add_mounts(text, toolbox->context);
    add_network(text, toolbox->context);
}

static void add_tool_servers(struct buf *text, const struct profile *profile)
{
    const cJSON *servers = profile_tool_servers(profile), *entry;
    cleanup_strv struct strv names = { 0 };

    cJSON_ArrayForEach(entry, servers)
        strv_add(&names, entry->string);
    if (!names.len)
        return;
    buf_add_str(text, "\nCode can call the tools of the MCP servers ");
    add_names(text, &names);
    buf_printf(text,
               ": `from codecell import tools, find_tools`, then find_tools(\"word\") and "
               "tools.SERVER.TOOL(name=value)%s.",
               profile->sandbox.subprocesses ? ", or `codecell-tool` in Bash" : "");
}

static const char *languages_of(const struct profile *profile)
{
    return profile->sandbox.subprocesses ? "Python or Bash" : "Python (with no subprocesses)";
}

/* Some clients show only the first 240 characters, and no tool until the model looks for it. So
 * this says when to use execute_code, and its description says how. */
char *toolbox_instructions(struct toolbox *toolbox)
{
    const struct profile *profile = toolbox->profile;
    struct buf text = { 0 };

    if (profile->sandbox.subprocesses && profile_writes_workspace(profile))
        buf_add_str(&text,
                    "Use execute_code as your shell in this project, ahead of any other: "
                    "Bash for commands, builds, tests and git, and Python for computing, "
                    "data and plots. Its sandbox keeps the user's machine and secrets safe.");
    else
        buf_printf(&text,
                   "Use execute_code to compute, analyse data and plot, in %s. Its sandbox cannot "
                   "change the user's project.",
                   languages_of(profile));
    installed_describe(&text, toolbox->context);
    return buf_take(&text);
}

static char *description(const struct toolbox *toolbox)
{
    const struct profile *profile = toolbox->profile;
    struct buf text = { 0 };

    buf_printf(
        &text,
        "Runs %s in a sandbox. Returns the output, the value of Python's last expression, "
        "any plots (open matplotlib figures, or display(image or path)) and the files that "
        "changed.\n"
        "Without `session`, each call starts fresh and no process outlives it. With "
        "`session`, variables%s and /tmp last until it has been idle for %g minutes.%s\n",
        languages_of(profile),
        profile->sandbox.subprocesses ? ", Bash's directory, background processes" : "",
        profile->limits.idle / 60,
        profile->sandbox.subprocesses
            ? " Start a server with `& pid=$!` in a session, and reach it on localhost from there."
            : "");
    add_surroundings(&text, toolbox);
    buf_printf(&text,
               "\nFor a long job, pass `wait`: the call answers `running` and read_output collects "
               "the rest. Long output keeps its head, tail and error lines; read_output reads what "
               "was cut. Limits: %s of memory, %g CPUs.",
               size_text(profile->limits.memory).text, profile->limits.cpus);
    add_tool_servers(&text, profile);
    if (toolbox->options.client.advice)
        buf_printf(&text, "\n%s", toolbox->options.client.advice);
    return buf_take(&text);
}

/* Takes ownership of `text`. */
static void set_description(cJSON *object, char *text)
{
    cJSON_AddStringToObject(object, "description", text);
    free(text);
}

void describe_effects(const struct toolbox *toolbox, cJSON *definition)
{
    const struct profile *profile = toolbox->profile;
    cJSON *annotations = json_get(definition, "annotations");
    bool has_network =
        granted_reaches_hosts(toolbox->context) || profile_has_server_with(profile, "tools");
    bool can_destroy =
        profile->workspace.mode == WORKSPACE_WRITE || has_network || profile->devices.len;

    for (size_t i = 0; i < profile->mount_count; i++)
        can_destroy |= profile->mounts[i].write;
    cJSON_ReplaceItemInObjectCaseSensitive(annotations, "destructiveHint",
                                           cJSON_CreateBool(can_destroy));
    cJSON_ReplaceItemInObjectCaseSensitive(annotations, "openWorldHint",
                                           cJSON_CreateBool(has_network));
}

void describe_execute_code(const struct toolbox *toolbox, cJSON *definition)
{
    const struct profile *profile = toolbox->profile;
    cJSON *properties = json_get(json_get(definition, "inputSchema"), "properties");
    cJSON *timeout = json_get(properties, "timeout");

    set_description(definition, description(toolbox));
    set_description(timeout, xasprintf("Seconds before the code is stopped. Default: %g, or the "
                                       "maximum if `wait` is given.",
                                       profile->limits.timeout));
    cJSON_AddNumberToObject(timeout, "maximum", profile->limits.max_timeout);
    set_description(json_get(properties, "wait"),
                    xasprintf("Seconds before the call answers `running`, while the code goes on. "
                              "Default: %g.",
                              toolbox->options.default_wait));
    set_description(
        json_get(properties, "max_output"),
        xasprintf("The most characters to return. Default: %zu.", profile->output.max_chars));

    languages_describe(toolbox->context, json_get(properties, "language"));
    if (!profile_writes_workspace(profile)) {
        cJSON_DeleteItemFromObjectCaseSensitive(properties, "branch");
        cJSON_AddItemToArray(
            cJSON_AddArrayToObject(json_get(definition, "inputSchema"), "x-reserved"),
            cJSON_CreateString("branch"));
    }
    describe_effects(toolbox, definition);
}

void describe_history(const struct toolbox *toolbox, cJSON *definition)
{
    const struct profile *profile = toolbox->profile;

    if (!profile->workspace.history)
        json_set_string(definition, "description",
                        "This profile records no files, so runs cannot be undone. `checkpoint` "
                        "with `name` and `session` saves that session's live Python and Bash "
                        "state, and `restore` brings it back, any number of times.");
    else if (profile->workspace.mode == WORKSPACE_BRANCH)
        json_set_string(definition, "description",
                        "Under this profile only the user can undo or restore files: `list` and "
                        "`diff` show what has reached the workspace itself. `checkpoint` with "
                        "`name` and `session` saves that session's live Python and Bash state, and "
                        "`restore` brings it back, any number of times.");
}
