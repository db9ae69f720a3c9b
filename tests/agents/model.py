"""A scripted model behind the Anthropic, OpenAI and Gemini APIs, which keeps what it is shown.

It is also the user's proxy, to which every site says `served`.
"""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Call:
    """A step of a script. `tool` is the end of a name that the client must be offering."""

    tool: str
    arguments: dict


@dataclass
class Shown:
    text: str
    images: int


def walk(value):
    """Every object within a JSON value."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from walk(item)


def leaves(value):
    if isinstance(value, str):
        return [value]
    return [
        text
        for node in walk(value)
        for key, text in node.items()
        if key in ("text", "content", "output", "error") and isinstance(text, str)
    ]


def tools_in(request):
    """The namespace of each tool that is in view, by its name."""
    lists = [request.get("tools")] + [item.get("tools") for item in request.get("input", [])]
    return {
        tool["name"]: group.get("name") if tool is not group else None
        for group in (group for groups in lists for group in groups or [])
        for tool in group.get("tools") or group.get("functionDeclarations") or [group]
        if "name" in tool and not tool.get("defer_loading")
    }


def last_result(request):
    """From the newest result of a tool to the end, since a client may put images after it."""
    turns = request.get("messages") or request.get("input") or request.get("contents")
    kinds = ("tool_result", "function_call_output")
    for start in reversed(range(len(turns))):
        found = [n for n in walk(turns[start]) if n.get("type") in kinds or "functionResponse" in n]
        if found:
            rest = list(walk(turns[start:]))
            images = [n for n in rest if "image" in str(n.get("type")) or "inlineData" in n]
            return Shown("\n".join(leaves(found[-1])), len(images))
    raise AssertionError("the client sent no result")


def anthropic_events(turn, name, _namespace, arguments):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"m{turn}", "type": "message", "role": "assistant", "model": "scripted"}
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Finished."}
    if name:
        block = {"type": "tool_use", "id": f"toolu_{turn}", "name": name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    reason = "tool_use" if name else "end_turn"
    return [
        {"type": "message_start", "message": {**message, "content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
        {"type": "message_stop"},
    ]


def openai_events(turn, name, namespace, arguments):
    words = [{"type": "output_text", "text": "Finished."}]
    item = {"type": "message", "role": "assistant", "content": words}
    if name:
        item = {"type": "function_call", "call_id": f"c{turn}", "name": name}
        item |= {"namespace": namespace, "arguments": json.dumps(arguments)}
    return [
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"r{turn}"}},
    ]


def gemini_events(_turn, name, _namespace, arguments):
    part = {"functionCall": {"name": name, "args": arguments}} if name else {"text": "Finished."}
    return [
        {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
    ]


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def send(self, text, kind="application/json", status=200):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", len(text.encode()))
        self.end_headers()
        self.wfile.write(text.encode())

    def do_GET(self):
        if ".test/" in self.path:
            self.send("served", "text/plain")
        else:
            self.send("{}", status=404)

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        apis = {"/messages": anthropic_events, "/responses": openai_events}
        api = next((api for path, api in apis.items() if path in self.path), gemini_events)
        if "count" in self.path.lower():
            return self.send('{"input_tokens": 1, "totalTokens": 1}')

        events = api(*self.server.answer(request))
        if ":generateContent" in self.path:
            return self.send(json.dumps(events[0]))
        names = [f"event: {event['type']}\n" if "type" in event else "" for event in events]
        stream = (
            f"{name}data: {json.dumps(event)}\n\n"
            for name, event in zip(names, events, strict=True)
        )
        return self.send("".join(stream), "text/event-stream")


class Model(ThreadingHTTPServer):
    """Plays a generator that yields each Call and is sent what the client showed for it."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.turns = 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def play(self, script):
        self.script, self.first, self.failure = script, None, None
        self.finished = threading.Event()

    def answer(self, request):
        self.turns += 1
        tools = tools_in(request)
        # Clients also ask for titles and the like.
        if tools and not self.finished.is_set() and "json_schema" not in str(request.get("text")):
            try:
                shown = last_result(request) if self.first else None
                self.first = self.first or request
                call = self.script.send(shown)
                names = [name for name in tools if name.endswith(call.tool)]
                assert names, f"{call.tool} is not among {sorted(tools)}"
                return self.turns, names[0], tools[names[0]], call.arguments
            except StopIteration:
                self.finished.set()
            except Exception as failure:
                self.failure = failure
                self.finished.set()
        return self.turns, None, None, None
