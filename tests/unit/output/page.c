#include "base/utf8.h"
#include "fixture.h"

TestSuite(page, .timeout = 120, .fini = fixture_done);

#define cleanup_page cleanup(page_done)

Test(page, lines_are_counted_from_either_end)
{
    static const struct {
        int64_t line;
        uint64_t count;
        size_t budget;
        const char *text;
        uint64_t next_line;
    } cases[] = {
        { 123456, 2, 100, "123456\n123457\n", 123458 },
        { 0, 1, 100, "1\n", 2 },
        { 9, 0, 7, "9\n10\n", 11 },
        { -2, 0, 100, "200000\nend", 0 },
        { -2, 1, 100, "200000\n", 200001 },
        { 200001, UINT64_MAX, 100, "end", 0 },
        { INT64_MIN, 1, 100, "1\n", 2 },
    };
    struct output *output = test_output();

    put_numbers(output, 1, 200000);
    put(output, "end");
    ARRAY_FOREACH(c, cases) {
        cleanup_page struct page page;

        output_read_from(output, c->line, 1, c->count, c->budget, &page);
        cr_expect_str_eq(buf_str(&page.text), c->text, "case %td", c - cases);
        cr_expect_eq(page.next_line, c->next_line, "case %td", c - cases);
        cr_expect_null(page.notice, "case %td", c - cases);
    }
}

Test(page, a_line_past_the_end_is_explained)
{
    struct output *output = test_output();
    cleanup_page struct page page;

    put(output, "a\nb\n");
    output_read_from(output, 3, 1, 0, 100, &page);
    cr_expect(page.text.len == 0 && page.next_line == 0);
    cr_expect_str_eq(page.notice, "There is no line 3: the stream has 2.");
}

Test(page, a_long_line_is_read_by_column)
{
    struct output *output = test_output();
    cleanup_page struct page first, rest;

    put(output, "éabcdefg\nnext\n");
    output_read_from(output, 1, 1, 0, 5, &first);
    cr_expect_str_eq(first.text.data, "éabcd");
    cr_expect(first.next_line == 2 && first.rest_column == 6);
    expect_contains(first.notice, "line=1 column=6");

    output_read_from(output, 1, 6, 0, 5, &rest);
    cr_expect_str_eq(rest.text.data, "efg\n");
    cr_expect(rest.next_line == 2 && rest.rest_column == 0);
}

/* Follows the pages to the end. Returns how many said that text was not saved. */
static unsigned read_through(const struct output *output, uint64_t *seed, struct buf *seen)
{
    unsigned gaps = 0;

    for (uint64_t line = 1, column = 1; line > 0;) {
        size_t budget = seeded_random(seed, 1U << seeded_random(seed, 17));
        cleanup_page struct page page;

        output_read_from(output, (int64_t)line, column, seeded_random(seed, 500), budget, &page);
        cr_assert_leq(utf8_count(page.text.data, page.text.len), MAX(budget, 1));
        cr_assert(is_valid_utf8(page.text.data, page.text.len));
        cr_assert(page.rest_column > column || page.next_line > line || page.next_line == 0);
        buf_add(seen, page.text.data, page.text.len);
        gaps += page.notice && strstr(page.notice, "not saved");
        line = page.rest_column ? line : page.next_line;
        column = page.rest_column;
    }
    return gaps;
}

static struct output *random_output(uint64_t *seed, struct buf *text)
{
    struct output *output = test_output();
    unsigned line_odds = 2U << seeded_random(seed, 17);

    while (text->len < 500000)
        buf_add_str(text, !seeded_random(seed, line_odds) ? "\n"
                          : seeded_random(seed, 3)        ? "😀"
                                                          : "x");
    put(output, text->data);
    if (seeded_random(seed, 2))
        output_finish(output);
    return output;
}

Test(page, pages_reproduce_the_text)
{
    for (uint64_t round = 0; round < 16; round++) {
        cleanup_buf struct buf text = { 0 }, seen = { 0 };
        uint64_t seed = round;

        cr_assert_eq(read_through(random_output(&seed, &text), &seed, &seen), 0);
        cr_assert(streq(buf_str(&seen), buf_str(&text)), "round %d", (int)round);
    }
}

Test(page, pages_reproduce_a_head_and_a_tail_when_the_disk_fills)
{
    limit_files_to(200 * KIB);
    for (uint64_t round = 0; round < 16; round++) {
        cleanup_buf struct buf text = { 0 }, seen = { 0 };
        uint64_t seed = round;
        size_t head = 0;

        cr_assert_gt(read_through(random_output(&seed, &text), &seed, &seen), 0);
        while (seen.data[head] == text.data[head])
            head++;
        cr_assert(head > 90 * KIB && seen.len > 200 * KIB, "round %d", (int)round);
        cr_assert(ends_with(text.data, seen.data + head), "round %d", (int)round);
    }
}
