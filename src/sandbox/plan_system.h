/* The part of a plan that is the same for any workspace: the system, and the files that are made up
 * in place of the host's. */
#pragma once

#include "sandbox/plan.h"

void plan_add_system(struct plan *plan, const struct plan_inputs *inputs);

/* Last: makes the mount points and links that lie in the snapshot of /etc. */
int plan_furnish_snapshot(const struct plan *plan, struct error *err);

/* The name that code has for its user. */
const char *plan_user_name(void);

/* Parts of that which a runtime with an image adds itself, once it has chosen the user. */
void plan_add_accounts(struct plan *plan);
void plan_add_hosts(struct plan *plan);
