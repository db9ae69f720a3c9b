/* The formats are those of gitformat-pack(5). */
#include "history/raw_pack.h"

#include "base/beneath.h"
#include "base/clock.h"
#include "base/thread.h"

#include <endian.h>
#include <sched.h>
#include <sha1.h>
#include <zlib.h>

#define FULL_BYTES (32 * MIB) /* so every offset fits in 31 bits */
#define KEPT_BYTES (8 * MIB)
#define BLOCK_BYTES 0xffff /* the most that one stored block of deflate's holds */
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
    SHA1_CTX sum;
    uint64_t bytes, written;
    size_t count;
    struct raw_file files[RAW_PACK_MAX_FILES];
};

#define FILES_FOREACH(file, pack)                                                                  \
    for (struct raw_file *file = (pack)->files; file < (pack)->files + (pack)->count; file++)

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

static int read_block(const struct raw_pack *pack, const struct raw_file *file, uint64_t at,
                      uint8_t *block)
{
    ssize_t len = (ssize_t)MIN(file->size - at, BLOCK_BYTES);

    return !pack->is_abandoned && pread(file->fd, block, len, (off_t)at) == len ? (int)len : -EIO;
}

static int hash_files(struct raw_pack *pack)
{
    uint8_t block[BLOCK_BYTES];

    FILES_FOREACH(file, pack) {
        SHA1_CTX hash;

        blob_begin(&hash, file->size);
        file->adler = adler32(0, NULL, 0);
        for (uint64_t at = 0; at < file->size; at += BLOCK_BYTES) {
            int len = read_block(pack, file, at, block);
            if (len < 0)
                return len;
            SHA1Update(&hash, block, len);
            file->adler = adler32(file->adler, block, len);
        }
        SHA1Final(file->oid.bytes, &hash);
    }
    return 0;
}

int raw_pack_hash(struct raw_pack *pack)
{
    return take_step(pack, hash_files);
}

static int put(struct raw_pack *pack, uint32_t *crc, const void *bytes, size_t len)
{
    SHA1Update(&pack->sum, bytes, len);
    *crc = crc32(*crc, bytes, len);
    pack->written += len;
    return write_all(pack->fd, bytes, len);
}

/* Its type and size, and then a zlib stream of stored blocks. */
static int put_file(struct raw_pack *pack, struct raw_file *file)
{
    uint8_t head[16] = { BLOB_TYPE << 4 | (file->size & 15) }, *last = head;
    uint8_t block[5 + BLOCK_BYTES];
    uint32_t adler = adler32(0, NULL, 0), tail = htobe32(file->adler);

    for (uint64_t rest = file->size >> 4; rest; rest >>= 7) {
        *last++ |= 0x80;
        *last = rest & 0x7f;
    }
    memcpy(last + 1, (uint8_t[]){ 0x78, 0x01 }, 2);
    file->offset = pack->written;

    int r = put(pack, &file->crc, head, last + 3 - head);
    for (uint64_t at = 0; r == 0 && at < file->size; at += BLOCK_BYTES) {
        int len = read_block(pack, file, at, block + 5);
        if (len < 0)
            return len;
        memcpy(block, (uint8_t[]){ at + len == file->size, len, len >> 8, ~len, ~len >> 8 }, 5);
        adler = adler32(adler, block + 5, len);
        r = put(pack, &file->crc, block, 5 + len);
    }
    return r ?: adler != file->adler ? -ESTALE : put(pack, &file->crc, &tail, sizeof tail);
}

static int put_files(struct raw_pack *pack)
{
    uint32_t head[] = { htobe32(0x5041434b), htobe32(2), htobe32(pack->count) }, unused = 0;

    SHA1Init(&pack->sum);

    int r = put(pack, &unused, head, sizeof head);
    FILES_FOREACH(file, pack)
        r = r ?: put_file(pack, file);
    return r;
}

static void add_number(struct buf *out, uint32_t number)
{
    buf_add(out, &(uint32_t){ htobe32(number) }, sizeof number);
}

static void make_index(struct raw_pack *pack, const struct oid *sum, struct buf *out)
{
    SHA1_CTX hash;
    struct oid own_sum;

    add_number(out, 0xff744f63);
    add_number(out, 2);
    for (size_t byte = 0, count = 0; byte <= UINT8_MAX; byte++) {
        while (count < pack->count && pack->files[count].oid.bytes[0] == byte)
            count++;
        add_number(out, count);
    }
    FILES_FOREACH(file, pack)
        buf_add(out, &file->oid, sizeof file->oid);
    FILES_FOREACH(file, pack)
        add_number(out, file->crc);
    FILES_FOREACH(file, pack)
        add_number(out, file->offset);
    buf_add(out, sum, sizeof *sum);
    SHA1Init(&hash);
    SHA1Update(&hash, (const uint8_t *)out->data, out->len);
    SHA1Final(own_sum.bytes, &hash);
    buf_add(out, &own_sum, sizeof own_sum);
}

static int open_draft(struct raw_pack *pack)
{
    close_fd(&pack->fd);
    pack->fd = open_beneath(pack->dir, pack->draft, O_WRONLY | O_CREAT | O_EXCL, 0400);
    return MIN(pack->fd, 0);
}

static int finish_draft(struct raw_pack *pack, const void *bytes, size_t len, const struct oid *sum,
                        const char *suffix)
{
    cleanup_free char *name = xasprintf(RAW_PACK_PREFIX "%s.%s", oid_text(sum).text, suffix);

    int r = write_all(pack->fd, bytes, len);
    if (r == 0 && (fsync(pack->fd) < 0 || renameat(pack->dir, pack->draft, pack->dir, name) < 0))
        r = -errno;
    return r;
}

static int by_name(const void *a, const void *b)
{
    return oid_compare(&((const struct raw_file *)a)->oid, &((const struct raw_file *)b)->oid);
}

int raw_pack_write(struct raw_pack *pack)
{
    cleanup_buf struct buf index = { 0 };
    struct oid sum;
    size_t kept = 0;

    qsort(pack->files, pack->count, sizeof *pack->files, by_name);
    FILES_FOREACH(file, pack) {
        if (kept > 0 && by_name(file, &pack->files[kept - 1]) == 0)
            close_fd(&file->fd);
        if (file->fd >= 0)
            pack->files[kept++] = *file;
    }
    pack->count = kept;

    int r = kept ? open_draft(pack) ?: take_step(pack, put_files) : 0;
    if (r < 0 || !kept)
        return r;
    SHA1Final(sum.bytes, &pack->sum);
    make_index(pack, &sum, &index);
    r = finish_draft(pack, &sum, sizeof sum, &sum, "pack")
            ?: open_draft(pack) ?: finish_draft(pack, index.data, index.len, &sum, "idx");
    if (r < 0 || pack->written < KEPT_BYTES)
        return r;
    return open_draft(pack) ?: finish_draft(pack, "", 0, &sum, "keep");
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
