/* What the files of this directory share. */
#pragma once

#include "base/buf.h"
#include "toolchain/toolchains.h"

struct finder {
    const struct profile *profile;
    const char *workspace, *state_dir;
    const struct strv *granted;
    struct strv mounted; /* real paths that code sees anyway: the workspace, the profile's mounts */
    struct strv untrusted; /* real paths that code can write */
    struct toolchains *found;

    /* Of the toolchain in hand. */
    const char *name;
    const cJSON *definition;
    const char *prefix; /* the value of $PREFIX, or NULL */

    struct strv program_dirs; /* that a toolchain names, with its name after each */
    size_t dir_count, program_count;
};

/* definitions.c */

/* An object with each toolchain's definition under its name, the user's in place of ours. */
int definitions_load(struct witnesses *witnesses, cJSON **ret, struct error *err);

/* places.c: where things are, and which of them may be shown */

/* One path as the host has it, and as the sandbox is to. */
struct place_pair {
    char *host, *inside;
    bool has_any_name; /* a wildcard found it */
};
void place_done(struct place_pair *place);

/* Expands the "~" or "$NAME" that a text of the definition's starts with. False if that has no
 * value. The rest of it is as it was. */
bool place_expand(const struct finder *finder, const char *text, struct place_pair *ret);

/* Visits each path that exists and matches. Those that begin with $PREFIX count while there is one,
 * and the others while there is none. */
typedef void place_fn(struct finder *finder, const struct place_pair *place);
void places_each(struct finder *finder, const cJSON *patterns, place_fn *visit);

/* Normalised, and beneath the home's real path if it was beneath $HOME. The caller frees it. */
char *place_respell(const char *path);

/* Appends a path to a pattern for glob(), in which it then stands for itself. */
void place_escape(struct buf *pattern, const char *path, size_t len);

/* Makes a witness of the path, or of the first part of it that is missing. */
void place_watch(struct finder *finder, const char *path);

/* The real path, which the caller frees. NULL if there is none, or if code could have chosen it. */
char *place_resolve(struct finder *finder, const char *path);

bool place_is_mounted(const struct finder *finder, const char *path);

/* Whether code sees a real path already, through a mount, the system or a share. */
bool place_is_shown(const struct finder *finder, const char *real);

/* Whether a real directory holds more than any one toolchain's files. */
bool place_is_too_wide(const struct finder *finder, const char *real);

/* As shares_add(), for the toolchain in hand. NULL where there is no home to put it in. */
struct share *place_share(struct finder *finder, const char *path, enum share_kind kind,
                          const char *source);

/* programs.c */

/* Works out PATH, once the toolchains have been found. */
void programs_find(struct finder *finder);

/* user_settings.c */

/* The definition's settings files and variables, and the certificates that they name. */
void user_settings_find(struct finder *finder, bool is_installed);

/* git's alone, as a file of its system's settings, since an image's home is not the user's. */
void user_settings_find_for_image(struct finder *finder);
