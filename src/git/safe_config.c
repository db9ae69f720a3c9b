#include "git/safe_config.h"

#include "base/path.h"

#include <fnmatch.h>

#define MAX_FILES 32
#define URL_ENDS " \t\r\n\"" /* within other text */

enum key_use {
    KEY_DROPPED,
    KEY_INERT,   /* is safe even if code chose the value */
    KEY_SHOWN,   /* holds no secret, but may name a program */
    KEY_LIST,    /* names a text file */
    KEY_INCLUDE, /* names more settings */
};

/* Extended patterns for fnmatch(). The first that matches counts, and the rest are dropped. */
static const struct {
    const char *pattern;
    enum key_use use;
} keys[] = {
    { "@(user|author|committer).@(name|email)", KEY_INERT },
    { "core.@(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|symlinks|autocrlf|"
      "safecrlf|eol|sparsecheckout|sparsecheckoutcone|precomposeunicode)",
      KEY_INERT },
    { "extensions.@(objectformat|refstorage|worktreeconfig|relativeworktrees)", KEY_INERT },
    { "remote.*.@(url|pushurl|fetch|push|mirror|tagopt|prune)", KEY_INERT },
    { "branch.*.@(remote|pushremote|merge|rebase)", KEY_INERT },
    { "submodule.*.@(url|active|branch)", KEY_INERT },
    { "lfs.repositoryformatversion", KEY_INERT },

    { "@(core.excludesfile|core.attributesfile|commit.template)", KEY_LIST },
    { "@(include|includeif.*).path", KEY_INCLUDE },

    /* These would wait for a person, need a key, or go where no sandbox can follow. */
    { "*.@(gpgsign|forcesignannotated|showsignature|verifysignatures|pushoption|tool|guitool)",
      KEY_DROPPED },
    { "@(init.templatedir|index.sparse|index.skiphash|feature.manyfiles)", KEY_DROPPED },

    { "core.@(worktree|hookspath|whitespace|quotepath|abbrev|commentchar|commentstring|checkstat|"
      "trustctime|bigfilethreshold|checkroundtripencoding|protecthfs|protectntfs|notesref)",
      KEY_SHOWN },
    { "@(add|advice|alias|am|apply|blame|branch|checkout|clean|clone|color|column|commit|diff|"
      "feature|fetch|filter|format|grep|help|i18n|index|init|log|mailmap|merge|notes|pretty|pull|"
      "push|rebase|remotes|rerere|revert|stash|status|submodule|tag|trailer|versionsort|"
      "worktree).*",
      KEY_SHOWN },
    { "@(user.useconfigonly|remote.pushdefault|url.*.*insteadof)", KEY_SHOWN },
    /* With these, even `git status` may fetch. */
    { "@(extensions.*|remote.*.promisor|remote.*.partialclonefilter)", KEY_SHOWN },
    { "lfs.@(url|pushurl|fetchinclude|fetchexclude)", KEY_SHOWN },
};

static enum key_use use_of(const char *key)
{
    ARRAY_FOREACH(known, keys)
        if (fnmatch(known->pattern, key, FNM_CASEFOLD | FNM_EXTMATCH) == 0)
            return known->use;
    return KEY_DROPPED;
}

/* People leave any character unescaped in a password. An "@" after a slash begins a name. */
static const char *past_user_info(const char *start, const char *end)
{
    for (const char *at = end; at-- > start;)
        if (*at == '@' && (at == start || at[-1] != '/' || memchr(start, ':', at - start)))
            return at + 1;
    return start;
}

void safe_config_strip_urls(struct buf *out, const char *text)
{
    bool is_one_url = after_prefix(text + strspn(text, ALPHANUMERIC "+-.:"), "//");

    for (const char *start; (start = strstr(text, "://"));) {
        start += strlen("://");
        buf_add(out, text, start - text);
        text = start + strcspn(start, is_one_url ? "" : URL_ENDS);

        /* ssh's usual account is no secret, and forges need it. */
        const char *host = past_user_info(start, text);
        if (host == after_prefix(start, "git@"))
            host = start;
        buf_add(out, host, (const char *)(memchr(host, '?', text - host) ?: text) - host);
    }
    buf_add_str(out, text);
}

struct config_file {
    struct safe_config *config;
    const char *path;
    struct git_config_writer *writer;
};

static void add_setting(void *data, const char *key, const char *value);

/* Conditions are left for git to work out, so each file stays a file of its own. */
static void add_copy(const struct config_file *file, const char *key, const char *value)
{
    struct safe_config *config = file->config;
    cleanup(git_config_writer_done) struct git_config_writer copy = { 0 };
    cleanup_free char *expanded = path_expand_home(value), *dir = path_parent(file->path);
    cleanup_free char *path = *expanded == '/' ? xstrdup(expanded) : path_join(dir, expanded);
    cleanup_buf struct buf text = { 0 };

    if (!config->read || ++config->file_count > MAX_FILES ||
        !config->read(config->data, path, &text))
        return;
    if (use_of(key) == KEY_INCLUDE)
        git_config_parse(buf_str(&text), text.len, add_setting,
                         &(struct config_file){ config, path, &copy });

    cleanup_free char *name = xasprintf("%s%zu", config->prefix, config->copies.len);
    strv_add(&config->copies, buf_str(use_of(key) == KEY_INCLUDE ? &copy.text : &text));
    git_config_write(file->writer, key, name);
}

static void add_setting(void *data, const char *key, const char *value)
{
    const struct config_file *file = data;
    struct safe_config *config = file->config;
    cleanup_buf struct buf safe_key = { 0 }, safe_value = { 0 };
    enum key_use use = use_of(key);

    if (use == KEY_DROPPED || (config->is_for_host && use != KEY_INERT)) {
        config->has_cut = true;
        return;
    }
    if (use == KEY_INCLUDE || (use == KEY_LIST && config->copies_lists && strspn(value, "/~"))) {
        add_copy(file, key, value);
        return;
    }

    cleanup_free char *section = xstrndup(key, strrchr(key, '.') - key);
    safe_config_strip_urls(&safe_key, section);
    buf_add_str(&safe_key, key + strlen(section));
    safe_config_strip_urls(&safe_value, value);
    bool has_secret = !streq(safe_key.data, key) || !streq(buf_str(&safe_value), value);

    config->has_cut |= has_secret && !config->is_for_host;
    if (config->is_for_host)
        git_config_write(file->writer, key, value);
    /* Such a rule is there to add the token, or to send a public address through ssh. */
    else if (fnmatch("url.*", key, FNM_CASEFOLD) != 0 || (!has_secret && !strchr(key, '@')))
        git_config_write(file->writer, safe_key.data, buf_str(&safe_value));
}

void safe_config_add(struct safe_config *config, const char *path, const struct buf *text)
{
    git_config_parse(buf_str(text), text->len, add_setting,
                     &(struct config_file){ config, path, &config->writer });
}

void safe_config_done(struct safe_config *config)
{
    git_config_writer_done(&config->writer);
    strv_done(&config->copies);
}
