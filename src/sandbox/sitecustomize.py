"""Every Python in a sandbox finds this through PYTHONPATH, and compiles it, so it is short."""

import os
import sys
import time
from _frozen_importlib_external import PathFinder  # type: ignore[import]

UNCACHED = os.environ.get("PYTHONDONTWRITEBYTECODE", "").split(",")


class DontWriteBytecode(int):
    """Bytecode is checked against its source's time in whole seconds, and a model edits faster
    than that. So only a source that has been at rest is cached. Python's loader and pytest's each
    test this flag with the source in a variable. To any other caller it is true."""

    def __bool__(self) -> bool:
        try:
            names = sys._getframe(1).f_locals
            source = os.fspath(names.get("source_path") or names["fn"])
            if "packages" in UNCACHED and "/lib/py" in source:
                return True
            return time.time() - os.stat(source).st_mtime < 2
        except Exception:
            return True


def run_shadowed() -> None:
    """The sitecustomize that Python would have found without this one."""
    spec = PathFinder.find_spec(__name__)
    if spec and spec.loader:
        module = type(sys)(__name__)
        module.__file__ = spec.origin
        spec.loader.exec_module(module)


OPTIONS = [word for word in getattr(sys, "orig_argv", ()) if word[:1] == "-"]
if "recent" in UNCACHED and "B" not in "".join(OPTIONS):
    sys.dont_write_bytecode = DontWriteBytecode(1)  # type: ignore[assignment]
if "CODECELL_VENV" in os.environ:
    __import__("codecell_venv")
sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
run_shadowed()
