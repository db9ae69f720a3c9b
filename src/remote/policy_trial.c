#include "remote/policy_trial.h"

#include "base/fd.h"
#include "base/static_guest.h"
#include "remote/kubectl.h"

#define ANSWER_MS 20000

/* A policy that lets the probes in may take a moment to reach them. */
#define MAX_CONTROLS 10
#define CONTROL_PAUSE_MS 300

enum {
    SANDBOX,
    TARGET,
    CALLER,
    PARTIES
};

static void ask(const struct kubectl_talk *talk, const struct pod *peer)
{
    cleanup_free char *line = xasprintf("%s\n", pod_address(peer));

    write_all(talk->to, line, strlen(line));
}

/* 1 if it connected, and 0 if not. */
static int hear(struct kubectl_talk *talk, struct error *err)
{
    cleanup_buf struct buf line = { 0 };

    int r = kubectl_read_line(talk, ANSWER_MS, &line, err);
    if (r < 0)
        return fail(err, r, "cannot test the NetworkPolicy: %s", err->text);
    return !streq(buf_str(&line), "n");
}

static int control(struct kubectl_talk *talks, const struct pod *const *pods, struct error *err)
{
    for (int tries = 0; tries < MAX_CONTROLS; tries++) {
        ask(&talks[CALLER], pods[TARGET]);

        int r = hear(&talks[CALLER], err);
        if (r != 0)
            return MIN(r, 0);
        helper_await(-1, CONTROL_PAUSE_MS);
    }
    return fail(err, -EIO,
                "cannot test the NetworkPolicy, since two of codecell's probes cannot reach each "
                "other either. Apply examples/kubernetes/codecell.yaml, which lets them");
}

static int try_both_ways(struct kubectl_talk *talks, const struct pod *const *pods,
                         struct error *err)
{
    ask(&talks[SANDBOX], pods[TARGET]);
    ask(&talks[CALLER], pods[SANDBOX]);

    int out = hear(&talks[SANDBOX], err), in = out < 0 ? out : hear(&talks[CALLER], err);
    if (in < 0 || (!in && !out))
        return in;
    return fail(err, -EPERM,
                "no NetworkPolicy cuts sandboxes off: one %s another pod. Apply "
                "examples/kubernetes/codecell.yaml, on a cluster whose network plugin enforces "
                "policies. Or set \"kubernetes.allow_open_network\" in the profile, and code can "
                "reach whatever a pod can",
                out ? "connected to" : "took a connection from");
}

int policy_try(const struct pod *sandbox, const struct pod probes[static TRIAL_PROBES],
               struct error *err)
{
    const struct pod *pods[PARTIES] = { sandbox, &probes[0], &probes[1] };
    struct kubectl_talk talks[PARTIES] = { 0 };
    int r = 0;

    for (size_t i = 0; i < PARTIES && r == 0; i++)
        r = kubectl_begin_talk(&talks[i],
                               KUBECTL("exec", "--stdin", pods[i]->name, "--container=link", "--",
                                       STATIC_GUEST, "__reach"));
    if (r < 0)
        fail(err, r, "cannot start kubectl: %s", strerror(-r));
    for (size_t i = 0; i < PARTIES && r >= 0; i++)
        r = hear(&talks[i], err);

    /* Again afterwards, in case the target had gone. */
    if (r >= 0)
        r = control(talks, pods, err) ?: try_both_ways(talks, pods, err) ?: control(talks, pods, err);
    kubectl_end_talk(&talks[TARGET], 0);
    kubectl_end_talk(&talks[CALLER], 0);
    /* Its port is to be free before code looks. */
    kubectl_end_talk(&talks[SANDBOX], r < 0 ? 0 : ANSWER_MS);
    return r;
}
