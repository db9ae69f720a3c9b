#include "tools/history_reply.h"

#include "base/clock.h"
#include "base/utf8.h"
#include "changeset/file_class.h"
#include "tools/reply.h"

#define PATH_OVERHEAD 24 /* characters, in JSON */

void history_reply_done(struct history_reply *reply)
{
    buf_done(&reply->text);
    cJSON_Delete(reply->fields);
    strv_done(&reply->notices);
}

static void add_count(struct buf *text, cJSON *fields, const char *name, size_t count)
{
    if (count == 0)
        return;
    cJSON_AddNumberToObject(fields, name, (double)count);
    buf_printf(text, " %s=%zu", name, count);
}

static void add_time(struct buf *text, cJSON *fields, uint64_t time_us)
{
    struct utc_text shown = utc_text((time_t)(time_us / 1000000));

    cJSON_AddStringToObject(fields, "time", shown.text);
    buf_printf(text, " time=%s", shown.text);
}

static const char *caveat_of(const struct entry *entry)
{
    if (entry->flags & ENTRY_UNPREPARED)
        return "cannot be undone";
    if (entry->flags & ENTRY_INTERRUPTED)
        return "interrupted";
    return entry->flags & ENTRY_OVERLAPPED ? "overlapped other runs" : NULL;
}

static void add_run(struct buf *text, cJSON *fields, const struct entry *entry)
{
    const char *caveat = caveat_of(entry);

    cJSON_AddStringToObject(fields, "run", entry->name);
    buf_printf(text, "run=%s", entry->name);
    add_time(text, fields, entry->time_us);
    add_count(text, fields, "created", entry->created);
    add_count(text, fields, "modified", entry->modified);
    add_count(text, fields, "deleted", entry->deleted);
    add_count(text, fields, "unsaved", entry->unsaved);
    if (entry->flags & ENTRY_GIT) {
        cJSON_AddTrueToObject(fields, "git");
        buf_add_str(text, " git");
    }
    if (caveat) {
        cJSON_AddStringToObject(fields, "note", caveat);
        buf_printf(text, " (%s)", caveat);
    }
    if (*entry->title) {
        cJSON_AddStringToObject(fields, entry->kind == ENTRY_RUN ? "code" : "action", entry->title);
        buf_printf(text, " | %s", entry->title);
    }
}

static void add_checkpoint(struct buf *text, cJSON *fields, const struct entry *entry)
{
    cJSON_AddStringToObject(fields, "name", entry->name);
    buf_printf(text, "checkpoint=%s", entry->name);
    add_time(text, fields, entry->time_us);
    add_count(text, fields, "files", entry->created);
    add_count(text, fields, "unsaved", entry->unsaved);
}

static void add_entries(struct history_reply *reply, const struct entries *entries,
                        bool checkpoints, size_t most)
{
    const char *what = checkpoints ? "checkpoints" : "runs";
    cJSON *list = cJSON_AddArrayToObject(reply->fields, what);
    size_t count = 0;

    for (size_t i = 0; i < entries->count; i++) {
        const struct entry *entry = &entries->items[i];

        if ((entry->kind == ENTRY_CHECKPOINT) != checkpoints || ++count > most)
            continue;

        cJSON *fields = cJSON_CreateObject();
        cJSON_AddItemToArray(list, fields);
        buf_add_str(&reply->text, reply->text.len ? "\n" : "");
        (checkpoints ? add_checkpoint : add_run)(&reply->text, fields, entry);
    }
    if (count > most)
        strv_addf(&reply->notices, "%zu older %s are not shown.", count - most, what);
}

void history_reply_list(struct history_reply *reply, const struct entries *entries, size_t most)
{
    add_entries(reply, entries, false, most);
    add_entries(reply, entries, true, most);
    if (entries->count == 0)
        buf_add_str(&reply->text, "No run that changed files is on record, and no checkpoint.");
}

void history_reply_diff(struct history_reply *reply, const char *diff)
{
    cJSON_AddStringToObject(reply->fields, "diff", diff);
    if (*diff)
        buf_add(&reply->text, diff, strlen(diff) - ends_with(diff, "\n"));
    else
        buf_add_str(&reply->text, "No file changed, only directories or git's refs and index.");
}

/* Adds a line, and an item to the list of that name. False if there is no room for it. */
static bool add_path(struct history_reply *reply, const char *list, const char *path,
                     const char *key, const char *value, size_t *room)
{
    cleanup_free char *name = utf8_printable(path);
    size_t cost = strlen(name) + strlen(value) + PATH_OVERHEAD;

    if (cost > *room)
        return false;
    *room -= cost;

    cJSON *item = cJSON_CreateObject();
    cJSON_AddStringToObject(item, "path", name);
    cJSON_AddStringToObject(item, key, value);
    cJSON_AddItemToArray(
        json_get(reply->fields, list) ?: cJSON_AddArrayToObject(reply->fields, list), item);
    if (streq(list, "left"))
        buf_printf(&reply->text, "\nleft as it is: %s (%s)", name, value);
    else
        buf_printf(&reply->text, "\n%s %s", value, name);
    return true;
}

static void add_omitted(struct history_reply *reply, const char *field, size_t count,
                        const char *words)
{
    if (!count)
        return;
    cJSON_AddNumberToObject(reply->fields, field, (double)count);
    buf_printf(&reply->text, "\n%zu more %s", count, words);
}

/* What was left comes first, and build output last. */
static void add_paths(struct history_reply *reply, const struct transaction_result *result,
                      size_t room)
{
    size_t left = result->left.count, changed = result->files.count;

    for (int pass = 0; pass < 2; pass++) {
        PATHMAP_FOREACH(const char *, why, &result->left)
            if ((file_class_of(pathmap_path(why), 0) == CLASS_OUTPUT) == pass)
                left -= add_path(reply, "left", pathmap_path(why), "reason", *why, &room);
        for (const struct change *file = result->files.items;
             file && file < result->files.items + result->files.count; file++)
            if ((file_class_of(file->path, 0) == CLASS_OUTPUT) == pass)
                changed -= add_path(reply, "files", file->path, "change",
                                    change_kind_name(file->kind), &room);
    }
    add_omitted(reply, "left_omitted", left, "are left as they are.");
    add_omitted(reply, "files_omitted", changed, "changed; `codecell history RUN` shows them all.");
}

void history_reply_changes(struct history_reply *reply, const struct transaction_result *result,
                           size_t max_chars)
{
    cJSON_AddNumberToObject(reply->fields, "created", (double)result->created);
    cJSON_AddNumberToObject(reply->fields, "modified", (double)result->modified);
    cJSON_AddNumberToObject(reply->fields, "deleted", (double)result->deleted);
    if (result->created || result->modified || result->deleted)
        buf_printf(&reply->text, " Files: %zu created, %zu modified, %zu deleted.", result->created,
                   result->modified, result->deleted);
    else if (!*result->id && !result->left.count)
        buf_add_str(&reply->text, " No file needed to change.");
    if (*result->id) {
        cJSON_AddStringToObject(reply->fields, "run", result->id);
        buf_printf(&reply->text, " To take this back, undo run=%s", result->id);
    }
    add_paths(reply, result, max_chars / 2);
}

void history_reply_checkpoint(struct history_reply *reply, const struct entry *entry)
{
    cJSON_AddNumberToObject(reply->fields, "files", (double)entry->created);
    buf_printf(&reply->text, " Files: %zu.", entry->created);
}

void history_reply_send(struct history_reply *reply, const struct toolbox *toolbox,
                        struct tool_call *call, bool is_error)
{
    json_add_strings(reply->fields, "notices", &reply->notices);
    STRV_FOREACH(notice, &reply->notices)
        buf_printf(&reply->text, "\nnotice: %s", notice);
    call->reply(call,
                result_new(toolbox, buf_str(&reply->text), take_ptr(reply->fields), is_error));
}
