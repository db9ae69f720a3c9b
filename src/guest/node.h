/* The JavaScript kernel: one Node, whose driver is node/node.cjs. It is started only when needed,
 * by the run's line of Bash, so that it has a session's PATH and exported variables. */
#pragma once

#include "guest/kernel.h"

extern const struct kernel_ops node_kernel;
