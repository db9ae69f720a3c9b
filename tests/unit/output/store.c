#include "output/store.h"

#include "fixture.h"

#include <malloc.h>
#include <unistd.h>

TestSuite(output_store, .timeout = 120, .fini = fixture_done);

static const char *read_line(const struct output *output, int64_t line, const char **notice)
{
    cleanup(page_done) struct page page;

    output_read_from(output, line, 1, 1, 1000, &page);
    *notice = fmt("%s", page.notice ?: "");
    return fmt("%s", buf_str(&page.text));
}

/* Under a sanitizer, whose allocator reports nothing here, it stays 0. */
static size_t heap_in_use(void)
{
    struct mallinfo2 info = mallinfo2();

    return info.uordblks + info.hblkhd;
}

Test(output_store, small_outputs_touch_no_disk_and_large_ones_leave_no_name)
{
    struct output *output = test_output();

    put_numbers(output, 1, 10000);
    cr_expect_neq(access(scratch_path("state"), F_OK), 0);
    put_numbers(output, 10001, 100000);
    cr_expect_eq(test_store()->files, 1);
    cr_expect_eq(rmdir(scratch_path("state/output")), 0, "the directory is there, and empty");
}

Test(output_store, past_its_cap_an_output_keeps_head_and_tail_with_true_numbers)
{
    struct output *output = test_output();
    const char *notice;

    for (int line = 1; line <= 70000; line++) {
        char text[1001];

        output_write(output, text, snprintf(text, sizeof text, "%-999d\n", line));
    }
    for (int finished = 0; finished < 2; finished++) {
        cr_expect_leq(test_store()->disk, 32 * MIB);
        for (int line = 1; line <= 70000; line += line == 16001 ? 38000 : 500)
            cr_expect_eq(strtol(read_line(output, line, &notice), NULL, 10), line);
        cr_expect_str_eq(read_line(output, 30000, &notice), "");
        expect_contains(notice, "from line 16778 column 217 up to line 53");
        expect_contains(notice, "first and last 16M");
        output_finish(output);
    }
}

Test(output_store, without_a_directory_head_tail_and_errors_remain)
{
    break_the_directory();

    struct output *output = test_output();
    const char *notice;
    put_numbers(output, 1, 50000);
    put(output, "fatal: the cause\n");
    put_numbers(output, 50002, 100000);
    output_finish(output);

    const char *text = excerpt_text(output, 0, 20000);
    cr_expect(after_prefix(text, "1\n") && ends_with(text, "\n100000\n") && strlen(text) > 19000);
    expect_contains(text, "fatal: the cause\n");
    cr_expect_str_eq(read_line(output, 40000, &notice), "");
    expect_contains(notice, "not saved: writing to the state directory failed (Not a directory)");
    cr_expect_str_eq(read_line(output, 99999, &notice), "99999\n");
}

Test(output_store, files_stop_growing_when_the_store_has_no_room)
{
    struct output *output = test_output();
    const char *notice;

    test_store()->disk = STORE_MAX_DISK - MIB;
    cr_expect(output_store_is_full(test_store()));
    put_numbers(output, 1, 500000);
    cr_expect_eq(test_store()->disk, STORE_MAX_DISK);
    cr_expect_str_eq(read_line(output, 450000, &notice), "450000\n");
    read_line(output, 250000, &notice);
    expect_contains(notice, "the space for saved output was used up");
}

Test(output_store, descriptors_are_capped_and_given_back)
{
    struct output *outputs[STORE_MAX_FILES + 10];

    ARRAY_FOREACH(output, outputs) {
        cr_expect_eq(output_store_is_full(test_store()), output - outputs > STORE_FULL_FILES);
        *output = output_new(test_store());
        put_repeated(*output, "a line\n", 10000);
    }
    cr_expect_eq(test_store()->files, STORE_MAX_FILES);
    ARRAY_FOREACH(output, outputs)
        output_free(*output);
    cr_expect(test_store()->files == 0 && test_store()->disk == 0);
}

Test(output_store, a_thousand_small_runs_fit_but_not_many_larger_ones)
{
    struct output *outputs[2000];

    ARRAY_FOREACH(output, outputs) {
        *output = output_new(test_store());
        put_numbers(*output, 1, 50);
        output_finish(*output);
    }
    cr_expect_lt(test_store()->memory, MIB);
    ARRAY_FOREACH(output, outputs)
        output_free(*output);
    cr_expect_eq(test_store()->memory, 0);

    for (int i = 0; i < 50; i++) {
        struct output *output = test_output();

        put_numbers(output, 1, 10000);
        output_finish(output);
    }
    cr_expect(output_store_is_full(test_store()));
}

Test(output_store, floods_of_every_shape_hold_little_memory)
{
    static const char *const floods[] = { "z", "\n", "ERROR it broke\n", "\1", "\33]", "\rstep" };

    ARRAY_FOREACH(flood, floods) {
        struct output *output = test_output();
        size_t before = heap_in_use(), charged = test_store()->memory;

        put_repeated(output, *flood, 4 * MIB / strlen(*flood));
        cr_expect_lt(heap_in_use(), before + 160 * KIB, "flood %td", flood - floods);
        output_finish(output);
        cr_expect_lt(test_store()->memory - charged, 16 * KIB, "flood %td", flood - floods);
    }
}
