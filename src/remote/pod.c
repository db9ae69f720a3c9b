#include "remote/pod.h"

#include "base/clock.h"
#include "base/embedded.h"
#include "base/static_guest.h"
#include "remote/kubectl.h"

#include <errno.h>
#include <stdio.h>

#define LOOK_MS 1000
#define QUIET_MS 5000 /* a start that is over by then is not worth a word */
#define START_MINUTES 10

#define SHELL_WAIT                                                                                 \
    "n=0; until [ -x " STATIC_GUEST " ]; do n=$((n+1)); [ $n -lt 1200 ] || exit 1; sleep 0.05; "   \
    "done; exec " STATIC_GUEST " $0"
#define SHELL_INSTALL "head -c $0 >" STATIC_GUEST " && chmod 555 " STATIC_GUEST

/* The guest can enter a pod only through a program of the image's. Each script has one argument. */
static const struct pod_boot {
    const char *program, *wait, *install;
} boots[] = {
    { "sh", SHELL_WAIT, SHELL_INSTALL },
    { "python3",
      "import os, sys, time\n"
      "for _ in range(1200):\n"
      "    if os.access('" STATIC_GUEST "', os.X_OK):\n"
      "        os.execv('" STATIC_GUEST "', ['" STATIC_GUEST "', sys.argv[1]])\n"
      "    time.sleep(0.05)\n",
      "import os, sys\n"
      "with open('" STATIC_GUEST "', 'wb') as guest:\n"
      "    guest.write(sys.stdin.buffer.read(int(sys.argv[1])))\n"
      "os.chmod(guest.name, 0o555)\n" },
    { "bash", SHELL_WAIT, SHELL_INSTALL },
};

int pod_create(struct pod *pod, struct error *err)
{
    const struct pod_boot *boot = &boots[pod->boot];
    cJSON *containers = json_get(json_get(pod->spec, "spec"), "containers"), *container;

    json_set_string(json_get(pod->spec, "metadata"), "name", pod->name);
    cJSON_ArrayForEach(container, containers) {
        const char *command[] = { boot->program, "-c", boot->wait,
                                  container == containers->child ? "__link" : "__pod" };

        cJSON_DeleteItemFromObject(container, "command");
        cJSON_AddItemToObject(container, "command",
                              cJSON_CreateStringArray(command, ARRAY_LEN(command)));
    }

    cleanup_free char *text = json_print(pod->spec);
    /* The server checks it anyway, and kubectl would download a schema first. */
    int r = kubectl_run(KUBECTL("create", "--validate=false", "--filename=-"), text, strlen(text),
                        NULL, err);
    pod->may_exist = r == 0 || !after_prefix(err->text, "Error from server (");
    if (r < 0)
        return fail(err, r,
                    "cannot create a pod: %s. Check \"kubernetes\" in the profile, and that the "
                    "cluster has what docs/kubernetes.md asks for",
                    err->text);
    return 0;
}

/* It is deleted at once, even if its node is lost: no other pod will have its name. */
void pod_start_over(struct pod *pod)
{
    struct error ignored;

    for (int tries = 0; tries < 2 && pod->may_exist; tries++)
        pod->may_exist = kubectl_run(KUBECTL("delete", "pod", pod->name, "--force", "--wait=false",
                                             "--ignore-not-found"),
                                     "", 0, NULL, &ignored) < 0;
    cJSON_Delete(take_ptr(pod->state));
}

void pod_done(struct pod *pod)
{
    pod_start_over(pod);
    cJSON_Delete(pod->spec);
    free(pod->name);
}

static const cJSON *status_of(const struct pod *pod, const char *key)
{
    return json_get(json_get(pod->state, "status"), key);
}

static const char *text_of(const cJSON *object, const char *key)
{
    return json_get_string(object, key) ?: "";
}

const char *pod_address(const struct pod *pod)
{
    return text_of(json_get(pod->state, "status"), "podIP");
}

const char *pod_node(const struct pod *pod)
{
    return text_of(json_get(pod->state, "spec"), "nodeName");
}

static const cJSON *condition(const struct pod *pod, const char *type, const char *status)
{
    const cJSON *item;

    cJSON_ArrayForEach(item, status_of(pod, "conditions"))
        if (streq(text_of(item, "type"), type) && streq(text_of(item, "status"), status))
            return item;
    return NULL;
}

/* `kind` is "waiting" or "terminated". */
static const cJSON *container_state(const struct pod *pod, const char *kind, const char *reason)
{
    const cJSON *item;

    cJSON_ArrayForEach(item, status_of(pod, "containerStatuses")) {
        const cJSON *state = json_get(json_get(item, "state"), kind);

        if (state && strstr(text_of(state, "reason"), reason))
            return state;
    }
    return NULL;
}

/* What the cluster has done to it. */
static bool was_removed(const struct pod *pod, struct error *why)
{
    const cJSON *cause = condition(pod, "DisruptionTarget", "True");

    if (!cause && status_of(pod, "reason"))
        cause = json_get(pod->state, "status");
    if (cause)
        return fail(why, true, "the cluster ended the pod %s (%s: %s)", pod->name,
                    text_of(cause, "reason"), text_of(cause, "message"));
    if (!pod->state || json_get(json_get(pod->state, "metadata"), "deletionTimestamp"))
        return fail(why, true, "the pod %s was deleted or evicted", pod->name);
    return false;
}

/* -EAGAIN while it may yet run, and -ENOEXEC if the image lacks the program. */
static int judge_start(const struct pod *pod, struct error *why)
{
    const cJSON *unscheduled = condition(pod, "PodScheduled", "False");
    const cJSON *no_image = container_state(pod, "waiting", "Image");
    const cJSON *failure =
        container_state(pod, "waiting", "Error") ?: container_state(pod, "terminated", "");
    const cJSON *link = json_get(json_get(pod->spec, "spec"), "containers")->child;

    if (was_removed(pod, why))
        return -EIO;
    if (unscheduled)
        return fail(why, -EAGAIN, "the pod cannot be scheduled: %s",
                    text_of(unscheduled, "message"));
    if (no_image)
        return fail(why, -EIO,
                    "the node %s cannot get the image %s. Check its name, and "
                    "\"kubernetes.image_pull_secrets\" in the profile. It says: %s",
                    pod_node(pod), text_of(link, "image"), text_of(no_image, "message"));
    if (failure && strstr(text_of(failure, "message"), "not found in $PATH"))
        return fail(why, -ENOEXEC, "the image %s has none of sh, bash and python3 on its PATH",
                    text_of(link, "image"));
    if (failure)
        return fail(why, -EIO, "the pod could not start (%s): %s", text_of(failure, "reason"),
                    text_of(failure, "message"));
    if (condition(pod, "ContainersReady", "True") && *pod_address(pod))
        return 0;
    return fail(why, -EAGAIN, "the node %s is starting the pod, and pulls %s if it lacks it",
                *pod_node(pod) ? pod_node(pod) : "that is chosen", text_of(link, "image"));
}

static void set_state(struct pod *pod, const struct buf *text)
{
    cJSON_Delete(pod->state);
    pod->state = json_parse(buf_str(text), text->len, NULL);
}

static int follow(struct pod *pod, struct kubectl_talk *watch, struct error *err)
{
    cleanup_buf struct buf line = { 0 };
    struct error told = { "" };

    for (double began = now_ms();;) {
        int r = kubectl_read_line(watch, LOOK_MS, &line, err);
        double waited = now_ms() - began;

        if (r == 0)
            set_state(pod, &line);
        else if (r != -ETIMEDOUT)
            return fail(err, r, "cannot follow the pod %s: %s", pod->name, err->text);
        if (pod->state && (r = judge_start(pod, err)) != -EAGAIN)
            return r;

        bool is_unscheduled = condition(pod, "PodScheduled", "False");
        if (is_unscheduled && waited > pod->schedule_seconds * 1e3)
            return fail(
                err, -ETIMEDOUT,
                "%s Change \"kubernetes\" in the profile, whose \"schedule_timeout\" is how "
                "long a pod waits for room",
                err->text);
        if (!is_unscheduled && waited > pod->schedule_seconds * 1e3 + START_MINUTES * 60e3)
            return fail(
                err, -ETIMEDOUT,
                "the pod did not start within %d minutes. `kubectl get events` may tell why",
                START_MINUTES);
        if ((is_unscheduled || waited > QUIET_MS) && !streq(told.text, err->text)) {
            told = *err;
            fprintf(stderr, "%s\n", told.text);
        }
    }
}

int pod_await(struct pod *pod, struct error *err)
{
    struct kubectl_talk watch;

    int r = kubectl_begin_talk(
        &watch, KUBECTL("get", "pod", pod->name, "--watch", "--output=jsonpath={@}{\"\\n\"}"));
    r = r < 0 ? fail(err, r, "cannot start kubectl: %s", strerror(-r)) : follow(pod, &watch, err);
    kubectl_end_talk(&watch, 0);
    if (r != -ENOEXEC || pod->boot + 1 == ARRAY_LEN(boots))
        return r;
    pod_start_over(pod);
    pod->boot++;
    return pod_create(pod, err) ?: pod_await(pod, err);
}

int pod_install_guest(const struct pod *pod, struct error *err)
{
    const struct embedded *guest = embedded_find("static-guest");
    const struct pod_boot *boot = &boots[pod->boot];
    cleanup_free char *size = xasprintf("%zu", guest->len);

    int r = kubectl_run(KUBECTL("exec", "--stdin", pod->name, "--container=link", "--",
                                boot->program, "-c", boot->install, size),
                        guest->text, guest->len, NULL, err);
    return r < 0 ? fail(err, r, "cannot copy codecell's guest into the pod: %s", err->text) : 0;
}

/* The node takes a moment to report what has become of a container. */
int pod_explain_end(struct pod *pod, struct error *why)
{
    for (int looks = 0; looks < 4; looks++) {
        cleanup_buf struct buf text = { 0 };

        if (looks > 0 && helper_await(-1, LOOK_MS / 2.0) == -ECANCELED)
            break;
        if (kubectl_run(KUBECTL("get", "pod", pod->name, "--ignore-not-found", "--output=json",
                                "--request-timeout=5s"),
                        "", 0, &text, why) < 0)
            return fail(why, HELPER_EXPLAINED, "the cluster no longer answers: %s", why->text);
        set_state(pod, &text);
        if (was_removed(pod, why))
            return HELPER_EXPLAINED;

        /* Some runtimes say this of any container in which a process was ever killed for memory. */
        const cJSON *killed = container_state(pod, "terminated", "OOMKilled");
        if (killed && cJSON_GetNumberValue(json_get(killed, "exitCode")) != 0)
            return fail(why, HELPER_OUT_OF_MEMORY, "the node ended the pod at its memory limit");
        if (container_state(pod, "terminated", ""))
            break;
    }
    return 0;
}
