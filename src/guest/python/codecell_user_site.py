"""Keeps what code has installed for the user out of a Python that starts before its call.

Such packages can run as Python starts, when no call would be there to answer for them. So the
guest gives that Python a user base that does not exist, and the true one is added with the call.
"""

import os
import site
import sys

import codecell_driver as driver

del os.environ["PYTHONUSERBASE"]
site.USER_BASE = site.USER_SITE = None
DIRECTORY = site.getusersitepackages()
HOOKS = {"sitecustomize", "usercustomize"}


def would_have_mattered(imported: "set[str]", has_preloaded: bool) -> bool:
    """Whether Python would have started otherwise with it, given the names that it looked for."""
    try:
        entries = os.listdir(DIRECTORY)
    except OSError:
        return False
    names = {entry.partition(".")[0] for entry in entries}
    if has_preloaded and any(entry.endswith(".pth") for entry in entries):
        return True
    return not (names.isdisjoint(imported) and names.isdisjoint(HOOKS))


def add() -> None:
    """In its usual place, before the system's packages."""
    if site.ENABLE_USER_SITE and not os.path.isdir(DIRECTORY):
        driver.add_user_site()
        sys.path[:] = driver.LIBRARY_PATH
    elif site.ENABLE_USER_SITE:
        at = driver.first_packages()
        sys.path[:] = driver.LIBRARY_PATH[:at]
        site.addsitedir(DIRECTORY, set(driver.LIBRARY_PATH))
        driver.LIBRARY_PATH[:at] = sys.path
        sys.path[:] = driver.LIBRARY_PATH
