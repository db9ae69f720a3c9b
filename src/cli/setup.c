#include "setup/setup.h"

#include "base/child.h"
#include "base/path.h"
#include "cli/cli.h"
#include "cli/settings.h"
#include "setup/variables.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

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

static void add_present_argv(const struct setup *setup, struct strv *argv)
{
    cleanup_json cJSON *entry = setup_entry(setup);

    strv_add(argv, json_get_string(entry, "command"));
    json_get_strings(json_get(entry, "command"), argv);
    json_get_strings(json_get(entry, "args"), argv);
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

static void warn_of_paths(const char *program, const struct strv *args)
{
    bool has_path = *program == '/';

    STRV_FOREACH(word, args)
        has_path |= *word == '/';
    if (has_path)
        log_error("the entry has a path of this machine's. Others need codecell on PATH, and "
                  "options that suit theirs");
}

static int complete_args(const struct setup *setup, const char *program, struct strv *args,
                         struct error *err)
{
    const char *workspace = json_get_string(setup->client, "workspace");

    if (workspace && !has_flag(args, "--workspace"))
        strv_add(args, "--workspace", workspace);
    if (!has_flag(args, "--client"))
        strv_add(args, "--client", json_get_string(setup->client, "name"));
    if (!json_is_text(program) || strpbrk(program, "${"))
        return fail(err, -EINVAL,
                    "a client would take part of the path %s for a variable, or garble it. Install "
                    "codecell elsewhere",
                    program);
    if (setup->project && !setup->removes)
        warn_of_paths(program, args);
    return 0;
}

/* Setting up again must not drop a profile that the user chose, nor ssh or another wrapper. */
static int choose_command(struct setup *setup, const struct options *options, struct error *err)
{
    cleanup_free char *program = own_program(setup);
    cleanup_strv struct strv args = { 0 }, present = { 0 }, none = { 0 };
    struct profile *profile = NULL;

    options_repeat(options, &args);
    if (!args.len && !setup->removes)
        add_present_argv(setup, &present);
    if (present.len)
        strv_add_array(&args, (const char *const *)present.items + 1);

    bool is_wrapped = present.len && !streq(path_name(*present.items), "codecell") &&
                      !streq(*present.items, program);
    if (is_wrapped)
        log_error("the entry still starts %s. Add --client %s to its codecell yourself, or give "
                  "setup an option to replace it",
                  *present.items, json_get_string(setup->client, "name"));
    if ((!is_wrapped && complete_args(setup, program, &args, err) < 0) ||
        check_args(is_wrapped ? &none : &args, &profile, err) < 0)
        return -EINVAL;

    client_set_command(setup->values, is_wrapped ? *present.items : program, &args);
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

    cleanup_json cJSON *entry = setup_entry(setup);

    if (cJSON_IsFalse(json_get(entry, "enabled")) || cJSON_IsTrue(json_get(entry, "disabled")))
        printf("%s will have codecell once you enable its entry, which is switched off.\n", title);
    else
        printf(setup->report.len ? "%s will have codecell from its next start.\n"
                                 : "%s is set up already.\n",
               title);
    if (setup_has_shell_off(setup))
        printf("Its own shell is off. These still act outside the sandbox: %s.\n", outside);
    else if (setup->is_exclusive)
        puts("No setting is known that turns its own terminal off, so that and its other tools "
             "still act outside the sandbox.");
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
    if (setup_has_shell_off(setup))
        puts("Its own shell is still turned off there. No record shows that setup did that, so "
             "turn it on by hand.");
}

static int carry_out(struct setup *setup)
{
    bool removes = setup->removes;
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
    bool is_for_project = false;
    const struct flag flags[] = {
        { "exclusive", .is_set = &setup.is_exclusive },
        { "project", .is_set = &is_for_project },
        { "remove", .is_set = &setup.removes },
        { 0 },
    };
    struct options options = options_parse(argc, argv, flags, 1);
    cleanup_json cJSON *client =
        options_client(options.operand_count ? *options.operands : "", "setup");
    cleanup_free char *workspace = NULL;
    struct stat st;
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

    if (env_value("SUDO_UID") && stat(path_home(), &st) == 0 && st.st_uid != geteuid())
        usage_error("its owner could not read what this would write in %s. Run it without sudo",
                    path_home());

    int status = choose_command(&setup, &options, &err) < 0 ? unable(&err) : carry_out(&setup);
    buf_done(&setup.report);
    return status;
}
