/* A plan as a pod that the Restricted level admits. The guest is process 1 of the container `code`.
 * Its stream comes from a `kubectl exec` in a second container, `link`, which is out of code's
 * reach and hands over its own descriptors. So nothing that code prints is in a node's log. */
#pragma once

#include "sandbox/plan.h"

/* Without a name or commands. Pods of the same `group` are spread over the nodes. */
cJSON *pod_spec_new(const struct plan *plan, const struct profile *profile, const char *group);

/* The same without `code`, and under the policy for probes. */
cJSON *pod_spec_of_probe(const cJSON *sandbox);
