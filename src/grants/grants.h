/* What a person has allowed in one workspace, beyond any profile. It is stored in the state
 * directory, which no sandbox sees; docs/internals/formats.md has the format. Throughout, `dir` is
 * the workspace's own there. */
#pragma once

#include "profile/profile.h"

#define GRANTS_FILE "grants.json"

enum grant_kind {
    GRANT_HOST, /* an entry of network.allow, with its port */
    GRANT_PATH, /* a real path */
    GRANT_PORT, /* to publish, in decimal */
    GRANT_KIND_COUNT,
};

/* Zeroed is empty. */
struct grants {
    struct strv of[GRANT_KIND_COUNT];
};

/* Fills zeroed grants, which stay empty on failure. There need be no file. */
int grants_read(const char *dir, struct grants *grants, struct error *err);
void grants_done(struct grants *grants);

struct grant_change {
    enum grant_kind kind;
    /* A host without a port stands for ports 80 and 443, or for all of its ports in a revocation.
     */
    const char *value;
    bool revokes;
};

/* Under a lock, and whole or not at all. Returns whether it made a difference. */
int grants_change(const char *dir, const struct grant_change *change, struct error *err);

/* A grant as `codecell allow` takes it, quoted for a shell. The caller frees it. */
char *grant_arguments(enum grant_kind kind, const char *value);

/* Adds each in that form. */
void grants_list(const struct grants *grants, struct strv *lines);

/* What the user can do to allow a host: "run `codecell allow example.org`". The caller frees it. */
char *grant_advice(const struct profile *profile, const char *entry);

/* Why an absolute, normalised path may not be granted, as a static clause; or NULL. It goes by
 * spelling alone, so that a notice can depend on it. */
const char *grant_path_objection(const char *path, const char *state_dir);
