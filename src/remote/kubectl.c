#include "remote/kubectl.h"

#include "base/clock.h"
#include "base/fd.h"

#define RUN_MS 25000
#define MAX_OUTPUT (4 * MIB)

static const struct strv *chosen;

void kubectl_choose(const struct strv *start)
{
    chosen = start;
}

int kubectl_spawn(const char *const *words, const int fds[static 3], struct helper_child *ret)
{
    cleanup_strv struct strv command = { 0 };

    strv_add_all(&command, chosen);
    strv_add_array(&command, words);
    return helper_spawn(&command, fds, ret);
}

/* Warnings and retries come before the line that matters. */
static int fail_as_it_said(int errors, struct error *err)
{
    cleanup_buf struct buf said = { 0 };
    cleanup_strv struct strv lines = { 0 };

    lseek(errors, 0, SEEK_SET);
    read_all(errors, MAX_OUTPUT, &said);
    strv_split(&lines, buf_str(&said), "\n");

    size_t last =
        lines.len - (lines.len > 1 && after_prefix(lines.items[lines.len - 1], "command"));
    return fail(err, -EPIPE, "%s", last ? lines.items[last - 1] : "kubectl got no answer");
}

int kubectl_run(const char *const *words, const void *input, size_t len, struct buf *out,
                struct error *err)
{
    cleanup_fd int in = memfd_with("input", input, len), output = memfd_with("output", "", 0);
    cleanup_fd int errors = memfd_with("errors", "", 0);
    struct helper_child child;

    int r = MIN(MIN(in, output), errors);
    if (r < 0 || (r = kubectl_spawn(words, (const int[]){ in, output, errors }, &child)) < 0)
        return fail(err, r, "cannot start kubectl: %s", strerror(-r));
    if (helper_reap(&child, RUN_MS) != 0)
        return fail_as_it_said(errors, err);
    lseek(output, 0, SEEK_SET);
    if (out)
        read_all(output, MAX_OUTPUT, out);
    return 0;
}

int kubectl_begin_talk(struct kubectl_talk *talk, const char *const *words)
{
    int in[2] = { -1, -1 }, out[2] = { -1, -1 };

    int r = pipe2(in, O_CLOEXEC) < 0 || pipe2(out, O_CLOEXEC) < 0 ? -errno : 0;
    *talk = (struct kubectl_talk){ .to = in[1], out[0], memfd_with("errors", "", 0) };
    r = r ?: kubectl_spawn(words, (const int[]){ in[0], out[1], talk->errors }, &talk->child);
    close_fd(&in[0]);
    close_fd(&out[1]);
    return r;
}

int kubectl_read_line(struct kubectl_talk *talk, double ms, struct buf *line, struct error *err)
{
    struct buf *received = &talk->received;
    double deadline = now_ms() + ms;
    const char *end;

    while (!(end = strchr(buf_str(received), '\n'))) {
        int r = helper_await(talk->from, MAX(deadline - now_ms(), 0));
        if (r < 0)
            return fail(err, r, "kubectl got no answer");

        ssize_t got = read(talk->from, buf_reserve(received, 16 * KIB), 16 * KIB);
        if (got <= 0 || received->len > MAX_OUTPUT)
            return fail_as_it_said(talk->errors, err);
        buf_set_len(received, received->len + got);
    }
    buf_set_len(line, 0);
    buf_add(line, received->data, end - received->data);
    buf_drop_front(received, line->len + 1);
    return 0;
}

void kubectl_end_talk(struct kubectl_talk *talk, int grace_ms)
{
    if (!talk->child.pid)
        return;
    close_fd(&talk->to);
    helper_reap(&talk->child, grace_ms);
    close_fd(&talk->from);
    close_fd(&talk->errors);
    buf_done(&talk->received);
}
