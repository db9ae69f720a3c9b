#include "profile/profile.h"
#include "cli/cli.h"
#include "cli/options.h"

#include <stdio.h>

static int list_profiles(void)
{
    cleanup_strv struct strv names = { 0 };

    profile_list(&names);
    STRV_FOREACH(name, &names) {
        struct profile *profile;
        struct error err;

        if (profile_load(name, &profile, &err) < 0) {
            printf("%-10s broken: %s\n", name, err.text);
            continue;
        }
        printf("%-10s %s\n", name, json_get_string(profile->resolved, "description") ?: "");
        profile_free(profile);
    }
    return EXIT_SUCCESS;
}

static int print_profile(const char *name)
{
    struct profile *profile;
    struct error err;

    if (profile_load(name, &profile, &err) < 0)
        return unable(&err);

    cleanup_free char *text = cJSON_Print(profile->resolved);
    /* cJSON lays it out with tabs, and escapes any that are part of a string. */
    for (const char *at = text; *at; at++)
        *at == '\t' ? fputs(at[-1] == ':' ? " " : "  ", stdout) : putchar(*at);
    putchar('\n');
    profile_free(profile);
    return EXIT_SUCCESS;
}

int profile_main(int argc, char **argv)
{
    struct options options = options_parse(argc, argv, NULL, 1);
    const char *name = options.operand_count ? options.operands[0] : options.profile;

    return name ? print_profile(name) : list_profiles();
}
