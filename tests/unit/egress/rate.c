#include "egress/rate.h"
#include "base/util.h"

#include <criterion/criterion.h>

TestSuite(egress_rate, .timeout = 120);

Test(egress_rate, users_of_a_rate_queue_and_little_time_is_saved_up)
{
    struct rate rate = { .bytes_per_second = 1000 };

    cr_expect_eq(rate_book(&rate, 500, 60000), 60400);
    cr_expect_eq(rate_book(&rate, 500, 60000), 60900);
    cr_expect_eq(rate_book(&rate, 0, 60100), 60900);
    cr_expect_eq(rate_book(&(struct rate){ 0 }, MIB, 60000), 0);
}
