/* A list of owned strings. Zeroed is empty; once it holds any, NULL follows the last, as in argv.
 */
#pragma once

#include "base/util.h"

struct strv {
    char **items;
    size_t len;
};

#define cleanup_strv cleanup(strv_done)
#define STRV_FOREACH(item, list)                                                                   \
    for (char *(item), **item##_at = (list)->items; item##_at && ((item) = *item##_at); item##_at++)

void strv_done(struct strv *list);

/* Takes ownership of `text`. */
void strv_push(struct strv *list, char *text);

/* Copies each of its arguments. */
#define strv_add(list, ...) strv_add_array(list, (const char *const[]){ __VA_ARGS__, NULL })
void strv_add_array(struct strv *list, const char *const *items);
void strv_add_all(struct strv *list, const struct strv *more);
void strv_add_once(struct strv *list, const char *text);
#define strv_addf(list, ...) strv_push(list, xasprintf(__VA_ARGS__))

/* Adds the non-empty parts of `text` between any of the separators. */
void strv_split(struct strv *list, const char *text, const char *separators);

/* A list for another process: each item and a NUL, in an anonymous file. Returns its descriptor. */
int strv_to_file(const struct strv *list);
int strv_from_file(struct strv *list, int fd);

/* Sorts by bytes, and drops repeats. */
void strv_sort(struct strv *list);

bool strv_contains(const struct strv *list, const char *text);

/* The caller frees it. */
char *strv_join(const struct strv *list, const char *separator);
