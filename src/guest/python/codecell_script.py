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
TAKES_DIRECTORY = (b"dirname", b".parent", b".with_name", b"..'", b'.."', b"../")


def write(path: str, data: bytes) -> str:
    with open(path, "wb") as file:
        file.write(data)
    return path


def name_file(source: bytes) -> None:
    """No one path can be both a real file and in the workspace, so this gives the one that the code
    needs. It is a built-in since libraries treat a `__main__` that has one as not interactive."""
    is_for_directory = any(word in source for word in TAKES_DIRECTORY)
    path = os.path.abspath("<code>") if is_for_directory else write(COPY, source)
    vars(builtins)["__file__"] = path


def become(path: str, namespace: "dict[str, Any]") -> None:
    """As `python PATH` would, but the workspace can still be imported from."""
    namespace["__file__"] = sys.argv[0] = path
    sys.path.insert(0, os.path.dirname(path))


def main_for_workers() -> str:
    """Code that has no `__main__` guard would start workers without end, so only its imports and
    definitions are repeated."""
    with driver.helper("stdlib").unshadowed():
        import ast
        import marshal

    magics = driver.helper("magics")
    name, source = next(iter(driver.sources.items()))
    tree = ast.parse(magics.translate(source))
    if b"__main__" not in source:
        kinds = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
        tree.body = [
            node
            for node in tree.body
            if isinstance(node, kinds)
            or (isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant))
        ]
    file = getattr(sys.modules["__main__"], "__file__", vars(builtins).get("__file__", COPY))
    code = marshal.dumps(compile(tree, name, "exec", dont_inherit=True))
    return (
        f"__file__, display, {magics.CALL} = {file!r}, print, lambda *_: None\n"
        f"exec(__import__('marshal').loads({code!r}))\n"
    )


def adapt_spawn(spawn: "Any") -> None:
    real_data = spawn.get_preparation_data

    def get_preparation_data(name: str) -> "Any":
        data = real_data(name)
        if not os.path.exists(FOR_WORKERS):
            write(FOR_WORKERS, main_for_workers().encode())
        return {**data, "init_main_from_path": FOR_WORKERS}

    spawn.get_preparation_data = get_preparation_data
