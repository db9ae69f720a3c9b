#include "base/util.h"

#include <criterion/criterion.h>

TestSuite(util, .timeout = 120);

Test(util, sizes_read_as_profiles_write_them)
{
    cr_expect_str_eq(size_text(512 * MIB).text, "512M");
    cr_expect_str_eq(size_text(1536 * MIB).text, "1.5G");
    cr_expect_str_eq(size_text(1000).text, "1000 bytes");
}
