"""Runs one case, confined in both ways and then bare, and judges it."""

import contextlib
import difflib
import random
import re

from cases import PROJECTS
from home import Failure, strict
from toolchains import shell_environment

MODES = {"overlays": {}, "no overlays": {"CODECELL_OVERLAY": "off"}}
COMMIT = "git init -q -b main && git add -A && git commit -qm First"


def normalised(text):
    text = re.sub(r"\x1b\[[0-9;]*m", "", text)
    text = re.sub(r"fresh\d+", "fresh", text)
    text = re.sub(r"\b\d+(\.\d+)? ?m?s\b", "TIME", text)
    return [line.rstrip() for line in text.strip().splitlines()]


def attempt(home, index, case, variables=None):
    """One run in a new copy of the project. It is confined if there are `variables` to add."""
    package = f"fresh{random.randrange(10**9):09}" if case.online else "warm"
    profile = "packages" if case.online else case.profile
    project = home.path / "src/app"
    directory = project / case.directory
    environment = shell_environment(home, case.needs)

    def filled(text):
        return text.replace("@PACKAGE@", package).replace("@INDEX@", home.index)

    def bare(script):
        return home.bash(filled(script), directory, environment)

    home.remove(project.parent)
    home.remove(home.path / ".local/state/codecell")
    home.write(project, {name: filled(text) for name, text in PROJECTS[case.project].items()})
    home.hand_over(project.parent)
    home.bash(COMMIT, project).checked()
    with index.serving():
        bare(case.prepare).checked()

    with index.serving() if profile else contextlib.nullcontext([]) as served:
        if variables is None:
            result = bare(case.run)
        else:
            command = [home.root / "codecell", "run", "-l", "bash", "-t", "300"]
            command += ["--profile", profile] if profile else []
            command += ["-c", strict(filled(case.run))]
            result = home.run(command, directory, {**environment, **variables})
    if result.status == 0 and case.online and not any(package in path for path in served):
        raise Failure("a run succeeded without fetching its package")
    if result.status == 0:
        after = bare(case.afterwards)
        result.status = after.status
        result.stdout += after.stdout
        result.stderr += after.stderr
    bare(case.undo)
    return result


def difference(bare, confined):
    sides = [[f"exit status {each.status}", *normalised(each.stdout)] for each in (bare, confined)]
    return list(difflib.unified_diff(*sides, lineterm=""))[3:]


def judge(home, index, case):
    """Yields the verdict, the mode and the detail for each confined run, or raises Failure."""
    # These go first, so that they gain nothing from what the bare run leaves in the home.
    confined = {mode: attempt(home, index, case, MODES[mode]) for mode in MODES}
    bare = attempt(home, index, case)
    if not bare.checked().strip():
        raise Failure("the bare run printed nothing")
    for mode, result in confined.items():
        reason = case.differs or (case.differs_without_overlays if MODES[mode] else "")
        lines = difference(bare, result)
        if lines and reason:
            yield "expected", mode, reason
        elif lines:
            yield "DIFFERS", mode, "\n".join(lines[:20] + result.stderr.splitlines()[-10:])
        elif reason:
            yield "ERROR", mode, f"the runs agree, so this no longer holds: {reason}"
        else:
            yield "same", mode, ""
