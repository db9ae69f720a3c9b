/* `codecell-tool`, with which Bash calls the tools of other MCP servers. */
#pragma once

int tool_command_main(int argc, char **argv);
