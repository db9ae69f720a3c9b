/* One profile file, before it is merged with those that it extends. Toolchains are read so too. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/json.h"

#define LAYER_MAX_BYTES (256 * KIB)

struct layer {
    const char *kind; /* for the caller to set: another schema than "profile", or NULL */
    char *path;       /* real for a file; as embedded for a built-in profile */
    struct buf text;  /* as UTF-8 */
    cJSON *json;      /* valid, with its paths and patterns normalised */
};

/* These two fill a zeroed layer, which needs layer_done() even if they fail. */
int layer_read(struct layer *layer, const char *path, struct error *err);
int layer_parse(struct layer *layer, const char *path, const char *bytes, size_t len,
                struct error *err);
void layer_done(struct layer *layer);

/* Puts the file and the line of `value` before the error's text. Returns -EINVAL. */
int layer_blame(const struct layer *layer, const cJSON *value, struct error *err);

/* Applies the layer to `settings`, which hold those beneath it. */
int layer_merge(const struct layer *layer, cJSON *settings, struct error *err);
