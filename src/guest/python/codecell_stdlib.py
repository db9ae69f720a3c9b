"""Lets us use the standard library though the workspace has, say, a traceback.py of its own."""

import os
import sys

import codecell_driver as driver

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

DIRECTORY = os.path.dirname(os.__file__)
NAMES = {name.removesuffix(".py") for name in os.listdir(DIRECTORY)}

# Standard modules whose names belong to the code's own, except within `unshadowed`.
displaced: "dict[str, ModuleType]" = {}


def take_modules(packages: set[str]) -> "dict[str, ModuleType]":
    if not packages:
        return {}
    names = [name for name in list(sys.modules) if name.partition(".")[0] in packages]
    return {name: sys.modules.pop(name) for name in names}


def is_shadowed(name: str) -> bool:
    path = getattr(sys.modules.get(name), "__file__", None)
    return isinstance(path, str) and not path.startswith(DIRECTORY + "/")


def is_in_workspace(name: str) -> bool:
    return os.access(name + ".py", os.F_OK) or os.access(name + "/__init__.py", os.F_OK)


class unshadowed:
    """Within this, imports pass the code's modules by. Afterwards, the code finds them again."""

    def __enter__(self) -> None:
        self.path, sys.path = sys.path, [*driver.LIBRARY_PATH, *sys.path]
        self.shadowing = take_modules(set(filter(is_shadowed, NAMES & sys.modules.keys())))
        self.loaded = NAMES & sys.modules.keys()
        for name, module in displaced.items():
            sys.modules.setdefault(name, module)

    def __exit__(self, *_: object) -> None:
        new = (NAMES & sys.modules.keys()) - self.loaded
        displaced.update(
            take_modules({n for n in new if n in self.shadowing or is_in_workspace(n)})
        )
        sys.modules.update(self.shadowing)
        sys.path = self.path
