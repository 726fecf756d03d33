"""A proxy on loopback that plants faults in the app behind it, and passes everything else on, WebSockets too."""

import json
import re
import select
import socket
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

from planted.fault import Fault, InPage, OnRequest

HOST = "127.0.0.1"
PLANT = Path(__file__).with_name("plant.js").read_text().strip().rstrip(";")
# A file on the app's origin, since a Content-Security-Policy may forbid an inline script.
SCRIPT_PATH = "/page-extras.js"
SCRIPT_TAG = f'<script src="{SCRIPT_PATH}" charset="utf-8"></script>'.encode()
HOP_HEADERS = {"connection", "keep-alive", "transfer-encoding", "content-length"}
# With these, a page would come compressed or from the cache, and could not be given the script.
PAGE_HEADERS = {"accept-encoding", "if-none-match", "if-modified-since"}
APP_TIMEOUT_SECONDS = 120


class Proxy(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, app_url: str, faults: Sequence[Fault]) -> None:
        super().__init__((HOST, 0), Handler)
        self.url = f"http://{HOST}:{self.server_port}"
        self.app_port = urlsplit(app_url).port or 80
        self.plants = {fault.name: fault.plant for fault in faults if isinstance(fault.plant, OnRequest)}
        #: The names of the faults that the proxy has caused, or that a page has named in a cookie.
        self.triggered: set[str] = set()
        in_page = [{"name": it.name, **asdict(it.plant)} for it in faults if isinstance(it.plant, InPage)]
        self.script = f"({PLANT})({json.dumps(in_page)})".encode() if in_page else b""

    def handle_error(self, request: object, client_address: object) -> None:
        # A browser drops its connections whenever it leaves a page.
        if not isinstance(error := sys.exception(), ConnectionError):
            print(f"the proxy failed: {error!r}", file=sys.stderr)


@contextmanager
def planting(app_url: str, faults: Sequence[Fault]) -> Iterator[Proxy]:
    with Proxy(app_url, faults) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()


def is_aimed_at(plant: OnRequest, method: str, path: str) -> bool:
    return plant.method == ("GET" if method == "HEAD" else method) and re.search(plant.path, path) is not None


def without_field(form: bytes, name: str) -> bytes:
    """Renames a field that has a value, in a URL-encoded or multipart form, so that the app ignores it."""
    return re.sub(rf'(?<=[&"]){name}(?==[^&]|"\r\n\r\n[^\r])'.encode(), b"ignored", form)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Proxy

    def serve(self) -> None:
        self.server.triggered.update(map(unquote, re.findall("planted-([^=]+)=1", self.headers.get("Cookie", ""))))
        if self.headers.get("Upgrade"):
            return self.tunnel()
        if self.path == SCRIPT_PATH:
            return self.answer(HTTPStatus.OK, [("Content-Type", "text/javascript")], self.server.script)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        for name, plant in self.server.plants.items():
            if not (is_aimed_at(plant, self.command, self.path) and re.search(plant.body.encode(), body)):
                continue
            if not plant.drops_field:
                self.server.triggered.add(name)
                return self.fail(plant)
            if (rest := without_field(body, plant.drops_field)) != body:
                self.server.triggered.add(name)
                body = rest
        self.forward(body)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = serve

    def fail(self, plant: OnRequest) -> None:
        if plant.status is None:
            # Returns when the client gives up.
            self.close_connection = True
            self.rfile.read()
            return
        phrase = HTTPStatus(plant.status).phrase
        page = f"<!doctype html><title>{phrase}</title><h1>{phrase}</h1>" if plant.status >= 400 else plant.content
        self.answer(plant.status, [("Content-Type", "text/html"), *plant.headers.items()], page.encode())

    def forward(self, body: bytes) -> None:
        wants_page = "text/html" in self.headers.get("Accept", "")
        left_out = HOP_HEADERS | PAGE_HEADERS if wants_page else HOP_HEADERS
        # The Host header stays, so the app's own links and its check of the origin name the proxy.
        headers = {name: value for name, value in self.headers.items() if name.lower() not in left_out}
        try:
            with closing(HTTPConnection(HOST, self.server.app_port, timeout=APP_TIMEOUT_SECONDS)) as app:
                app.request(self.command, self.path, body or None, headers)
                response = app.getresponse()
                content = response.read()
        except (OSError, HTTPException) as error:
            print(f"the app did not answer {self.command} {self.path}: {error!r}", file=sys.stderr)
            self.close_connection = True
            return
        if wants_page and self.server.script and "text/html" in response.getheader("Content-Type", ""):
            content = re.sub(rb"<head(\s[^>]*)?>", lambda head: head[0] + SCRIPT_TAG, content, count=1)
        self.answer(response.status, response.getheaders(), content)

    def answer(self, status: int, headers: Iterable[tuple[str, str]], content: bytes) -> None:
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() not in HOP_HEADERS:
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def tunnel(self) -> None:
        self.close_connection = True
        lines = [self.requestline, *(f"{name}: {value}" for name, value in self.headers.items()), "", ""]
        with socket.create_connection((HOST, self.server.app_port)) as app:
            app.sendall("\r\n".join(lines).encode("latin-1"))
            while True:
                for source in select.select([app, self.connection], [], [])[0]:
                    if not (chunk := source.recv(1 << 16)):
                        return
                    (self.connection if source is app else app).sendall(chunk)

    def log_message(self, format: str, *args: object) -> None:
        """The run's own log has every request."""
