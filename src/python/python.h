/* Finds the Python a user would expect and what it needs mounted, without running it: the
 * workspace, and so any environment in it, may have been written by sandboxed code. */
#pragma once

#include "base/error.h"
#include "base/witness.h"

struct python_link {
    char *path, *target;
};

struct python {
    char *path;        /* absolute; what to execute, so a virtual environment's own link */
    char *environment; /* the virtual or conda environment it belongs to, or NULL */
    bool is_conda;
    const char *origin; /* static, such as "the workspace's .venv" */
    char *warning;      /* why an earlier candidate was passed over, or NULL */

    /* Host directories and files outside /usr and the workspace that it needs, to be mounted
     * read-only at these same paths. They are real paths, and none lies within another. */
    struct strv prefixes;

    /* Symlinks by which a virtual environment reaches its base, such as uv's cpython-3.12 or
     * ~/.local/bin/python3, to be created in the sandbox. None lies within a prefix, the workspace
     * or a system directory. */
    struct python_link *links;
    size_t link_count;

    struct strv sites; /* where its packages may be */

    /* They change when another Python would be found, or when its packages change. */
    struct witnesses witnesses;
};

/* Tries `requested` (a path, an environment's directory or a name; no other is tried if it is
 * given), the .venv and .pixi of `workspace` (a real path, or NULL), $VIRTUAL_ENV, $CONDA_PREFIX,
 * then PATH. */
int python_find(const char *requested, const char *workspace, struct python *ret,
                struct error *err);

/* Adds to the prefixes and links what another of the workspace's environments needs. */
void python_add_environment(struct python *python, const char *workspace, const char *dir);
void python_done(struct python *python);

/* Whether the witnesses are as python_find() saw them. A few stat calls. */
bool python_is_current(const struct python *python);
