#include "base/strv.h"

#include "base/fd.h"

#define MAX_FILE_BYTES (64 * MIB)

void strv_done(struct strv *list)
{
    STRV_FOREACH(item, list)
        free(item);
    free(list->items);
    *list = (struct strv){ 0 };
}

void strv_push(struct strv *list, char *text)
{
    list->items = xreallocarray(list->items, list->len + 2, sizeof *list->items);
    list->items[list->len++] = text;
    list->items[list->len] = NULL;
}

void strv_add_array(struct strv *list, const char *const *items)
{
    for (; *items; items++)
        strv_push(list, xstrdup(*items));
}

void strv_add_all(struct strv *list, const struct strv *more)
{
    STRV_FOREACH(item, more)
        strv_add(list, item);
}

void strv_add_once(struct strv *list, const char *text)
{
    if (!strv_contains(list, text))
        strv_add(list, text);
}

void strv_split(struct strv *list, const char *text, const char *separators)
{
    for (text += strspn(text, separators); *text; text += strspn(text, separators)) {
        size_t len = strcspn(text, separators);

        strv_push(list, xstrndup(text, len));
        text += len;
    }
}

int strv_to_file(const struct strv *list)
{
    cleanup_buf struct buf bytes = { 0 };

    STRV_FOREACH(item, list)
        buf_add(&bytes, item, strlen(item) + 1);
    return memfd_with("list", bytes.data, bytes.len);
}

int strv_from_file(struct strv *list, int fd)
{
    cleanup_buf struct buf bytes = { 0 };

    int r = read_all(fd, MAX_FILE_BYTES, &bytes);
    for (size_t at = 0; r == 0 && at < bytes.len; at += strlen(bytes.data + at) + 1)
        strv_add(list, bytes.data + at);
    return r;
}

bool strv_contains(const struct strv *list, const char *text)
{
    STRV_FOREACH(item, list)
        if (streq(item, text))
            return true;
    return false;
}

char *strv_join(const struct strv *list, const char *separator)
{
    struct buf joined = { 0 };

    for (size_t i = 0; i < list->len; i++)
        buf_printf(&joined, "%s%s", i ? separator : "", list->items[i]);
    return buf_take(&joined);
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void strv_sort(struct strv *list)
{
    size_t kept = 0;

    if (list->len == 0)
        return;
    qsort(list->items, list->len, sizeof *list->items, compare_strings);
    for (size_t i = 0; i < list->len; i++) {
        if (kept > 0 && streq(list->items[kept - 1], list->items[i]))
            free(list->items[i]);
        else
            list->items[kept++] = list->items[i];
    }
    list->items[list->len = kept] = NULL;
}
