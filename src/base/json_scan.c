#include "base/json_scan.h"

#include "base/utf8.h"

#include <ctype.h>
#include <float.h>
#include <stdio.h>

#define CJSON_MAX_NUMBER_LEN 63
#define STRINGIFY(token) #token
#define NUMBER_TEXT(macro) STRINGIFY(macro)

struct scanner {
    const char *text, *at, *end;
    const char *unpatched; /* where the part not yet copied to scan->patched begins */
    struct json_scan *scan;
    struct json_problem *problem;
    const char *const *keys; /* to pick, in place of noting every value; or NULL */
    struct json_piece *picked;
};

static bool scan_value(struct scanner *s, unsigned depth);

void json_locate(const char *text, size_t offset, size_t *ret_line, size_t *ret_column)
{
    const char *end = text + offset, *newline;

    for (*ret_line = 1; (newline = memchr(text, '\n', end - text)); text = newline + 1)
        ++*ret_line;
    *ret_column = utf8_count(text, end - text) + 1;
}

static bool refuse_at(struct scanner *s, const char *where, const char *cause)
{
    *s->problem = (struct json_problem){ .cause = cause };
    json_locate(s->text, where - s->text, &s->problem->line, &s->problem->column);
    return false;
}

static bool refuse_excess(struct scanner *s, const char *cause)
{
    refuse_at(s, s->at, cause);
    s->problem->over_limit = true;
    return false;
}

/* The next byte, or -1 at the end. */
static int peek(const struct scanner *s)
{
    return s->at < s->end ? (unsigned char)*s->at : -1;
}

static bool skip(struct scanner *s, const char *word)
{
    size_t len = strlen(word);

    if ((size_t)(s->end - s->at) < len || memcmp(s->at, word, len) != 0)
        return false;
    s->at += len;
    return true;
}

static void skip_space(struct scanner *s)
{
    while (peek(s) == ' ' || peek(s) == '\t' || peek(s) == '\n' || peek(s) == '\r')
        s->at++;
}

static bool skip_digits(struct scanner *s)
{
    const char *start = s->at;

    while (isdigit(peek(s)))
        s->at++;
    return s->at > start;
}

/* Names the slips of hand-written JSON where it can, and otherwise gives `cause`. */
static bool refuse_next(struct scanner *s, const char *cause)
{
    const char *where = s->at;

    if (peek(s) < 0)
        cause = "the text ends too soon";
    else if (skip(s, "//") || skip(s, "/*") || skip(s, "#"))
        cause = "a comment, which JSON does not allow";
    else if (skip(s, "'"))
        cause = "single quotes instead of double quotes";
    else if (skip(s, "\xe2\x80\x9c") || skip(s, "\xe2\x80\x9d"))
        cause = "curly quotes instead of straight ones";
    else if (skip(s, "\xff\xfe") || skip(s, "\xfe\xff"))
        cause = "UTF-16 instead of UTF-8";
    return refuse_at(s, where, cause);
}

/* Has cJSON see `replacement` in place of the bytes from `start` up to the scanner. */
static void patch(struct scanner *s, const char *start, const char *replacement)
{
    if (s->keys)
        return;
    buf_add(&s->scan->patched, s->unpatched, start - s->unpatched);
    buf_add_str(&s->scan->patched, replacement);
    s->unpatched = s->at;
}

/* The value of a \uXXXX at `at`, or -1. */
static int code_unit_at(const struct scanner *s, const char *at)
{
    int unit = 0;

    if (s->end - at < 6 || at[0] != '\\' || at[1] != 'u')
        return -1;
    for (int i = 2; i < 6; i++) {
        int digit = (unsigned char)at[i];

        if (!isxdigit(digit))
            return -1;
        unit = unit * 16 + (isdigit(digit) ? digit - '0' : tolower(digit) - 'a' + 10);
    }
    return unit;
}

static bool is_high_surrogate(int unit)
{
    return unit >= 0xd800 && unit < 0xdc00;
}

static bool is_low_surrogate(int unit)
{
    return unit >= 0xdc00 && unit < 0xe000;
}

static bool scan_escape(struct scanner *s)
{
    const char *start = s->at;
    int unit = code_unit_at(s, start);

    if (unit < 0) {
        s->at++;
        if (peek(s) == 'u')
            return refuse_at(s, start, "\\u without four hexadecimal digits");
        if (peek(s) <= 0 || !strchr("\"\\/bfnrt", peek(s)))
            return refuse_at(s, start, "an unknown escape (write a backslash as \\\\)");
        s->at++;
        return true;
    }

    s->at += 6;
    if (unit == 0)
        patch(s, start, JSON_NUL_MARK);
    else if (is_high_surrogate(unit) && is_low_surrogate(code_unit_at(s, s->at)))
        s->at += 6;
    else if (is_high_surrogate(unit) || is_low_surrogate(unit))
        patch(s, start, (char[]){ '\xed', 0x80 | (unit >> 6 & 63), 0x80 | (unit & 63), '\0' });
    return true;
}

static bool scan_string(struct scanner *s)
{
    const char *start = s->at++;

    for (int byte; (byte = peek(s)) != '"';) {
        if (byte < 0 || byte == '\n' || byte == '\r')
            return refuse_at(s, start, "a string without its closing quote");
        if (byte < ' ')
            return refuse_at(s, s->at, "an unescaped control character in a string");
        if (byte == '\\') {
            if (!scan_escape(s))
                return false;
            continue;
        }

        int len = byte < 0x80 ? 1 : utf8_char_len(s->at, s->end - s->at);
        if (len <= 0)
            return refuse_at(s, s->at, "bytes that are not UTF-8");
        s->at += len;
    }
    s->at++;
    return true;
}

static void shorten_number(struct scanner *s, const char *start)
{
    cleanup_free char *spelling = xstrndup(start, s->at - start);
    double value = strtod(spelling, NULL);
    char shorter[32];

    snprintf(shorter, sizeof shorter, "%.17g", MAX(MIN(value, DBL_MAX), -DBL_MAX));
    patch(s, start, shorter);
}

static bool scan_number(struct scanner *s)
{
    const char *start = s->at;

    skip(s, "-");
    const char *first_digit = s->at;
    bool complete = skip_digits(s);
    if (complete && *first_digit == '0' && s->at > first_digit + 1)
        return refuse_at(s, start, "a number with a leading zero");
    if (complete && skip(s, "."))
        complete = skip_digits(s);
    if (complete && (skip(s, "e") || skip(s, "E"))) {
        if (!skip(s, "+"))
            skip(s, "-");
        complete = skip_digits(s);
    }
    if (!complete)
        return refuse_at(s, start, "a number that lacks digits");
    if (isalpha(peek(s)))
        return refuse_at(s, start, "letters after a number (text needs double quotes)");
    if (s->at - start > CJSON_MAX_NUMBER_LEN)
        shorten_number(s, start);
    return true;
}

static bool scan_key(struct scanner *s)
{
    if (peek(s) != '"')
        return refuse_next(s, "a key without double quotes");
    if (!scan_string(s))
        return false;
    skip_space(s);
    return skip(s, ":") || refuse_next(s, "a missing colon after a key");
}

static bool scan_member(struct scanner *s, unsigned depth)
{
    const char *key = s->at + 1;

    if (!scan_key(s))
        return false;
    skip_space(s);

    const char *value = s->at;
    if (!scan_value(s, depth + 1))
        return false;
    for (size_t i = 0; depth == 0 && s->keys && s->keys[i]; i++) {
        size_t len = strlen(s->keys[i]);

        if (len < (size_t)(value - key) && memcmp(key, s->keys[i], len) == 0 && key[len] == '"')
            s->picked[i] = (struct json_piece){ value, s->at - value };
    }
    return true;
}

static bool scan_container(struct scanner *s, unsigned depth)
{
    if (depth == JSON_MAX_DEPTH)
        return refuse_excess(s, "nesting deeper than " NUMBER_TEXT(JSON_MAX_DEPTH) " levels");

    bool is_object = *s->at++ == '{';
    const char *closer = is_object ? "}" : "]";

    skip_space(s);
    if (skip(s, closer))
        return true;
    for (;;) {
        if (!(is_object ? scan_member(s, depth) : scan_value(s, depth + 1)))
            return false;
        skip_space(s);
        if (skip(s, closer))
            return true;

        const char *comma = s->at;
        if (!skip(s, ","))
            return refuse_next(s, is_object ? "a missing comma or closing brace"
                                            : "a missing comma or closing bracket");
        skip_space(s);
        if (peek(s) == *closer)
            return refuse_at(s, comma,
                             is_object ? "a comma before the closing brace"
                                       : "a comma before the closing bracket");
    }
}

static bool scan_by_kind(struct scanner *s, unsigned depth)
{
    int first = peek(s);

    if (first == '{' || first == '[')
        return scan_container(s, depth);
    if (first == '"')
        return scan_string(s);
    if (first == '-' || isdigit(first))
        return scan_number(s);
    if (skip(s, "true") || skip(s, "false") || skip(s, "null"))
        return true;
    return refuse_next(s, isalpha(first) ? "a bare word (only true, false and null need no quotes)"
                                         : "a missing value");
}

static bool scan_value(struct scanner *s, unsigned depth)
{
    struct json_scan *scan = s->scan;

    skip_space(s);
    if (s->keys)
        return scan_by_kind(s, depth);
    if (scan->value_count == JSON_MAX_VALUES)
        return refuse_excess(s, "more than " NUMBER_TEXT(JSON_MAX_VALUES) " values");
    if (scan->value_count == scan->capacity) {
        scan->capacity = MAX(scan->capacity * 2, 32);
        scan->values = xreallocarray(scan->values, scan->capacity, sizeof *scan->values);
    }

    size_t index = scan->value_count++;
    const char *start = s->at;
    if (!scan_by_kind(s, depth))
        return false;
    scan->values[index] = (struct json_span){ .start = start - s->text, .len = s->at - start };
    return true;
}

bool json_scan(const char *text, size_t len, struct json_scan *scan, struct json_problem *problem)
{
    struct scanner s = {
        .text = text, .at = text, .end = text + len, .scan = scan, .problem = problem
    };

    skip(&s, UTF8_BYTE_ORDER_MARK);
    skip_space(&s);
    if (peek(&s) < 0)
        return refuse_at(&s, s.at, "no value at all");

    s.unpatched = s.at;
    if (!scan_value(&s, 0))
        return false;
    if (scan->patched.len > 0)
        patch(&s, s.at, "");
    skip_space(&s);
    return peek(&s) < 0 || refuse_next(&s, "more text after the end of the value");
}

bool json_pick(const char *text, size_t len, const char *const *keys, struct json_piece *ret)
{
    struct json_problem problem;
    struct scanner s = { text, text, text + len, .problem = &problem, .keys = keys, .picked = ret };

    for (size_t i = 0; keys[i]; i++)
        ret[i] = (struct json_piece){ 0 };
    if (!scan_value(&s, 0))
        return false;
    skip_space(&s);
    return peek(&s) < 0;
}

bool json_is_valid(const char *text, size_t len)
{
    return json_pick(text, len, (const char *const[]){ NULL }, NULL);
}

bool json_piece_is(struct json_piece piece, const char *spelling)
{
    return piece.text && piece.len == strlen(spelling) &&
           memcmp(piece.text, spelling, piece.len) == 0;
}

void json_scan_done(struct json_scan *scan)
{
    free(scan->values);
    buf_done(&scan->patched);
}
