#include "remote/container_mounts.h"

#include "base/beneath.h"
#include "base/path.h"
#include "base/pathmap.h"
#include "base/static_guest.h"
#include "base/utf8.h"
#include "sandbox/runtime.h"

#include <inttypes.h>
#include <sha2.h>

struct container_bind {
    char *source;
    bool is_writable;
};

struct mount_options {
    const struct container_engine *engine;
    const struct plan *plan;
    char *store, *empty_file, *empty_dir;
    struct pathmap binds; /* by target, since an engine takes one for each */
    struct pathmap pinned;
    int status; /* the first failure */
    struct error *err;
};

static void add_bind(struct mount_options *options, const char *source, const char *target,
                     bool is_writable)
{
    struct container_bind *bind = pathmap_put(struct container_bind, &options->binds, target);

    free(bind->source);
    *bind = (struct container_bind){ xstrdup(source), is_writable };
}

/* Named by its contents, so that servers and releases can share the directory. */
static char *store(struct mount_options *options, const char *bytes, size_t len, mode_t mode)
{
    char hash[SHA256_DIGEST_STRING_LENGTH];
    char *path =
        xasprintf("%s/%s-%o", options->store, SHA256Data((const uint8_t *)bytes, len, hash), mode);

    int r = access(path, F_OK) == 0 ? 0 : replace_file(path, bytes, len, mode);
    if (r < 0)
        options->status = fail(options->err, r, "cannot write %s: %s", path, strerror(-r));
    return path;
}

static void add_file(struct mount_options *options, const char *bytes, size_t len, mode_t mode,
                     const char *target)
{
    cleanup_free char *path = store(options, bytes, len, mode);

    add_bind(options, path, target, false);
}

static bool is_dir(const struct mount *mount)
{
    struct stat st;

    return mount->namespace >= 0 || stat(mount->source, &st) < 0 || S_ISDIR(st.st_mode);
}

static void add_scratch(const struct mount_options *options, const char *target, uint64_t bytes,
                        struct strv *command)
{
    const struct plan *plan = options->plan;

    /* runc gives it the mode that the image's directory has, so it must be code's own. */
    if (streq(target, "/dev/shm"))
        strv_addf(command, "--shm-size=%" PRIu64, bytes);
    else if (options->engine->is_podman)
        strv_addf(command, "--mount=type=tmpfs,dst=%s,tmpfs-size=%" PRIu64 ",notmpcopyup,U=true",
                  target, bytes);
    else
        strv_addf(command, "--tmpfs=%s:exec,size=%" PRIu64 ",uid=%u", target, bytes,
                  plan->runtime->shows_root ? 0 : plan->identity.uid);
}

static void add_mount(struct mount_options *options, const struct mount *mount,
                      struct strv *command)
{
    struct embedded text = plan_mount_text(mount);

    if (text.text)
        add_file(options, text.text, text.len, mount->kind == MOUNT_SCRIPT ? 0555 : 0444,
                 mount->target);
    else if (mount->kind == MOUNT_SCRATCH)
        add_scratch(options, mount->target, plan_disk_ceiling(options->plan), command);
    else if (mount->kind != MOUNT_SYMLINK && !mount->is_late)
        add_bind(options, mount->source, mount->target, mount->kind != MOUNT_READ);
    else if (mount->kind != MOUNT_SYMLINK && mount->outer == OUTER_EMPTY)
        add_bind(options, is_dir(mount) ? options->empty_dir : options->empty_file, mount->target,
                 false);
}

/* As in sandbox/guard.c. Another kernel knows nothing of a second view, so there the directory
 * gets a mount of its own. */
static void pin_parents(struct mount_options *options, const char *path)
{
    cleanup_free char *dir = path_parent(path), *parent = path_parent(dir);
    const struct mount *mount = plan_mount_at(options->plan, dir);

    if (!mount || mount->kind != MOUNT_WRITE || !streq(mount->source, mount->target) ||
        streq(dir, mount->target) || pathmap_find(&options->pinned, dir))
        return;
    pin_parents(options, dir);
    pathmap_put(bool, &options->pinned, dir);

    if (!options->engine->is_elsewhere) {
        cleanup_free char *view = xasprintf(SANDBOX_SEALED_DIR "/%zu", options->pinned.count);
        cleanup_free char *pin = path_join(view, path_name(dir));

        add_bind(options, parent, view, false);
        add_bind(options, options->empty_dir, pin, false);
    } else if (!path_within_any(dir, &options->plan->guards.read_only)) {
        add_bind(options, dir, dir, true);
    }
}

/* The engine follows symlinks, so a source is never a branch's, whose changes raise no guard's
 * generation. One that was changed meanwhile has the sandbox started over before any code runs. */
static void add_guard(struct mount_options *options, const char *path, bool hides)
{
    const struct mount *mount = plan_mount_at(options->plan, path);
    if (!mount || !mount_is_bind(mount))
        return;

    cleanup_free char *shown = path_join(mount->source, path_within(path, mount->target));
    cleanup_free char *filtered = xasprintf(FILTERED_DIR "%s", path);
    const struct container_bind *copy = pathmap_find(&options->binds, filtered);
    cleanup_fd int target = open_real_path(shown), source = open_real_path(path);
    struct stat st;

    if (source == -ELOOP && lstat(path, &st) == 0 && S_ISLNK(st.st_mode)) {
        if (mount->kind == MOUNT_WRITE && streq(mount->source, mount->target))
            options->status =
                fail(options->err, -ENOTSUP,
                     "%s is protected and a symlink, which this engine cannot keep code from "
                     "replacing. Make it a plain file or directory, or use a rootless engine",
                     path);
        return;
    }
    if (fstat(target, &st) < 0 || (!hides && source < 0))
        return;
    add_bind(options,
             !hides                ? path
             : S_ISDIR(st.st_mode) ? options->empty_dir
             : copy                ? copy->source
                                   : options->empty_file,
             path, false);
    pin_parents(options, path);
}

/* An engine mounts parents first, so what lies beneath would show through. */
static void add_cover(struct mount_options *options, const struct mount *cover)
{
    struct container_bind *bind;

    while ((bind = pathmap_from(&options->binds, cover->target)) &&
           path_within(pathmap_path(bind), cover->target)) {
        free(bind->source);
        pathmap_remove(&options->binds, bind);
    }
    add_bind(options, cover->source, cover->target, cover->kind != MOUNT_READ);
}

static void add_guards(struct mount_options *options, const struct guard_paths *guards)
{
    for (size_t i = 0; i < guards->cover_count; i++)
        add_cover(options, &guards->covers[i]);
    if (guards->cover_count)
        pin_parents(options, guards->covers->target);
    STRV_FOREACH(path, &guards->read_only)
        add_guard(options, path, false);
    STRV_FOREACH(path, &guards->hidden)
        add_guard(options, path, true);
}

/* The option is a line of CSV, and goes on as JSON, so that other bytes would not stay the same. */
static void add_field(struct mount_options *options, struct buf *line, const char *key,
                      const char *path)
{
    if (utf8_valid_len(path, strlen(path)) < strlen(path) || strpbrk(path, "\r\n")) {
        cleanup_free char *shown = utf8_printable(path);

        options->status = fail(options->err, -EINVAL,
                               "a container cannot be given %s, whose name has a line break or is "
                               "not UTF-8. Rename it",
                               shown);
    }
    buf_printf(line, ",\"%s=", key);
    for (; *path; path++)
        buf_add(line, *path == '"' ? "\"\"" : path, *path == '"' ? 2 : 1);
    buf_add_char(line, '"');
}

static void add_own_files(struct mount_options *options, struct strv *command)
{
    const struct embedded *guest = embedded_find("static-guest");

    add_file(options, guest->text, guest->len, 0555, STATIC_GUEST);
    strv_add(command, "--tmpfs=" SANDBOX_SEALED_DIR ":ro,mode=0000");
    add_bind(options, options->empty_file, SANDBOX_EMPTY_FILE, false);
    add_bind(options, options->empty_dir, SANDBOX_EMPTY_DIR, false);
    add_bind(options, options->empty_dir, SANDBOX_PIN_DIR, false);
}

int container_add_mounts(const struct container_engine *engine, const struct plan *plan,
                         const char *state_dir, struct strv *command, struct error *err)
{
    cleanup_free char *dir = path_join(state_dir, "containers"), *empty = path_join(dir, "empty");
    struct mount_options options = { engine, plan, dir, .empty_dir = empty, .err = err };

    if (path_make_dirs(empty) < 0 || chmod(empty, 0555) < 0)
        return fail_errno(err, "cannot create %s", empty);

    cleanup_free char *empty_file = store(&options, "", 0, 0444);
    options.empty_file = empty_file;
    add_own_files(&options, command);
    for (size_t i = 0; i < plan->mount_count; i++)
        add_mount(&options, &plan->mounts[i], command);
    if (plan->runtime->traits.guards_at_start)
        add_guards(&options, &plan->guards);

    PATHMAP_FOREACH(struct container_bind, bind, &options.binds) {
        struct buf line = { 0 };

        buf_add_str(&line, bind->is_writable ? "--mount=type=bind" : "--mount=type=bind,ro");
        add_field(&options, &line, "src", bind->source);
        add_field(&options, &line, "dst", pathmap_path(bind));
        strv_push(command, buf_take(&line));
        free(bind->source);
    }
    pathmap_done(&options.binds);
    pathmap_done(&options.pinned);
    return options.status;
}
