#include "workspace/hard_links.h"

#include "base/fd.h"
#include "base/path.h"
#include "index/generated.h"
#include "workspace/unshare.h"

#include <stdatomic.h>

/* Past this many, dependencies are guarded by the directory. If there are still as many, as in a
 * tree made by `cp -al`, the small ones are all copied together. */
#define MANY_FILES 200
#define SMALL_BYTES MIB

struct link_unit {
    bool is_dir, is_linked, was_linked;
    bool was_tried; /* to be copied */
};

struct unsharing {
    uv_work_t work;
    struct hard_links *links; /* NULL once that is freed */
    atomic_bool is_abandoned;
    int root;
    struct strv paths;
    uint64_t max_bytes;
};

struct link_search {
    struct guards *guards;
    struct pathmap sizes; /* of uint64_t */
};

static void note_file(void *data, const struct strv *names, unsigned links, uint64_t size)
{
    struct link_search *search = data;
    cleanup_strv struct strv writable = { 0 };

    STRV_FOREACH(name, names)
        if (!guards_cover(search->guards, name))
            strv_add(&writable, name);
    if (writable.len < links)
        STRV_FOREACH(name, &writable)
            *pathmap_put(uint64_t, &search->sizes, name) = size;
}

static struct pathmap find_files(const struct hard_links *links)
{
    struct link_search search = { links->guards };

    tree_each_linked_file(links->tree, note_file, &search);
    return search.sizes;
}

/* pnpm keeps all its links in one place, beside which tools keep their caches. */
static size_t dependency_len(const char *path)
{
    size_t len = generated_len(path, GENERATED_DEPENDENCY);

    return len && after_prefix(path + len, "/.pnpm/") ? len + strlen("/.pnpm") : len;
}

static void find_units(struct hard_links *links)
{
    cleanup_pathmap struct pathmap files = find_files(links);

    PATHMAP_FOREACH(struct link_unit, unit, &links->units) {
        unit->was_linked = unit->is_linked;
        unit->is_linked = false;
    }
    PATHMAP_FOREACH(uint64_t, size, &files) {
        const char *path = pathmap_path(size);
        size_t len = files.count > MANY_FILES ? dependency_len(path) : 0;
        cleanup_free char *name = xstrndup(path, len ?: SIZE_MAX);
        struct link_unit *unit = pathmap_put(struct link_unit, &links->units, name);

        unit->is_dir = !streq(name, path);
        unit->is_linked = true;
    }
    /* A directory stays, for its guard to be lifted. A file's falls off when it is replaced. */
    for (struct link_unit *unit = pathmap_first(&links->units), *next; unit; unit = next) {
        next = pathmap_next(unit);
        links->guards->generation += unit->is_linked != unit->was_linked;
        unit->was_tried &= unit->is_linked;
        if (!unit->is_linked && !unit->is_dir)
            pathmap_remove(&links->units, unit);
    }
}

bool hard_links_settle(struct hard_links *links)
{
    if (links->job || links->waiter.tree)
        return false;
    if (links->link_generation != tree_link_generation(links->tree) ||
        links->guard_generation != links->guards->generation)
        find_units(links);
    links->link_generation = tree_link_generation(links->tree);
    links->guard_generation = links->guards->generation;
    return true;
}

bool hard_links_any(const struct hard_links *links)
{
    return links->units.count;
}

void hard_links_want(const struct hard_links *links, struct pathmap *wanted, struct strv *lifted)
{
    PATHMAP_FOREACH(struct link_unit, unit, &links->units)
        mounts_want(wanted, pathmap_path(unit), unit->is_linked ? GUARD_READ_ONLY : 0);
    /* The mounts inside a directory would go with its own. */
    PATHMAP_FOREACH(struct link_unit, unit, &links->units)
        if (!mounts_touch(wanted, pathmap_path(unit)))
            strv_add(lifted, pathmap_path(unit));
}

static void copy_off_loop(uv_work_t *work)
{
    struct unsharing *job = container_of(work, struct unsharing, work);

    for (size_t i = 0; i < job->paths.len && !job->is_abandoned; i++)
        unshare_file(job->root, job->paths.items[i], &job->max_bytes);
}

static void on_current(struct tree_waiter *waiter)
{
    struct hard_links *links = container_of(waiter, struct hard_links, waiter);

    links->on_settled(links->data);
}

static void after_copying(uv_work_t *work, maybe_unused int status)
{
    cleanup_free struct unsharing *job = container_of(work, struct unsharing, work);
    struct hard_links *links = job->links;

    close_fd(&job->root);
    strv_done(&job->paths);
    if (!links)
        return;
    links->job = NULL;
    links->waiter.on_current = on_current;
    if (tree_sync(links->tree, &links->waiter))
        on_current(&links->waiter);
}

static void start_copying(struct hard_links *links)
{
    cleanup_pathmap struct pathmap files = find_files(links);
    struct unsharing *job = links->job = xnew(struct unsharing);

    job->links = links;
    job->root = fcntl(tree_root_fd(links->tree), F_DUPFD_CLOEXEC, 0);
    job->max_bytes = links->max_copied_bytes;
    PATHMAP_FOREACH(uint64_t, size, &files) {
        const char *path = pathmap_path(size);
        const struct link_unit *unit =
            pathmap_find(&links->units, path) ?: pathmap_above(&links->units, path);

        if (unit && (unit->was_tried ||
                     (!unit->is_dir && links->units.count > MANY_FILES && *size <= SMALL_BYTES)))
            strv_add(&job->paths, path);
    }
    uv_queue_work(links->loop, &job->work, copy_off_loop, after_copying);
}

static bool complains(const char *output)
{
    static const char *const symptoms[] = { "read-only file system", "resource busy", "EROFS",
                                            "EBUSY" };

    ARRAY_FOREACH(symptom, symptoms)
        if (strcasestr(output, *symptom))
            return true;
    return false;
}

char *hard_links_unshare(struct hard_links *links, const char *output)
{
    cleanup_mentions struct mentions named = { 0 };
    bool any_is_new = false;

    if (links->job || !complains(output))
        return NULL;
    PATHMAP_FOREACH(struct link_unit, unit, &links->units) {
        if (unit->is_linked && strstr(output, path_name(pathmap_path(unit)))) {
            mention(&named, pathmap_path(unit), NULL);
            any_is_new |= !unit->was_tried;
            unit->was_tried = true;
        }
    }
    if (!named.count)
        return NULL;
    start_copying(links);
    return xasprintf(
        "Hard links would have carried a write to other places, so this was read-only: "
        "%s. %s",
        mentions_text(&named),
        any_is_new ? "The links are being replaced by copies; try again."
                   : "Copying has failed, as it does for a file that is open, another "
                     "user's or past limits.disk. The user can replace it by a copy.");
}

static bool changes_node_modules(const char *code)
{
    static const char *const managers[] = { "pnpm ", "bun " };
    static const char *const verbs[] = { " add ", " remove ", " rm ", " update", " up " };

    ARRAY_FOREACH(manager, managers) {
        for (const char *at = code; (at = strstr(at, *manager)); at += strcspn(at, ";&|\n")) {
            ARRAY_FOREACH(verb, verbs)
                if (memmem(at, strcspn(at, ";&|\n"), *verb, strlen(*verb)))
                    return true;
        }
    }
    return false;
}

bool hard_links_anticipate(struct hard_links *links, const char *code)
{
    bool any_is_new = false;

    if (links->job || !links->units.count || !changes_node_modules(code))
        return false;
    PATHMAP_FOREACH(struct link_unit, unit, &links->units) {
        if (unit->is_linked && !unit->was_tried && strstr(pathmap_path(unit), "node_modules"))
            any_is_new = unit->was_tried = true;
    }
    if (any_is_new)
        start_copying(links);
    return any_is_new;
}

void hard_links_done(struct hard_links *links)
{
    if (links->job) {
        links->job->links = NULL;
        links->job->is_abandoned = true;
    }
    tree_cancel_sync(&links->waiter);
    pathmap_done(&links->units);
}
