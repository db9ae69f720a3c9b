#include "base/path.h"

#include <criterion/criterion.h>

TestSuite(path, .timeout = 120);

Test(path, a_path_is_within_a_directory_only_at_a_slash)
{
    cr_expect_str_eq(path_within("/a/b/c", "/a"), "b/c");
    cr_expect_str_eq(path_within("/a", "/a"), "");
    cr_expect_str_eq(path_within("/a", "/"), "a");
    cr_expect_null(path_within("/ab", "/a"));
}

Test(path, a_path_is_normalised_by_spelling)
{
    cleanup_free char *within = path_normalise("/a/.//b/../c/"), *above = path_normalise("/../..");

    cr_expect_str_eq(within, "/a/c");
    cr_expect_str_eq(above, "/");
}
