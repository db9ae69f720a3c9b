#include "git/tracked.h"

#include "base/beneath.h"
#include "base/hash.h"
#include "git/git_config.h"
#include "git/gitdir.h"

#include <endian.h>
#include <limits.h>
#include <strings.h>

#define MAX_INDEX_BYTES (128 * MIB)
#define MAX_CONFIG_BYTES (256 * KIB)
#define MAX_NAMES 1000
#define MAX_HASHES 4000000

#define HEADER_LEN 12
#define STATUS_LEN 40 /* what an entry has before its object's name */
#define FLAG_EXTENDED 0x40
#define SHA1_LEN 20
#define SHA256_LEN 32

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

static uint32_t number_at(const char *bytes)
{
    uint32_t number;

    memcpy(&number, bytes, sizeof number);
    return be32toh(number);
}

/* In version 4 a path is given by how much to take off the last one, in groups of seven bits. */
static size_t read_cut(const char **at, const char *end)
{
    size_t cut = 0;

    for (unsigned char byte = 0x80; byte & 0x80 && *at < end && cut <= PATH_MAX; cut += byte >> 7) {
        byte = *(*at)++;
        cut = cut << 7 | (byte & 0x7f);
    }
    return cut;
}

static int compare_hashes(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

void tracked_parse(struct tracked *tracked, const char *bytes, size_t len, size_t id_len)
{
    char path[PATH_MAX] = "";

    if (len < HEADER_LEN || memcmp(bytes, "DIRC", 4) != 0)
        return;

    const char *at = bytes + HEADER_LEN, *end = bytes + len;
    bool is_packed = number_at(bytes + 4) == 4;
    for (uint32_t left = number_at(bytes + 8); left > 0 && tracked->count < MAX_HASHES; left--) {
        const char *entry = at;

        if ((size_t)(end - at) < STATUS_LEN + id_len + 4)
            break;
        at += STATUS_LEN + id_len;
        at += *at & FLAG_EXTENDED ? 4 : 2;

        size_t before = strlen(path), cut = is_packed ? read_cut(&at, end) : before;
        size_t added = at < end ? strnlen(at, end - at) : 0, shared = before - cut;
        if (cut > before || at + added == end || shared + added >= sizeof path)
            break;
        while (!is_packed && shared < added && path[shared] == at[shared])
            shared++;
        memcpy(path + before - cut, at, added + 1);
        add_path(tracked, path, shared);

        size_t entry_len = at + added + 1 - entry;
        at = entry + MIN(is_packed ? entry_len : roundup(entry_len, 8), (size_t)(end - entry));
    }
    if (tracked->count)
        qsort(tracked->hashes, tracked->count, sizeof *tracked->hashes, compare_hashes);
}

static void take_format(void *data, const char *key, const char *value)
{
    if (strcasecmp(key, "extensions.objectformat") == 0 && streq(value, "sha256"))
        *(size_t *)data = SHA256_LEN;
}

void tracked_read(struct tracked *tracked, const char *top)
{
    cleanup_strv struct strv dirs = { 0 }, names = { 0 };
    cleanup_buf struct buf config = { 0 };
    size_t id_len = SHA1_LEN, room = MAX_INDEX_BYTES;

    gitdir_named(top, &dirs);

    cleanup_fd int own = open(dirs.items[0], O_PATH | O_DIRECTORY | O_CLOEXEC);
    cleanup_fd int common = open(dirs.items[dirs.len - 1], O_PATH | O_DIRECTORY | O_CLOEXEC);
    read_file_beneath(common, "config", MAX_CONFIG_BYTES, &config);
    git_config_parse(buf_str(&config), config.len, take_format, &id_len);

    list_beneath(own, "", MAX_NAMES, &names);
    STRV_FOREACH(name, &names) {
        cleanup_buf struct buf index = { 0 };

        if ((streq(name, "index") || after_prefix(name, "sharedindex.")) &&
            read_file_beneath(own, name, room, &index) == 0)
            tracked_parse(tracked, buf_str(&index), index.len, id_len);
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
