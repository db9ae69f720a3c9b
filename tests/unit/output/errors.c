#include "fixture.h"
#include "output/findings.h"

TestSuite(error_lines, .timeout = 120, .fini = fixture_done);

static const char traceback[] = "Traceback (most recent call last):\n"
                                "  File \"a.py\", line 3, in <module>\n"
                                "    raise Stop(d['k'])\n"
                                "               ~^^^^^\n"
                                "jobs.Stop: no k\n";

static const char *const reports[] = {
    traceback,
    "a.c: In function ‘main’:\n"
    "a.c:2:5: error: ‘x’ undeclared\n"
    "    2 |     x++;\n"
    "      |     ^\n"
    "a.c:2:5: note: each undeclared identifier is reported only once\n",
    "a.c:1:9: error: expected expression\nint x = ;\n        ^\n",
    "error[E0425]: cannot find value `x`\n --> a.rs:2:5\n  |\n2 |     x\n  |     ^ not found\n",
    "thread 'main' panicked at a.rs:2:5:\nindex out of bounds\nnote: run with `RUST_BACKTRACE=1`\n",
    "a.ts(3,7): error TS2322: Type 'string' is not assignable to type 'number'.\n",
    "# example/app\n./main.go:5:2: undefined: x\n",
    "--- FAIL: TestAdd (0.00s)\n    add_test.go:9: got 3, want 4\n",
    "panic: boom\n\ngoroutine 1 [running]:\nmain.main()\n\t/app/main.go:4 +0x25\n",
    ">       assert add(1, 2) == 4\nE       assert 3 == 4\nE        +  where 3 = add(1, 2)\n",
    "FAILED test_a.py::test_add - assert 3 == 4\n",
    "TypeError: x is not a function\n    at main (/app/a.js:1:1)\n",
    "a.o: in function `main':\na.c:(.text+0x5): undefined reference to `f'\n",
    "make: *** [Makefile:2: all] Error 1\n",
    "fatal: not a git repository\n",
    "2026-01-02 12:00:00 ERROR disk is full\n",
    "run.sh: line 3:  77 Segmentation fault      (core dumped) ./a.out\n",
    "run.sh: line 4: pyton: command not found\n",
    "npm ERR! code ENOENT\n",
    "not ok 3 - adds\n",
    "FAIL\n",
};

Test(error_lines, each_tool_s_report_is_kept_with_its_context_and_no_more)
{
    ARRAY_FOREACH(report, reports) {
        struct output *output = test_output();

        put_numbers(output, 1, 20000);
        put(output, *report);
        put_numbers(output, 1, 20000);
        expect_contains(excerpt_text(output, 0, 2000), fmt(" ...]\n%s[... ", *report));
    }
}

Test(error_lines, a_few_lines_between_two_errors_get_no_marker)
{
    static const char report[] = "E       KeyError: 'k'\n\ntest_a.py:5: KeyError\n"
                                 "== short test summary info ==\nFAILED test_a.py::test_b\n";
    struct output *output = test_output();

    put_numbers(output, 1, 20000);
    put(output, report);
    put_numbers(output, 1, 20000);
    expect_contains(excerpt_text(output, 0, 2000), fmt(" ...]\n%s[... lines 20006-", report));
}

Test(error_lines, ordinary_lines_are_not_errors)
{
    static const char text[] =
        "errors: 0\ngcc -Werror -c a.c\nimport traceback\ntest_error PASSED\n"
        "main.go:12: listening\nERRNO FAI error_rate=0.1 E   x\n";
    cleanup(findings_done) struct findings findings = { 0 };

    findings_scan(&findings, text, strlen(text), 1);
    findings_finish(&findings, 7);
    cr_expect_eq(findings.count, 0);
}

Test(error_lines, are_found_wherever_the_text_is_cut)
{
    ARRAY_FOREACH(report, reports) {
        for (int indent = 0; indent < 10; indent++) {
            const char *text = fmt("one\n%*s\n%sthe end\n", indent, "", *report);

            for (size_t cut = 0, len = strlen(text), line = 1; cut < len; cut++) {
                cleanup(findings_done) struct findings findings = { 0 };

                findings_scan(&findings, text, cut, 1);
                findings_scan(&findings, text + cut, len - cut, line);
                findings_finish(&findings, 0);
                if (findings.count != 1 || findings.items[0].line != 3 ||
                    !streq(findings.items[0].text.data, *report))
                    cr_assert_fail("cut at %zu of:\n%s", cut, text);
                line += text[cut] == '\n';
            }
        }
    }
}

Test(error_lines, survive_in_the_unsaved_middle)
{
    struct output *output = test_output();
    const char *filler = fmt("%099d\n", 0);

    put_repeated(output, filler, 200000);
    put(output, traceback);
    put_repeated(output, filler, 200000);
    for (int finished = 0; finished < 2; finished++) {
        const char *text = excerpt_text(output, 0, 2000);

        expect_contains(text, "-200000 omitted; ");
        expect_contains(text, fmt("%s[... lines 200006-", traceback));
        output_finish(output);
    }
}

Test(error_lines, repeats_do_not_crowd_out_a_distinct_one)
{
    struct output *output = test_output();
    cleanup_buf struct buf flood = { 0 };

    for (int i = 0; i < 20000; i++)
        buf_printf(&flood,
                   "ERROR request %x timed out after %d ms\nok\nERROR user %c%c%c is away\n", i,
                   i % 97, 'a' + i % 26, 'a' + i / 26 % 26, 'a' + i / 676 % 26);
    put_numbers(output, 1, 2000);
    put(output, flood.data);
    put(output, "ERROR the database is corrupt\n");
    put(output, flood.data);
    put_numbers(output, 1, 2000);

    const char *text = excerpt_text(output, 0, 1500);
    expect_contains(text, "ERROR request 0 timed out");
    expect_contains(text, "ERROR the database is corrupt\n");
}

Test(error_lines, the_first_of_many_are_kept)
{
    struct output *output = test_output();
    cleanup(excerpt_done) struct excerpt excerpt;

    for (int i = 0; i < 26; i++) {
        put_numbers(output, 1, 5000);
        put(output, fmt("fatal: %c broke\n", 'a' + i));
    }
    put_numbers(output, 1, 5000);
    output_excerpt(output, 0, 20000, HOW, &excerpt);
    cr_expect_eq(excerpt.omitted_count, EXCERPT_MAX_RANGES);
    for (int i = 0; i < EXCERPT_MAX_RANGES - 1; i++)
        expect_contains(excerpt.text.data, fmt("fatal: %c broke\n", 'a' + i));
}

Test(error_lines, a_traceback_too_long_to_show_keeps_its_exception)
{
    static const size_t depths[] = { 50, 5000 };

    ARRAY_FOREACH(depth, depths) {
        struct output *output = test_output();

        put_numbers(output, 1, 5000);
        put(output, "Traceback (most recent call last):\n");
        put_repeated(output, "  File \"a.py\", line 3, in f\n    f()\n", *depth);
        put(output, "jobs.Stop: too deep\n");
        put_numbers(output, 1, 5000);
        expect_contains(excerpt_text(output, 0, 1000), "\njobs.Stop: too deep\n");
    }
}

Test(error_lines, a_huge_one_keeps_its_start)
{
    struct output *output = test_output();

    put_numbers(output, 1, 5000);
    put(output, "ValueError: ");
    put_repeated(output, "é", 100000);
    put(output, "\n");
    put_numbers(output, 1, 5000);
    expect_contains(excerpt_text(output, 0, 4000), "é\n[... line 5001 column 507 to line ");
    expect_contains(excerpt_text(output, 0, 400), "\nValueError: ééé");
}

Test(error_lines, earlier_ones_do_not_hide_those_since_a_position)
{
    struct output *output = test_output();

    put_repeated(output, "ERROR again\n", 200000);
    uint64_t since = output_position(output);
    put_numbers(output, 1, 5000);
    put(output, "ERROR again\n");
    put_numbers(output, 1, 5000);
    expect_contains(excerpt_text(output, since, 1000), "-205000 omitted; ");
}
