#include "output/search.h"

#include "base/fd.h"
#include "base/utf8.h"
#include "fixture.h"
#include "output/saved.h"

TestSuite(search, .timeout = 120, .fini = fixture_done);

/* A search starts this binary again. glibc gives constructors the arguments of main(). */
__attribute__((constructor)) static void become_the_search_process(int argc, char **argv)
{
    if (argc > 1 && streq(argv[1], "__search"))
        _exit(search_main(argc - 1, argv + 1));
}

struct answer {
    const char *text, *notice, *error;
    uint64_t next_line;
};

static void keep_answer(void *data, const struct page *page, const struct error *err)
{
    struct answer *answer = data;

    *answer = (struct answer){ "", "", page ? "" : fmt("%s", err->text) };
    if (page) {
        answer->text = fmt("%s", buf_str(&page->text));
        answer->notice = fmt("%s", page->notice ?: "");
        answer->next_line = page->next_line;
    }
}

static void run_dry(uv_loop_t *loop)
{
    uv_run(loop, UV_RUN_DEFAULT);
    cr_assert_eq(uv_loop_close(loop), 0);
}

static struct answer ask(const struct output *output, struct search_query query)
{
    struct answer answer = { 0 };
    struct search *search;
    struct error err;
    uv_loop_t loop;

    query.budget = query.budget ?: 20000;
    uv_loop_init(&loop);
    if (search_start(&loop, output, &query, keep_answer, &answer, &search, &err) < 0)
        keep_answer(&answer, NULL, &err);
    run_dry(&loop);
    cr_assert_leq(utf8_count(answer.text, strlen(answer.text)), query.budget);
    cr_assert(is_valid_utf8(answer.text, strlen(answer.text)));
    return answer;
}

#define ASK(output, ...) ask(output, (struct search_query){ __VA_ARGS__ })

Test(search, lines_come_numbered_as_grep_prints_them)
{
    struct output *output = test_output();

    put(output, "a\nhit 1\nb\nhit 2\nhit 3\nc\n\nd\ne\nhit é");
    cr_expect_str_eq(ASK(output, "hit [13]").text, "2:hit 1\n5:hit 3\n");
    cr_expect_str_eq(ASK(output, "hit", .context = 1).text,
                     "1-a\n2:hit 1\n3-b\n4:hit 2\n5:hit 3\n6-c\n--\n9-e\n10:hit é\n");
    cr_expect_str_eq(ASK(output, "^$").text, "7:\n");
    cr_expect_str_eq(ASK(output, "^hit .$", .line = -3).text, "10:hit é\n");
    cr_expect_str_eq(ASK(output, "[ab][[:space:]]+hit|[[:space:]]3").text, "5:hit 3\n");
    cr_expect_str_eq(ASK(output, "hit", .line = 99).notice, "No line matches.");
    expect_contains(ASK(output, "hit \\d").notice, "[0-9]");
    cr_expect_str_eq(ASK(test_output(), "").notice, "No line matches.");
}

Test(search, pages_of_matches_lose_and_repeat_none)
{
    struct output *output = test_output();
    cleanup_buf struct buf seen = { 0 }, expected = { 0 };

    put_numbers(output, 1, 200000);
    for (int number = 777; number <= 200000; number += 1000)
        buf_printf(&expected, "%d:%d\n", number, number);
    for (int64_t line = 1, round = 0; line > 0; round++) {
        struct answer answer = ASK(output, "777$", line, round % 2 ? 15 : 0, .budget = 500);

        buf_add_str(&seen, answer.text);
        line = (int64_t)answer.next_line;
    }
    cr_expect_str_eq(seen.data, expected.data);
}

Test(search, a_huge_line_shows_the_part_around_the_match)
{
    struct output *output = test_output();

    put_repeated(output, "é", 300000);
    put(output, "needle");
    put_repeated(output, "é", 300000);
    put(output, "\nneedle\n");

    const char *text = ASK(output, "needle").text;
    cr_expect(after_prefix(text, "1:[... from column 299751] é"), "%s", text);
    expect_contains(text, "éneedleé");
    expect_contains(text, "é [299256 more characters ...]\n2:needle\n");

    struct answer tight = ASK(output, "needle", .context = 3, .budget = 150);
    expect_contains(tight.text, "éneedleé");
    cr_expect_eq(ASK(output, "needle", .budget = 3).next_line, 2);
}

Test(search, both_sides_of_a_gap_are_searched)
{
    limit_files_to(MIB);

    struct output *output = test_output();
    put_numbers(output, 1, 600000);

    struct answer answer = ASK(output, "^(7|300000|590000|600000)$");
    cr_expect_str_eq(answer.text, "7:7\n590000:590000\n600000:600000\n");
    expect_contains(answer.notice, "was not saved");
}

Test(search, an_output_without_a_file_is_searched)
{
    break_the_directory();

    struct output *output = test_output();
    put_numbers(output, 1, 100000);
    cr_expect_str_eq(ASK(output, "^(7|50000|99999)$").text, "7:7\n99999:99999\n");
}

static void add_numbers(struct saved *saved, int first, int last)
{
    for (int number = first; number <= last; number++) {
        buf_printf(&saved->recent, "%07d\n", number);
        if (saved->recent.len >= 2 * SAVED_BLOCK)
            saved_spill(saved);
    }
}

Test(search, text_overwritten_after_it_began_is_given_up)
{
    static const int exported_at[] = { 100000, 300000 }; /* before and after the ring starts */

    limit_files_to(MIB);
    ARRAY_FOREACH(lines, exported_at) {
        cleanup(saved_done) struct saved writer, reader;
        cleanup_buf struct buf sent = { 0 }, text = { 0 };

        saved_init(&writer, test_store());
        add_numbers(&writer, 1, *lines);
        saved_export(&writer, &sent);
        cr_assert_eq(saved_import(&reader, sent.data, sent.len, writer.fd), 0);
        add_numbers(&writer, *lines + 1, *lines + 50000);

        saved_refresh(&reader);
        struct place resume = saved_resume(&reader);
        saved_read(&reader, resume.offset, SIZE_MAX, &text);
        cr_assert_eq(resume.line + text.len / 8, *lines + 1U);
        for (size_t i = 0; i < text.len / 8; i += 100)
            cr_assert_eq(strtoull(text.data + 8 * i, NULL, 10), resume.line + i);
    }
}

Test(search, a_bad_pattern_is_explained)
{
    struct output *output = test_output();

    expect_contains(ASK(output, "f(x").error,
                    "not a POSIX extended regular expression: Unmatched (");
    expect_contains(ASK(output, "a\nb").error, "newline");
    expect_contains(ASK(output, fmt("%05000d", 0)).error, "longer than 4096 bytes");
}

Test(search, a_costly_pattern_is_stopped)
{
    struct output *output = test_output();

    put_repeated(output, "a", 1000000);
    expect_contains(ASK(output, "(a|aa)*(a*)\\2b").error, "too costly");
}

Test(search, only_so_many_run_at_once_and_each_outlasts_its_output)
{
    struct search_query query = { "^70000$", .budget = 100 };
    struct answer answers[SEARCH_MAX_RUNNING] = { 0 };
    struct output *output = output_new(test_store());
    struct search *search;
    struct error err;
    uv_loop_t loop;

    uv_loop_init(&loop);
    put_numbers(output, 1, 100000);
    ARRAY_FOREACH(answer, answers)
        cr_assert_eq(search_start(&loop, output, &query, keep_answer, answer, &search, &err), 0);
    cr_expect_eq(search_start(&loop, output, &query, keep_answer, NULL, &search, &err), -EBUSY);
    search_cancel(search);
    output_free(output);
    run_dry(&loop);

    for (size_t i = 0; i < SEARCH_MAX_RUNNING - 1; i++)
        cr_expect_str_eq(answers[i].text, "70000:70000\n");
    cr_expect_null(answers[SEARCH_MAX_RUNNING - 1].text);
}
