/* Any bytes, split anywhere, give the same valid text, and every reading keeps to its budget. The
 * first four bytes choose the split, the budget, a line and how often the rest is repeated. */
#include "output/output.h"

#include "base/utf8.h"

#include <assert.h>

static void check_text(const struct buf *text, size_t budget)
{
    assert(utf8_count(text->data, text->len) <= budget);
    for (size_t at = 0; at < text->len;) {
        int len = utf8_char_len(text->data + at, text->len - at);

        assert(len > 0 && !strchr("\33\r\b", text->data[at]));
        at += len;
    }
}

static void check_excerpt(const struct excerpt *excerpt, size_t budget)
{
    uint64_t last = 0;

    check_text(&excerpt->text, budget);
    assert(excerpt->truncated == (excerpt->omitted_count > 0));
    assert(excerpt->omitted_count <= EXCERPT_MAX_RANGES);
    for (size_t i = 0; i < excerpt->omitted_count; i++) {
        assert(last < excerpt->omitted[i].first);
        last = excerpt->omitted[i].last;
        assert(excerpt->omitted[i].first <= last && last <= excerpt->total_lines);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    if (len < 4)
        return 0;

    size_t piece = 1 + data[0], budget = (size_t)data[1] * data[1] / 4;
    int line = data[2] - 128, repeats = data[3] < 255 ? 1 : 40;
    /* No directory can be made there, so a large text has a gap. */
    struct output_store *store = output_store_new("/dev/null/output");
    struct output *whole = output_new(store), *split = output_new(store);
    uint64_t since = 0;

    for (int i = 0; i < repeats; i++) {
        output_write(whole, data + 4, len - 4);
        for (size_t at = 4; at < len; at += piece) {
            output_write(split, data + at, MIN(piece, len - at));
            if (i == repeats / 2 && at <= len / 2 && len / 2 < at + piece)
                since = output_position(split);
        }
    }

    cleanup(excerpt_done) struct excerpt newer, of_whole, of_split;
    output_excerpt(split, since, budget, NULL, &newer);
    check_excerpt(&newer, budget);

    output_finish(whole);
    output_finish(split);
    output_excerpt(whole, 0, budget, "read_output run=r", &of_whole);
    output_excerpt(split, 0, budget, "read_output run=r", &of_split);
    check_excerpt(&of_whole, budget);
    assert(repeats > 1 || len > 16 * KIB ||
           streq(output_lost_data(whole) ?: "", output_lost_data(split) ?: ""));
    assert(of_whole.total_lines == of_split.total_lines);
    /* Where a gap ends depends on when blocks left memory. */
    assert(repeats > 1 || len > 16 * KIB ||
           streq(buf_str(&of_whole.text), buf_str(&of_split.text)));

    cleanup(page_done) struct page page;
    output_read_from(split, line, piece / 16, piece % 4, budget, &page);
    check_text(&page.text, MAX(budget, 1));

    cleanup_buf struct buf latest = { 0 };
    output_latest_line(split, budget, &latest);
    check_text(&latest, budget);

    output_free(whole);
    output_free(split);
    output_store_free(store);
    return 0;
}
