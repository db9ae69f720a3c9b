#include "base/child.h"
#include "cli/cli.h"
#include "cli/options.h"
#include "setup/clients.h"

#include <stdio.h>

static void print_entry(const cJSON *client, const char *program, const struct strv *words)
{
    const char *path = json_get_string(client, "printed_for");
    cleanup(settings_file_done) struct settings_file file = { path, client_format_of(path) };
    cleanup_json cJSON *values = cJSON_CreateObject(), *edits = cJSON_CreateArray(), *wanted = NULL;
    struct error ignored;

    client_set_command(values, program, words);
    wanted = client_wanted(client, json_get(client, "changes")->child, values);
    edits_apply(&file, wanted, edits, &ignored);
    fputs(buf_str(&file.text), stdout);
}

static void print_local_entry(const cJSON *client, struct options options)
{
    cleanup_free char *self = realpath(CHILD_SELF, NULL);
    cleanup_strv struct strv words = { 0 };

    options.workspace = options.workspace ?: json_get_string(client, "workspace");
    options_repeat(&options, &words);
    print_entry(client, self ?: "codecell", &words);
}

/* One line for the other machine's shell. The paths are that machine's, so they stay as given. */
static char *remote_command(struct options options)
{
    cleanup_strv struct strv words = { 0 };
    struct buf command = { 0 };

    if (options.profile)
        strv_add(&words, "--profile", options.profile);
    if (options.workspace)
        strv_add(&words, "--workspace", options.workspace);
    if (options.python)
        strv_add(&words, "--python", options.python);
    options.profile = options.workspace = options.python = NULL;
    options_repeat(&options, &words);

    buf_add_str(&command, "codecell");
    STRV_FOREACH(word, &words) {
        buf_add_char(&command, ' ');
        buf_add_shell_word(&command, word);
    }
    return buf_take(&command);
}

static void print_ssh_entry(const cJSON *client, const char *host, struct options options)
{
    cleanup_strv struct strv words = { 0 };

    /* A terminal would echo the requests, and nobody is there to answer a prompt. */
    strv_add(&words, "-T", "-o", "BatchMode=yes");
    strv_add(&words, "-o", "ConnectTimeout=15", "-o", "ServerAliveInterval=15");
    strv_add(&words, host);
    strv_push(&words, remote_command(options));
    print_entry(client, "ssh", &words);
}

static void check_host(const char *host)
{
    if (!*host || *host == '-' || host[strspn(host, ALPHANUMERIC "_-./:@+%[]")])
        usage_error("--ssh takes [USER@]HOST or a name from ~/.ssh/config, not '%s'. Ports, keys "
                    "and other options of ssh go in that file",
                    host);
}

int config_main(int argc, char **argv)
{
    const char *host = NULL;
    const struct flag flags[] = { { "ssh", .value = &host }, { 0 } };
    struct options options = options_parse(argc, argv, flags, 1);
    cleanup_json cJSON *client =
        options_client(options.operand_count ? *options.operands : "", "config");
    const char *name = json_get_string(client, "name");

    options.text_only |= json_get(client, "prints_text_only") != NULL;
    if (json_get(client, "prints_client"))
        options.client = options.client ?: name;
    if (host) {
        check_host(host);
        print_ssh_entry(client, host, options);
    } else {
        print_local_entry(client, options);
    }
    fflush(stdout);

    log_error("this goes in %s", json_get_string(client, "printed_for"));
    if (!host)
        log_error(
            "`codecell setup %s` adds it for you, with the approvals and options that it needs",
            name);
    if (host)
        log_error("`ssh %s codecell --version` must work without a prompt. Paths are that "
                  "machine's, and no files are copied to it",
                  host);
    if (host && !options.workspace)
        log_error("without --workspace DIR, code runs in an empty directory there");
    return EXIT_SUCCESS;
}
