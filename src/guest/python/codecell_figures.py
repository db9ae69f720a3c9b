"""Shows matplotlib's figures, at plt.show() and at the end of a run. Imported when the code
imports matplotlib, or it is preloaded."""

import functools
import io
import itertools
import os
import sys
from typing import Any
from weakref import WeakKeyDictionary

import codecell_pictures as pictures

MAX_PARTS_CHECKED = 1000
ITEMS_CHECKED = 10  # of each collection

saved_to: "WeakKeyDictionary[Any, list[str]]" = WeakKeyDictionary()
shown_as: "WeakKeyDictionary[Any, bytes]" = WeakKeyDictionary()


def adapt_figure(module: Any) -> None:
    real_savefig = module.Figure.savefig

    @functools.wraps(real_savefig)
    def savefig(figure: Any, fname: Any, *arguments: Any, **options: Any) -> Any:
        is_shown = figure in pictures.shown_figures and figure in shown_as and not figure.stale
        result = real_savefig(figure, fname, *arguments, **options)
        if isinstance(fname, (str, os.PathLike)):
            path = os.path.realpath(fname)
            path = path if os.path.exists(path) else path + ".png"
            saved_to.setdefault(figure, []).append(path)
            if is_shown:  # the server drops a repeat, but learns that the file needs no showing
                pictures.send(shown_as[figure], [path])
        if is_shown:
            figure.stale = False
        return result

    def show_figure(figure: Any, *_arguments: Any, **_options: Any) -> None:
        if figure not in open_figures():  # those are shown anyway, once the code has done
            show(figure)

    module.Figure.savefig, module.Figure.show = savefig, show_figure


def adapt_pyplot(pyplot: Any) -> None:
    """Replaces show() rather than the backend, which code often sets for itself."""

    @functools.wraps(pyplot.show)
    def show(*_arguments: Any, **_options: Any) -> None:
        show_open()

    real_savefig = pyplot.savefig

    @functools.wraps(real_savefig)
    def savefig(*arguments: Any, **options: Any) -> Any:
        """After show(), saves the figure that it closed rather than a blank one."""
        if pictures.shown_figures and not open_figures():
            return pictures.shown_figures[-1].savefig(*arguments, **options)
        return real_savefig(*arguments, **options)

    pyplot.show, pyplot.savefig = show, savefig


def open_figures() -> list[Any]:
    helpers = sys.modules.get("matplotlib._pylab_helpers")
    managers = helpers.Gcf.get_all_fig_managers() if helpers else []
    return [manager.canvas.figure for manager in sorted(managers, key=lambda m: int(m.num))]


def is_blank(figure: Any) -> bool:
    def is_used(axes: Any) -> bool:
        return bool(
            axes.has_data() or axes.texts or axes.tables or axes.artists or axes.get_title()
        )

    axes = figure.get_axes()
    others = [
        part for part in figure.get_children() if part is not figure.patch and part not in axes
    ]
    return not others and not any(map(is_used, axes))


def render(figure: Any) -> bytes:
    file = io.BytesIO()
    dpi = min(figure.dpi, pictures.MAX_SIDE / max(figure.get_size_inches()))
    figure.savefig(file, format="png", dpi=dpi, bbox_inches="tight", transparent=False)
    return pictures.fit(file.getvalue())


def show(figure: Any, draw: bool = True) -> None:
    """Closes it too, so that it is not shown again."""
    try:
        paths = saved_to.pop(figure, [])
        shown_as.pop(figure, None)
        if draw and not is_blank(figure) and pictures.shown_files.isdisjoint(paths):
            pictures.shown_figures[:] = [*pictures.shown_figures[-pictures.MAX_IMAGES :], figure]
            if pictures.take_slot():
                shown_as[figure] = render(figure)
                figure.stale = False  # until the code changes it
                pictures.send(shown_as[figure], paths)
    except Exception as error:
        pictures.report_failure("A figure", error)
    finally:
        if figure in open_figures():
            sys.modules["matplotlib.pyplot"].close(figure)


def show_open(draw: bool = True) -> None:
    for figure in open_figures():
        show(figure, draw)


def figure_of(item: object) -> Any:
    """The figure that this is, or belongs to, as an artist or a seaborn grid does; or None."""
    kinds = {kind.__module__.partition(".")[0] for kind in type(item).__mro__}
    if kinds.isdisjoint(("matplotlib", "seaborn")):
        return None
    owner = getattr(item, "figure", None)
    return getattr(owner, "figure", None)  # the first may be a subfigure


def show_object(item: object) -> bool:
    figure = figure_of(item)
    if figure is None or is_blank(figure):
        return False
    show(figure)
    return True


def is_part_of_shown_figure(value: object) -> bool:
    """True for what plotting calls return, alone or in a collection, if this run shows the plot."""
    figures = open_figures() + pictures.shown_figures
    pending: list[Any] = [value] if figures else []
    for _ in range(MAX_PARTS_CHECKED):
        if not pending:
            break
        item = pending.pop()
        if figure_of(item) is not None:
            return figure_of(item) in figures
        if type(item).__module__.startswith("matplotlib.") and repr(item).startswith("<"):
            return True  # a colour bar, say, which names no figure
        if type(item) in (list, tuple):
            pending += item[-ITEMS_CHECKED:]
        elif type(item) is dict:
            pending += itertools.islice(item.values(), ITEMS_CHECKED)
        elif type(item).__name__ == "ndarray" and item.dtype == object:
            pending += list(item.flat[:ITEMS_CHECKED])
    return False
