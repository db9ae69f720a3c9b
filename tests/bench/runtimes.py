"""What gVisor costs, against the default runtime. These rows have no target."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from typing import Any

from measure import Row, require
from rig import Rig, confined

SPARE_PAUSE = 1.5  # seconds; long enough for gVisor's spare to be waiting

SUITE = """
import json, pytest

@pytest.mark.parametrize("size", range({cases}))
def test_json_round_trip(size):
    value = [str(number) for number in range(size)]
    assert json.loads(json.dumps(value)) == value
"""


def gvisor(rig: Rig) -> Iterator[Row]:
    require(shutil.which("runsc"), "runsc is not installed")
    cells = [rig.serve("--runtime", runtime) for runtime in ("gvisor", "bubblewrap")]

    def row(work: str, code: str, prints: str, rounds: int, pause: float, **more: Any) -> Row:
        trials = [confined(cell, code, prints, **more) for cell in cells]
        ours, default = rig.in_turn(*trials, rounds=rounds, pause=pause)
        return Row(f"{work}, under gVisor", ours, None, "bubblewrap", default)

    cases = rig.size(500)
    (rig.workspace / "test_json.py").write_text(SUITE.format(cases=cases))
    yield row("`print` in a fresh sandbox", "print(6 * 7)", "42\n", 15, SPARE_PAUSE)
    yield row("`print` in a session", "print(6 * 7)", "42\n", 200, 0.005, session="bench")
    yield row("Fresh calls that outpace the spare", "print(6 * 7)", "42\n", 15, 0)
    pytest = "python3 -m pytest -q"
    yield row("A pytest run", pytest, f"\n{cases} passed", 5, SPARE_PAUSE, language="bash")
