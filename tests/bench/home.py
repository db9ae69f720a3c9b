"""A developer's home: a name for git, Rust and Go, and a package to install."""

from __future__ import annotations

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

PYTHON = sys.executable  # on both sides
WHEEL = "greeting-1.0-py3-none-any.whl"

GIT_CONFIG = "[user]\nname = Test\nemail = test@a.test\n[gc]\nauto = 0\n"
GIT_CONFIG += "[init]\ndefaultBranch = main\n"


def output_of(*command: str) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, check=True, text=True).stdout.strip()


def copy_rust(home: Path, rustup: str) -> None:
    sysroot = Path(output_of("rustc", "--print", "sysroot"))
    copy = home / ".rustup/toolchains" / sysroot.name
    shutil.copytree(sysroot, copy, symlinks=True, ignore=shutil.ignore_patterns("share"))
    (home / ".rustup/settings.toml").write_text(
        f'version = "12"\ndefault_toolchain = "{sysroot.name}"\n'
    )
    programs = home / ".cargo/bin"
    programs.mkdir(parents=True)
    shutil.copy(rustup, programs / "rustup")
    for name in ("cargo", "rustc"):
        (programs / name).symlink_to("rustup")


def furnish(home: Path) -> dict[str, str]:
    """Returns the environment of its shell. Without rustup, the system's Rust is used."""
    home.mkdir()
    (home / ".gitconfig").write_text(GIT_CONFIG)
    if rustup := shutil.which("rustup"):
        copy_rust(home, rustup)
    if shutil.which("go"):
        shutil.copytree(output_of("go", "env", "GOROOT"), home / "sdk/go1")
    path = f"{home}/.cargo/bin:{home}/sdk/go1/bin:{Path(PYTHON).parent}:/usr/bin:/bin"
    return {"HOME": str(home), "PATH": path, "LANG": "C.UTF-8"}


def write_wheel(directory: Path) -> None:
    info = "greeting-1.0.dist-info"
    with zipfile.ZipFile(directory / WHEEL, "w") as wheel:
        wheel.writestr("greeting/__init__.py", "TEXT = 'hello'\n")
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")
