#include "workspace/git_targets.h"

#include "base/beneath.h"
#include "base/dir.h"
#include "base/path.h"
#include "git/git_config.h"
#include "git/gitdir.h"
#include "profile/host_files.h"

#include <fnmatch.h>

/* For one repository. */
#define MAX_CONFIG_FILES 100
#define MAX_LOOKUPS 10000

#define QUOTES "\"'"
#define WORD_ENDS QUOTES " \t\n;|&()<>`=!"

struct git_search {
    struct git_targets *targets;
    const char *top;
    const char *file; /* that is being read */
    size_t bytes, files, lookups;
};

static char *resolve(const char *dir, const char *path)
{
    cleanup_free char *expanded = path_expand_home(path);

    return *expanded == '/' ? take_ptr(expanded) : path_join(dir, expanded);
}

static mode_t type_of(const char *path)
{
    struct stat st;

    return stat(path, &st) == 0 ? st.st_mode & S_IFMT : 0;
}

static void add_source(struct git_search *search, const char *path)
{
    strv_add(&search->targets->paths, path);
    strv_add(&search->targets->sources, path);
}

static void add_hooks(struct git_search *search, const char *dir)
{
    cleanup_strv struct strv names = { 0 };

    add_source(search, dir);
    dir_list(AT_FDCWD, dir, MAX_LOOKUPS, &names);
    STRV_FOREACH(name, &names)
        if (search->lookups++ < MAX_LOOKUPS && !ends_with(name, ".sample"))
            strv_push(&search->targets->paths, path_join(dir, name));
}

static void add_word(struct git_search *search, const char *word, bool is_program)
{
    if (search->lookups++ >= MAX_LOOKUPS)
        return;

    cleanup_free char *path = resolve(search->top, word);
    mode_t type = type_of(path);
    const char *slash = strchr(word, '/');

    /* As in $(git rev-parse --show-toplevel)/tool, or $PWD/tool. */
    if (!type && slash && strchr("/$", *word))
        add_word(search, slash + strspn(slash, "/"), false);
    if (type == S_IFREG || (!type && slash && is_program))
        strv_push(&search->targets->paths, take_ptr(path));
}

/* No shell is imitated: any word that names a file may be the script. */
static void add_command(struct git_search *search, const char *command, bool needs_slash)
{
    cleanup_strv struct strv words = { 0 };

    strv_split(&words, command, WORD_ENDS);
    strv_split(&words, command, QUOTES);
    STRV_FOREACH(word, &words)
        if (!needs_slash || strchr(word, '/') || ends_with(word, ".sh") || ends_with(word, ".py"))
            add_word(search, word,
                     !strchr(word, ' ') && (word == *words.items || after_prefix(word, "./")));
}

static void add_config(struct git_search *search, const char *dir, const char *name);

static void add_repository(struct git_search *search, const char *dir)
{
    cleanup_free char *hooks = path_join(dir, "hooks");

    add_hooks(search, hooks);
    add_config(search, dir, "config");
}

static void on_setting(void *data, const char *key, const char *value)
{
    struct git_search *search = data;
    const struct git_key *known = git_keys;

    while (known->pattern && fnmatch(known->pattern, key, FNM_CASEFOLD) != 0)
        known++;
    if (!known->pattern || !*value || search->lookups++ >= MAX_LOOKUPS)
        return;

    cleanup_free char *path = resolve(search->top, after_prefix(value, "file://") ?: value);
    cleanup_free char *beside = path_parent(search->file), *head = path_join(path, "HEAD");
    if (known->kind == GIT_KEY_INCLUDE)
        add_config(search, beside, value);
    else if (known->kind == GIT_KEY_HOOKS)
        add_hooks(search, path);
    else if (known->kind != GIT_KEY_REPOSITORY)
        add_command(search, value, known->kind == GIT_KEY_ALIAS);
    else if (type_of(head) == S_IFREG)
        add_repository(search, path);
}

static void add_config(struct git_search *search, const char *dir, const char *name)
{
    cleanup_free char *path = resolve(dir, name);
    cleanup_buf struct buf text = { 0 };

    add_source(search, path);
    if (++search->files > MAX_CONFIG_FILES || search->bytes > GIT_CONFIG_MAX_BYTES)
        return;
    git_config_read(path, &text);
    search->bytes += text.len;

    const char *outer = search->file;
    search->file = path;
    git_config_parse(text.data, text.len, on_setting, search);
    search->file = outer;
}

void git_targets_add(struct git_targets *targets, const char *top, bool has_repository)
{
    struct git_search search = { targets, top };
    cleanup_free char *ours = path_config_dir(), *config_home = path_parent(ours);
    cleanup_strv struct strv dirs = { 0 };

    add_config(&search, "/", env_value("GIT_CONFIG_SYSTEM") ?: "/etc/gitconfig");
    add_config(&search, "/", env_value("GIT_CONFIG_GLOBAL") ?: "~/.gitconfig");
    add_config(&search, config_home, "git/config");
    if (has_repository)
        gitdir_named(top, &dirs);
    STRV_FOREACH(dir, &dirs) {
        strv_add(&targets->paths, dir);
        add_repository(&search, dir);
        add_config(&search, dir, "config.worktree");
    }
}

void git_targets_done(struct git_targets *targets)
{
    strv_done(&targets->paths);
    strv_done(&targets->sources);
}
