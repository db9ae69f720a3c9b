/* A repository for the tests of git, and the person who works in it. */
#pragma once

#include "e2e/history_support.h"

/* Runs a command in the workspace with the test's home, and returns what it printed. */
#define on_host(...) run_on_host(fmt(__VA_ARGS__))

static inline const char *run_on_host(const char *command)
{
    in_project("export HOME='%s' GIT_EDITOR=true LC_ALL=C PATH=/usr/bin:/bin; "
               "unset XDG_CONFIG_HOME; { set -e; %s\n} >'%s'",
               in_home(""), command, scratch_path("printed"));
    return get_file(scratch_path("printed"));
}

static inline void set_up_person(void)
{
    need_git();
    put_file(in_home(".gitconfig"), "[user]\nname = Test\nemail = test@a.test\n"
                                    "[init]\ndefaultBranch = main\n"
                                    "[advice]\ndetachedHead = false\n");
}

/* It has a.txt and b.txt, whatever else the workspace holds, and one commit. */
static inline void make_repository(const char *flags)
{
    set_up_person();
    on_host("git init -q %s; echo a >a.txt; echo b >b.txt; git add -A; git commit -qm first",
            flags);
}

static inline struct client *serve_repository(void)
{
    make_repository("");
    return serve();
}

/* Bash that stops at its first failure, and must not have one. */
static inline const struct reply *in_sandbox(struct client *client, const char *code)
{
    return expect_ok(sh(client, fmt("set -e; %s", code)));
}

/* `main` and `side` have each changed a.txt, and `main` is checked out. */
static inline void make_conflict(void)
{
    on_host("git switch -qc side; echo side >a.txt; git commit -qam side;"
            "git switch -q main; echo main >a.txt; git commit -qam main");
}

#define LOG "git log --format=%s"
#define STATUS "git status --porcelain"
#define expect_on_host(command, wanted) expect_text(run_on_host(command), wanted)

/* The refs that are the person's, the index and the status. */
#define GIT_STATE                                                                                  \
    "git for-each-ref --format='%(refname) %(objectname)' | grep -v ^refs/codecell/ || :;"         \
    "git rev-parse HEAD --symbolic-full-name HEAD; git stash list --format='%H %gs';"              \
    "git ls-files --stage; git --no-optional-locks status --porcelain"

static inline void expect_sound(void)
{
    expect_on_host(
        "git fsck --strict --no-dangling --no-progress 2>&1 | grep -v ^notice || :;"
        "find \"$(git rev-parse --git-common-dir)\" -name '*.lock' -o -name '.codecell*'",
        "");
}
