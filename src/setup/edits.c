#include "setup/edits.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/utf8.h"

#define MAX_LISTED_ITEMS 24

int settings_file_read(struct settings_file *file, struct error *err)
{
    struct stat st;

    file->exists = lstat(file->path, &st) == 0;
    if (!file->exists)
        return errno == ENOENT ? 0 : fail_errno(err, "cannot read %s", file->path);
    if (stat(file->path, &st) < 0)
        return fail_errno(err, "cannot follow the symlink %s", file->path);
    if (!S_ISREG(st.st_mode))
        return fail(err, -EINVAL, "%s is not a regular file", file->path);

    int r = read_file(AT_FDCWD, file->path, SETTINGS_MAX_BYTES, &file->text);
    if (r < 0)
        return fail(err, r, "cannot read %s: %s", file->path, strerror(-r));
    buf_add(&file->original, buf_str(&file->text), file->text.len);

    cleanup_json cJSON *tree = file->format->parse(&file->text, err);
    return tree ? 0 : fail(err, -EINVAL, "cannot parse %s: %s", file->path, err->text);
}

static bool is_empty(const struct buf *text)
{
    return strspn(buf_str(text), "{} \t\r\n") == text->len;
}

static bool is_edited(const struct settings_file *file)
{
    return !streq(buf_str(&file->text), buf_str(&file->original));
}

int settings_file_check_writable(const struct settings_file *file, struct error *err)
{
    cleanup_free char *real = realpath(file->path, NULL);
    cleanup_free char *dir = path_parent(real ?: file->path);

    if (!is_edited(file) ||
        ((!real || access(real, W_OK) == 0) && (access(dir, W_OK) == 0 || errno == ENOENT)))
        return 0;
    return fail_errno(err, "cannot write %s", file->path);
}

int settings_file_check_unchanged(const struct settings_file *file, struct error *err)
{
    cleanup_buf struct buf now = { 0 };

    if (!is_edited(file))
        return 0;
    read_file(AT_FDCWD, file->path, SETTINGS_MAX_BYTES, &now);
    return streq(buf_str(&now), buf_str(&file->original))
               ? 0
               : fail(err, -EAGAIN, "%s changed meanwhile. Close the client, and try again",
                      file->path);
}

/* Through a symlink, since settings are often kept in a repository of their own. */
int settings_file_save(const struct settings_file *file, const char *project, struct error *err)
{
    cleanup_free char *dir = path_parent(file->path), *real = realpath(file->path, NULL);
    struct stat st = { .st_mode = project ? 0644 : 0600 };
    int r = 0;

    if (file->was_ours && is_empty(&file->text) &&
        (lstat(file->path, &st) || S_ISREG(st.st_mode))) {
        unlink(file->path);
        if (!streq(dir, project ?: path_home()))
            rmdir(dir);
    } else if (is_edited(file)) {
        r = !real ? path_make_dirs(dir) : stat(real, &st) < 0 ? -errno : 0;
        r = r
                ?: replace_file(real ?: file->path, buf_str(&file->text), file->text.len,
                                st.st_mode & ACCESSPERMS);
        if (r == 0 && real && geteuid() == 0 && chown(real, st.st_uid, st.st_gid) < 0)
            r = -errno;
    }
    return r < 0 ? fail(err, r, "cannot write %s: %s", file->path, strerror(-r)) : 0;
}

void settings_file_done(struct settings_file *file)
{
    buf_done(&file->text);
    buf_done(&file->original);
}

cJSON *settings_file_get(const struct settings_file *file, const struct strv *keys)
{
    struct error ignored;
    cleanup_json cJSON *tree = file->format->parse(&file->text, &ignored);

    return cJSON_Duplicate(document_find(tree, keys, keys->len), true);
}

static cJSON *note(const struct settings_file *file, const struct strv *keys, cJSON *edits)
{
    cJSON *edit = cJSON_CreateObject();

    cJSON_AddStringToObject(edit, "file", file->path);
    json_add_strings(edit, "keys", keys);
    cJSON_AddItemToArray(edits, edit);
    return edit;
}

static void set(struct settings_file *file, const struct strv *keys, const cJSON *old,
                const cJSON *value, cJSON *edits)
{
    cleanup_free char *was =
        old && file->text.len ? file->format->spelling(&file->text, keys) : NULL;
    cleanup_free char *spelt = document_spell(value);
    cJSON *edit = note(file, keys, edits);

    cJSON_AddItemToObject(edit, "value", cJSON_Duplicate(value, true));
    if (was)
        cJSON_AddStringToObject(edit, "was", was);
    file->format->set(&file->text, keys, spelt);
}

static void add_items(struct settings_file *file, const struct strv *keys, const cJSON *old,
                      const cJSON *wanted, cJSON *edits)
{
    cleanup_json cJSON *list = old ? cJSON_Duplicate(old, true) : cJSON_CreateArray();
    const cJSON *item;

    if (!old && file->format->append)
        set(file, keys, NULL, list, edits);
    cJSON_ArrayForEach(item, wanted) {
        cleanup_free char *spelt = document_spell(item);

        if (json_find_item(list, item->valuestring))
            continue;
        cJSON_AddItemToArray(list, cJSON_CreateString(item->valuestring));
        if (file->format->append) {
            cJSON_AddStringToObject(note(file, keys, edits), "item", item->valuestring);
            file->format->append(&file->text, keys, spelt);
        }
    }
    if (!file->format->append && cJSON_GetArraySize(list) > cJSON_GetArraySize(old))
        set(file, keys, old, list, edits);
}

/* Of opencode's permissions, in which a word stands for {"*": word}. */
static bool denies_bash(const struct settings_file *file)
{
    cleanup_json cJSON *tree = settings_file_get(file, &(struct strv){ 0 });
    const cJSON *all = json_get(tree, "permission"), *rules = json_get(all, "bash") ?: all;

    return streq(cJSON_GetStringValue(json_get(rules, "*") ?: rules) ?: "", "deny");
}

/* The user may have changed a text of ours, or added to it. */
static void add_text(struct settings_file *file, const struct strv *keys, const cJSON *old,
                     const char *wanted, cJSON *edits)
{
    const char *text = buf_str(&file->text);
    cleanup_free char *both =
        xasprintf("%s%s%s", text, *text && !ends_with(text, "\n") ? "\n" : "", wanted);
    cleanup_json cJSON *value = cJSON_CreateString(both);

    if (!strstr(text, wanted))
        set(file, keys, old, value, edits);
}

static int apply_at(struct settings_file *file, const struct strv *keys, const cJSON *wanted,
                    cJSON *edits, struct error *err)
{
    const char *name = keys->len ? keys->items[keys->len - 1] : "";
    bool is_list = cJSON_IsArray(wanted) && !streq(name, "args") && !streq(name, "command");
    cleanup_json cJSON *old = settings_file_get(file, keys), *table = cJSON_CreateObject();
    const char *rule = cJSON_IsObject(wanted) ? cJSON_GetStringValue(old) ?: "" : "";
    const cJSON *member;
    int r = 0;

    if (!is_list && !cJSON_IsObject(wanted)) {
        if (!keys->len)
            add_text(file, keys, old, wanted->valuestring, edits);
        else if (!cJSON_Compare(old, wanted, true) && !(old && file->keeps_values))
            set(file, keys, old, wanted, edits);
        return 0;
    }
    /* What is denied needs no rule. */
    if (streq(name, "bash") && denies_bash(file))
        return 0;
    if (streq(rule, "allow") || streq(rule, "ask") || streq(rule, "deny")) {
        cJSON_AddStringToObject(table, "*", rule);
    } else if (old && !(is_list ? cJSON_IsArray(old) : cJSON_IsObject(old))) {
        cleanup_free char *place = strv_join(keys, ".");

        return fail(err, -EINVAL, "in %s, %s is not %s", file->path, *place ? place : "the whole",
                    is_list                ? "a list"
                    : file->format->append ? "an object"
                                           : "a [table] of its own");
    }
    if (is_list)
        add_items(file, keys, old, wanted, edits);
    else if (!cJSON_IsObject(old) && wanted->child)
        set(file, keys, old, table, edits);

    for (member = is_list ? NULL : wanted->child; member && r == 0; member = member->next) {
        cleanup_strv struct strv deeper = { 0 };

        strv_add_all(&deeper, keys);
        strv_add(&deeper, member->string);
        r = apply_at(file, &deeper, member, edits, err);
    }
    return r;
}

int edits_apply(struct settings_file *file, const cJSON *wanted, cJSON *edits, struct error *err)
{
    static const struct strv top = { 0 };

    if (!file->exists && !file->text.len)
        note(file, &top, edits);
    return apply_at(file, &top, wanted, edits, err);
}

/* Whether a JSON object or list that parses as empty has a comment in it. */
static bool holds_comment(const struct settings_file *file, const struct strv *keys,
                          const cJSON *value)
{
    bool is_bare =
        file->format->append && (cJSON_IsObject(value) || cJSON_IsArray(value)) && !value->child;
    cleanup_free char *spelt = is_bare ? file->format->spelling(&file->text, keys) : NULL;

    return spelt && strchr(spelt, '/');
}

bool edits_undo(struct settings_file *file, const cJSON *edit, bool takes_comments)
{
    const char *item = json_get_string(edit, "item"), *was = json_get_string(edit, "was");
    const cJSON *value = json_get(edit, "value");
    cleanup_strv struct strv keys = { 0 };

    json_get_strings(json_get(edit, "keys"), &keys);
    cleanup_json cJSON *now = settings_file_get(file, &keys);
    file->was_ours |= !item && !value;
    if (item ? !json_find_item(now, item) : !cJSON_Compare(now, value, true))
        return false;
    if (!item && !takes_comments && holds_comment(file, &keys, now))
        return false;
    if (was)
        file->format->set(&file->text, &keys, was);
    else
        file->format->remove(&file->text, &keys, item);
    return true;
}

static void add_value(struct buf *out, const cJSON *value)
{
    cleanup_free char *spelt = document_spell(value);

    if (cJSON_GetArraySize(value) > MAX_LISTED_ITEMS)
        buf_printf(out, "[%d names]", cJSON_GetArraySize(value));
    else
        utf8_add_printable(out, spelt, strlen(spelt));
}

void edits_describe(const cJSON *edit, bool is_undone, struct buf *out)
{
    const cJSON *item = json_get(edit, "item"), *value = item ?: json_get(edit, "value");
    cleanup_free char *was = utf8_printable(json_get_string(edit, "was") ?: ""), *place = NULL;
    cleanup_strv struct strv keys = { 0 };

    if (!value || (!*was && (cJSON_IsObject(value) || cJSON_IsArray(value)) && !value->child))
        return;
    json_get_strings(json_get(edit, "keys"), &keys);
    place = strv_join(&keys, ".");
    buf_printf(out, "  %s %s%s", is_undone ? "-" : "+", place,
               !keys.len ? ""
               : item    ? ": "
                         : " = ");
    add_value(out, value);
    if (*was)
        buf_printf(out, ", %s %s", is_undone ? "back to" : "in place of", was);
    buf_add_char(out, '\n');
}

void edits_describe_lost(const cJSON *edit, struct buf *out)
{
    cleanup_free char *was = utf8_printable(json_get_string(edit, "was") ?: ""), *place = NULL;
    cleanup_strv struct strv keys = { 0 };

    json_get_strings(json_get(edit, "keys"), &keys);
    place = strv_join(&keys, ".");
    if (*was)
        buf_printf(out, "%s has changed since setup, so this was not put back: %s%s%s\n",
                   json_get_string(edit, "file"), place, keys.len ? " = " : "", was);
}
