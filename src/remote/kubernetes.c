/* Sandboxes as pods, through the user's kubectl. */
#include "remote/backends.h"

#include "base/clock.h"
#include "base/path.h"
#include "remote/helper.h"
#include "remote/pod_spec.h"
#include "remote/remote_sandbox.h"
#include "sandbox/environment.h"
#include "sandbox/plan_system.h"

#include <errno.h>

#define DEFAULT_SCHEDULE_SECONDS 60

/* For so long a trial of the NetworkPolicy stands for the pods that follow. */
#define TRIAL_LASTS_MS (15 * 60e3)

/* Within the 65536 ids that a user namespace may be all of. */
#define FIRST_POD_USER 20000
#define POD_USERS 40000

struct kubernetes_backend {
    struct remote_backend remote;
    char *kubectl;
    char group[9];
    double tried_at; /* or 0 */
};

#define KUBERNETES(base) container_of(base, struct kubernetes_backend, remote.backend)

static const cJSON *setting(const struct backend *backend, const char *key)
{
    return json_get(json_get(backend->options.profile->resolved, "kubernetes"), key);
}

static int adapt(struct plan *plan, const struct plan_inputs *inputs, struct error *err)
{
    char id[13];

    if (inputs->profile->devices.len || inputs->profile->mount_count)
        return fail(
            err, -ENOTSUP,
            "the kubernetes runtime cannot give a pod the \"%s\" of this machine. Take them "
            "out of the profile, or use another runtime",
            inputs->profile->devices.len ? "devices" : "mounts");

    /* A user of its own, since RLIMIT_NPROC counts a user's tasks on the whole node. */
    random_id(id, sizeof id);
    plan->identity.uid = plan->identity.gid = FIRST_POD_USER + strtoull(id, NULL, 36) % POD_USERS;
    plan_add_accounts(plan);
    /* The top of a volume is root's, and git would distrust what lies in it. */
    environment_add_git_setting(&plan->env, "safe.directory", "*");
    return 0;
}

static int prepare(struct backend *backend, struct error *err)
{
    struct kubernetes_backend *kubernetes = KUBERNETES(backend);

    if (!kubernetes->kubectl)
        kubernetes->kubectl = path_find_program("kubectl", backend->options.untrusted);
    if (!kubernetes->kubectl)
        return fail(err, -ENOENT,
                    "the kubernetes runtime needs kubectl on PATH. Install the one that suits your "
                    "cluster");
    backend->program = kubernetes->kubectl;
    return remote_prepare(&kubernetes->remote, err);
}

static void on_first_up(struct remote_backend *remote)
{
    KUBERNETES(&remote->backend)->tried_at = now_ms();
}

static void add_option(const struct backend *backend, const char *key, struct strv *request)
{
    if (setting(backend, key))
        strv_addf(request, "--%s=%s", key, setting(backend, key)->valuestring);
}

static int start(struct backend *backend, const struct plan *plan, struct sandbox **ret,
                 int *ret_stream, struct error *err)
{
    struct kubernetes_backend *kubernetes = KUBERNETES(backend);
    const cJSON *seconds = setting(backend, "schedule_timeout");
    bool is_first = !kubernetes->tried_at || now_ms() - kubernetes->tried_at > TRIAL_LASTS_MS;
    bool tries_policy = is_first && !profile_allows_open_network(backend->options.profile);
    /* Apart from the spare and the sessions, which mostly wait. */
    cleanup_free char *group = xasprintf("%s%s", kubernetes->group, plan->is_of_branch ? "-b" : "");
    cleanup_json cJSON *spec = pod_spec_new(plan, backend->options.profile, group);
    cleanup_free char *name = remote_new_name();
    cleanup_strv struct strv request = { 0 };

    strv_push(&request, json_print(spec));
    strv_addf(&request, "%g", seconds ? seconds->valuedouble : DEFAULT_SCHEDULE_SECONDS);
    strv_addf(&request, "%s %s", tries_policy ? POD_TRIES_POLICY : "",
              is_first ? POD_CLEARS_UP : "");
    strv_add(&request, kubernetes->kubectl);
    add_option(backend, "context", &request);
    add_option(backend, "namespace", &request);

    struct remote_launch launch = { "__pod",
                                    name,
                                    &request,
                                    .has_own_user = true,
                                    .on_up = is_first ? on_first_up : NULL,
                                    .holds_others = tries_policy };
    return remote_sandbox_start(&kubernetes->remote, plan, &launch, ret, ret_stream, err);
}

static void free_backend(struct backend *backend)
{
    struct kubernetes_backend *kubernetes = KUBERNETES(backend);

    remote_sandboxes_let_go(&kubernetes->remote);
    remote_backend_done(&kubernetes->remote);
    free(kubernetes->kubectl);
    free(kubernetes);
}

struct backend *kubernetes_backend_new(const struct backend_options *options)
{
    static const struct backend_ops ops = { prepare, start, remote_limit_means, free_backend };
    struct kubernetes_backend *kubernetes = xnew(struct kubernetes_backend);
    struct remote_backend *remote = &kubernetes->remote;

    random_id(kubernetes->group, sizeof kubernetes->group);
    remote->runtime = *runtime_of(options->profile);
    remote->runtime.adapt = adapt;
    remote->runtime.limitations =
        "the image's programs, and none of your toolchains, mounts or devices; code has a copy of "
        "the workspace, whose changes land when a run ends; git only reads. docs/kubernetes.md has "
        "the rest";
    remote->backend = (struct backend){ &ops, *options, &remote->runtime };
    return &remote->backend;
}
