#include "sandbox/diagnosis.h"
#include "base/embedded.h"
#include "support/scratch.h"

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
        { { .userns_under_apparmor = true, .bwrap_profiles = 1 }, "Do not add another" },
        { { .userns_under_apparmor = true, .bwrap_profiles = 2 }, "apparmor_parser -R" },
        { { .userns_switched_off = true }, "max_user_namespaces" },
        { { .lacks_mount_api = true }, "5.12" },
    };

    ARRAY_FOREACH(c, cases)
        cr_expect(strstr(diagnose(&c->facts), c->fix), "%s", c->fix);
    cr_expect_null(diagnose(&(struct machine_facts){ 0 }));
}

Test(diagnosis, only_profiles_that_attach_to_bubblewrap_count)
{
    put_file(scratch_path("d/flatpak"),
             "profile flatpak /usr/bin/flatpak {\n  /usr/bin/bwrap px,\n}\n");
    cr_expect_eq(count_bwrap_profiles(scratch_path("d")), 0);
    put_file(scratch_path("d/bwrap-userns-restrict"),
             "profile bwrap /usr/bin/bwrap flags=(x) {\n}\n");
    put_file(scratch_path("d/ours"), embedded_find("src/sandbox/bwrap.apparmor")->text);
    cr_expect_eq(count_bwrap_profiles(scratch_path("d")), 2);
}
