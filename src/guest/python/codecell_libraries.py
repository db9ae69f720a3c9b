"""Defaults of other libraries that do not suit code without a file, a terminal or a screen."""

import os
import sys

import codecell_driver as driver

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

TABLE_WIDTH = 200
TABLE_COLUMNS = 50
CELL_WIDTH = 50


def adapt_multiprocessing(context: "Any") -> None:
    """A forked worker has the code's functions even in a session. set_start_method() would not do:
    it may be called just once, and the code might want to."""
    if hasattr(context, "ForkContext"):
        context._default_context._default_context = context._default_context.get_context("fork")


def adapt_spawn(spawn: "Any") -> None:
    if hasattr(spawn, "get_preparation_data") and "codecell_session" not in sys.modules:
        driver.helper("script").adapt_spawn(spawn)


def adapt_pandas(pandas: "Any") -> None:
    if hasattr(pandas, "set_option"):
        pandas.set_option("display.width", TABLE_WIDTH)
        pandas.set_option("display.max_columns", TABLE_COLUMNS)


def adapt_polars(polars: "Any") -> None:
    for variable, setter, value in (
        ("POLARS_TABLE_WIDTH", "set_tbl_width_chars", TABLE_WIDTH),
        ("POLARS_FMT_MAX_COLS", "set_tbl_cols", TABLE_COLUMNS),
        ("POLARS_FMT_STR_LEN", "set_fmt_str_lengths", CELL_WIDTH),
    ):
        if hasattr(polars, "Config") and variable not in os.environ:
            getattr(polars.Config, setter)(value)


def show(item: object, *_arguments: object, **_options: object) -> None:
    driver.display(item)


def adapt_pil(module: "Any") -> None:
    if hasattr(module, "Image"):
        module.Image.show = show


def adapt_plotly(renderers: "Any") -> None:
    def show_figure(fig: object, *_arguments: object, **_options: object) -> None:
        is_plain = isinstance(fig, dict)
        show(__import__("plotly.graph_objects").graph_objects.Figure(fig) if is_plain else fig)

    renderers.show = show_figure


def adapt_altair(altair: "Any") -> None:
    if hasattr(altair, "TopLevelMixin"):
        altair.TopLevelMixin.show = altair.TopLevelMixin.display = show


def adapt_bokeh(output: "Any") -> None:
    output.output_notebook = lambda *_, **__: None


def adapt_graphviz(viewing: "Any") -> None:
    viewing.view.linux = viewing.view_unixoid = show


def adapt_opencv(cv2: "Any") -> None:
    """Escape is always pressed, which ends a loop that waits for a key."""
    cv2.imshow = lambda _, image: show(cv2.imencode(".png", image)[1].tobytes())
    cv2.waitKey = lambda *_: 27
    cv2.namedWindow = cv2.destroyWindow = cv2.destroyAllWindows = lambda *_: None


def adapt_webbrowser(webbrowser: "Any") -> None:
    """That is where bokeh and many others send what they are asked to show."""

    def open_url(url: str, *_arguments: object, **_options: object) -> bool:
        return bool(driver.helper("display").show_url(url))

    webbrowser.open = open_url
