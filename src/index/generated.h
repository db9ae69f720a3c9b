/* Directories that programs fill rather than people, known by their names at any depth. */
#pragma once

#include "base/util.h"

enum generated {
    GENERATED_NOISE = 1 << 0,      /* not worth listing among a run's changes */
    GENERATED_CACHE = 1 << 1,      /* not worth saving or applying either */
    GENERATED_DEPENDENCY = 1 << 2, /* holds other people's projects */
    GENERATED_OUTPUT = 1 << 3,     /* can be made again, as can all the others */
    GENERATED_INSTALLED = 1 << 4,  /* by a package manager, which keeps no secret there */
};

/* The length of the path up to the end of its first part that is of any of these kinds, or 0. */
size_t generated_len(const char *path, unsigned kinds);

/* Whether a directory above the path is of any of them. */
bool generated_encloses(const char *path, unsigned kinds);
