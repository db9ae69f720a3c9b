"""Has matplotlib draw other scripts with any installed font, and complain of a font only once."""

import functools
import logging
import os
import re
import sys
from typing import Any

import codecell_driver as driver

UNUSUAL_STYLE = re.compile("bold|italic|oblique|light|thin|black|mono|serif", re.IGNORECASE)

seen: set[str] = set()  # characters
fallbacks: list[str] = []
logged: set[str] = set()


@functools.cache
def candidates() -> list[str]:
    """Not from matplotlib's own list, which it keeps from before a font was installed."""
    default = os.path.join(sys.modules["matplotlib"].get_data_path(), "fonts/ttf/DejaVuSans.ttf")
    found = sys.modules["matplotlib.font_manager"].findSystemFonts()
    return [default, *sorted(found, key=lambda path: (bool(UNUSUAL_STYLE.search(path)), path))]


def covered_by(path: str, characters: set[str]) -> set[str]:
    try:
        font = sys.modules["matplotlib.ft2font"].FT2Font(path)
    except Exception:  # one of coloured bitmaps, say
        return set()
    return {c for c in characters if font.scalable and font.get_char_index(ord(c))}


def cover(text: str) -> None:
    wanted = {character for character in text if not character.isascii()} - seen
    seen.update(wanted)
    for path in [*fallbacks, *candidates()] if wanted else []:
        found = covered_by(path, wanted)
        if found and path not in fallbacks:
            fallbacks.append(path)
        wanted -= found
        if not wanted:
            break


def is_new(record: logging.LogRecord) -> bool:
    known = record.getMessage() in logged
    logged.add(record.getMessage())
    return not known


def warn_of_glyph(code: int, *_: object) -> None:
    if "glyph" not in logged:
        logged.add("glyph")
        driver.send_text(
            driver.NOTICE,
            f"The plot's fonts lack {chr(code)!r} and perhaps more, so those are drawn as boxes. "
            "The user can install a font for that script, such as Noto.",
        )


def adapt_text(module: Any) -> None:
    logging.getLogger("matplotlib.font_manager").addFilter(is_new)
    __import__("matplotlib._text_helpers")._text_helpers.warn_on_missing_glyph = warn_of_glyph

    manager = sys.modules["matplotlib.font_manager"].FontManager
    real_find: Any = getattr(manager, "_find_fonts_by_props", None)  # since 3.6
    real_set_text = module.Text.set_text
    if not real_find:
        return

    def find_fonts(*arguments: Any, **options: Any) -> list[str]:
        paths = real_find(*arguments, **options)
        return [*paths, *(path for path in fallbacks if path not in paths)]

    @functools.wraps(real_set_text)
    def set_text(self: Any, s: object) -> None:
        real_set_text(self, s)
        if s is not None and not str(s).isascii():
            cover(str(s).replace("\N{MINUS SIGN}", ""))

    manager._find_fonts_by_props, module.Text.set_text = find_fonts, set_text
