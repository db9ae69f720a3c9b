/* Random git commands, a call for each, against the same commands without codecell. */
#include "e2e/git_support.h"

#include <sys/stat.h>

TestSuite(git_random, .timeout = 3600);

/* $f is a file, $b and $c are branches, and $n is a number. What makes no sense just fails. */
static const char *const steps[] = {
    "mkdir -p d; echo $n >>$f",
    "mkdir -p d; echo $n >$f; git add $f",
    "mkdir -p d; echo $n >$f; git add -A; git commit -m $n",
    "mkdir -p d; echo $n >>$f; git add $f; git commit -m $n",
    "git add -A; git commit -m $n",
    "git commit -a --amend -m $n",
    "git add -N .",
    "git rm -f $f",
    "git rm --cached $f",
    "git mv $f moved$((n % 2))",
    "chmod +x $f; git add $f",
    "ln -sfn $n link; git add link",
    "git restore $f",
    "git restore --staged $f",
    "git reset --hard",
    "git reset --hard HEAD~",
    "git reset --soft $b",
    "git reset $b",
    "git clean -fd",
    "git stash",
    "git stash -u -m $n",
    "git stash pop",
    "git stash apply --index",
    "git stash drop \"stash@{$((n % 2))}\"",
    "git switch -c $b",
    "git switch $b",
    "git checkout -f $b",
    "git checkout -f -B $b $c",
    "git switch --detach $b",
    "git branch -f $b $c",
    "git branch -D $b",
    "git branch -m $b $c",
    "git tag -f t$((n % 3))",
    "git tag -af t$((n % 3)) -m $n",
    "git tag -d t$((n % 3))",
    "git notes add -fm $n",
    "git merge $b",
    "git merge --no-ff --no-commit $b",
    "git merge --squash $b",
    "git rebase $b",
    "git rebase --autostash -i $b",
    "git cherry-pick $b",
    "git revert HEAD",
    "git add -A; for op in rebase merge cherry-pick revert; do git $op --continue; done",
    "git add -A; for op in rebase merge cherry-pick revert; do git $op --continue; done",
    "for op in rebase merge cherry-pick revert; do git $op --abort; done",
    "git pack-refs --all",
    "git gc",
};

static const char *random_step(uint64_t *seed)
{
    static const char *const files[] = { "a.txt", "b.txt", "d/e", "d.e" };
    static const char *const branches[] = { "main", "one", "two", "two/sub" };
    const char *file = files[seeded_random(seed, 4)], *branch = branches[seeded_random(seed, 4)];
    const char *other = branches[seeded_random(seed, 4)];
    uint32_t number = seeded_random(seed, 1000);

    return fmt("f=%s b=%s c=%s n=%u; { %s; } >/dev/null 2>&1; echo $?", file, branch, other, number,
               steps[seeded_random(seed, ARRAY_LEN(steps))]);
}

#define SAME_TIME "export GIT_{AUTHOR,COMMITTER}_DATE='1000000000 +0000' GIT_EDITOR=true; "
#define ALL_STATE                                                                                  \
    "{ " GIT_STATE "; find . -name .git -prune -o -type f -exec cksum {} + -o -printf '%p %l\\n' " \
    "| LC_ALL=C sort; } 2>&1; :"

static const char *bare(const char *code)
{
    const char *script = put_file(scratch_path("script"), code);

    return on_host("cd '%s'; %s bash '%s'", scratch_path("bare"),
                   geteuid() ? "" : "setpriv --reuid=65534 --regid=65534 --clear-groups", script);
}

static const char *as_person(const char *code)
{
    return on_host("bash '%s'", put_file(scratch_path("script"), code));
}

Test(git_random, refs_index_and_files_are_as_without_codecell)
{
    static const char start[] =
        SAME_TIME "git init -q; echo a >a.txt; git add -A; git commit -qm first; git branch one";
    uint64_t seed = strtoull(getenv("TEST_SEED") ?: "1", NULL, 10);
    long rounds = strtol(getenv("TEST_ROUNDS") ?: IS_SANITIZED ? "30" : "120", NULL, 10);
    const char *story = "";

    set_up_person();
    on_host("mkdir -m 777 '%s'; chmod a+rx '%s' ~; git config --global safe.directory '*'",
            scratch_path("bare"), scratch_dir());
    bare(start);
    as_person(start);

    struct client *client = serve();
    for (long round = 0; round < rounds; round++) {
        const char *step = random_step(&seed), *code = fmt(SAME_TIME "%s", step);
        uint32_t who = seeded_random(&seed, 6);

        /* Only the sandbox's git can go on with a rebase that began there. */
        bool is_person = who == 0 && !exists(scratch_path("bare/.git/rebase-merge"));
        const char *wanted = bare(fmt("%s; %s", code, ALL_STATE));
        const struct reply *reply =
            is_person ? NULL : sh(client, code, who % 2 ? IN_SESSION : NULL);
        const char *status = reply ? field_text(reply, "stdout") : as_person(code);
        const char *outside = fmt("%s%s", status, as_person(ALL_STATE));
        const char *inside = fmt("%s%s", status, field_text(sh(client, ALL_STATE), "stdout"));

        story = fmt("%s%s: %s\n%s", story, is_person ? "person" : "code", step,
                    reply ? notices_of(reply) : "");
        cr_assert(streq(outside, wanted) && streq(inside, wanted),
                  "after\n%s\nbare:\n%s\nthe person's:\n%s\ncode's:\n%s",
                  story + strlen(story) - MIN(strlen(story), 4000), wanted, outside, inside);
    }
    expect_sound();
}
