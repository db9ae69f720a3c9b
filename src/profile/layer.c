#include "profile/layer.h"

#include "base/fd.h"
#include "base/json_comments.h"
#include "base/path.h"
#include "base/schema.h"
#include "profile/forms.h"

#include <iconv.h>
#include <sys/stat.h>

static const char *kind_of(const struct layer *layer)
{
    return layer->kind ?: "profile";
}

static bool starts_with(const char *bytes, size_t len, const char *mark)
{
    return len >= strlen(mark) && memcmp(bytes, mark, strlen(mark)) == 0;
}

static bool add_utf16(struct buf *text, const char *bytes, size_t len)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return false;

    size_t room = 2 * len;
    char *in = (char *)bytes, *out = buf_reserve(text, room);
    bool converted = iconv(converter, &in, &len, &out, &room) == 0;

    buf_set_len(text, out - text->data);
    iconv_close(converter);
    return converted;
}

/* Windows PowerShell saves text as UTF-16, after a byte order mark. */
static int decode(struct layer *layer, const char *bytes, size_t len, struct error *err)
{
    if (starts_with(bytes, len, "\xff\xfe") || starts_with(bytes, len, "\xfe\xff")) {
        if (!add_utf16(&layer->text, bytes, len))
            return fail(err, -EINVAL, "%s: cannot be read as UTF-16; save it as UTF-8",
                        layer->path);
    } else {
        buf_add(&layer->text, bytes, len);
    }
    if (strlen(buf_str(&layer->text)) < layer->text.len)
        return fail(err, -EINVAL, "%s: holds NUL bytes; save it as UTF-8 text", layer->path);
    return 0;
}

int layer_blame(const struct layer *layer, const cJSON *value, struct error *err)
{
    size_t line = json_line_of(layer->text.data, layer->text.len, layer->json, value);

    return fail(err, -EINVAL, "%s:%zu: %s", layer->path, line, err->text);
}

/* This comes first, since a newer format would otherwise be reported as unknown keys. */
static int check_version(const struct layer *layer, const cJSON *schema, struct error *err)
{
    const cJSON *version = json_get(layer->json, "version");
    double newest = json_get(schema_property(schema, "version"), "maximum")->valuedouble;

    if (!cJSON_IsNumber(version) || version->valuedouble <= newest)
        return 0;
    fail(err, -EINVAL,
         "this %s is of version %g, and codecell reads up to version %g; upgrade codecell",
         kind_of(layer), version->valuedouble, newest);
    return layer_blame(layer, version, err);
}

static int apply_forms(const struct layer *layer, const cJSON *schema, cJSON *value,
                       const char *name, const char *dir, struct error *err)
{
    cJSON *child;

    if (form_apply(schema, value, dir, err) < 0) {
        fail(err, -EINVAL, "%s %s", name, err->text);
        return layer_blame(layer, value, err);
    }
    cJSON_ArrayForEach(child, value) {
        const char *key = child->string;
        const cJSON *rules = (key ? schema_property(schema, key) : json_get(schema, "items"))
                                 ?: json_get(schema, "additionalProperties");
        cleanup_free char *child_name =
            xasprintf("%s%s%s", name, *name && key ? "." : "", key ?: "");

        if (apply_forms(layer, rules, child, child_name, dir, err) < 0)
            return -EINVAL;
    }
    return 0;
}

static int check(struct layer *layer, struct error *err)
{
    cleanup_free char *schema_path = xasprintf("schemas/%s.json", kind_of(layer));
    cleanup_json cJSON *schema = json_embedded(schema_path);
    cleanup_free char *dir = path_parent(layer->path);
    const cJSON *culprit;

    if (check_version(layer, schema, err) < 0)
        return -EINVAL;
    if (schema_check(schema, layer->json, "", &culprit, err) < 0)
        return layer_blame(layer, culprit, err);
    return apply_forms(layer, schema, layer->json, "", dir, err);
}

int layer_parse(struct layer *layer, const char *path, const char *bytes, size_t len,
                struct error *err)
{
    struct json_problem problem;

    layer->path = xstrdup(path);
    if (decode(layer, bytes, len, err) < 0)
        return -EINVAL;

    if (layer->text.len) {
        json_blank_comments(layer->text.data);
        json_blank_trailing_commas(layer->text.data);
    }

    const char *text = buf_str(&layer->text);
    if (!text[strspn(text, " \t\r\n")])
        return fail(err, -EINVAL, "%s: is empty; the smallest %s is {}", path, kind_of(layer));

    layer->json = json_parse(text, layer->text.len, &problem);
    if (!layer->json)
        return fail(err, -EINVAL, "%s:%zu:%zu: not valid JSON: %s", path, problem.line,
                    problem.column, problem.cause);
    return check(layer, err);
}

int layer_read(struct layer *layer, const char *path, struct error *err)
{
    cleanup_buf struct buf bytes = { 0 };
    struct stat st;

    if (stat(path, &st) < 0)
        return fail_errno(err, "cannot read the %s %s", kind_of(layer), path);
    if (!S_ISREG(st.st_mode))
        return fail(err, -EINVAL, "the %s %s is %s; it must be a regular file", kind_of(layer),
                    path, S_ISDIR(st.st_mode) ? "a directory" : "a pipe, socket or device");

    cleanup_free char *real = realpath(path, NULL);
    int r = real ? read_file(AT_FDCWD, real, LAYER_MAX_BYTES, &bytes) : -errno;
    if (r == -EFBIG)
        return fail(err, r, "the %s %s is larger than the limit of %s", kind_of(layer), path,
                    size_text(LAYER_MAX_BYTES).text);
    if (r < 0)
        return fail(err, r, "cannot read the %s %s: %s", kind_of(layer), path, strerror(-r));
    return layer_parse(layer, real, bytes.data, bytes.len, err);
}

void layer_done(struct layer *layer)
{
    free(layer->path);
    buf_done(&layer->text);
    cJSON_Delete(layer->json);
}
