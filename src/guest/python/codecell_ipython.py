"""IPython's `display`, which outside a notebook only prints. Where IPython is not installed, this
module also stands in for `IPython.display`, in the code alone: libraries must not find one."""

import ast
import importlib.util
import os
import sys
from typing import Any

import codecell_driver as driver

MODULES = ("IPython.display", "IPython.core.display")


class DisplayHandle:
    def display(self, item: object, **options: Any) -> None:
        driver.display(item, **options)

    update = display


def display(*objects: object, display_id: object = None, **options: Any) -> Any:
    driver.display(*objects, **options)
    return DisplayHandle() if display_id else None


def clear_output(wait: bool = False) -> None:
    """What has been shown stays."""


def adapt(module: Any) -> None:
    module.display, module.clear_output = display, clear_output
    module.publish_display_data = lambda data, *_, **__: display(data, raw=True)


def redirect_imports(tree: ast.AST) -> None:
    if "IPython" not in sys.modules and not importlib.util.find_spec("IPython"):
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and node.module in MODULES and not node.level:
                node.module = __name__


class DisplayObject:
    """Takes the data, or the name of a file that has it."""

    kind = ""

    def __init__(self, data: Any = None, url: Any = None, filename: Any = None, **_: Any) -> None:
        if isinstance(data, (str, os.PathLike)) and os.path.isfile(data):
            filename = data
        self.data = data
        if data is None and url:
            self.kind, self.data = "text/plain", url
        if filename:
            with open(filename, "rb") as file:
                self.data = file.read()

    def _repr_mimebundle_(self, **_: object) -> dict[str, object]:
        is_text = self.kind.startswith("text/") and isinstance(self.data, bytes)
        return {self.kind: self.data.decode() if is_text else self.data}


KINDS = {
    "Image": "image/png",
    "SVG": "image/svg+xml",
    "Audio": "audio/wav",
    "HTML": "text/html",
    "Markdown": "text/markdown",
    "Latex": "text/latex",
    "Math": "text/latex",
    "JSON": "application/json",
}
globals().update({n: type(n, (DisplayObject,), {"kind": kind}) for n, kind in KINDS.items()})
__all__ = ["display", "clear_output", *KINDS]  # noqa: PLE0604


def __getattr__(name: str) -> object:
    if name.startswith("_"):
        raise AttributeError(name)
    raise ModuleNotFoundError("No module named 'IPython'", name="IPython")
