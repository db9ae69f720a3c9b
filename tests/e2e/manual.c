/* The man page and the shell completions, against the binary. These tests run from the top of the
 * checkout. */
#include "base/strv.h"
#include "support/host.h"

#include <regex.h>

#define PACKAGING "src/packaging/"
#define FLAG "--([a-z][a-z-]+)"

/* In each pattern, the first group is the name. */
static const struct document {
    const char *file, *command, *flag;
} documents[] = {
    { "codecell.1", "^\\.TP\n[.\\]f?B ?([a-z]+)", FLAG },
    { "completion.zsh", "^    '([a-z]+):", FLAG },
    { "completion.fish", "^__codecell_command ([a-z]+)", " -l ([a-z][a-z-]+)" },
};

TestSuite(manual, .timeout = 120);

static struct strv names_in(const char *text, const char *pattern)
{
    cleanup(regfree) regex_t regex;
    struct strv names = { 0 };
    regmatch_t at[2];

    cr_assert_eq(regcomp(&regex, pattern, REG_EXTENDED | REG_NEWLINE), 0, "%s", pattern);
    for (; regexec(&regex, text, 2, at, REG_NOTBOL) == 0; text += at[0].rm_eo)
        strv_add_once(&names, fmt("%.*s", (int)(at[1].rm_eo - at[1].rm_so), text + at[1].rm_so));
    cr_assert_gt(names.len, 0, "nothing matches %s", pattern);
    return names;
}

/* With roff's escaped hyphens made plain. */
static const char *text_of(const struct document *document)
{
    host_shell("sed 's/\\\\-/-/g' " PACKAGING "%s >%s", document->file, scratch_path("text"));
    return get_file(scratch_path("text"));
}

/* What Bash offers for the last of the words. */
static const char *bash_offers(const char *words)
{
    host_shell("PATH=\"$(dirname \"$CODECELL\"):$PATH\" bash -c '. " PACKAGING "completion.bash;"
               " COMP_WORDS=(codecell %s); COMP_CWORD=$((${#COMP_WORDS[@]} - 1));"
               " _codecell codecell \"${COMP_WORDS[-1]}\" \"${COMP_WORDS[-2]}\";"
               " echo \"${COMPREPLY[*]}\"' >%s",
               words, scratch_path("offers"));
    return get_file(scratch_path("offers"));
}

static struct strv commands_in_bash(void)
{
    return names_in(bash_offers("\"\""), "([a-z]+)");
}

static struct strv flags_in_bash(void)
{
    cleanup_strv struct strv commands = commands_in_bash();
    const char *offers = bash_offers("-");

    STRV_FOREACH(command, &commands)
        offers = fmt("%s %s", offers, bash_offers(fmt("%s -", command)));
    return names_in(offers, FLAG);
}

static void expect_within(struct strv some, struct strv all, const char *where)
{
    STRV_FOREACH(name, &some)
        cr_expect(strv_contains(&all, name), "%s lacks %s", where, name);
    strv_done(&some);
    strv_done(&all);
}

Test(manual, bash_offers_every_command_and_flag_in_the_help)
{
    const char *help = cli("--help").out;

    expect_within(names_in(help, " codecell \\[?([a-z]+)"), commands_in_bash(), "completion.bash");
    expect_within(names_in(help, FLAG), flags_in_bash(), "completion.bash");
}

Test(manual, the_binary_takes_all_that_bash_offers)
{
    cleanup_strv struct strv commands = commands_in_bash();

    STRV_FOREACH(command, &commands) {
        cleanup_strv struct strv flags = names_in(bash_offers(fmt("%s -", command)), FLAG);

        /* Twice, as a flag may take the first for its value. */
        STRV_FOREACH(flag, &flags)
            cr_expect_eq(cli(command, fmt("--%s", flag), "-h", "-h").status, 0,
                         "codecell %s does not take --%s", command, flag);
    }
}

Test(manual, the_man_page_and_the_other_shells_agree_with_bash)
{
    ARRAY_FOREACH(document, documents) {
        const char *text = text_of(document);

        expect_within(commands_in_bash(), names_in(text, document->command), document->file);
        expect_within(flags_in_bash(), names_in(text, document->flag), document->file);
        expect_within(names_in(text, document->command), commands_in_bash(), "completion.bash");
        expect_within(names_in(text, document->flag), flags_in_bash(), "completion.bash");
    }
}

Test(manual, bash_completes_values)
{
    cr_expect_str_eq(bash_offers("config c"), "claude codex cursor\n");
    cr_expect_str_eq(bash_offers("run --profile str"), "strict\n");
    cr_expect_str_eq(bash_offers("run --timeout \"\""), "\n");
}
