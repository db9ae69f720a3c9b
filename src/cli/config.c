#include "base/buf.h"
#include "base/child.h"
#include "base/json.h"
#include "cli/cli.h"
#include "cli/options.h"

#include <stdio.h>
#include <strings.h>

static const struct client {
    const char *name;
    const char *file;      /* where the entry goes */
    const char *table;     /* its key in JSON, or NULL for TOML */
    const char *workspace; /* how it names the open project, if it does not start there */
    bool names_transport;
    bool hides_images; /* beside structuredContent */
} clients[] = {
    { "claude", ".mcp.json", "mcpServers", .names_transport = true },
    { "vscode", ".vscode/mcp.json", "servers", "${workspaceFolder}", .names_transport = true },
    { "cursor", ".cursor/mcp.json", "mcpServers", "${workspaceFolder}" },
    { "codex", "~/.codex/config.toml", .hides_images = true },
    { "gemini", ".gemini/settings.json", "mcpServers" },
};

/* A JSON string is a TOML string too. */
static void add_quoted(struct buf *out, const char *text)
{
    cleanup_json cJSON *string = cJSON_CreateString(text);
    cleanup_free char *printed = json_print(string);

    buf_add_str(out, printed);
}

static void print_entry(const struct client *client, const char *program, const struct strv *words)
{
    cleanup_buf struct buf command = { 0 }, args = { 0 };

    add_quoted(&command, program);
    STRV_FOREACH(word, words) {
        buf_add_str(&args, args.len ? ", " : "");
        add_quoted(&args, word);
    }

    if (!client->table) {
        printf("[mcp_servers.codecell]\ncommand = %s\nargs = [%s]\n", command.data, buf_str(&args));
        return;
    }
    printf("{\n"
           "  \"%s\": {\n"
           "    \"codecell\": {\n%s"
           "      \"command\": %s,\n"
           "      \"args\": [%s]\n"
           "    }\n"
           "  }\n"
           "}\n",
           client->table, client->names_transport ? "      \"type\": \"stdio\",\n" : "",
           command.data, buf_str(&args));
}

static const struct client *find_client(const char *name)
{
    ARRAY_FOREACH(client, clients)
        if (name && strcasecmp(name, client->name) == 0)
            return client;
    usage_error("config needs a client: claude, vscode, cursor, codex or gemini");
}

static void print_local_entry(const struct client *client, struct options options)
{
    cleanup_free char *self = realpath(CHILD_SELF, NULL);
    cleanup_strv struct strv words = { 0 };

    options.workspace = options.workspace ?: client->workspace;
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

static void print_ssh_entry(const struct client *client, const char *host, struct options options)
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
    const struct client *client = find_client(options.operand_count ? options.operands[0] : NULL);

    options.text_only |= client->hides_images;
    if (host) {
        check_host(host);
        print_ssh_entry(client, host, options);
    } else {
        print_local_entry(client, options);
    }
    fflush(stdout);

    log_error("this goes in %s", client->file);
    if (host)
        log_error("`ssh %s codecell --version` must work without a prompt. Paths are that "
                  "machine's, and no files are copied to it",
                  host);
    if (host && !options.workspace)
        log_error("without --workspace DIR, code runs in an empty directory there");
    return EXIT_SUCCESS;
}
