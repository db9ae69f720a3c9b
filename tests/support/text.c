#include "support/text.h"

#include "support/scratch.h"

const char *joined(const struct strv *list, const char *separator)
{
    cleanup_free char *text = strv_join(list, separator);

    return fmt("%s", text);
}

/* JSON is written here with single quotes, for legibility. */
const char *requote(const char *text, char from, char to)
{
    char *copy = (char *)fmt("%s", text);

    for (char *at = copy; (at = strchr(at, from));)
        *at = to;
    return copy;
}
