#include "branch/bases.h"

#include "base/beneath.h"
#include "base/clock.h"
#include "base/hash.h"

/* Read on the event loop. A larger file is known by its stamp alone. */
#define MAX_DIGEST_BYTES (256 * KIB)

/* With 48 bits to a hash, a base is short enough for the symlink's inode to hold it. */
static uint64_t shorten(uint64_t hash)
{
    return MAX((hash ^ hash >> 48) & 0xffffffffffff, STAMP_STALE + 1);
}

uint64_t base_stamp(const struct stat *st)
{
    uint64_t facts[] = {
        st->st_mode,        st->st_ino,          st->st_size,         st->st_mtim.tv_sec,
        st->st_ctim.tv_sec, st->st_mtim.tv_nsec, st->st_ctim.tv_nsec,
    };

    if (!st->st_mode)
        return STAMP_ABSENT;
    return S_ISDIR(st->st_mode) ? S_IFDIR : shorten(hash_add(HASH_START, facts, sizeof facts));
}

uint64_t base_digest(int root, const char *path, const struct stat *st)
{
    cleanup_buf struct buf bytes = { 0 };

    if (S_ISDIR(st->st_mode))
        return shorten(hash_add(HASH_START, &st->st_ino, sizeof st->st_ino));
    if (!is_file_or_link(st->st_mode) || st->st_size > (off_t)MAX_DIGEST_BYTES ||
        read_bytes_beneath(root, path, st->st_mode, MAX_DIGEST_BYTES, &bytes) < 0)
        return 0;

    uint64_t hash = hash_add(HASH_START, &st->st_mode, sizeof st->st_mode);
    return shorten(hash_add(hash, bytes.data, bytes.len));
}

int64_t dir_moved_at(const struct stat *st)
{
    return timespec_ns(st->st_ctim) != timespec_ns(st->st_mtim) ? timespec_us(st->st_ctim) : 0;
}

bool base_find(int bases, const char *path, struct base *ret)
{
    char text[128] = "", *at = text;

    if (readlinkat(bases, hash_name(path).text, text, sizeof text - 1) < 0)
        return false;
    ret->stamp = strtoull(at, &at, 16);
    ret->digest = strtoull(at, &at, 16);
    ret->copy_stamp = strtoull(at, &at, 16);
    ret->since = strtoll(at, &at, 16);
    ret->noted = strtoll(at, &at, 16);
    return true;
}

int base_add(int bases, const char *path, const struct base *base)
{
    cleanup_free char *text =
        xasprintf("%" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64, base->stamp,
                  base->digest, base->copy_stamp, base->since, base->noted);

    return symlinkat(text, bases, hash_name(path).text) < 0 && errno != EEXIST ? -errno : 0;
}

void base_forget(int bases, const char *path)
{
    unlinkat(bases, hash_name(path).text, 0);
}

bool base_find_above(int bases, const char *path, struct base *ret)
{
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        cleanup_free char *parent = xstrndup(path, slash - path);

        if (base_find(bases, parent, ret))
            return true;
    }
    return false;
}
