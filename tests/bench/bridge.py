"""A tool of another MCP server, called from code and directly."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from pathlib import Path

from client import Server
from home import PYTHON
from measure import Row, ms_since, require
from rig import Rig, timed_code

SERVER = Path(__file__).resolve().parent.parent / "e2e" / "tool_server.py"
CALLS = 200

LOOP = f"""
import time
from codecell import tools
start = time.perf_counter()
total = sum(tools.shop.add_up(a=n)["sum"] - n for n in range({CALLS}))
print(total, (time.perf_counter() - start) * 1000)
"""


def tool(rig: Rig) -> Iterator[Row]:
    arguments = [str(SERVER), os.devnull, "modern"]
    profile = rig.new_profile(mcp={"servers": {"shop": {"command": PYTHON, "args": arguments}}})
    cell = rig.serve("--profile", profile)
    shop = rig.enter_context(Server(PYTHON, *arguments, env=rig.env))

    def from_code() -> float:
        total, elapsed = timed_code(cell, LOOP, session="s")[1]["stdout"].split()
        require(int(total) == CALLS, f"the sums came to {total}")
        return float(elapsed) / CALLS

    def directly() -> float:
        start = time.perf_counter()
        total = sum(shop.tool("add-up", a=n).fields["sum"] - n for n in range(CALLS))
        require(total == CALLS, f"the sums came to {total}")
        return ms_since(start) / CALLS

    ours, direct = rig.in_turn(from_code, directly, rounds=30)
    yield Row("Another server's tool, from code", ours, 1, "called directly", direct, allowance=0.5)
