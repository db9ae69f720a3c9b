"""Installs what toolchains.toml describes, once for each home."""

import os
import shutil
import time
from pathlib import Path

import tomllib

from home import SYSTEM_PATH, Failure, execute, strict

HERE = Path(__file__).resolve().parent
TOOLCHAINS = tomllib.loads((HERE / "toolchains.toml").read_text())


def with_needs(names):
    ordered = []
    for name in names:
        ordered += [*with_needs(TOOLCHAINS[name].get("needs", [])), name]
    return list(dict.fromkeys(ordered))


def require(programs):
    for program in programs:
        if not shutil.which(program, path=SYSTEM_PATH):
            raise Failure(f"the system has no {program}")


def shell_environment(home, names):
    """What a shell exports once these toolchains have added their lines to it."""
    lines = [TOOLCHAINS[name].get("shell", "") for name in with_needs(names)]
    exported = home.bash("\n".join([*lines, "env -0 -u _ -u PWD -u SHLVL"])).checked()
    return dict(entry.split("=", 1) for entry in exported.split("\0") if entry)


def install(home, index, name):
    """Raises Failure with the reason if it cannot be had. What it needs must be there already."""
    toolchain = TOOLCHAINS[name]
    require(toolchain.get("programs", []))
    record = home.root / "installed" / name
    recipe = repr([TOOLCHAINS[each] for each in with_needs([name])])
    if record.exists() and record.read_text() == recipe:
        return
    record.unlink(missing_ok=True)
    start = time.monotonic()
    fetch = strict(f". '{HERE}/fetch.sh'\n{toolchain.get('fetch', '')}")
    environment = {**os.environ, "H": str(home.path)}
    try:
        execute(["bash", "-c", fetch], home.root / "downloads", environment).checked()
        home.write(home.path, toolchain.get("files", {}))
    finally:
        home.hand_over(home.path)
    with index.serving():
        setup = toolchain.get("setup", "").replace("@INDEX@", home.index)
        home.bash(setup, environment=shell_environment(home, [name])).checked()
    record.write_text(recipe)
    print(f"installed {name} in {time.monotonic() - start:.0f} s")
