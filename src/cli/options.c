#include "cli/options.h"

#include "base/path.h"
#include "base/suggest.h"
#include "cli/cli.h"
#include "setup/clients.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

#define MAX_FLAGS 24

void usage_error(const char *format, ...)
{
    struct error message;
    va_list args;

    va_start(args, format);
    error_format(&message, format, args);
    va_end(args);
    log_error("%s", message.text);
    fputs("Try 'codecell --help'.\n", stderr);
    exit(EXIT_UNABLE);
}

/* `word` is --name, --name=value, -x or -xvalue. Sets `attached` to any value in it. */
static const struct flag *find_flag(const struct flag *flags, const char *word,
                                    const char **attached)
{
    for (const struct flag *flag = flags; flag->name; flag++) {
        const char *rest = word[1] == '-' ? after_prefix(word + 2, flag->name) : NULL;

        if (rest && (!*rest || *rest == '=')) {
            *attached = *rest ? rest + 1 : NULL;
            return flag;
        }
        if (word[1] == flag->letter) {
            *attached = word[2] ? word + 2 : NULL;
            return flag;
        }
    }

    const char *names[MAX_FLAGS + 1] = { 0 };
    for (size_t i = 0; flags[i].name; i++)
        names[i] = flags[i].name;

    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(word, "="), word);
    const char *near = suggest(name, names);
    usage_error("unknown option %s%s%s%s", name, near ? ". Did you mean --" : "", near ?: "",
                near ? "?" : "");
}

/* Returns how many words it took. */
static int take_flag(const struct flag *flags, char **words)
{
    const char *attached;
    const struct flag *flag = find_flag(flags, words[0], &attached);

    if (flag->is_set) {
        if (attached)
            usage_error("--%s takes no value", flag->name);
        *flag->is_set = true;
        return 1;
    }

    const char *value = attached ?: words[1];
    if (!value)
        usage_error("%s needs a value", words[0]);
    if (flag->value)
        *flag->value = value;
    else if (flag->values->len < MAX_REPEATS)
        flag->values->items[flag->values->len++] = value;
    else
        usage_error("--%s may be given at most %d times", flag->name, MAX_REPEATS);
    return attached ? 1 : 2;
}

struct options options_parse(int argc, char **argv, const struct flag *own, int max_operands)
{
    struct options options = { .operands = argv + 1 };
    bool wants_help = false, flags_have_ended = false;
    struct flag flags[MAX_FLAGS + 1] = {
        { "help", 'h', .is_set = &wants_help },
        { "profile", .value = &options.profile },
        { "workspace", .value = &options.workspace },
        { "python", .value = &options.python },
        { "allow-host", .values = &options.allow_host },
        { "wait", .value = &options.wait },
        { "runtime", .value = &options.runtime },
        { "client", .value = &options.client },
        { "image", .value = &options.image },
        { "text-only", .is_set = &options.text_only },
    };

    for (size_t at = 0; at < MAX_FLAGS && own && own->name; at++)
        if (!flags[at].name)
            flags[at] = *own++;

    for (int at = 1; at < argc;) {
        if (flags_have_ended || argv[at][0] != '-' || !argv[at][1]) {
            options.operands[options.operand_count++] = argv[at++];
        } else if (streq(argv[at], "--")) {
            flags_have_ended = true;
            at++;
        } else {
            at += take_flag(flags, argv + at);
        }
    }
    if (wants_help) {
        print_help();
        exit(EXIT_SUCCESS);
    }
    if (options.client)
        cJSON_Delete(options_client(options.client, "--client"));
    if (options.operand_count > max_operands)
        usage_error("unexpected argument '%s'", options.operands[max_operands]);
    return options;
}

double options_wait(const struct options *options, double usual)
{
    char *end;
    double seconds = options->wait ? strtod(options->wait, &end) : usual;

    if (options->wait && (end == options->wait || *end || !isfinite(seconds) || seconds < 0))
        usage_error("--wait takes a number of seconds, not '%s'", options->wait);
    return seconds;
}

cJSON *options_client(const char *name, const char *asker)
{
    cJSON *client = client_definition(name);

    if (!client)
        usage_error("%s needs a client: " CLIENT_NAMES, asker);
    return client;
}

static void repeat_path(struct strv *words, const char *flag, const char *value, bool is_path)
{
    cleanup_free char *here = getcwd(NULL, 0);

    strv_add(words, flag);
    /* A client expands ${...} itself. */
    if (is_path && here && !strchr("/~$", *value))
        strv_push(words, path_join(here, streq(value, ".") ? "" : after_prefix(value, "./") ?: value));
    else
        strv_add(words, value);
}

void options_repeat(const struct options *options, struct strv *words)
{
    if (options->client)
        strv_add(words, "--client", options->client);
    if (options->profile)
        repeat_path(words, "--profile", options->profile,
                    strchr(options->profile, '/') || ends_with(options->profile, ".json"));
    if (options->workspace)
        repeat_path(words, "--workspace", options->workspace, true);
    if (options->python)
        repeat_path(words, "--python", options->python, strchr(options->python, '/'));
    for (size_t i = 0; i < options->allow_host.len; i++)
        strv_add(words, "--allow-host", options->allow_host.items[i]);
    if (options->wait)
        strv_add(words, "--wait", options->wait);
    if (options->runtime)
        strv_add(words, "--runtime", options->runtime);
    if (options->image)
        strv_add(words, "--image", options->image);
    if (options->text_only)
        strv_add(words, "--text-only");
}
