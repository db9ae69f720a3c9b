"""Jupyter's display protocol. Of the forms that an object offers, picks what a model can use: a
picture or a sound, else Markdown or text."""

import binascii
import importlib
import itertools
import os
import re
import sys
from collections.abc import Callable
from typing import Any, Optional

import codecell_driver as driver
import codecell_pictures as pictures
from codecell_stdlib import unshadowed

Forms = Callable[[str], Any]  # the data for a MIME type, or None

METHODS = {
    "image/png": "_repr_png_",
    "image/jpeg": "_repr_jpeg_",
    "image/svg+xml": "_repr_svg_",
    "application/pdf": "_repr_pdf_",
    "text/markdown": "_repr_markdown_",
    "text/html": "_repr_html_",
    "text/latex": "_repr_latex_",
    "application/json": "_repr_json_",
    "application/javascript": "_repr_javascript_",
}
BITMAPS = ("image/png", "image/jpeg", "image/gif", "image/webp")
SOUNDS = ("audio/wav", "audio/x-wav", "audio/mpeg", "audio/ogg", "audio/flac")
MEDIA = (*BITMAPS, "image/svg+xml", "application/pdf", *SOUNDS)
SUFFIX = re.compile(r"\.(png|jpe?g|gif|webp|bmp|tiff?|svg|pdf|wav|mp3|ogg|flac|html?)\Z", re.I)
SOUND = re.compile(rb"RIFF....WAVE|OggS|fLaC|ID3|\xff[\xfb\xf3]", re.DOTALL)
SVG = re.compile(rb"(\xef\xbb\xbf)?\s*(<svg\b|<[?!].*?<svg\b)", re.DOTALL)
SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"%PDF-", b"RIFF", b"OggS", b"fLaC", b"ID3")
ADDRESS = re.compile(r"<.*( at 0x[0-9a-f]+| object)>\Z")
MAX_FILE_BYTES = 256 << 20


def export_plotly(figure: Any) -> bytes:
    """It starts Chromium, whose calls home would each be a question to the user."""
    proxies = {n: os.environ.pop(n) for n in list(os.environ) if n.lower().endswith("_proxy")}
    try:
        return bytes(figure.to_image(format="png"))
    finally:
        os.environ.update(proxies)


def export_altair(chart: Any) -> bytes:
    return bytes(pictures.written(lambda file: chart.save(file, format="png")))


# By package and base class: what makes a PNG, the package that that needs, and options for a page.
CHARTS: dict[tuple[str, str], tuple[Callable[[Any], bytes], str, dict[str, str]]] = {
    ("plotly", "BaseFigure"): (
        export_plotly,
        "kaleido",
        {"include_plotlyjs": "cdn"},  # or each page has megabytes
    ),
    ("altair", "TopLevelMixin"): (export_altair, "vl-convert-python", {}),
    ("graphviz", "Pipe"): (lambda graph: bytes(graph.pipe(format="png")), "", {}),
}

displays = 0


def notice(text: str) -> None:
    driver.send_text(driver.NOTICE, text)


def show_bytes(data: bytes, paths: tuple[str, ...] = (), page: int = 1) -> None:
    if not pictures.take_slot():
        return
    vector = "pdf" if data.startswith(b"%PDF-") else "svg" if SVG.match(data) else None
    if vector:
        with unshadowed():
            data = driver.helper("convert").to_png(vector, data, page)
    if not SOUND.match(data):
        data = pictures.fit(data)
    elif len(data) > pictures.MAX_BYTES:
        raise ValueError("a sound may have 3 MiB, so shorten it or lower its rate")
    pictures.send(data, paths)


def show_media(name: str, kind: str, data: Any) -> bool:
    try:
        if kind == "image/svg+xml" and isinstance(data, str) and "xmlns" not in data:
            data = data.replace("<svg", '<svg xmlns="http://www.w3.org/2000/svg"', 1)
        if isinstance(data, str):
            data = data.encode() if SVG.match(data.encode()) else binascii.a2b_base64(data)
        show_bytes(bytes(data))
    except Exception as error:
        pictures.report_failure(name, error)
        return False
    return True


def save_page(stem: str, html: str) -> str:
    """In the working directory, where the user can open it. Returns a clause."""
    if not pictures.take_slot():
        return "has not been saved"
    for number in itertools.count(1):
        try:
            with open(f"{stem}-{number}.html", "x", encoding="utf-8") as file:
                file.write(html)
            break
        except FileExistsError:
            continue
        except OSError as error:
            return f"could not be saved as a page ({error.strerror})"
    return f"is saved as {file.name}, which the user can open"


def read_html(name: str, html: str, path: str = "") -> str:
    """Shows what is embedded, and returns the text."""
    page = driver.helper("html").Page(html)
    for kind, data in [*page.media, *(("image/svg+xml", svg) for svg in page.drawings)]:
        if kind in MEDIA:
            show_media(name, kind, data)
    if page.needs_browser:
        is_kept = path.startswith(os.path.join(os.getcwd(), ""))
        fate = "is there for the user to open" if is_kept else save_page("page", html)
        notice(f"{name} needs a browser. It {fate}.")
    elif not (page.text or page.media or page.drawings):
        notice(f"{name} has no text or picture in its HTML.")
    return str(page.text)


def show_chart(item: Any) -> bool:
    keys = [(kind.__module__.partition(".")[0], kind.__name__) for kind in type(item).__mro__]
    key = next((key for key in keys if key in CHARTS), None)
    if not key:
        return False
    export, package, options = CHARTS[key]
    try:
        show_bytes(export(item))
    except Exception as error:
        if not package:
            pictures.report_failure(f"The {key[0]} figure", error)
            print(item)
        else:  # an invalid figure raises here too
            fate = save_page(key[0], item.to_html(**options))
            is_missing = f"requires the {package}" in str(error).lower()
            why = (
                f"`pip install {package}`"
                if is_missing
                else f"mend this: {pictures.reason(error)[:300]}"
            )
            notice(f"The {key[0]} figure {fate}. To see it yourself, use matplotlib or {why}.")
    return True


def ask(item: object, method: str, **options: None) -> Any:
    """Going by the class passes over a mock, which has every attribute."""
    try:
        data = getattr(item, method)(**options) if hasattr(type(item), method) else None
    except NotImplementedError:
        return None
    except Exception as error:
        pictures.report_failure(f"The {type(item).__name__} object's {method}", error)
        return None
    return data[0] if isinstance(data, tuple) else data  # with metadata


def as_json(data: object) -> str:
    with unshadowed():
        import json

    return json.dumps(data, indent=2, ensure_ascii=False, default=str)


def choose(name: str, form: Forms, get_plain: Callable[[], str]) -> Optional[str]:
    """Returns the text, or None if what has been shown says it all. Forms are made as needed,
    and HTML only if the plain text is no more than a label."""
    shown = next((k for k in MEDIA if (data := form(k)) and show_media(name, k, data)), None)
    if shown in BITMAPS:
        return None
    if not shown and (markdown := form("text/markdown")):
        return str(markdown)
    plain = form("text/plain") or get_plain()
    useful = None if ADDRESS.match(plain) else plain or None
    if shown or (useful and not re.fullmatch("<.*>", plain)):
        return useful
    if html := form("text/html"):
        return read_html(name, str(html)) or useful
    if latex := form("text/latex"):
        return str(latex)
    if (data := form("application/json")) is not None:
        return as_json(data)
    if not useful:
        notice(f"{name} has no form that can be shown here. Print what it holds instead.")
    return useful


def call_ipython(item: object, methods: set[str]) -> str:
    """For an object that has only the methods which IPython itself must serve."""
    if "_ipython_display_" in methods:
        before = displays
        ask(item, "_ipython_display_")
        return "" if displays > before else f"<{type(item).__name__}>"
    return str(importlib.import_module("IPython.lib.pretty").pretty(item))


def present(item: Any) -> Optional[str]:
    if pictures.show_object(item) or show_chart(item):
        return None
    methods = {name for name in driver.DISPLAY_METHODS if hasattr(type(item), name)}
    if methods <= {"_ipython_display_", "_repr_pretty_"}:
        if hasattr(type(item), "media") and type(item).__module__ == "codecell":  # a tool's result
            return call_ipython(item, methods) or None
        text = repr(item)
        can_ask = "_ipython_display_" in methods or (methods and "IPython" in sys.modules)
        return (call_ipython(item, methods) or None) if can_ask and ADDRESS.match(text) else text
    bundle = ask(item, "_repr_mimebundle_", include=None, exclude=None) or {}
    return choose(
        f"The {type(item).__name__} object",
        lambda kind: bundle.get(kind) or ask(item, METHODS.get(kind, "")),
        lambda: repr(item),
    )


def result_text(value: object) -> Optional[str]:
    """For the last expression."""
    figures = sys.modules.get("codecell_figures")
    return None if figures and figures.is_part_of_shown_figure(value) else present(value)


def show_file(path: str, page: Optional[int]) -> Optional[str]:
    real = os.path.realpath(path)
    try:
        if os.path.getsize(path) > MAX_FILE_BYTES or not os.path.isfile(path):
            raise ValueError("it is not a regular file of at most 256 MiB")
        with open(path, "rb") as file:
            data = file.read()
        if path.lower().endswith((".html", ".htm")):
            return read_html(path, data.decode(errors="replace"), real) or None
        show_bytes(data, (real,), page or 1)
        pictures.shown_files.add(real)
        if data.startswith(b"%PDF-") and not page:
            notice(f"That is page 1 of {path}. For another, call display(path, page=2).")
    except Exception as error:
        pictures.report_failure(path, error)
    return None


def is_media(data: bytes) -> bool:
    return data.startswith(SIGNATURES) or bool(SVG.match(data))


def names_media(text: str) -> bool:
    """A sentence or an address that only ends like such a name is text."""
    if SUFFIX.search(text):
        return os.path.exists(os.path.expanduser(text)) or not re.search(r"\s|://", text)
    if not (os.path.isfile(text) and os.access(text, os.R_OK)):
        return False
    with open(text, "rb") as file:
        return is_media(file.read(1024))


def display(item: Any, raw: bool = False, page: Optional[int] = None, **_: object) -> None:
    """The other options are IPython's, and mean nothing here."""
    global displays
    displays += 1
    path = os.fspath(item) if isinstance(item, (str, os.PathLike)) else None
    if raw:
        text = choose("The data", item.get, str)
    elif isinstance(path, str) and names_media(path):
        text = show_file(os.path.expanduser(path), page)
    elif isinstance(item, bytes) and is_media(item):
        text = None
        show_media("The data", "", item)
    else:
        text = present(item)
    if text is not None:
        print(text)


def show_url(url: str) -> bool:
    with unshadowed():
        from urllib.parse import unquote

    path = unquote(url[len("file://") :]) if url.startswith("file://") else url
    if os.path.isfile(path):
        display(path)
    else:
        notice(f"There is no browser here to open {url[:300]} in.")
    return os.path.isfile(path)
