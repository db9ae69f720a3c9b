"""Ends a script without taking apart the modules that were there before it.

That is most of a short run's time. It is left out only where it could have no effect: the code's
own variables are finalized as usual, and anything else that might need it prevents this.
"""

import _thread
import atexit
import gc
import os
import sys

STANDARD = getattr(sys, "stdlib_module_names", frozenset())
MAX_OWN_FDS = 6  # the standard three, the guest's two, and that of the listing

known: "dict[str, object]" = {}


class Witness:
    is_gone = False

    def __del__(self) -> None:
        Witness.is_gone = True


def note_start() -> None:
    known.update(sys.modules, __main__=None)


def is_undisturbed() -> bool:
    new = {name.partition(".")[0] for name in sys.modules.keys() - known.keys()}
    return (
        not _thread._count()
        and all(name in known or name in STANDARD for name in new)
        and (sys.stdout, sys.stderr) == (sys.__stdout__, sys.__stderr__)
    )


def try_to_exit(status: int) -> None:
    """If it returns, the usual exit can take over from where it stopped."""
    try:
        if not is_undisturbed():
            return
        atexit._run_exitfuncs()
        if not is_undisturbed():
            return
        sys.modules["__main__"].__codecell_witness = Witness()  # type: ignore[attr-defined]
        del sys.modules["__main__"]
        gc.collect()
        sys.stdout.flush()
        sys.stderr.flush()
        if Witness.is_gone and len(os.listdir("/proc/self/fd")) <= MAX_OWN_FDS:
            os._exit(status)
    except Exception:
        pass
