/* Messages from the server, and assertions on them that show the whole message when they fail.
 * Whatever is returned lasts as long as the test.
 *
 * Wherever the harness takes JSON as text, one without any double quote may use single quotes:
 * "{'timeout': 1}". */
#pragma once

#include "base/json.h"

#include <criterion/criterion.h>

struct reply {
    const char *line; /* as it arrived */
    const cJSON *message;
    const cJSON *result; /* NULL for an error or a notification */

    /* Of a tool's result: */
    const cJSON *fields; /* structuredContent, or NULL */
    const char *text;    /* the text blocks, joined by newlines; never NULL */
    int images;          /* how many image blocks */
    bool failed;         /* isError */
};

/* The test fails unless the line is JSON. */
const struct reply *reply_parse(const char *line, size_t len);

/* The text with its single quotes turned as described above, and the value it stands for. */
const char *json_text(const char *text);
const cJSON *json_of(const char *text);

/* Follows a path of keys and indexes, such as "files/0/path". NULL if it leads nowhere. */
const cJSON *json_at(const cJSON *value, const char *path);

/* Whether `value` has all that `wanted` has. Objects may have more members, and a member wanted as
 * null may be absent; arrays must match item for item. */
bool json_includes(const cJSON *value, const cJSON *wanted);

/* An observation's field by path; the test fails if it is absent or of another type. */
const char *field_text(const struct reply *reply, const char *path);
double field_number(const struct reply *reply, const char *path);

/* All of a reply's notices, a line each. */
const char *notices_of(const struct reply *reply);

/* These evaluate `reply` once and give it back.
 *     expect_fields(py(client, "1/0"), "{'status': 'error', 'result': null}");
 *     expect_field_has(reply, "error/traceback", "line 1"); */
#define expect_fields(reply, wanted)                                                               \
    expect_that(reply, json_includes(it_->fields, json_of(wanted_)), "fields", wanted)
#define expect_field_has(reply, path, part)                                                        \
    expect_that(reply, strstr(field_text(it_, path), wanted_), "a field with", part)
#define expect_field_lacks(reply, path, part)                                                      \
    expect_that(reply, !strstr(field_text(it_, path), wanted_), "a field without", part)
#define expect_text_has(reply, part)                                                               \
    expect_that(reply, strstr(it_->text, wanted_), "text with", part)
#define expect_notice(reply, part)                                                                 \
    expect_that(reply, strstr(notices_of(it_), wanted_), "a notice with", part)
#define expect_ok(reply) expect_that(reply, !it_->failed, "success", "")
#define expect_message(reply, wanted)                                                              \
    expect_that(reply, json_includes(it_->message, json_of(wanted_)), "a message with", wanted)

/* A run that succeeded and printed exactly `wanted`. */
#define expect_stdout(reply, wanted)                                                               \
    expect_that(reply, !it_->failed && streq(field_text(it_, "stdout"), wanted_), "stdout", wanted)

/* A call that never ran: isError with text alone, which mentions `part`. */
#define expect_refusal(reply, part)                                                                \
    expect_that(reply, it_->failed && !it_->fields && strstr(it_->text, wanted_),                  \
                "a refusal with", part)

#define expect_that(subject, condition, what, wanted)                                              \
    ({                                                                                             \
        const struct reply *it_ = (subject);                                                       \
        const char *wanted_ = (wanted);                                                            \
        cr_expect(condition, "wanted %s %s\ngot %.6000s", what, wanted_, it_->line);               \
        it_;                                                                                       \
    })
