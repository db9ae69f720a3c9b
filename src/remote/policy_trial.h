/* Tries whether a sandbox's pod is really cut off, since a cluster accepts a NetworkPolicy whether
 * or not anything enforces it. Two probes must reach each other, while the sandbox can neither
 * reach one nor be reached. No other address is dialled. It blocks. */
#pragma once

#include "remote/pod.h"

#define TRIAL_PROBES 2

/* All have their guests, and no code has run. */
int policy_try(const struct pod *sandbox, const struct pod probes[static TRIAL_PROBES],
               struct error *err);
