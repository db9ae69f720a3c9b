/* Appends records to a workspace's audit log, which docs/internals/formats.md describes.
 *
 * Any number of processes share it without a lock, so none can hold up another: a record is one
 * write() with O_APPEND, and a full file is never renamed, only followed by the next number. */
#pragma once

#include "base/error.h"
#include "base/json.h"

#define AUDIT_VERSION 1
#define AUDIT_FILE_BYTES (8 * MIB) /* a file that has reached this takes no further record */
#define AUDIT_FILES_KEPT 10

struct audit_log;

/* Touches nothing until the first record. */
struct audit_log *audit_log_new(const char *workspace_dir);

/* Accepts NULL. */
void audit_log_free(struct audit_log *log);

/* The members that every record has. One that is about no run gets an id of its own for NULL. */
cJSON *audit_record_new(const char *event, const char *run);

/* For a change in what code may reach. `grant` is worded as the arguments of `codecell allow`. */
cJSON *audit_grant_new(const char *grant, const char *by);

/* As cJSON_CreateString(), for megabytes: cJSON takes a second to print 8 MiB of control bytes. */
cJSON *audit_long_string(const char *text);

/* On success the record is a whole line in the kernel's hands, whatever becomes of this process. */
int audit_log_append(struct audit_log *log, const cJSON *record, struct error *err);
