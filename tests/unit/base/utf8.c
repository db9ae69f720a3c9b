#include "base/utf8.h"

#include <criterion/criterion.h>

TestSuite(utf8, .timeout = 120);

Test(utf8, text_is_judged_by_its_first_character)
{
    static const struct {
        const char *bytes;
        int len;
    } cases[] = {
        { "a", 1 },          { "\xc3\xa9", 2 },      { "\xf0\x9f\x98\x80", 4 },
        { "\xe2\x82", 0 },   { "\xc0\x80", -1 },     { "\xed\xa0\x80", -1 },
        { "\xe2\x82x", -2 }, { "\xf4\x90\x80", -1 }, { "\x80", -1 },
    };

    ARRAY_FOREACH(c, cases)
        cr_expect_eq(utf8_char_len(c->bytes, strlen(c->bytes)), c->len, "case %td", c - cases);
}

Test(utf8, any_name_prints_as_one_line)
{
    cleanup_buf struct buf out = { 0 };
    const char name[] = "\xc3\xa9\n\xff\x1b\xc2\x9b";

    utf8_add_printable(&out, name, strlen(name));
    cr_expect_str_eq(out.data, "\xc3\xa9\\x0a\\xff\\x1b\\xc2\\x9b");
}

Test(utf8, unseen_characters_are_spelt_out_unless_they_join_others)
{
    static const struct {
        const char *name, *shown;
    } cases[] = {
        { "\u202etxt.sh\u202c", "\\xe2\\x80\\xaetxt.sh\\xe2\\x80\\xac" },
        { "x\u200by\U000e0041", "x\\xe2\\x80\\x8by\\xf3\\xa0\\x81\\x81" },
        { "x\u200dy", "x\\xe2\\x80\\x8dy" },
        { "\u00e9\u200d\u200d", "\u00e9\u200d\\xe2\\x80\\x8d" },
        { "\U0001f469\u200d\U0001f4bb", "\U0001f469\u200d\U0001f4bb" },
        { "\u0645\u06cc\u200c\u0631", "\u0645\u06cc\u200c\u0631" },
        { "\ufffd\xe2\x80", "\ufffd\\xe2\\x80" },
    };

    ARRAY_FOREACH(c, cases) {
        cleanup_buf struct buf out = { 0 };

        utf8_add_printable(&out, c->name, strlen(c->name));
        cr_expect_str_eq(out.data, c->shown, "case %td", c - cases);
    }
}
