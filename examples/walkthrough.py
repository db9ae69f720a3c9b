"""What the examples have in common: a workspace to spoil, and steps that are shown as they run."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from client import Codecell, CodecellError, Observation

PROJECTS = Path(__file__).resolve().parent / "projects"


@contextmanager
def scratch_server(project: str | None = None, *more_flags: str) -> Iterator[Codecell]:
    """A server on a temporary copy of a project, or an empty workspace, with this same Python."""
    with tempfile.TemporaryDirectory(prefix="codecell-example-") as scratch:
        workspace = Path(scratch, project or "project")
        if project:
            shutil.copytree(PROJECTS / project, workspace)
        else:
            workspace.mkdir()
        flags = ["--workspace", str(workspace), "--python", sys.executable, *more_flags]
        try:
            with Codecell(*flags, env={**os.environ, "XDG_STATE_HOME": f"{scratch}/state"}) as cell:
                yield cell
        except CodecellError as error:
            sys.exit(f"codecell: {error}")


def show(prefix: str, text: str) -> None:
    for line in text.splitlines():
        print(f"{prefix} {line}".rstrip(), flush=True)


def step(cell: Codecell, code: str, expect: str = "ok", **arguments: Any) -> Observation:
    """Runs code, prints both sides, and stops the example unless its status is `expect`."""
    code = textwrap.dedent(code).strip()
    show("$" if arguments.get("language") == "bash" else ">>>", code)
    observation = cell.tool("execute_code", code=code, **arguments)
    show("   ", observation.text)
    print()
    if observation.fields.get("status") != expect:
        sys.exit(f"stopped: that step should have ended as {expect!r}")
    return observation
