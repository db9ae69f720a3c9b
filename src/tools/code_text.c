#include "tools/code_text.h"

#include <errno.h>

#define INDENT " \t"
#define BLANKS INDENT "\r\n"
#define LEAST_MARKS 3
#define MAX_SEARCHES 256 /* for terminators, each of which may read all the code */

static char *next_line(const char *line)
{
    char *end = strchrnul(line, '\n');

    return end + (*end != '\0');
}

static bool is_blank(const char *line)
{
    return strchr("\n", line[strspn(line, INDENT "\r")]);
}

char *code_take_fence(char *code)
{
    char *start = code + strspn(code, BLANKS), *end = start + strlen(start);
    size_t marks = strspn(start, *start == '~' ? "~" : "`");
    char *word = start + marks + strspn(start + marks, INDENT);

    if (marks < LEAST_MARKS)
        return NULL;
    while (end > word && strchr(BLANKS, end[-1]))
        end--;

    char *closing = end;
    while (closing > word && closing[-1] == *start)
        closing--;
    if (end - closing >= LEAST_MARKS)
        *closing = '\0';

    /* More than one word is code that was begun on the fence's line. */
    char *rest = word + strspn(word, ALPHANUMERIC "_+-");
    if (!is_blank(rest) || !strchr(rest, '\n'))
        rest = word;

    char *tag = xstrndup(word, rest - word);
    rest += strspn(rest, INDENT "\r");
    while (start > code && start[-1] != '\n')
        start--;
    memmove(start, rest, strlen(rest) + 1);
    return tag;
}

/* The line that ends the here-document which `at` begins, whatever its indent; or NULL. */
static const char *find_terminator(const char *at)
{
    if (!after_prefix(at, "<<") || at[2] == '<')
        return NULL;

    const char *word = at + 2 + strspn(at + 2, "-'\"\\" INDENT);
    size_t len = strcspn(word, BLANKS "'\";&|<>()");

    for (const char *line = next_line(at); len && *line; line = next_line(line)) {
        const char *text = line + strspn(line, INDENT);

        if (strncmp(text, word, len) == 0 && strchr("\r\n)", text[len]))
            return line;
    }
    return NULL;
}

int code_check_bash(const char *code, struct error *err)
{
    unsigned searches = 0;
    bool is_quoted = false;

    /* In single quotes or a here-document, a fence is text. */
    for (const char *at = strstr(code, "```") ? code : ""; *at; at += *at != '\0') {
        const char *before = at > code ? at - 1 : "\n", *end;

        if (*before == '\n' && after_prefix(at + strspn(at, INDENT), "```"))
            return fail(err, -EINVAL,
                        "the code has a Markdown fence within it, which would have Bash run its "
                        "output as a command. Send the code alone, with no fences or prose");
        if (*at == '\\' || after_prefix(at, "<<<"))
            at++;
        else if (*at == '"')
            is_quoted = !is_quoted;
        else if (*at == '\'' && !is_quoted)
            at = strchrnul(at + 1, '\'');
        else if (*at == '#' && !is_quoted && strchr(BLANKS, *before))
            at = strchrnul(at, '\n');
        else if (after_prefix(at, "<<") && ++searches > MAX_SEARCHES)
            break;
        else if (*before != '<' && (end = find_terminator(at)))
            at = end;
    }
    return 0;
}

static char *first_indent(const char *code)
{
    while (*code && (is_blank(code) || code[strspn(code, INDENT)] == '#'))
        code = next_line(code);
    return xstrndup(code, strspn(code, INDENT));
}

static void dedent(char *code, const char *indent)
{
    char *to = code;

    for (const char *line = code, *next; *line; line = next) {
        const char *kept = after_prefix(line, indent) ?: line;

        next = next_line(line);
        memmove(to, kept, next - kept);
        to += next - kept;
    }
    *to = '\0';
}

void code_dedent_python(char *code)
{
    cleanup_free char *indent = first_indent(code);

    if (*indent)
        dedent(code, indent);
}

/* Bash minds an indent only before the word that ends a here-document. */
void code_dedent_bash(char *code)
{
    cleanup_free char *indent = first_indent(code);
    const char *at = *indent ? code : "", *end = NULL;

    for (int i = 0; i < MAX_SEARCHES && !end && (at = strstr(at, "<<")); i++) {
        end = find_terminator(at);
        at += strspn(at, "<");
    }
    if (end && after_prefix(end, indent))
        dedent(code, indent);
}
