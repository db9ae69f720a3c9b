#include "base/utf8.h"
#include "fixture.h"

#include <inttypes.h>

TestSuite(excerpt, .timeout = 120, .fini = fixture_done);

Test(excerpt, what_fits_is_shown_whole)
{
    struct output *output = test_output();
    cleanup(excerpt_done) struct excerpt excerpt;

    cr_expect_str_eq(excerpt_text(output, 0, 0), "");
    put(output, "\33[1mé\n\nz");
    output_excerpt(output, 0, 4, HOW, &excerpt);
    cr_expect_str_eq(excerpt.text.data, "é\n\nz");
    cr_expect(!excerpt.truncated && excerpt.omitted_count == 0);
    cr_expect_eq(excerpt.total_bytes, 9);
    cr_expect_eq(excerpt.total_lines, 3);
    cr_expect_eq(output_count(output, 0, 100), 4);
    cr_expect_eq(output_count(output, 0, 3), 3);
}

Test(excerpt, the_marker_names_the_lines_and_the_call)
{
    struct output *output = test_output();
    cleanup(excerpt_done) struct excerpt excerpt;

    put_numbers(output, 1, 50000);
    output_excerpt(output, 0, 2000, HOW, &excerpt);
    cr_assert(excerpt.truncated && excerpt.omitted_count == 1);

    int first = (int)excerpt.omitted[0].first, last = (int)excerpt.omitted[0].last;
    expect_contains(excerpt.text.data,
                    fmt("\n%d\n[... lines %d-%d omitted; " HOW " line=%d ...]\n%d\n", first - 1,
                        first, last, first, last + 1));
    cr_expect(after_prefix(excerpt.text.data, "1\n2\n") && ends_with(excerpt.text.data, "50000\n"));
    cr_expect_gt(excerpt.text.len, 1950, "without errors, head and tail get the whole budget");
}

Test(excerpt, a_huge_line_is_cut_inside_and_its_characters_are_counted)
{
    struct output *output = test_output();
    size_t total = 15000000; /* 45 MB, so that its middle is not saved */

    put(output, "first\n");
    put_repeated(output, "€", total);
    put(output, "\nlast\n");
    output_finish(output);

    const char *text = excerpt_text(output, 0, 3000);
    size_t head = strspn(text + strlen("first\n"), "€") / 3;
    size_t tail = strspn(strstr(text, "...]\n") + strlen("...]\n"), "€") / 3;
    cr_expect(head > 1000 && tail > 1000 && ends_with(text, "€\nlast\n"));
    expect_contains(text,
                    fmt("€\n[... %zu characters of line 2 omitted; " HOW " line=2 column=%zu ...]",
                        total - head - tail, head + 1));
}

Test(excerpt, markers_shrink_with_the_budget)
{
    struct output *output = test_output();

    put_numbers(output, 1, 999);
    expect_contains(excerpt_text(output, 0, 120), HOW);
    expect_contains(excerpt_text(output, 0, 60), " omitted ...]\n");
    cr_expect_str_eq(excerpt_text(output, 0, 13), "1\n2\n…998\n999\n");
    cr_expect_str_eq(excerpt_text(output, 0, 1), "…");
    cr_expect_str_eq(excerpt_text(output, 0, 0), "");
}

Test(excerpt, a_text_that_is_no_stream_is_cleaned_and_fitted)
{
    cleanup_buf struct buf small = { 0 }, large = { 0 };
    const char *text = fmt("[%0*d]", 300000, 0);

    output_fit_text("a\0\33[mb\342", 7, 100, &small);
    cr_expect_str_eq(small.data, "a␀b�");
    output_fit_text(text, strlen(text), 200, &large);
    cr_expect(large.len <= 200 && after_prefix(large.data, "[00") && ends_with(large.data, "00]"));
    expect_contains(large.data, " characters of line 1 omitted ...]");
}

/* Every line starts with its own number, so that none can pass for another. */
static void make_text(uint64_t *seed, struct buf *text)
{
    static const char *const parts[] = { "word ", "é€😀", "error: bad ", "  ", "FAILED x" };
    unsigned lines = 1 + seeded_random(seed, 1U << (1 + seeded_random(seed, 13)));
    unsigned error_odds = 2U << seeded_random(seed, 8);

    for (unsigned line = 1; line <= lines; line++) {
        unsigned count = seeded_random(seed, seeded_random(seed, 100) == 0 ? 2000 : 6);

        buf_printf(text, "%u ", line);
        while (count-- > 0)
            buf_add_str(text, parts[seeded_random(seed, seeded_random(seed, error_odds) ? 2 : 5)]);
        if (seeded_random(seed, 2))
            buf_add_char(text, (char)('a' + seeded_random(seed, 26)));
        if (line < lines || seeded_random(seed, 2))
            buf_add_char(text, '\n');
    }
}

/* The lines outside the ranges appear whole and in order, and no line within them does. */
static void check_accounting(const char *text, const struct excerpt *excerpt, const char *context)
{
    const struct line_range *range = excerpt->omitted, *end = range + excerpt->omitted_count;
    const char *shown = buf_str(&excerpt->text);
    bool has_markers = strstr(shown, " omitted") != NULL;
    uint64_t number = 1;

    for (const struct line_range *r = range; r < end; r++)
        cr_assert(r->first <= r->last && (r == range || r->first > r[-1].last + 1), "%s", context);
    for (size_t len; *text; text += len, number++) {
        len = strcspn(text, "\n");
        len += text[len] == '\n';
        if (range < end && number > range->last)
            range++;

        bool omitted = range < end && number >= range->first;
        if (omitted && number > range->first && number < range->last)
            continue;
        const char *at = memmem(shown, strlen(shown), text, len);
        if (!omitted) {
            cr_assert(at, "line %" PRIu64 " is missing: %s", number, context);
            shown = at + len;
        } else if (has_markers) {
            cr_assert(at != shown, "line %" PRIu64 " is shown: %s", number, context);
        }
    }
    cr_assert_eq(excerpt->total_lines, number - 1, "%s", context);
    cr_assert(!excerpt->omitted_count || end[-1].last < number, "%s", context);
}

static void check_random_excerpts(void)
{
    for (uint64_t round = 0; round < 120; round++) {
        struct output *output = test_output();
        cleanup_buf struct buf text = { 0 };
        uint64_t seed = round;

        make_text(&seed, &text);
        put(output, text.data);
        if (round % 2)
            output_finish(output);
        for (unsigned bits = 0; bits < 20; bits += 1 + seeded_random(&seed, 3)) {
            size_t budget = seeded_random(&seed, 1U << bits);
            const char *context = fmt("round %d, budget %zu", (int)round, budget);
            cleanup(excerpt_done) struct excerpt excerpt;

            output_excerpt(output, 0, budget, round % 3 ? HOW : NULL, &excerpt);
            cr_assert_leq(utf8_count(excerpt.text.data, excerpt.text.len), budget, "%s", context);
            cr_assert(is_valid_utf8(excerpt.text.data, excerpt.text.len), "%s", context);
            cr_assert_leq(excerpt.omitted_count, EXCERPT_MAX_RANGES, "%s", context);
            cr_assert_eq(excerpt.truncated, excerpt.omitted_count > 0, "%s", context);
            cr_assert_eq(excerpt.truncated, !streq(buf_str(&excerpt.text), buf_str(&text)), "%s",
                         context);
            check_accounting(buf_str(&text), &excerpt, context);
        }
    }
}

Test(excerpt, keeps_to_any_budget_and_accounts_for_every_line)
{
    check_random_excerpts();
}

Test(excerpt, does_the_same_without_a_directory)
{
    break_the_directory();
    check_random_excerpts();
}

Test(excerpt, does_the_same_on_a_full_disk)
{
    limit_files_to(150 * KIB);
    check_random_excerpts();
}
