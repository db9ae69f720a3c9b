#include "tools/missing.h"

#include "base/beneath.h"
#include "base/path.h"
#include "base/utf8.h"
#include "sandbox/environment.h"

#include <limits.h>

#define MAX_WORDS 40 /* looked at for one run */
#define WORD_ENDS " \t'\"`:;,()[]<>=|\xe2"
#define PROGRAM_LETTERS ALPHANUMERIC "_.+-"

static const char *const no_file[] = {
    "No such file or directory",
    "not found",
    "does not exist",
    "ENOENT",
    "Cannot find module",
    "Directory nonexistent",
    "NoSuchFileException",
    NULL,
};
static const char *const no_server[] = {
    "Connection refused",          "ECONNREFUSED", "Couldn't connect to server",
    "Could not connect to server", NULL,
};

/* What comes just after, or just before, the name of a program that was not found. */
static const char *const after_program[] = { ": command not found", ": not found",
                                             "\": executable file not found", " ENOENT" };
static const char *const before_program[] = { "env: '", "env: \xe2\x80\x98",
                                              "Cannot run program \"" };

static bool has_any(const char *text, const char *const *symptoms)
{
    for (; *symptoms; symptoms++)
        if (strcasestr(text, *symptoms))
            return true;
    return false;
}

static char *word_before(const char *start, const char *end)
{
    const char *at = end;

    while (at > start && strchr(PROGRAM_LETTERS, at[-1]))
        at--;
    return at == end || (at > start && at[-1] == '/') ? NULL
                                                      : xstrndup(at, MIN(end - at, NAME_MAX));
}

static char *find_program(const char *evidence, const char *line)
{
    const char *at;

    ARRAY_FOREACH(mark, after_program)
        if ((at = strstr(line, *mark)) && (**mark != ' ' || strstr(line, "spawn")))
            return word_before(line, at);
    ARRAY_FOREACH(mark, before_program)
        if ((at = strstr(line, *mark)))
            return word_before(line,
                               at + strlen(*mark) + strspn(at + strlen(*mark), PROGRAM_LETTERS));
    /* Python and make word it as they would a missing file. */
    if (after_prefix(line, "FileNotFoundError") && strstr(evidence, "in _execute_child") &&
        ends_with(line, "'"))
        return word_before(line, line + strlen(line) - 1);
    if (after_prefix(line, "make") && strstr(evidence, "Error 127") &&
        (at = strstr(line, ": No such file")))
        return word_before(line, at);
    return NULL;
}

static char *explain_program(const struct context *context, const char *name)
{
    if (context->profile->image)
        return xasprintf(
            "%s is not on PATH in the image %s, which is read-only. The user can add it "
            "there, or choose another with --image.",
            name, context->profile->image);
    if (environment_has_program(&context->software.toolchains, name))
        return NULL;
    if (!context->profile->toolchains.are_all)
        return xasprintf(
            "%s is not on PATH. This profile leaves out %s of the user's own programs; "
            "they can set \"toolchains\" in it.",
            name, context->profile->toolchains.names.len ? "some" : "all");
    return xasprintf(
        "%s is not on PATH, which is the one that codecell was started with. If it works "
        "at the user's prompt, they can start the client from that shell. Otherwise "
        "they must install it, as the system is read-only here.",
        name);
}

/* Where a path leads through the workspace's symlinks, by spelling alone once it has left. */
static char *follow(struct context *context, const char *path, unsigned links)
{
    const char *inside = context->workspace ? path_within(path, context->root) : NULL;

    for (const char *end = inside; end && *end && links < PATH_MAX_LINKS; end += *end == '/') {
        end += strcspn(end, "/");

        cleanup_free char *part = xstrndup(inside, end - inside),
                          *link = path_join(context->root, part);
        cleanup_buf struct buf target = { 0 };
        if (read_bytes_beneath(context_root_fd(context, NULL), part, S_IFLNK, PATH_MAX, &target) <
                0 ||
            context_hides(context, link))
            continue;

        cleanup_free char *spelt = *target.data == '/'
                                       ? xasprintf("%s%s", target.data, end)
                                       : xasprintf("%s/../%s%s", link, target.data, end);
        cleanup_free char *next = path_normalise(spelt);
        return follow(context, next, links + 1);
    }
    return xstrdup(path);
}

static bool is_mounted(const struct context *context, const char *path)
{
    const struct pathmap *shares = &context->software.toolchains.shares;

    for (size_t i = 0; i < context->profile->mount_count; i++)
        if (path_within(path, context->profile->mounts[i].path))
            return true;
    return (context->workspace && path_within(path, context->root)) || system_shows(path) ||
           pathmap_find(shares, path) || pathmap_above(shares, path) ||
           path_within(path, "/proc") || path_within(path, "/dev") ||
           path_within(path, "/.codecell") || after_prefix(path, "/run/script") ||
           path_within(path, GUEST_RUN_DIR);
}

/* Whether it is a file is guessed from its name, since looking would tell whether it exists. */
static void add_remedy(struct buf *notice, const struct context *context, const char *path)
{
    cleanup_free char *dir = strchr(path_name(path), '.') ? path_parent(path) : xstrdup(path);
    cleanup_free char *shown = utf8_printable(dir);
    cleanup_free char *arguments = grant_arguments(GRANT_PATH, shown);

    if (grant_path_objection(path, context->state_dir))
        buf_add_str(notice, " It may hold secrets, so ask them for what you need from it.");
    else if (context->profile->grants && !grant_path_objection(dir, context->state_dir) &&
             !path_within(context->root, dir))
        buf_printf(notice, " If it is theirs, they can run `codecell allow %s`.", arguments);
    else
        buf_add_str(notice, " If it is theirs, they can add it to \"mounts\" in the profile.");
}

static char *explain_path(struct context *context, const struct run *run, const char *word)
{
    cleanup_free char *expanded = path_expand_home(word);
    cleanup_free char *spelt = path_join(*expanded == '/' ? "" : context->root, expanded);
    cleanup_free char *named = path_normalise(spelt), *path = follow(context, named, 0);
    cleanup_free char *shown = utf8_printable(path);
    bool is_linked = !streq(named, path);
    struct buf notice = { 0 };

    if (run->session && !run->new_session && !context->profile->image &&
        path_within_any(path, &context->granted.grants.of[GRANT_PATH]))
        return xstrdup("A directory that was granted after this session began is not in it. Use "
                       "a new session, or none.");
    if (is_mounted(context, path) || (*expanded != '/' && !context->workspace) ||
        strlen(shown) > PATH_MAX / 8)
        return NULL;
    if (context->monorepo && path_within(path, context->top))
        return xasprintf(
            "%s is outside the workspace. Of the rest of the repository, code sees what "
            "git does not ignore. The user can start codecell at its top instead.",
            shown);
    if (!is_linked && path_within(path, "/tmp") && !path_within(path, path_home()))
        return xasprintf("/tmp is the sandbox's own%s, so it has none of the user's files.",
                         run->session ? "" : " and starts empty in each call without `session`");
    if (context->profile->image)
        return path_within(path, path_home()) || is_linked
                   ? xasprintf(
                         "%s is outside the workspace, and code sees only that and its image.",
                         shown)
                   : NULL;
    buf_printf(&notice, "%s%s is outside what the sandbox sees of the user's files.",
               is_linked ? "A symlink leads out of the workspace: " : "", shown);
    add_remedy(&notice, context, path);
    return buf_take(&notice);
}

/* The apostrophe of "can't" opens nothing. */
static const char *next_quote(const char *line, const char *at)
{
    while ((at = strpbrk(at, "'\"")) && at > line && after_prefix(at - 1, "n't "))
        at++;
    return at;
}

/* A path with a blank in it is known by its quotes. */
static char *find_path(struct context *context, const struct run *run, const char *line,
                       size_t *budget)
{
    cleanup_strv struct strv words = { 0 };

    for (const char *at = line, *end; (at = next_quote(line, at)) && (end = strchr(at + 1, *at));
         at = end + 1)
        strv_push(&words, xstrndup(at + 1, end - at - 1));
    if (!words.len)
        strv_split(&words, line, WORD_ENDS);
    STRV_FOREACH(word, &words) {
        char *notice = *budget > 0 && *word && !after_prefix(word, "//")
                           ? explain_path(context, run, word)
                           : NULL;

        *budget -= *budget > 0;
        if (notice)
            return notice;
    }
    return NULL;
}

static unsigned long find_port(const char *evidence)
{
    static const char *const marks[] = { "localhost:", "127.0.0.1:", "::1:", "::1]:",
                                         "port ",      "port=",      "', " };

    ARRAY_FOREACH(mark, marks) {
        const char *at = strstr(evidence, *mark);
        unsigned long port = at ? strtoul(at + strlen(*mark), NULL, 10) : 0;

        if (port > 0 && port <= UINT16_MAX)
            return port;
    }
    return 0;
}

static char *explain_port(const struct profile *profile, const struct run *run,
                          const char *evidence)
{
    unsigned long number = find_port(evidence);
    cleanup_free char *entry =
        number ? xasprintf("localhost:%lu", number) : xstrdup("localhost:PORT");
    cleanup_free char *advice = grant_advice(profile, entry);

    return xasprintf(
        "localhost is the sandbox's own, and reaches only servers started in %s. For a "
        "service on their machine, the user can %s.",
        run->session ? "this session" : "the same call or `session`", advice);
}

void missing_explain(const struct toolbox *toolbox, const struct run *run, const char *evidence,
                     struct strv *notices)
{
    struct context *context = toolbox->context;
    cleanup_strv struct strv lines = { 0 };
    char *of_program = NULL, *of_path = NULL;
    size_t budget = MAX_WORDS;

    strv_split(&lines, evidence, "\n");
    STRV_FOREACH(line, &lines) {
        cleanup_free char *program = find_program(evidence, line);

        if (program)
            of_program = of_program ?: explain_program(context, program);
        else if (has_any(line, no_file))
            of_path = of_path ?: find_path(context, run, line, &budget);
    }
    if (of_program)
        strv_push(notices, of_program);
    if (of_path)
        strv_push(notices, of_path);
    if (has_any(evidence, no_server) && !run->hosts_allowed.len)
        strv_push(notices, explain_port(context->profile, run, evidence));
}
