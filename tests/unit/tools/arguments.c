#include "tools/arguments.h"

#include "support/scratch.h"
#include "support/text.h"

#include <criterion/criterion.h>

TestSuite(arguments, .timeout = 120);

static const char schema_text[] =
    "{'type': 'object', 'required': ['code'], 'x-reserved': ['branch'], 'properties': {"
    " 'code': {'type': 'string', 'x-text': true, 'x-maxBytes': 20},"
    " 'language': {'type': 'string', 'enum': ['python', 'bash'], 'x-aliases': {'sh': 'bash'}},"
    " 'timeout': {'type': 'number', 'exclusiveMinimum': 0, 'maximum': 3600, 'x-unit': 'seconds'},"
    " 'session': {'type': 'string', 'pattern': '^[A-Za-z0-9_.-]{1,64}$', 'x-pattern-means': 'a "
    "name'},"
    " 'interactive': {'type': 'boolean'},"
    " 'wait': {'type': 'number', 'minimum': 0},"
    " 'max_output': {'type': 'integer', 'minimum': 500}}}";

static cJSON *parse(const char *text)
{
    cJSON *value = json_parse(requote(text, '\'', '"'), strlen(text), NULL);

    cr_assert_not_null(value, "%s", text);
    return value;
}

/* What was accepted, or the error. */
static const char *outcome(const char *text)
{
    struct error err;
    cleanup_json cJSON *schema = parse(schema_text), *given = text ? parse(text) : NULL;
    cleanup_json cJSON *checked = arguments_check(schema, given, &err);
    cleanup_free char *printed = checked ? json_print(checked) : NULL;

    return requote(printed ?: err.text, '"', '\'');
}

/* Each case is the arguments beside `code`, and what comes of them. */
static void expect_beside_code(const char *const (*cases)[2], size_t count, bool accepted)
{
    for (size_t i = 0; i < count; i++) {
        const char *got = outcome(fmt("{'code': 'x', %s}", cases[i][0]));

        cr_expect_str_eq(got, accepted ? fmt("{'code':'x'%s}", cases[i][1]) : cases[i][1], "%s: %s",
                         cases[i][0], got);
    }
}

Test(arguments, values_are_read_as_models_send_them)
{
    static const char *const cases[][2] = {
        { "'timeout': '30'", ",'timeout':30" },
        { "'timeout': ' 0.5 '", ",'timeout':0.5" },
        { "'max_output': 600.0", ",'max_output':600" },
        { "'interactive': 'True'", ",'interactive':true" },
        { "'interactive': 'false'", ",'interactive':false" },
        { "'session': 7", ",'session':'7'" },
        { "'language': 'BASH'", ",'language':'bash'" },
        { "'language': 'Sh'", ",'language':'bash'" },
        { "'session': '', 'timeout': null, 'language': '', 'wait': ''", "" },
    };

    expect_beside_code(cases, ARRAY_LEN(cases), true);
    cr_expect_str_eq(outcome("{'code': ''}"), "{'code':''}");
}

Test(arguments, unrelated_and_empty_ones_are_ignored)
{
    static const char *const cases[][2] = {
        { "'wait_for_previous': true, 'description': 'd', 'reason': 'r'", "" },
        { "'mode': 'fast', 'code_summary': 's'", "" },
        { "'branch': null, 'Branch': '', 'use_branch': false, 'sesion': null", "" },
    };

    expect_beside_code(cases, ARRAY_LEN(cases), true);
}

Test(arguments, near_misses_are_refused_with_a_suggestion)
{
    static const char *const cases[][2] = {
        { "'Session': 'a'", "unknown argument 'Session'; did you mean 'session'?" },
        { "'session_id': 'a'", "unknown argument 'session_id'; did you mean 'session'?" },
        { "'timeout_ms': 5", "unknown argument 'timeout_ms'; did you mean 'timeout', in seconds?" },
        { "'timeoutSeconds': 5",
          "unknown argument 'timeoutSeconds'; did you mean 'timeout', in seconds?" },
        { "'lang': 'sh'", "unknown argument 'lang'; did you mean 'language'?" },
        { "'maxOutput': 900", "unknown argument 'maxOutput'; did you mean 'max_output'?" },
    };

    expect_beside_code(cases, ARRAY_LEN(cases), false);
    cr_expect_str_eq(outcome("{'Code': 'x'}"), "unknown argument 'Code'; did you mean 'code'?");
}

Test(arguments, a_reserved_name_is_never_ignored)
{
    static const char *const names[] = { "branch", "brnach", "branch_name" };

    ARRAY_FOREACH(name, names)
        cr_expect(
            strstr(outcome(fmt("{'code': 'x', '%s': 'b'}", *name)), "has no 'branch' argument"),
            "%s", *name);
}

Test(arguments, bad_values_are_explained)
{
    static const char *const cases[][2] = {
        { "'timeout': 30000", "timeout must be at most 3600 seconds, not 30000" },
        { "'timeout': '0'", "timeout must be more than 0 seconds, not 0" },
        { "'timeout': '30s'", "timeout must be a number of seconds, not '30s'" },
        { "'timeout': true", "timeout must be a number of seconds, not true" },
        { "'wait': '-1'", "wait must be at least 0, not -1" },
        { "'wait': 'nan'", "wait must be a number, not 'nan'" },
        { "'max_output': 600.5", "max_output must be a whole number, not 600.5" },
        { "'max_output': 1", "max_output must be at least 500, not 1" },
        { "'interactive': 'yes'", "interactive must be true or false, not 'yes'" },
        { "'language': 'cobol'", "language must be 'python' or 'bash', not 'cobol'" },
        { "'session': '../a'", "session must be a name, not '../a'" },
        { "'session': 'a\\n'", "session must be a name, not 'a\\x0a'" },
        { "'session': ['a']", "session must be a string, not a list" },
        { "'code': 'y'", "code is given twice; keep one" },
    };

    expect_beside_code(cases, ARRAY_LEN(cases), false);
    cr_expect_str_eq(outcome("['x']"), "the arguments must be a JSON object");
}

Test(arguments, code_is_never_cut_or_rounded)
{
    cr_expect(strstr(outcome("{'code': 'a\\u0000b'}"), "NUL"));
    cr_expect(strstr(outcome("{'code': '\\ud800'}"), "surrogate"));
    cr_expect_str_eq(outcome(fmt("{'code': '%021d'}", 0)),
                     "code is too long: 21 bytes, where the limit is 20");
    cr_expect_str_eq(outcome(fmt("{'code': '%020d'}", 0)), fmt("{'code':'%020d'}", 0));
    cr_expect(strstr(outcome("{'code': 12345678901234567890}"), "must be a string"));
}

Test(arguments, a_missing_one_is_named_beside_what_came_instead)
{
    cr_expect_str_eq(outcome(NULL), "the argument 'code' is required");
    cr_expect_str_eq(outcome("{'code': null}"), "the argument 'code' is required");
    cr_expect(after_prefix(outcome("{'command': 'ls', 'reason': 'r'}"),
                           "the argument 'code' is required, and there is no 'command' or "
                           "'reason'. This tool takes: code, language"));
}

Test(arguments, clients_see_no_extensions)
{
    cleanup_json cJSON *schema = parse(schema_text);

    arguments_strip_extensions(schema);
    cleanup_free char *printed = json_print(schema);
    cr_expect_null(strstr(printed, "\"x-"), "%s", printed);
    cr_expect(strstr(printed, "\"maximum\":3600"));
}
