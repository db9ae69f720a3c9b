#include "tools/reply.h"

#include "output/sound.h"

static cJSON *add_block(cJSON *result, const char *type)
{
    cJSON *block = cJSON_CreateObject();

    cJSON_AddStringToObject(block, "type", type);
    cJSON_AddItemToArray(json_get(result, "content"), block);
    return block;
}

static cJSON *text_result(const char *text, bool is_error)
{
    cJSON *result = cJSON_CreateObject();

    cJSON_AddArrayToObject(result, "content");
    cJSON_AddStringToObject(add_block(result, "text"), "text", text);
    cJSON_AddBoolToObject(result, "isError", is_error);
    return result;
}

void reply_refusal(struct tool_call *call, const char *format, ...)
{
    struct error why;
    va_list args;

    va_start(args, format);
    error_format(&why, format, args);
    va_end(args);

    bool is_closed = ends_with(why.text, ".") || ends_with(why.text, "?");
    cleanup_free char *text = xasprintf(REFUSAL_PREFIX "%s%s", why.text, is_closed ? "" : ".");
    call->reply(call, text_result(text, true));
}

cJSON *result_new(const struct toolbox *toolbox, const char *text, cJSON *structured, bool is_error)
{
    cJSON *result = text_result(text, is_error);

    if (toolbox->options.structured)
        cJSON_AddItemToObject(result, "structuredContent", structured);
    else
        cJSON_Delete(structured);
    return result;
}

void result_add_image(cJSON *result, const struct image *image)
{
    cleanup_buf struct buf data = { 0 };
    cJSON *block = add_block(result, is_sound(&image->info) ? "audio" : "image");

    buf_add_base64(&data, image->bytes.data, image->bytes.len);
    cJSON_AddStringToObject(block, "mimeType", image->info.mime_type);
    cJSON_AddStringToObject(block, "data", data.data);
}
