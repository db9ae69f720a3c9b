/* The formats are those of gitformat-pack(5). */
#include "history/raw_pack.h"

#include "base/beneath.h"
#include "base/clock.h"
#include "base/thread.h"

#include <endian.h>
#include <sched.h>
#include <sha1.h>
#include <zlib.h>

#define FULL_BYTES (32 * MIB) /* so every object begins within 31 bits */
#define KEPT_BYTES (8 * MIB)
#define BLOCK_BYTES 0xffff /* the most that one stored block of deflate's holds */
#define HEAD_BYTES 12
#define BLOB_TYPE 3

#define LOOK_US 5000
#define PATIENCE_MS 250
#define SLOWEST_BYTES_PER_MS 100000

/* A thread that is starved cannot be waited for, nor can a user raise its priority again. So it is
 * left behind, with a reference of its own. */
struct raw_pack {
    atomic_int references;
    atomic_bool is_done, is_abandoned;
    const atomic_bool *yields;
    int (*step)(struct raw_pack *pack);
    int result;

    int dir, fd;
    char draft[24];
    struct oid sum;
    uint64_t bytes;
    size_t count, wanted;
    struct raw_file files[RAW_PACK_MAX_FILES];
};

#define FILES_FOREACH(file, pack)                                                                  \
    for (struct raw_file * (file) = (pack)->files; (file) < (pack)->files + (pack)->count; (file)++)

struct raw_pack *raw_pack_new(int repository, const atomic_bool *yields)
{
    struct raw_pack *pack = xnew(struct raw_pack);

    *pack = (struct raw_pack){ 1, .yields = yields, .fd = -1, .draft = "tmp_" };
    pack->dir = open_beneath(repository, "objects/pack", O_PATH | O_DIRECTORY, 0);
    random_id(pack->draft + strlen(pack->draft), sizeof pack->draft - strlen(pack->draft));
    return pack;
}

static void unref(struct raw_pack *pack)
{
    if (--pack->references > 0)
        return;
    FILES_FOREACH(file, pack)
        close_fd(&file->fd);
    close_fd(&pack->fd);
    close_fd(&pack->dir);
    free(pack);
}

void raw_pack_free(struct raw_pack *pack)
{
    pack->is_abandoned = true;
    unlinkat(pack->dir, pack->draft, 0);
    unref(pack);
}

struct raw_file *raw_pack_add(struct raw_pack *pack, int fd, uint64_t size)
{
    pack->bytes += size;
    pack->files[pack->count] = (struct raw_file){ fd, size };
    return &pack->files[pack->count++];
}

bool raw_pack_is_full(const struct raw_pack *pack)
{
    return pack->count == RAW_PACK_MAX_FILES || pack->bytes >= FULL_BYTES;
}

static void *step_when_idle(void *data)
{
    struct raw_pack *pack = data;

    sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){ 0 });
    pack->result = pack->step(pack);
    pack->is_done = true;
    unref(pack);
    return NULL;
}

static int take_step(struct raw_pack *pack, int (*step)(struct raw_pack *pack))
{
    double deadline = now_ms() + PATIENCE_MS + (double)pack->bytes / SLOWEST_BYTES_PER_MS;

    pack->step = step;
    pack->is_done = false;
    pack->references++;
    if (!pack->yields || thread_start(step_when_idle, pack) < 0) {
        pack->references--;
        return step(pack);
    }
    while (!pack->is_done) {
        if (*pack->yields || now_ms() > deadline)
            return *pack->yields ? -ECANCELED : -ETIMEDOUT;
        usleep(LOOK_US);
    }
    return pack->result;
}

static int put(struct raw_pack *pack, struct raw_file *file, const void *bytes, size_t len)
{
    file->crc = crc32(file->crc, bytes, len);
    file->stored_size += len;
    return write_all(pack->fd, bytes, len);
}

/* Its type and size, and then a zlib stream of stored blocks. It is named by the very bytes that
 * are stored, whatever is done to it meanwhile. */
static int put_file(struct raw_pack *pack, struct raw_file *file)
{
    uint8_t head[16] = { BLOB_TYPE << 4 | (file->size & 15) }, *last = head;
    uint8_t block[5 + BLOCK_BYTES], *bytes = block + 5;
    uint32_t adler = adler32(0, NULL, 0);
    SHA1_CTX hash;

    for (uint64_t rest = file->size >> 4; rest; rest >>= 7) {
        *last++ |= 0x80;
        *last = rest & 0x7f;
    }
    memcpy(last + 1, (uint8_t[]){ 0x78, 0x01 }, 2);
    blob_begin(&hash, file->size);

    int r = put(pack, file, head, last + 3 - head);
    for (uint64_t at = 0; r == 0 && at < file->size; at += BLOCK_BYTES) {
        ssize_t len = (ssize_t)MIN(file->size - at, BLOCK_BYTES);

        if (pack->is_abandoned || pread(file->fd, bytes, len, (off_t)at) != len)
            return -EIO;
        memcpy(block, (uint8_t[]){ at + len == file->size, len, len >> 8, ~len, ~len >> 8 }, 5);
        SHA1Update(&hash, bytes, len);
        adler = adler32(adler, bytes, len);
        r = put(pack, file, block, 5 + len);
    }
    SHA1Final(file->oid.bytes, &hash);
    return r ?: put(pack, file, &(uint32_t){ htobe32(adler) }, sizeof adler);
}

static int put_files(struct raw_pack *pack)
{
    int r = lseek(pack->fd, HEAD_BYTES, SEEK_SET) < 0 ? -errno : 0;

    FILES_FOREACH(file, pack)
        r = r ?: put_file(pack, file);
    return r;
}

static int open_draft(struct raw_pack *pack)
{
    close_fd(&pack->fd);
    pack->fd = open_beneath(pack->dir, pack->draft, O_RDWR | O_CREAT | O_EXCL, 0400);
    return MIN(pack->fd, 0);
}

int raw_pack_read(struct raw_pack *pack)
{
    return pack->count ? open_draft(pack) ?: take_step(pack, put_files) : 0;
}

/* Closes the gaps that unwanted files leave, and sums up what remains. */
static int compact(struct raw_pack *pack)
{
    const uint32_t head[] = { htobe32(0x5041434b), htobe32(2), htobe32(pack->wanted) };
    uint8_t block[BLOCK_BYTES];
    off_t from = HEAD_BYTES, to = HEAD_BYTES;
    SHA1_CTX hash;

    SHA1Init(&hash);
    SHA1Update(&hash, (const uint8_t *)head, HEAD_BYTES);
    FILES_FOREACH(file, pack) {
        off_t end = from + (off_t)file->stored_size;

        file->offset = to;
        for (ssize_t len; file->is_wanted && from < end; from += len, to += len) {
            len = MIN(end - from, BLOCK_BYTES);
            if (pack->is_abandoned || pread(pack->fd, block, len, from) != len ||
                (to != from && pwrite(pack->fd, block, len, to) != len))
                return -EIO;
            SHA1Update(&hash, block, len);
        }
        from = end;
    }
    SHA1Final(pack->sum.bytes, &hash);
    pack->bytes = to;
    return pwrite(pack->fd, head, HEAD_BYTES, 0) != HEAD_BYTES || ftruncate(pack->fd, to) < 0 ||
                   lseek(pack->fd, to, SEEK_SET) < 0
               ? -EIO
               : 0;
}

static void add_number(struct buf *out, uint32_t number)
{
    buf_add(out, &(uint32_t){ htobe32(number) }, sizeof number);
}

static int by_name(const void *a, const void *b)
{
    const struct raw_file *first = a, *second = b;

    return second->is_wanted - first->is_wanted ?: oid_compare(&first->oid, &second->oid);
}

static void make_index(const struct raw_pack *pack, struct buf *out)
{
    struct raw_file files[RAW_PACK_MAX_FILES];
    SHA1_CTX hash;
    struct oid own_sum;

    memcpy(files, pack->files, sizeof files);
    qsort(files, pack->count, sizeof *files, by_name);
    add_number(out, 0xff744f63);
    add_number(out, 2);
    for (size_t byte = 0, count = 0; byte <= UINT8_MAX; byte++) {
        while (count < pack->wanted && files[count].oid.bytes[0] == byte)
            count++;
        add_number(out, count);
    }
    for (size_t i = 0; i < pack->wanted; i++)
        buf_add(out, &files[i].oid, sizeof files->oid);
    for (size_t i = 0; i < pack->wanted; i++)
        add_number(out, files[i].crc);
    for (size_t i = 0; i < pack->wanted; i++)
        add_number(out, files[i].offset);
    buf_add(out, &pack->sum, sizeof pack->sum);
    SHA1Init(&hash);
    SHA1Update(&hash, (const uint8_t *)out->data, out->len);
    SHA1Final(own_sum.bytes, &hash);
    buf_add(out, &own_sum, sizeof own_sum);
}

static int finish_draft(struct raw_pack *pack, const void *bytes, size_t len, const char *suffix)
{
    cleanup_free char *name = xasprintf(RAW_PACK_PREFIX "%s.%s", oid_text(&pack->sum).text, suffix);

    int r = write_all(pack->fd, bytes, len);
    if (r == 0 && (fsync(pack->fd) < 0 || renameat(pack->dir, pack->draft, pack->dir, name) < 0))
        r = -errno;
    return r;
}

int raw_pack_write(struct raw_pack *pack)
{
    cleanup_buf struct buf index = { 0 };

    FILES_FOREACH(file, pack) {
        for (const struct raw_file *other = pack->files; other < file; other++)
            file->is_wanted &= by_name(file, other) != 0;
        pack->wanted += file->is_wanted;
    }

    int r = pack->wanted ? take_step(pack, compact) : 0;
    if (r < 0 || !pack->wanted)
        return r;
    make_index(pack, &index);
    r = finish_draft(pack, &pack->sum, sizeof pack->sum, "pack")
            ?: open_draft(pack) ?: finish_draft(pack, index.data, index.len, "idx");
    if (r < 0 || pack->bytes < KEPT_BYTES)
        return r;
    return open_draft(pack) ?: finish_draft(pack, "", 0, "keep");
}

bool raw_pack_has_only(int dir, const char *keep,
                       bool (*is_wanted)(void *data, const struct oid *oid), void *data)
{
    const size_t start = (2 + 256) * sizeof(uint32_t),
                 each = sizeof(struct oid) + 2 * sizeof(uint32_t);
    cleanup_free char *name = xasprintf("%.*s.idx", (int)strcspn(keep, "."), keep);
    cleanup_buf struct buf index = { 0 };

    if (read_file_beneath(dir, name, MIB, &index) < 0 || index.len < start + 2 * sizeof(struct oid))
        return false;
    for (size_t i = 0; i < (index.len - start - 2 * sizeof(struct oid)) / each; i++)
        if (!is_wanted(data, (const struct oid *)(index.data + start) + i))
            return false;
    return true;
}
