"""Shows that each containment test fails when its protection is switched off.

Usage: run.py E2E_TESTS [PATTERN], from the top of the source tree. table.txt describes the input.
Without a pattern, it only checks that the table still fits the source and the tests.
"""

from __future__ import annotations

import fnmatch
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

TABLE = Path(__file__).with_name("table.txt")
SUITE_PREFIX = "containment_"
BUILD_INPUTS = ("src", "schemas", "profiles", "tests")


@dataclass
class Edit:
    path: str
    old: str
    new: str = ""


@dataclass
class Mutation:
    title: str
    tests: list[str] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)
    needs_root: bool = False
    runtime: str = ""


def read_table() -> list[Mutation]:
    mutations: list[Mutation] = []
    path = ""
    for number, line in enumerate(TABLE.read_text().splitlines(), 1):
        word, _, rest = line.partition(" ")
        if word == "==":
            mutations.append(Mutation(rest))
        elif word == "fails":
            is_whole = "_" in rest.partition("/")[0]
            mutations[-1].tests.append(rest if is_whole else SUITE_PREFIX + rest)
        elif line == "as root":
            mutations[-1].needs_root = True
        elif word == "with":
            mutations[-1].runtime = rest
        elif word == "in":
            path = rest
        elif word == "-":
            mutations[-1].edits.append(Edit(path, rest))
        elif word == "+":
            mutations[-1].edits[-1].new = rest
        elif word not in ("", "#"):
            sys.exit(f"{TABLE}:{number}: cannot read this line")
    return mutations


def list_tests(binary: str) -> set[str]:
    tests, suite = set(), ""
    for line in subprocess.check_output([binary, "--list"], text=True).splitlines():
        if line[:1].isalpha():
            suite = line.partition(":")[0]
        else:
            tests.add(f"{suite}/{line.split()[-1]}")
    return tests


def check_table(mutations: list[Mutation], tests: set[str]) -> list[str]:
    covered = {test for mutation in mutations for test in mutation.tests}
    needed = {test for test in tests if test.startswith(SUITE_PREFIX)}
    problems = [f"no mutation makes {test} fail" for test in sorted(needed - covered)]
    problems += [f"there is no test {test}" for test in sorted(covered - tests)]
    for mutation in mutations:
        for edit in mutation.edits:
            count = Path(edit.path).read_text().count(edit.old)
            if count != 1:
                problems.append(f"{mutation.title}: {edit.path} has {count} of: {edit.old}")
    return problems


class Copy:
    """A copy of the source, to change and build."""

    def __init__(self, root: Path, test_binary: str) -> None:
        self.root, self.test_binary = root, test_binary
        self.binary = root / "build/codecell"
        shutil.copy("Makefile", root)
        for name in BUILD_INPUTS:
            shutil.copytree(name, root / name, ignore=shutil.ignore_patterns("node_modules"))
        for name in ("home", "workspace"):
            (root / name).mkdir()

    def build(self) -> None:
        # Nothing of the calling make's may send this build to the real build directory.
        command = ["make", "-C", str(self.root), "BUILD=build", "CFLAGS=-O0 -w", "WERROR="]
        env = {**os.environ, "MAKEFLAGS": ""}
        subprocess.run(command, env=env, check=True, stdout=subprocess.DEVNULL)

    def apply(self, mutation: Mutation) -> None:
        for edit in mutation.edits:
            file = self.root / edit.path
            file.write_text(file.read_text().replace(edit.old, edit.new))

    def undo(self, mutation: Mutation) -> None:
        for edit in mutation.edits:
            shutil.copyfile(edit.path, self.root / edit.path)

    def runs_code(self) -> bool:
        # One that keeps its sandbox never exits.
        done = subprocess.run(
            ["timeout", "-s", "KILL", "20", self.binary, "run", "-c", "print(6 * 7)"],
            cwd=self.root / "workspace",
            env={"PATH": "/usr/bin:/bin", "HOME": str(self.root / "home")},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
        return done.stdout == b"42\n"

    def outcome(self, test: str, runtime: str) -> str:
        """One of "fails", "passes" and "crashes". A test that is skipped passes."""
        harness = ["tests/runtimes/with", runtime] if runtime else []
        done = subprocess.run(
            [*harness, self.test_binary, "--filter", test],
            env={**os.environ, "CODECELL": str(self.binary)},
            capture_output=True,
            check=False,
        )
        if done.returncode == 0:
            return "passes"
        return "fails" if b"Assertion Failed" in done.stderr else "crashes"


def try_mutation(copy: Copy, mutation: Mutation) -> list[str]:
    copy.apply(mutation)
    try:
        copy.build()
    except subprocess.CalledProcessError:
        return ["it does not build"]
    finally:
        copy.undo(mutation)
    # Otherwise every test would fail, whatever it looks at.
    if not copy.runs_code():
        return ["no code runs at all"]
    outcomes = {test: copy.outcome(test, mutation.runtime) for test in mutation.tests}
    return [f"{test} {outcome}" for test, outcome in outcomes.items() if outcome != "fails"]


def main(test_binary: str, pattern: str = "") -> None:
    mutations = read_table()
    if problems := check_table(mutations, list_tests(test_binary)):
        sys.exit("\n".join(problems))
    if not pattern:
        return
    for mutation in mutations:
        mutation.tests = fnmatch.filter(mutation.tests, pattern)
    is_root = os.geteuid() == 0
    chosen = [m for m in mutations if m.tests and (is_root or not (m.needs_root or m.runtime))]
    if not chosen:
        sys.exit(f"no test that this user can run matches {pattern}")

    missed = 0
    with tempfile.TemporaryDirectory(prefix="codecell-mutations-") as root:
        Path(root).chmod(0o755)  # Some runtimes run the test as another user.
        copy = Copy(Path(root), test_binary)
        copy.build()
        for test, runtime in sorted({(test, m.runtime) for m in chosen for test in m.tests}):
            if copy.outcome(test, runtime) != "passes":
                sys.exit(f"{test} fails with nothing switched off")
        for mutation in chosen:
            problems = try_mutation(copy, mutation)
            missed += bool(problems)
            print(
                "MISSED" if problems else "caught", mutation.title, *problems, sep="  ", flush=True
            )
    print(f"{len(chosen) - missed} of {len(chosen)} mutations caught")
    sys.exit(bool(missed))


if __name__ == "__main__":
    main(*sys.argv[1:])
