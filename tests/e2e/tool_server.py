"""An MCP server on stdio for code to call: tool_server.py LOG MANNER.

Each line that it reads is added to LOG. MANNER is legacy, modern, banner, junk, mute, endless,
serial or stubborn. Two tools are listed on each page.
"""

import json
import os
import signal
import subprocess
import sys
import threading
import time

LOG, MANNER = sys.argv[1:]
VERSION = "io.modelcontextprotocol/protocolVersion"
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
lock, arrivals, catalog = threading.RLock(), threading.Condition(), {}
seen = {"arrived": 0, "now": 0, "most": 0}


def send(**message):
    with lock:
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def text(words, **more):
    return {"content": [{"type": "text", "text": words}], **more}


def tool(name=None, hints=None, **properties):
    def register(function):
        listed = {
            "name": name or function.__name__,
            "description": function.__doc__ or "",
            "inputSchema": {
                "type": "object",
                "properties": properties,
                "required": [key for key, rules in properties.items() if "default" not in rules],
            },
            "annotations": {"readOnlyHint": True} if hints is None else hints,
        }
        catalog[listed["name"]] = listed, function

    return register


@tool("add-up", a={"type": "integer", "description": "The first."}, b={"default": 1})
def add_up(a, b=1):
    """Adds two numbers."""
    return text("unused", structuredContent={"sum": a + b})


@tool(words={"type": "string"})
def say(words):
    """Says it back."""
    return text(words)


@tool(**{"from": {"type": "string"}})
def echo(**arguments):
    return text(json.dumps(arguments))


@tool()
def fail():
    return text("no such order", isError=True)


@tool()
def picture():
    return {"content": [{"type": "image", "mimeType": "image/png", "data": PNG}]}


@tool(count={"type": "integer"})
def meet(count):
    """Returns once that many have been called."""
    with arrivals:
        seen["arrived"] += 1
        seen["now"] += 1
        seen["most"] = max(seen["most"], seen["now"])
        arrivals.notify_all()
        arrivals.wait_for(lambda: seen["arrived"] >= count)
        seen["now"] -= 1
        return text(str(seen["most"]))


@tool()
def hang():
    time.sleep(600)


@tool(seconds={"type": "integer"}, size={"type": "integer", "default": 4})
def chatter(seconds, size=4):
    with lock:
        print("Fetching...", flush=True)
    time.sleep(seconds)
    return text("x" * size)


@tool(error={"type": "object"})
def reject(error):
    send(id=None, error=error)
    time.sleep(600)


@tool()
def die():
    print("my key is", os.environ.get("SHOP_KEY"), file=sys.stderr, flush=True)
    os._exit(3)


@tool()
def flood():
    while True:
        send(method="notifications/message", params={"data": "x" * 60000})


@tool(size={"type": "integer"})
def large(size):
    return text("x" * size)


@tool()
def about():
    return text(
        json.dumps({**seen, "pid": os.getpid(), "cwd": os.getcwd(), "env": dict(os.environ)})
    )


@tool()
def pester():
    send(id="p", method="ping")
    send(id="r", method="roots/list")
    tool("late")(lambda: text("new"))
    send(method="notifications/tools/list_changed")
    return text("done")


@tool(hints={})
def refund():
    return text("refunded")


@tool(hints={"readOnlyHint": True, "openWorldHint": True})
def search_web():
    return text("found")


def call(request):
    params = request["params"]
    send(id=request["id"], result=catalog[params["name"]][1](**params["arguments"]))


def page(cursor):
    tools = [listed for listed, _ in catalog.values()]
    has_more = MANNER == "endless" or cursor + 2 < len(tools)
    return {
        "tools": tools[cursor : cursor + 2],
        **({"nextCursor": str(cursor + 2)} if has_more else {}),
    }


def serve(request):
    method, params = request.get("method"), request.get("params", {})
    if "id" not in request or not method:
        return
    if (MANNER == "modern") != (VERSION in params.get("_meta", {})):
        send(id=request["id"], error={"code": -32602, "message": "the wrong era"})
    elif method == "initialize":
        send(id=request["id"], result={"protocolVersion": "2025-06-18", "capabilities": {}})
    elif method == "tools/list":
        send(id=request["id"], result=page(int(params.get("cursor", 0))))
    elif method == "ping":
        send(id=request["id"], result={})
    elif MANNER == "serial":
        call(request)
    else:
        threading.Thread(target=call, args=[request], daemon=True).start()


if MANNER in ("banner", "junk"):
    print("Starting up!\n\ufeff", end="", flush=True)
if MANNER == "stubborn":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    seen["child"] = subprocess.Popen(["sleep", "60"]).pid
sys.stdin.reconfigure(newline=None)  # a carriage return ends a line too, as for many servers
with open(LOG, "a", buffering=1) as log:
    for line in sys.stdin:
        log.write(line)
        if MANNER not in ("junk", "mute"):
            serve(json.loads(line))
time.sleep(60 if MANNER == "stubborn" else 0)
