"""Imports modules while waiting for the first run.

An import cannot be taken back. So if the run could tell the difference, or would have to wait for
a module that it does not name, the process starts again without them.
"""

import _signal  # type: ignore[import]
import _socket
import fcntl
import os
import sys

import codecell_driver as driver

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Code that holds one of these may be changing what an import finds, or what it does.
AFFECTS_IMPORTS = (
    b"environ",
    b"%env",
    b"putenv",
    b"dotenv",
    b"sys.path",
    b"matplotlibrc",
    b"pip ",
    b"pip'",
)

SETTINGS = ("matplotlibrc", "~/.config/matplotlib/matplotlibrc", "~/.config/matplotlib/stylelib")
STANDARD_LIBRARY = os.path.join(os.path.dirname(os.__file__), "")


def stamp(path: str) -> object:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ctime_ns, status.st_size


def peek(flags: int) -> "bytes | None":
    channel = _socket.socket(fileno=driver.CHANNEL)
    try:
        return channel.recv(driver.MAX_REQUEST, _socket.MSG_PEEK | flags)
    except BlockingIOError:
        return None
    finally:
        channel.detach()


def code_of(request: bytes) -> bytes:
    return os.pread(driver.CODE_FILE, int(request.split()[1]), 0).replace(b'"', b"'")


def mentions(code: bytes, module: str) -> bool:
    return module.rpartition(".")[2].encode() in code


def workspace_modules(code: bytes) -> set[str]:
    """Those that are there, and those that the code may be about to write."""
    files = [part.rpartition(b"'")[2] for part in code.split(b".py'")[:-1]]
    names = {os.fsdecode(file) for file in files}
    for entry in os.listdir():
        name, dot, suffix = entry.partition(".")
        if dot and suffix.endswith(("py", "pyc", "so")):
            names.add(name)
        elif entry in sys.modules and os.access(entry + "/__init__.py", os.F_OK):
            names.add(entry)
    return names


class Preloader:
    def __init__(self) -> None:
        self.environment = dict(os.environb)
        self.pipes = [os.dup(fd) for fd in range(3)]  # the first run's
        self.begun: list[str] = []
        self.failed: list[str] = []
        self.missing: set[str] = set()
        self.loading = ""
        paths = [*driver.LIBRARY_PATH, *(os.path.expanduser(path) for path in SETTINGS)]
        self.stamps = {path: stamp(path) for path in paths}

    def find_spec(self, name: str, *_: object) -> None:
        """As the last of the finders, it hears of what no other has."""
        self.missing.add(name)

    def mute(self) -> None:
        nothing = os.open(os.devnull, os.O_RDWR)
        for fd in range(3):
            os.dup2(nothing, fd)
        os.close(nothing)

    def unmute(self) -> None:
        driver.flush()
        for fd, pipe in enumerate(self.pipes):
            os.dup2(pipe, fd)
            os.close(pipe)

    def listen(self, is_on: bool) -> None:
        """A signal tells of the request, since a module can take long or hang."""
        if is_on:
            _signal.signal(_signal.SIGIO, self.on_request)
        fcntl.fcntl(driver.CHANNEL, fcntl.F_SETOWN, driver.PID)
        fcntl.fcntl(driver.CHANNEL, fcntl.F_SETFL, os.O_ASYNC if is_on else 0)
        if not is_on:
            _signal.signal(_signal.SIGIO, _signal.SIG_DFL)

    def on_request(self, *_: object) -> None:
        request = peek(_socket.MSG_DONTWAIT)
        if request and self.loading and not self.is_wanted(self.loading, request):
            self.start_again()

    def is_wanted(self, module: str, request: bytes) -> bool:
        return mentions(code_of(request), module) and self.suits(request, module)

    def suits(self, request: bytes, *planned: str) -> bool:
        code = code_of(request)
        modules = [*self.begun, *planned]

        # A later call could tell, by when it would be too late to start again.
        if request.startswith(b"session") and not any(mentions(code, name) for name in modules):
            return False
        packages = sys.modules.keys() | {name.partition(".")[0] for name in modules}
        try:
            return (
                not any(word in code for word in AFFECTS_IMPORTS)
                and not any(mentions(code, name) for name in self.failed)
                and packages.isdisjoint(workspace_modules(code))
                and all(stamp(path) == before for path, before in self.stamps.items())
            )
        except OSError:
            return False

    def start_again(self) -> None:
        self.listen(False)
        self.unmute()
        _signal.pthread_sigmask(_signal.SIG_BLOCK, [_signal.SIGINT])
        os.set_inheritable(driver.CODE_FILE, True)
        os.set_inheritable(driver.CHANNEL, True)
        os.execve(sys.executable, [sys.executable, "-u", driver.__file__], self.environment)

    def load(self, module: str) -> None:
        self.loading = module
        request = peek(_socket.MSG_DONTWAIT)
        try:
            if not request or self.is_wanted(module, request):
                self.begun.append(module)
                __import__(module)
        except BaseException:
            self.failed.append(module)
        self.loading = ""

    def watch_sources(self) -> None:
        """An installer changes the directory of packages, but an editor changes only a file."""
        for name, module in list(sys.modules.items()):
            path = getattr(module, "__dict__", {}).get("__file__")
            if isinstance(path, str) and not path.startswith((STANDARD_LIBRARY, driver.RUN_DIR)):
                if name in self.begun or "-packages/" not in path:
                    self.stamps[path] = stamp(path)


def preload(modules: list[str], user_site: "Any") -> None:
    """Returns once the first request has come, leaving it to be read. `user_site` is that helper,
    if the user site is yet to be added."""
    preloader = Preloader()
    preloader.mute()
    preloader.listen(True)
    sys.meta_path.append(preloader)
    for module in modules:
        preloader.load(module)
    sys.meta_path.remove(preloader)
    preloader.listen(False)
    preloader.watch_sources()
    sought = preloader.missing | sys.modules.keys()
    request = peek(0)
    if request and (
        (preloader.begun and not preloader.suits(request))
        or (user_site and user_site.would_have_mattered(sought, bool(preloader.begun)))
    ):
        preloader.start_again()
    preloader.unmute()
    if request and user_site:
        user_site.add()
