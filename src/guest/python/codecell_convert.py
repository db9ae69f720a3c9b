"""Makes a PNG of an SVG or of a PDF's page, with whichever converter is installed."""

import contextlib
import importlib.util
import io
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from importlib import import_module

DPI = 110


def with_pdfium(data: bytes, page: int) -> bytes:
    file = io.BytesIO()
    with contextlib.closing(import_module("pypdfium2").PdfDocument(data)) as document:
        document[page - 1].render(scale=DPI / 72).to_pil().save(file, "PNG")
    return file.getvalue()


def with_cairo(data: bytes, _: int) -> bytes:
    return bytes(import_module("cairosvg").svg2png(data, background_color="white"))


def with_mupdf(kind: str) -> Callable[[bytes, int], bytes]:
    def convert(data: bytes, page: int) -> bytes:
        sheet = import_module("pymupdf").open(stream=data, filetype=kind)[page - 1]
        return bytes(sheet.get_pixmap(dpi=DPI).tobytes("png"))

    return convert


# Each program reads IN and writes OUT.png. The background is white, as black text assumes.
PROGRAMS = {
    "svg": [
        "rsvg-convert --background-color=white --output=OUT.png IN",
        "inkscape --export-background=white --export-filename=OUT.png IN",
    ],
    "pdf": [
        f"pdftoppm -png -r {DPI} -f PAGE -l PAGE -singlefile IN OUT",
        f"mutool draw -q -r {DPI} -o OUT.png IN PAGE",
        f"gs -q -dSAFER -sDEVICE=png16m -dTextAlphaBits=4 -r{DPI} -sPageList=PAGE -o OUT.png IN",
    ],
}
MODULES: dict[str, dict[str, Callable[[bytes, int], bytes]]] = {
    "svg": {
        "cairosvg": with_cairo,
        "pymupdf": with_mupdf("svg"),
    },
    "pdf": {"pypdfium2": with_pdfium, "pymupdf": with_mupdf("pdf")},
}


def run(command: str, kind: str, data: bytes, page: int) -> bytes:
    with tempfile.TemporaryDirectory() as directory:
        with open(f"{directory}/IN.{kind}", "wb") as file:
            file.write(data)
        words = command.replace("PAGE", str(page)).replace(" IN", f" IN.{kind}").split()
        done = subprocess.run(
            words, cwd=directory, stdin=subprocess.DEVNULL, capture_output=True, check=False
        )
        if done.returncode:
            raise ValueError(f"{words[0]} said: {done.stderr.decode(errors='replace')}")
        with open(f"{directory}/OUT.png", "rb") as result:
            return result.read()


def to_png(kind: str, data: bytes, page: int) -> bytes:
    for command in PROGRAMS[kind]:
        if shutil.which(command.split()[0]):
            return run(command, kind, data, page)
    for name, convert in MODULES[kind].items():
        if importlib.util.find_spec(name):
            return convert(data, page)
    program, module = PROGRAMS[kind][0].split()[0], next(iter(MODULES[kind]))
    raise ValueError(
        f"{kind.upper()} needs a converter, such as {program} or `pip install {module}`"
    )
