#include "base/utf8.h"
#include "output/internal.h"

/* Cleaning can triple the bytes, so a large write is taken in slices. */
#define SLICE (8 * KIB)

/* Up to this much text is searched for errors when an excerpt is wanted. That costs small outputs
 * no memory, and errors before `since` cannot crowd out those after it. */
#define MAX_RESCAN (1 * MIB)

/* How far back output_latest_line() looks. */
#define LATEST_LINE_REACH (16 * KIB)

/* A position is the number of finished lines and, if it lies inside the next, the serial number of
 * a mark. A mark that was redrawn or is forgotten stands for the start of its line, so a position
 * can repeat part of a line but never skip any. */
#define SERIAL_BITS 16
#define MARKS_KEPT 16

struct marks {
    struct mark {
        uint64_t position; /* 0 if unused */
        struct place place;
    } kept[MARKS_KEPT];
    unsigned made;
};

_Static_assert(SAVED_BLOCK > CLEAN_MAX_REDRAWN, "a line that can be redrawn stays in memory");

struct output *output_new(struct output_store *store)
{
    struct output *output = xnew(struct output);

    saved_init(&output->saved, store);
    return output;
}

static void drop_findings(struct output *output)
{
    if (output->findings)
        findings_done(output->findings);
    free(take_ptr(output->findings));
}

void output_free(struct output *output)
{
    if (!output)
        return;
    output->saved.store->memory -= output->charged;
    cleaner_done(&output->cleaner);
    saved_done(&output->saved);
    drop_findings(output);
    free(output->marks);
    free(output);
}

/* `untouched` is what the cleaner returned. */
static void forget_redrawn_marks(struct output *output, size_t untouched)
{
    if (!output->marks)
        return;
    ARRAY_FOREACH(mark, output->marks->kept)
        if (mark->place.offset > output->saved.recent_start.offset + untouched)
            *mark = (struct mark){ 0 };
}

static void spill_block(struct output *output)
{
    struct saved *saved = &output->saved;

    if (!output->findings)
        output->findings = xnew(struct findings);
    findings_scan(output->findings, saved->recent.data, SAVED_BLOCK, saved->recent_start.line);
    saved_spill(saved);
}

void output_write(struct output *output, const void *bytes, size_t len)
{
    struct buf *recent = &output->saved.recent;

    if (output->finished)
        return;
    output->total_bytes += len;
    for (size_t at = 0; at < len; at += SLICE) {
        const char *slice = (const char *)bytes + at;

        forget_redrawn_marks(output,
                             cleaner_feed(&output->cleaner, slice, MIN(len - at, SLICE), recent));
        while (recent->len >= 2 * SAVED_BLOCK)
            spill_block(output);
    }
    if (!output->marks && recent->len > 0 && recent->data[recent->len - 1] != '\n')
        output->marks = xnew(struct marks);
}

static bool can_rescan(const struct saved *saved, struct place from)
{
    return saved_len(saved) - from.offset <= MAX_RESCAN &&
           from.offset >= saved_resume(saved).offset;
}

static void finish_findings(struct findings *findings, const struct saved *saved)
{
    findings_scan(findings, buf_str(&saved->recent), saved->recent.len, saved->recent_start.line);
    findings_finish(findings, saved_end(saved).line);
}

static size_t memory_of(const struct output *output)
{
    const struct findings *findings = output->findings;

    return sizeof *output + saved_memory(&output->saved) + output->cleaner.erased.len +
           (output->marks ? sizeof *output->marks : 0) +
           (findings
                ? sizeof *findings + findings->count * sizeof *findings->items + findings->bytes
                : 0);
}

void output_finish(struct output *output)
{
    struct saved *saved = &output->saved;

    if (output->finished)
        return;
    output->finished = true;
    forget_redrawn_marks(output, cleaner_finish(&output->cleaner, &saved->recent));
    if (output->marks && output->marks->made == 0)
        free(take_ptr(output->marks));

    if (output->findings)
        finish_findings(output->findings, saved);
    saved_settle(saved);
    if (can_rescan(saved, PLACE_START))
        drop_findings(output);

    output->charged = memory_of(output);
    saved->store->memory += output->charged;
}

static void rescan(struct findings *findings, const struct saved *saved, struct place from)
{
    cleanup_buf struct buf text = { 0 };

    do {
        buf_set_len(&text, 0);
        saved_read(saved, from.offset, SAVED_BLOCK, &text);
        findings_scan(findings, buf_str(&text), text.len, from.line);
        from = place_after(from, buf_str(&text), text.len);
    } while (text.len > 0);
    findings_finish(findings, from.line);
}

void output_findings(const struct output *output, struct place from, struct findings *ret)
{
    const struct saved *saved = &output->saved;

    *ret = (struct findings){ 0 };
    if (output->findings && !can_rescan(saved, from)) {
        findings_copy(ret, output->findings);
        if (!output->finished)
            finish_findings(ret, saved);
        return;
    }

    /* A finding starts with a whole line. */
    rescan(ret, saved, from.column > 0 ? saved_seek(saved, from.line + 1, 0) : from);
}

uint64_t output_position(const struct output *output)
{
    struct place end = saved_end(&output->saved);
    struct marks *marks = output->marks;

    if (end.column == 0 || output->finished)
        return place_last_line(end) << SERIAL_BITS;

    ARRAY_FOREACH(mark, marks->kept)
        if (mark->position && mark->place.offset == end.offset)
            return mark->position;

    uint64_t serial = marks->made % ((1U << SERIAL_BITS) - 1) + 1;
    struct mark *mark = &marks->kept[marks->made++ % MARKS_KEPT];
    *mark = (struct mark){ .position = (end.line - 1) << SERIAL_BITS | serial, .place = end };
    return mark->position;
}

struct place output_resolve(const struct output *output, uint64_t since)
{
    if (output->marks && since) {
        ARRAY_FOREACH(mark, output->marks->kept)
            if (mark->position == since)
                return mark->place;
    }

    struct place wanted = { .line = (since >> SERIAL_BITS) + 1 };
    struct place found = saved_seek(&output->saved, wanted.line, 0);
    if (!place_is_before(wanted, found))
        return found;
    wanted.offset = found.offset - UTF8_MAX_BYTES;
    return wanted;
}

uint64_t output_line_number(const struct output *output, int64_t line)
{
    if (line >= 0)
        return MAX(line, 1);

    uint64_t total = place_last_line(saved_end(&output->saved)), back = -(uint64_t)line;
    return back < total ? total - back + 1 : 1;
}

size_t output_count(const struct output *output, uint64_t since, size_t limit)
{
    uint64_t offset = output_resolve(output, since).offset, end = saved_len(&output->saved);
    cleanup_buf struct buf text = { 0 };
    size_t count = 0;

    if ((end - offset) / UTF8_MAX_BYTES >= limit)
        return limit;
    for (; offset < end && count < limit; offset += text.len) {
        buf_set_len(&text, 0);
        saved_read(&output->saved, offset, SAVED_BLOCK, &text);
        /* In the gap, bytes have to stand for characters. */
        if (text.len == 0)
            return MIN(count + (end - offset), limit);
        count += utf8_count(text.data, text.len);
    }
    return MIN(count, limit);
}

const char *output_lost_data(const struct output *output)
{
    return cleaner_lost_data(&output->cleaner, &output->saved.recent);
}

void output_latest_line(const struct output *output, size_t max_chars, struct buf *out)
{
    uint64_t len = saved_len(&output->saved);
    cleanup_buf struct buf text = { 0 };

    saved_read(&output->saved, len - MIN(len, LATEST_LINE_REACH), LATEST_LINE_REACH, &text);
    const char *start = buf_str(&text), *end = start + text.len;
    while (end > start && strchr(" \t\n", end[-1]))
        end--;

    const char *newline = memrchr(start, '\n', end - start);
    if (newline)
        start = newline + 1;
    while (start < end && utf8_continues(*start))
        start++;
    buf_add(out, start, utf8_prefix(start, end - start, max_chars));
}
