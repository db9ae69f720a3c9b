#include "git/tracked.h"

#include "base/beneath.h"
#include "base/hash.h"
#include "git/gitdir.h"

#define MAX_INDEX_BYTES (128 * MIB)
#define MAX_NAMES 1000
#define MAX_HASHES 4000000

static void add_hash(struct tracked *tracked, uint64_t hash)
{
    if ((tracked->count & (tracked->count - 1)) == 0)
        tracked->hashes = xreallocarray(tracked->hashes, MAX(2 * tracked->count, 1), sizeof hash);
    tracked->hashes[tracked->count++] = hash;
}

/* Entries are in order, so a directory is new where the path differs from the one before. */
static void add_path(struct tracked *tracked, const char *path, size_t shared)
{
    uint64_t hash = HASH_START;

    for (size_t i = 0; path[i]; hash = hash_add(hash, path + i++, 1))
        if (path[i] == '/' && i >= shared)
            add_hash(tracked, hash);
    add_hash(tracked, hash);
}

static int compare_hashes(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

void tracked_parse(struct tracked *tracked, const struct git_index *index)
{
    struct git_index_reader reader;

    for (git_index_begin(&reader, index); reader.fields && tracked->count < MAX_HASHES;
         git_index_advance(&reader))
        add_path(tracked, reader.path, reader.shared);
    if (tracked->count)
        qsort(tracked->hashes, tracked->count, sizeof *tracked->hashes, compare_hashes);
}

void tracked_read(struct tracked *tracked, const char *top)
{
    cleanup_strv struct strv dirs = { 0 }, names = { 0 };
    size_t room = MAX_INDEX_BYTES;

    gitdir_named(top, &dirs);

    cleanup_fd int own = open(dirs.items[0], O_PATH | O_DIRECTORY | O_CLOEXEC);
    cleanup_fd int common = open(dirs.items[dirs.len - 1], O_PATH | O_DIRECTORY | O_CLOEXEC);
    size_t id_len = gitdir_id_len(common);

    list_beneath(own, "", MAX_NAMES, &names);
    STRV_FOREACH(name, &names) {
        cleanup_buf struct buf index = { 0 };

        if ((streq(name, "index") || after_prefix(name, "sharedindex.")) &&
            read_file_beneath(own, name, room, &index) == 0)
            tracked_parse(tracked, &(struct git_index){ index, id_len });
        room -= MIN(room, index.len);
    }
}

void tracked_done(struct tracked *tracked)
{
    free(tracked->hashes);
    *tracked = (struct tracked){ 0 };
}

bool tracked_has(const struct tracked *tracked, const char *path)
{
    uint64_t hash = hash_text(path);

    return tracked->count &&
           bsearch(&hash, tracked->hashes, tracked->count, sizeof hash, compare_hashes);
}
