#include "base/procfs.h"

#include <criterion/criterion.h>

TestSuite(procfs, .timeout = 120);

Test(procfs, keys_match_whole_and_names_cannot_shift_fields)
{
    cr_expect_eq(procfs_value("oom_kill_disable 1\nunder_oom 2\noom_kill 3\n", "oom_kill"), 3);
    cr_expect_eq(procfs_value("total_rss 1\nrss_huge 2\n", "rss"), 0);
    cr_expect_eq(procfs_stat_field("7 (a) S 1 2) S 41 42", 4), 41);
    cr_expect_eq(procfs_stat_field("7 (a) S 41 42", 9), 0);
    cr_expect_eq(procfs_stat_field("", 4), 0);
}
