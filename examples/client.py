"""A small MCP client for codecell, with one request in flight at a time.

with Codecell("--profile", "strict") as cell:
    print(cell.python("6 * 7").fields["result"])
"""

from __future__ import annotations

import base64
import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any, TypeVar

# In this revision of MCP there is no handshake: each request says what its client speaks.
META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}


class CodecellError(Exception):
    """The server did not answer a request, or refused it."""


def find_binary() -> str:
    """$CODECELL, else this checkout's build, else the one on PATH."""
    built = Path(__file__).resolve().parent.parent / "build" / "codecell"
    found = os.environ.get("CODECELL") or shutil.which(str(built)) or shutil.which("codecell")
    if not found:
        raise CodecellError("no codecell binary: run `make`, or set CODECELL to its path")
    return os.path.abspath(found)


class Observation:
    """A tool's result. `text` and `fields` tell the same, each in full."""

    def __init__(self, result: dict[str, Any]) -> None:
        blocks = result["content"]
        self.failed: bool = result.get("isError", False)
        self.fields: dict[str, Any] = result.get("structuredContent", {})
        self.text = "\n".join(block["text"] for block in blocks if block["type"] == "text")
        self.images = [base64.b64decode(b["data"]) for b in blocks if b["type"] == "image"]


S = TypeVar("S", bound="Server")


class Server:
    """Any MCP server on stdio, started with this command and ended by `close`."""

    def __init__(
        self, *command: str, cwd: Path | None = None, env: dict[str, str] | None = None
    ) -> None:
        self.process = subprocess.Popen(
            command, cwd=cwd, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self.last_id = 0

    def __enter__(self: S) -> S:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.process.terminate()
        self.process.communicate()

    def request(self, method: str, **params: Any) -> Any:
        """Sends a request and returns its result."""
        assert self.process.stdin and self.process.stdout
        self.last_id += 1
        params["_meta"] = META
        message = {"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}
        self.process.stdin.write(json.dumps(message).encode() + b"\n")
        self.process.stdin.flush()

        for line in self.process.stdout:
            reply = json.loads(line)
            if "error" in reply:
                raise CodecellError(reply["error"]["message"])
            if "result" in reply:  # anything else is a notification
                return reply["result"]
        raise CodecellError(f"the server ended with status {self.process.wait()}")

    def tool(self, tool: str, **arguments: Any) -> Observation:
        return Observation(self.request("tools/call", name=tool, arguments=arguments))


class Codecell(Server):
    """codecell, started with these command-line flags."""

    def __init__(
        self, *flags: str, cwd: Path | None = None, env: dict[str, str] | None = None
    ) -> None:
        super().__init__(find_binary(), *flags, cwd=cwd, env=env)

    def python(self, code: str, **arguments: Any) -> Observation:
        return self.tool("execute_code", code=code, **arguments)

    def bash(self, code: str, **arguments: Any) -> Observation:
        return self.tool("execute_code", code=code, language="bash", **arguments)
