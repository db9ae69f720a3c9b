/* Sockets inside a sandbox's network namespace. A socket stays in the namespace in which it was
 * made, so a helper makes them there and hands them to the server. */
#pragma once

#include "sandbox/sandbox.h"

/* As sandbox_make_sockets(). */
int sockets_start(uv_loop_t *loop, int namespace, const int *families, size_t count,
                  struct socket_request *request);

/* The helper: `codecell __sockets FAMILY...`. */
int sockets_main(int argc, char **argv);
