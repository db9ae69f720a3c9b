#include "bridge/entry.h"

#include "base/fd.h"
#include "base/path.h"
#include "bridge/secrets.h"

#include <fnmatch.h>
#include <limits.h>
#include <sys/stat.h>

#define LEAST_VALUE_LEN 6 /* to blank a shorter one would garble a log */

/* A server gets no other variable of ours, unless its entry asks for it. */
static const char inherited[] =
    "HOME LANG LC_ALL LOGNAME SHELL TERM TMPDIR TZ USER XDG_CACHE_HOME XDG_CONFIG_HOME "
    "XDG_DATA_HOME XDG_RUNTIME_DIR HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy";

/* After one of these words, a directory is code to run rather than data. The first are
 * interpreters. */
static const char *const runs_next[] = {
    "@(node|nodejs|python*|pypy*|?(ba|da|z)sh|ruby|perl|php|deno|bun?(x)|tsx|ts-node|java|dotnet)",
    "@(np[mx]|pnp[mx]|yarn|uv?(x)|pipx|poetry|go|cargo|make|env|run|exec|dlx)",
    "@(-[Cr]|-cp|-classpath|--@(directory|dir|cwd|chdir|project|prefix|package|from|with*))",
    "--@(require|import|loader|manifest-path|config*|plugin*)",
    "@(PATH|*PYTHON*|NODE_*|LD_*|CLASSPATH|*_HOME|HOME|PERL5*|RUBY*|*_ENV|*_PREFIX|*CONFIG*|UV_*)",
};

static bool is_code_after(const char *word)
{
    ARRAY_FOREACH(pattern, runs_next)
        if (fnmatch(*pattern, path_name(word), FNM_EXTMATCH) == 0)
            return true;
    return false;
}

/* ${NAME} and ${NAME:-DEFAULT}, as in .mcp.json. */
static int expand(const char *text, const char *workspace, struct strv *secrets, struct buf *out,
                  struct error *err)
{
    for (const char *open, *close; (open = strstr(text, "${")) && (close = strchr(open, '}'));
         text = close + 1) {
        cleanup_free char *inner = xstrndup(open + 2, close - open - 2);
        char *usual = strstr(inner, ":-");
        const char *name = after_prefix(inner, "env:") ?: inner;

        if (usual)
            *usual = '\0';

        bool is_project = streq(name, "CLAUDE_PROJECT_DIR") || streq(name, "workspaceFolder");
        const char *value = is_project ? workspace
                            : usual    ? env_value(name) ?: usual + 2
                                       : getenv(name);
        if (!value)
            return fail(err, -ENOENT, "its entry needs $%s, which codecell was not given", name);
        secrets_add(secrets, name, value);
        buf_printf(out, "%.*s%s", (int)(open - text), text, value);
    }
    buf_add_str(out, text);
    return 0;
}

enum reach {
    REACH_NONE,
    REACH_DIRECTORY, /* it is one that code can write in, and is reached through no link there */
    REACH_STEERED,
};

/* Follows an absolute path step by step, since a link may lead in and out again. */
static enum reach reach_of(const struct entry_places *places, const char *path, unsigned links)
{
    cleanup_free char *real = xstrdup("/");
    struct stat st = { .st_mode = S_IFDIR };

    for (size_t len; *(path += strspn(path, "/")); path += len) {
        cleanup_free char *name = xstrndup(path, len = strcspn(path, "/"));
        cleanup_free char *spelt = path_join(real, name), *next = path_normalise(spelt);
        char target[PATH_MAX] = "";

        if (lstat(next, &st) < 0)
            st.st_mode = 0;
        if (path_within_any(real, &places->writable) && (!S_ISDIR(st.st_mode) || streq(name, "..")))
            return REACH_STEERED;
        if (S_ISLNK(st.st_mode) && readlink(next, target, sizeof target - 1) > 0) {
            cleanup_free char *rest =
                xasprintf("%s/%s%s", *target == '/' ? "" : real, target, path + len);

            return links ? reach_of(places, rest, links - 1) : REACH_STEERED;
        }
        free(real);
        real = take_ptr(next);
    }
    return !path_within_any(real, &places->writable) ? REACH_NONE
           : S_ISDIR(st.st_mode)                     ? REACH_DIRECTORY
                                                     : REACH_STEERED;
}

/* Of each path within a word, which may be an option, a list or a line for a shell. A directory
 * passes only as the whole of a value. */
static enum reach reach_in(const struct entry_places *places, const char *word)
{
    const char *value = *word == '-' && strchr(word, '=') ? strchr(word, '=') + 1 : word;
    enum reach reach = *value == '/' ? reach_of(places, value, PATH_MAX_LINKS) : REACH_NONE;
    cleanup_strv struct strv parts = { 0 };

    if (reach)
        return reach;
    STRV_FOREACH(dir, &places->writable) {
        const char *at = strstr(word, dir);

        if (at && strchr("/ \t'\":;,", at[strlen(dir)]))
            return REACH_STEERED;
    }
    strv_split(&parts, word, " \t'\":;,=");
    STRV_FOREACH(part, &parts) {
        cleanup_free char *path = path_expand_home(part);

        if (*path == '/' && reach_of(places, path, PATH_MAX_LINKS))
            return REACH_STEERED;
    }
    return REACH_NONE;
}

static bool names_private_files(const struct entry_places *places, const char *word)
{
    cleanup_free char *spelt = path_expand_home(strchr(word, '=') ? strchr(word, '=') + 1 : word);
    cleanup_free char *real = NULL;
    struct stat st;

    /* As in docker's -v DIR:/data. */
    spelt[strcspn(spelt, ":")] = '\0';
    real = *spelt == '/' ? realpath(spelt, NULL) : NULL;
    return real && stat(real, &st) == 0 && S_ISDIR(st.st_mode) &&
           (path_within(real, path_home()) || path_within(path_home(), real) ||
            path_within(real, places->workspace) || path_within(places->workspace, real));
}

static int check_arguments(const struct strv *argv, const struct entry_places *places,
                           bool lists_tools, struct error *err)
{
    bool is_code = true;

    STRV_FOREACH(word, argv) {
        cleanup_free char *option = xstrndup(word, strcspn(word, "="));
        enum reach reach = reach_in(places, word);
        bool is_script = argv->len > 1 && word == argv->items[1] && !strchr("/-~", *word) &&
                         strchr(word, '.') &&
                         fnmatch(*runs_next, path_name(*argv->items), FNM_EXTMATCH) == 0;

        if (is_script || streq(word, ".") || after_prefix(word, "./") || after_prefix(word, "../"))
            return fail(err, -EINVAL,
                        "it does not start in the workspace, so %s must be written in full", word);
        is_code |= *word == '-' && is_code_after(option);
        if (reach == REACH_STEERED || (reach && is_code))
            return fail(err, -EPERM,
                        "its command names a program, a file or a symlink that sandboxed code can "
                        "write, and it would run outside the sandbox. Keep those outside the "
                        "workspace and any writable mount");
        if (!lists_tools && (reach || names_private_files(places, word)))
            return fail(err, -EPERM,
                        "its arguments name the workspace or the home, whose hidden files it could "
                        "read. List what code may call in its \"tools\"");
        is_code = *word == '-' && !strchr(word, '=') ? is_code : is_code_after(word);
    }
    return 0;
}

static char *safe_search_path(const struct entry_places *places)
{
    cleanup_strv struct strv all = { 0 }, kept = { 0 };

    strv_split(&all, env_value("PATH") ?: "/usr/bin:/bin", ":");
    STRV_FOREACH(dir, &all)
        if (*dir == '/' && !reach_of(places, dir, PATH_MAX_LINKS))
            strv_add(&kept, dir);
    return strv_join(&kept, ":");
}

static char *find_program(const char *name, const char *search_path)
{
    cleanup_strv struct strv dirs = { 0 };

    if (strchr(name, '/'))
        return path_expand_home(name);
    strv_split(&dirs, search_path, ":");
    STRV_FOREACH(dir, &dirs) {
        cleanup_free char *path = path_join(dir, name);

        if (access(path, X_OK) == 0)
            return take_ptr(path);
    }
    return NULL;
}

static bool has_writable_interpreter(const struct entry_places *places, const char *program)
{
    cleanup_fd int fd = open(program, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    char head[256] = "";

    if (fd < 0 || read(fd, head, sizeof head - 1) < 0 || !after_prefix(head, "#!"))
        return false;
    head[strcspn(head, "\n")] = '\0';
    return reach_in(places, head + 2);
}

static int read_variables(const cJSON *entry, const struct entry_places *places,
                          struct entry_command *command, struct buf *search_path, struct error *err)
{
    const cJSON *own = json_get(entry, "env"), *variable;
    cleanup_strv struct strv names = { 0 };

    cJSON_ArrayForEach(variable, own) {
        cleanup_buf struct buf value = { 0 };
        const char *name = variable->string;

        if (expand(variable->valuestring, places->workspace, &command->secrets, &value, err) < 0)
            return -EINVAL;

        enum reach reach = reach_in(places, buf_str(&value));
        if (reach == REACH_STEERED || (reach && (is_code_after(name) || !json_get(entry, "tools"))))
            return fail(err, -EPERM, "its variable %s names a place that sandboxed code can write",
                        name);
        strv_addf(&command->env, "%s=%s", name, buf_str(&value));
        secrets_add(&command->secrets, name, buf_str(&value));
        if (value.len >= LEAST_VALUE_LEN)
            strv_add(&command->values, value.data);
        if (streq(name, "PATH"))
            buf_add_str(search_path, buf_str(&value));
    }
    strv_split(&names, inherited, " ");
    STRV_FOREACH(name, &names)
        if (env_value(name) && !json_get(own, name) &&
            (streq(name, "HOME") || !reach_in(places, env_value(name))))
            strv_addf(&command->env, "%s=%s", name, env_value(name));
    if (!json_get(own, "PATH")) {
        cleanup_free char *safe = safe_search_path(places);

        buf_add_str(search_path, safe);
        strv_addf(&command->env, "PATH=%s", safe);
    }
    return 0;
}

int entry_resolve(const cJSON *entry, const struct entry_places *places, struct entry_command *ret,
                  struct error *err)
{
    cleanup_strv struct strv words = { 0 };
    cleanup_buf struct buf search_path = { 0 };

    /* The schema cannot ask for it, since a profile may only add to an entry that it inherits. */
    if (!json_get(entry, "command"))
        return fail(err, -EINVAL, "its entry has no \"command\"");
    strv_add(&words, json_get_string(entry, "command"));
    json_get_strings(json_get(entry, "args"), &words);
    STRV_FOREACH(word, &words) {
        cleanup_buf struct buf expanded = { 0 };

        if (expand(word, places->workspace, &ret->secrets, &expanded, err) < 0)
            return -EINVAL;
        strv_add(&ret->argv, buf_str(&expanded));
    }
    if (read_variables(entry, places, ret, &search_path, err) < 0)
        return -EINVAL;
    strv_add_all(&ret->values, &ret->secrets);

    char *program = find_program(*ret->argv.items, buf_str(&search_path));
    if (!program)
        return fail(err, -ENOENT, "%s is not on PATH, outside the workspace", *words.items);
    free(*ret->argv.items);
    *ret->argv.items = program;
    if (*program != '/')
        return fail(err, -EINVAL,
                    "it does not start in the workspace, so %s must be written in full",
                    *words.items);
    if (has_writable_interpreter(places, program))
        return fail(err, -EPERM,
                    "the first line of %s names a program that sandboxed code can write",
                    *words.items);
    if (check_arguments(&ret->argv, places, json_get(entry, "tools"), err) < 0)
        return -EPERM;
    return access(program, X_OK) < 0 ? fail_errno(err, "cannot run %s", *words.items) : 0;
}

void entry_command_done(struct entry_command *command)
{
    strv_done(&command->argv);
    strv_done(&command->env);
    strv_done(&command->values);
    strv_done(&command->secrets);
}
