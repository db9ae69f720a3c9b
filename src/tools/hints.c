#include "tools/hints.h"

#include "base/schema.h"
#include "exec/run_notices.h"
#include "tools/describe.h"
#include "tools/missing.h"

static const char *const no_network[] = {
    "Network is unreachable",
    "Temporary failure in name resolution",
    "Name or service not known",
    "Could not resolve host",
    "unable to resolve host",
    "ENOTFOUND",
    "EAI_AGAIN",
    "ENETUNREACH",
    "failed to lookup address",
    "could not translate host name",
    NULL,
};
/* As Bash and env print a carriage return, and all that Bash says of one after `#!`. */
static const char *const crlf_script[] = {
    "\\r': command not found",
    "\\r''\n",
    "\\r': No such",
    "\\r’: No such",
    "^M: bad interpreter",
    "cannot execute: required file not found",
    NULL,
};
static const char *const read_only[] = { "Read-only file system", NULL };
/* All that pip says when it could not ask an index. */
static const char *const no_index[] = { "(from versions: none)", NULL };
static const char *const missing_module[] = { NO_MODULE_NAMED, NULL };
static const char *const uv_without_environment[] = {
    "run `uv venv` to create an environment",
    "Virtual environments were not considered due to the `--system` flag",
    NULL,
};

static bool shows(const struct buf *evidence, const char *const *symptoms)
{
    for (; *symptoms; symptoms++)
        if (strstr(buf_str(evidence), *symptoms))
            return true;
    return false;
}

static bool names_toolchain(const struct context *context, const struct buf *evidence)
{
    PATHMAP_FOREACH(struct share, share, &context->software.toolchains.shares)
        if (share->kind == SHARE_DIR && strstr(buf_str(evidence), pathmap_path(share)))
            return true;
    return false;
}

static const char *what_is_writable(const struct context *context, const struct buf *evidence)
{
    const struct profile *profile = context->profile;

    STRV_FOREACH(dir, &context->granted.grants.of[GRANT_PATH])
        if (!profile->image && strstr(buf_str(evidence), dir))
            return "A directory that the user has granted is read-only. Copy what must change into "
                   "the workspace or /tmp.";
    if (names_toolchain(context, evidence))
        return "The user's toolchains and their environments are read-only. Install into the "
               "project or under ~/.local, or make a new environment; those last across calls.";
    if (context->git_views && git_views_limitation(context->git_views) &&
        strstr(buf_str(evidence), ".git/"))
        return git_views_limitation(context->git_views);
    if (!profile_writes_workspace(profile))
        return "Only /tmp and ~ are writable under this profile.";
    if (context->monorepo)
        return "Only the workspace, /tmp and ~ are writable. The rest of the repository is "
               "read-only, unless the user starts codecell at its top.";
    return "Only the workspace, /tmp and ~ are writable, and in the workspace not .env "
           "files, or what editors, agents and hooks run unasked.";
}

static void explain_network(const struct context *context, struct strv *notices)
{
    struct buf text = { 0 };

    if (profile_has_proxy(context->profile)) {
        buf_add_str(&text, "The sandbox has no DNS and no direct route. Use a client that honours "
                           "$HTTPS_PROXY, which ");
        describe_reach(&text, context);
        buf_add_char(&text, '.');
    } else {
        buf_add_str(&text, "This profile has no network. The user can allow a host with "
                           "--allow-host HOST, or PyPI and the indexes in their settings with "
                           "--profile packages.");
    }
    strv_push(notices, buf_take(&text));
}

#define PYPI_ADVICE                                                                                \
    "The user must allow the index's hosts, which for PyPI are pypi.org and "                      \
    "files.pythonhosted.org. --profile packages does that ahead of need."

static bool reaches_pypi(const struct context *context)
{
    return context->egress &&
           allow_list_has(&context->egress->proxy.allowed,
                          &(struct host){ "files.pythonhosted.org", .port = PORT_HTTPS });
}

static void explain_missing_module(const struct context *context, struct strv *notices)
{
    const struct profile *profile = context->profile;

    if (!profile->sandbox.subprocesses)
        strv_addf(notices,
                  "This profile cannot run pip, so the user must install a missing "
                  "package for %s.",
                  context->python.path);
    else if (!profile_has_proxy(profile))
        strv_addf(notices,
                  "This profile has no network, so a missing package must be installed for %s by "
                  "the user, who can also let `pip install` work with --profile packages.",
                  context->python.path);
    else if (profile->grants || strv_contains(&profile->network.allow, "pypi.org"))
        strv_addf(notices,
                  "Install a missing package with `python -m pip install NAME` in Bash. It "
                  "can then be imported, in a live session too.%s",
                  reaches_pypi(context) ? "" : " " PYPI_ADVICE);
    else
        strv_add(notices, "`python -m pip install NAME` works if an allowed host is a package "
                          "index. For PyPI, the user can add --allow-host pypi.org --allow-host "
                          "files.pythonhosted.org.");
}

/* In a copy, what may not be changed has only its mode to say so. */
static bool is_refused_write(const struct context *context, const struct buf *evidence)
{
    return shows(evidence, read_only) || (runtime_of(context->profile)->traits.copies_files &&
                                          strstr(buf_str(evidence), "Permission denied"));
}

static void explain_error(const struct toolbox *toolbox, const struct run *run,
                          struct strv *notices)
{
    const struct profile *profile = toolbox->profile;
    const struct context *context = toolbox->context;
    const char *type = buf_str(&run->error_type);
    cleanup_buf struct buf evidence = { 0 };

    run_gather_evidence(run, &evidence);
    if (streq(type, "NameError") && !run->session && !toolbox->options.single_call)
        strv_add(notices, "Each call without `session` starts fresh. To keep variables, pass the "
                          "same `session` name in every call.");
    if (streq(type, "NameError") && run->new_session)
        strv_add(notices,
                 "This session is new. If you meant an earlier one, its name differs or it "
                 "has expired.");
    if (streq(type, "EOFError") && !run->input_bytes && !toolbox->options.single_call)
        strv_add(notices,
                 "Standard input was empty. Pass `stdin`, or `interactive` and send_input.");
    if (strstr(buf_str(&evidence), "java.net.UnknownHostException") && profile->grants)
        strv_add(notices, "A JVM uses the proxy only in a sandbox that starts after the user has "
                          "run `codecell allow HOST`, or with $MAVEN_OPTS among its options.");
    if (shows(&evidence, no_network) || (shows(&evidence, no_index) && !profile_has_proxy(profile)))
        explain_network(context, notices);
    else if (shows(&evidence, no_index) && !run->hosts_allowed.len)
        strv_add(notices, "pip reached no index. " PYPI_ADVICE);
    else if (strstr(buf_str(&evidence), NO_MODULE_NAMED " 'codecell'"))
        strv_add(notices,
                 "That module is not for pip to install. It is there when the user's profile "
                 "has \"mcp.servers\".");
    else if (shows(&evidence, missing_module) && context->python.path && !run->lacks_own_module)
        explain_missing_module(context, notices);
    if (shows(&evidence, uv_without_environment))
        strv_add(notices, "uv has no environment that it may change. Make one with `uv venv`, or "
                          "use `pip install`, which goes to ~/.local.");
    else if (is_refused_write(context, &evidence) && !run->is_explained)
        strv_add_once(notices, what_is_writable(context, &evidence));
    if (shows(&evidence, crlf_script) && !run->has_crlf)
        strv_add(notices, "A script may have Windows (CRLF) line ends, which Bash cannot run. "
                          "`sed -i 's/\\r$//' FILE` converts it.");
    if (strstr(buf_str(&evidence), ": no such job"))
        strv_add(notices, "Job numbers do not last from call to call, though the job does. Use "
                          "`pkill -f`, or keep `$!` in a variable.");
    if (strstr(buf_str(&evidence), "perf_event_open"))
        strv_add(notices, "The sandbox denies perf the kernel's counters. valgrind's callgrind, "
                          "gprof and a language's own profiler work.");
    missing_explain(toolbox, run, buf_str(&evidence), notices);
    if (streq(type, "PermissionError") &&
        !(profile->sandbox.subprocesses && profile->sandbox.sockets))
        strv_addf(notices, "This profile forbids %s.",
                  profile->sandbox.subprocesses ? "network sockets"
                  : profile->sandbox.sockets    ? "new processes"
                                                : "new processes and network sockets");
}

static void explain_queueing(const struct toolbox *toolbox, const struct run *run,
                             struct strv *notices)
{
    cleanup_strv struct strv ids = { 0 };

    if (engine_run_progress(run))
        strv_addf(notices, "Its sandbox is slow to start: %s.", engine_run_progress(run));
    engine_list_obstacles(toolbox->engine, run, &ids);
    if (ids.len)
        strv_addf(notices,
                  "It waits for a sandbox: all %u that the profile allows are in use, the "
                  "oldest by run %s.",
                  toolbox->profile->limits.sandboxes, ids.items[ids.len - 1]);
}

static void explain_erasure(const struct run *run, struct strv *notices)
{
    const char *lost = output_lost_data(run->streams[STREAM_STDOUT])
                           ?: output_lost_data(run->streams[STREAM_STDERR]);

    if (lost && run->status != RUN_RUNNING)
        strv_addf(
            notices,
            "A carriage return erased %s from the output, as on a terminal, and perhaps more. "
            "If that is data, as from a file with Windows (CRLF) line ends, pipe it through "
            "`tr -d '\\r'` or `cat -v`, or print its repr.",
            quoted(lost).text);
}

void hints_add(const struct toolbox *toolbox, const struct run *run, struct strv *notices)
{
    explain_queueing(toolbox, run, notices);
    explain_erasure(run, notices);
    if (run->status == RUN_ERROR)
        explain_error(toolbox, run, notices);
    else if (run->status == RUN_RUNNING && !run->delivered.out && !run->delivered.err)
        strv_addf(notices,
                  "%s: read_output with `wait` and `since` follows it, %sand stop_run ends it.",
                  run->started_at ? "Still running" : "Not started yet",
                  run->input_has_ended ? "" : "send_input feeds it, ");
}
