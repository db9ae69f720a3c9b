"""IPython's `!command` and `%magic` lines, for code that does not compile without them."""

import builtins
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import codecell_driver as driver
from codecell_stdlib import unshadowed

Variables = dict[str, Any]

CALL = "__magic__"
MAGIC = re.compile(
    r"(?P<lead>[ \t]*(?P<target>\w[\w., \t]*=[ \t]*)?)"
    r"(?:(?P<shell>!!?)(?!=)|%(?P<name>\w+)|(?=pip3? +(?:un)?install\b))"
    r"(?P<text>(?:\\\r?\n|[^\r\n])*)"
)
CELL = re.compile(r"(?P<lead>(?:[ \t\r]*(?:#.*)?\n)*)%%(?P<name>\w+)(?P<text>.*)\n?")
# All that can carry a statement past the end of its line.
TOKEN = re.compile(
    r"""#.*|("{3}|'{3})(?:\\.|\\\n|[^\\])*?\1|(["'])(?:\\\r?\n|\\.|[^\\\n])*?\2|\\\r?\n|[][(){}\n]"""
)
PLACEHOLDER = re.compile(r"\{\{|\}\}|(?<!\$)\{([^{}]+)\}|(?<!\\)\$(\w+)")
ASSIGNMENT = re.compile(r"[\w.]+(, *[\w.]+)* *[-+*/]?=(?!=)")
UNITS = ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"))


def end_of_statement(code: str, start: int) -> int:
    depth = 0
    for token in TOKEN.finditer(code, start):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if token[0] == "\n" and depth <= 0:
            return token.end()
    return len(code)


def translate_line(match: "re.Match[str]") -> str:
    """Leaves one that is unknown to be the syntax error that it is."""
    captures = match["shell"] == "!!" or (match["shell"] and match["target"])
    name = "sx" if captures else "!" if match["shell"] else match["name"] or "pip"
    text = match["text"] if match["shell"] or match["name"] else match["text"].split(None, 1)[1]
    if name not in LINE_MAGICS:
        return match[0]
    breaks = "\n" * text.count("\n")
    text = re.sub(r"\\\r?\n", " ", text).strip()
    if name == "time" and not match["target"] and ASSIGNMENT.match(text):  # perhaps to a local
        return f"{match['lead']}with {CALL}('stopwatch', ''{breaks}): {text}"
    return f"{match['lead']}{CALL}({name!r}, {text!r}{breaks})"


def translate(source: bytes) -> bytes:
    """As Python, with every statement on the line where it was."""
    vars(builtins)[CALL] = run
    code = source.decode(errors="replace")
    cell = CELL.match(code)
    if cell and cell["name"] in CELL_MAGICS:
        arguments = cell["name"], cell["text"].strip(), code[cell.end() :]
        return f"{cell['lead']}{CALL}{arguments!r}".encode()

    pieces, at = [], 0
    while at < len(code):
        match = MAGIC.match(code, at)
        end = match.end() if match and match.end() > at else end_of_statement(code, at)
        pieces.append(translate_line(match) if match else code[at:end])
        at = end
    return "".join(pieces).encode()


class Place:
    """Where the code used a magic."""

    def __init__(self, frame: Any) -> None:
        self.file, self.line = frame.f_code.co_filename, frame.f_lineno
        self.variables: Variables = frame.f_globals
        if frame.f_locals is not frame.f_globals:
            self.variables = {**frame.f_globals, **frame.f_locals}

    def evaluate(self, code: str, lines_down: int = 0) -> object:
        placed = "\n" * (self.line - 1 + lines_down) + code
        return driver.execute(placed.encode(), self.file, self.variables)

    def expand(self, text: str) -> str:
        """Fills in {expression} and $name, if they use the code's variables and not awk's."""

        def fill(match: "re.Match[str]") -> str:
            if match[2] and text.count("'", 0, match.start()) % 2:
                return match[0]
            try:
                code = compile((match[1] or match[2]).strip(), self.file, "eval")
                if not self.variables.keys().isdisjoint(code.co_names):
                    value = eval(code, self.variables)
                    return match[0] if isinstance(value, tuple) else str(value)
            except Exception:
                pass
            return match[0]

        if PLACEHOLDER.sub(fill, text) == text:
            return text
        return PLACEHOLDER.sub(lambda m: fill(m) if m.lastindex else m[0][0], text)


def start(command: list[str], **options: Any) -> Any:
    with unshadowed():
        import subprocess

    driver.flush()
    done = subprocess.run(command, check=False, errors="replace", **options)
    driver.helper("imports").find_new_packages()
    return done


def shell(place: Place, text: str, **options: Any) -> Any:
    """As in a notebook, a failure does not stop the code."""
    done = start(["bash", "-c", place.expand(text)], **options)
    if done.returncode:
        driver.send_text(
            driver.NOTICE,
            f"The command on line {place.line} exited with {done.returncode}. The code went on.",
        )
    return done.stdout.splitlines() if options else None


def command(program: str) -> Callable[[Place, str], Any]:
    return lambda place, text: shell(place, f"{program} {text}")


def pip(place: Place, text: str) -> None:
    python = sys.executable.replace("'", "'\\''")
    shell(place, f"'{python}' -m pip {text}")


def unquoted(text: str) -> str:
    return text[1:-1] if text[:1] == text[-1:] and text[:1] in ("'", '"') else text


def change_directory(place: Place, text: str) -> None:
    path = unquoted(os.path.expandvars(place.expand(text.removeprefix("-q ")))).replace("\\ ", " ")
    before = os.getcwd()
    os.chdir(os.environ.get("OLDPWD", ".") if path == "-" else os.path.expanduser(path or "~"))
    os.environ["OLDPWD"] = before
    print(os.getcwd())


def environment(place: Place, text: str) -> object:
    name, *value = re.split(r"\s*=\s*|\s+", place.expand(text), maxsplit=1)
    if not value:
        return os.environ[name] if name else dict(os.environ)
    os.environ[name] = unquoted(os.path.expandvars(value[0]))
    return None


def duration(seconds: float) -> str:
    size, unit = next((pair for pair in UNITS if seconds >= pair[0]), UNITS[-1])
    return f"{float(f'{seconds / size:.3g}'):g} {unit}"


@contextmanager
def stopwatch() -> Iterator[None]:
    cpu, wall = time.process_time(), time.perf_counter()
    yield
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    print(f"CPU time: {duration(cpu)}\nWall time: {duration(wall)}")


def time_once(place: Place, text: str, body: str = "") -> object:
    with stopwatch():
        return place.evaluate(body or text, bool(body))


def time_often(place: Place, text: str, body: str = "") -> None:
    with unshadowed():
        import statistics
        import timeit

    options = {"n": 0, "r": 7}
    while option := re.match(r"-([nr]) *(\d+) *", text):
        options[option[1]], text = int(option[2]), text[option.end() :]
    timer = timeit.Timer(body or text, text if body else "", globals=place.variables)
    loops = options["n"] or timer.autorange()[0]
    times = [total / loops for total in timer.repeat(options["r"], loops)]
    print(
        f"{duration(statistics.mean(times))} ± {duration(statistics.pstdev(times))} per loop "
        f"(mean ± std. dev. of {len(times)} runs, {loops:,} loops each)"
    )


def bash(place: Place, text: str, body: str) -> None:
    """A failure is the call's, as it is in a notebook."""
    if text:
        raise ValueError(f"%%bash takes no arguments here, so leave out {text!r}")
    script = driver.helper("script").write("/run/cell", ("\n" * place.line + body).encode())
    status = start(["bash", script]).returncode
    if status:
        sys.exit(status if status > 0 else 128 - status)


def write_file(place: Place, text: str, body: str) -> None:
    path = os.path.expanduser(unquoted(place.expand(text.removeprefix("-a "))))
    with open(path, "a" if text.startswith("-a ") else "w", encoding="utf-8") as file:
        file.write(body if body.endswith("\n") else body + "\n")


def without_effect(_: Place, text: str) -> None:
    driver.send_text(driver.NOTICE, "%load_ext, %autoreload and %config have no effect here.")


LINE_MAGICS: dict[str, Callable[[Place, str], object]] = {
    "!": shell,
    "sx": lambda place, text: shell(place, text, stdout=-1),  # subprocess.PIPE
    "pip": pip,
    "cd": change_directory,
    "pwd": lambda *_: os.getcwd(),
    "env": environment,
    "time": time_once,
    "stopwatch": lambda *_: stopwatch(),
    "timeit": time_often,
    "matplotlib": lambda *_: None,
    **{name: command(name) for name in ("ls", "cat", "mkdir", "rm", "cp", "mv", "conda", "uv")},
    **dict.fromkeys(("load_ext", "autoreload", "config"), without_effect),
}
CELL_MAGICS: dict[str, Callable[[Place, str, str], object]] = {
    "bash": bash,
    "sh": bash,
    "time": time_once,
    "timeit": time_often,
    "writefile": write_file,
}


def run(name: str, text: str, *body: str) -> object:
    place = Place(sys._getframe(1))
    return CELL_MAGICS[name](place, text, *body) if body else LINE_MAGICS[name](place, text)
