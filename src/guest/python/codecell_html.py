"""Reads HTML for a model: its text with tables as Markdown, and the media embedded in it."""

import re
from html.parser import HTMLParser
from typing import Optional

NEEDS_BROWSER = {"script", "iframe", "canvas", "video", "object", "embed"}
UNREAD = {"script", "style", "title", "iframe", "audio", "video", "noscript", "svg"}
BLOCKS = {"p", "div", "br", "hr", "pre", "table", "tr", "li", "dt", "dd", "blockquote", "section"}
LEADS = {"li": "- ", **{f"h{level}": "#" * level + " " for level in range(1, 7)}}
DATA_URI = re.compile(r"data:([\w/+.-]+)[^,]*;base64,(.*)", re.DOTALL)
SVG = re.compile(r"<svg\b.*?</svg>", re.DOTALL | re.IGNORECASE)
SCRIPT = re.compile(r"<script\b.*?</script>", re.DOTALL | re.IGNORECASE)
MARKS = {"sup": ("^", ""), "sub": ("_", ""), "del": ("~~", "~~"), "s": ("~~", "~~")}
MAX_SPAN = 1000


def span(text: str) -> int:
    return min(int(text), MAX_SPAN) if text.isdecimal() and len(text) < 9 else 1


class Page(HTMLParser):
    def __init__(self, html: str) -> None:
        super().__init__()
        self.drawings: list[str] = SVG.findall(SCRIPT.sub("", html))
        self.media: list[tuple[str, str]] = []  # each one's type, and its data in base64
        self.needs_browser = False
        self.lines = [""]
        self.unread = self.verbatim = 0  # how deep within such elements
        self.row: Optional[list[str]] = None
        self.rows = 0
        self.covered: dict[int, int] = {}  # by column: the first row that no earlier cell spans
        self.link = ""
        self.feed(html)
        self.close()
        self.end_row()
        self.text = "\n".join(line.rstrip() for line in self.lines if line.strip())

    def end_row(self) -> None:
        if self.row:
            self.pass_covered(self.row)
            cells = [" ".join(cell.split()).replace("|", "\\|") for cell in self.row]
            self.lines += ["| " + " | ".join(cells) + " |", ""]
            self.rows += 1
            if self.rows == 1:
                self.lines[-1:] = ["|" + " --- |" * len(cells), ""]
        self.row = None

    def pass_covered(self, row: list[str]) -> None:
        while self.covered.get(len(row), 0) > self.rows:
            row.append("")

    def begin_cell(self, values: dict[str, str]) -> None:
        self.row = self.row or []
        self.pass_covered(self.row)
        for column in range(span(values.get("colspan", ""))):
            self.covered[len(self.row) + column] = self.rows + span(values.get("rowspan", ""))
        self.row.append("")

    def handle_starttag(self, tag: str, attrs: list[tuple[str, Optional[str]]]) -> None:
        values = {name: value or "" for name, value in attrs}
        embedded = DATA_URI.match(values.get("src", ""))
        if embedded:
            self.media.append((embedded[1], embedded[2]))
        elif tag in ("img", "source") and "src" in values:
            self.lines.append(f"[{tag}: {values.get('alt') or values['src'][:200]}]")
        self.needs_browser |= tag in NEEDS_BROWSER
        self.unread += tag in UNREAD
        self.verbatim += tag == "pre"
        if tag in ("table", "tr"):
            self.end_row()
        if tag == "table":
            self.rows, self.covered = 0, {}
        if tag == "a" and not values.get("href", "#").startswith(("#", "data:")):
            self.link = f" ({values['href']})"
        if tag in ("td", "th"):
            self.begin_cell(values)
        elif tag in MARKS:
            self.handle_data(MARKS[tag][0])
        elif self.row:
            self.row[-1] += " " * (tag in BLOCKS)
        elif tag in BLOCKS or tag in LEADS:
            self.lines.append(LEADS.get(tag, ""))

    def handle_endtag(self, tag: str) -> None:
        if tag in MARKS:
            self.handle_data(MARKS[tag][1])
        elif tag == "a":
            self.handle_data(self.link)
            self.link = ""
        self.unread -= tag in UNREAD and self.unread > 0
        self.verbatim -= tag == "pre" and self.verbatim > 0
        if tag in ("table", "tr"):
            self.end_row()
        if not self.row and (tag in BLOCKS or tag in LEADS):
            self.lines.append("")

    def handle_data(self, data: str) -> None:
        if self.unread:
            return
        if self.row:
            self.row[-1] += data
        elif self.verbatim:
            self.lines[-1] += data
        else:
            self.lines[-1] = (self.lines[-1] + re.sub(r"\s+", " ", data)).lstrip()
