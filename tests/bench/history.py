"""What the history costs after a large build, and among many files."""

from __future__ import annotations

import os
import resource
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from measure import Row, Trial, ms_since
from rig import PAUSE, Rig, confined, timed_code, timed_tool
from usage import await_quiet, peak_mb, total_cpu_ms

# Machine code, as a build writes, and new to the history each time.
BUILD = """
import os, sys
code = open(os.path.realpath(sys.executable), "rb").read()
os.makedirs("target", exist_ok=True)
for number in range({files}):
    with open(f"target/{{number}}.rlib", "wb") as file:
        file.write((os.urandom(16) + code * (1 + {size} // len(code)))[:{size}])
"""


def children_cpu_ms() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (usage.ru_utime + usage.ru_stime) * 1000


def build(rig: Rig) -> Iterator[Row]:
    megabytes, cell = rig.size(300), rig.serve()
    code = BUILD.format(files=30, size=megabytes * 10**6 // 30)
    pid = cell.process.pid
    calls: list[float] = []
    shells: list[float] = []

    def save() -> float:
        timed_code(cell, code, session="build")
        before = total_cpu_ms(pid)
        await_quiet(pid)
        return total_cpu_ms(pid) - before

    def hash_object() -> float:
        before = children_cpu_ms()
        rig.run("sh", "-c", "git hash-object target/*")
        return children_cpu_ms() - before

    for _ in range(1 if rig.quick else 7):
        timed_code(cell, code)
        calls.append(confined(cell, "true", "", language="bash")())
        await_quiet(pid)
        shells.append(rig.bare("bash", "-c", "true", prints="")())
    yield Row(f"`true`, just after a run wrote {megabytes} MB", calls, 3, "bare `bash -c`", shells)

    ours, bare = rig.in_turn(save, hash_object, rounds=3)
    yield Row(f"CPU to save those {megabytes} MB", ours, 3, "`git hash-object`", bare)


def with_node_modules(rig: Rig, files: int) -> Path:
    """Ten files to a directory and fifty to a package, as npm's have."""
    workspace = rig.new_workspace(100, contents={".gitignore": "node_modules\n"})
    for number in range(files):
        directory = workspace / f"node_modules/package-{number // 50}/lib{number // 10 % 5}"
        if number % 10 == 0:
            directory.mkdir(parents=True)
        (directory / f"module-{number}.js").write_text(f"exports.number = {number};\n" * 20)
    os.sync()
    return workspace


def first_result(rig: Rig, workspace: Path, peaks: list[float]) -> Trial:
    """With no history yet. `peaks` gets the server's, once all is saved and checkpointed."""

    def trial() -> float:
        for history in rig.state.glob("**/history-1.git"):
            shutil.rmtree(history)
        start = time.perf_counter()
        with rig.launch(workspace=workspace) as cell:
            confined(cell, "cat 0/1.txt", "file 1\n", language="bash")()
            elapsed = ms_since(start)
            if not peaks:
                timed_tool(cell, "history", action="checkpoint", name="first")
                peaks.append(peak_mb(cell.process.pid))
        return elapsed

    return trial


def unchanged_checkpoint(rig: Rig, workspace: Path) -> Trial:
    cell = rig.serve(workspace=workspace)

    def trial() -> float:
        return timed_tool(cell, "history", action="checkpoint", name=f"c{next(rig.numbers)}")[0]

    trial()
    await_quiet(cell.process.pid)
    return trial


def many_files(rig: Rig) -> Iterator[Row]:
    files = rig.size(100_000)
    workspace = with_node_modules(rig, files)
    du = rig.bare("du", "-s", str(workspace), prints=str(workspace))
    rig.serve(workspace=workspace).close()

    ours, bare = rig.in_turn(first_result(rig, workspace, [0]), du, rounds=5, pause=PAUSE)
    work = f"Launch to the first result, among {files:,} new files in `node_modules`"
    yield Row(work, ours, 2, "`du -s`", bare)
    ours, bare = rig.in_turn(unchanged_checkpoint(rig, workspace), du, rounds=7, pause=PAUSE)
    yield Row("A checkpoint of those, unchanged", ours, 1, "`du -s`", bare)


def grow_files(rig: Rig) -> Iterator[Row]:
    few = rig.size(30_000)
    workspaces = [with_node_modules(rig, files) for files in (10 * few, few)]
    among, against = f"among {10 * few:,} files", f"among {few:,}"
    peaks: tuple[list[float], list[float]] = [], []

    launches = [first_result(rig, *pair) for pair in zip(workspaces, peaks)]
    large, small = rig.in_turn(*launches, rounds=3)
    yield Row(f"Launch to the first result, {among}", large, 10, against, small)
    large, small = rig.in_turn(*(unchanged_checkpoint(rig, at) for at in workspaces), rounds=5)
    yield Row(f"An unchanged checkpoint, {among}", large, 10, against, small)
    yield Row(f"The server's peak memory, {among}", peaks[0], 10, against, peaks[1], "MB")
    yield Row("The same", peaks[0], 60, unit="MB")
