/* The environment variables that the server reads, for clients that do not pass them all on. */
#pragma once

#include "profile/profile.h"

/* Adds to the object `values`, for a client's definition to use:
 *
 *   $variables     the names of them all
 *   $secret_names  {"NAME": "$NAME"} for those that are set and that look like secrets
 *   $telemetry     the present values of OpenTelemetry's, but for any that could be secret */
void variables_describe(const struct profile *profile, cJSON *values);
