#include "workspace/report.h"

#include "base/utf8.h"

#include <errno.h>
#include <sys/stat.h>

/* Takes ownership of a text that may quote any bytes. */
static void add_sentence(struct strv *list, char *text)
{
    strv_push(list, utf8_printable(text));
    free(text);
}

static const struct {
    const char *plural, *how, *consequence;
} arrivals[] = {
    [ARRIVAL_PROTECTED] = {
        "protected names", "",
        "It is protected from code from now on. Programs outside the sandbox may run what it holds, "
        "so the user should look it over if it is not theirs.",
    },
    [ARRIVAL_REPOSITORY] = {
        "repositories", "",
        "It is protected from now on, so code changes it only through git, and only if it is at the "
        "workspace's root. The user should look it over if it is not theirs.",
    },
    [ARRIVAL_ENVIRONMENT] = {
        "environments", "",
        "Its directory is an environment that editors may start, so what code changes there from "
        "now on stays in the sandbox. The user should look it over if it is not theirs.",
    },
    [ARRIVAL_LINKED] = {
        "targets", " as the target of git's settings or of a protected symlink",
        "It is read-only for code, and out of undo's reach, for as long as that lasts. The user "
        "should look it over if they did not set that up.",
    },
    [ARRIVAL_ENDPOINT] = {
        "sockets or FIFOs", "",
        "It is taken to be a socket or FIFO of the host's, and is hidden from code; keep your own "
        "in /tmp.",
    },
    [ARRIVAL_SECRET] = {
        "secrets", "",
        "Its name marks it as a secret, so it is hidden from code from now on, and builds see it "
        "empty. To show it, the user can list it in the profile's workspace.unprotect.",
    },
};

static enum arrival sort_of(const struct guard *guard)
{
    if (is_endpoint(guard->mode))
        return ARRIVAL_ENDPOINT;
    if (guard->match.kinds & (GUARD_HIDDEN | GUARD_SECRET))
        return ARRIVAL_SECRET;
    if (guard->match.kinds == GUARD_MARKER)
        return ARRIVAL_ENVIRONMENT;
    if (guard_is_repository(guard))
        return ARRIVAL_REPOSITORY;
    return guard->match.lasting ? ARRIVAL_PROTECTED : ARRIVAL_LINKED;
}

void report_arrival(struct report *report, const struct guard *guard, bool was_during_run)
{
    enum arrival sort = sort_of(guard);

    if (report->arrived[sort]++ < REPORT_MAX_PATHS)
        add_sentence(&report->arrivals,
                     xasprintf("%s appeared%s %s. %s", guard->path, arrivals[sort].how,
                               was_during_run ? "during this run" : "since the last run",
                               arrivals[sort].consequence));
}

static struct planted_path *find_planted(struct report *report, const char *path)
{
    for (size_t i = 0; i < report->planted_count; i++)
        if (streq(report->planted[i].path, path))
            return &report->planted[i];
    return NULL;
}

bool report_has_room(struct report *report, const char *path)
{
    return report->planted_count < REPORT_MAX_PATHS || find_planted(report, path);
}

static const char *obstacle(int error)
{
    if (error == -EFBIG)
        return "it is too large";
    if (error == -EDQUOT)
        return "that is full";
    if (error == -ETXTBSY)
        return "a program has it open";
    return error == -E2BIG ? "too many such names appeared" : strerror(-error);
}

static char *describe(const struct quarantine_result *outcome)
{
    if (outcome->stored)
        return xasprintf("was moved to %s. If it is wanted, the user can look it over and move it "
                         "back.",
                         outcome->stored);
    if (outcome->disarmed)
        return xasprintf("was renamed to %s, as it could not be moved to the quarantine (%s). If "
                         "it is wanted, the user can look it over and rename it back.",
                         outcome->disarmed, obstacle(outcome->error));
    return xasprintf("could not be moved away (%s). It is read-only from now on; tell the user to "
                     "look it over at once.",
                     strerror(-outcome->error));
}

struct planted_path *report_planted(struct report *report, const struct quarantine *quarantine,
                                    const char *path, const struct quarantine_result *outcome)
{
    struct planted_path *planted = find_planted(report, path);

    report->pruned += outcome->pruned;
    if (!report_has_room(report, path)) {
        report->planted_omitted++;
        return NULL;
    }
    if (!planted) {
        planted = &report->planted[report->planted_count++];
        planted->path = xstrdup(path);
    }
    planted->reason = outcome->reason;
    planted->was_between_runs = outcome->was_between_runs;
    planted->times++;
    free(planted->fate);
    planted->fate = describe(outcome);

    struct strv *stored = &planted->stored;
    if (outcome->stored && stored->len &&
        quarantine_drop_repeat(quarantine, stored->items[stored->len - 1], outcome->stored)) {
        stored->len--;
        free(take_ptr(stored->items[stored->len]));
    }
    if (outcome->stored)
        strv_add(stored, outcome->stored);
    return planted;
}

char *report_describe(const struct planted_path *planted, const struct quarantine *quarantine)
{
    cleanup_buf struct buf text = { 0 };

    buf_printf(&text, "%s is a protected name, which code may not create", planted->path);
    if (planted->reason)
        buf_printf(&text, " (%s)", planted->reason);
    buf_printf(&text, ". It %s%s",
               planted->was_between_runs
                   ? "appeared between calls while code was still at work, and "
                   : "",
               planted->fate);
    if (planted->times > 1)
        buf_printf(
            &text,
            " It appeared %u times, and this is the last. The others that differ are in %s, or "
            "beside it as *.quarantined-*.",
            planted->times, quarantine->dir);
    return utf8_printable(text.data);
}

static void return_outgrown(struct planted_path *planted, const struct quarantine *quarantine)
{
    STRV_FOREACH(stored, &planted->stored) {
        cleanup_free char *returned =
            quarantine_return_if_outgrown(quarantine, stored, planted->path);

        if (returned) {
            free(planted->fate);
            planted->fate =
                describe(&(struct quarantine_result){ .disarmed = returned, .error = -EFBIG });
        }
    }
}

void report_finish(struct report *report, const struct quarantine *quarantine, struct strv *notices)
{
    for (size_t i = 0; i < report->planted_count; i++) {
        return_outgrown(&report->planted[i], quarantine);
        strv_push(notices, report_describe(&report->planted[i], quarantine));
    }
    if (report->planted_omitted)
        strv_addf(notices,
                  "%zu more protected names appeared. Look for them under names that end in "
                  ".quarantined-*, beside where they were.",
                  report->planted_omitted);
    if (report->pruned)
        strv_addf(notices,
                  "The quarantine keeps its entries for %d days, so it dropped its oldest %u.",
                  QUARANTINE_MAX_DAYS, report->pruned);

    strv_add_all(notices, &report->arrivals);
    for (size_t sort = 0; sort < ARRIVAL_COUNT; sort++)
        if (report->arrived[sort] > REPORT_MAX_PATHS)
            strv_addf(notices, "%zu more %s appeared%s, and are guarded likewise.",
                      report->arrived[sort] - REPORT_MAX_PATHS, arrivals[sort].plural,
                      arrivals[sort].how);
    report_done(report);
}

void report_done(struct report *report)
{
    for (size_t i = 0; i < report->planted_count; i++) {
        free(report->planted[i].path);
        free(report->planted[i].fate);
        strv_done(&report->planted[i].stored);
    }
    strv_done(&report->arrivals);
}
