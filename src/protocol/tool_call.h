/* How code calls the tools of other MCP servers. It connects to TOOL_SOCKET, writes one line, and
 * reads the reply to its end. Closing the socket sooner cancels the call. The guest only passes the
 * bytes on, and the server decides everything.
 *
 *     call TAB SERVER.TOOL TAB ARGUMENTS    a JSON object
 *     list TAB SERVER TAB                   its tools, or with no name the servers' names
 *     find TAB WORDS TAB                    text for a model
 *
 * A reply is TOOL_REPLY_ERROR and a sentence, or else TOOL_REPLY_VALUE, a line with a JSON list of
 * {"mimeType", "data"} for any media, and a JSON value. src/sandbox/tools/ has the same.
 *
 * After TOOL_PLAIN a request gets a reply that needs no parser: the line has each medium's type and
 * data with a tab after each, and a value that is a string is given as its text. */
#pragma once

#include "protocol/frame.h"

#define TOOL_SOCKET GUEST_RUN_DIR "/tools"
#define TOOL_CLIENTS_DIR "/.codecell/tools" /* on PATH, PYTHONPATH and NODE_PATH */

#define TOOL_PLAIN "plain "

#define TOOL_REPLY_ERROR "error\n"
#define TOOL_REPLY_VALUE "value\n"

#define TOOL_MAX_OPEN 256 /* for a sandbox. Further connections wait to be accepted */
#define TOOL_MAX_REQUEST (4 * MIB)
