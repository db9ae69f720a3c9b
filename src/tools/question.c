#include "tools/question.h"

cJSON *question_form(const struct host *target)
{
    cJSON *form = json_embedded("schemas/question.json");
    cleanup_free char *message =
        xasprintf("Code in the codecell sandbox wants to connect to %s\n"
                  "If you allow that, it can send this host whatever it can read.",
                  host_text(target).text);

    cJSON_AddStringToObject(form, "message", message);
    return form;
}

/* `accept` alone proves nothing: a client may accept by itself a form that it does not show. */
enum answer question_read_answer(const cJSON *result)
{
    static const char *const choices[] = {
        [ANSWER_NO] = "no", [ANSWER_ONCE] = "once", [ANSWER_ALWAYS] = "always"
    };
    const char *action = json_get_string(result, "action") ?: "";
    const char *choice = json_get_string(json_get(result, "content"), "allow") ?: "";

    for (enum answer answer = ANSWER_NO; answer < ARRAY_LEN(choices); answer++)
        if (streq(action, "accept") && streq(choice, choices[answer]))
            return answer;
    return streq(action, "decline") ? ANSWER_NO : ANSWER_NONE;
}
