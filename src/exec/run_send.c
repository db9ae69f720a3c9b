#include "exec/run_send.h"

#define FILE_PLACEHOLDER "{file}"

static void send_text(struct channel *channel, enum frame_type type, const struct run *run,
                      const char *text)
{
    channel_send(channel, type, run->number, text, strlen(text));
}

static void send_input(struct channel *channel, struct run *run, bool say_if_ended)
{
    if (run->input.len)
        channel_send(channel, FRAME_INPUT, run->number, run->input.data, run->input.len);
    if (run->input_has_ended && say_if_ended)
        channel_send(channel, FRAME_INPUT_END, run->number, NULL, 0);
    buf_done(&run->input);
    channel_flush(channel);
}

void run_send_input(struct channel *channel, struct run *run)
{
    send_input(channel, run, true);
}

static void add_command(struct buf *line, const struct run *run, const char *file)
{
    const struct strv *command = &run->script->command;
    bool is_placed = false;

    buf_add_str(line, run->kernel == KERNEL_NODE ? "exec" : "command");
    for (size_t i = 0; i < command->len; i++) {
        const char *word = command->items[i], *at = strstr(word, FILE_PLACEHOLDER);
        cleanup_free char *filled =
            at ? xasprintf("%.*s%s%s", (int)(at - word), word, file, at + strlen(FILE_PLACEHOLDER))
               : xstrdup(word);

        /* The driver needs Node's parser and its list of timers, and can cut a callback short. */
        if (i && i + 1 < command->len && strstr(command->items[i + 1], NODE_DRIVER))
            buf_add_str(line, " --expose-internals --no-force-async-hooks-checks");
        is_placed |= at != NULL;
        buf_add_char(line, ' ');
        buf_add_shell_word(line, filled);
    }
    if (!is_placed) {
        buf_add_char(line, ' ');
        buf_add_shell_word(line, file);
    }
}

/* Bash starts it, so that it has a session's directory and exported variables. A script is run
 * where it lies, among its neighbours, if the sandbox sees the same text there. */
static void send_script_command(struct channel *channel, const struct run *run)
{
    cleanup_free char *copy = xasprintf("/run/code%s", run->script->suffix);
    cleanup_buf struct buf line = { 0 };
    bool may_run_in_place = run->path && run->kernel == KERNEL_BASH;

    if (may_run_in_place) {
        buf_add_str(&line, "if (file=");
        buf_add_shell_word(&line, run->path);
        buf_printf(&line, "; [[ -r $file && $(<\"$file\") == \"$(<%s)\" ]]); then ", copy);
        add_command(&line, run, run->path);
        buf_add_str(&line, "; else ");
    }
    add_command(&line, run, copy);
    buf_add_str(&line, may_run_in_place ? "; fi" : "");
    send_text(channel, FRAME_SOURCE, run, copy);
    send_text(channel, FRAME_CODE, run, line.data);
}

static void send_variable(struct channel *channel, const struct run *run, const char *name,
                          const char *value)
{
    cleanup_free char *entry = value ? xasprintf("%s=%s", name, value) : NULL;

    if (entry)
        send_text(channel, FRAME_ENV, run, entry);
}

void run_send_start(struct channel *channel, struct run *run)
{
    bool has_input = run->input.len || !run->input_has_ended;
    struct frame_start start = {
        .kind = run->kind,
        .kernel = run->kernel,
        .flags = (run->session ? START_IN_SESSION : 0) | (has_input ? 0 : START_NO_INPUT),
    };

    send_variable(channel, run, "TRACEPARENT", run->traceparent);
    /* These are for the drivers, which hide them from the code. */
    if (run->kernel != KERNEL_BASH)
        send_variable(channel, run, "CODECELL_FILE", run->path);
    if (run->kernel == KERNEL_NODE)
        send_variable(channel, run, "CODECELL_SUFFIX", run->script->suffix);
    channel_send(channel, FRAME_CODE, run->number, buf_str(&run->code), run->code.len);
    buf_done(&run->code);
    if (run->script)
        send_script_command(channel, run);
    channel_send(channel, FRAME_START, run->number, &start, sizeof start);
    send_input(channel, run, has_input);
}
