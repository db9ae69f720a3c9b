/* After any edits, a tree that followed them must agree with a plain walk of the directory. */
#include "base/fd.h"
#include "index/changes.h"
#include "unit/workspace/fixture.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#define MAX_ENTRIES 512

struct snapshot {
    struct item {
        char path[256];
        char text[32];
        mode_t mode;
        uint64_t inode, size;
    } items[MAX_ENTRIES];
    size_t count;
    uint64_t bytes;
};

static struct snapshot mirror, earlier, present;

TestSuite(random_edits, .timeout = 120);

static struct item *find(struct snapshot *snapshot, const char *path)
{
    for (size_t i = 0; i < snapshot->count; i++)
        if (streq(snapshot->items[i].path, path))
            return &snapshot->items[i];
    return NULL;
}

static struct item *add(struct snapshot *snapshot, const char *path)
{
    cr_assert_lt(snapshot->count, MAX_ENTRIES);

    struct item *item = &snapshot->items[snapshot->count++];
    *item = (struct item){ 0 };
    snprintf(item->path, sizeof item->path, "%s", path);
    return item;
}

static void update_mirror(maybe_unused struct tree_listener *listener, const char *path,
                          const struct tree_entry *before, const struct tree_entry *after)
{
    struct item *item = find(&mirror, path);

    cr_assert_eq(!item, !before, "%s", path);
    if (!after) {
        *item = mirror.items[--mirror.count];
        return;
    }
    item = item ?: add(&mirror, path);
    item->mode = after->mode;
    item->inode = after->inode;
    item->size = after->size;
}

static int on_walked(const char *path, const struct stat *st, maybe_unused int type,
                     struct FTW *where)
{
    present.bytes += st->st_blocks * 512;
    if (where->level == 0)
        return 0;

    struct item *item = add(&present, path + strlen("./"));
    item->mode = st->st_mode;
    item->inode = st->st_ino;
    item->size = st->st_size;
    if (S_ISREG(st->st_mode))
        snprintf(item->text, sizeof item->text, "%s", get_file(path));
    return 0;
}

static void walk(void)
{
    earlier = present;
    present.count = present.bytes = 0;
    cr_assert_eq(nftw(".", on_walked, 16, FTW_PHYS), 0);
}

static const char *random_path(uint64_t *seed)
{
    static const char *const names[] = { "a", "b", "c \n\xff" };
    const char *path = seeded_random(seed, 12) ? "." : "../outside";

    for (unsigned depth = 1 + seeded_random(seed, 3); depth > 0; depth--)
        path = fmt("%s/%s", path, names[seeded_random(seed, ARRAY_LEN(names))]);
    return path;
}

/* Each write has a size of its own: a rescan cannot see one that keeps both size and time. */
static bool write_fresh(const char *path)
{
    static unsigned writes;
    cleanup_fd int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, 0644);

    writes++;
    return fd >= 0 && dprintf(fd, "%u%*s", writes, (int)writes, "") > 0;
}

/* Many edits make no sense where they fall, and fail. */
static bool edit(uint64_t *seed)
{
    const char *path = random_path(seed), *other = random_path(seed);

    switch (seeded_random(seed, 12)) {
    case 0:
        return path_remove_tree(AT_FDCWD, path) == 0;
    case 1:
        return symlink("nowhere", path) == 0;
    case 2:
        return chmod(path, 0700 | seeded_random(seed, 0100)) == 0;
    case 3:
        return renameat2(AT_FDCWD, path, AT_FDCWD, other, RENAME_EXCHANGE) == 0;
    case 4:
    case 5:
        return rename(path, other) == 0;
    case 6:
    case 7:
    case 8:
        return mkdir(path, 0755) == 0;
    default:
        return write_fresh(path);
    }
}

static void check_mirror(void)
{
    cr_assert_eq(mirror.count, present.count);
    for (size_t i = 0; i < present.count; i++) {
        const struct item *real = &present.items[i], *seen = find(&mirror, real->path);

        cr_assert(seen && seen->mode == real->mode && seen->inode == real->inode &&
                      (S_ISDIR(real->mode) || seen->size == real->size),
                  "%s", real->path);
    }
}

static const struct item *find_file(struct snapshot *snapshot, const char *path)
{
    const struct item *item = find(snapshot, path);

    return item && !S_ISDIR(item->mode) ? item : NULL;
}

static void check_listed_if_changed(const struct change_list *list, const char *path)
{
    const struct item *was = find_file(&earlier, path), *is = find_file(&present, path);
    bool listed = false;

    for (size_t i = 0; i < list->count; i++)
        listed |= streq(list->items[i].path, path);
    if (was && is ? was->mode != is->mode || !streq(was->text, is->text) : was || is)
        cr_assert(listed, "%s", path);
}

static void check_changes(const struct changes *changes)
{
    cleanup(change_list_done) struct change_list list = { 0 };

    changes_list(changes, SIZE_MAX, &list);
    for (const struct change *c = list.items; c < list.items + list.count; c++) {
        const struct item *was = find_file(&earlier, c->path), *is = find_file(&present, c->path);

        cr_assert_eq(!was, c->kind == CHANGE_CREATED, "%s", c->path);
        cr_assert_eq(!is, c->kind == CHANGE_DELETED, "%s", c->path);
        cr_assert_eq(c->bytes, is ? is->size : 0, "%s", c->path);
    }
    for (size_t i = 0; i < earlier.count; i++)
        check_listed_if_changed(&list, earlier.items[i].path);
    for (size_t i = 0; i < present.count; i++)
        check_listed_if_changed(&list, present.items[i].path);
}

static void follow_random_edits(uint64_t seed, size_t watches)
{
    struct tree_listener listener = { .on_change = update_mirror };
    struct tree *tree;
    struct error err;
    unsigned edits = 0;

    cr_assert_eq(tree_open(uv_default_loop(), enter_project(), NULL, NULL, &tree, &err), 0);
    cr_assert_eq(mkdir("../outside", 0700), 0);
    tree_limit(tree, watches, SIZE_MAX);
    tree_listen(tree, &listener);
    for (int batch = 0; batch < 300; batch++) {
        struct changes *changes = changes_begin(tree, scratch_dir());

        for (unsigned left = seeded_random(&seed, 40); left > 0; left--) {
            edits += edit(&seed);
            if (seeded_random(&seed, 15) == 0)
                sync_tree(tree);
        }
        sync_tree(tree);
        walk();
        check_mirror();
        check_changes(changes);
        cr_assert_eq(tree_bytes(tree), present.bytes);
        cr_assert_null(tree_shortfall(tree));
        changes_free(changes);
    }
    cr_expect_gt(edits, 1000);
    tree_free(tree);
    drain_loop();
}

Test(random_edits, are_followed_with_watches)
{
    follow_random_edits(1, SIZE_MAX);
}

Test(random_edits, are_followed_when_watches_run_out)
{
    follow_random_edits(2, 3);
}

Test(random_edits, are_followed_without_watches)
{
    follow_random_edits(3, 0);
}
