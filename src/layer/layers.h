/* Provides directories of the host so that code can neither change them nor reach a socket in them.
 * Each is an overlay, which all the servers with one home share. Where there can be none, what is
 * only read is searched for sockets, and the rest is copied. */
#pragma once

#include "base/error.h"
#include "base/strv.h"
#include "sandbox/identity.h"
#include "toolchain/share.h"

#include <uv.h>

/* In the home, and hidden from code. It holds the layers of what does not lie in the home. */
#define LAYERS_DIR ".codecell-layers"

struct layers;

struct layers_options {
    uv_loop_t *loop;
    const char *name;      /* of this set, among those of the home */
    const char *home;      /* the directory behind the sandbox's */
    const char *workspace; /* for the identity */
    void (*on_provided)(void *data);
    void *data;
};

/* Makes no system call. The strings are borrowed. */
struct layers *layers_new(const struct layers_options *options);

/* Accepts NULL. */
void layers_free(struct layers *layers);

/* Begins to provide these shares in place of any earlier ones, whose seeds go from the home. The
 * `view` of an environment must name its directory in the home. No copy will have what is `hidden`.
 * The shares are borrowed until the next call, and filled in by the time of on_provided. */
void layers_provide(struct layers *layers, struct pathmap *shares, const struct strv *hidden);

/* 0 once that is done, and -EINPROGRESS until then. */
int layers_status(const struct layers *layers, struct error *err);

/* The mount namespace that has the overlays' views, or -1. It stays the same once there is one. */
int layers_namespace(const struct layers *layers);

/* The sockets and FIFOs in the directories that are bound, which must be hidden. */
const struct strv *layers_endpoints(const struct layers *layers);

bool layers_have_overlays(const struct layers *layers);

/* Has the overlays look again at the host's files. */
void layers_forget(const struct layers *layers);

/* The helper: `codecell __layers`. */
int layers_main(int argc, char **argv);
