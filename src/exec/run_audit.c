#include "exec/run_audit.h"

#include "audit/log.h"
#include "base/redact.h"
#include "base/utf8.h"

#include <ctype.h>
#include <math.h>
#include <sha2.h>

#define MAX_ERROR_TYPE_BYTES 200

struct run_audit {
    const struct context *context;
    struct audit_log *log; /* NULL until the first run */
    struct strv secrets;
    struct strv host_secrets; /* the same in lower case too, as the proxy puts a name */
    bool is_failing;
};

struct run_audit *run_audit_new(const struct context *context)
{
    struct run_audit *audit = xnew(struct run_audit);

    audit->context = context;
    redact_collect(&context->profile->env.pass, &audit->secrets);
    STRV_FOREACH(secret, &audit->secrets) {
        cleanup_free char *lower = xstrdup(secret);

        for (char *byte = lower; *byte; byte++)
            *byte = (char)tolower((unsigned char)*byte);
        strv_add(&audit->host_secrets, secret, lower);
    }
    return audit;
}

void run_audit_free(struct run_audit *audit)
{
    audit_log_free(audit->log);
    strv_done(&audit->secrets);
    strv_done(&audit->host_secrets);
    free(audit);
}

/* Any bytes as a string without secrets, spelt as the observation spells a file name. */
static cJSON *safe_string(const struct strv *secrets, const char *bytes, size_t len, size_t max)
{
    cleanup_buf struct buf redacted = { 0 }, text = { 0 };

    redact(&redacted, secrets, bytes, len);
    utf8_add_printable(&text, buf_str(&redacted), MIN(redacted.len, max));
    return cJSON_CreateString(buf_str(&text));
}

/* Adds nothing for NULL. */
static void add_name(const struct run_audit *audit, cJSON *object, const char *key,
                     const char *name)
{
    if (name)
        cJSON_AddItemToObject(object, key,
                              safe_string(&audit->secrets, name, strlen(name), SIZE_MAX));
}

static void add_code(const struct run_audit *audit, cJSON *record, const struct buf *code)
{
    cJSON_AddNumberToObject(record, "code_bytes", (double)code->len);
    if (audit->context->profile->audit.mode == AUDIT_HASH) {
        char hash[SHA256_DIGEST_STRING_LENGTH];

        SHA256Data((const uint8_t *)buf_str(code), code->len, hash);
        cJSON_AddStringToObject(record, "code_sha256", hash);
        return;
    }

    cleanup_buf struct buf redacted = { 0 };
    redact(&redacted, &audit->secrets, buf_str(code), code->len);
    cJSON_AddItemToObject(record, "code", audit_long_string(buf_str(&redacted)));
}

static void add_usage(cJSON *record, const struct run *run)
{
    cJSON_AddNumberToObject(record, "wall_ms", round(run->wall_ms * 10) / 10);
    if (run->usage.peak_memory_bytes) {
        cJSON_AddNumberToObject(record, "cpu_ms", round(run->usage.cpu_ms * 10) / 10);
        cJSON_AddNumberToObject(record, "peak_memory_bytes", (double)run->usage.peak_memory_bytes);
    }
    if (run->input_bytes)
        cJSON_AddNumberToObject(record, "stdin_bytes", (double)run->input_bytes);
}

static void add_files(const struct run_audit *audit, cJSON *record,
                      const struct change_list *changes)
{
    cJSON *files = changes->count ? cJSON_AddArrayToObject(record, "files") : NULL;

    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        cJSON *file = cJSON_CreateObject();

        add_name(audit, file, "path", change->path);
        cJSON_AddStringToObject(file, "change", change_kind_name(change->kind));
        if (change->kind != CHANGE_DELETED)
            cJSON_AddNumberToObject(file, "bytes", (double)change->bytes);
        cJSON_AddItemToArray(files, file);
    }
    if (changes->omitted)
        cJSON_AddNumberToObject(record, "files_omitted", (double)changes->omitted);
}

static void add_hosts(const struct run_audit *audit, cJSON *record, const char *key,
                      const struct strv *hosts)
{
    cJSON *list = hosts->len ? cJSON_AddArrayToObject(record, key) : NULL;

    STRV_FOREACH(host, hosts)
        cJSON_AddItemToArray(list, safe_string(&audit->host_secrets, host, strlen(host), SIZE_MAX));
}

static void add_notices(const struct run_audit *audit, cJSON *record, const struct notices *notices)
{
    static const char *const names[] = { [NOTICE_SAFETY] = "safety", [NOTICE_LOSS] = "loss" };
    cJSON *list = NULL;

    for (enum notice_class class = 0; notice_is_vital(class); class ++) {
        STRV_FOREACH(text, &notices->texts[class]) {
            cJSON *notice = cJSON_CreateObject();

            cJSON_AddStringToObject(notice, "class", names[class]);
            add_name(audit, notice, "text", text);
            list = list ?: cJSON_AddArrayToObject(record, "notices");
            cJSON_AddItemToArray(list, notice);
        }
    }
}

/* Every run that is missed says so; standard error hears once for each spell of failures. */
static void append(struct run_audit *audit, struct run *run, const cJSON *record)
{
    struct error err;

    if (!audit->log)
        audit->log = audit_log_new(audit->context->own_dir);

    bool has_failed = audit_log_append(audit->log, record, &err) < 0;
    if (has_failed && run)
        run_notice_safety(run, "This run is not fully on record: %s. Tell the user.", err.text);
    if (has_failed && !audit->is_failing)
        log_error("%s. Runs go unrecorded until that is put right", err.text);
    audit->is_failing = has_failed;
}

void run_audit_begin(struct run_audit *audit, struct run *run, const struct sandbox *sandbox)
{
    const struct context *context = audit->context;

    if (context->profile->audit.mode == AUDIT_OFF)
        return;

    cleanup_json cJSON *record = audit_record_new("start", run->id);
    cJSON_AddStringToObject(record, "server", stop_switch_name(context->stop_switch));
    add_name(audit, record, "workspace", context->root);
    add_name(audit, record, "profile", context->profile->name);
    add_name(audit, record, "session", run->session);
    add_name(audit, record, "branch", run->branch);
    if (!streq(context->profile->runtime, "bubblewrap"))
        add_name(audit, record, "runtime", context->profile->runtime);
    add_name(audit, record, "image", context->profile->image);
    add_name(audit, record, "sandbox", sandbox_name(sandbox));
    add_name(audit, record, "node", sandbox_node(sandbox));
    cJSON_AddStringToObject(record, "language", run_language_name(run));
    cJSON_AddNumberToObject(record, "timeout", run->timeout);
    if (run->traceparent)
        cJSON_AddStringToObject(record, "traceparent", run->traceparent);
    add_code(audit, record, &run->code);
    append(audit, run, record);
}

void run_audit_end(struct run_audit *audit, struct run *run)
{
    if (audit->context->profile->audit.mode == AUDIT_OFF)
        return;

    cleanup_json cJSON *record = audit_record_new("end", run->id);
    cJSON_AddStringToObject(record, "status", run_status_name(run->status));
    if (run->exit_code >= 0)
        cJSON_AddNumberToObject(record, "exit_code", run->exit_code);
    /* Not the message, which is output: it may quote any data the code has read. */
    if (run->error_type.len)
        cJSON_AddItemToObject(cJSON_AddObjectToObject(record, "error"), "type",
                              safe_string(&audit->secrets, run->error_type.data,
                                          run->error_type.len, MAX_ERROR_TYPE_BYTES));
    add_usage(record, run);
    add_files(audit, record, &run->files);
    add_hosts(audit, record, "hosts_allowed", &run->hosts_allowed);
    add_hosts(audit, record, "hosts_denied", &run->hosts_denied);
    if (run->hosts_omitted)
        cJSON_AddNumberToObject(record, "hosts_omitted", (double)run->hosts_omitted);
    add_notices(audit, record, &run->notices);
    append(audit, run, record);
}

void run_audit_tool(struct run_audit *audit, struct run *run, const char *name, bool is_allowed)
{
    if (audit->context->profile->audit.mode == AUDIT_OFF)
        return;

    cleanup_json cJSON *record = audit_record_new("tool", run->id);
    add_name(audit, record, "tool", name);
    cJSON_AddBoolToObject(record, "allowed", is_allowed);
    append(audit, run, record);
}

void run_audit_answer(struct run_audit *audit, struct run *run, const char *host,
                      const char *answer)
{
    if (audit->context->profile->audit.mode == AUDIT_OFF)
        return;

    cleanup_json cJSON *safe = safe_string(&audit->host_secrets, host, strlen(host), SIZE_MAX);
    cleanup_json cJSON *record = audit_grant_new(safe->valuestring, answer);
    cJSON_AddStringToObject(record, "asked_by", run->id);
    add_name(audit, record, "session", run->session);
    append(audit, run, record);
}

void run_audit_between_runs(struct run_audit *audit, const struct notices *notices)
{
    if (audit->context->profile->audit.mode == AUDIT_OFF)
        return;

    cleanup_json cJSON *record = audit_record_new("notice", NULL);
    add_notices(audit, record, notices);
    append(audit, NULL, record);
}
