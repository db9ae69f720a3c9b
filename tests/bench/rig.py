"""Directories, servers and trials for one benchmark."""

from __future__ import annotations

import itertools
import json
import shutil
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from client import Codecell
from home import PYTHON, WHEEL, write_wheel
from measure import Trial, in_turn, ms_since, require
from usage import await_quiet

PAUSE = 0.06  # seconds between fresh calls; a model takes far longer


class Rig(ExitStack):
    """Repositories in the home. Whatever it starts or makes ends with the `with` block."""

    def __init__(self, env: dict[str, str], quick: bool) -> None:
        super().__init__()
        self.env, self.quick = env, quick
        self.root, self.state = Path(env["HOME"], "src"), Path(env["HOME"], ".local/state")
        for directory in (self.root, self.state):
            directory.mkdir(parents=True)
            self.callback(shutil.rmtree, directory)
        self.numbers = itertools.count()
        self.workspace = self.new_workspace()

    def size(self, full: int) -> int:
        """How much work to do: a hundredth in a quick run."""
        return full // 100 if self.quick else full

    def in_turn(self, *trials: Trial, rounds: int, pause: float = 0) -> list[list[float]]:
        return in_turn(trials, 1, 0) if self.quick else in_turn(trials, rounds, pause)

    def new_workspace(self, files: int = 0, contents: dict[str, str] | None = None) -> Path:
        """A repository. The numbered files are 0/0.txt, 0/1.txt and so on, 100 to a directory."""
        workspace = self.root / f"workspace{next(self.numbers)}"
        workspace.mkdir()
        write_wheel(workspace)
        numbered = {f"{n // 100}/{n}.txt": f"file {n}\n" for n in range(files)}
        for path, text in (numbered | (contents or {})).items():
            (workspace / path).parent.mkdir(exist_ok=True)
            (workspace / path).write_text(text)
        self.commit(workspace)
        return workspace

    def commit(self, workspace: Path) -> None:
        """Packed, as a clone is."""
        script = "git init -q && git add -A && git commit -qm files && git gc -q"
        self.run("sh", "-c", script, cwd=workspace)

    def new_profile(self, **settings: Any) -> str:
        path = self.root / f"profile{next(self.numbers)}.json"
        path.write_text(json.dumps(settings))
        return str(path)

    def launch(self, *flags: str, workspace: Path | None = None) -> Codecell:
        """A server that the caller closes."""
        return Codecell("--python", PYTHON, *flags, cwd=workspace or self.workspace, env=self.env)

    def serve(self, *flags: str, workspace: Path | None = None) -> Codecell:
        """One at rest, in whose sandbox a package has been installed."""
        cell = self.enter_context(self.launch(*flags, workspace=workspace))
        timed_code(cell, f"python3 -m pip install --no-index {WHEEL}", language="bash")
        confined(cell, "import greeting; print(greeting.TEXT)", "hello")()
        await_quiet(cell.process.pid)
        return cell

    def run(self, *command: str, cwd: Path | None = None) -> str:
        """The output of an unconfined command."""
        # No timeout: with one, subprocess polls for the exit, which would slow the baseline.
        done = subprocess.run(
            command, cwd=cwd or self.workspace, env=self.env, stdout=subprocess.PIPE, check=True
        )
        return done.stdout.decode()

    def bare(self, *command: str, prints: str, cwd: Path | None = None) -> Trial:
        """An unconfined command whose output must contain `prints`."""

        def trial() -> float:
            start = time.perf_counter()
            output = self.run(*command, cwd=cwd)
            elapsed = ms_since(start)
            require(prints in output, f"{command[0]} printed {output!r}, not {prints!r}")
            return elapsed

        return trial


def timed_tool(cell: Codecell, tool: str, **arguments: Any) -> tuple[float, dict[str, Any]]:
    """The time from encoding a call to decoding its reply, and its fields. It must succeed."""
    start = time.perf_counter()
    observation = cell.tool(tool, **arguments)
    elapsed = ms_since(start)
    require(not observation.failed, observation.text)
    return elapsed, observation.fields


def timed_code(cell: Codecell, code: str, **arguments: Any) -> tuple[float, dict[str, Any]]:
    elapsed, fields = timed_tool(cell, "execute_code", code=code, **arguments)
    require(fields["status"] == "ok", f"the run's status is {fields['status']}")
    return elapsed, fields


def confined(cell: Codecell, code: str, prints: str, **arguments: Any) -> Trial:
    """A call whose output must contain `prints`."""

    def trial() -> float:
        elapsed, fields = timed_code(cell, code, **arguments)
        require(prints in fields["stdout"], f"it printed {fields['stdout']!r}, not {prints!r}")
        return elapsed

    return trial


def flood(cell: Codecell, code: str, size: int, last_line: str, **arguments: Any) -> Trial:
    """A call that must print `size` bytes, too many for one reply."""

    def trial() -> float:
        elapsed, fields = timed_code(cell, code, **arguments)
        counted = fields["truncated"]["stdout"]["total_bytes"]
        require(counted == size, f"{counted} bytes were counted, not {size}")
        require(fields["stdout"].endswith(f"\n{last_line}\n"), "the last line is missing")
        return elapsed

    return trial


def yes_flood(cell: Codecell, size: int) -> tuple[str, Trial]:
    """A command that prints `size` bytes, and its trial."""
    command = f"head -c {size} < <(yes)"
    return command, flood(cell, command, size, "y", language="bash")
