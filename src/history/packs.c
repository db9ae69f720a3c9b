#include "history/packs.h"

#include "base/beneath.h"
#include "base/dir.h"
#include "base/path.h"

#include <endian.h>
#include <sha1.h>
#include <sys/statvfs.h>
#include <zlib.h>

#define PACKS "objects/pack"
#define DRAFT "tmp_pack_rebuilt"
#define MAX_LISTED 100000
#define MAX_CHECKED_BYTES (8 * MIB) /* at each start */
#define SUM_BYTES ((off_t)SHA1_DIGEST_LENGTH)
#define CHUNK_BYTES ((off_t)(64 * KIB))
#define PACK_VERSION 2

static off_t size_of(int fd)
{
    struct stat st;

    return fstat(fd, &st) == 0 ? st.st_size : 0;
}

static bool sum_up(int fd, off_t len, uint8_t *sum)
{
    uint8_t chunk[CHUNK_BYTES];
    SHA1_CTX hash;
    off_t at = 0;

    SHA1Init(&hash);
    for (ssize_t got; at < len && (got = pread(fd, chunk, MIN(len - at, CHUNK_BYTES), at)) > 0;
         at += got)
        SHA1Update(&hash, chunk, got);
    SHA1Final(sum, &hash);
    return at == len;
}

static bool has_at(int fd, off_t offset, const uint8_t *sum)
{
    uint8_t found[SUM_BYTES];

    return pread(fd, found, SUM_BYTES, offset) == SUM_BYTES && memcmp(found, sum, SUM_BYTES) == 0;
}

/* A pack and its index both end in the SHA-1 of all that comes before. */
static bool has_its_sum(int fd, uint64_t *budget)
{
    off_t size = size_of(fd);
    uint8_t sum[SUM_BYTES];

    if ((uint64_t)size > *budget)
        return true;
    *budget -= size;
    return sum_up(fd, size - SUM_BYTES, sum) && has_at(fd, size - SUM_BYTES, sum);
}

static bool is_sound(int dir, const char *stem, uint64_t *budget)
{
    cleanup_free char *pack_name = xasprintf("%s.pack", stem),
                      *index_name = xasprintf("%s.idx", stem);
    cleanup_fd int pack = open_regular_beneath(dir, pack_name),
                   index = open_regular_beneath(dir, index_name);
    uint8_t sum[SUM_BYTES];

    /* Only what is known to be broken may be taken apart. */
    if (pack < 0 || index < 0)
        return pack != -ENOENT && index != -ENOENT;
    return pread(pack, sum, SUM_BYTES, size_of(pack) - SUM_BYTES) == SUM_BYTES &&
           has_at(index, size_of(index) - 2 * SUM_BYTES, sum) && has_its_sum(pack, budget) &&
           has_its_sum(index, budget);
}

void packs_list_damaged(const struct repository *repository, bool is_thorough, struct strv *stems)
{
    cleanup_fd int dir = open_beneath(repository->dir, PACKS, O_PATH, 0);
    cleanup_strv struct strv names = { 0 }, all = { 0 };
    uint64_t budget = is_thorough ? UINT64_MAX : MAX_CHECKED_BYTES;

    dir_list(dir, "", MAX_LISTED, &names);
    STRV_FOREACH(name, &names)
        if (after_prefix(name, "pack-") && (ends_with(name, ".pack") || ends_with(name, ".idx")))
            strv_push(&all, xstrndup(name, strcspn(name, ".")));
    strv_sort(&all);
    STRV_FOREACH(stem, &all)
        if (!is_sound(dir, stem, &budget))
            strv_add(stems, stem);
}

static int run_on_file(const struct repository *repository, const char *const *args, int fd,
                       struct buf *out, struct error *err)
{
    struct git git = { 0 };

    int r = git_start(repository, args, &git, err);
    if (!git.input)
        return r;
    copy_bytes(fd, fileno(git.input), UINT64_MAX);
    return git_finish(&git, out, err);
}

/* 1 if the bytes have that CRC. If not, `to` is put back to where it was. */
static int copy_object(int from, off_t at, off_t end, uint32_t expected, int to)
{
    off_t start = lseek(to, 0, SEEK_CUR);
    uint8_t chunk[CHUNK_BYTES];
    uint32_t crc = 0;

    for (ssize_t got; at < end && (got = pread(from, chunk, MIN(end - at, CHUNK_BYTES), at)) > 0;
         at += got) {
        int r = write_all(to, chunk, got);

        if (r < 0)
            return r;
        crc = crc32(crc, chunk, got);
    }
    if (at == end && crc == expected)
        return 1;
    return lseek(to, start, SEEK_SET) < 0 || ftruncate(to, start) < 0 ? -errno : 0;
}

static int by_offset(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

/* The store makes no deltas, so each object stands alone. `listing` is what git shows of the index,
 * in lines of "OFFSET NAME (CRC)". */
static int write_whole_objects(int pack, const char *listing, int draft)
{
    cleanup_strv struct strv lines = { 0 };
    struct {
        char signature[4];
        uint32_t version, count;
    } header = { { 'P', 'A', 'C', 'K' }, htobe32(PACK_VERSION) };
    uint8_t sum[SUM_BYTES];

    strv_split(&lines, listing, "\n");
    if (lines.len)
        qsort(lines.items, lines.len, sizeof *lines.items, by_offset);

    int r = write_all(draft, &header, sizeof header);
    for (size_t i = 0; r >= 0 && i < lines.len; i++) {
        const char *line = lines.items[i];
        off_t end =
            i + 1 < lines.len ? strtoll(lines.items[i + 1], NULL, 10) : size_of(pack) - SUM_BYTES;

        r = copy_object(pack, strtoll(line, NULL, 10), end,
                        strtoul((strchr(line, '(') ?: line) + 1, NULL, 16), draft);
        header.count += r > 0;
    }
    if (r < 0)
        return r;
    header.count = htobe32(header.count);
    if (pwrite(draft, &header, sizeof header, 0) < 0 || !sum_up(draft, size_of(draft), sum))
        return -errno;
    return write_all(draft, sum, SUM_BYTES) ?: fsync(draft) < 0 ? -errno : 0;
}

static int drop_damaged_objects(int dir, const char *name, int pack, const char *listing)
{
    cleanup_fd int draft = open_beneath(dir, DRAFT, O_RDWR | O_CREAT | O_TRUNC, 0600);

    int r = draft < 0 ? draft : write_whole_objects(pack, listing, draft);
    if (r == 0 && renameat(dir, DRAFT, dir, name) < 0)
        r = -errno;
    unlinkat(dir, DRAFT, 0);
    return r;
}

/* With no index, nothing tells where the objects after the damage begin. git fails here in any
 * case, so the room is checked first. */
static int unpack_up_to_damage(const struct repository *repository, int dir, const char *name,
                               int pack)
{
    struct error ignored;
    struct statvfs disk;

    if (fstatvfs(dir, &disk) < 0 || disk.f_bavail * disk.f_frsize < 4 * (uint64_t)size_of(pack))
        return -ENOSPC;
    run_on_file(repository, GIT_ARGS("unpack-objects", "-r", "-q"), pack, NULL, &ignored);
    return unlinkat(dir, name, 0) < 0 ? -errno : 0;
}

int pack_rebuild(const struct repository *repository, const char *stem, struct error *err)
{
    cleanup_free char *pack_name = xasprintf("%s.pack", stem),
                      *index_name = xasprintf("%s.idx", stem), *path = path_join(PACKS, pack_name);
    cleanup_fd int dir = open_beneath(repository->dir, PACKS, O_PATH, 0),
                   pack = open_regular_beneath(dir, pack_name),
                   index = open_regular_beneath(dir, index_name);
    cleanup_buf struct buf listing = { 0 };
    uint64_t budget = UINT64_MAX;
    bool is_whole = pack >= 0 && has_its_sum(pack, &budget);
    int r = pack == -ENOENT ? 0 : MIN(pack, 0);

    if (pack >= 0 && !is_whole && has_its_sum(index, &budget)) {
        if ((r = run_on_file(repository, GIT_ARGS("show-index"), index, &listing, err)) < 0)
            return r;
        r = drop_damaged_objects(dir, pack_name, pack, buf_str(&listing));
        is_whole = true;
    }
    if (r == 0)
        unlinkat(dir, index_name, 0);
    if (r == 0 && is_whole)
        return git_run(repository, GIT_ARGS("index-pack", path), NULL, NULL, err);
    if (r == 0 && pack >= 0)
        r = unpack_up_to_damage(repository, dir, pack_name, pack);
    return r < 0 ? fail(err, r, "cannot repair %s/%s: %s", repository->path, path, strerror(-r))
                 : 0;
}
