"""What the private git directory costs."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from pathlib import Path

from measure import Row, Trial, require
from rig import PAUSE, Rig, confined
from usage import await_quiet

COMMIT = "date +%N >>0/0.txt && git commit -am more"


def new_repository(rig: Rig, files: int, refs: int) -> Path:
    workspace = rig.new_workspace(files)
    script = f"""seq {refs} | sed 's,.*,create refs/heads/topic/& main,' | git update-ref --stdin &&
        git pack-refs --all"""
    rig.run("sh", "-c", script, cwd=workspace)
    return workspace


def commit_in(rig: Rig, files: int, refs: int) -> Row:
    ours, theirs = (new_repository(rig, files, refs) for _ in range(2))
    cell = rig.serve(workspace=ours)
    confined(cell, "git status", "clean", language="bash")()
    await_quiet(cell.process.pid)
    commit = confined(cell, COMMIT, "1 file changed", language="bash")
    bare = rig.bare("bash", "-c", COMMIT, prints="1 file changed", cwd=theirs)
    samples, baseline = rig.in_turn(commit, bare, rounds=20, pause=5 * PAUSE)

    counts = {rig.run("git", "-C", str(at), "rev-list", "--count", "main") for at in (ours, theirs)}
    require(len(counts) == 1, "a commit did not reach the repository")
    work = f"`git commit -a`, with {files:,} files and {refs:,} refs"
    return Row(work, samples, 2, "the same, bare", baseline, allowance=30)


def commit(rig: Rig) -> Iterator[Row]:
    yield commit_in(rig, 100, 10)


def commit_large(rig: Rig) -> Iterator[Row]:
    yield commit_in(rig, rig.size(100_000), rig.size(10_000))


def unused(rig: Rig) -> Iterator[Row]:
    def echo(workspace: Path) -> tuple[Trial, Trial]:
        cell = rig.serve(workspace=workspace)
        confined(cell, "echo hi", "hi", language="bash")()
        await_quiet(cell.process.pid)
        return (
            confined(cell, "echo hi", "hi", language="bash"),
            confined(cell, "print(6 * 7)", "42", session="bench"),
        )

    fresh, kept = echo(new_repository(rig, 1000, 100))
    plain = rig.new_workspace(1000)
    shutil.rmtree(plain / ".git")
    plain_fresh, plain_kept = echo(plain)
    for work, trials in {
        "`echo` in a fresh sandbox": (fresh, plain_fresh),
        "`print` in a session": (kept, plain_kept),
    }.items():
        ours, baseline = rig.in_turn(*trials, rounds=200, pause=PAUSE)
        yield Row(f"{work}, in a repository", ours, 1.05, "in a plain directory", baseline)
