#include "cli/run_script.h"

#include "base/path.h"
#include "tools/languages.h"

#include <sys/stat.h>

static bool has_suffix(const char *file, const char *suffix)
{
    return *suffix && strlen(file) >= strlen(suffix) &&
           strcasecmp(file + strlen(file) - strlen(suffix), suffix) == 0;
}

static const char *language_by_suffix(const struct profile *profile, const char *file)
{
    for (size_t i = 0; i < profile->language_count; i++)
        if (has_suffix(file, profile->languages[i].suffix))
            return profile->languages[i].name;
    return has_suffix(file, ".sh") || has_suffix(file, ".bash") ? "bash"
           : has_suffix(file, ".py")                            ? "python"
                                                                : NULL;
}

/* Returns the program's place among the words, past `env` and its arguments. */
static size_t read_first_line(const char *code, struct strv *words)
{
    cleanup_free char *line = xstrndup(code, strcspn(code, "\r\n"));
    size_t at = 0;

    strv_split(words, after_prefix(line, "#!") ?: "", " \t");
    if (words->len && streq(path_name(*words->items), "env"))
        for (at++; at < words->len && (*words->items[at] == '-' || strchr(words->items[at], '='));)
            at++;
    return at;
}

struct run_script run_script_of(const struct profile *profile, const char *file, const char *code,
                                const char *language)
{
    struct run_script script = { 0 };
    struct profile_language *interpreter = &script.interpreter;
    cleanup_strv struct strv words = { 0 };
    size_t at = read_first_line(code, &words);
    const char *program = at < words.len ? path_name(words.items[at]) : "";
    const char *named =
        after_prefix(program, "python") ? "python" : languages_find(profile, program);
    struct stat st;

    if (stat(file, &st) == 0 && S_ISREG(st.st_mode))
        script.path = realpath(file, NULL);
    /* `#!/usr/bin/env node` says less than `.ts` does. */
    script.language = language_by_suffix(profile, file);
    if (named && (!script.language || streq(named, "python") || streq(named, "bash")))
        script.language = named;
    script.language = language ?: script.language;

    if (!script.language && *program) {
        *interpreter = (struct profile_language){ xstrdup(program), "" };
        strv_add_all(&interpreter->command, &words);
    } else if (script.path && streq(languages_find(profile, script.language ?: "") ?: "", "bash")) {
        *interpreter = (struct profile_language){ xstrdup("bash"), ".sh" };
        strv_add(&interpreter->command, "bash");
        if (named && streq(named, "bash"))
            strv_add_array(&interpreter->command, (const char *const *)words.items + at + 1);
    }
    if (interpreter->name)
        script.language = "bash";
    return script;
}

void run_script_done(struct run_script *script)
{
    free(script->path);
    free(script->interpreter.name);
    strv_done(&script->interpreter.command);
}
