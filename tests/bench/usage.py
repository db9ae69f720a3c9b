"""What a server costs the machine, read from /proc."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from pathlib import Path


def cpu_ms(pid: int) -> float:
    """The CPU time so far of a process and all that live below it."""
    total = 0.0
    with suppress(FileNotFoundError, ProcessLookupError):  # it may end meanwhile
        for task in Path(f"/proc/{pid}/task").iterdir():
            total += int((task / "schedstat").read_text().split()[0]) / 1e6
            total += sum(cpu_ms(int(child)) for child in (task / "children").read_text().split())
    return total


def private_mb(pid: int) -> float:
    """The resident pages that no other process maps."""
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    kib = sum(int(line.split()[1]) for line in lines if line.startswith("Private_"))
    return kib * 1024 / 1e6


def await_quiet(pid: int) -> None:
    """Waits, for a minute at most, until background work such as the first snapshot is over."""
    for _ in range(300):
        before, total = cpu_ms(pid), total_cpu_ms(pid)
        time.sleep(0.2)
        if abs(cpu_ms(pid) - before) < 2 and total_cpu_ms(pid) == total:
            return


def total_cpu_ms(pid: int) -> float:
    """The same, less exactly, but with the threads and children that have ended."""
    with suppress(FileNotFoundError, ProcessLookupError):
        ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
        children = Path(f"/proc/{pid}/task").glob("*/children")
        below = [
            total_cpu_ms(int(child)) for file in children for child in file.read_text().split()
        ]
        return sum(map(int, ticks)) * 1000 / os.sysconf("SC_CLK_TCK") + sum(below)
    return 0


def peak_mb(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
