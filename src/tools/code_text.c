#include "tools/code_text.h"

#include <errno.h>

#define INDENT " \t"
#define BLANKS INDENT "\r\n"
#define LEAST_MARKS 3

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

int code_check_bash(const char *code, bool was_fenced, struct error *err)
{
    size_t number = 1;

    /* Within a here-document or quotes, a fence is text. */
    for (const char *line = strstr(code, "```") ? code : ""; *line; line = next_line(line)) {
        size_t len = next_line(line) - line;

        if (after_prefix(line + strspn(line, INDENT), "```"))
            return fail(err, -EINVAL,
                        "line %zu is a Markdown fence, which would have Bash run the code's output "
                        "as a command. Send the code alone, with no fences or prose",
                        number);
        if (memmem(line, len, "<<", 2) || (!was_fenced && memchr(line, '\'', len)))
            break;
        number++;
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
    const char *at = *indent ? strstr(code, "<<") : NULL;

    while (at && at[2] == '<')
        at = strstr(at + 3, "<<");
    for (const char *line = at ?: ""; *(line = next_line(line));)
        if (!after_prefix(line, indent) && !is_blank(line))
            return;
    if (at)
        dedent(code, indent);
}
