/* The form with which the person is asked about a host, and the reading of their answer. */
#pragma once

#include "exec/run.h"

/* The params of elicitation/create. */
cJSON *question_form(const struct host *target);

/* `result` is what the client gave, whatever its shape, or NULL. */
enum answer question_read_answer(const cJSON *result);
