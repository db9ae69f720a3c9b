"""Ends a script without taking the interpreter apart, where that could have no effect.

It is most of a short run's time. What was there before the code ran is frozen, and so is not among
the objects that are looked at here.
"""

import _thread
import atexit
import gc
import os
import sys

import codecell_driver as driver

STANDARD: "set[str]" = set(getattr(sys, "stdlib_module_names", ())) - {"_ctypes"}
MAX_OWN_FDS = 6  # the standard three, the guest's two, and that of the listing

known: "set[str]" = set()


def note_start() -> None:
    known.update(sys.modules)


def has_nothing_to_finalize() -> bool:
    """Native code may have work to do at exit that Python cannot see."""
    new = {name.partition(".")[0] for name in sys.modules.keys() - known}
    return (
        not _thread._count()
        and new - STANDARD <= known
        and b"ctypes" not in b"".join(driver.sources.values())
        and (sys.stdout, sys.stderr) == (sys.__stdout__, sys.__stderr__)
        and not any(hasattr(kind, "__del__") for kind in set(map(type, gc.get_objects())))
        and len(os.listdir("/proc/self/fd")) <= MAX_OWN_FDS
    )


def try_to_exit(status: int) -> None:
    """If it returns, the usual exit takes over."""
    try:
        if not has_nothing_to_finalize():
            return
        if atexit._ncallbacks():
            atexit._run_exitfuncs()
            if not has_nothing_to_finalize():
                return
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)
    except Exception:
        pass
