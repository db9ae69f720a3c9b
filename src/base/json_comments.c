#include "base/json_comments.h"

#include "base/util.h"

#define BLANKS " \t\r\n"

static char *skip_string(char *at)
{
    for (at++; *at && *at != '"'; at++)
        at += *at == '\\' && at[1];
    return at + (*at == '"');
}

void json_blank_comments(char *at)
{
    while (*at) {
        char *close = after_prefix(at, "/*") ? strstr(at + 2, "*/") : NULL;
        char *end = close ? close + 2 : after_prefix(at, "//") ? at + strcspn(at, "\r\n") : NULL;

        if (!end)
            at = *at == '"' ? skip_string(at) : at + 1;
        for (; end && at < end; at++)
            *at = *at == '\n' ? '\n' : ' ';
    }
}

void json_blank_trailing_commas(char *at)
{
    for (char before = '\0'; *at; at = *at == '"' ? skip_string(at) : at + 1) {
        const char *next = *at == ',' ? at + 1 + strspn(at + 1, BLANKS) : "";

        if ((*next == '}' || *next == ']') && !strchr("{[", before))
            *at = ' ';
        else if (!strchr(BLANKS, *at))
            before = *at;
    }
}
