"""Measures codecell through MCP and prints a Markdown table. `make bench` runs it.

The exit status is 1 if a row could not run. A missed target does not change it.
"""

from __future__ import annotations

import argparse
import os
import platform
import re
import signal
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Callable

import bridge
import builds
import calls
import git
import growth
import history
import images
import network
import runtimes
import state
from home import furnish
from measure import COLUMNS, Row
from rig import Rig

PATIENCE = 300  # seconds for one benchmark; reads block, so an alarm ends one that hangs

BENCHMARKS: dict[str, Callable[[Rig], Iterator[Row]]] = {
    "pytest": builds.pytest,
    "cargo": builds.cargo,
    "go": builds.go,
    "make": builds.make,
    "build": history.build,
    "files": history.many_files,
    "launch": calls.launch,
    "python": calls.python,
    "bash": calls.bash,
    "data": calls.data,
    "output": calls.output,
    "session": calls.session,
    "grow-files": history.grow_files,
    "write": growth.write,
    "burst": calls.burst,
    "cpu": calls.cpu,
    "idle": growth.idle,
    "grow-sessions": growth.grow_sessions,
    "grow-code": growth.grow_code,
    "grow-output": growth.grow_output,
    "proxy": network.proxy,
    "tool": bridge.tool,
    "checkpoint": state.checkpoint,
    "branch": state.branch,
    "git-unused": git.unused,
    "git-commit": git.commit,
    "git-commit-large": git.commit_large,
    "gvisor": runtimes.gvisor,
}
USUAL = ",".join(BENCHMARKS)
# These run only when they are named.
BENCHMARKS |= {
    "container": images.container,
    "pod": images.pod,
    "pods": images.pods,
    "pod-files": images.pod_files,
}


def print_line(cells: Sequence[str]) -> None:
    padded = [*cells, *[""] * (len(COLUMNS) - len(cells))]
    print("|", " | ".join(cell.replace("|", "\\|") for cell in padded), "|", flush=True)


def give_up(*_: object) -> None:
    raise TimeoutError(f"not finished after {PATIENCE} s")


def run(name: str, env: dict[str, str], quick: bool) -> bool:
    """Prints a benchmark's rows, or why it could not run."""
    signal.alarm(PATIENCE)
    try:
        with Rig(env, quick) as rig:
            for row in BENCHMARKS[name](rig):
                print_line([name, *row.cells()])
    except Exception as error:
        reason = " ".join(f"{type(error).__name__}: {error}".split())
        print_line([name, f"Could not run. {reason[:300]}"])
        return False
    finally:
        signal.alarm(0)
    return True


def describe_machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
        f"{memory:.0f} GiB, Linux {platform.release()}, Python {platform.python_version()}, "
        f"{'root' if os.getuid() == 0 else 'unprivileged'}, "
        f"load {os.getloadavg()[0]:.1f} at the start"
    )


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("--only", metavar="NAME,NAME", default=USUAL)
    parser.add_argument("--quick", action="store_true", help="only check that the rows run")
    options = parser.parse_args()
    names = options.only.split(",")
    for name in names:
        if name not in BENCHMARKS:
            parser.error(f"no benchmark {name!r}; there are {', '.join(BENCHMARKS)}")

    signal.signal(signal.SIGALRM, give_up)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up
    machine, start = describe_machine(), time.monotonic()
    print_line(COLUMNS)
    print_line(["---"] * len(COLUMNS))
    # /var/tmp is on a disk, as a project is, where /tmp may be in memory.
    parent = os.environ.get("TMPDIR", "/var/tmp")
    with tempfile.TemporaryDirectory(prefix="codecell-bench-", dir=parent) as root:
        env = furnish(Path(root, "home"))
        ran = [run(name, env, options.quick) for name in names]
    print(f"\n{machine}. Took {time.monotonic() - start:.0f} s.")
    if options.quick:
        print("A quick run checks that the rows work. Its figures mean nothing.")
    return 0 if all(ran) else 1


if __name__ == "__main__":
    sys.exit(main())
