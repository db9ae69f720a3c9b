/* The refs of a directory that code has written. NULs part the input into its files. */
#include "base/fd.h"
#include "base/path.h"
#include "git/refs.h"

#include <assert.h>
#include <sys/stat.h>

static char root[] = "/tmp/codecell-fuzz-XXXXXX";

static void remove_root(void)
{
    path_remove_tree(AT_FDCWD, root);
}

static int make_root(void)
{
    static const char *const dirs[] = { "refs", "refs/heads", "logs", "logs/refs" };

    assert(mkdtemp(root) && atexit(remove_root) == 0);

    int dir = open(root, O_PATH);
    ARRAY_FOREACH(name, dirs)
        assert(mkdirat(dir, *name, 0700) == 0);
    return dir;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    static const char *const names[] = { "HEAD",    "packed-refs",   "refs/heads/a",
                                         GIT_STASH, (GIT_STASH_LOG), "MERGE_HEAD" };
    static int dir;
    cleanup_git_refs struct git_refs refs = { 0 }, loaded = { 0 };
    cleanup_git_changes struct pathmap changes = { 0 };
    cleanup_buf struct buf saved = { 0 };

    dir = dir ?: make_root();
    ARRAY_FOREACH(name, names) {
        cleanup_fd int file = openat(dir, *name, O_WRONLY | O_CREAT, 0600);
        size_t part = strnlen((const char *)data, len);

        assert(write_all(file, data, part) == 0 && ftruncate(file, (off_t)part) == 0);
        data += MIN(part + 1, len);
        len -= MIN(part + 1, len);
    }
    if (git_refs_read(&(struct git_ref_files){ dir, "", GIT_SHA1_LEN }, &refs) < 0)
        return 0;

    /* Values go into the commands of `git update-ref`. */
    for (size_t i = 0; i < refs.count; i++) {
        const char *value = refs.items[i].value;

        assert(git_refs_get(&refs, refs.items[i].name) == value);
        if (git_ref_target(value))
            assert(git_ref_name_is_sound(value) && !strpbrk(value, " \n"));
        else if (!streq(refs.items[i].name, GIT_STASH) && !streq(refs.items[i].name, "MERGE_HEAD"))
            assert(streq(value, GIT_BROKEN) || streq(value, git_id_of(value).text));
    }
    git_refs_save(&refs, &saved);
    git_refs_load(&loaded, &saved);
    git_refs_compare(&refs, &loaded, &changes);
    assert(!changes.count);
    return 0;
}
