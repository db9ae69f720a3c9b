"""What an idle server costs, and how cost follows the size of the work."""

from __future__ import annotations

import time
from collections.abc import Iterator

from client import Codecell
from measure import Row, Trial, require
from rig import PAUSE, Rig, confined, timed_code, yes_flood
from usage import await_quiet, cpu_ms, private_mb


def idle(rig: Rig) -> Iterator[Row]:
    cell = rig.serve()
    pid, seconds = cell.process.pid, 0.2 if rig.quick else 5
    confined(cell, "print(6 * 7)", "42\n")()
    await_quiet(pid)
    before = cpu_ms(pid)
    require(before > 0, "this kernel keeps no scheduler statistics")
    time.sleep(seconds)
    yield Row(f"CPU in {seconds} s idle, server and spare", [abs(cpu_ms(pid) - before)], 0)
    yield Row("Private memory of an idle server", [private_mb(pid)], 5, unit="MB")


def write_one_file(rig: Rig, files: int) -> Trial:
    cell = rig.serve(workspace=rig.new_workspace(files))
    timed_code(cell, "import pathlib, time; note = pathlib.Path('note')", session="bench")
    await_quiet(cell.process.pid)

    def trial() -> float:
        elapsed, fields = timed_code(cell, "note.write_text(str(time.time_ns()))", session="bench")
        changed = [file["path"] for file in fields.get("files", [])]
        require(changed == ["note"], f"the changed files are {changed}")
        return elapsed

    return trial


def write(rig: Rig) -> Iterator[Row]:
    files = rig.size(50_000)
    trials = write_one_file(rig, files), write_one_file(rig, 0)
    full, empty = rig.in_turn(*trials, rounds=200, pause=0.01)
    work = f"A session call that writes one file, among {files:,}"
    yield Row(work, full, 1.5, "in an empty workspace", empty)


def call_each_session(cell: Codecell, count: int) -> Trial:
    for number in range(count):
        timed_code(cell, f"mine = {number}", session=f"s{number}")
    await_quiet(cell.process.pid)
    calls = [confined(cell, "print([mine])", f"[{n}]", session=f"s{n}") for n in range(count)]
    return lambda: sum(call() for call in calls)


def grow_sessions(rig: Rig) -> Iterator[Row]:
    counts = (1, 10) if rig.quick else (1, 10, 100)
    profile = rig.new_profile(limits={"sessions": counts[-1]})
    cells = [rig.serve("--profile", profile, workspace=rig.new_workspace()) for _ in counts]
    times = rig.in_turn(*map(call_each_session, cells, counts), rounds=100)
    memory = [[private_mb(cell.process.pid)] for cell in cells]
    for i in range(1, len(counts)):
        many, few = f"{counts[i]} sessions", f"with {counts[i - 1]}"
        yield Row(f"A call to each of {many}", times[i], 10, few, times[i - 1])
        yield Row(f"The server's memory with {many}", memory[i], 10, few, memory[i - 1], "MB")


def grow_code(rig: Rig) -> Iterator[Row]:
    cell, lines = rig.serve(), rig.size(2_000)

    def program(length: int) -> Trial:
        code = "total = 0\n" + "total += len('a line of code')\n" * length + "print(total)"
        return confined(cell, code, f"{14 * length}\n")

    large, small = rig.in_turn(program(10 * lines), program(lines), rounds=10, pause=PAUSE)
    yield Row(f"{10 * lines:,} lines of code", large, 10, f"{lines:,} lines", small)


def grow_output(rig: Rig) -> Iterator[Row]:
    cell, size = rig.serve(), rig.size(10_000_000)
    (_, much), (_, little) = yes_flood(cell, 10 * size), yes_flood(cell, size)
    large, small = rig.in_turn(much, little, rounds=5, pause=PAUSE)
    yield Row(f"{10 * size / 1e6:g} MB of output", large, 10, f"{size / 1e6:g} MB", small)
