"""A scripted web server on loopback. It speaks raw bytes, so that it can speak them wrongly."""

import hashlib
import random
import socket
import ssl
import struct
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from socketserver import StreamRequestHandler, ThreadingTCPServer

CLOSE, RESET, HANG = "close", "reset", "hang"
SO_TIMESTAMPNS = 35  # from asm-generic/socket.h; Python has no name for it
TYPES = {
    "css": "text/css",
    "js": "text/javascript",
    "json": "application/json",
    "png": "image/png",
    "svg": "image/svg+xml",
    "txt": "text/plain",
    "xml": "application/xml",
    "bin": "application/octet-stream",
}


@dataclass(frozen=True)
class Reply:
    body: bytes | str = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    type: str | None = None  # by the path's ending, if not given


def raw(*steps):
    """Bytes to send, functions to call, and perhaps CLOSE, RESET or HANG at the end."""
    return steps


def redirect(location, status=302, **headers):
    return Reply("", status, {"Location": location, **headers})


def page(*links, text=""):
    return f"<!doctype html><meta charset=utf-8>{text}" + "".join(
        f'<a href="{to}">link</a>' for to in links
    )


def in_turn(*replies):
    """The last one repeats."""
    left = list(replies)
    return lambda request: left.pop(0) if len(left) > 1 else left[0]


UNPROMPTED = {"/favicon.ico", "/sitemap.xml"}


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    connection: int
    began: float
    status: int | None = None
    version: str = "1.1"
    body: bytes = b""


class Site(ThreadingTCPServer):
    """`routes` maps a target, or "*", to text, bytes, a Reply, `raw` steps or a function."""

    daemon_threads = True
    most_streams = 100  # over HTTP/2
    greeting = None  # bytes to send there, in place of all else
    after_settings = b""  # or only after the first frame
    request_queue_size = 128

    def __init__(self, routes, address="127.0.0.1", tls=None):
        self.address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
        super().__init__((address, 0), _Conversation)
        self.socket.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)  # connections inherit it
        self.routes, self.tls, self.log = dict(routes), tls, []
        self.address, self.port = self.server_address[:2]
        self.host = f"[{address}]:{self.port}" if ":" in address else f"{address}:{self.port}"
        self.connections = self.open_requests = self.peak = 0
        self.changed = threading.Condition()
        self.closed = threading.Event()
        self._thread = threading.Thread(target=self._accept, name="test server", daemon=True)
        self._thread.start()

    def url(self, path="/", host=None):
        authority = f"{host}:{self.port}" if host else self.host
        return f"{'https' if self.tls else 'http'}://{authority}{path}"

    @property
    def folder(self):
        return f"{self.address}_{self.port}"

    def paths(self):
        """Without what every crawl asks for unprompted, unless the site has it."""
        unprompted = {"/robots.txt"} | (UNPROMPTED - self.routes.keys())
        return [request.path for request in self.log if request.path not in unprompted]

    def requests(self, path):
        return [request for request in self.log if request.path == path]

    def values_of(self, header):
        return {request.headers[header] for request in self.log if header in request.headers}

    def wait_for(self, condition):
        with self.changed:
            assert self.changed.wait_for(condition, timeout=40), "the server waited in vain"

    def close(self):
        if not self.closed.is_set():
            self.closed.set()
            self.socket.shutdown(socket.SHUT_RDWR)
            self._thread.join()
            self.server_close()

    def handle_error(self, request, client_address):
        import sys

        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)

    def _accept(self):
        with suppress(OSError):
            while True:
                self.process_request(*self.socket.accept())


class _Conversation(StreamRequestHandler):
    disable_nagle_algorithm = True

    def setup(self):
        threading.current_thread().name = "test server"
        with self.server.changed:
            self.server.connections += 1
            self.number = self.server.connections
        if self.server.tls:
            self.request = self.server.tls.wrap_socket(self.request, server_side=True)
        super().setup()

    def handle(self):
        site = self.server
        if site.tls and self.request.selected_alpn_protocol() == "h2":
            from tests.support.http2 import Http2Conversation

            return Http2Conversation(site, self.request, self.number).run()
        while True:
            arrived = self.next_arrival()
            if not (line := self.rfile.readline().decode("latin-1").split()):
                return None
            headers = {}
            while header := self.rfile.readline().decode("latin-1").strip():
                name, _, value = header.partition(":")
                headers[name.lower()] = value.strip()
            request = Request(line[0], line[1], headers, self.number, arrived or time.time())
            request.body = self.rfile.read(int(headers.get("content-length", 0)))
            with site.changed:
                site.log.append(request)
                site.open_requests += 1
                site.peak = max(site.peak, site.open_requests)
                site.changed.notify_all()
            route = site.routes.get(request.path, site.routes.get("*", Reply("missing", 404)))
            while callable(route):
                route = route(request)
            with site.changed:
                site.open_requests -= 1
            if not all(
                map(self.perform, route if isinstance(route, tuple) else [encode(route, request)])
            ):
                return None

    def next_arrival(self):
        """When the kernel received the next request. This thread may come to look much later."""
        if self.server.tls:
            return None
        _, notes, _, _ = self.request.recvmsg(1, 64, socket.MSG_PEEK)
        for _, _, stamp in notes:
            seconds, nanoseconds = struct.unpack("ll", stamp)
            return seconds + nanoseconds / 1e9
        return None

    def perform(self, step):
        if callable(step):
            step(self.request)
        elif isinstance(step, bytes):
            self.request.sendall(step)
        elif step == RESET:
            self.request.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.rfile.close()
            self.request.close()
        elif step == HANG:
            self.request.recv(1)  # until the client gives up
        return not isinstance(step, str)

    def finish(self):
        super().finish()
        if isinstance(self.request, ssl.SSLSocket):
            self.request.close()


def encode(reply, request):
    reply = reply if isinstance(reply, Reply) else Reply(reply)
    body = reply.body.encode() if isinstance(reply.body, str) else reply.body
    ending = request.path.partition("?")[0].rpartition(".")[2]
    headers = {"Content-Type": reply.type or TYPES.get(ending, "text/html")}
    if reply.status == 200:
        headers["ETag"] = f'"{hashlib.md5(body).hexdigest()}"'
    headers = {
        name: value for name, value in (headers | reply.headers).items() if value is not None
    }
    if "ETag" in headers and request.headers.get("if-none-match") == headers["ETag"]:
        reply, body = replace(reply, status=304), b""
    request.status = reply.status
    lines = [f"HTTP/1.1 {reply.status} X", f"Content-Length: {len(body)}"]
    lines += [f"{name}: {value}" for name, value in headers.items()]
    return "\r\n".join([*lines, "", ""]).encode("latin-1") + body


def web_of(count):
    """A site of `count` pages that link all over, with an asset, a redirect and a dead link."""
    routes = {
        f"/d{n % 3}/{n}.html": page(
            *(
                f"/d{m % 3}/{m}.html"
                for m in ((n * 2 + 1) % count, (n * 2 + 2) % count, n * 7 % count)
            ),
            "/moved" if n % 4 else "/dead.html",
            text=f"<link rel=stylesheet href=/s.css><p>page {n}",
        )
        for n in range(count)
    }
    return routes | {
        "/": page("/d0/0.html"),
        "/moved": redirect("/d1/1.html"),
        "/s.css": "p { background: url(/i.png) }",
        "/i.png": b"\x89PNG" * 100,
    }


def prose(topic, words=60):
    """Made-up words: always the same for one topic, and unlike any other's."""
    dice = random.Random(str(topic))
    return "<p>" + " ".join("".join(dice.choices("abcdefghij", k=6)) for _ in range(words)) + "</p>"


def handbook(count=12, frame="{}"):
    """A front page and `count` topics with texts of their own, a style sheet and a picture."""

    def framed(title, *links):
        head = f"<title>{title}</title><link rel=stylesheet href=/s.css><img src=/logo.png>"
        return page(*links, text=head + frame.format(f"<h1>{title}</h1>{prose(title)}"))

    topics = {f"/topic-{n}": framed(f"Topic {n}", "/") for n in range(count)}
    return {"/": framed("Home", *topics), **topics, "/s.css": "p {}", "/logo.png": b"logo"}


def notice(request):
    """One page for every URL, with a request id, as a maintenance page has."""
    text = f"<h1>Down for maintenance</h1><p>We will be back soon. Request {request.began}"
    return Reply(text, type="text/html")
