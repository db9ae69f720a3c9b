/* The server under the seccomp filters that container engines impose. */
#include "support/client.h"

#include <errno.h>
#include <seccomp.h>

TestSuite(container, .timeout = 120);

/* For this process and the servers that it starts. */
static void refuse(int syscall)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

    cr_assert_eq(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), syscall, 0), 0);
    cr_assert_eq(seccomp_load(filter), 0);
    seccomp_release(filter);
}

static const char print_name[] = "import socket\n"
                                 "name = socket.gethostname()\n"
                                 "print(name, socket.gethostbyname(name))";

Test(container, a_sandbox_keeps_the_machines_name_where_it_may_not_set_one)
{
    char name[256];

    skip_if_nested("its kernel has a name of its own");
    cr_assert_eq(gethostname(name, sizeof name), 0);
    refuse(SCMP_SYS(sethostname));
    expect_stdout(py(serve(), print_name), fmt("%s 127.0.0.1\n", name));
}

Test(container, any_other_filter_leaves_the_name_made_up)
{
    refuse(SCMP_SYS(acct));
    expect_stdout(py(serve(), print_name), "codecell 127.0.0.1\n");
}
