#include "base/hash.h"

#include <criterion/criterion.h>

TestSuite(hash, .timeout = 120);

Test(hash, the_hash_in_state_names_is_fnv_1a)
{
    cr_expect_str_eq(hash_name("").text, "cbf29ce484222325");
    cr_expect_str_eq(hash_name("foobar").text, "85944171f73967e8");
}
