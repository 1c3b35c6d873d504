"""A small site that ships with spider, and a server for it on loopback."""

import hashlib
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from urllib.parse import urlsplit

from spider.content.types import expected_type

SITE = Path(__file__).with_name("site")


@contextmanager
def serving(latency: float = 0.0) -> Iterator[str]:
    """Yields the server's URL. It holds each answer back by `latency` seconds."""
    files = {f"/{path.relative_to(SITE)}": path.read_bytes() for path in SITE.rglob("*.*")}
    files = {path.removesuffix("index.html"): body for path, body in files.items()}

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            time.sleep(latency)
            path = urlsplit(self.path).path  # a proxy is sent the whole URL
            body = files.get(path, b"")
            etag = f'"{hashlib.sha256(body).hexdigest()[:16]}"'
            if path not in files:
                self.send_response(404)
            elif self.headers.get("If-None-Match") == etag:
                self.send_response(304)
                body = b""
            else:
                self.send_response(200)
                self.send_header("Content-Type", expected_type(path))
                self.send_header("ETag", etag)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    class Server(ThreadingTCPServer):
        daemon_threads = True
        request_queue_size = socket.SOMAXCONN

        def handle_error(self, *_: object) -> None:
            """A crawler may hang up at any moment."""

    with Server(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.05], name="demo site")
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}/"
        finally:
            server.shutdown()
            thread.join()
