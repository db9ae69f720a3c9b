/* The answers are compared with git's own. */
#include "git/ignore.h"

#include "support/scratch.h"
#include "support/text.h"

TestSuite(ignore, .timeout = 120);

static const char *pick(uint64_t *seed, const char *const *choices, size_t count)
{
    return choices[seeded_random(seed, count)];
}

#define PICK(seed, ...)                                                                            \
    pick(seed, (const char *const[]){ __VA_ARGS__ },                                               \
         ARRAY_LEN(((const char *const[]){ __VA_ARGS__ })))

static const char *random_rules(uint64_t *seed)
{
    const char *text = "";

    for (unsigned line = 2 + seeded_random(seed, 3); line > 0; line--) {
        text = fmt("%s%s", text, PICK(seed, "", "", "", "!", "/", "!/", "#"));
        for (unsigned part = 1 + seeded_random(seed, 3) * seeded_random(seed, 2); part > 0; part--)
            text = fmt("%s%s%s", text,
                       PICK(seed, "a", "b", "**", "*", "*.o", "x.?", "[ab]", "x*", "y\\ z"),
                       part > 1 ? "/" : "");
        text = fmt("%s%s\n", text, PICK(seed, "", "", "", "/", " ", "\r"));
    }
    return text;
}

static void compare(const char *top, const struct strv *files, const char *within, uint64_t seed)
{
    struct ignore *ignore =
        ignore_new(*within ? fmt("%s/%.*s", top, (int)strlen(within) - 1, within) : top, false);
    cleanup_strv struct strv expected = { 0 };

    host_shell("cd '%s' && git ls-files --others --ignored --exclude-standard >../listed", top);
    strv_split(&expected, get_file(scratch_path("listed")), "\n");
    STRV_FOREACH(file, files)
        if (after_prefix(file, within))
            cr_assert_eq(ignore_has(ignore, file + strlen(within), false),
                         strv_contains(&expected, file), "seed %ju: %s", (uintmax_t)seed, file);
    ignore_free(ignore);
}

Test(ignore, agrees_with_git_on_random_rules)
{
    static const char *const dirs[] = { "", "a/", "a/b/", "a/b/a/", "b/" };
    const char *top = scratch_path("top");
    cleanup_strv struct strv files = { 0 };

    setenv("HOME", scratch_path("home"), true);
    unsetenv("XDG_CONFIG_HOME");
    ARRAY_FOREACH(dir, dirs)
        for (const char *const *name = (const char *const[]){ "x.o", "x.c", "y z", NULL }; *name;
             name++) {
            put_file(fmt("%s/%s%s", top, *dir, *name), "");
            strv_addf(&files, "%s%s", *dir, *name);
        }
    host_shell("cd '%s' && git init -q && git add a/b/x.c b/x.o", top);

    for (uint64_t round = 1; round <= 150; round++) {
        uint64_t seed = round;

        put_file(scratch_path("home/.config/git/ignore"), round % 3 ? "" : random_rules(&seed));
        put_file(fmt("%s/.git/info/exclude", top), round % 4 ? "" : random_rules(&seed));
        put_file(fmt("%s/.gitignore", top), random_rules(&seed));
        put_file(fmt("%s/a/.gitignore", top), random_rules(&seed));
        compare(top, &files, "", round);
    }
    put_file(scratch_path("home/.config/git/ignore"), "");
    put_file(fmt("%s/.gitignore", top), "/a/b/*.o\n");
    put_file(fmt("%s/a/.gitignore", top), "y*\n");
    compare(top, &files, "a/", 0);
}

Test(ignore, knows_what_is_tracked_in_every_kind_of_index)
{
    static const char *const kinds[][2] = {
        { "", "true" },
        { "", "git add -N out/later" },
        { "", "git update-index --index-version 4" },
        { "", "git update-index --split-index" },
        { "--object-format=sha256", "true" },
    };

    ARRAY_FOREACH(kind, kinds) {
        const char *top = scratch_path(fmt("top%td", kind - kinds));

        host_shell(
            "mkdir -p '%1$s/out/deep/er' '%1$s/out/built' && cd '%1$s' && git init -q %2$s && "
            "touch out/later out/a out/deep/er/b out/deep/er/bc && git add out/a out/deep && %3$s "
            "&& "
            "echo out >.gitignore",
            top, (*kind)[0], (*kind)[1]);

        struct ignore *ignore = ignore_new(top, false);
        cr_expect(!ignore_has(ignore, "out/a", false) &&
                      !ignore_has(ignore, "out/deep/er/bc", false) &&
                      !ignore_has(ignore, "out/deep", true),
                  "%s", (*kind)[1]);
        cr_expect(ignore_has(ignore, "out/deep/er/c", false) &&
                  ignore_has(ignore, "out/built", true));
        cr_expect_eq(ignore_dir_len(ignore, "out/deep/er/c"), strlen("out"));
        ignore_free(ignore);
    }
}

Test(ignore, a_nested_repository_has_rules_of_its_own_and_a_planted_file_none)
{
    put_file(scratch_path("top/.gitignore"), "*.o\n");
    put_file(scratch_path("top/sub/.git/HEAD"), "");
    put_file(scratch_path("elsewhere"), "*.c\n");
    host_shell("cd '%s' && mkdir .git link pipe && ln -s ../../elsewhere link/.gitignore && mkfifo "
               "pipe/.gitignore",
               scratch_path("top"));

    struct ignore *ignore = ignore_new(scratch_path("top"), false);
    cr_expect(ignore_has(ignore, "pipe/a.o", false));
    cr_expect_not(ignore_has(ignore, "sub/a.o", false));
    cr_expect_not(ignore_has(ignore, "link/a.c", false));
    ignore_free(ignore);
}
