"""Usage: collector.py DIR STATUSES [PEM [CLIENT_CA]]. A stand-in for an OTLP collector.

Writes its port to DIR/port and each request to DIR/1, DIR/2... It answers with the
comma-separated STATUSES in turn and then with the last; 0 stands for never answering.
It ends when its standard input does.
"""

import errno
import json
import socket
import ssl
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path

folder = Path(sys.argv[1])
statuses = [int(status) for status in sys.argv[2].split(",")]
numbers = count(1)


def publish(name: str, text: str) -> None:
    draft = folder / f"{name}.draft"
    draft.write_text(text)
    draft.rename(folder / name)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])).decode())
        number = next(numbers)
        request = {"path": self.path, "headers": dict(self.headers), "body": body}
        publish(str(number), json.dumps(request))
        status = statuses[min(number, len(statuses)) - 1]
        if not status:
            threading.Event().wait()
        self.send_response_only(status)
        self.end_headers()


class Server6(ThreadingHTTPServer):
    address_family = socket.AF_INET6


def listen() -> list[ThreadingHTTPServer]:
    """Takes one port on each address that `localhost` may stand for."""
    while True:
        first = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        try:
            return [first, Server6(("::1", first.server_port), Handler)]
        except OSError as error:
            if error.errno != errno.EADDRINUSE:  # there is no IPv6
                return [first]
            first.server_close()


servers = listen()
for server in servers:
    if sys.argv[3:]:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(sys.argv[3])
        if sys.argv[4:]:
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_verify_locations(sys.argv[4])
        server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
publish("port", str(servers[0].server_port))
sys.stdin.read()
