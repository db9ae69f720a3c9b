"""Gives code that has no file what a script has: `__file__`, and workers that can import it."""

import builtins
import os
import sys

import codecell_driver as driver

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

COPY = "/run/code.py"
FOR_WORKERS = "/run/main.py"
# Definitions may need a value, and a value may need the code's classes.
WORKERS_MAIN = """
__file__, display, {magic} = {file!r}, print, lambda *_: None
def __load(values={values!r}):
    for name, value in values.items():
        with __import__("contextlib").suppress(AttributeError):
            globals()[name] = __import__("pickle").loads(value)
__load()
exec(__import__("marshal").loads({code!r}))
__load()
"""
OPENS_FILE = (
    rb"(open|exists|isfile|getsize|getmtime|copy\w*)\(\s*__file__|executable,\s*__file__"
    rb"|__file__\)\.(read_|open|exists|is_file|stat)"
)


def write(path: str, data: bytes) -> str:
    with open(path, "wb") as file:
        file.write(data)
    return path


def name_file(source: bytes) -> None:
    """No one path can be both a real file and in the workspace, so this gives the one that the code
    needs. It is a built-in since libraries treat a `__main__` that has one as not interactive."""
    with driver.helper("stdlib").unshadowed():
        import re

    is_opened = re.search(OPENS_FILE, source) and not re.search(rb"dirname|\.parent", source)
    path = write(COPY, source) if is_opened else os.path.abspath("<code>")
    vars(builtins)["__file__"] = path


def become(path: str, namespace: "dict[str, Any]") -> None:
    """As `python PATH` would, but the workspace can still be imported from."""
    namespace["__file__"] = sys.argv[0] = path
    sys.path.insert(0, os.path.dirname(path))


def main_for_workers() -> str:
    """Code that has no `__main__` guard would start workers without end. So only its imports and
    definitions are repeated, with the present values of the variables that those use."""
    with driver.helper("stdlib").unshadowed():
        import ast
        import contextlib
        import marshal
        import pickle

    magics, variables = driver.helper("magics"), vars(sys.modules["__main__"])
    name, source = next(iter(driver.sources.items()))
    tree = ast.parse(magics.translate(source))
    values = {}
    if not any(
        isinstance(node, ast.If) and "__name__" in ast.dump(node.test) for node in tree.body
    ):
        kinds = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
        tree.body = [node for node in tree.body if isinstance(node, kinds)]
        for used in {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}:
            with contextlib.suppress(Exception):
                values[used] = pickle.dumps(variables[used])
    return WORKERS_MAIN.format(
        file=variables.get("__file__", vars(builtins).get("__file__", COPY)),
        magic=magics.CALL,
        values=values,
        code=marshal.dumps(compile(tree, name, "exec", dont_inherit=True)),
    )


def stop_helpers() -> None:
    """They would outlast Python by a moment, and be taken for the code's background jobs."""
    for name in ("forkserver", "resource_tracker"):
        helper = getattr(sys.modules.get(f"multiprocessing.{name}"), f"_{name}", None)
        getattr(helper, "_stop", lambda: None)()


def adapt_spawn(spawn: "Any") -> None:
    real_data = spawn.get_preparation_data

    def get_preparation_data(name: str) -> "Any":
        if os.getpid() == driver.PID:
            os.rename(write(FOR_WORKERS + ".new", main_for_workers().encode()), FOR_WORKERS)
        return {**real_data(name), "init_main_from_path": FOR_WORKERS}

    spawn.get_preparation_data = get_preparation_data
    spawn.util.Finalize(None, stop_helpers, exitpriority=-50)  # before their socket is removed
