"""Checkpoints: a parked fork of the interpreter, of which each restore takes a fork in turn."""

import _signal  # type: ignore[import]
import gc
import os
import sys
from posix import fork

import codecell_driver as driver
import codecell_session as session
from codecell_descriptors import Descriptors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

OOM_SCORE = "/proc/self/oom_score_adj"
MAX_OOM_SCORE = "1000"

THREADS_NOTICE = (
    "Threads are no part of a checkpoint: after a restore, start them again and make any thread "
    "or process pools anew."
)
NATIVE_THREADS_NOTICE = (
    "Threads that a library started ({}) are no part of a checkpoint. After a restore such a "
    "library, as polars does, may wait for them for ever: checkpoint before its first use instead."
)
RESTARTS_ITSELF = "jemalloc_bg_thd"
OMP_PAUSE_SOFT = 1
CONNECTIONS_NOTICE = (
    "Sockets and pipes to other processes are no part of a checkpoint: after a restore, open them "
    "again."
)


def swap_oom_score(score: str) -> str:
    try:
        with open(OOM_SCORE, "r+b", buffering=0) as file:
            before = file.read().decode()
            os.pwrite(file.fileno(), score.encode(), 0)
            return before
    except OSError:
        return score


def event_loops() -> "list[Any]":
    kind = getattr(sys.modules.get("asyncio"), "SelectorEventLoop", None)
    found = gc.get_referrers(kind) if kind else []
    return [loop for loop in found if type(loop) is kind and not loop.is_closed()]


def renew_event_loop(loop: "Any") -> None:
    """Keeps its tasks and timers. Its epoll instance would be shared with every other copy."""
    loop._selector = type(loop._selector)()
    loop._close_self_pipe()
    loop._make_self_pipe()
    loop._default_executor = None


def pause_openmp() -> None:
    """GNU OpenMP does not notice a fork, but it can end its threads and start them when needed."""
    try:
        with open("/proc/self/maps") as maps:
            paths = {line[line.index("/") : -1] for line in maps if "/libgomp" in line}
        for path in paths:
            import ctypes

            ctypes.CDLL(path).omp_pause_resource_all(OMP_PAUSE_SOFT)
    except (OSError, AttributeError, ImportError, ValueError):
        pass  # the notice will name its threads


def native_threads(pid: int, known: "set[int | None]") -> "list[str]":
    """Their names. Asked after the fork, by when libraries that expect one have ended theirs."""
    names = set()
    for thread in set(map(int, os.listdir(f"/proc/{pid}/task"))) - known - {pid}:
        try:
            with open(f"/proc/{pid}/task/{thread}/comm", errors="replace") as file:
                names.add(file.read().rstrip("0123456789-\n"))
        except OSError:
            pass  # it has ended
    return sorted(names - {RESTARTS_ITSELF})


class Snapshot:
    """What a fork does not keep by itself, or must not."""

    def __init__(self) -> None:
        random = sys.modules.get("random")
        self.generator = getattr(random, "_inst", None)  # which a fork reseeds
        self.random_state = self.generator and self.generator.getstate()
        self.had_threads = len(sys._current_frames()) > 1
        threading = sys.modules.get("threading")
        self.known = {thread.native_id for thread in threading.enumerate()} if threading else set()
        if len(os.listdir("/proc/self/task")) > len(sys._current_frames()):
            pause_openmp()
        self.signal_mask = _signal.pthread_sigmask(_signal.SIG_BLOCK, _signal.valid_signals())

    def unblock_signals(self) -> None:
        _signal.pthread_sigmask(_signal.SIG_SETMASK, self.signal_mask)

    def warn_of_native_threads(self) -> None:
        if self.native:
            names = ", ".join(self.native[:3])
            driver.send_text(driver.NOTICE, NATIVE_THREADS_NOTICE.format(names))

    def park(self) -> None:
        self.oom_score = swap_oom_score(MAX_OOM_SCORE)
        self.descriptors = Descriptors()
        self.descriptors.detach()
        self.native = native_threads(os.getppid(), self.known)
        self.warn_of_native_threads()
        if self.had_threads:
            driver.send_text(driver.NOTICE, THREADS_NOTICE)
        if self.descriptors.had_connections():
            driver.send_text(driver.NOTICE, CONNECTIONS_NOTICE)

    def resume(self) -> None:
        swap_oom_score(self.oom_score)
        session.peek()  # by when the workspace's files have been restored too
        self.descriptors.restore()
        if self.descriptors.epoll_count:
            for loop in event_loops():
                renew_event_loop(loop)
        if self.generator:
            self.generator.setstate(self.random_state)
        getattr(sys.modules.get("multiprocessing.process"), "_children", set()).clear()


def become_copy(fds: list[int], prepare: "Callable[[], None]") -> None:
    """Forks again and exits, which makes the copy the guest's child rather than the code's."""
    status = 0
    try:
        os.setsid()
        for fd, target in zip(fds, (driver.CODE_FILE, driver.CHANNEL)):
            os.dup2(fd, target, inheritable=False)
            os.close(fd)
        driver.PID = os.getpid()
        prepare()
        pid = fork()
        if pid == 0:
            os.setsid()
            driver.PID = os.getpid()
            return
        driver.send(driver.COPY, b"%d " % pid)
    except BaseException as error:
        status = getattr(error, "errno", None) or 0
    os._exit(status)


def copy(fds: list[int], prepare: "Callable[[], None]") -> bool:
    """Answers the guest's request for a copy, whose code file and channel are `fds`. Returns
    twice, and True in the copy."""
    try:
        pid = fork()
        if pid == 0:
            become_copy(fds, prepare)
            return True
        error_number = os.WEXITSTATUS(os.waitpid(pid, 0)[1])
    except ChildProcessError:  # the code ignores SIGCHLD
        error_number = 0
    except OSError as error:
        error_number = error.errno or 0
    try:
        os.write(fds[1], b"%c%b" % (driver.DONE, session.done_payload(error_number)))
    except OSError:
        pass  # the guest has given up
    for fd in fds:
        os.close(fd)
    return False


def stay_parked(snapshot: Snapshot) -> None:
    """Returns only in a copy."""
    while True:
        request, fds = session.receive(0)
        if not request:
            os._exit(0)
        if copy(fds, snapshot.warn_of_native_threads):
            return


def save(fds: list[int]) -> None:
    """Returns at once, and again in the new interpreter at each restore."""
    snapshot = Snapshot()
    try:
        if copy(fds, snapshot.park):
            stay_parked(snapshot)
            snapshot.resume()
    finally:
        snapshot.unblock_signals()
