"""Reads cases/*.toml. A case is named FILE/TABLE, and its keys are the fields of Case."""

from dataclasses import dataclass, field
from pathlib import Path

import tomllib

HERE = Path(__file__).resolve().parent
PROJECTS = tomllib.loads((HERE / "projects.toml").read_text())


@dataclass
class Case:
    """In scripts and projects, @INDEX@ is the indexes' URL and @PACKAGE@ a package of theirs."""

    name: str
    # The Bash that is compared. It stops at the first command that fails.
    run: str
    # From toolchains.toml. The last comes first on PATH.
    needs: list = field(default_factory=list)
    # What the system must have.
    programs: list = field(default_factory=list)
    # From projects.toml, and where in it the scripts start.
    project: str = "plain"
    directory: str = "."
    # Run bare beforehand, with the indexes served.
    prepare: str = ""
    # Run bare afterwards. Its output is compared too.
    afterwards: str = ""
    # Run bare at the end, to take out of the home what `run` installed there.
    undo: str = ""
    # The run has the indexes and `--profile packages`, and must fetch @PACKAGE@, which is new
    # each time so that no cache can have it. Otherwise the indexes' port is closed.
    online: bool = False
    # The run has the indexes and this profile, but no new package.
    profile: str = ""
    quick: bool = False
    # Why confined runs are meant to differ: all of them, or only those without overlays.
    differs: str = ""
    differs_without_overlays: str = ""


def load():
    return [
        Case(f"{path.stem}/{name}", **keys)
        for path in sorted(HERE.glob("cases/*.toml"))
        for name, keys in tomllib.loads(path.read_text()).items()
    ]
