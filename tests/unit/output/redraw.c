#include "output/redraw.h"

#include <criterion/criterion.h>

TestSuite(redraw, .timeout = 120);

Test(redraw, progress_bars_lose_nothing)
{
    static const char *const states[][2] = {
        { "  0%|          | 0/9 [00:00<?, ?it/s]", "load: 11%|█    | 1/9 [00:02<00:16, 2.0s/it]" },
        { "  0     0    0 --:--:--     0", "100 1024k  100 10.2M 0:00:01" },
        { "Receiving objects:  50% (1/2), 900 KiB", "Receiving objects: 100% (2/2), 1 MiB, done." },
        { "⠋ 下载中 1", "⠙ 下载中 2" },
        { "Receiving objects:  50% (1/2)", "remote: Total 2" },
        { "Rebasing (1/2)", "error: could not apply" },
        { "|", "/" },
        { "9", "10" },
        { "  9", " 10" },
        { "Thinking", "        " },
    };

    ARRAY_FOREACH(pair, states)
        cr_expect_not(redraw_loses_data((*pair)[0], (*pair)[1], false), "%s", (*pair)[0]);
}

Test(redraw, fields_and_words_are_data)
{
    static const char *const states[][2] = {
        { "Lisbon", " LIS" },  { "250", ",1" },      { "M", " 7" },
        { "東京", " 1" },      { "Y", " NYC" },      { "x y", "y x z" },
        { "error: x", "50%" }, { "NYC", "       " }, { "2 $30", "|1" },
    };

    ARRAY_FOREACH(pair, states)
        cr_expect(redraw_loses_data((*pair)[0], (*pair)[1], true), "%s", (*pair)[0]);
}
