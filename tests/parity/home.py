"""The scratch home, and running commands as its ordinary user."""

import contextlib
import fcntl
import os
import pwd
import signal
import subprocess
import sys
import tempfile
import zlib
from dataclasses import dataclass
from pathlib import Path

SECONDS = 600
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"


class Failure(Exception):
    """Something that had to work did not."""


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str

    def checked(self):
        if self.status != 0:
            raise Failure(f"exit status {self.status}\n{self.stdout}{self.stderr}".strip())
        return self.stdout


def execute(command, directory, environment):
    # Files, since a daemon that a tool leaves behind would hold a pipe open.
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        process = subprocess.Popen(
            command,
            cwd=directory,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(SECONDS)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        stdout.seek(0)
        stderr.seek(0)
        texts = (file.read().decode(errors="replace") for file in (stdout, stderr))
        return Result(process.wait(), *texts)


def strict(script):
    return f"set -eo pipefail\n{script}"


class Home:
    """The home is `root`/home. Beside it lie the downloads and the record of what is installed."""

    def __init__(self, root):
        self.root = Path(root).resolve()
        self.path = self.root / "home"
        self.user = pwd.getpwuid(os.getuid()) if os.getuid() else pwd.getpwnam("nobody")
        # Caches are keyed by the index's address, so a home keeps its port.
        self.port = 20000 + zlib.crc32(bytes(self.root)) % 10000
        self.index = f"http://127.0.0.1:{self.port}"
        self.environment = {
            "HOME": str(self.path),
            "PATH": f"{self.path}/.local/bin:{SYSTEM_PATH}",
            "USER": self.user.pw_name,
            "LOGNAME": self.user.pw_name,
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "TZ": "Asia/Tokyo",
        }
        os.umask(0o022)
        self.root.mkdir(parents=True, exist_ok=True)
        if self.root.stat().st_uid != os.getuid():
            sys.exit(f"{self.root} is another user's. Set PARITY_HOME.")
        self.lock = (self.root / "lock").open("w")
        fcntl.flock(self.lock, fcntl.LOCK_EX)
        for name in ("home", "downloads", "installed"):
            (self.root / name).mkdir(exist_ok=True)

    def run(self, command, directory=None, environment=None):
        if os.getuid() == 0:
            ids = [f"--reuid={self.user.pw_uid}", f"--regid={self.user.pw_gid}"]
            command = ["setpriv", *ids, "--clear-groups", *command]
        return execute(command, directory or self.path, environment or self.environment)

    def bash(self, script, directory=None, environment=None):
        return self.run(["bash", "-c", strict(script)], directory, environment)

    def write(self, directory, files):
        for name, text in files.items():
            path = directory / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text.replace("@INDEX@", self.index).rstrip("\n") + "\n")
            path.chmod(0o755 if text.startswith("#!") else 0o644)

    def hand_over(self, directory):
        if os.getuid() == 0:
            owner = f"{self.user.pw_uid}:{self.user.pw_gid}"
            subprocess.run(["chown", "-hR", "--from=0", owner, directory], check=True)

    def remove(self, path):
        # Go's module cache and an overlay's work directory are closed even to their owner.
        self.bash(f"[ ! -e '{path}' ] || chmod -R u+rwX '{path}'; rm -rf '{path}'").checked()
