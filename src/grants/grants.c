#include "grants/grants.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/schema.h"
#include "net/allow.h"
#include "profile/layer.h"

#include <sys/file.h>

#define VERSION 1
#define LOCK_FILE "grants.lock"

static const struct {
    const char *key, *flag;
} kinds[] = {
    [GRANT_HOST] = { "hosts", "" },
    [GRANT_PATH] = { "paths", "--path " },
    [GRANT_PORT] = { "ports", "--publish " },
};

int grants_read(const char *dir, struct grants *grants, struct error *err)
{
    cleanup_free char *path = path_join(dir, GRANTS_FILE);
    cleanup(layer_done) struct layer file = { .kind = "grants" };

    if (access(path, F_OK) < 0)
        return 0;
    if (layer_read(&file, path, err) < 0)
        return fail(err, -EINVAL,
                    "%s. Nothing is granted until that is put right or the file removed",
                    err->text);
    for (enum grant_kind kind = 0; kind < GRANT_KIND_COUNT; kind++)
        json_get_strings(json_get(file.json, kinds[kind].key), &grants->of[kind]);
    return 0;
}

void grants_done(struct grants *grants)
{
    ARRAY_FOREACH(list, grants->of)
        strv_done(list);
}

static bool lacks_port(const struct grant_change *change)
{
    struct allow_rule rule;

    return change->kind == GRANT_HOST && !allow_rule_parse(change->value, &rule) && !rule.host.port;
}

static void add(struct strv *list, const struct grant_change *change)
{
    if (lacks_port(change)) {
        strv_addf(list, "%s:%d", change->value, PORT_HTTP);
        strv_addf(list, "%s:%d", change->value, PORT_HTTPS);
    } else {
        strv_add(list, change->value);
    }
    strv_sort(list);
}

static void revoke_from(struct strv *list, const struct grant_change *change)
{
    struct strv kept = { 0 };

    STRV_FOREACH(value, list) {
        const char *rest = after_prefix(value, change->value);

        if (!rest || (*rest && !(*rest == ':' && lacks_port(change))))
            strv_add(&kept, value);
    }
    strv_done(list);
    *list = kept;
}

static int write_grants(const char *dir, const struct grants *grants, struct error *err)
{
    cleanup_json cJSON *file = cJSON_CreateObject(), *schema = json_embedded("schemas/grants.json");
    cleanup_free char *path = path_join(dir, GRANTS_FILE);

    cJSON_AddNumberToObject(file, "version", VERSION);
    for (enum grant_kind kind = 0; kind < GRANT_KIND_COUNT; kind++)
        json_add_strings(file, kinds[kind].key, &grants->of[kind]);
    if (schema_check(schema, file, "", NULL, err) < 0)
        return fail(err, -E2BIG, "that cannot be stored: %s. Revoke a grant, or use a profile",
                    err->text);

    cleanup_free char *text = json_print(file);
    int r = replace_file(path, text, strlen(text), 0600);
    return r < 0 ? fail(err, r, "cannot write %s: %s", path, strerror(-r)) : 0;
}

int grants_change(const char *dir, const struct grant_change *change, struct error *err)
{
    cleanup_free char *lock_path = path_join(dir, LOCK_FILE);
    cleanup(grants_done) struct grants grants = { 0 };
    struct strv *list = &grants.of[change->kind];

    path_make_dirs(dir);
    cleanup_fd int lock = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lock < 0 || TEMP_FAILURE_RETRY(flock(lock, LOCK_EX)) < 0)
        return fail_errno(err, "cannot lock %s", lock_path);
    if (grants_read(dir, &grants, err) < 0)
        return -EINVAL;

    strv_sort(list);
    size_t before = list->len;
    (change->revokes ? revoke_from : add)(list, change);
    return list->len == before ? 0 : write_grants(dir, &grants, err) ?: 1;
}

char *grant_arguments(enum grant_kind kind, const char *value)
{
    struct buf text = { 0 };

    buf_add_str(&text, kinds[kind].flag);
    buf_add_shell_word(&text, value);
    return buf_take(&text);
}

void grants_list(const struct grants *grants, struct strv *lines)
{
    for (enum grant_kind kind = 0; kind < GRANT_KIND_COUNT; kind++)
        STRV_FOREACH(value, &grants->of[kind])
            strv_push(lines, grant_arguments(kind, value));
}

char *grant_advice(const struct profile *profile, const char *entry)
{
    cleanup_free char *word = grant_arguments(GRANT_HOST, entry);

    return profile->grants ? xasprintf("run `codecell allow %s`", word)
                           : xasprintf("start codecell with --allow-host %s", word);
}

const char *grant_path_objection(const char *path, const char *state_dir)
{
    static const char *const own[] = { "/run", "/var/run", "/proc", "/sys", "/dev", "/etc" };
    cleanup_free char *config = path_config_dir();
    const char *homes[] = { path_home(), path_home_alias() };

    ARRAY_FOREACH(home, homes) {
        if (path_within(*home, path))
            return "it is your home or lies above it";
        if (after_prefix(path_within(path, *home) ?: "", "."))
            return "the dot-directories of your home hold credentials";
    }
    if (path_within(path, state_dir) || path_within(state_dir, path) || path_within(config, path))
        return "it holds codecell's own files";
    ARRAY_FOREACH(dir, own)
        if (path_within(path, *dir))
            return "it holds the machine's settings, processes, devices or sockets";
    if (streq(path, "/tmp") || path_within("/var/tmp", path))
        return "the sandbox has its own";
    return NULL;
}
