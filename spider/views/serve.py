"""`spider serve`: an HTTP server on loopback for one mirror.

A request's path is only ever looked up as a URL in the crawl db, and never joined to a folder, so
nothing but the mirror's files can be reached.
"""

import errno
import io
import re
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import Any, BinaryIO
from urllib.parse import parse_qs

from spider.content import types
from spider.content.links import Kind
from spider.content.urls import split_fragment
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.database import explaining_read_errors, state_path
from spider.db.rows import Row
from spider.errors import SpiderError
from spider.mirror.history import file_of
from spider.policy.actions import action_in
from spider.views.render import render
from spider.views.report import report_page
from spider.views.search import Index
from spider.views.site import OTHER_HOSTS, OWN, Site
from spider.wording import tell

DEFAULT_PORT = 8000
MOST_MISSING = 10_000
_RANGE = re.compile(r"bytes=(\d{0,18})-(\d{0,18})", re.A)


class MirrorServer(ThreadingHTTPServer):
    """Each connection has a thread, and each request opens the db. `_lock` guards `missing`."""

    request_queue_size = 128

    def __init__(
        self, db: CrawlDb, host: str | None, port: int | None, on_missing: Callable[[str], None]
    ) -> None:
        self.folder, self.at, self.site = db.folder, db.at, Site(db, host)
        self.missing: set[str] = set()
        self.missing_file = state_path(db.folder, "missing.txt")
        self._on_missing = on_missing
        self._lock = threading.Lock()
        for candidate in (DEFAULT_PORT, 0) if port is None else (port,):
            try:
                super().__init__(("127.0.0.1", candidate), _Handler)
                break
            except OSError as error:
                if port is not None or error.errno != errno.EADDRINUSE:
                    raise SpiderError(
                        f"cannot listen on port {candidate}: {error.strerror}"
                    ) from None
        self.port = self.socket.getsockname()[1]
        self.address = f"http://127.0.0.1:{self.port}"

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # HTTPServer's own would ask DNS for this machine's name

    def note_missing(self, url: str) -> None:
        with self._lock:
            if url not in self.missing and len(self.missing) < MOST_MISSING:
                with (
                    suppress(OSError),
                    open(self.missing_file, "a" if self.missing else "w") as file,
                ):
                    file.write(f"{url}\n")
                self.missing.add(url)
                self._on_missing(url)

    def handle_error(self, *_: Any) -> None:
        if not isinstance(error := sys.exception(), ConnectionError):  # browsers hang up at will
            tell(f"spider: a request failed: {error!r}")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: MirrorServer

    def do_GET(self) -> None:
        # Another site could point its own name at 127.0.0.1, and read the mirror through a browser.
        if self.headers.get("Host", "").lower().partition(":")[0] not in ("127.0.0.1", "localhost"):
            self._message(403, "Wrong host name", f"Use {self.server.address}/.")
            return
        # The base class rewrites a path that starts with two slashes.
        target = self.requestline.split()[1].encode("latin-1").decode(errors="replace")
        try:
            with (
                explaining_read_errors(self.server.folder),
                CrawlDb(self.server.folder, at=self.server.at) as db,
            ):
                if target.startswith(OWN) and not target.startswith(OTHER_HOSTS):
                    self._own_page(db, *target.removeprefix(OWN).partition("?")[::2])
                else:
                    self._mirrored(db, target)
        except SpiderError as error:
            self._message(500, "The mirror cannot be read", str(error))

    do_HEAD = do_GET

    def log_message(self, *_: Any) -> None:
        pass

    def _mirrored(self, db: CrawlDb, target: str) -> None:
        site = self.server.site
        url = site.url_for(target)
        row, exact = site.find(db, url) if url else (None, False)
        if row and row.location:
            location, fragment = split_fragment(row.location)
            known = db.find(location)
            status = row.status if row.status in (301, 302, 303, 307, 308) else 302
            self._redirect(
                status or 302, (site.link_to(db, known) if known else location) + fragment
            )
        elif row:
            self._file(db, row)
        elif url and "?" not in url and not url.endswith("/") and site.find(db, f"{url}/")[0]:
            self._redirect(302, site.path_for(f"{url}/"))
        elif target == "/" and site.entry != "/":
            self._redirect(302, site.path_for(site.origin + site.entry))
        else:
            self._not_found(db, url)
            return
        if url and row and not exact and row.media not in ("text/html", "application/xhtml+xml"):
            self._note_missing(db, url)

    def _not_found(self, db: CrawlDb, url: str | None) -> None:
        known = queries.row_of(db, url) if url else None
        if url:
            self._note_missing(db, url)
        why = (
            f"{known.state}: {known.reason or 'not fetched yet'}"
            if known
            else "No saved page links to it."
        )
        self._message(404, "Not in the mirror", why, url)

    def _note_missing(self, db: CrawlDb, url: str) -> None:
        """The list becomes seeds, so no other site, other host or action may get onto it."""
        is_from_elsewhere = self.headers.get("Sec-Fetch-Site") == "cross-site"
        if not self.server.site.is_own(url) or is_from_elsewhere or self.server.at is not None:
            return
        known = db.find(url)
        is_never_fetched = known and known.kinds & (Kind.ACTION | Kind.LIVE)
        if not (is_never_fetched or action_in(url, logged_in=True, is_embedded=False)):
            self.server.note_missing(url)

    def _own_page(self, db: CrawlDb, name: str, query: str) -> None:
        site = self.server.site
        if name == "report":
            self._send(
                200, io.BytesIO(report_page(db, lambda row: site.path_for(row.url), served=True))
            )
        elif name in ("search", ""):
            words, hits = parse_qs(query).get("q", [""])[0], []
            if words.strip():
                with Index(db) as index:
                    hits = [(site.path_for(hit.url), hit) for hit in index.search(words, 30)]
            seeds = [(site.path_for(url), url) for url in site.seeds[:100]]
            self._page(200, "search.html", words=words, hits=hits, seeds=seeds)
        else:
            self._not_found(db, None)

    def _file(self, db: CrawlDb, row: Row) -> None:
        data = self.server.site.document(db, row, self._own_address())
        served_as = row.content_type if row.content_type and row.content_type.isprintable() else ""
        if types.named_type(served_as) in ("", types.TEXT, types.BINARY, types.HTML):
            served_as = f"{row.media}{''.join(served_as.partition(';')[1:])}"
        try:
            body = open(file_of(db, row), "rb") if data is None else io.BytesIO(data)  # noqa: SIM115
        except OSError:
            self._not_found(db, row.url)
        else:
            with body:
                self._send(200, body, served_as)

    def _own_address(self) -> str:
        """By the name that the browser has used, or a script would see another origin."""
        is_named = self.headers.get("Host", "").lower().startswith("localhost")
        return f"http://localhost:{self.server.port}" if is_named else self.server.address

    def _page(self, status: int, template: str, **values: object) -> None:
        self._send(status, io.BytesIO(render(template, **values)))

    def _message(self, status: int, title: str, text: str, url: str | None = None) -> None:
        self._page(status, "message.html", title=title, text=text, url=url)

    def _redirect(self, status: int, location: str) -> None:
        self._send(status, io.BytesIO(), headers={"Location": location})

    def _send(
        self,
        status: int,
        body: BinaryIO,
        content_type: str = "text/html; charset=utf-8",
        headers: dict[str, str] | None = None,
    ) -> None:
        # Without no-cache, a browser would show this site's redirects for the next on this port.
        headers = {"Content-Type": content_type, "Cache-Control": "no-cache", **(headers or {})}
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
