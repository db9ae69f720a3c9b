#include "tools/arguments.h"

#include "base/buf.h"
#include "base/schema.h"
#include "base/suggest.h"

#include <errno.h>
#include <math.h>
#include <strings.h>

/* Longer strings are not tried as numbers. */
#define MAX_NUMBER_TEXT 64
/* An error lists unknown arguments until they fill this much. */
#define MAX_LISTED_BYTES 100

static bool is_absent(const cJSON *property, const cJSON *value)
{
    if (cJSON_IsString(value) && !*value->valuestring)
        return !cJSON_IsTrue(json_get(property, "x-text"));
    return !value || cJSON_IsNull(value);
}

/* Each of these three returns NULL if the text is no such thing. */

static cJSON *choice_from_text(const cJSON *property, const char *text)
{
    const cJSON *choices = json_get(property, "enum"), *aliases = json_get(property, "x-aliases");
    const cJSON *item;

    cJSON_ArrayForEach(item, choices)
        if (strcasecmp(item->valuestring, text) == 0)
            return cJSON_CreateString(item->valuestring);
    cJSON_ArrayForEach(item, aliases)
        if (strcasecmp(item->string, text) == 0)
            return cJSON_CreateString(item->valuestring);
    return NULL;
}

static cJSON *boolean_from_text(const char *text)
{
    bool is_true = strcasecmp(text, "true") == 0;

    return is_true || strcasecmp(text, "false") == 0 ? cJSON_CreateBool(is_true) : NULL;
}

static cJSON *number_from_text(const char *text)
{
    size_t len = strlen(text);
    cleanup_json cJSON *parsed = len <= MAX_NUMBER_TEXT ? json_parse(text, len, NULL) : NULL;

    return cJSON_IsNumber(parsed) ? take_ptr(parsed) : NULL;
}

/* A copy of `value`, in the property's type if it can be read as that. */
static cJSON *convert(const cJSON *property, const cJSON *value)
{
    const char *text = cJSON_GetStringValue(value);
    cJSON *converted = NULL;

    if (text && json_get(property, "enum")) {
        converted = choice_from_text(property, text);
    } else if (text && schema_allows_type(property, "boolean")) {
        converted = boolean_from_text(text);
    } else if (text && !schema_allows_type(property, "string")) {
        converted = number_from_text(text);
    } else if (cJSON_IsNumber(value) && schema_allows_type(property, "string") &&
               fabs(value->valuedouble) < 1e15) {
        /* Beyond 15 digits, these might not be the ones that were sent. */
        cleanup_free char *digits = xasprintf("%.15g", value->valuedouble);

        converted = cJSON_CreateString(digits);
    }
    return converted ?: cJSON_Duplicate(value, false);
}

static int refuse_unavailable(const cJSON *property, const cJSON *value, struct error *err)
{
    const char *choice = cJSON_GetStringValue(value);
    const char *why = choice ? json_get_string(json_get(property, "x-unavailable"), choice) : NULL;

    return why ? fail(err, -ENOTSUP, "%s is not available: %s", choice, why) : 0;
}

static int take_known(const cJSON *schema, const cJSON *arguments, cJSON *checked,
                      struct error *err)
{
    const cJSON *argument;

    cJSON_ArrayForEach(argument, arguments) {
        const char *name = argument->string;
        const cJSON *property = schema_property(schema, name);

        if (!property || is_absent(property, argument))
            continue;
        if (json_get(checked, name))
            return fail(err, -EINVAL, "%s is given twice; keep one", name);

        cJSON *value = convert(property, argument);
        cJSON_AddItemToObject(checked, name, value);
        if (refuse_unavailable(property, value, err) < 0 ||
            schema_check(property, value, name, NULL, err) < 0)
            return -EINVAL;
    }
    return 0;
}

static bool is_unknown(const cJSON *schema, const cJSON *argument)
{
    return !schema_property(schema, argument->string) && !is_absent(NULL, argument);
}

/* Ignoring a misspelt argument would do something other than what was asked, without a word. */
static int refuse_near_misses(const cJSON *schema, const cJSON *arguments, const cJSON *checked,
                              struct error *err)
{
    cleanup_strv struct strv names = { 0 }, required = { 0 };
    const cJSON *argument;

    schema_keys(schema, &names);
    json_get_strings(json_get(schema, "x-reserved"), &names);
    json_get_strings(json_get(schema, "required"), &required);

    cJSON_ArrayForEach(argument, arguments) {
        if (!is_unknown(schema, argument))
            continue;

        const char *meant = suggest(argument->string, (const char *const *)names.items);
        /* Beside `code` itself, `mode` or `code_summary` is no attempt to spell it. */
        if (!meant || (strv_contains(&required, meant) && json_get(checked, meant)))
            continue;

        const cJSON *property = schema_property(schema, meant);
        const char *unit = json_get_string(property, "x-unit");
        if (property)
            return fail(err, -EINVAL, "unknown argument %s; did you mean \"%s\"%s%s?",
                        quoted(argument->string).text, meant, unit ? ", in " : "", unit ?: "");
        if (!cJSON_IsFalse(argument))
            return fail(err, -EINVAL,
                        "%s was given, but this server has no \"%s\" argument, so nothing was "
                        "done. Leave it out only if the call is safe without it",
                        quoted(argument->string).text, meant);
    }
    return 0;
}

static int refuse_missing(const cJSON *schema, const cJSON *arguments, const char *name,
                          struct error *err)
{
    cleanup_strv struct strv names = { 0 };
    cleanup_buf struct buf strays = { 0 };
    const cJSON *argument;

    cJSON_ArrayForEach(argument, arguments)
        if (is_unknown(schema, argument) && strays.len < MAX_LISTED_BYTES)
            buf_printf(&strays, "%s%s", strays.len ? " or " : "", quoted(argument->string).text);
    if (strays.len == 0)
        return fail(err, -EINVAL, "the argument \"%s\" is required", name);

    schema_keys(schema, &names);
    cleanup_free char *known = strv_join(&names, ", ");
    return fail(err, -EINVAL,
                "the argument \"%s\" is required, and there is no %s. This tool takes: %s", name,
                strays.data, known);
}

static int check_required(const cJSON *schema, const cJSON *arguments, const cJSON *checked,
                          struct error *err)
{
    const cJSON *required = json_get(schema, "required"), *name;

    cJSON_ArrayForEach(name, required)
        if (!json_get(checked, name->valuestring))
            return refuse_missing(schema, arguments, name->valuestring, err);
    return 0;
}

cJSON *arguments_check(const cJSON *input_schema, const cJSON *arguments, struct error *err)
{
    cleanup_json cJSON *checked = cJSON_CreateObject();

    if (arguments && !cJSON_IsNull(arguments) && !cJSON_IsObject(arguments)) {
        fail(err, -EINVAL, "the arguments must be a JSON object");
        return NULL;
    }
    if (take_known(input_schema, arguments, checked, err) < 0 ||
        refuse_near_misses(input_schema, arguments, checked, err) < 0 ||
        check_required(input_schema, arguments, checked, err) < 0)
        return NULL;
    return take_ptr(checked);
}

void arguments_strip_extensions(cJSON *input_schema)
{
    cJSON *properties = json_get(input_schema, "properties"), *property;

    for (cJSON *keyword = input_schema->child, *next; keyword; keyword = next) {
        next = keyword->next;
        if (after_prefix(keyword->string, "x-"))
            cJSON_Delete(cJSON_DetachItemViaPointer(input_schema, keyword));
    }
    cJSON_ArrayForEach(property, properties)
        arguments_strip_extensions(property);
}
