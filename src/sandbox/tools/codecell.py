"""Calls the tools of the MCP servers in codecell's profile.

tools.SERVER.TOOL(**arguments)            the structured result, else parsed JSON, else the text
await tools.SERVER.TOOL.aio(**arguments)  the same, beside other tasks
find_tools("words")                       finds tools, and help() tells all about one
"""

import _socket
import functools
import inspect
import json
import keyword
import os
import re
import weakref
from collections.abc import Callable
from typing import Any

__all__ = ["ToolError", "find_tools", "tools"]

# As in protocol/tool_call.h.
SOCKET = "/run/codecell/tools"
MAX_AT_ONCE = 128  # of one event loop's, since each takes a descriptor
SCHEDULERS = ("gather", "create_task", "ensure_future", "wait_for", "as_completed", "run")
TYPES = {
    "string": str,
    "integer": int,
    "number": float,
    "boolean": bool,
    "array": list,
    "object": dict,
}

places: "weakref.WeakKeyDictionary[Any, Any]" = weakref.WeakKeyDictionary()


class ToolError(Exception):
    """A tool failed, or could not be called."""


class Text(str):
    __repr__ = str.__str__


class WithMedia:
    """A result that came with images or the like. `media` has each one's "mimeType" and "data"."""

    media: list[dict[str, str]]

    def _ipython_display_(self) -> None:
        show = __import__("builtins").display
        for item in self.media:
            show({item["mimeType"]: item["data"]}, raw=True)
        if isinstance(self, str) and self:
            print(self)


def as_json(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):  # numpy's
        return value.tolist()
    raise TypeError(f"a tool's arguments are JSON, which has no {type(value).__name__}")


def encode(verb: str, name: str, arguments: object = None) -> bytes:
    spelt = json.dumps(arguments, default=as_json, allow_nan=False)
    return f"{verb}\t{' '.join(name.split())}\t{spelt}\n".encode()


def decode(reply: bytes) -> Any:
    kind, _, rest = reply.partition(b"\n")
    if kind != b"value":
        raise ToolError(rest.decode(errors="replace") or "codecell gave no reply.")
    listed, _, spelt = rest.partition(b"\n")
    value = json.loads(spelt)
    if listed != b"[]":
        plain = value if isinstance(value, (dict, list, str)) else json.dumps(value)
        value = type("Result", (WithMedia, type(plain)), {"media": json.loads(listed)})(plain)
    return value


def ask(request: bytes) -> Any:
    connection, pieces = _socket.socket(_socket.AF_UNIX), []
    try:
        connection.settimeout(None)
        connection.connect(SOCKET)
        try:
            connection.sendall(request, _socket.MSG_NOSIGNAL)
        except ConnectionError:
            pass  # refused before it was whole
        while piece := connection.recv(1 << 16):
            pieces.append(piece)
    except ConnectionResetError:
        pass  # which follows such a refusal
    finally:
        connection.close()
    return decode(b"".join(pieces))


async def ask_beside_others(request: bytes) -> Any:
    import asyncio
    import contextlib
    import socket

    loop, pieces = asyncio.get_running_loop(), []
    async with places.setdefault(loop, asyncio.Semaphore(MAX_AT_ONCE)):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(SOCKET)
            connection.setblocking(False)
            with contextlib.suppress(ConnectionError):
                await loop.sock_sendall(connection, request)
            with contextlib.suppress(ConnectionResetError):
                while piece := await loop.sock_recv(connection, 1 << 16):
                    pieces.append(piece)
    return decode(b"".join(pieces))


def _awaitable(value: Any) -> Any:
    """This and the next are called by code that guest/python/codecell_awaited.py has rewritten."""

    async def ready() -> Any:
        return value

    return value if inspect.isawaitable(value) else ready()


def _for_awaiting(function: Any) -> Any:
    def schedule(*given: Any, **named: object) -> Any:
        count = len(given) if function.__name__ == "gather" else 1
        if function.__name__ == "as_completed":
            return function([_awaitable(each) for each in given[0]], *given[1:], **named)
        return function(*map(_awaitable, given[:count]), *given[count:], **named)

    if not inspect.isroutine(function):
        return function
    if getattr(function, "itself", None) is function:  # and not a wrapper, which copies that
        return function.aio  # type: ignore[union-attr]
    is_of_asyncio = str(getattr(function, "__module__", "")).startswith("asyncio.")
    return schedule if is_of_asyncio and function.__name__ in SCHEDULERS else function


def identifier(name: str) -> str:
    plain = re.sub(r"\W|^(?=\d)|^$", "_", name)
    return plain + "_" if keyword.iskeyword(plain) else plain


def signature(schema: dict[str, Any], names: dict[str, str]) -> inspect.Signature:
    def parameter(spelt: str, name: str) -> inspect.Parameter:
        rules = schema["properties"][name]
        rules = rules if isinstance(rules, dict) else {}
        is_required = name in (schema.get("required") or ())
        return inspect.Parameter(
            spelt,
            inspect.Parameter.KEYWORD_ONLY,
            default=inspect.Parameter.empty if is_required else rules.get("default"),
            annotation=TYPES.get(str(rules.get("type")), inspect.Parameter.empty),
        )

    return inspect.Signature([parameter(*pair) for pair in names.items()])


def function(server: str, tool: dict[str, Any]) -> Callable[..., Any]:
    schema = tool.get("schema") or {}
    names = {identifier(name): name for name in schema.get("properties") or ()}

    def request(whole: Any, named: dict[str, object]) -> bytes:
        if not isinstance(whole, dict):
            raise TypeError(f"pass the arguments by name: {', '.join(names)}")
        arguments = {**whole, **{names.get(name, name): value for name, value in named.items()}}
        for name in set(arguments).intersection(names.values()):
            # The signature's None for an optional parameter means to leave it out.
            is_optional = name not in (schema.get("required") or ())
            if (
                arguments[name] is None
                and is_optional
                and '"null"' not in json.dumps(schema["properties"][name])
            ):
                del arguments[name]
        return encode("call", f"{server}.{tool['name']}", arguments)

    def call(whole: Any = {}, /, **named: object) -> Any:  # noqa: B006 (never changed)
        return ask(request(whole, named))

    async def aio(whole: Any = {}, /, **named: object) -> Any:  # noqa: B006
        return await ask_beside_others(request(whole, named))

    call.__name__ = call.__qualname__ = identifier(tool["name"])
    call.__doc__ = tool.get("details", "This tool may not be called here.")
    vars(call).update(__signature__=signature(schema, names), aio=aio, itself=call)
    return call


class Server:
    def __init__(self, name: str) -> None:
        self.__name = name

    def __dir__(self) -> list[str]:
        listed = ask(encode("list", self.__name))
        made = {tool["name"]: function(self.__name, tool) for tool in listed}
        vars(self).update({identifier(name): call for name, call in made.items()})
        vars(self).update(made)  # an exact name wins
        return [identifier(tool["name"]) for tool in listed if "details" in tool]

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_") and name.endswith("_"):
            raise AttributeError(name)
        if identifier(name) not in vars(self):
            self.__dir__()
        known = vars(self).get(name) or vars(self).get(identifier(name))
        return known or function(self.__name, {"name": name})

    __getitem__ = __getattr__

    def __repr__(self) -> str:
        return f"<the MCP server {self.__name}, with {', '.join(dir(self))}>"

    __doc__ = property(__repr__)  # type: ignore[assignment]


class Tools:
    def __dir__(self) -> list[str]:
        return [identifier(name) for name in ask(encode("list", ""))]

    @functools.cache  # noqa: B019 (there is only one)
    def __getattr__(self, name: str) -> Server:
        if name.startswith("_") and name.endswith("_"):
            raise AttributeError(name)
        return Server(name)

    __getitem__ = __getattr__

    def __repr__(self) -> str:
        return f"<the MCP servers {', '.join(dir(self))}>"

    __doc__ = property(__repr__)  # type: ignore[assignment]


def find_tools(words: str = "") -> Text:
    """Lists the tools whose names or descriptions have those words, and the best few in full."""
    return Text(ask(encode("find", words)))


tools = Tools()
