#include "workspace/rules.h"

#include "base/path.h"
#include "index/generated.h"

#include <ctype.h>
#include <fnmatch.h>
#include <sys/stat.h>

#define WILDCARDS "*?[\\"

static char *folded(const struct rules *rules, const char *text)
{
    char *copy = xstrdup(text);

    for (char *at = copy; rules->folds_case && *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return copy;
}

static bool may_match(char wanted, char found)
{
    return wanted == found || wanted == '*' || wanted == '?' || wanted == '[' || wanted == ']' ||
           wanted == '\\';
}

/* Every entry of the index meets every pattern, and few agree at both ends. */
static bool fits(const char *pattern, const char *path)
{
    return may_match(*pattern, *path) &&
           (!*path || may_match(pattern[strlen(pattern) - 1], path[strlen(path) - 1])) &&
           fnmatch(pattern, path, 0) == 0;
}

/* Spells a pattern as paths in the tree are spelt. */
static void add_spellings(struct strv *out, const char *pattern)
{
    cleanup_strv struct strv parts = { 0 };

    strv_split(&parts, after_prefix(pattern, "./") ?: pattern, "/");
    char *text = strv_join(&parts, "/");
    const char *at_root = after_prefix(text, "**/");

    strv_push(out, text);
    if (at_root)
        strv_add(out, at_root);
}

static void add_profile_rules(struct rules *rules, const struct strv *patterns,
                              enum guard_kind kind)
{
    cleanup_strv struct strv texts = { 0 };

    STRV_FOREACH(pattern, patterns) {
        /* Blanks at either end are more likely a slip than part of a name, so both count. */
        cleanup_free char *trimmed = xstrdup(pattern + strspn(pattern, " \t"));

        for (size_t len = strlen(trimmed); len > 0 && isspace((unsigned char)trimmed[len - 1]);)
            trimmed[--len] = '\0';
        add_spellings(&texts, pattern);
        if (!streq(trimmed, pattern))
            add_spellings(&texts, trimmed);
    }
    STRV_FOREACH(text, &texts)
        if (!strv_contains(&rules->exceptions, text))
            rules_add(rules, text, kind, RULE_PROFILE);
}

void rules_init(struct rules *rules, const struct strv *protect, const struct strv *hide,
                const struct strv *exceptions)
{
    *rules = (struct rules){ 0 };
    STRV_FOREACH(exception, exceptions)
        add_spellings(&rules->exceptions, exception);
    add_profile_rules(rules, protect, GUARD_READ_ONLY);
    add_profile_rules(rules, hide, GUARD_HIDDEN);
}

void rules_done(struct rules *rules)
{
    pathmap_done(&rules->paths);
    pathmap_done(&rules->patterns);
    strv_done(&rules->exceptions);
}

static void copy_map(const struct rules *rules, struct pathmap *to, const struct pathmap *from)
{
    PATHMAP_FOREACH(struct rule, rule, from) {
        cleanup_free char *text = folded(rules, pathmap_path(rule));
        struct rule *copy = pathmap_put(struct rule, to, text);

        for (size_t i = 0; i < RULE_ORIGIN_COUNT; i++)
            copy->kinds[i] |= rule->kinds[i];
    }
}

void rules_copy(struct rules *rules, const struct rules *from, bool folds_case)
{
    *rules = (struct rules){ .folds_case = folds_case };
    copy_map(rules, &rules->paths, &from->paths);
    copy_map(rules, &rules->patterns, &from->patterns);
    STRV_FOREACH(exception, &from->exceptions)
        strv_push(&rules->exceptions, folded(rules, exception));
}

static bool is_excepted(const struct rules *rules, const char *path)
{
    STRV_FOREACH(exception, &rules->exceptions)
        if (fits(exception, path))
            return true;
    return false;
}

bool rules_add(struct rules *rules, const char *text, unsigned kinds, enum rule_origin origin)
{
    cleanup_free char *key = folded(rules, text);
    bool is_path = origin != RULE_PROFILE || !strpbrk(key, WILDCARDS);

    if (!*key || (is_path && origin != RULE_FIRM && is_excepted(rules, key)))
        return false;

    struct rule *rule = pathmap_put(struct rule, is_path ? &rules->paths : &rules->patterns, key);
    bool is_new = kinds & ~rule->kinds[origin];
    rule->kinds[origin] |= kinds;
    rule->stale &= origin == RULE_LINKED ? ~kinds : ~0U;
    return is_new;
}

void rules_mark_stale(struct rules *rules)
{
    PATHMAP_FOREACH(struct rule, rule, &rules->paths)
        rule->stale = rule->kinds[RULE_LINKED];
}

void rules_drop_stale(struct rules *rules)
{
    for (struct rule *rule = pathmap_first(&rules->paths), *next; rule; rule = next) {
        next = pathmap_next(rule);
        rule->kinds[RULE_LINKED] &= ~rule->stale;
        rule->stale = 0;
        if (memcmp(rule, &(struct rule){ 0 }, sizeof *rule) == 0)
            pathmap_remove(&rules->paths, rule);
    }
}

static const struct host_file *find_host_file(const char *path)
{
    const char *name = path_name(path);

    for (const struct host_file *file = host_files; file->pattern; file++)
        if (fits(file->pattern, file->flags & HOST_FILE_ANYWHERE ? name : path))
            return file;
    return NULL;
}

const struct host_file *rules_host_file(const struct rules *rules, const char *path)
{
    cleanup_free char *key = folded(rules, path);

    return find_host_file(key);
}

static bool is_named_as_secret(const char *name)
{
    static const char *const templates[] = { ".example", ".sample", ".template", ".tmpl",
                                             ".tpl",     ".dist",   ".schema" };

    if (!streq(name, ".env") && !after_prefix(name, ".env."))
        return false;
    ARRAY_FOREACH(ending, templates)
        if (ends_with(name, *ending))
            return false;
    return true;
}

/* Of the rules that no profile lists. A path that the profile does name is as it says. */
static unsigned built_in_kinds(const struct rules *rules, const char *path)
{
    if (generated_encloses(path, GENERATED_DEPENDENCY))
        return 0;

    const struct host_file *file = strchr(path, '/') ? find_host_file(path) : NULL;
    unsigned kinds = is_named_as_secret(path_name(path)) ? GUARD_SECRET : 0;

    if (file && file->flags & HOST_FILE_ANYWHERE)
        kinds |= file->flags & HOST_FILE_MARKER ? GUARD_MARKER : GUARD_READ_ONLY;
    if (!kinds)
        return 0;

    const struct rule *listed = pathmap_find(&rules->paths, path);
    return listed && listed->kinds[RULE_PROFILE] ? 0 : kinds;
}

/* Past a link a wildcard cannot be matched, so the directory that it lies in stands for it. */
static void visit_pattern_beyond(const struct rule *rule, const char *path, rule_fn *visit,
                                 void *data)
{
    const char *text = pathmap_path(rule);

    /* Only a parent that the pattern spells out counts, or a wildcard would take every symlink. */
    for (const char *slash = text; (slash = strchr(slash, '/')); slash++) {
        cleanup_free char *parent = xstrndup(text, slash - text);

        if (streq(path_name(parent), path_name(path)) && fits(parent, path)) {
            cleanup_free char *plain = xstrndup(slash + 1, strcspn(slash + 1, WILDCARDS));
            cleanup_free char *dir = path_parent(plain);

            visit(data, rule, streq(plain, slash + 1) ? plain : dir);
            return;
        }
    }
}

static void visit_rules(const struct rules *rules, const char *path, bool is_link, rule_fn *visit,
                        void *data)
{
    struct rule built_in = { .kinds[RULE_PROFILE] = built_in_kinds(rules, path) };

    if (built_in.kinds[RULE_PROFILE])
        visit(data, &built_in, "");
    PATHMAP_WALK(struct rule, rule, pathmap_from(&rules->paths, path), pathmap_next)
    {
        if (is_link ? !path_within(pathmap_path(rule), path) : !streq(pathmap_path(rule), path))
            break;
        visit(data, rule, path_within(pathmap_path(rule), path));
    }
    PATHMAP_FOREACH(struct rule, rule, &rules->patterns) {
        if (fits(pathmap_path(rule), path))
            visit(data, rule, "");
        else if (is_link)
            visit_pattern_beyond(rule, path, visit, data);
    }
}

void rules_visit_link(const struct rules *rules, const char *path, rule_fn *visit, void *data)
{
    cleanup_free char *key = folded(rules, path);

    visit_rules(rules, key, true, visit, data);
}

static void gather(void *data, const struct rule *rule, maybe_unused const char *beyond)
{
    struct rule *all = data;

    for (size_t i = 0; i < RULE_ORIGIN_COUNT; i++)
        all->kinds[i] |= rule->kinds[i];
}

struct match rules_match(const struct rules *rules, const char *path, mode_t mode)
{
    cleanup_free char *copy = rules->folds_case ? folded(rules, path) : NULL;
    struct rule all = { 0 };

    visit_rules(rules, copy ?: path, S_ISLNK(mode), gather, &all);

    /* A directory called .env is usually a virtual environment. */
    unsigned possible = S_ISDIR(mode) ? ~(unsigned)GUARD_SECRET : ~0U;
    unsigned lasting = (all.kinds[RULE_PROFILE] | all.kinds[RULE_SERVER]) & possible;
    unsigned linked = all.kinds[RULE_LINKED] & possible, firm = all.kinds[RULE_FIRM];
    if ((lasting || linked) && is_excepted(rules, copy ?: path))
        lasting = linked = 0;
    return (struct match){ lasting | linked | firm, lasting | firm, firm };
}
