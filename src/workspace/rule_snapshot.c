#include "workspace/rule_snapshot.h"

#include <sys/stat.h>

struct rule_snapshot {
    unsigned references;
    struct rules rules;
};

struct rule_snapshot *rule_snapshot_new(const struct rules *rules)
{
    struct rule_snapshot *snapshot = xnew(struct rule_snapshot);

    snapshot->references = 1;
    rules_copy(&snapshot->rules, rules, rules->folds_case);
    return snapshot;
}

struct rule_snapshot *rule_snapshot_ref(struct rule_snapshot *snapshot)
{
    snapshot->references++;
    return snapshot;
}

void rule_snapshot_unref(struct rule_snapshot *snapshot)
{
    if (!snapshot || --snapshot->references > 0)
        return;
    rules_done(&snapshot->rules);
    free(snapshot);
}

void rule_snapshot_subtract(const struct rule_snapshot *a, const struct rule_snapshot *b,
                            struct strv *paths)
{
    PATHMAP_FOREACH(struct rule, rule, &a->rules.paths)
        if (!pathmap_find(&b->rules.paths, pathmap_path(rule)) &&
            !ends_with(pathmap_path(rule), "/"))
            strv_add(paths, pathmap_path(rule));
}

bool rule_snapshot_names(const struct rule_snapshot *snapshot, const char *path, mode_t mode)
{
    return rules_match(&snapshot->rules, path, mode).kinds & ~GUARD_MARKER;
}

bool rule_snapshot_links_to(const struct rule_snapshot *snapshot, const char *path)
{
    struct match match = rules_match(&snapshot->rules, path, S_IFREG);

    return match.kinds && !match.lasting;
}

bool rule_snapshot_encloses(const struct rule_snapshot *snapshot, const char *path)
{
    cleanup_free char *above = xstrdup(path);

    for (char *slash; (slash = strrchr(above, '/'));) {
        *slash = '\0';
        if (rule_snapshot_names(snapshot, above, S_IFDIR))
            return true;
    }
    return false;
}

bool rule_snapshot_hides(const struct rule_snapshot *snapshot, const char *path)
{
    cleanup_free char *above = xstrdup(path);

    for (char *slash; (slash = strrchr(above, '/'));) {
        *slash = '\0';
        if (rules_match(&snapshot->rules, above, S_IFDIR).kinds & GUARD_HIDDEN)
            return true;
    }
    return rules_match(&snapshot->rules, path, S_IFREG).kinds & (GUARD_HIDDEN | GUARD_SECRET);
}

/* What a word begins with. A rule's is followed by a letter for the kinds from each origin. */
enum word_tag {
    WORD_FOLDS_CASE = 'f',
    WORD_EXCEPTION = 'e',
    WORD_PATH = 'p',
    WORD_PATTERN = 'w',
};

static void save_map(const struct pathmap *map, enum word_tag tag, struct strv *words)
{
    PATHMAP_FOREACH(const struct rule, rule, map) {
        char kinds[RULE_ORIGIN_COUNT + 1] = "";

        for (size_t i = 0; i < RULE_ORIGIN_COUNT; i++)
            kinds[i] = (char)('a' + rule->kinds[i]);
        strv_addf(words, "%c%s%s", tag, kinds, pathmap_path(rule));
    }
}

void rule_snapshot_save(const struct rule_snapshot *snapshot, struct strv *words)
{
    if (snapshot->rules.folds_case)
        strv_addf(words, "%c", WORD_FOLDS_CASE);
    STRV_FOREACH(exception, &snapshot->rules.exceptions)
        strv_addf(words, "%c%s", WORD_EXCEPTION, exception);
    save_map(&snapshot->rules.paths, WORD_PATH, words);
    save_map(&snapshot->rules.patterns, WORD_PATTERN, words);
}

struct rule_snapshot *rule_snapshot_load(const struct strv *words)
{
    struct rule_snapshot *snapshot = rule_snapshot_new(&(struct rules){ 0 });
    struct rules *rules = &snapshot->rules;

    STRV_FOREACH(word, words) {
        rules->folds_case |= *word == WORD_FOLDS_CASE;
        if (*word == WORD_EXCEPTION) {
            strv_add(&rules->exceptions, word + 1);
        } else if (strlen(word) > RULE_ORIGIN_COUNT) {
            struct rule *rule =
                pathmap_put(struct rule, *word == WORD_PATH ? &rules->paths : &rules->patterns,
                            word + 1 + RULE_ORIGIN_COUNT);

            for (size_t i = 0; i < RULE_ORIGIN_COUNT; i++)
                rule->kinds[i] = word[1 + i] - 'a';
        }
    }
    return snapshot;
}
