#include "remote/pod_spec.h"

#include "base/path.h"

#include <inttypes.h>

/* The guest is built for this one. */
#ifdef __aarch64__
#define ARCHITECTURE "arm64"
#else
#define ARCHITECTURE "amd64"
#endif

/* Most sandboxes wait most of the time. */
#define REQUESTED_CPUS 0.1
#define REQUESTED_MEMORY (128 * MIB)

static cJSON *add_object(cJSON *list)
{
    cJSON *object = cJSON_CreateObject();

    cJSON_AddItemToArray(list, object);
    return object;
}

static void set_text(cJSON *object, const char *key, char *text)
{
    json_set_string(object, key, text);
    free(text);
}

static void set_all(cJSON *object, const cJSON *members)
{
    const cJSON *member;

    cJSON_ArrayForEach(member, members)
        json_set_string(object, member->string, member->valuestring);
}

static void set_resources(cJSON *resources, const struct limits *limits, const cJSON *chosen)
{
    cJSON *most = json_get(resources, "limits"), *least = json_get(resources, "requests");

    set_text(most, "memory", xasprintf("%" PRIu64, limits->memory));
    set_text(most, "cpu", xasprintf("%.0fm", MAX(limits->cpus * 1000, 10)));
    set_text(least, "memory", xasprintf("%" PRIu64, MIN(limits->memory, REQUESTED_MEMORY)));
    set_text(least, "cpu", xasprintf("%.0fm", MIN(limits->cpus, REQUESTED_CPUS) * 1000));
    set_all(most, json_get(chosen, "limits"));
    set_all(least, json_get(chosen, "requests"));
}

/* An annotation can be mounted as a file, and needs no object beside the pod. */
static void add_file(cJSON *pod, cJSON *use, const char *name, const struct mount *mount)
{
    cJSON *volume = cJSON_GetArrayItem(json_get(json_get(pod, "spec"), "volumes"), 1);
    cJSON *item = add_object(json_get(json_get(volume, "downwardAPI"), "items"));
    cleanup_free char *key = xasprintf("codecell/%s", name);

    json_set_string(json_get(json_get(pod, "metadata"), "annotations"), key,
                    plan_mount_text(mount).text);
    json_set_string(item, "path", name);
    cJSON_AddNumberToObject(item, "mode", mount->kind == MOUNT_SCRIPT ? 0555 : 0444);
    set_text(cJSON_AddObjectToObject(item, "fieldRef"), "fieldPath",
             xasprintf("metadata.annotations['%s']", key));
    json_set_string(use, "name", "files");
    json_set_string(use, "subPath", name);
}

static void add_dir(cJSON *pod, cJSON *use, const char *name, const struct plan *plan,
                    const struct mount *mount)
{
    cJSON *volume = add_object(json_get(json_get(pod, "spec"), "volumes"));
    cJSON *dir = cJSON_AddObjectToObject(volume, "emptyDir");

    json_set_string(volume, "name", name);
    json_set_string(use, "name", name);
    if (mount->kind != MOUNT_SCRATCH)
        return;
    json_set_string(dir, "medium", "Memory");
    set_text(dir, "sizeLimit", xasprintf("%" PRIu64, plan_disk_ceiling(plan)));
}

/* What lies in another directory is copied along with it. What is filtered is hidden. */
static bool needs_volume(const struct plan *plan, const struct mount *mount)
{
    return mount->kind != MOUNT_SYMLINK && !path_within(mount->target, FILTERED_DIR) &&
           (mount->outer == OUTER_EMPTY || streq(mount->target, plan->cwd));
}

static void add_volumes(cJSON *pod, cJSON *code, const struct plan *plan)
{
    for (size_t i = 0; i < plan->mount_count; i++) {
        const struct mount *mount = &plan->mounts[i];
        if (!needs_volume(plan, mount))
            continue;

        cleanup_free char *name = xasprintf("m%zu", i);
        cJSON *use = add_object(json_get(code, "volumeMounts"));
        json_set_string(use, "mountPath", mount->target);
        if (plan_mount_text(mount).text)
            add_file(pod, use, name, mount);
        else
            add_dir(pod, use, name, plan, mount);
    }
}

static void set_placement(cJSON *spec, const cJSON *settings)
{
    const char *runtime_class = json_get_string(settings, "runtime_class");
    const cJSON *secret;

    json_set_string(json_get(spec, "nodeSelector"), "kubernetes.io/arch", ARCHITECTURE);
    set_all(json_get(spec, "nodeSelector"), json_get(settings, "node_selector"));
    if (runtime_class)
        json_set_string(spec, "runtimeClassName", runtime_class);
    if (json_get(settings, "tolerations"))
        cJSON_AddItemToObject(spec, "tolerations",
                              cJSON_Duplicate(json_get(settings, "tolerations"), true));

    cJSON *secrets = cJSON_AddArrayToObject(spec, "imagePullSecrets");
    cJSON_ArrayForEach(secret, json_get(settings, "image_pull_secrets"))
        json_set_string(add_object(secrets), "name", secret->valuestring);
}

cJSON *pod_spec_new(const struct plan *plan, const struct profile *profile, const char *group)
{
    const cJSON *settings = json_get(profile->resolved, "kubernetes");
    cJSON *pod = json_embedded("src/remote/pod.json"), *spec = json_get(pod, "spec");
    cJSON *link = json_get(spec, "containers")->child, *code = link->next;
    cJSON *spread = json_get(spec, "topologySpreadConstraints")->child;

    json_set_string(json_get(json_get(pod, "metadata"), "labels"), "codecell/group", group);
    json_set_string(json_get(json_get(spread, "labelSelector"), "matchLabels"), "codecell/group",
                    group);
    cJSON_AddNumberToObject(json_get(spec, "securityContext"), "runAsUser", plan->identity.uid);
    cJSON_AddNumberToObject(json_get(spec, "securityContext"), "runAsGroup", plan->identity.gid);
    json_set_string(link, "image", profile->image);
    json_set_string(code, "image", profile->image);
    set_resources(json_get(code, "resources"), &plan->limits, json_get(settings, "resources"));
    set_placement(spec, settings);
    add_volumes(pod, code, plan);
    return pod;
}

cJSON *pod_spec_of_probe(const cJSON *sandbox)
{
    cJSON *pod = cJSON_Duplicate(sandbox, true), *spec = json_get(pod, "spec");
    cJSON *labels = json_get(json_get(pod, "metadata"), "labels");

    json_set_string(labels, "codecell/role", "probe");
    cJSON_DeleteItemFromObject(labels, "codecell/group");
    cJSON_DeleteItemFromArray(json_get(spec, "containers"), 1);
    return pod;
}
