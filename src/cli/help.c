#include "cli/cli.h"

#include <stdio.h>

/* clang-format off */
static const char help[] =
    "codecell runs a model's Python and Bash in a sandbox, as an MCP server.\n"
    "\n"
    "usage: codecell [serve] [OPTIONS]           the MCP server, on stdin and stdout\n"
    "       codecell run [OPTIONS] [-l LANG] [-t SECONDS] [--max-output CHARS] [--json]\n"
    "                    (-c CODE | FILE | -)    run code once, as the tool would\n"
    "       codecell doctor [OPTIONS] [--json]   try each protection, and name any fix\n"
    "       codecell doctor --apparmor           print an AppArmor profile for bubblewrap\n"
    "       codecell setup CLIENT [--exclusive] [--project] [--remove] [OPTIONS]\n"
    "                                            add it to a client's settings\n"
    "       codecell config CLIENT [--ssh HOST] [OPTIONS]\n"
    "                                            only print the entry\n"
    "       codecell allow (HOST[:PORT] | --path DIR | --publish PORT) [--revoke]\n"
    "       codecell allow --list                widen what code may reach, with no restart\n"
    "       codecell profile [NAME]              list the profiles, or print one resolved\n"
    "       codecell history [RUN [PATH]]        list the runs that changed files, or show one\n"
    "       codecell undo RUN [PATH]             take back a run, or one path of it\n"
    "       codecell branch (list|diff|apply|discard) [NAME] [--path PATH] [--force]\n"
    "       codecell log [--json] [--all] [--follow] [RUN]\n"
    "                                            show what has run in this workspace\n"
    "       codecell stop                        end every run and session in it now\n"
    "\n"
    "options:\n"
    "  --client CLIENT           suit claude, codex, gemini, opencode, vscode or cursor\n"
    "  --profile NAME|FILE       what code may see and use; `codecell profile` lists them\n"
    "  --workspace DIR           the project (default: $CLAUDE_PROJECT_DIR, else here)\n"
    "  --python PATH             the interpreter (default: .venv, an active one, PATH)\n"
    "  --allow-host HOST[:PORT]  let code reach this host; repeat it for more\n"
    "  --wait SECONDS            how long before a call answers \"running\" (default: 50)\n"
    "  --text-only               send no structuredContent, for clients that hide images\n"
    "  --runtime NAME            bubblewrap (default), container, kubernetes, microvm or gvisor\n"
    "  --image NAME              the image for the container and kubernetes runtimes\n"
    "  --help, --version\n"
    "\n"
    "`run` exits with the code's own status, 124 on a timeout, 125 if it could not run.\n";
/* clang-format on */

void print_help(void)
{
    fputs(help, stdout);
}
