/* What the files of this directory share. Errors here are reasons, which python.c puts in a
 * sentence. */
#pragma once

#include "base/buf.h"
#include "python/python.h"

struct probe {
    const char *workspace; /* or NULL */
    struct python *python; /* gathers witnesses from every candidate, and the rest from the last */
    struct strv links;     /* the symlinks followed for this candidate */
};

/* A real Python's files, as real paths. */
struct installation {
    char *root, *binary;
    char *library; /* within the root: "lib/python3.12" */
    unsigned minor;
};

/* trace.c: looking at paths that may have been planted */

bool probe_in_workspace(const struct probe *probe, const char *path);

/* Makes `path` a witness. Call it before looking, so that no change falls between the two. */
void probe_watch(struct probe *probe, const char *path);

/* As realpath() for an absolute path, but notes each symlink and refuses devious ones. */
int probe_trace(struct probe *probe, const char *path, char **ret, struct error *err);

/* Reads a small regular file in the real directory `dir`, and follows no symlink. */
int probe_read(struct probe *probe, const char *dir, const char *name, struct buf *out);

/* Whether `dir` has an entry `name`, of any kind. */
bool probe_has(const char *dir, const char *name);

/* The first few thousand names in a directory. */
void probe_list(const char *dir, struct strv *names);

/* inspect.c */

/* Fills in probe->python if `program` is a Python that can be used. */
int probe_inspect(struct probe *probe, const char *program, struct error *err);

/* mounts.c */

/* Fills in the prefixes and links. `venv` is a virtual environment's real path, or NULL. */
void probe_plan_mounts(struct probe *probe, const struct installation *base, const char *venv);

/* shims.c */

/* What would really run for `program`: itself, unless it is a version manager's shim. NULL if the
 * manager leaves the choice to the rest of PATH. */
int probe_resolve_shim(struct probe *probe, const char *program, char **ret, struct error *err);
