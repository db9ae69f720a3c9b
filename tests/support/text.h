/* Strings, and assertions on them. Whatever is returned lasts as long as the test. */
#pragma once

#include "base/strv.h"

#include <criterion/criterion.h>

const char *joined(const struct strv *list, const char *separator);

/* The text with each `from` turned into `to`. */
const char *requote(const char *text, char from, char to);

/* These evaluate their arguments once, where Criterion's own would do so again on failure. */
#define expect_text(text, wanted) expect_of_text(text, streq(text_, wanted_), "exactly", wanted)
#define expect_contains(text, part) expect_of_text(text, strstr(text_, wanted_), "text with", part)
#define expect_lacks(text, part) expect_of_text(text, !strstr(text_, wanted_), "text without", part)

#define expect_of_text(text, condition, what, wanted)                                              \
    do {                                                                                           \
        const char *text_ = (text), *wanted_ = (wanted);                                           \
        cr_expect(condition, "wanted %s \"%s\"\ngot \"%s\"", what, wanted_, text_);                \
    } while (0)
