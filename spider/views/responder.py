"""The part of `spider serve` that is only HTTP: heads, bodies and ranges."""

import io
import re
from http.server import BaseHTTPRequestHandler
from typing import Any, BinaryIO

from spider.views.render import render

_RANGE = re.compile(r"bytes=(\d{0,18})-(\d{0,18})", re.A)


class Responder(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    allowed_origin = ""  # whose scripts may read the answer to this request
    is_for_any_origin = False  # Else the browser itself keeps it from the pages of other origins.

    def log_message(self, *_: Any) -> None:
        pass

    def send_page(self, status: int, template: str, **values: object) -> None:
        self.send(status, io.BytesIO(render(template, served=True, **values)))

    def send_message(self, status: int, title: str, text: str) -> None:
        self.send_page(status, "message.html", title=title, text=text, url=None)

    def send_redirect(self, status: int, location: str) -> None:
        self.send(status, io.BytesIO(), headers={"Location": location})

    def send(
        self,
        status: int,
        body: BinaryIO,
        content_type: str = "text/html; charset=utf-8",
        headers: dict[str, str] | None = None,
    ) -> None:
        # Without no-cache, a browser would show this site's redirects for the next on this port.
        headers = {"Content-Type": content_type, "Cache-Control": "no-cache", **(headers or {})}
        if not self.is_for_any_origin:
            headers["Cross-Origin-Resource-Policy"] = "same-origin"
        if self.allowed_origin:
            headers["Access-Control-Allow-Origin"] = self.allowed_origin
            headers["Access-Control-Allow-Credentials"] = "true"
        size = body.seek(0, io.SEEK_END)
        start, end = 0, size
        if status == 200:
            headers["Accept-Ranges"] = "bytes"
            if span := _wanted_span(self.headers.get("Range", ""), size):
                status, (start, end) = (206, span) if span[0] < span[1] else (416, (0, 0))
                headers["Content-Range"] = f"bytes {f'{start}-{end - 1}' if end else '*'}/{size}"
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(end - start)}).items():
            self.send_header(name, value)
        self.end_headers()
        body.seek(start)
        while self.command != "HEAD" and (piece := body.read(min(end - body.tell(), 256 * 1024))):
            self.wfile.write(piece)


def _wanted_span(header: str, size: int) -> tuple[int, int] | None:
    """One range (RFC 9110, 14.1.2). For anything else the whole file is a right answer."""
    match = _RANGE.fullmatch(header)
    if not match or not (match[1] or match[2]):
        return None
    if not match[1]:
        return max(size - int(match[2]), 0), size
    if match[2] and int(match[2]) < int(match[1]):
        return None
    return int(match[1]), min(int(match[2]) + 1, size) if match[2] else size
