"""Does run after run in one interpreter, restoring the standard streams between them."""

import _signal  # type: ignore[import]
import _socket
import _thread
import builtins
import os
import resource
import sys

import codecell_driver as driver
import codecell_exit  # noqa: F401 (ahead of need, as the code may use up the descriptors)
import codecell_imports as imports

MAX_SOURCE_BYTES = 16 << 20  # of earlier calls, kept for tracebacks
MAX_SOURCES = 1000

OUTPUTS = {1: sys.stdout, 2: sys.stderr}

channel = _socket.socket(fileno=driver.CHANNEL)
source_bytes = 0


def keep_result(value: object) -> None:
    vars(builtins)["_"] = value


def forget_old_sources(added: int) -> None:
    global source_bytes
    source_bytes += added
    while len(driver.sources) > MAX_SOURCES or source_bytes > MAX_SOURCE_BYTES:
        oldest = next(iter(driver.sources))
        source_bytes -= len(driver.sources.pop(oldest))
        for cache in driver.line_caches:
            cache.pop(oldest, None)


def route_threads(stream: object, fd: int) -> None:
    if "codecell_threads" in sys.modules:
        driver.helper("threads").route(stream, fd)


def settle_outputs() -> None:
    driver.flush()
    # A wrapper that the code put around our buffer closes it as it goes.
    sys.stdout, sys.stderr = OUTPUTS.values()
    for fd, stream in OUTPUTS.items():
        try:
            stream.flush()
            route_threads(stream, fd)
        except OSError:  # what cannot be written now must not turn up in the next run
            stream.buffer.raw.close()  # type: ignore[attr-defined]
        except ValueError:
            pass  # closed or detached


def reopen_outputs() -> None:
    for fd, stream in OUTPUTS.items():
        try:
            stream.flush()
        except ValueError:  # closed or detached
            driver.open_output(stream, fd)
            route_threads(stream, fd)


def done_payload(status: int) -> bytes:
    own = resource.getrusage(resource.RUSAGE_SELF)
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    children_cpu_us = (children.ru_utime + children.ru_stime) * 1e6
    return b"%d %d %d %d " % (status, own.ru_maxrss, children_cpu_us, children.ru_maxrss)


def receive(flags: int) -> tuple[bytes, list[int]]:
    while True:
        try:
            request, ancillary, _, _ = channel.recvmsg(
                driver.MAX_REQUEST, _socket.CMSG_LEN(3 * 4), flags
            )
            return request, list(memoryview(ancillary[0][2]).cast("i")) if ancillary else []
        except BaseException as error:
            # With a frame beneath ours, it is from a signal handler that the code left behind.
            if error.__traceback__ and not error.__traceback__.tb_next:
                raise


def peek() -> None:
    """Waits until there is a request."""
    for fd in receive(_socket.MSG_PEEK)[1]:
        os.close(fd)


def save_checkpoint(fds: list[int]) -> None:
    """Closing the descriptors unanswered tells the guest that it failed."""
    os.read(driver.CHANNEL, driver.MAX_REQUEST)
    try:
        save = driver.helper("checkpoint").save if len(fds) == 2 else None
    except Exception:  # no memory or descriptors left
        save = None
    if save:
        save(fds)
    else:
        for fd in fds:
            os.close(fd)


def await_run() -> bytes:
    """Takes over the next run's pipes, and returns its request."""
    request, pipes = receive(_socket.MSG_PEEK)
    while request == b"copy":
        save_checkpoint(pipes)
        request, pipes = receive(_socket.MSG_PEEK)
    if len(pipes) == 3:
        os.read(driver.CHANNEL, driver.MAX_REQUEST)
    else:  # the code has used up the descriptors, so the old pipes must make room
        for fd in {0, 1, 2, *pipes}:
            os.close(fd)
        request, pipes = receive(0)
    for target, fd in enumerate(pipes):
        if fd != target:
            os.dup2(fd, target)
            os.close(fd)
    driver.open_input()
    reopen_outputs()
    return request


def put_back_variables(hidden: "dict[bytes, bytes | None]") -> None:
    for name, value in hidden.items():
        if value is None:
            os.environb.pop(name, None)
        else:
            os.environb[name] = value


def serve(request: bytes, namespace: dict[str, object]) -> int:
    """Returns an exit code, but only in a process that the code forked or cut off."""
    number = 1
    while True:
        name = f"<call {number}>"
        stale = imports.refresh()
        size, hidden = driver.accept(request)
        status = driver.run(size, name, namespace, keep_result)
        if os.getpid() != driver.PID:
            return status
        put_back_variables(hidden)
        imports.report_stale(stale)
        if _thread._count() or "codecell_threads" in sys.modules:
            driver.helper("threads").keep_with_run()
        settle_outputs()
        if not driver.send(driver.DONE, done_payload(status)):
            return status

        if "codecell_pictures" in sys.modules:
            driver.helper("pictures").forget_run()
        forget_old_sources(len(driver.sources.get(name, b"")))
        _signal.pthread_sigmask(_signal.SIG_UNBLOCK, [_signal.SIGINT])
        request = await_run()
        number += 1
