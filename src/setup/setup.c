#include "setup/setup.h"

#include "base/command.h"
#include "base/fd.h"
#include "base/hash.h"
#include "base/path.h"
#include "base/schema.h"

#define RECORD_VERSION 1
#define MAX_FILES 16
#define COMMAND_TIMEOUT_MS 60000

/* Zeroed is empty. */
struct settings_files {
    struct settings_file items[MAX_FILES];
    struct strv paths;
    bool are_blank; /* none is read, and only those that are ours alone count as new */
};

#define cleanup_files cleanup(files_done)

static void files_done(struct settings_files *files)
{
    for (size_t i = 0; i < files->paths.len; i++)
        settings_file_done(&files->items[i]);
    strv_done(&files->paths);
}

static struct settings_file *open_file(struct settings_files *files, const char *path,
                                       struct error *err)
{
    size_t at = 0;

    while (at < files->paths.len && !streq(files->paths.items[at], path))
        at++;
    if (at < files->paths.len)
        return &files->items[at];
    if (at == MAX_FILES) {
        fail(err, 0, "more than %d files have been set up. Remove codecell from them by hand",
             MAX_FILES);
        return NULL;
    }
    strv_add(&files->paths, path);
    files->items[at] = (struct settings_file){ files->paths.items[at], client_format_of(path) };
    files->items[at].exists = files->items[at].format != &format_text;
    return files->are_blank || settings_file_read(&files->items[at], err) == 0 ? &files->items[at]
                                                                               : NULL;
}

static int check_writable(const struct settings_files *files, struct error *err)
{
    int r = 0;

    for (size_t i = 0; i < files->paths.len && r == 0; i++)
        r = settings_file_check_writable(&files->items[i], err);
    return r;
}

static int save_files(const struct setup *setup, const struct settings_files *files,
                      struct error *err)
{
    int r = 0;

    for (size_t i = 0; i < files->paths.len && r == 0; i++)
        r = settings_file_check_unchanged(&files->items[i], err);
    for (size_t i = 0; i < files->paths.len && r == 0; i++)
        r = settings_file_save(&files->items[i], setup->project, err);
    return r;
}

/* NULL if the change has none in this scope. */
static char *file_of(const struct setup *setup, const cJSON *change)
{
    return client_choose_file(json_get(change, setup->project ? "project" : "user"),
                              setup->project);
}

/* A change that names no file is in that of the one before. */
static int apply_changes(const struct setup *setup, struct settings_files *files, cJSON *edits,
                         struct error *err)
{
    cleanup_free char *path = NULL;
    const cJSON *change;

    cJSON_ArrayForEach(change, json_get(setup->client, "changes")) {
        if (json_get(change, "user") || json_get(change, "project")) {
            free(path);
            path = file_of(setup, change);
        }
        if (!path || (json_get(change, "is_private") && setup->project) ||
            (json_get(change, "is_exclusive") && !setup->is_exclusive &&
             !(files->are_blank && setup->removes && json_get(change, "text"))))
            continue;

        cleanup_json cJSON *wanted = client_wanted(setup->client, change, setup->values);
        struct settings_file *file = open_file(files, path, err);
        if (!file)
            return -EINVAL;
        file->keeps_values = json_get(change, "is_private");
        if (edits_apply(file, wanted, edits, err) < 0)
            return -EINVAL;
    }
    return 0;
}

static void entry_keys(const struct setup *setup, struct strv *keys)
{
    strv_add(keys, json_get_string(setup->client, "table"), ENTRY_NAME);
}

static struct settings_file *entry_file(const struct setup *setup, struct settings_files *files,
                                        struct error *err)
{
    cleanup_free char *path = file_of(setup, json_get(setup->client, "changes")->child);

    return open_file(files, path, err);
}

static cJSON *entry_in(const struct setup *setup, struct settings_files *files)
{
    struct error ignored;
    const struct settings_file *file = entry_file(setup, files, &ignored);
    cleanup_strv struct strv keys = { 0 };

    entry_keys(setup, &keys);
    return file ? settings_file_get(file, &keys) : NULL;
}

cJSON *setup_entry(const struct setup *setup)
{
    cleanup_files struct settings_files files = { 0 };

    return entry_in(setup, &files);
}

bool setup_has_shell_off(const struct setup *setup)
{
    cleanup_files struct settings_files files = { 0 };
    cleanup_json cJSON *usual = cJSON_CreateArray(), *more = cJSON_CreateArray();
    struct setup trial = *setup;
    struct error ignored;

    trial.is_exclusive = false;
    int r = apply_changes(&trial, &files, usual, &ignored);
    trial.is_exclusive = true;
    return r == 0 && apply_changes(&trial, &files, more, &ignored) == 0 && !more->child &&
           json_get(setup->client, "outside");
}

static char *record_path(const struct setup *setup)
{
    cleanup_free char *state_dir = path_state_dir();
    cleanup_free char *file = file_of(setup, json_get(setup->client, "changes")->child);
    cleanup_free char *settings_dir = path_parent(file);

    return xasprintf("%s/setup/%s-%s%s.json", state_dir, json_get_string(setup->client, "name"),
                     setup->project ? "" : "user-", hash_name(setup->project ?: settings_dir).text);
}

/* With no edits if there is none. */
static cJSON *read_record(const char *path, struct error *err)
{
    cleanup_json cJSON *schema = json_embedded("schemas/setup.json"), *record = NULL;
    cleanup_buf struct buf text = { 0 };

    int r = read_file(AT_FDCWD, path, SETTINGS_MAX_BYTES, &text);
    if (r == -ENOENT) {
        buf_printf(&text, "{\"version\": %d, \"edits\": []}", RECORD_VERSION);
    } else if (r < 0) {
        fail(err, r, "cannot read %s: %s", path, strerror(-r));
        return NULL;
    }
    record = json_parse(buf_str(&text), text.len, NULL);
    if (record && schema_check(schema, record, "", NULL, err) == 0)
        return take_ptr(record);
    fail(err, 0, "%s is damaged, or from a newer codecell. Upgrade, or remove that file", path);
    return NULL;
}

static int write_record(const char *path, const cJSON *record, struct error *err)
{
    cleanup_free char *dir = path_parent(path), *text = json_print(record);
    int r = path_make_dirs(dir) ?: replace_file(path, text, strlen(text), 0600);

    return r < 0 ? fail(err, r, "cannot write %s: %s", path, strerror(-r)) : 0;
}

static void on_command_done(void *data, struct command_result *result)
{
    *(bool *)data = result->exit_code == 0;
}

/* The client may be rewriting its file as we do, and its own command takes turns with that. Without
 * the command, or after it, the file is edited for whatever is still to do. */
static void try_own_command(struct setup *setup, const char *key)
{
    cleanup_json cJSON *words = client_fill_in(json_get(setup->client, key), setup->values);
    cleanup_strv struct strv argv = { 0 };
    struct command *command;
    bool has_worked = false;
    uv_loop_t loop;

    json_get_strings(words, &argv);
    cleanup_free char *program =
        argv.len && !setup->project ? path_find_program(*argv.items, setup->untrusted) : NULL;
    if (!program || uv_loop_init(&loop) < 0)
        return;

    struct child_spec spec = { program, (const char *const *)argv.items,
                               (const char *const *)environ, (const int[]){ -1, -1, -1 }, 3 };
    command_start(&loop, &spec, COMMAND_TIMEOUT_MS, KIB, on_command_done, &has_worked, &command);
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
    buf_printf(&setup->report, "Ran `%s %s %s`%s.\n", argv.items[0], argv.items[1], argv.items[2],
               has_worked ? "" : ", which failed, so the file was edited directly");
}

static void report_edit(struct buf *report, const cJSON *edit, bool is_undone, const char **file)
{
    cleanup_buf struct buf line = { 0 };

    edits_describe(edit, is_undone, &line);
    if (!line.len)
        return;
    if (!*file || !streq(*file, json_get_string(edit, "file")))
        buf_printf(report, "%s\n", json_get_string(edit, "file"));
    *file = json_get_string(edit, "file");
    buf_add_str(report, line.data);
}

int setup_apply(struct setup *setup, struct error *err)
{
    cleanup_files struct settings_files trial = { 0 }, files = { 0 };
    cleanup_free char *path = record_path(setup);
    cleanup_json cJSON *record = read_record(path, err), *old = setup_entry(setup);
    cleanup_json cJSON *edits = cJSON_CreateArray(), *repeated = cJSON_CreateArray();
    const char *file = NULL;
    const cJSON *edit;

    if (!record || apply_changes(setup, &trial, edits, err) < 0 || check_writable(&trial, err) < 0)
        return -EINVAL;
    if (!edits->child)
        return 0;
    cJSON_ArrayForEach(edit, edits) {
        report_edit(&setup->report, edit, false, &file);
        cJSON_AddItemToArray(json_get(record, "edits"), cJSON_Duplicate(edit, true));
    }
    /* First, since to undo an edit that was never made does nothing. */
    if (write_record(path, record, err) < 0)
        return -EIO;

    cleanup_json cJSON *entry = entry_in(setup, &trial);
    cleanup_free char *printed = json_print(entry);
    cJSON_AddStringToObject(setup->values, "$entry", printed);
    if (!old)
        try_own_command(setup, "add");
    return apply_changes(setup, &files, repeated, err) ?: save_files(setup, &files, err);
}

/* Whether it is the one that made the entry. */
static bool makes_entry(const struct setup *setup, const cJSON *edit)
{
    cleanup_strv struct strv keys = { 0 };

    json_get_strings(json_get(edit, "keys"), &keys);
    return keys.len == 2 && streq(keys.items[0], json_get_string(setup->client, "table")) &&
           streq(keys.items[1], ENTRY_NAME);
}

/* An entry of our making goes whole, with whatever has been added to it. */
static int undo_edits(const struct setup *setup, struct settings_files *files, const cJSON *edits,
                      struct buf *report, struct error *err)
{
    const char *reported = NULL;

    for (int i = cJSON_GetArraySize(edits); i-- > 0;) {
        cJSON *edit = cJSON_GetArrayItem(edits, i);
        struct settings_file *file = open_file(files, json_get_string(edit, "file"), err);
        cleanup_strv struct strv keys = { 0 };

        if (!file)
            return -EINVAL;
        entry_keys(setup, &keys);

        cJSON *rest = makes_entry(setup, edit) ? settings_file_get(file, &keys) : NULL;
        if (rest)
            cJSON_ReplaceItemInObjectCaseSensitive(edit, "value", rest);
        if (edits_undo(file, edit, rest))
            report_edit(report, edit, true, &reported);
        else
            edits_describe_lost(edit, report);
    }
    return 0;
}

int setup_remove(struct setup *setup, struct error *err)
{
    cleanup_files struct settings_files blank = { .are_blank = true }, trial = { 0 }, files = { 0 };
    cleanup_free char *path = record_path(setup);
    cleanup_json cJSON *record = read_record(path, err), *old = setup_entry(setup);
    cJSON *edits = json_get(record, "edits");
    cleanup_buf struct buf repeated = { 0 };

    /* With no record, only what bears our name is known to be ours. */
    setup->is_exclusive = false;
    if (!record || (!edits->child && apply_changes(setup, &blank, edits, err) < 0) ||
        undo_edits(setup, &trial, edits, &setup->report, err) < 0 ||
        check_writable(&trial, err) < 0)
        return -EINVAL;

    cleanup_json cJSON *left = entry_in(setup, &trial);
    if (old && !left)
        try_own_command(setup, "remove");

    int r = undo_edits(setup, &files, edits, &repeated, err) ?: save_files(setup, &files, err);
    if (r == 0)
        unlink(path);
    return r;
}

void setup_print(const struct setup *setup, struct buf *out)
{
    cleanup_files struct settings_files blank = { .are_blank = true };
    cleanup_json cJSON *edits = cJSON_CreateArray();
    struct error ignored;

    apply_changes(setup, &blank, edits, &ignored);
    for (size_t i = 0; i < blank.paths.len; i++)
        buf_printf(out, "\nIn %s:\n%s", blank.items[i].path, buf_str(&blank.items[i].text));
}
