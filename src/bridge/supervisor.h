/* `codecell __tool_server DIR PROGRAM...` runs an MCP server in DIR, on its own standard
 * descriptors. When its input closes, as it does however codecell ends, it ends that server's whole
 * process group. */
#pragma once

int supervisor_main(int argc, char **argv);
