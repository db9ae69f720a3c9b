#include "audit/reader.h"

#include "audit/files.h"
#include "audit/log.h"
#include "base/fd.h"
#include "control/stop_switch.h"

#include <limits.h>

/* A file can overshoot by one record from each server, and a record can be 8 MiB of escapes. */
#define MAX_FILE_BYTES (1024 * MIB)
/* Records that wait for their other half: no more than there were runs at once. */
#define MAX_UNPAIRED 4096

/* How far one file has been read: always to the end of a line. */
struct bookmark {
    uint64_t number; /* 0 for no file */
    off_t offset;
};

struct audit_reader {
    char *workspace_dir, *dir;
    struct bookmark current;
    struct bookmark previous; /* a server that had just opened it may still add a record */
    cJSON *running;           /* an array of start records */
    cJSON *tool_calls;        /* a list of them under each run that is yet to be reported */
    size_t skipped;
};

/* One pass over records, and who is told of the runs in them. */
struct pass {
    struct audit_reader *reader;
    audit_run_fn *on_run;
    void *data;
    struct strv servers; /* alive when it began */
    cJSON *ends;         /* going back: those whose start is still to come */
    bool has_enough;
};

struct audit_reader *audit_reader_new(const char *workspace_dir)
{
    struct audit_reader *reader = xnew(struct audit_reader);

    reader->workspace_dir = xstrdup(workspace_dir);
    reader->dir = audit_dir_path(workspace_dir);
    reader->running = cJSON_CreateArray();
    reader->tool_calls = cJSON_CreateObject();
    return reader;
}

void audit_reader_free(struct audit_reader *reader)
{
    cJSON_Delete(reader->running);
    cJSON_Delete(reader->tool_calls);
    free(reader->workspace_dir);
    free(reader->dir);
    free(reader);
}

size_t audit_reader_skipped(const struct audit_reader *reader)
{
    return reader->skipped;
}

static bool is_event(const cJSON *record, const char *event)
{
    return streq(json_get_string(record, "event") ?: "", event);
}

/* Such a record is about no run, and is reported with its event as its status. */
static bool stands_alone(const cJSON *record)
{
    return is_event(record, "notice") || is_event(record, "grant");
}

static cJSON *parse_record(struct audit_reader *reader, const char *line, size_t len)
{
    cleanup_json cJSON *record = json_parse(line, len, NULL);

    if (cJSON_GetNumberValue(json_get(record, "version")) == AUDIT_VERSION &&
        json_get_string(record, "run") &&
        (is_event(record, "start") || is_event(record, "tool") || stands_alone(record) ||
         (is_event(record, "end") && json_get_string(record, "status"))))
        return take_ptr(record);
    reader->skipped++;
    return NULL;
}

static void keep_unpaired(cJSON *list, cJSON *record)
{
    if (cJSON_GetArraySize(list) >= MAX_UNPAIRED)
        cJSON_DeleteItemFromArray(list, 0);
    cJSON_AddItemToArray(list, record);
}

/* Takes the other record of the same run out of `list`. NULL if it is not there. */
static cJSON *take_partner(cJSON *list, const cJSON *record)
{
    cJSON *other;

    cJSON_ArrayForEach(other, list)
        if (streq(json_get_string(other, "run"), json_get_string(record, "run")))
            return cJSON_DetachItemViaPointer(list, other);
    return NULL;
}

/* Takes over the record. */
static void keep_tool_call(struct audit_reader *reader, cJSON *record, bool is_earliest)
{
    const char *run = json_get_string(record, "run");
    cJSON *list = json_get(reader->tool_calls, run);

    if (!list && cJSON_GetArraySize(reader->tool_calls) >= MAX_UNPAIRED)
        cJSON_DeleteItemFromArray(reader->tool_calls, 0);
    cJSON_InsertItemInArray(list ?: cJSON_AddArrayToObject(reader->tool_calls, run),
                            is_earliest ? 0 : INT_MAX, record);
    for (const char *const *key = (const char *const[]){ "version", "event", "run", NULL }; *key;
         key++)
        cJSON_DeleteItemFromObjectCaseSensitive(record, *key);
}

static void add_members(cJSON *run, const cJSON *record, const char *time_name)
{
    cJSON *member;

    cJSON_ArrayForEach(member, record) {
        const char *name = streq(member->string, "time") ? time_name : member->string;

        if (!streq(name, "event") && !json_get(run, name))
            cJSON_AddItemReferenceToObject(run, name, member);
    }
}

/* One of the records may be NULL. */
static void report(struct pass *pass, const cJSON *start, const cJSON *end, const char *status)
{
    cleanup_json cJSON *run = cJSON_CreateObject();

    cJSON_AddStringToObject(run, "run", json_get_string(start ?: end, "run"));
    cJSON_AddStringToObject(run, "status", status);
    add_members(run, start, "time");
    add_members(run, end, "end_time");

    const char *id = json_get_string(run, "run");
    cJSON_AddItemReferenceToObject(run, "tool_calls", json_get(pass->reader->tool_calls, id));
    pass->has_enough = !pass->on_run(pass->data, run);
    if (!streq(status, "running"))
        cJSON_DeleteItemFromObjectCaseSensitive(pass->reader->tool_calls, id);
}

static void report_ended(struct pass *pass, const cJSON *start, const cJSON *end)
{
    report(pass, start, end, json_get_string(end, "status"));
}

/* Takes over the record. */
static void report_running(struct pass *pass, cJSON *start)
{
    report(pass, start, NULL, "running");
    keep_unpaired(pass->reader->running, start);
}

/* A server that was alive when the pass began may have ended the run since, and one that was not
 * may be new. Any other has written all it ever will. */
static bool is_lost(const struct pass *pass, const cJSON *start)
{
    const char *server = json_get_string(start, "server") ?: "";

    return !strv_contains(&pass->servers, server) &&
           !stop_switch_is_alive(pass->reader->workspace_dir, server);
}

/* Reads the whole lines that follow `bookmark`, and moves it past them. */
static int read_lines(const struct audit_reader *reader, struct bookmark *bookmark,
                      struct buf *lines, struct error *err)
{
    cleanup_free char *path = audit_file_path(reader->dir, bookmark->number);
    cleanup_fd int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    /* It has been emptied, or replaced. */
    if (fd >= 0 && lseek(fd, 0, SEEK_END) < bookmark->offset)
        bookmark->offset = 0;

    int r = fd < 0 || lseek(fd, bookmark->offset, SEEK_SET) < 0
                ? -errno
                : read_all(fd, MAX_FILE_BYTES, lines);
    if (r < 0 && r != -ENOENT)
        return fail(err, r, "cannot read the audit log %s: %s", path, strerror(-r));

    const char *last = memrchr(buf_str(lines), '\n', lines->len);
    if (lines->len)
        buf_set_len(lines, last ? last + 1 - lines->data : 0);
    bookmark->offset += (off_t)lines->len;
    return 0;
}

static int list_files(const struct audit_reader *reader, struct audit_files *files,
                      struct error *err)
{
    int r = audit_files_list(reader->dir, files);

    return r < 0 ? fail(err, r, "cannot read the audit log %s: %s", reader->dir, strerror(-r)) : 0;
}

static void take_going_back(struct pass *pass, cJSON *record)
{
    if (is_event(record, "end")) {
        keep_unpaired(pass->ends, record);
        return;
    }
    if (is_event(record, "tool")) {
        keep_tool_call(pass->reader, record, true);
        return;
    }

    cleanup_json cJSON *start = record, *end = take_partner(pass->ends, record);
    if (stands_alone(record))
        report(pass, record, NULL, json_get_string(record, "event"));
    else if (end)
        report_ended(pass, start, end);
    else if (is_lost(pass, start))
        report(pass, start, NULL, "lost");
    else
        report_running(pass, take_ptr(start));
}

static int read_file_back(struct pass *pass, struct bookmark *bookmark, struct error *err)
{
    cleanup_buf struct buf lines = { 0 };
    int r = read_lines(pass->reader, bookmark, &lines, err);

    for (size_t left = r < 0 ? 0 : lines.len; left > 0 && !pass->has_enough;) {
        const char *before = memrchr(lines.data, '\n', left - 1);
        size_t start = before ? before + 1 - lines.data : 0;
        cJSON *record = parse_record(pass->reader, lines.data + start, left - start);

        if (record)
            take_going_back(pass, record);
        left = start;
    }
    return r;
}

int audit_read_back(struct audit_reader *reader, audit_run_fn *on_run, void *data,
                    struct error *err)
{
    cleanup_audit_files struct audit_files files = { 0 };
    struct pass pass = { reader, on_run, data, .ends = cJSON_CreateArray() };

    stop_switch_list(reader->workspace_dir, &pass.servers);
    int r = list_files(reader, &files, err);
    for (size_t age = 0; age < files.count && r == 0 && !pass.has_enough; age++) {
        struct bookmark bookmark = { .number = files.numbers[files.count - 1 - age] };

        r = read_file_back(&pass, &bookmark, err);
        if (age < 2)
            *(age == 0 ? &reader->current : &reader->previous) = bookmark;
    }
    /* Their starts went with an old file, or could not be written. */
    for (const cJSON *end = pass.ends->child; end && r == 0 && !pass.has_enough; end = end->next)
        report_ended(&pass, NULL, end);
    cJSON_Delete(pass.ends);
    strv_done(&pass.servers);
    return r;
}

static int read_file_on(struct pass *pass, struct bookmark *bookmark, struct error *err)
{
    cleanup_buf struct buf lines = { 0 };
    int r = bookmark->number ? read_lines(pass->reader, bookmark, &lines, err) : 0;

    for (size_t at = 0, len; r == 0 && at < lines.len; at += len + 1) {
        len = (char *)rawmemchr(lines.data + at, '\n') - (lines.data + at);
        cleanup_json cJSON *record = parse_record(pass->reader, lines.data + at, len);

        if (is_event(record, "start")) {
            report_running(pass, take_ptr(record));
        } else if (is_event(record, "tool")) {
            keep_tool_call(pass->reader, take_ptr(record), false);
        } else if (stands_alone(record)) {
            report(pass, record, NULL, json_get_string(record, "event"));
        } else if (record) {
            cleanup_json cJSON *start = take_partner(pass->reader->running, record);

            report_ended(pass, start, record);
        }
    }
    return r;
}

static void report_losses(struct pass *pass)
{
    cJSON *running = pass->reader->running;

    for (cJSON *start = running->child, *next; start; start = next) {
        next = start->next;
        if (is_lost(pass, start)) {
            report(pass, start, NULL, "lost");
            cJSON_Delete(cJSON_DetachItemViaPointer(running, start));
        }
    }
}

int audit_read_on(struct audit_reader *reader, audit_run_fn *on_run, void *data, struct error *err)
{
    cleanup_audit_files struct audit_files files = { 0 };
    struct pass pass = { reader, on_run, data };

    stop_switch_list(reader->workspace_dir, &pass.servers);
    int r = list_files(reader, &files, err);
    /* The log was deleted, and its numbers begin again. */
    if (r == 0 && (!files.count || files.numbers[files.count - 1] < reader->current.number))
        reader->current = reader->previous = (struct bookmark){ 0 };
    if (r == 0)
        r = read_file_on(&pass, &reader->previous, err)
                ?: read_file_on(&pass, &reader->current, err);
    for (size_t i = 0; i < files.count && r == 0; i++) {
        if (files.numbers[i] <= reader->current.number)
            continue;
        reader->previous = reader->current;
        reader->current = (struct bookmark){ .number = files.numbers[i] };
        r = read_file_on(&pass, &reader->current, err);
    }
    if (r == 0)
        report_losses(&pass);
    strv_done(&pass.servers);
    return r;
}
