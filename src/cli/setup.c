#include "setup/setup.h"

#include "base/child.h"
#include "base/path.h"
#include "cli/cli.h"
#include "cli/settings.h"
#include "setup/variables.h"

#include <errno.h>
#include <stdio.h>

/* A project's files are shared with people whose binary is elsewhere. */
static char *own_program(const struct setup *setup)
{
    cleanup_free char *self = realpath(CHILD_SELF, NULL);
    cleanup_free char *found = path_find_program("codecell", setup->untrusted);
    cleanup_free char *real = found ? realpath(found, NULL) : NULL;

    if (!self || (real && streq(real, self)))
        return setup->project || !found ? xstrdup("codecell") : take_ptr(found);
    return take_ptr(self);
}

/* Setting up again must not drop a profile that the user chose. */
static void add_present_args(const struct setup *setup, const char *program, struct strv *args)
{
    cleanup_json cJSON *entry = setup_entry(setup);
    cleanup_strv struct strv argv = { 0 };

    strv_add(&argv, json_get_string(entry, "command"));
    json_get_strings(json_get(entry, "command"), &argv);
    json_get_strings(json_get(entry, "args"), &argv);
    if (argv.len && (streq(path_name(*argv.items), "codecell") || streq(*argv.items, program)))
        strv_add_array(args, (const char *const *)argv.items + 1);
}

static bool has_flag(const struct strv *args, const char *flag)
{
    STRV_FOREACH(word, args)
        if (after_prefix(word, flag))
            return true;
    return false;
}

/* The server would fail on these at every start, out of the user's sight. */
static int check_args(const struct strv *args, struct profile **ret, struct error *err)
{
    cleanup_free char **argv = xcalloc(args->len + 2, sizeof *argv);

    for (size_t i = 0; i < args->len; i++) {
        argv[i + 1] = args->items[i];
        if (!json_is_text(args->items[i]))
            return fail(err, -EINVAL, "settings can hold only UTF-8, which %s is not", argv[i + 1]);
    }

    struct options options = options_parse((int)args->len + 1, argv, NULL, 1);
    options_wait(&options, 0);
    /* The client expands it. */
    if (options.profile && strchr(options.profile, '$'))
        options.profile = NULL;
    return settings_load_profile(&options, ret, err);
}

static int choose_command(struct setup *setup, const struct options *options, bool removes,
                          struct error *err)
{
    const char *workspace = json_get_string(setup->client, "workspace");
    cleanup_free char *program = own_program(setup);
    cleanup_strv struct strv args = { 0 };
    struct profile *profile;

    options_repeat(options, &args);
    if (!args.len && !removes)
        add_present_args(setup, program, &args);
    if (workspace && !has_flag(&args, "--workspace"))
        strv_add(&args, "--workspace", workspace);
    if (!has_flag(&args, "--client"))
        strv_add(&args, "--client", json_get_string(setup->client, "name"));
    if (!json_is_text(program) || strpbrk(program, "${"))
        return fail(err, -EINVAL,
                    "a client would take part of the path %s for a variable, or garble it. Install "
                    "codecell elsewhere",
                    program);
    if (check_args(&args, &profile, err) < 0)
        return -EINVAL;

    client_set_command(setup->values, program, &args);
    variables_describe(profile, setup->values);
    profile_free(profile);
    return 0;
}

static void remark_on_setup(const struct setup *setup)
{
    const char *title = json_get_string(setup->client, "title");
    const char *name = json_get_string(setup->client, "name");
    const char *outside = json_get_string(setup->client, "outside");
    const char *remarks[] = {
        json_get_string(setup->client, "remark"),
        setup->project ? json_get_string(setup->client, "project_remark") : NULL,
    };

    printf(setup->report.len ? "%s will have codecell from its next start.\n"
                             : "%s is set up already.\n",
           title);
    if (setup->is_exclusive && outside)
        printf("Its own shell is off. These still act outside the sandbox: %s.\n", outside);
    else if (setup->is_exclusive)
        puts("No setting is known that turns its own terminal off, so that and its other tools "
             "still "
             "act outside the sandbox.");
    else if (outside && setup->report.len)
        puts("With --exclusive, its own shell is turned off too.");
    if (setup->project && outside)
        printf("No approval goes into a project's files. `codecell setup %s` approves the tools in "
               "your own.\n",
               name);
    ARRAY_FOREACH(remark, remarks)
        if (*remark)
            puts(*remark);
}

static void remark_on_removal(const struct setup *setup)
{
    cleanup_json cJSON *entry = setup_entry(setup);
    const char *title = json_get_string(setup->client, "title");

    if (entry)
        printf("%s has the entry that it had before. To remove that too, run this again.\n", title);
    else
        printf("%s %s codecell in %s settings.\n", title,
               setup->report.len ? "no longer has" : "does not have",
               setup->project ? "this project's" : "your own");
}

static int carry_out(struct setup *setup, bool removes)
{
    cleanup_buf struct buf wanted = { 0 };
    struct error err;

    if ((removes ? setup_remove : setup_apply)(setup, &err) == 0) {
        fputs(buf_str(&setup->report), stdout);
        (removes ? remark_on_removal : remark_on_setup)(setup);
        return EXIT_SUCCESS;
    }
    log_error("%s. It has been left alone: put it right and run this again, or %s the following by "
              "hand",
              err.text, removes ? "remove" : "add");
    setup_print(setup, &wanted);
    fputs(buf_str(&wanted), stdout);
    return EXIT_UNABLE;
}

int setup_main(int argc, char **argv)
{
    cleanup_json cJSON *values = cJSON_CreateObject();
    struct setup setup = { .values = values };
    bool is_for_project = false, removes = false;
    const struct flag flags[] = {
        { "exclusive", .is_set = &setup.is_exclusive },
        { "project", .is_set = &is_for_project },
        { "remove", .is_set = &removes },
        { 0 },
    };
    struct options options = options_parse(argc, argv, flags, 1);
    cleanup_json cJSON *client =
        options_client(options.operand_count ? *options.operands : "", "setup");
    cleanup_free char *workspace = NULL;
    struct error err;

    /* The client expands it. */
    struct options here = { .workspace =
                                strchr(options.workspace ?: "$", '$') ? NULL : options.workspace };
    if (settings_find_workspace(&here, &workspace, &err) < 0)
        return unable(&err);
    setup.client = client;
    setup.untrusted = path_within(path_home(), workspace) ? NULL : workspace;
    setup.project = is_for_project ? workspace : NULL;
    if (is_for_project && !setup.untrusted)
        usage_error("%s is not a project. Run this in one, or leave --project out", workspace);

    int status = choose_command(&setup, &options, removes, &err) < 0 ? unable(&err)
                                                                     : carry_out(&setup, removes);
    buf_done(&setup.report);
    return status;
}
