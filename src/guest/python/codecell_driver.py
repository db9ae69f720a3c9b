"""Runs the code it is sent as `python -c` would, and reports to the guest (see driver.c).

Every sandbox compiles this file as it starts, so it holds only what every run needs. The other
codecell_* modules are imported when first used.
"""

import _ast
import _signal  # type: ignore[import]
import builtins
import gc
import io
import os
import site
import sys
from _frozen_importlib_external import PathFinder  # type: ignore[import]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, ModuleType
    from typing import Any

CODE_FILE, CHANNEL = 254, 255
RESULT, ERROR_TYPE, ERROR_MESSAGE, TRACEBACK, IMAGE, IMAGE_END, NOTICE, DONE, COPY = range(1, 10)
MAX_REQUEST = 4 << 10
MAX_PAYLOAD = 64 << 10
MAX_TEXT = 2 << 20
FUTURE_FLAGS, COROUTINE_FLAG = 0x1FE0000, 0x80

PID = os.getpid()
TOOL_SOCKET = "/run/codecell/tools"  # as in protocol/tool_call.h
RUN_DIR = os.path.dirname(__file__)
LIBRARY_PATH = [entry for entry in sys.path if entry != RUN_DIR]

sources: "dict[str, bytes]" = {}  # by file name, oldest first
line_caches: "list[dict[str, Any]]" = []
future_flags = 0


def send(kind: int, data: bytes) -> bool:
    """False in a process that the code forked, or if it closed the channel."""
    if os.getpid() != PID:
        return False
    try:
        for start in range(0, len(data) or 1, MAX_PAYLOAD):
            os.write(CHANNEL, b"%c%b" % (kind, data[start : start + MAX_PAYLOAD]))
    except OSError:
        return False
    return True


def send_text(kind: int, text: str) -> bool:
    data = text.encode(errors="backslashreplace")
    if len(data) > MAX_TEXT:
        kept = MAX_TEXT // 2 - 50
        data = b"%b\n[%d bytes left out]\n%b" % (data[:kept], len(data) - 2 * kept, data[-kept:])
    return send(kind, data)


def helper(name: str) -> "Any":
    """Imports codecell_NAME, with the standard library safe from the workspace's modules."""
    if "codecell_" + name not in sys.modules:
        with __import__("codecell_stdlib").unshadowed():
            __import__("codecell_" + name)
    return sys.modules["codecell_" + name]


def share_source(name: str, cache: "dict[str, Any]") -> None:
    lines = [line.decode(errors="replace") + "\n" for line in sources[name].splitlines()]
    cache[name] = (len(sources[name]), None, lines, name)


def adapt_linecache(linecache: "Any") -> None:
    if hasattr(linecache, "checkcache"):
        line_caches.append(linecache.cache)
        for name in sources:
            share_source(name, linecache.cache)


# For each module, the helper and its function.
ADAPTERS = {
    "linecache": "driver.adapt_linecache",
    "multiprocessing.context": "libraries.adapt_multiprocessing",
    "multiprocessing.spawn": "libraries.adapt_spawn",
    "webbrowser": "libraries.adapt_webbrowser",
    "altair": "libraries.adapt_altair",
    "bokeh.io.output": "libraries.adapt_bokeh",
    "cv2": "libraries.adapt_opencv",
    "graphviz.backend.viewing": "libraries.adapt_graphviz",
    "IPython.core.display": "ipython.adapt",
    "IPython.core.display_functions": "ipython.adapt",
    "matplotlib.figure": "figures.adapt_figure",
    "matplotlib.pyplot": "figures.adapt_pyplot",
    "matplotlib.text": "fonts.adapt_text",
    "pandas": "libraries.adapt_pandas",
    "PIL.Image": "libraries.adapt_pil",
    "plotly.io._renderers": "libraries.adapt_plotly",
    "polars": "libraries.adapt_polars",
}
DISPLAY_METHODS = [
    f"_repr_{form}_"
    for form in "mimebundle png jpeg svg pdf markdown html latex json javascript pretty".split()
] + ["_ipython_display_"]


def adapt(name: str, module: "ModuleType") -> None:
    owner, function = ADAPTERS[name].split(".")
    getattr(helper(owner), function)(module)


class Finder:
    """Finds our modules, and has those in ADAPTERS adapted once the code has imported them."""

    @staticmethod
    def find_spec(name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name.startswith("codecell_"):
            return PathFinder.find_spec(name, [RUN_DIR])
        spec = PathFinder.find_spec(name, path) if name in ADAPTERS else None
        if spec is None or not hasattr(spec.loader, "path"):
            return None

        def exec_module(module: "ModuleType") -> None:
            del spec.loader.exec_module
            spec.loader.exec_module(module)
            adapt(name, module)

        spec.loader.exec_module = exec_module
        return spec


def display(*objects: object, **options: object) -> None:
    """Shows each figure, image, sound or such file, and prints anything else as readable text."""
    for item in objects:
        helper("display").display(item, **options)


def was_interrupted() -> bool:
    return os.access(RUN_DIR + "/interrupted", os.F_OK)


def system(command: "Any", real_system: "Callable[[Any], int]" = os.system) -> int:
    """Executes the command in a subshell."""
    flush()
    before = was_interrupted()
    status = real_system(command)  # which ignores SIGINT while it waits
    if was_interrupted() and not before:
        raise KeyboardInterrupt
    return status


def flush() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        try:
            stream.flush()
        except Exception:
            pass  # closed or replaced by the code


def open_output(stream: "Any", fd: int) -> None:
    """Sets the stream up in place, since a logging handler may hold on to it."""
    buffer = open(fd, "wb", closefd=False)
    io.TextIOWrapper.__init__(stream, buffer, "utf-8", "backslashreplace", "\n", True)


def open_input() -> None:
    stream = open(0, encoding="utf-8", errors="surrogateescape", newline="\n", closefd=False)
    vars(sys).update(stdin=stream, __stdin__=stream)


def is_silenced(last: "Any", source: bytes) -> bool:
    """Whether a semicolon follows the statement."""
    if b";" not in source:
        return False
    rest_of_line: bytes = source.splitlines()[last.end_lineno - 1][last.end_col_offset :]
    return rest_of_line.lstrip().startswith(b";")


def parse(source: bytes, name: str, flags: int) -> "tuple[Any, bytes]":
    """The tree, and the source that it is of."""
    flags |= _ast.PyCF_ONLY_AST
    try:
        return compile(source.decode(errors="replace"), name, "exec", flags), source
    except SyntaxError:
        source = helper("magics").translate(source)
    return compile(source.decode(), name, "exec", flags), source


def compile_parts(source: bytes, name: str) -> "list[CodeType]":
    """The statements, and then the last expression if its value is wanted."""
    global future_flags
    flags = future_flags | _ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    tree, source = parse(source, name, flags)
    if b"IPython" in source:
        helper("ipython").redirect_imports(tree)
    may_use_tools = b"codecell" in source or "codecell" in sys.modules
    may_await = b"await" in source or b"asyncio" in source
    if may_use_tools and may_await and os.path.exists(TOOL_SOCKET):
        helper("awaited").rewrite(tree)
    last = None
    if tree.body and type(tree.body[-1]) is _ast.Expr and not is_silenced(tree.body[-1], source):
        last = _ast.Expression(tree.body.pop().value)
    parts = []
    if tree.body or not last:
        parts.append(compile(tree, name, "exec", flags))
        future_flags |= parts[0].co_flags & FUTURE_FLAGS
    if last:
        parts.append(compile(last, name, "eval", flags | future_flags))
    return parts


def execute(source: bytes, name: str, namespace: "dict[str, Any]") -> object:
    parts = compile_parts(source, name)
    if (parts[0].co_flags | parts[-1].co_flags) & COROUTINE_FLAG:
        return helper("await").evaluate(parts, namespace)
    for part in parts:
        value = eval(part, namespace)
    return value


def evaluate(source: bytes, name: str, namespace: "dict[str, Any]") -> object:
    sources[name] = source
    for cache in line_caches:
        share_source(name, cache)
    if b"__file__" in source:
        helper("script").name_file(source)
    return execute(source, name, namespace)


def show_result(value: object) -> None:
    kind = type(value)
    is_rich = kind.__module__ != "builtins" and any(hasattr(kind, m) for m in DISPLAY_METHODS)
    might_be_picture = "PIL.Image" in sys.modules  # matplotlib imports it too
    text = helper("display").result_text(value) if is_rich or might_be_picture else repr(value)
    if text is not None:
        send_text(RESULT, text)


def ignore(*_: object) -> None:
    """Unlike SIG_IGN, this is not passed on to a process that a thread starts."""


def run(size: int, name: str, namespace: "dict[str, Any]", keep: "Callable[[object], None]") -> int:
    """Runs the code that is waiting, gives its value to `keep`, and returns an exit code."""
    status = 0
    try:
        try:
            _signal.signal(_signal.SIGINT, _signal.default_int_handler)
            if was_interrupted():
                raise KeyboardInterrupt
            source = os.pread(CODE_FILE, size, 0).removeprefix(b"\xef\xbb\xbf")
            value = evaluate(source, name, namespace)
            if value is not None:
                keep(value)
                show_result(value)
            if "codecell_figures" in sys.modules:
                helper("figures").show_open()
        finally:
            _signal.signal(_signal.SIGINT, ignore)
    except BaseException as error:
        _signal.signal(_signal.SIGINT, ignore)  # the interrupt may have come just before the other
        status = helper("exit").conclude(error)
    return status


def first_packages() -> int:
    found = (i for i, entry in enumerate(LIBRARY_PATH) if entry.endswith("-packages"))
    return next(found, len(LIBRARY_PATH))


def add_user_site() -> None:
    """Python leaves it out if it is missing, which would hide what pip is yet to put there."""
    user_site = site.USER_SITE
    if site.ENABLE_USER_SITE and user_site and user_site not in LIBRARY_PATH:
        try:
            os.makedirs(user_site, exist_ok=True)
        except OSError:
            return
        LIBRARY_PATH.insert(first_packages(), user_site)


def renew_main() -> None:
    module = sys.modules["__main__"] = type(sys)("__main__")
    vars(module).update(__builtins__=builtins, __loader__=builtins.__loader__)


def prepare() -> None:
    _signal.signal(_signal.SIGINT, ignore)
    _signal.pthread_sigmask(_signal.SIG_UNBLOCK, [_signal.SIGINT])
    os.set_inheritable(CODE_FILE, False)
    os.set_inheritable(CHANNEL, False)
    open_input()
    open_output(sys.stdout, 1)
    open_output(sys.stderr, 2)
    os.register_at_fork(before=flush)
    os.system = system
    vars(builtins)["display"] = display

    lacks_user_site = os.environ.get("PYTHONUSERBASE") == RUN_DIR + "/none"
    if not lacks_user_site:
        add_user_site()
    sys.path[:] = LIBRARY_PATH
    to_preload, sys.argv[:] = sys.argv[1:], ["-c"]
    sys.modules["codecell_driver"] = sys.modules["__main__"]
    sys.meta_path.insert(0, Finder)
    for name in ADAPTERS.keys() & sys.modules.keys():
        adapt(name, sys.modules[name])
    quick_exit = helper("quick_exit")
    if to_preload or lacks_user_site:
        renew_main()
        helper("preload").preload(to_preload, helper("user_site") if lacks_user_site else None)
    sys.path.insert(0, "")
    quick_exit.note_start()

    # What exists by now is spared the collections that make up most of an exit. The code's module
    # must not be, or its files would never be flushed.
    if hasattr(gc, "freeze"):  # PyPy has none
        gc.freeze()
    renew_main()


def accept(request: bytes) -> "tuple[int, dict[bytes, bytes | None]]":
    """Sets a run's own variables. Returns the size of its code, and the values that they hide."""
    _, size, variables = request.split(b" ", 2)
    hidden = {}
    for variable in variables.split(b"\0")[:-1]:
        name, _, value = variable.partition(b"=")
        hidden[name] = os.environb.get(name)
        os.environb[name] = value
    return int(size), hidden


def main() -> int:
    prepare()
    namespace = vars(sys.modules["__main__"])
    request = os.read(CHANNEL, MAX_REQUEST)
    is_session = request.startswith(b"session")
    if is_session:
        status: int = helper("session").serve(request, namespace)
    else:
        size, _ = accept(request)
        path = os.environ.pop("CODECELL_FILE", None)
        if path:
            helper("script").become(path, namespace)
        status = run(size, path or "<code>", namespace, ignore)
    _signal.signal(_signal.SIGINT, _signal.default_int_handler)  # threads are yet to be joined
    if not is_session:
        sys.modules["codecell_quick_exit"].try_to_exit(status)
    return status


if __name__ == "__main__":
    sys.exit(main())
