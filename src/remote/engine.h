/* Podman or Docker, as its own `info` describes it. */
#pragma once

#include "base/json.h"
#include "limits/usage.h"

struct container_engine {
    char *path;
    bool is_podman, is_rootless;
    bool is_elsewhere; /* so that its containers are no processes of this machine's kernel */
    bool can_limit[RESOURCE_CPUS + 1];
};

/* `oci_runtime` is the one that will be asked for, or NULL. False if that is no engine's answer. */
bool engine_read_info(struct container_engine *engine, const cJSON *info, const char *oci_runtime);
