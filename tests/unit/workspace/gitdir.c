#include "git/gitdir.h"
#include "fixture.h"
#include "support/machine.h"

TestSuite(gitdir, .fini = close_workspace, .timeout = 120);

/* Makes the repository ../main and runs the command in it. */
static void with_repository(const char *command)
{
    require_program("git");
    enter_project();
    host_shell("mkdir ../main && cd ../main && " GIT "init -q && " GIT
               "commit -q --allow-empty -m first && %s",
               command);
}

/* Relative to the scratch directory. */
static const char *git_dirs(void)
{
    cleanup_strv struct strv dirs = { 0 };
    const char *text = "";

    if (!workspace)
        open_workspace("", "", "");
    workspace_git_dirs(workspace, &dirs);
    STRV_FOREACH(dir, &dirs)
        text = fmt("%s%s%s", text, *text ? " " : "", path_within(dir, scratch_dir()));
    return text;
}

Test(gitdir, a_linked_worktree_gets_its_repository)
{
    with_repository(GIT "worktree add -q ../project");
    expect_text(git_dirs(), "main/.git main/.git/worktrees/project");
}

Test(gitdir, a_submodule_gets_its_own_directory)
{
    with_repository("cd .. && rmdir project && " GIT "init -q && " GIT
                    "submodule -q add ./main project 2>/dev/null");
    expect_text(git_dirs(), ".git/modules/project");
}

Test(gitdir, a_planted_file_gets_nothing)
{
    static const char *const plants[] = {
        "echo gitdir: ../main/.git >.git",
        "echo gitdir: ../main/.git/worktrees/nested >.git",
        "echo gitdir: ../main/.git/worktrees/nested >.git; rm -r nested; ln -s . nested",
        ("mkdir ../fake; echo $PWD/.git >../fake/gitdir; echo ../main/.git >../fake/commondir; "
         "echo gitdir: ../fake >.git"),
        "echo gitdir: / >.git",
        "ln -s ../main/.git .git",
        "mkfifo .git",
    };

    with_repository(GIT "worktree add -q ../project/nested");
    ARRAY_FOREACH(plant, plants) {
        host_shell("rm -f .git; %s", *plant);
        cr_expect_str_empty(git_dirs(), "%s", *plant);
    }
}
