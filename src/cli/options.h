/* The command line: the options that most subcommands share, and a way to add their own. */
#pragma once

#include "base/error.h"
#include "base/json.h"

#define MAX_REPEATS 256

struct words {
    const char *items[MAX_REPEATS + 1]; /* within argv; NULL follows the last */
    size_t len;
};

/* Exactly one of the last three is given. A list of flags ends with one that has no name. */
struct flag {
    const char *name;
    char letter; /* or 0 */
    const char **value;
    bool *is_set;
    struct words *values; /* for one that repeats */
};

struct options {
    const char *profile, *workspace, *python, *wait, *runtime, *image,
        *client; /* as given, or NULL */
    struct words allow_host;
    bool text_only;
    char **operands; /* within argv */
    int operand_count;
};

/* `own` may be NULL. Exits after --help, and with a message on bad usage. */
struct options options_parse(int argc, char **argv, const struct flag *own, int max_operands);

/* These exit on bad usage. `asker` is the subcommand or option that takes the client's name, and
 * the caller frees its definition. */
double options_wait(const struct options *options, double usual);
cJSON *options_client(const char *name, const char *asker);

/* The same options as words for another command line, with paths made absolute. */
void options_repeat(const struct options *options, struct strv *words);

/* Prints the message and where to find help, and exits. */
void usage_error(const char *format, ...) printf_like(1) __attribute__((noreturn));
