"""Gives the project's virtual environment pip, and what code has installed under ~/.local.

sitecustomize.py imports this in every Python there. If the environment has no layer and so is
read-only, it gets the user site that it normally lacks, and pip installs to that. Other
environments are left as they are.
"""

import os
import site
import sys
from _frozen_importlib_external import PathFinder  # type: ignore[import]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

PROJECT = os.environ["CODECELL_VENV"]
BASE = sys.base_prefix
KEPT = f"/.codecell/kept/python{sys.version_info[0]}.{sys.version_info[1]}/site-packages"
HAS_LAYER = os.access(PROJECT, os.W_OK)


def add_user_site() -> None:
    site.ENABLE_USER_SITE = True
    user_site = site.getusersitepackages()
    if os.path.isdir(user_site) and user_site not in sys.path:
        own = [i for i, entry in enumerate(sys.path) if entry.startswith(PROJECT + os.sep)]
        sys.path.insert(own[0] if own else len(sys.path), user_site)
        site.addsitedir(user_site)


def spare_pips() -> "list[str]":
    """Where the base Python keeps one, for an environment made without."""
    from glob import glob

    bundled = glob(os.path.dirname(os.__file__) + "/ensurepip/_bundled/pip-*.whl")
    wheels = bundled or glob(BASE + "/share/python-wheels/pip-*.whl")
    return wheels + site.getsitepackages([BASE])


class ProjectPip:
    @staticmethod
    def find_spec(name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name == "pip._internal" and not HAS_LAYER:
            # In a virtual environment, pip will neither shadow a package nor remove a user's. It
            # tells by the two prefixes, which sysconfig must read while they are still true.
            __import__("sysconfig").get_config_vars()
            sys.base_prefix = sys.prefix
        if name == "pip":
            return PathFinder.find_spec(name) or PathFinder.find_spec(name, spare_pips())
        return None


class StrayPip:
    """If the project has no `pip` command, the one on PATH would install for another Python."""

    @staticmethod
    def find_spec(name: str, path: "Any" = None, target: "Any" = None) -> None:
        if name == "pip" and os.path.basename(sys.argv[0]) in ("pip", "pip3"):
            python = os.path.join(PROJECT, "bin", "python")
            os.execv(python, [python, "-m", "pip", *sys.argv[1:]])


if sys.prefix == PROJECT:
    if not HAS_LAYER:
        add_user_site()
    elif os.path.isdir(KEPT):
        site.addsitedir(KEPT)
    sys.meta_path.insert(0, ProjectPip)
elif sys.prefix == BASE:
    sys.meta_path.insert(0, StrayPip)
