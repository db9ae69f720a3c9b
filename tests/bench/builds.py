"""A test suite and incremental builds. Each side has a checkout, and so caches, of its own."""

from __future__ import annotations

import importlib.util
import itertools
import shutil
from collections.abc import Iterator
from pathlib import Path

from measure import Row, Trial, require
from rig import PAUSE, Rig, confined

MODULES, FUNCTIONS = 20, 50


def compare(rig: Rig, work: str, sides: list[Path], code: str, prints: str, rounds: int) -> Row:
    """`$N` in the code and in what it prints is a new number each time."""
    cell = rig.serve(workspace=sides[0])
    numbers = itertools.count(1000)

    def numbered(is_bare: bool) -> Trial:
        def trial() -> float:
            number = str(next(numbers))
            script, expected = code.replace("$N", number), prints.replace("$N", number)
            if is_bare:
                return rig.bare("bash", "-c", script, prints=expected, cwd=sides[1])()
            return confined(cell, script, expected, language="bash", timeout=120)()

        return trial

    ours, bare = rig.in_turn(numbered(False), numbered(True), rounds=rounds, pause=5 * PAUSE)
    return Row(work, ours, 1.05, "the same, bare", bare, allowance=5)


def checkouts(rig: Rig, files: dict[str, str]) -> list[Path]:
    return [rig.new_workspace(contents=files) for _ in range(2)]


def pytest(rig: Rig) -> Iterator[Row]:
    spec = importlib.util.find_spec("traitlets")
    require(spec and spec.origin, "traitlets is not installed")
    assert spec and spec.origin
    package = Path(spec.origin).parent
    require((package / "tests").is_dir(), "this traitlets comes without its tests")
    sides = checkouts(rig, {".gitignore": "__pycache__\n"})
    for side in sides:
        shutil.copytree(package, side / "traitlets", ignore=shutil.ignore_patterns("__pycache__"))
        rig.commit(side)
    code = "python3 -m pytest -q traitlets/tests"
    yield compare(rig, "The pytest suite of traitlets", sides, code, " passed", 21)


def modules(path: str, head: str, function: str) -> dict[str, str]:
    """`M` stands for the module's number, and `F` for the function's."""
    body = head + "".join(function.replace("F", str(f)) + "\n" for f in range(FUNCTIONS))
    return {path.replace("M", str(m)): body.replace("M", str(m)) for m in range(MODULES)}


def cargo(rig: Rig) -> Iterator[Row]:
    function = 'pub fn fF(n: u64) -> String { format!("{:?}", vec![n + M; F]) }'
    uses = "".join(f"pub mod m{m};\n" for m in range(MODULES))
    files = modules("src/mM.rs", "", function) | {
        ".gitignore": "target\n",
        "Cargo.toml": 'package = { name = "app", version = "0.1.0", edition = "2021" }\n',
        "src/lib.rs": uses + "pub mod edited;\n",
        "src/main.rs": 'fn main() { println!("{}", app::m0::f1(app::edited::number())); }\n',
    }
    code = "echo 'pub fn number() -> u64 { $N }' >src/edited.rs; cargo build -q; target/debug/app"
    yield compare(rig, "An edit and `cargo build`", checkouts(rig, files), code, "[$N]", 21)


def go(rig: Rig) -> Iterator[Row]:
    function = "func GF(n int) string { return fmt.Sprint(n + M + F) }"
    imports = "".join(f'import _ "app/m{m}"\n' for m in range(MODULES))
    files = modules("mM/m.go", 'package mM\nimport "fmt"\n', function) | {
        ".gitignore": "app\n",
        "go.mod": "module app\n\ngo 1.19\n",
        "main.go": f'package main\nimport "fmt"\n{imports}func main() {{ fmt.Println(number) }}\n',
    }
    code = "echo 'package main; const number = $N' >edited.go; go build; ./app"
    yield compare(rig, "An edit and `go build`", checkouts(rig, files), code, "$N", 21)


def make(rig: Rig) -> Iterator[Row]:
    function = 'int mM_F(int n) { return printf("%d\\n", n + M + F); }'
    files = modules("mM.c", "#include <stdio.h>\n", function) | {
        ".gitignore": "app\n*.o\n",
        "Makefile": "CFLAGS = -O2 -g\napp: $(patsubst %.c,%.o,$(wildcard *.c))\n",
        "app.c": "extern int number, m0_0(int);\nint main(void) { m0_0(number); }\n",
    }
    code = "echo 'int number = $N;' | cat - m1.c | sed s/m1_/e_/ >edited.c; make -s; ./app"
    yield compare(rig, "An edit and `make`", checkouts(rig, files), code, "$N", 41)
