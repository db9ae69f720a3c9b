/* `codecell allow`. Servers notice the change in the file themselves. */
#include "net/allow.h"
#include "audit/log.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/utf8.h"
#include "cli/cli.h"
#include "cli/settings.h"
#include "exec/monorepo.h"
#include "exec/state_dir.h"
#include "grants/grants.h"
#include "sandbox/plan.h"

#include <bsd/stdlib.h>
#include <stdio.h>

struct allowing {
    char *workspace, *state_dir, *dir;
    struct profile *profile;
    struct grant_change change;
    char *value; /* the change's, in its one form */
};

static void allowing_done(struct allowing *allowing)
{
    free(allowing->workspace);
    free(allowing->state_dir);
    free(allowing->dir);
    profile_free(allowing->profile);
    free(allowing->value);
}

static int read_host(struct allowing *allowing, const char *text, struct error *err)
{
    struct allow_rule rule;

    if (allow_rule_parse(text, &rule))
        return allow_entry_check(text, err);
    allowing->value = xasprintf("%s%s", rule.is_wildcard ? "*." : "", host_text(&rule.host).text);
    return 0;
}

static int read_port(struct allowing *allowing, const char *text, struct error *err)
{
    long long port = strtonum(text, 1, UINT16_MAX, NULL);

    if (!port)
        return fail(err, -EINVAL, "--publish takes a port from 1 to 65535, not '%s'", text);
    allowing->value = xasprintf("%lld", port);
    return 0;
}

/* People keep theirs elsewhere, with a symlink in its place. */
static int check_dot_directories(const char *real, struct error *err)
{
    cleanup_dir DIR *home = dir_open(AT_FDCWD, path_home());

    for (const char *name; home && (name = dir_next(home));) {
        cleanup_free char *path = path_join(path_home(), name);
        cleanup_free char *target = *name == '.' ? realpath(path, NULL) : NULL;
        struct stat st;

        if (target && stat(target, &st) == 0 && S_ISDIR(st.st_mode) &&
            (path_within(real, target) || path_within(target, real)))
            return fail(err, -EPERM, "~/%s leads to %s, and may hold credentials", name, target);
    }
    return 0;
}

static int check_directory(const struct allowing *allowing, const char *real, struct error *err)
{
    cleanup_free char *state_dir = realpath(allowing->state_dir, NULL);
    cleanup_free char *shown = utf8_printable(real), *top = monorepo_find(allowing->workspace);
    cleanup_free char *config = path_config_dir(), *real_config = realpath(config, NULL);
    const char *objection = grant_path_objection(real, state_dir ?: allowing->state_dir);
    struct stat st;

    if (objection)
        return fail(err, -EPERM, "%s. Put what code needs in a directory of its own", objection);
    if (real_config && (path_within(real, real_config) || path_within(real_config, real)))
        return fail(err, -EPERM, "it holds codecell's own settings");
    if (stat(real, &st) < 0 || !S_ISDIR(st.st_mode))
        return fail(err, -ENOTDIR, "it is not a directory. Name the one that holds it");
    if (!streq(shown, real))
        return fail(err, -EINVAL, "its path is not plain UTF-8 text. Rename it");
    if (path_within(real, allowing->workspace) && !path_within(path_home(), allowing->workspace))
        return fail(err, -EINVAL,
                    "it is in the workspace, where the profile decides what code sees");
    if (top && path_within(real, top))
        return fail(err, -EINVAL,
                    "it is in the workspace's repository. To show code what git ignores there, "
                    "start codecell in %s",
                    top);
    if (path_within(allowing->workspace, real))
        return fail(err, -EINVAL, "it holds the workspace. Name the directories beside that");
    return check_dot_directories(real, err);
}

/* One that is being revoked may have gone, or have become a symlink. */
static int read_path(struct allowing *allowing, const char *text, const struct strv *granted,
                     struct error *err)
{
    cleanup_free char *expanded = path_expand_home(text), *here = realpath(".", NULL);
    cleanup_free char *whole = path_join(*expanded == '/' ? "" : here ?: "", expanded);
    cleanup_free char *spelt = path_normalise(whole), *real = realpath(expanded, NULL);

    if (allowing->change.revokes)
        allowing->value = xstrdup(real && !strv_contains(granted, spelt) ? real : spelt);
    else if (!real)
        return fail_errno(err, "cannot grant %s", text);
    else if (check_directory(allowing, real, err) < 0)
        return fail(err, -EINVAL, "%s cannot be granted: %s", real, err->text);
    else
        allowing->value = take_ptr(real);
    return 0;
}

static void report(const struct allowing *allowing)
{
    const char *value = allowing->value, *workspace = allowing->workspace;
    enum grant_kind kind = allowing->change.kind;

    if (allowing->change.revokes) {
        printf("Revoked %s in %s.\n", value, workspace);
        if (kind == GRANT_PATH)
            puts("A session that is open still sees it. `codecell stop` ends them all.");
    } else if (kind == GRANT_HOST) {
        printf("Code in %s may now connect to %s, and so send it whatever code can read.\n",
               workspace, value);
    } else if (kind == GRANT_PATH) {
        printf("Code in %s may now read %s, in every new session and every call without one.\n",
               workspace, value);
    } else {
        printf(
            "While code in %s listens on port %s, you can open http://localhost:%s.\n"
            "Warning: that page runs in your browser, outside the sandbox, with your network and "
            "your cookies for localhost.\n",
            workspace, value, value);
    }
}

static void put_on_record(const struct allowing *allowing, const char *arguments)
{
    cleanup_free char *text =
        xasprintf("%s%s", allowing->change.revokes ? "--revoke " : "", arguments);
    cleanup_json cJSON *record = audit_grant_new(text, "command");
    struct audit_log *log = audit_log_new(allowing->dir);
    struct error err;

    if (allowing->profile->audit.mode != AUDIT_OFF && audit_log_append(log, record, &err) < 0)
        log_error("%s", err.text);
    audit_log_free(log);
}

static int change(struct allowing *allowing, const struct grants *grants, const char *text,
                  struct error *err)
{
    enum grant_kind kind = allowing->change.kind;

    int r = kind == GRANT_HOST   ? read_host(allowing, text, err)
            : kind == GRANT_PORT ? read_port(allowing, text, err)
                                 : read_path(allowing, text, &grants->of[GRANT_PATH], err);
    allowing->change.value = allowing->value;
    if (r < 0 || (r = state_make_dir(allowing->state_dir, err)) < 0 ||
        (r = grants_change(allowing->dir, &allowing->change, err)) < 0)
        return r;

    cleanup_free char *arguments = grant_arguments(kind, allowing->value);
    if (r > 0)
        put_on_record(allowing, arguments);
    if (r > 0 || !allowing->change.revokes)
        report(allowing);
    else
        printf("%s is not granted in %s. `codecell allow --list` shows what is; a profile or "
               "--allow-host can allow more, and an answer of \"once\" lasts until its session "
               "ends, as it does at `codecell stop`.\n",
               arguments, allowing->workspace);
    return 0;
}

static void list(const struct allowing *allowing, const struct grants *grants)
{
    cleanup_strv struct strv lines = { 0 };

    grants_list(grants, &lines);
    STRV_FOREACH(line, &lines)
        puts(line);
    if (!lines.len)
        log_error("nothing is granted in %s", allowing->workspace);
}

int allow_main(int argc, char **argv)
{
    cleanup(allowing_done) struct allowing allowing = { .state_dir = path_state_dir() };
    cleanup(grants_done) struct grants grants = { 0 };
    struct words paths = { 0 }, ports = { 0 };
    bool wants_list = false;
    const struct flag flags[] = {
        { "path", .values = &paths },
        { "publish", .values = &ports },
        { "revoke", .is_set = &allowing.change.revokes },
        { "list", .is_set = &wants_list },
        { 0 },
    };
    struct options options = options_parse(argc, argv, flags, 1);
    const char *text = *paths.items ?: *ports.items ?: options.operands[0];
    struct error err;

    if (options.operand_count + paths.len + ports.len + wants_list != 1 ||
        (wants_list && allowing.change.revokes))
        usage_error("allow takes one of HOST[:PORT], --path DIR, --publish PORT and --list");
    /* It would change nothing but the sandbox's own home, and say that it had worked. */
    if (access(SANDBOX_SEALED_DIR, F_OK) == 0)
        usage_error(
            "this is the sandbox. Only the user can run `codecell allow`, in their terminal");
    if (settings_find_workspace(&options, &allowing.workspace, &err) < 0 ||
        settings_load_profile(&options, &allowing.profile, &err) < 0)
        return unable(&err);

    allowing.change.kind = paths.len ? GRANT_PATH : ports.len ? GRANT_PORT : GRANT_HOST;
    allowing.dir = state_workspace_dir(allowing.state_dir, allowing.workspace);
    if (grants_read(allowing.dir, &grants, &err) < 0 ||
        (!wants_list && change(&allowing, &grants, text, &err) < 0))
        return unable(&err);
    if (wants_list)
        list(&allowing, &grants);
    fflush(stdout);
    settings_point_upward(&options);
    if (!allowing.profile->grants)
        log_error("the profile %s has \"grants\" off, so its servers ignore every grant",
                  allowing.profile->name);
    return EXIT_SUCCESS;
}
