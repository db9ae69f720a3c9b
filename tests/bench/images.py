"""Containers and pods. These run under tests/runtimes/with, which says where they are."""

from __future__ import annotations

import itertools
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from client import Codecell, find_binary
from measure import Row, Trial, ms_since, require
from rig import Rig, confined, timed_code, timed_tool

SPARE_PAUSE = {"container": 1.5, "kubernetes": 4}  # seconds; long enough for a spare to be waiting
PATIENT = {"wait": 120, "timeout": 120}


def serve(rig: Rig, runtime: str, workspace: Path | None = None) -> tuple[Codecell, Any]:
    """A server, and its profile's settings for the runtime."""
    path = os.environ.get("TEST_PROFILE")
    profile = json.loads(Path(path).read_text()) if path else {}
    require(runtime in profile, f"pass WITH={runtime}")
    rig.env.update((name, os.environ[name]) for name in os.environ["TEST_PASS"].split())
    cell = rig.launch("--profile", rig.new_profile(**profile), workspace=workspace)
    return rig.enter_context(cell), profile[runtime]


def sandbox_of_session(rig: Rig, cell: Codecell) -> str:
    run = timed_code(cell, "pass", session="bench", **PATIENT)[1]["run"]
    return str(json.loads(rig.run(find_binary(), "log", "--json", run))["sandbox"])


def call_rows(
    rig: Rig, cell: Codecell, runtime: str, enter: list[str], limit: float
) -> Iterator[Row]:
    against = f"`{enter[0]} exec` of `echo`"
    bare = rig.bare(*enter, "echo", "42", prints="42\n")
    warm = confined(cell, "print(6 * 7)", "42\n", session="bench")
    ours, theirs = rig.in_turn(warm, bare, rounds=60, pause=0.02)
    yield Row(f"`print` in a session, {runtime}", ours, limit, against, theirs)

    fresh = confined(cell, "print(6 * 7)", "42\n", **PATIENT)
    for work, pause in ("in a fresh sandbox", SPARE_PAUSE[runtime]), ("with no spare waiting", 0):
        [ours] = rig.in_turn(fresh, rounds=10, pause=pause)
        yield Row(f"`print` {work}, {runtime}", ours, None, against, theirs)


def container(rig: Rig) -> Iterator[Row]:
    cell, settings = serve(rig, "container")
    enter = [settings["engine"], "exec", sandbox_of_session(rig, cell)]
    yield from call_rows(rig, cell, "container", enter, 1 / 20)


def pod(rig: Rig) -> Iterator[Row]:
    cell, settings = serve(rig, "kubernetes")
    name = sandbox_of_session(rig, cell)
    enter = ["kubectl", "exec", "-n", settings["namespace"], name, "-c", "code", "--"]
    yield from call_rows(rig, cell, "kubernetes", enter, 1 / 10)


def pods(rig: Rig) -> Iterator[Row]:
    cell, _ = serve(rig, "kubernetes")
    timed_code(cell, "pass", **PATIENT)
    names = (f"b{number}" for number in itertools.count())

    def side_by_side(count: int) -> Trial:
        def trial() -> float:
            start, branches = time.perf_counter(), [next(names) for _ in range(count)]
            code = "import time; time.sleep(5); open('result', 'w').write('42')"
            runs = [cell.python(code, branch=name, wait=0).fields["run"] for name in branches]
            for run in runs:
                fields = timed_tool(cell, "read_output", run=run, wait=120)[1]
                require(fields.get("files"), f"run {run} wrote nothing")
            elapsed = ms_since(start)
            for name in branches:
                timed_tool(cell, "branches", action="discard", branch=name)
            return elapsed

        return trial

    one, *more = rig.in_turn(*map(side_by_side, (1, 4, 16)), rounds=2, pause=2)
    yield Row("A run of 5 s on a new branch, in 1 pod", one, None)
    for count, times in zip((4, 16), more):
        yield Row(f"The same in {count} pods at once", times, None, "in 1", one)


def pod_files(rig: Rig) -> Iterator[Row]:
    workspaces = [rig.new_workspace(rig.size(50_000)), rig.new_workspace(1)]
    cells = [serve(rig, "kubernetes", workspace)[0] for workspace in workspaces]
    first = [[timed_code(cell, "pass", session="bench", **PATIENT)[0]] for cell in cells]
    yield Row(
        "Launch to a first run answered, among 50,000 files", first[0], None, "with 1", first[1]
    )
    time.sleep(0 if rig.quick else 20)  # for the spares, and the history's first snapshot
    numbers = itertools.count()

    def pushed(cell: Codecell, workspace: Path) -> Trial:
        def trial() -> float:
            text = f"edit {next(numbers)}"
            (workspace / "0/0.txt").write_text(text)
            return confined(cell, "print(open('0/0.txt').read())", text, session="bench")()

        return trial

    def pulled(cell: Codecell, workspace: Path) -> Trial:
        def trial() -> float:
            text = f"edit {next(numbers)}"
            elapsed, _ = timed_code(cell, f"open('0/0.txt', 'w').write({text!r})", session="bench")
            require((workspace / "0/0.txt").read_text() == text, "the change did not land")
            return elapsed

        return trial

    for work, make in ("reads one file that you changed", pushed), ("writes one file", pulled):
        many, one = rig.in_turn(*map(make, cells, workspaces), rounds=20, pause=0.05)
        yield Row(f"A call in a pod that {work}, among 50,000", many, None, "among 1", one)
