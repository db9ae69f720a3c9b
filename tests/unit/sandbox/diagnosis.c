#include "sandbox/diagnosis.h"
#include "base/util.h"

#include <criterion/criterion.h>

TestSuite(diagnosis, .timeout = 120);

Test(diagnosis, each_kind_of_machine_gets_its_own_fix)
{
    static const struct {
        struct machine_facts facts;
        const char *fix;
    } cases[] = {
        { { .is_wsl1 = true, .lacks_mount_api = true }, "wsl --set-version" },
        { { .is_filtered = true, .proc_is_masked = true }, "seccomp=unconfined" },
        { { .proc_is_masked = true }, "systempaths=unconfined" },
        { { .userns_under_apparmor = true }, "apparmor_parser" },
        { { .userns_switched_off = true }, "max_user_namespaces" },
        { { .lacks_mount_api = true }, "5.12" },
    };

    ARRAY_FOREACH(c, cases)
        cr_expect(strstr(diagnose(&c->facts), c->fix), "%s", c->fix);
    cr_expect_null(diagnose(&(struct machine_facts){ 0 }));
}
