#include "control/stop_switch.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/path.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#define SOCKETS_DIR "servers"

struct stop_switch {
    uv_poll_t poll;
    int sockets_dir, fd;
    char name[32];
    stop_switch_fn *on_stop;
    void *data;
};

static unsigned presses;

static int open_sockets_dir(const char *dir)
{
    cleanup_free char *path = path_join(dir, SOCKETS_DIR);
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    return fd < 0 ? -errno : fd;
}

/* By way of the descriptor, since the directory's own path may not fit in an address. */
static struct sockaddr_un address_of(int sockets_dir, const char *name)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };

    snprintf(address.sun_path, sizeof address.sun_path, "%s/%.64s", fd_path(sockets_dir).text,
             name);
    return address;
}

static int connect_to(int sockets_dir, const char *name, int type)
{
    struct sockaddr_un address = address_of(sockets_dir, name);
    cleanup_fd int fd = socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        return -errno;
    return take_fd(&fd);
}

/* Connects with the wrong type of socket, which the kernel turns down without telling the server:
 * with -EPROTOTYPE if it is there, and -ECONNREFUSED if it has gone. */
static int probe(int sockets_dir, const char *name)
{
    cleanup_fd int fd = connect_to(sockets_dir, name, SOCK_DGRAM);

    return MIN(fd, 0);
}

bool stop_switch_is_alive(const char *dir, const char *name)
{
    cleanup_fd int sockets_dir = open_sockets_dir(dir);

    return sockets_dir >= 0 && !strchr(name, '/') && probe(sockets_dir, name) == -EPROTOTYPE;
}

int stop_switch_list(const char *dir, struct strv *names)
{
    cleanup_free char *path = path_join(dir, SOCKETS_DIR);
    cleanup_dir DIR *entries = dir_open(AT_FDCWD, path);

    if (!entries)
        return errno == ENOENT ? 0 : -errno;
    for (const char *name; (name = dir_next(entries));) {
        if (*name == '.')
            continue;
        if (probe(dirfd(entries), name) == -ECONNREFUSED)
            unlinkat(dirfd(entries), name, 0);
        else
            strv_add(names, name);
    }
    return 0;
}

int stop_switch_press(const char *dir, const char *name)
{
    cleanup_fd int sockets_dir = open_sockets_dir(dir);

    return sockets_dir < 0 ? sockets_dir : connect_to(sockets_dir, name, SOCK_STREAM);
}

/* Stops first and accepts afterwards, so that it works with no descriptor to spare. */
static void on_pressed(uv_poll_t *poll, maybe_unused int status, maybe_unused int events)
{
    struct stop_switch *stop_switch = container_of(poll, struct stop_switch, poll);

    presses++;
    stop_switch->on_stop(stop_switch->data);
    for (int fd; (fd = accept4(stop_switch->fd, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(fd))
        send(fd, "\n", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static int bind_socket(const char *dir, struct stop_switch *stop_switch)
{
    cleanup_free char *path = path_join(dir, SOCKETS_DIR);
    cleanup_fd int sockets_dir = path_make_dirs(path) ?: open_sockets_dir(dir);
    if (sockets_dir < 0)
        return sockets_dir;

    struct sockaddr_un address = address_of(sockets_dir, stop_switch->name);
    cleanup_fd int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return -errno;
    stop_switch->sockets_dir = take_fd(&sockets_dir);
    stop_switch->fd = take_fd(&fd);
    return 0;
}

int stop_switch_listen(uv_loop_t *loop, const char *dir, stop_switch_fn *on_stop, void *data,
                       struct stop_switch **ret, struct error *err)
{
    cleanup_free struct stop_switch *stop_switch = xnew(struct stop_switch);
    cleanup_strv struct strv others = { 0 };
    char letters[9];

    stop_switch_list(dir, &others); /* which clears away the sockets of crashed servers */
    random_id(letters, sizeof letters);
    snprintf(stop_switch->name, sizeof stop_switch->name, "%d-%s", getpid(), letters);

    int r = bind_socket(dir, stop_switch);
    if (r < 0)
        return fail(err, r,
                    "cannot make the socket for `codecell stop` in %s: %s. Set XDG_STATE_HOME to a "
                    "directory on a local file system",
                    dir, strerror(-r));
    stop_switch->on_stop = on_stop;
    stop_switch->data = data;
    uv_poll_init(loop, &stop_switch->poll, stop_switch->fd);
    uv_poll_start(&stop_switch->poll, UV_READABLE, on_pressed);
    *ret = take_ptr(stop_switch);
    return 0;
}

unsigned stop_switch_presses(void)
{
    return presses;
}

const char *stop_switch_name(const struct stop_switch *stop_switch)
{
    return stop_switch->name;
}

static void on_closed(uv_handle_t *handle)
{
    struct stop_switch *stop_switch = container_of(handle, struct stop_switch, poll);

    close(stop_switch->fd);
    close(stop_switch->sockets_dir);
    free(stop_switch);
}

void stop_switch_free(struct stop_switch *stop_switch)
{
    if (!stop_switch)
        return;
    unlinkat(stop_switch->sockets_dir, stop_switch->name, 0);
    uv_close((uv_handle_t *)&stop_switch->poll, on_closed);
}
