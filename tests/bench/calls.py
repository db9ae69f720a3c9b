"""Calls against the same work done without a sandbox."""

from __future__ import annotations

import os
import shlex
import subprocess
import time
from collections.abc import Iterator
from typing import Any

from home import PYTHON
from measure import Row, Trial, ms_since, require
from rig import PAUSE, Rig, confined, flood, yes_flood

BARE_PYTHON = "bare `python3 -c`"
THE_SAME = "the same, bare"


def launch(rig: Rig) -> Iterator[Row]:
    def list_tools() -> float:
        start = time.perf_counter()
        with rig.launch() as cell:
            tools = cell.request("tools/list")["tools"]
            elapsed = ms_since(start)
        require(any(tool["name"] == "execute_code" for tool in tools), "no execute_code")
        return elapsed

    rig.serve().close()
    python = rig.bare(PYTHON, "-c", "print(6 * 7)", prints="42\n")
    ours, bare = rig.in_turn(list_tools, python, rounds=100, pause=0.01)
    yield Row("Launch to `tools/list` answered", ours, 0.15, BARE_PYTHON, bare)


def ipykernel(rig: Rig, code: str, prints: str) -> Trial:
    """Imports jupyter_client itself, so that the other rows run without it."""
    os.environ["PYDEVD_DISABLE_FILE_VALIDATION"] = "1"  # or its debugger prints a warning
    from jupyter_client.manager import start_new_kernel  # type: ignore[import]

    manager, kernel = start_new_kernel(cwd=rig.workspace, env=rig.env, stderr=subprocess.DEVNULL)
    rig.callback(manager.shutdown_kernel, now=True)
    rig.callback(kernel.stop_channels)

    def execute(source: str) -> str:
        messages: list[Any] = []
        kernel.execute_interactive(source, output_hook=messages.append)
        return "".join(m["content"]["text"] for m in messages if m["msg_type"] == "stream")

    def trial() -> float:
        start = time.perf_counter()
        output = execute(code)
        elapsed = ms_since(start)
        require(output == prints, f"ipykernel printed {output!r}, not {prints!r}")
        return elapsed

    theirs = execute("import sys; print(sys.executable)").strip()
    require(theirs == PYTHON, f"ipykernel runs {theirs}, not {PYTHON}")
    return trial


def session(rig: Rig) -> Iterator[Row]:
    code = "print(6 * 7)"
    call = confined(rig.serve(), code, "42\n", session="bench")
    ours, kernel = rig.in_turn(call, ipykernel(rig, code, "42\n"), rounds=500)
    yield Row("`print` in a session", ours, 0.08, "ipykernel", kernel)


def same_python(rig: Rig, code: str, prints: str, *flags: str) -> tuple[Trial, Trial]:
    return confined(rig.serve(*flags), code, prints), rig.bare(PYTHON, "-c", code, prints=prints)


def same_bash(rig: Rig, code: str, prints: str) -> tuple[Trial, Trial]:
    call = confined(rig.serve(), code, prints, language="bash")
    return call, rig.bare("bash", "-c", code, prints=prints)


def python(rig: Rig) -> Iterator[Row]:
    cell, code = rig.serve(), "print(6 * 7)"
    python = rig.bare(PYTHON, "-c", code, prints="42\n")
    for work, call in {
        "`print` in a fresh sandbox": confined(cell, code, "42\n"),
        "The same on a branch": confined(cell, code, "42\n", branch="try"),
    }.items():
        ours, bare = rig.in_turn(call, python, rounds=100, pause=PAUSE)
        yield Row(work, ours, 0.15, BARE_PYTHON, bare)


def bash(rig: Rig) -> Iterator[Row]:
    ours, bare = rig.in_turn(*same_bash(rig, "echo $((6 * 7))", "42\n"), rounds=100, pause=PAUSE)
    yield Row("`echo` in a fresh sandbox", ours, 0.7, "bare `bash -c`", bare)


def data(rig: Rig) -> Iterator[Row]:
    code = "import pandas, matplotlib.pyplot; print(pandas.Series(range(1001)).sum())"
    trials = same_python(rig, code, "500500\n", "--profile", "data")
    # Long enough for the next sandbox to finish its imports before the baseline starts.
    ours, bare = rig.in_turn(*trials, rounds=7, pause=1)
    yield Row("Import pandas and pyplot and compute, `data` profile", ours, 0.025, THE_SAME, bare)


def against_cat(rig: Rig, producer: str, command: str, call: Trial) -> Row:
    pipeline = f"set -o pipefail; {command} | cat >/dev/null && echo finished"
    piped = rig.bare("bash", "-c", pipeline, prints="finished")
    ours, bare = rig.in_turn(call, piped, rounds=5, pause=PAUSE)
    work = f"{rig.size(100)} MB of output lines from {producer}"
    return Row(work, ours, 1.5, "the same through `cat`", bare)


def output(rig: Rig) -> Iterator[Row]:
    cell, size = rig.serve(), rig.size(100_000_000)
    yield against_cat(rig, "`yes`", *yes_flood(cell, size))

    text = "GET /api/items/search?page=2&sort=price 200 OK in 12 ms from the cache"
    last = 10_000_000 + size // 80 - 1
    code = f"for number in range(10_000_000, {last + 1}): print(f'{{number}} {text}')"
    call = flood(cell, code, size, f"{last} {text}")
    line_buffered = f"import sys; sys.stdout.reconfigure(line_buffering=True)\n{code}"
    yield against_cat(rig, "a `print` loop", shlex.join([PYTHON, "-c", line_buffered]), call)


def burst(rig: Rig) -> Iterator[Row]:
    count = rig.size(200)
    call, command = same_python(rig, "print(6 * 7)", "42\n")

    def repeated(trial: Trial) -> Trial:
        return lambda: sum(trial() for _ in range(count))

    ours, bare = rig.in_turn(repeated(call), repeated(command), rounds=3, pause=PAUSE)
    yield Row(f"{count} fresh calls back to back", ours, 1.5, f"{count} {BARE_PYTHON}", bare)


def cpu(rig: Rig) -> Iterator[Row]:
    n = rig.size(4_000_000)
    code, answer = f"print(sum(i * i for i in range({n})))", (n - 1) * n * (2 * n - 1) // 6
    ours, bare = rig.in_turn(*same_python(rig, code, f"{answer}\n"), rounds=31, pause=PAUSE)
    yield Row("CPU-bound Python", ours, 1.05, THE_SAME, bare)
