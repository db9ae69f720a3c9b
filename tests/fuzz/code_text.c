/* Taking off a fence or an indent only ever removes, and keeps every line but the closing one. */
#include "tools/code_text.h"

#include <assert.h>

static size_t lines_before_blanks(const char *code)
{
    size_t lines = 0, pending = 0;

    for (; *code; code++) {
        pending += *code == '\n';
        lines = strchr(" \t\r\n`~", *code) ? lines : pending;
    }
    return lines;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    cleanup_free char *code = xstrndup((const char *)data, len), *original = xstrdup(code);
    cleanup_free char *tag = code_take_fence(code);
    struct error err;

    assert(tag || streq(code, original));
    code_check_bash(code, &err);
    (len % 2 ? code_dedent_bash : code_dedent_python)(code);
    assert(strlen(code) <= strlen(original));
    assert(!lines_before_blanks(code) ||
           lines_before_blanks(code) == lines_before_blanks(original));
    return 0;
}
