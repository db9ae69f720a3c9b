#include "egress/lookup.h"
#include "base/fd.h"

#include <criterion/criterion.h>

TestSuite(egress_lookup, .timeout = 120);

/* A number needs no name server. */
Test(egress_lookup, a_lookup_answers_on_its_socket_with_classed_addresses)
{
    cleanup_fd int fd = lookup_start("127.0.0.1");
    struct lookup_answer answer;

    cr_assert_geq(fd, 0);
    cr_assert_eq(read(fd, &answer, sizeof answer), sizeof answer);
    cr_assert_eq(answer.count, 1);
    cr_expect(address_equal(&answer.addresses[0].address, &address_loopback_v4));
    cr_expect_eq(answer.addresses[0].class, ADDRESS_LOOPBACK);
}
