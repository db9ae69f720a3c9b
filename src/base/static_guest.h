/* How a static guest shows among a machine's processes. Its one argument is the name of its
 * container, or "__pod". */
#pragma once

#define STATIC_GUEST "/.codecell/static/guest"

/* With the server's pid. */
#define SANDBOX_NAME_START "codecell-%d-"
