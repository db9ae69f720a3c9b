#!/usr/bin/env python3
"""Races three candidate fixes against a test suite, each on a branch, and applies the winner."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from client import Codecell, Observation
from walkthrough import scratch_server

WRONG = "return values[len(values) // 2]"
CANDIDATES = {
    "sort-a-copy": ["return sorted(values)[len(values) // 2]"],
    "sort-in-place": [
        "values.sort()",
        "return (values[(len(values) - 1) // 2] + values[len(values) // 2]) / 2",
    ],
    "mean-of-middles": [
        "ordered = sorted(values)",
        "return (ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2",
    ],
}
TEST = "import unittest; unittest.main('test_median')"


def edit_and_test(lines: list[str]) -> str:
    fix = "\n    ".join(lines)
    return (
        "from pathlib import Path\n"
        "source = Path('median.py')\n"
        f"source.write_text(source.read_text().replace({WRONG!r}, {fix!r}))\n{TEST}"
    )


def passed(label: str, tests: Observation) -> bool:
    verdict = (tests.fields.get("stderr") or tests.text).splitlines()[-1]
    print(f"{label}: {verdict}")
    return tests.fields.get("status") == "ok"


def branches(cell: Codecell, action: str, branch: str) -> None:
    answer = cell.tool("branches", action=action, branch=branch)
    print(answer.text)
    if answer.failed:
        sys.exit(1)


def race(cell: Codecell) -> None:
    passed("the workspace", cell.python(TEST))

    # With wait=0 each call answers at once, so all three run side by side.
    runs = {
        name: cell.python(edit_and_test(lines), branch=name, wait=0).fields["run"]
        for name, lines in CANDIDATES.items()
    }
    winners = [
        name
        for name, run in runs.items()
        if passed(name, cell.tool("read_output", run=run, wait=30))
    ]
    if not winners:
        sys.exit("no candidate passed")

    branches(cell, "diff", winners[0])
    for name in CANDIDATES:
        branches(cell, "apply" if name == winners[0] else "discard", name)
    if not passed("the workspace", cell.python(TEST)):
        sys.exit(1)


with scratch_server("median") as server:
    race(server)
