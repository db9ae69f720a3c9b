"""One server on loopback that is a Python, npm, Cargo, Go, Maven and conda index."""

import base64
import contextlib
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import packages

# Any other name is unknown, so a tool that looks for a newer self finds none.
NAME = r"(warm|\w+tool|fresh\d+)"
HTML, JSON, BYTES = "text/html", "application/json", "application/octet-stream"


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def python_page(name):
    file = f"{name}-1.0.0-py3-none-any.whl"
    return (
        f'<!DOCTYPE html><a href="/wheels/{file}#sha256={sha256(packages.wheel(name))}">{file}</a>'
    )


def npm_page(url, name):
    digest = base64.b64encode(hashlib.sha512(packages.npm(name)).digest()).decode()
    dist = {"tarball": f"{url}/npm/{name}/-/{name}-1.0.0.tgz", "integrity": f"sha512-{digest}"}
    versions = {"1.0.0": {**packages.npm_manifest(name), "dist": dist}}
    return {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": versions}


def cargo_page(name):
    checksum = sha256(packages.crate(name))
    return {"name": name, "vers": "1.0.0", "deps": [], "features": {}, "cksum": checksum}


def conda_page(subdir):
    data = packages.conda("condatool")
    record = {**packages.conda_record("condatool"), "sha256": sha256(data), "size": len(data)}
    listed = {"condatool-1.0.0-0.tar.bz2": record} if subdir == "noarch" else {}
    return {"info": {"subdir": subdir}, "packages": listed, "packages.conda": {}}


def routes(url):
    go, maven = f"/go/example.test/{NAME}", f"/maven/example/{NAME}/1.0.0/[^/]+"
    return [
        (f"/simple/{NAME}/", HTML, python_page),
        (f"/wheels/{NAME}-1.0.0-py3-none-any.whl", BYTES, packages.wheel),
        (f"/npm/{NAME}", JSON, lambda name: npm_page(url, name)),
        (f"/npm/{NAME}/-/.+", BYTES, packages.npm),
        ("/cargo/config.json", JSON, lambda: {"dl": f"{url}/crates"}),
        (f"/cargo/../../{NAME}", JSON, cargo_page),
        (f"/crates/{NAME}/1.0.0/download", BYTES, packages.crate),
        (f"{go}/@v/list", BYTES, lambda name: "v1.0.0\n"),
        (f"{go}/@v/v1.0.0.info", JSON, lambda name: {"Version": "v1.0.0"}),
        (f"{go}/@v/v1.0.0.mod", BYTES, packages.go_mod),
        (f"{go}/@v/v1.0.0.zip", BYTES, packages.go_module),
        (f"{maven}.pom", BYTES, packages.pom),
        (f"{maven}.jar", BYTES, packages.jar),
        ("/conda/([^/]+)/repodata.json", JSON, conda_page),
        (f"/conda/noarch/{NAME}-1.0.0-0.tar.bz2", BYTES, packages.conda),
    ]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        for pattern, kind, make in self.server.routes:
            if match := re.fullmatch(pattern, self.path):
                body = make(*match.groups())
                body = json.dumps(body) if kind == JSON else body
                body = body.encode() if isinstance(body, str) else body
                self.server.served.append(self.path)
                self.send_response(200)
                self.send_header("Content-Type", kind)
                self.send_header("Content-Length", str(len(body)))
                # As real indexes do. Without it, some tools keep nothing.
                self.send_header("Cache-Control", "max-age=600")
                self.end_headers()
                if self.command == "GET":
                    self.wfile.write(body)
                return
        self.send_error(404)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


class Index:
    def __init__(self, home):
        self.address = ("127.0.0.1", home.port)
        self.routes = routes(home.index)

    @contextlib.contextmanager
    def serving(self):
        """Yields the list of paths served. At any other time, the port is closed."""
        with ThreadingHTTPServer(self.address, Handler) as server:
            server.routes, server.served = self.routes, []
            threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
            try:
                yield server.served
            finally:
                server.shutdown()
