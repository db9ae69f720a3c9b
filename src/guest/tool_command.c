#include "guest/tool_command.h"

#include "base/fd.h"
#include "protocol/tool_call.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#define EXIT_USAGE 2

static int complain(int status, const char *what)
{
    fprintf(stderr, "codecell-tool: %s\n", what);
    return status;
}

static void save_media(const char *type, const char *data)
{
    const char *kind = strrchr(type, '/') ?: "/bin";
    int kind_len = (int)MIN(strspn(kind + 1, ALPHANUMERIC), 8);
    cleanup_free char *path = xasprintf("/tmp/tool-XXXXXX.%.*s", kind_len, kind + 1);
    cleanup_fd int fd = mkstemps(path, kind_len + 1);
    cleanup_buf struct buf bytes = { 0 };

    buf_add_from_base64(&bytes, data);
    if (fd < 0 || write_all(fd, buf_str(&bytes), bytes.len) < 0)
        complain(0, "cannot save a part of the result in /tmp");
    else
        fprintf(stderr, "codecell-tool: %s saved as %s\n", type, path);
}

static int print_reply(char *reply)
{
    char *text = after_prefix(reply, TOOL_REPLY_VALUE) ? reply + strlen(TOOL_REPLY_VALUE) : NULL;
    char *media = strsep(&text, "\n");

    if (!text)
        return complain(EXIT_FAILURE,
                        after_prefix(reply, TOOL_REPLY_ERROR) ?: "there was no reply");
    printf("%s%s", text, !*text || ends_with(text, "\n") ? "" : "\n");
    for (const char *type; (type = strsep(&media, "\t")) && media;)
        save_media(type, strsep(&media, "\t"));
    return EXIT_SUCCESS;
}

int tool_command_main(int argc, char **argv)
{
    static const struct sockaddr_un address = { AF_UNIX, TOOL_SOCKET };
    bool finds = argc > 1 && streq(argv[1], "--find");
    cleanup_buf struct buf request = { 0 }, reply = { 0 };

    if (argc < 2 || (!finds && (argc > 3 || *argv[1] == '-')))
        return complain(EXIT_USAGE, "give SERVER.TOOL [JSON | -], or --find [WORD...]");
    buf_printf(&request, finds ? TOOL_PLAIN "find\t" : TOOL_PLAIN "call\t%s\t", argv[1]);
    for (int i = 2; i < argc && (finds || !streq(argv[i], "-")); i++)
        buf_printf(&request, "%s ", argv[i]);
    buf_add_str(&request, finds ? "\t" : argc == 2 ? "{}" : "");
    if (!finds && argc == 3 && streq(argv[2], "-") &&
        read_all(STDIN_FILENO, TOOL_MAX_REQUEST, &request) < 0)
        return complain(EXIT_FAILURE, "cannot read the arguments, which may have 4 MiB");
    for (char *at = request.data; (at = strchr(at, '\n'));)
        *at = ' ';
    buf_add_char(&request, '\n');

    cleanup_fd int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    if (connect(fd, (const struct sockaddr *)&address, sizeof address) < 0)
        return complain(EXIT_FAILURE, "cannot reach codecell");
    /* A refusal may come before all has been written. */
    send(fd, request.data, request.len, MSG_NOSIGNAL);
    read_all(fd, GUEST_MAX_INPUT, &reply);
    return print_reply(reply.data ?: (char[]){ "" });
}
