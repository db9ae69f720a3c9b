/* Whatever the scan accepts, cJSON must parse; and what is printed must be accepted again. */
#include "base/json.h"
#include "base/utf8.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data;
    struct json_problem problem;
    cleanup_json cJSON *value = json_parse(text, size, &problem);

    struct json_piece id;
    size_t mark = utf8_mark_len(text, size);
    bool is_picked = json_pick(text + mark, size - mark, (const char *const[]){ "id", NULL }, &id);
    assert(is_picked || !value);
    assert(!is_picked || !id.text || json_is_valid(id.text, id.len));
    if (!value) {
        assert(problem.cause && problem.line >= 1 && problem.column >= 1);
        return 0;
    }
    assert(json_line_of(text, size, value, value->child ?: value) >= 1);

    cleanup_free char *printed = json_print(value);
    assert(json_is_text(printed) && !strchr(printed, '\n'));

    cleanup_json cJSON *again = json_parse(printed, strlen(printed), NULL);
    assert(again && again->type == value->type);
    assert(!cJSON_IsString(value) || streq(value->valuestring, again->valuestring));
    return 0;
}
