/* The backends whose sandboxes are made from an image. */
#pragma once

#include "sandbox/sandbox.h"

struct backend *container_backend_new(const struct backend_options *options);
struct backend *kubernetes_backend_new(const struct backend_options *options);
