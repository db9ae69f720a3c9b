#include "sandbox/guard.h"

#include "base/beneath.h"
#include "base/path.h"
#include "base/pathmap.h"
#include "sandbox/attach.h"
#include "sandbox/mount_api.h"

#include <sched.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#define GUARD_TIMEOUT_MS 30000
#define MAX_LIST_BYTES (64 * MIB)
#define MOUNTS_FD 3
#define ANCHOR_FD 4
#define FIRST_NAMESPACE_FD 5
#define MAX_NAMESPACES 3 /* a branch's, the toolchains' and the environments' */

/* Standard input is a list of NUL-terminated paths, each after one of these. */
enum guard_op {
    GUARD_OP_ANCHOR = 'a',
    GUARD_OP_LIFT = 'l',
    GUARD_OP_READ_ONLY = 'r',
    GUARD_OP_HIDE = 'h',
    GUARD_OP_KEEP_LAYER = 'k', /* read-only, unless it has a layer */

    /* A GUARD_OP_SOURCE follows each of these, with the rest of the mount. */
    GUARD_OP_ATTACH = 'm',
    GUARD_OP_LAYER = 'e',
    GUARD_OP_COVER = 'c',
    GUARD_OP_SOURCE = 's',
};

/* What a source begins with: a digit each. */
enum source_field {
    SOURCE_KIND,
    SOURCE_ACCESS,
    SOURCE_IS_OPTIONAL,
    SOURCE_NAMESPACE, /* its descriptor, or 0 */
    SOURCE_PATH,
};

static void add_op(struct buf *list, enum guard_op op, const char *path)
{
    buf_add_char(list, (char)op);
    buf_add(list, path, strlen(path) + 1);
}

static void add_mount(struct buf *list, enum guard_op op, const struct mount *mount, int *fds)
{
    int fd = mount->namespace < 0 ? 0 : FIRST_NAMESPACE_FD;

    while (fd && fds[fd] >= 0 && fds[fd] != mount->namespace)
        fd++;
    if (fd)
        fds[fd] = mount->namespace;
    add_op(list, op, mount->target);
    buf_printf(list, "%c%d%d%d%d%s%c", GUARD_OP_SOURCE, mount->kind, mount->access,
               mount->is_optional, fd, mount->source, '\0');
}

static bool has_layer(const struct guard_paths *guards, const char *path)
{
    for (size_t i = 0; i < guards->layer_count; i++)
        if (streq(guards->layers[i].target, path))
            return true;
    return false;
}

int guard_start(uv_loop_t *loop, int mounts, const char *view, const struct identity *identity,
                const struct guard_anchor *anchor, const struct guard_paths *guards,
                command_fn *on_done, void *data, struct command **ret)
{
    int fds[FIRST_NAMESPACE_FD + MAX_NAMESPACES];
    const struct plan *plan = guards->plan;
    cleanup_buf struct buf list = { 0 };

    ARRAY_FOREACH(fd, fds)
        *fd = -1;
    for (size_t i = 0; plan && i < plan->mount_count; i++)
        if (plan->mounts[i].is_late)
            add_mount(&list, GUARD_OP_ATTACH, &plan->mounts[i], fds);
    if (anchor)
        add_op(&list, GUARD_OP_ANCHOR, anchor->path);
    for (size_t i = 0; i < guards->cover_count; i++)
        add_mount(&list, GUARD_OP_COVER, &guards->covers[i], fds);
    STRV_FOREACH(path, &guards->lifted)
        add_op(&list, GUARD_OP_LIFT, path);
    STRV_FOREACH(path, &guards->read_only)
        if (!has_layer(guards, path))
            add_op(&list, GUARD_OP_READ_ONLY, path);
    for (size_t i = 0; i < guards->layer_count; i++)
        if (guards->layers_are_stale)
            add_op(&list, GUARD_OP_KEEP_LAYER, guards->layers[i].target);
        else
            add_mount(&list, GUARD_OP_LAYER, &guards->layers[i], fds);
    STRV_FOREACH(path, &guards->hidden)
        add_op(&list, GUARD_OP_HIDE, path);

    cleanup_fd int input = memfd_with("guards", list.data, list.len);
    if (input < 0)
        return input;

    cleanup_free char *user = xasprintf("%u:%u", identity->host_uid, identity->host_gid);
    fds[STDIN_FILENO] = input;
    fds[MOUNTS_FD] = mounts;
    fds[ANCHOR_FD] = anchor ? anchor->dir : -1;

    struct child_spec spec = {
        .path = CHILD_SELF,
        .argv = (const char *const[]){ "codecell", "__guard", user, plan ? plan->home : "/", view,
                                       NULL },
        .fds = fds,
        .fd_count = ARRAY_LEN(fds),
    };
    return command_start(loop, &spec, GUARD_TIMEOUT_MS, KIB, on_done, data, ret);
}

/* From here on, in the helper. Functions return -1 and set errno, as the calls they wrap do. */

/* Returns the sandbox's root directory. */
static int join(void)
{
    if (identity_join(MOUNTS_FD, CLONE_NEWNS) < 0)
        return -1;
    return open("/", O_PATH | O_CLOEXEC);
}

static int open_path(int root, const char *path)
{
    int fd = open_beneath(root, path + 1, O_PATH, 0);

    if (fd < 0)
        errno = -fd;
    return MAX(fd, -1);
}

static bool is_same_file(int a, int b)
{
    struct stat st_a, st_b;

    return fstat(a, &st_a) == 0 && fstat(b, &st_b) == 0 && st_a.st_dev == st_b.st_dev &&
           st_a.st_ino == st_b.st_ino;
}

static bool is_mount_point(int fd)
{
    struct statx st;

    return statx(fd, "", AT_EMPTY_PATH, 0, &st) == 0 && st.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

static bool is_read_only(int fd)
{
    struct statvfs st;

    return fstatvfs(fd, &st) == 0 && st.f_flag & ST_RDONLY;
}

/* Returns the new mount. */
static int mount_read_only(int source, int target)
{
    cleanup_fd int copy = mount_copy(source);

    if (copy < 0 || mount_change(copy, (struct mount_attr){ .attr_set = MOUNT_ATTR_RDONLY }) < 0 ||
        mount_attach(copy, target, "") < 0)
        return -1;
    return take_fd(&copy);
}

struct guard_helper {
    int root, empty_file, empty_dir;
    int pins; /* the top of the pile of them */
    struct pathmap pinned;
    const char *home;
    const char *anchor; /* or NULL */
};

static int add_pin(struct guard_helper *helper, int dir)
{
    int top = mount_read_only(dir, helper->pins);

    if (top < 0)
        return -1;
    close(helper->pins);
    helper->pins = top;
    return 0;
}

/* A guarded path could be moved away with its parent, and another put in its place. But a directory
 * that is a mount point anywhere in the namespace cannot be renamed. Making it one in a second,
 * unreachable view spares the first a mount boundary, which rename() could not cross. */
static int pin_parents(struct guard_helper *helper, const char *path)
{
    cleanup_free char *parent = path_parent(path);
    if (pathmap_find(&helper->pinned, parent))
        return 0;

    cleanup_fd int dir = open_path(helper->root, parent);
    if (dir < 0 || (!is_mount_point(dir) && !is_read_only(dir) &&
                    (add_pin(helper, dir) < 0 || add_pin(helper, helper->empty_dir) < 0 ||
                     pin_parents(helper, parent) < 0)))
        return -1;

    /* It could be moved until now. */
    cleanup_fd int there = open_path(helper->root, parent);
    if (!is_same_file(dir, there))
        return there < 0 ? -1 : pin_parents(helper, path);
    pathmap_put(bool, &helper->pinned, parent);
    return 0;
}

/* Copying a directory takes longer with each mount in the workspace, so all pins come first. */
enum guard_pass {
    PASS_PINS,
    PASS_MOUNTS,
};

static int guard(struct guard_helper *helper, const char *path, enum guard_op op,
                 enum guard_pass pass)
{
    cleanup_fd int target = open_path(helper->root, path), mounted = -1;
    struct stat st;

    if (target < 0 || fstat(target, &st) < 0)
        return -1;

    cleanup_free char *copy = xasprintf(FILTERED_DIR "%s", path);
    cleanup_fd int filtered = S_ISDIR(st.st_mode) ? -1 : open_path(helper->root, copy);
    int empty = S_ISDIR(st.st_mode) ? helper->empty_dir
                : filtered < 0      ? helper->empty_file
                                    : filtered;
    if (op == GUARD_OP_LIFT) {
        bool is_up = S_ISDIR(st.st_mode) ? is_mount_point(target) : is_same_file(target, empty);
        cleanup_free char *parent = path_parent(path);
        cleanup_fd int dir = open_path(helper->root, parent);

        /* One that stays does no harm. */
        if (is_up && pass == PASS_PINS)
            mount_detach(dir, path_name(path));
        return 0;
    }
    if (op == GUARD_OP_HIDE ? is_same_file(target, empty) : is_read_only(target))
        return 0;
    if (pass == PASS_MOUNTS &&
        (mounted = mount_read_only(op == GUARD_OP_HIDE ? empty : target, target)) < 0)
        return -1;
    return pin_parents(helper, path);
}

static int check_anchor(struct guard_helper *helper, const char *path)
{
    cleanup_fd int inside = open_path(helper->root, path);

    helper->anchor = path;
    errno = ESTALE;
    return is_same_file(inside, ANCHOR_FD) ? 0 : -1;
}

static int attach(struct guard_helper *helper, const struct attachment *attachment)
{
    const char *path = attachment->mount.target;
    cleanup_fd int made = attach_prepare(helper->root, helper->home, attachment);

    if (made < 0) {
        errno = -made;
        return made == -EEXIST || attachment->mount.is_optional ? 0 : -1;
    }
    /* What is hidden beneath it is found by its path. */
    cleanup_fd int target = pin_parents(helper, path) < 0 ? -1 : open_path(helper->root, path);
    return target < 0 ? -1 : mount_attach(attachment->copy, target, "");
}

/* A live sandbox keeps the layer that it has. One falls off when the user replaces the directory.
 */
static bool is_layer(const struct guard_helper *helper, int target, const char *path)
{
    const char *relative = helper->anchor ? path_within(path, helper->anchor) : NULL;
    cleanup_fd int users = relative ? open_beneath(ANCHOR_FD, relative, O_PATH, 0) : -1;

    return is_mount_point(target) && !is_read_only(target) && !is_same_file(target, users);
}

static int lay_over(struct guard_helper *helper, const char *path, int layer, enum guard_pass pass)
{
    cleanup_fd int target = open_path(helper->root, path);

    if (target < 0)
        return -1;
    if (is_layer(helper, target, path))
        return 0;
    if (pass == PASS_MOUNTS && layer >= 0 && mount_attach(layer, target, "") == 0)
        return pin_parents(helper, path);
    return guard(helper, path, GUARD_OP_READ_ONLY, pass);
}

static int cover(struct guard_helper *helper, const char *path, int copy)
{
    cleanup_fd int target = open_path(helper->root, path);

    if (target < 0 || (!is_same_file(target, copy) && mount_attach(copy, target, "") < 0))
        return -1;
    return pin_parents(helper, path);
}

#define FOREACH_OP(op, list)                                                                       \
    for (char *(op) = (list)->data; (op) < (list)->data + (list)->len; (op) += strlen(op) + 1)

static size_t read_mounts(const struct buf *list, struct attachment **attachments)
{
    size_t count = 0;

    FOREACH_OP(op, list) {
        if (*op != GUARD_OP_ATTACH && *op != GUARD_OP_LAYER && *op != GUARD_OP_COVER)
            continue;

        char *fields = op + strlen(op) + 2;
        *attachments = xreallocarray(*attachments, count + 1, sizeof **attachments);
        (*attachments)[count++].mount = (struct mount){
            .kind = fields[SOURCE_KIND] - '0',
            .access = fields[SOURCE_ACCESS] - '0',
            .is_optional = fields[SOURCE_IS_OPTIONAL] - '0',
            .namespace = fields[SOURCE_NAMESPACE] - '0' ?: -1,
            .target = op + 1,
            .source = fields + SOURCE_PATH,
        };
    }
    return count;
}

static int do_pass(struct guard_helper *helper, const struct buf *list,
                   const struct attachment *attachments, enum guard_pass pass, struct error *err)
{
    FOREACH_OP(op, list) {
        const char *path = op + 1;
        int r = 0;

        if (*op == GUARD_OP_SOURCE)
            attachments++;
        else if (*op == GUARD_OP_ATTACH && pass == PASS_PINS && attach(helper, attachments) < 0)
            return fail_errno(err, "cannot mount %s", path);
        else if (*op == GUARD_OP_ANCHOR)
            r = check_anchor(helper, path);
        else if (*op == GUARD_OP_LAYER)
            r = lay_over(helper, path, attachments->copy, pass);
        else if (*op == GUARD_OP_COVER)
            r = pass == PASS_PINS ? cover(helper, path, attachments->copy) : 0;
        else if (*op == GUARD_OP_KEEP_LAYER)
            r = lay_over(helper, path, -1, pass);
        else if (*op != GUARD_OP_ATTACH)
            r = guard(helper, path, *op, pass);

        /* What has just gone will be seen to if it comes again. */
        if (r < 0 && errno != ENOENT && errno != ENOTDIR && errno != ELOOP)
            return fail_errno(err, "cannot protect %s", path);
    }
    return 0;
}

static int carry_out(int argc, char **argv, struct error *err)
{
    struct identity identity = { .drops_root = identity_is_real_root() };
    cleanup_free struct attachment *attachments = xnew(struct attachment);
    cleanup_buf struct buf list = { 0 };

    if (argc != 4 || sscanf(argv[1], "%u:%u", &identity.host_uid, &identity.host_gid) != 2 ||
        read_all(STDIN_FILENO, MAX_LIST_BYTES, &list) < 0)
        return fail(err, -EINVAL, "__guard is for codecell's own use");

    struct guard_helper helper = { .home = argv[2] };
    size_t count = read_mounts(&list, &attachments);
    int r = attach_fetch(attachments, count, &identity, MOUNTS_FD, err);
    if (r < 0)
        return r;

    int top = join();
    if (top < 0 || (helper.root = *argv[3] ? open_path(top, argv[3]) : top) < 0 ||
        (helper.empty_file = open_path(top, SANDBOX_EMPTY_FILE)) < 0 ||
        (helper.empty_dir = open_path(top, SANDBOX_EMPTY_DIR)) < 0 ||
        (helper.pins = open_path(top, SANDBOX_PIN_DIR)) < 0)
        return fail_errno(err, "cannot join the sandbox's mount namespace");

    return do_pass(&helper, &list, attachments, PASS_PINS, err)
               ?: do_pass(&helper, &list, attachments, PASS_MOUNTS, err);
}

int guard_main(int argc, char **argv)
{
    struct error err;

    umask(022);
    int r = carry_out(argc, argv, &err);
    if (r < 0)
        fputs(err.text, stderr);
    /* No exit handlers: /proc is now the sandbox's, where this process does not exist. */
    _exit(r < 0);
}
