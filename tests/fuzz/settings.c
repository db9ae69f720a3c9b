/* A client's settings: whatever parses must still parse with our edits, and mean the same as before
 * once they are undone. */
#include "setup/edits.h"

#include <assert.h>

static void try_format(const struct format *format, const uint8_t *data, size_t len)
{
    static const char text[] =
        "{\"a\": {\"b\": {\"args\": [\"x\"], \"c\": true, \"d\": [\"y\", \"z\"]}}}";
    cleanup(settings_file_done) struct settings_file file = { "file", format, .exists = true };
    cleanup_json cJSON *wanted = json_parse(text, strlen(text), NULL), *edits = cJSON_CreateArray();
    cleanup_json cJSON *none = cJSON_CreateArray(), *before = NULL, *after = NULL;
    struct error err;

    buf_add(&file.text, data, len);
    before = format->parse(&file.text, &err);
    if (!before || edits_apply(&file, wanted, edits, &err) < 0)
        return;
    assert(edits_apply(&file, wanted, none, &err) == 0 && !none->child);

    for (int i = cJSON_GetArraySize(edits); i-- > 0;)
        edits_undo(&file, cJSON_GetArrayItem(edits, i), false);
    after = format->parse(&file.text, &err);
    assert(after);

    cleanup_free char *was = json_print(before), *is = json_print(after);
    assert(streq(was, is));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    try_format(&format_json, data, len);
    try_format(&format_toml, data, len);
    return 0;
}
