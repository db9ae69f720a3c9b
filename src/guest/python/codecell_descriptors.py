"""The descriptors of a parked interpreter. Shared with the live one, they would move with it, keep
its locks and ports taken, and deny its pipes their end of file."""

import fcntl
import os
import stat

import codecell_driver as driver

KEPT_FLAGS = os.O_ACCMODE | os.O_APPEND


def link_of(fd: int) -> str:
    return f"/proc/self/fd/{fd}"


def replace(fd: int, new: int) -> None:
    os.dup2(new, fd, os.get_inheritable(fd))
    os.close(new)


def reopen(fd: int, path: str, flags: int, position: int) -> bool:
    try:
        replace(fd, os.open(path, flags | os.O_NONBLOCK))  # it may be a FIFO by now
        os.lseek(fd, position, os.SEEK_SET)
    except OSError:
        return False
    return True


class Descriptors:
    def __init__(self) -> None:
        self.files: dict[int, tuple[str, int, int]] = {}  # path, flags and position
        self.pipes: dict[int, dict[int, int]] = {}  # by inode: each descriptor's access mode
        self.sockets: list[int] = []
        self.epoll_count = 0
        for fd in map(int, os.listdir("/proc/self/fd")):
            try:
                if fd not in (driver.CODE_FILE, driver.CHANNEL):
                    self.note(fd)
            except OSError:
                pass  # the listing's own, for one
        self.directory = os.readlink("/proc/self/cwd")

    def note(self, fd: int) -> None:
        status, path = os.fstat(fd), os.readlink(link_of(fd))
        flags = fcntl.fcntl(fd, fcntl.F_GETFL) & KEPT_FLAGS
        if stat.S_ISREG(status.st_mode):
            self.files[fd] = path, flags, os.lseek(fd, 0, os.SEEK_CUR)
        elif stat.S_ISFIFO(status.st_mode):
            self.pipes.setdefault(status.st_ino, {})[fd] = flags & os.O_ACCMODE
        elif stat.S_ISSOCK(status.st_mode):
            self.sockets.append(fd)
        elif path == "anon_inode:[eventpoll]":
            self.epoll_count += 1

    def had_connections(self) -> bool:
        """Other than an event loop's pair of sockets, and the runs' pipes: the standard ones, and
        the copies that codecell_threads keeps above our channel."""
        one_ended = [ends for ends in self.pipes.values() if len(set(ends.values())) == 1]
        has_pipes = any(2 < min(ends) < driver.CHANNEL for ends in one_ended)
        return has_pipes or len(self.sockets) > 2 * self.epoll_count

    def detach(self) -> None:
        for fd, (_, flags, position) in self.files.items():
            reopen(fd, link_of(fd), flags, position)
        for fd in self.sockets + [fd for ends in self.pipes.values() for fd in ends]:
            replace(fd, os.open(os.devnull, os.O_RDWR))

    def restore(self) -> None:
        """Goes by name where it can, since a restored file or directory is a new one."""
        for fd, (path, flags, position) in self.files.items():
            if not reopen(fd, path, flags, position):
                reopen(fd, link_of(fd), flags, position)
        try:
            for ends in self.pipes.values():
                if set(ends.values()) == {os.O_RDONLY, os.O_WRONLY}:
                    self.renew_pipe(ends)
            os.chdir(self.directory)
        except OSError:
            pass  # the code finds out if it needs them

    @staticmethod
    def renew_pipe(ends: dict[int, int]) -> None:
        reader, writer = os.pipe()
        for fd, mode in ends.items():
            os.dup2(reader if mode == os.O_RDONLY else writer, fd, os.get_inheritable(fd))
        os.close(reader)
        os.close(writer)
