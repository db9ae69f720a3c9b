"""Brings bitmaps within the limits on a result, and sends them."""

import importlib.util
import io
import os
import sys
from collections.abc import Callable, Iterable
from typing import Any

import codecell_driver as driver
from codecell_stdlib import unshadowed

# As in output/image.h and protocol/frame.h.
MAX_SIDE = 2000
MAX_BYTES = 3 << 20
MAX_IMAGES = 8

CLIENT_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")

# In this run:
offered = 0
shown_files: set[str] = set()
shown_figures: list[Any] = []


def forget_run() -> None:
    global offered
    offered = 0
    shown_files.clear()
    shown_figures.clear()


def take_slot() -> bool:
    """Counts one more picture, and says whether it is still within the cap."""
    global offered
    offered += 1
    if offered == MAX_IMAGES + 1:
        driver.send_text(
            driver.NOTICE,
            f"Only the first {MAX_IMAGES} pictures of a call are shown. Combine the rest as "
            "subplots, or show them in another call.",
        )
    return offered <= MAX_IMAGES


def send(data: bytes, paths: Iterable[str] = ()) -> None:
    try:
        driver.send(driver.IMAGE, data)
    finally:  # half an image must not run into the next
        driver.send(driver.IMAGE_END, b"\0".join(map(os.fsencode, paths))[: driver.MAX_PAYLOAD])


def reason(error: Exception) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:500].rstrip(".")


def report_failure(what: str, error: Exception) -> None:
    driver.send_text(driver.NOTICE, f"{what} could not be shown ({reason(error)}).")


def written(write: Callable[[io.BytesIO], object]) -> bytes:
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def save(image: Any, kind: str, **options: object) -> bytes:
    return written(lambda file: image.save(file, kind, **options))


def encode(image: Any) -> bytes:
    """A PIL image as a file within the limits. The image itself is left as it was."""
    if image.mode.startswith(("I", "F")):  # deeper than 8 bits, which convert() would clip
        image = image.convert("F")
        low, high = image.getextrema()
        scale = 255 / ((high - low) or 1)
        image = image.point(lambda value: value * scale + -low * scale)
    transparent = image.mode in ("RGBA", "LA", "PA", "RGBa") or "transparency" in image.info
    image = image.convert("RGBA" if transparent else "RGB")
    image.thumbnail((MAX_SIDE, MAX_SIDE))
    data = save(image, "PNG", compress_level=3)
    for quality in (85, 50, 20):
        if len(data) > MAX_BYTES:
            data = save(image.convert("RGB"), "JPEG", quality=quality)
    return data


def fit(data: bytes) -> bytes:
    """An image file within the limits. Without PIL it stays as it is, for the server to judge."""
    with unshadowed():
        if not importlib.util.find_spec("PIL"):
            if len(data) > MAX_BYTES:
                raise ValueError("it is over 3 MiB, and scaling it needs Pillow")
            return data
        try:
            image = importlib.import_module("PIL.Image").open(io.BytesIO(data))
        except OSError:
            if data.startswith(b"\x89PNG"):  # the server drops damaged metadata, which PIL refuses
                return data
            raise ValueError("it is not a PNG, a JPEG or another bitmap") from None
        is_small = max(image.size) <= MAX_SIDE and len(data) <= MAX_BYTES
        if is_small and image.format in CLIENT_FORMATS:
            return data
        return encode(importlib.import_module("PIL.ImageOps").exif_transpose(image))


def show_object(item: object) -> bool:
    """False unless it is part of a matplotlib figure, or a PIL image."""
    try:
        if "codecell_figures" in sys.modules and driver.helper("figures").show_object(item):
            return True
        if not isinstance(item, getattr(sys.modules.get("PIL.Image"), "Image", ())):
            return False
        if take_slot():
            send(encode(item))
    except Exception as error:
        report_failure(f"The {type(item).__name__} object", error)
    return True
