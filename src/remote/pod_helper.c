#include "base/clock.h"
#include "base/static_guest.h"
#include "remote/kubectl.h"
#include "remote/pod_spec.h"
#include "remote/policy_trial.h"

#include <errno.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define PODS_WAIT_MS 45000

/* Those of a server whose machine went down. Their containers ended by themselves. */
static void delete_finished_pods(void)
{
    struct error ignored;

    kubectl_run(KUBECTL("delete", "pods", "--wait=false",
                        "--selector=app.kubernetes.io/name=codecell",
                        "--field-selector=status.phase!=Pending,status.phase!=Running"),
                "", 0, NULL, &ignored);
}

static int start_pods(struct pod *pods, size_t count, struct error *err)
{
    int r = 0;

    for (size_t i = 0; i < count && r == 0; i++)
        r = pod_create(&pods[i], err);
    r = r ?: pod_await(pods, err);
    /* If the image lacked a program, the others failed too, and any server may have deleted them.
     */
    for (size_t i = 1; i < count && r == 0; i++) {
        if (pods[i].boot == pods->boot)
            continue;
        pod_start_over(&pods[i]);
        pods[i].boot = pods->boot;
        r = pod_create(&pods[i], err);
    }
    for (size_t i = 1; i < count && r == 0; i++)
        r = pod_await(&pods[i], err);
    return r;
}

/* `pods` has the sandbox's, and then any probes. */
static int bring_up(struct pod *pods, size_t count, struct error *err)
{
    double began = now_ms();

    int r = start_pods(pods, count, err);
    /* While one node pulled the image, the pods on another may have given up waiting. */
    if (count > 1 && (r == 0 || r == -EIO) && now_ms() - began > PODS_WAIT_MS) {
        for (size_t i = 0; i < count; i++)
            pod_start_over(&pods[i]);
        r = start_pods(pods, count, err);
    }
    for (size_t i = 0; i < count && r == 0; i++)
        r = pod_install_guest(&pods[i], err);
    return r == 0 && count > 1 ? policy_try(pods, pods + 1, err) : r;
}

static int start_stream(const struct pod *pod, struct helper_child *ret, struct error *err)
{
    fprintf(stderr, HELPER_NODE_LINE "%s\n", pod_node(pod));

    int r = kubectl_spawn(
        KUBECTL("exec", "--stdin", pod->name, "--container=link", "--", STATIC_GUEST, "__stream"),
        (const int[]){ HELPER_STREAM_FD, HELPER_STREAM_FD, STDERR_FILENO }, ret);
    return r < 0 ? fail(err, r, "cannot start kubectl: %s", strerror(-r)) : 0;
}

static int see_through(struct pod *pod, struct helper_child *stream, struct error *why)
{
    bool was_asked = helper_await(stream->pidfd, -1) < 0;
    int status = helper_reap(stream, 0);

    if (was_asked)
        return EXIT_SUCCESS;
    if (WIFSIGNALED(status))
        return fail(why, HELPER_EXPLAINED,
                    "kubectl, which led to the pod %s, was killed by signal %d", pod->name,
                    WTERMSIG(status));
    return pod_explain_end(pod, why);
}

int pod_helper_main(int argc, char **argv)
{
    cleanup_strv struct strv request = { 0 }, kubectl = { 0 };
    struct pod pods[1 + TRIAL_PROBES] = { 0 };
    struct helper_child stream = { 0 };
    struct error why;

    helper_begin(argc, POD_KUBECTL + 1, &request);
    strv_add_array(&kubectl, (const char *const *)request.items + POD_KUBECTL);
    kubectl_choose(&kubectl);

    const char *spec = request.items[POD_SPEC];
    size_t count = strstr(request.items[POD_DUTIES], POD_TRIES_POLICY) ? ARRAY_LEN(pods) : 1;
    for (size_t i = 0; i < count; i++)
        pods[i] = (struct pod){
            i ? xasprintf("%s-probe%zu", argv[1], i) : xstrdup(argv[1]),
            i ? pod_spec_of_probe(pods->spec) : json_parse(spec, strlen(spec), NULL),
            strtod(request.items[POD_SCHEDULE_SECONDS], NULL),
        };

    int r = bring_up(pods, count, &why) ?: start_stream(pods, &stream, &why);
    for (size_t i = 1; i < count; i++)
        pod_done(&pods[i]);
    if (r == 0 && strstr(request.items[POD_DUTIES], POD_CLEARS_UP))
        delete_finished_pods();

    int exit_code = r < 0 ? HELPER_EXPLAINED : see_through(pods, &stream, &why);
    if (exit_code)
        fprintf(stderr, "%s\n", why.text);
    pod_done(pods);
    return exit_code;
}
