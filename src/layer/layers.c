#include "layer/layers.h"

#include "base/child.h"
#include "base/fd.h"
#include "base/path.h"
#include "layer/manifest.h"
#include "layer/overlay_fs.h"
#include "layer/request.h"

/* It lives on after its answer, so that other servers can find its namespace. */
struct layer_helper {
    struct layers *layers;
    struct child *child;
    int socket;
    uv_poll_t poll;
};

struct layers {
    struct layers_options options;
    struct layer_helper *current, *next;
    struct pathmap *shares;
    char *failure;
    int namespace;
    int handles[LAYER_MAX_OVERLAYS];
    bool is_read_only[LAYER_MAX_OVERLAYS];
    size_t handle_count;
    struct strv endpoints;
};

struct layers *layers_new(const struct layers_options *options)
{
    struct layers *layers = xnew(struct layers);

    layers->options = *options;
    layers->namespace = -1;
    return layers;
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

static void helper_free(struct layer_helper *helper)
{
    if (!helper)
        return;
    child_abandon(helper->child);
    uv_close((uv_handle_t *)&helper->poll, on_closed);
    close(helper->socket);
}

static void drop_handles(struct layers *layers)
{
    while (layers->handle_count > 0)
        close(layers->handles[--layers->handle_count]);
}

void layers_free(struct layers *layers)
{
    if (!layers)
        return;
    /* These first, so that the work of unmounting falls to the child. */
    drop_handles(layers);
    close_fd(&layers->namespace);
    helper_free(layers->current);
    helper_free(layers->next);
    strv_done(&layers->endpoints);
    free(layers->failure);
    free(layers);
}

static void take_report(struct layers *layers, int fd)
{
    cleanup_strv struct strv report = { 0 };
    size_t at = 0;

    strv_from_file(&report, fd);
    PATHMAP_FOREACH(struct share, share, layers->shares) {
        const char *line = at < report.len ? report.items[at++] : "0";

        share->means = line[0] - '0';
        free(share->view);
        share->view = line[1] ? xstrdup(line + 1) : NULL;
    }
    strv_done(&layers->endpoints);
    while (at < report.len)
        strv_add(&layers->endpoints, report.items[at++]);
}

static void take_answer(struct layers *layers, int *fds, size_t count)
{
    take_report(layers, fds[LAYER_ANSWER_REPORT]);
    if (count > LAYER_ANSWER_NAMESPACE && layers->namespace < 0)
        layers->namespace = take_fd(&fds[LAYER_ANSWER_NAMESPACE]);
    drop_handles(layers);
    PATHMAP_FOREACH(struct share, share, layers->shares) {
        size_t at = layers->handle_count;

        if (share->means == MEANS_OVERLAY && LAYER_ANSWER_HANDLES + at < count) {
            layers->is_read_only[at] = share->kind == SHARE_DIR;
            layers->handles[layers->handle_count++] = take_fd(&fds[LAYER_ANSWER_HANDLES + at]);
        }
    }
    for (size_t i = 0; i < count; i++)
        close_fd(&fds[i]);
    layers_forget(layers);
}

static void on_readable(uv_poll_t *poll, maybe_unused int status, maybe_unused int events)
{
    struct layer_helper *helper = poll->data;
    struct layers *layers = helper->layers;
    int fds[PASS_MAX_FDS];
    size_t count = ARRAY_LEN(fds);
    struct error why = { "" };

    ssize_t len = pass_receive(helper->socket, why.text, sizeof why.text - 1, fds, &count);
    if (len == -EAGAIN)
        return;
    uv_poll_stop(poll);
    if (count > 0) {
        take_answer(layers, fds, count);
        helper_free(layers->current);
        layers->current = take_ptr(layers->next);
    } else {
        layers->failure = xstrdup(len > 0   ? why.text
                                  : len < 0 ? strerror((int)-len)
                                            : "the helper died");
        helper_free(take_ptr(layers->next));
    }
    layers->options.on_provided(layers->options.data);
}

/* Its socket tells the rest. */
static void on_exited(void *data, maybe_unused int exit_code)
{
    struct layer_helper *helper = data;

    helper->child = NULL;
}

static int list_shares(const struct pathmap *shares)
{
    cleanup_strv struct strv list = { 0 };

    PATHMAP_FOREACH(struct share, share, shares) {
        const char *path = pathmap_path(share);

        strv_addf(&list, "%d%s%s", share->kind, share->is_public ? "p" : "",
                  share->is_needed ? "n" : "");
        strv_add(&list, path, share_is_dir(share) ? share->source : "",
                 share->kind == SHARE_ENVIRONMENT ? share->view
                 : share->is_public               ? ""
                                                  : path_within(path, path_home()) ?: "");
    }
    return strv_to_file(&list);
}

static int list_hidden(const struct strv *hidden)
{
    cleanup_strv struct strv list = { 0 };

    STRV_FOREACH(path, hidden)
        if (path_within(path, path_home()))
            strv_add(&list, path_within(path, path_home()));
    return strv_to_file(&list);
}

static int start_helper(struct layers *layers, const struct strv *hidden)
{
    const struct layers_options *options = &layers->options;
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return -errno;

    cleanup_fd int ours = pair[0], theirs = pair[1];
    cleanup_fd int shares = list_shares(layers->shares), hidden_list = list_hidden(hidden);
    if (shares < 0 || hidden_list < 0)
        return MIN(shares, hidden_list);

    const char *argv[1 + LAYER_ARGC + 1] = {
        "codecell",
        "__layers",
        [1 + LAYER_ARG_HOME] = options->home,
        [1 + LAYER_ARG_USERS_HOME] = path_home(),
        [1 + LAYER_ARG_NAME] = options->name,
        [1 + LAYER_ARG_WORKSPACE] = options->workspace,
        [1 + LAYER_ARG_MEANS] = overlay_is_wanted() ? "overlay" : "copy",
    };
    struct child_spec spec = {
        .path = CHILD_SELF,
        .argv = argv,
        .fds = (const int[]){ theirs, -1, STDERR_FILENO, shares, hidden_list, layers->namespace },
        .fd_count = LAYER_FD_COUNT,
    };
    cleanup_free struct layer_helper *helper = xnew(struct layer_helper);
    int r = child_start(options->loop, &spec, on_exited, helper, &helper->child)
                ?: uv_poll_init(options->loop, &helper->poll, ours);
    if (r < 0) {
        child_abandon(helper->child);
        return r;
    }

    helper->layers = layers;
    helper->socket = take_fd(&ours);
    helper->poll.data = helper;
    uv_poll_start(&helper->poll, UV_READABLE, on_readable);
    layers->next = take_ptr(helper);
    return 0;
}

void layers_provide(struct layers *layers, struct pathmap *shares, const struct strv *hidden)
{
    helper_free(take_ptr(layers->next));
    free(take_ptr(layers->failure));
    layers->shares = shares;
    if (shares->count == 0 && !manifest_exists(layers->options.home, layers->options.name))
        return;

    int r = start_helper(layers, hidden);
    if (r < 0)
        layers->failure = xstrdup(strerror(-r));
}

int layers_status(const struct layers *layers, struct error *err)
{
    if (layers->failure)
        return fail(err, -EIO, "cannot provide the %s to the sandbox: %s", layers->options.name,
                    layers->failure);
    return layers->next ? -EINPROGRESS : 0;
}

int layers_namespace(const struct layers *layers)
{
    return layers->namespace;
}

const struct strv *layers_endpoints(const struct layers *layers)
{
    return &layers->endpoints;
}

bool layers_have_overlays(const struct layers *layers)
{
    return layers->handle_count > 0;
}

void layers_forget(const struct layers *layers)
{
    for (size_t i = 0; i < layers->handle_count; i++)
        overlay_forget(layers->handles[i], layers->is_read_only[i]);
}
