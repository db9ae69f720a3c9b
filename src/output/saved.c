#include "output/saved.h"

#include "base/fd.h"

#include <inttypes.h>

/* The file starts with `ring_first`, for saved_refresh(). The slots follow, aligned to pages. */
#define HEADER_SIZE (4 * KIB)

void saved_init(struct saved *saved, struct output_store *store)
{
    *saved = (struct saved){ .store = store, .recent_start = PLACE_START, .fd = -1 };
}

void saved_done(struct saved *saved)
{
    if (saved->store && saved->fd >= 0)
        store_close_file(saved->store, saved->fd, (uint64_t)saved->slots * SAVED_BLOCK);
    buf_done(&saved->recent);
    buf_done(&saved->unfiled_head);
    free(saved->index);
}

/* The number of blocks that have left `recent`. Only a settled text has a short last one. */
static uint64_t spilled_blocks(const struct saved *saved)
{
    return (saved->recent_start.offset + SAVED_BLOCK - 1) / SAVED_BLOCK;
}

static bool has_gap(const struct saved *saved)
{
    return saved->ring_first > saved->head_blocks;
}

static bool is_lost(const struct saved *saved, uint64_t block)
{
    return block >= saved->head_blocks && block < saved->ring_first;
}

static uint32_t slot_of(const struct saved *saved, uint64_t block)
{
    if (block < saved->head_blocks || saved->ring_slots == 0)
        return block;
    return saved->head_blocks + (block - saved->head_blocks) % saved->ring_slots;
}

static off_t slot_offset(uint32_t slot)
{
    return (off_t)HEADER_SIZE + (off_t)slot * (off_t)SAVED_BLOCK;
}

static int write_at(int fd, const void *bytes, size_t len, off_t offset)
{
    ssize_t written = TEMP_FAILURE_RETRY(pwrite(fd, bytes, len, offset));

    return written < 0 ? -errno : (size_t)written < len ? -ENOSPC : 0;
}

static void add_slot(struct saved *saved)
{
    /* Doubles whenever the count is a power of two. */
    if ((saved->slots & (saved->slots - 1)) == 0)
        saved->index = xreallocarray(saved->index, MAX(2 * saved->slots, 1), sizeof *saved->index);
    saved->index[saved->slots++] = saved->recent_start;
    saved->ring_first = saved->head_blocks = saved->slots;
}

static int append_block(struct saved *saved, size_t len)
{
    if (saved->slots == SAVED_MAX_BYTES / SAVED_BLOCK)
        return -EFBIG;
    if (saved->store->disk + SAVED_BLOCK > STORE_MAX_DISK)
        return -EDQUOT;

    int fd = saved->fd >= 0 ? saved->fd : store_open_file(saved->store);
    if (fd < 0)
        return fd;

    int r = write_at(fd, saved->recent.data, len, slot_offset(saved->slots));
    if (r < 0) {
        if (saved->fd < 0)
            store_close_file(saved->store, fd, 0);
        return r == -EFBIG ? -ENOSPC : r;
    }
    saved->fd = fd;
    saved->store->disk += SAVED_BLOCK;
    add_slot(saved);
    return 0;
}

static int overwrite_oldest_block(struct saved *saved, size_t len)
{
    uint32_t slot = slot_of(saved, spilled_blocks(saved));

    if (saved->ring_slots == 0)
        return -ENOSPC;
    saved->ring_first++;
    saved->index[slot] = saved->recent_start;
    return write_at(saved->fd, &saved->ring_first, sizeof saved->ring_first, 0)
               ?: write_at(saved->fd, saved->recent.data, len, slot_offset(slot));
}

static void drop_recent(struct saved *saved, size_t len)
{
    saved->recent_start = place_after(saved->recent_start, saved->recent.data, len);
    buf_drop_front(&saved->recent, len);
}

static void stop_growing(struct saved *saved, int cause)
{
    saved->stopped = cause;
    saved->ring_slots = saved->slots / 2;
    saved->ring_first = saved->head_blocks = saved->slots - saved->ring_slots;
}

void saved_spill(struct saved *saved)
{
    int r = saved->stopped ? 0 : append_block(saved, SAVED_BLOCK);

    if (r < 0)
        stop_growing(saved, -r);
    if (saved->slots == 0) {
        buf_add(&saved->unfiled_head, saved->recent.data, SAVED_BLOCK);
        add_slot(saved);
    } else if (saved->stopped && overwrite_oldest_block(saved, SAVED_BLOCK) < 0) {
        saved->ring_slots = 0;
        saved->ring_first = spilled_blocks(saved) + 1;
    }
    drop_recent(saved, SAVED_BLOCK);
}

void saved_settle(struct saved *saved)
{
    /* A ring this small would lose too much of the tail by taking in the rest. */
    bool keep_recent = saved->fd < 0 || (saved->stopped && saved->ring_slots < 16);

    while (!keep_recent && saved->recent.len > 0) {
        size_t len = MIN(saved->recent.len, SAVED_BLOCK);

        if ((saved->stopped ? overwrite_oldest_block(saved, len) : append_block(saved, len)) < 0)
            break;
        drop_recent(saved, len);
    }

    /* A copy, since shrinking in place would pin the middle of a large free area. */
    struct buf snug = { 0 };
    buf_add(&snug, saved->recent.data, saved->recent.len);
    buf_done(&saved->recent);
    saved->recent = snug;
}

size_t saved_memory(const struct saved *saved)
{
    return saved->recent.capacity + saved->unfiled_head.capacity +
           saved->slots * sizeof *saved->index;
}

/* Appends up to `max` bytes, stopping at the gap or the end. */
static void read_bytes(const struct saved *saved, uint64_t offset, size_t max, struct buf *out)
{
    uint64_t filed = saved->recent_start.offset;

    while (max > 0 && offset < filed) {
        uint64_t block = offset / SAVED_BLOCK;
        size_t within = offset % SAVED_BLOCK;
        size_t len = MIN(max, MIN(SAVED_BLOCK - within, filed - offset));

        if (is_lost(saved, block))
            return;
        char *to = buf_reserve(out, len);
        if (saved->fd < 0)
            memcpy(to, saved->unfiled_head.data + within, len);
        else if (pread(saved->fd, to, len, slot_offset(slot_of(saved, block)) + (off_t)within) !=
                 (ssize_t)len)
            return;
        buf_set_len(out, out->len + len);
        offset += len;
        max -= len;
    }
    if (max > 0 && offset < saved_len(saved))
        buf_add(out, saved->recent.data + (offset - filed), MIN(max, saved_len(saved) - offset));
}

void saved_read(const struct saved *saved, uint64_t offset, size_t max, struct buf *out)
{
    size_t before = out->len;

    read_bytes(saved, offset, max, out);
    buf_set_len(out, before + whole_characters(buf_str(out) + before, out->len - before));
}

/* `recent` counts as the last block here. */
static struct place block_start(const struct saved *saved, uint64_t block)
{
    return block < spilled_blocks(saved) ? saved->index[slot_of(saved, block)]
                                         : saved->recent_start;
}

struct place saved_end(const struct saved *saved)
{
    return place_after(saved->recent_start, buf_str(&saved->recent), saved->recent.len);
}

struct place saved_place_at(const struct saved *saved, uint64_t offset)
{
    cleanup_buf struct buf text = { 0 };
    struct place start = block_start(saved, offset / SAVED_BLOCK);
    size_t len = offset - start.offset;

    read_bytes(saved, start.offset, len + UTF8_MAX_BYTES, &text);
    len = MIN(len, text.len);
    while (len < text.len && utf8_continues(text.data[len]))
        len++;
    return place_after(start, buf_str(&text), len);
}

struct place saved_resume(const struct saved *saved)
{
    return has_gap(saved) ? saved_place_at(saved, block_start(saved, saved->ring_first).offset)
                          : PLACE_START;
}

/* The last block still kept that does not start after `target`. */
static uint64_t find_block(const struct saved *saved, struct place target)
{
    uint64_t low = 0, high = spilled_blocks(saved);

    if (has_gap(saved) && place_is_before(target, block_start(saved, saved->ring_first)))
        high = saved->head_blocks - 1;
    else if (has_gap(saved))
        low = saved->ring_first;
    while (low < high) {
        uint64_t middle = high - (high - low) / 2;

        if (place_is_before(target, block_start(saved, middle)))
            high = middle - 1;
        else
            low = middle;
    }
    return low;
}

struct place saved_seek(const struct saved *saved, uint64_t line, uint64_t column)
{
    struct place target = { .line = line, .column = column };
    cleanup_buf struct buf text = { 0 };

    if (!place_is_before(PLACE_START, target))
        return PLACE_START;

    uint64_t block = find_block(saved, target);
    struct place start = block_start(saved, block);
    saved_read(saved, start.offset,
               block < spilled_blocks(saved) ? SAVED_BLOCK + UTF8_MAX_BYTES : SIZE_MAX, &text);

    size_t len = place_find(start, buf_str(&text), text.len, target);
    if (len == text.len && is_lost(saved, block + 1))
        return saved_resume(saved);
    return place_after(start, buf_str(&text), len);
}

char *saved_describe_gap(const struct saved *saved)
{
    cleanup_buf struct buf text = { 0 }, sentence = { 0 };

    if (!has_gap(saved))
        return NULL;

    struct place start = block_start(saved, saved->head_blocks - 1);
    saved_read(saved, start.offset, SAVED_BLOCK, &text);
    struct place from = place_after(start, buf_str(&text), text.len), to = saved_resume(saved);
    buf_printf(&sentence,
               "The text from line %" PRIu64 " column %" PRIu64 " up to line %" PRIu64
               " column %" PRIu64 " was not saved: ",
               from.line, from.column + 1, to.line, to.column + 1);

    if (saved->stopped == EFBIG)
        buf_printf(&sentence, "a stream keeps only its first and last %s",
                   size_text(SAVED_MAX_BYTES / 2).text);
    else if (saved->stopped == EDQUOT)
        buf_add_str(&sentence, "the space for saved output was used up");
    else
        buf_printf(&sentence, "writing to the state directory failed (%s)",
                   strerror(saved->stopped));
    buf_add_str(&sentence, ". To keep it all, redirect the output to a file.");
    return buf_take(&sentence);
}

void saved_export(const struct saved *saved, struct buf *out)
{
    buf_add(out, saved, sizeof *saved);
    buf_add(out, saved->index, saved->slots * sizeof *saved->index);
    buf_add(out, saved->unfiled_head.data, saved->unfiled_head.len);
    buf_add(out, saved->recent.data, saved->recent.len);
}

int saved_import(struct saved *saved, const char *bytes, size_t len, int fd)
{
    struct saved sent;

    if (len < sizeof sent)
        return -EINVAL;
    memcpy(&sent, bytes, sizeof sent);
    size_t index_size = sent.slots * sizeof *sent.index;
    if (len != sizeof sent + index_size + sent.unfiled_head.len + sent.recent.len)
        return -EINVAL;

    const char *index = bytes + sizeof sent, *head = index + index_size;
    *saved = sent;
    saved->store = NULL;
    saved->fd = sent.fd < 0 ? -1 : fd;
    saved->index = memcpy(xmalloc(index_size), index, index_size);
    saved->unfiled_head = saved->recent = (struct buf){ 0 };
    buf_add(&saved->unfiled_head, head, sent.unfiled_head.len);
    buf_add(&saved->recent, head + sent.unfiled_head.len, sent.recent.len);
    return 0;
}

void saved_refresh(struct saved *saved)
{
    uint64_t ring_first = 0;

    if (saved->fd < 0 || pread(saved->fd, &ring_first, sizeof ring_first, 0) <= 0 || !ring_first)
        return;
    /* A ring that began after the export starts no earlier than this supposes. */
    if (!saved->stopped)
        stop_growing(saved, EFBIG);
    saved->ring_first = MAX(saved->ring_first, MIN(ring_first, spilled_blocks(saved)));
}
