#include "exec/consent.h"

/* Past this, nothing more is asked. */
#define MAX_DECLINED 256

static void close_question(struct consent *consent)
{
    struct run_watcher *asker = take_ptr(consent->asker);

    if (!asker)
        return;
    timer_stop(&consent->expiry);
    asker->on_question_closed(asker);
    consent->on_closed(consent);
    connections_review(&consent->context->egress->proxy);
}

static void on_expired(void *data)
{
    struct consent *consent = data;

    consent->is_unanswered = true;
    close_question(consent);
}

static bool open_question(struct consent *consent, const struct host *target)
{
    const struct context *context = consent->context;

    LIST_FOREACH(consent->asker, &consent->run->watchers, link)
        if (consent->asker->ask && consent->asker->ask(consent->asker, target))
            break;
    if (!consent->asker)
        return false;
    consent->target = *target;
    consent->asked++;
    timer_start(&consent->expiry, context->loop,
                MIN(MAX_QUESTION_SECONDS, context->profile->limits.idle) * 1e3, on_expired,
                consent);
    return true;
}

/* NULL if the connection is to wait for an answer. */
static const char *why_not_ask(struct consent *consent, const struct host *target)
{
    const struct context *context = consent->context;
    const struct strv *declined = &context->granted.declined;
    bool may_ask =
        host_is_public(target) || allow_list_has(&context->egress->proxy.own_hosts, target);

    if (!context->profile->grants || !may_ask || !consent->run)
        return "it is not listed";
    if (strv_contains(declined, target->name))
        return "the user has said no to it, so do not try again";
    if (consent->asker)
        return NULL;
    if (consent->is_unanswered)
        return "it is not listed, and the user gave no answer";
    if (consent->asked == MAX_QUESTIONS || declined->len >= MAX_DECLINED)
        return "it is not listed, and the user has been asked often enough";
    return open_question(consent, target) ? NULL : "it is not listed";
}

enum verdict consent_judge(struct consent *consent, const struct host *target, struct error *why)
{
    if (allow_list_has(&consent->once, target) &&
        !strv_contains(&consent->context->granted.declined, target->name))
        return VERDICT_ALLOW;

    const char *cause = why_not_ask(consent, target);
    if (!cause)
        return VERDICT_WAIT;

    cleanup_free char *advice =
        grant_advice(consent->context->profile, allow_entry_for(target).text);
    fail(why, 0, "%s. To allow it, the user can %s", cause, advice);
    return VERDICT_DENY;
}

void consent_recheck(struct consent *consent)
{
    if (consent->asker &&
        (allow_list_has(&consent->context->egress->proxy.allowed, &consent->target) ||
         allow_list_has(&consent->once, &consent->target)))
        close_question(consent);
}

static void record_yes(struct consent *consent, struct run *run, const char *entry, bool is_lasting)
{
    struct context *context = consent->context;
    struct error err;

    if (is_lasting &&
        grants_change(context->own_dir, &(struct grant_change){ GRANT_HOST, entry }, &err) < 0) {
        run_notice(run, "The user's \"always\" counts as \"once\": %s.", err.text);
        is_lasting = false;
    }
    if (!is_lasting)
        allow_list_add(&consent->once, entry, &err);
    run_audit_answer(consent->audit, run, entry, is_lasting ? "always" : "once");
    run_notice(run, "The user has allowed %s for this %s.", entry,
               is_lasting     ? "workspace"
               : run->session ? "session"
                              : "run");
    granted_refresh(context);
}

void consent_answer(struct consent *consent, struct run *run, const struct host *target,
                    enum answer answer)
{
    struct host_text entry = host_text(target);

    if (answer == ANSWER_NO)
        strv_add_once(&consent->context->granted.declined, target->name);
    else if (answer != ANSWER_NONE)
        record_yes(consent, run, entry.text, answer == ANSWER_ALWAYS);

    if (consent->run == run && streq(host_text(&consent->target).text, entry.text)) {
        consent->is_unanswered |= answer == ANSWER_NONE;
        close_question(consent);
    }
    consent_recheck(consent);
}

void consent_begin_run(struct consent *consent, struct run *run)
{
    consent->run = run;
    consent->asked = 0;
    consent->is_unanswered = false;
}

void consent_end_run(struct consent *consent)
{
    consent->run = NULL;
    close_question(consent);
}

void consent_done(struct consent *consent)
{
    allow_list_done(&consent->once);
    timer_done(&consent->expiry);
}
