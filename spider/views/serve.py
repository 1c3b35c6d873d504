"""`spider serve`: an HTTP server on loopback for one mirror.

A request's path is only ever looked up as a URL in the crawl db, and never joined to a folder, so
nothing but the mirror's files can be reached.
"""

import errno
import io
import json
import re
import secrets
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from http.server import ThreadingHTTPServer
from socketserver import TCPServer
from typing import Any
from urllib.parse import parse_qs

from spider.content import types
from spider.content.links import Kind
from spider.content.urls import normalize, split_fragment, split_host
from spider.crawler.errands import Errand, Stopped
from spider.crawler.renderings import may_act
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.database import explaining_read_errors
from spider.db.rows import Row
from spider.errors import SpiderError
from spider.fetch.examine import REDIRECTS
from spider.mirror.history import file_of
from spider.policy.busters import without_busters
from spider.policy.buttons import Why
from spider.policy.calls import LARGEST_BODY, Call
from spider.policy.opinions import Opinion
from spider.views import accounts
from spider.views.bar import bar_for
from spider.views.calls import FULL_LOADS, Variant, variant_for
from spider.views.lookup import look_up
from spider.views.missing import Missing
from spider.views.own_pages import own_page, run_shown
from spider.views.recording import Recording
from spider.views.records import find_row
from spider.views.responder import Responder
from spider.views.site import Site, Viewpoint
from spider.wording import tell

OWN = "/_spider/"
OTHER_HOSTS = f"{OWN}from/"  # then the scheme, the host and the path
DEFAULT_PORT = 8000


class MirrorServer(ThreadingHTTPServer):
    """Each connection has a thread, and each request opens the db.

    Any thread may replace `site` or `recording`, in one assignment.
    """

    request_queue_size = 128

    def __init__(
        self,
        db: CrawlDb,
        host: str | None,
        port: int | None,
        on_missing: Callable[[str], None] | None,
        fetch: Callable[[Errand], object] | None = None,
    ) -> None:
        """Given `fetch`, a request for what the mirror lacks waits until that has been called."""
        self.folder, self.at, self.site = db.folder, db.at, Site(db, host)
        self.missing = Missing(db.folder, on_missing)
        self.recording: Recording | None = None
        self._fetch = fetch
        # A cookie of this name holds the run that a browser has stepped to. It ends with us.
        self.cookie = f"spider-run-{secrets.token_hex(4)}"
        # Of the crawl's own Chromium. It can reach no other host, and must be seen to try.
        self.browser_account: int | None = None
        self._host = host
        self._is_private = db.meta.was_logged_in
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

    @property
    def fetch(self) -> Callable[[Errand], object] | None:
        return self.recording.fetch if self.recording else self._fetch

    def look_for_new_hosts(self, db: CrawlDb) -> bool:
        """A crawl may be adding to the mirror. True if it has."""
        if is_newer := db.meta.tick != self.site.tick and not db.is_past:
            self.site = Site(db, self._host)
        return is_newer

    def verify_request(self, request: Any, client_address: Any) -> bool:
        """Loopback is open to every account, and a logged-in mirror is for its owner's alone."""
        guest = self.browser_account
        return not self._is_private or accounts.is_ours(client_address, self.socket, guest)

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # HTTPServer's own would ask DNS for this machine's name

    def handle_error(self, *_: Any) -> None:
        if not isinstance(error := sys.exception(), ConnectionError):  # browsers hang up at will
            tell(f"spider: a request failed: {error!r}")


class _Handler(Responder):
    server: MirrorServer
    _body: bytes | None = None  # of a POST

    def do_GET(self) -> None:
        name, port = split_host(self.headers.get("Host", "").lower())
        # Scripts must know the first site by the name that the browser uses for it.
        by_name = name == "localhost" or self._source().startswith("http://localhost:")
        own_name = "localhost" if by_name and name != "127.0.0.1" else "127.0.0.1"
        self._port = port or self.server.port  # a tunnel may lead here from another
        self._addresses = self.server.site.addresses(own_name, self._port)
        asker = "/".join(self.headers.get("Origin", "").split("/")[:3])
        self.is_for_any_origin = False
        self.allowed_origin = asker if self._addresses.is_ours(asker) else ""
        # Another site could point its own name at 127.0.0.1, and read the mirror through a browser.
        if not (origin := self._addresses.origin_at(name)):
            self.send_message(403, "Wrong host name", f"Use {self.server.address}/.")
            return
        if self._is_barred(origin):
            self.send_message(
                403, "Not for other sites", "Only the mirror's own pages may load this."
            )
            return
        self.is_for_any_origin = self._is_foreign() or self._addresses.is_ours(self._source())
        # The base class rewrites a path that starts with two slashes.
        target = self.requestline.split()[1].encode("latin-1").decode(errors="replace")
        try:
            with (
                explaining_read_errors(self.server.folder),
                CrawlDb(self.server.folder, at=self._run_shown()) as db,
            ):
                if target.startswith(OWN) and self.server.look_for_new_hosts(db):
                    self._addresses = self.server.site.addresses(own_name, self._port)
                self._is_past = db.is_past
                view = Viewpoint(db, self.server.site, self._addresses, origin)
                if self.command == "OPTIONS":
                    self._allow_any_header()
                elif target == OWN[:-1]:
                    self.send_redirect(302, OWN)
                elif target.startswith(OWN) and not target.startswith(OTHER_HOSTS):
                    self._own_page(db, view, *target.removeprefix(OWN).partition("?")[::2])
                else:
                    self._mirrored(db, view, target)
        except SpiderError as error:
            self.send_message(500, "The mirror cannot be read", str(error))
        except TimeoutError:
            self.send_page(504, "waiting.html")

    do_HEAD = do_OPTIONS = do_GET

    def do_POST(self) -> None:
        """It is only looked up, as a GET is."""
        length = self.headers.get("Content-Length", "")
        if not re.fullmatch("[0-9]{1,9}", length) or int(length) > LARGEST_BODY:
            self.close_connection = True
            self.send_message(413, "Not in the mirror", "A mirror takes no uploads.")
            return
        self._body = self.rfile.read(int(length))
        try:
            self.do_GET()
        finally:
            self._body = None

    def _mirrored(self, db: CrawlDb, view: Viewpoint, target: str) -> None:
        site = self.server.site
        if target.startswith(OTHER_HOSTS):
            url = normalize(target.removeprefix(OTHER_HOSTS).replace("/", "://", 1))
        else:
            url = normalize(view.origin + self._addresses.to_live(target))
        if not url or not target.startswith("/") or "Upgrade" in self.headers:
            self._not_found(db, None)
            return
        key, header = Variant()
        if call := self._call():
            key, header = variant_for(db, without_busters(url, now := time.time()), call, now)
        if key and (row := self._find_variant(db, key, url)):
            self._answer(db, view, row)
        elif header:
            self._refuse_variant(header, view.link_to(url))
        elif row := self._find(db, url):
            self._answer(db, view, row)
        elif "?" not in url and not url.endswith("/") and look_up(db, f"{url}/").row:
            self.send_redirect(302, view.link_to(f"{url}/"))
        elif url == f"{site.origin}/" and site.entry != "/":
            self.send_redirect(302, view.link_to(site.origin + site.entry))
        elif self._is_navigation() and site.has_only_assets(url):
            self.send_redirect(302, url)  # the address was turned into ours along with the assets'
        else:
            self._note_missing(db, url)
            self._not_found(db, url)

    def _find(self, db: CrawlDb, url: str) -> Row | None:
        answer = look_up(db, url)
        if answer.is_lacking and self.server.fetch and self._is_asked_by_the_mirror(url):
            with suppress(Stopped):
                self.server.fetch(self._errand(url))
            db.reload()  # what we have read of the rows is out of date
            answer = look_up(db, url)
        if answer.row and answer.is_lacking:
            self._note_missing(db, url)
        return answer.row

    def _find_variant(self, db: CrawlDb, key: str, url: str) -> Row | None:
        row = find_row(db, key)
        is_untried = not (row and row.fetched_at)
        if is_untried and self.server.fetch and self._is_asked_by_the_mirror(url):
            with suppress(Stopped):
                self.server.fetch(self._errand(url)._replace(url=key))
            db.reload()
            row = find_row(db, key)
        return row if row and (row.path or row.location) else None

    def _answer(self, db: CrawlDb, view: Viewpoint, row: Row) -> None:
        is_copy = row.location and row.status not in REDIRECTS
        if is_copy and (row.location or "").partition("?")[0] == row.url.partition("?")[0]:
            row = queries.landing_row(db, row.url) or row  # Its scripts may read the query.
        if row.location:
            location, fragment = split_fragment(row.location)
            if self.server.fetch and not self._addresses.local(location):
                self.server.look_for_new_hosts(db)
                self._addresses = view.addresses = self.server.site.addresses(
                    "127.0.0.1", self._port
                )
            status = row.status if row.status in REDIRECTS else 302
            self.send_redirect(status or 302, view.link_to(location) + fragment)
            return
        is_opened = self.headers.get("Sec-Fetch-Dest") in ("document", "iframe", "frame")
        is_for_the_crawl = self.server.browser_account is not None
        has_bar = row.media == types.HTML and self._is_navigation() and not is_for_the_crawl
        bar = bar_for(db, row, self._key_of_recording()) if has_bar else ""
        data = view.content(row, is_opened=is_opened, bar=bar)
        is_guarded = row.media in (*types.MARKUP, types.SCRIPT) and not is_for_the_crawl
        headers = {"Content-Security-Policy": view.policy_for(row)} if is_guarded else {}
        if is_for_the_crawl:  # By this it tells a new answer from one that it has had.
            headers["ETag"] = f'"{row.digest}"'
        served_as = row.content_type if row.content_type and row.content_type.isprintable() else ""
        if types.named_type(served_as) in ("", types.TEXT, types.BINARY, types.HTML):
            served_as = f"{row.media}{''.join(served_as.partition(';')[1:])}"
        try:
            body = open(file_of(db, row), "rb") if data is None else io.BytesIO(data)  # noqa: SIM115
        except OSError:
            self._note_missing(db, row.url)
            self._not_found(db, row.url)
        else:
            with body:
                self.send(200, body, served_as, headers)

    # Who asks, and for what

    def _run_shown(self) -> int | None:
        """The one that this browser has stepped to, or else that of --at. 0 is the newest."""
        found = re.search(rf"{self.server.cookie}=(\d{{1,9}})\b", self.headers.get("Cookie", ""))
        return int(found[1]) or None if found else self.server.at

    def _key_of_recording(self) -> str | None:
        recording = self.server.recording
        return recording.key if recording and not self._is_past else None

    def _source(self) -> str:
        return self.headers.get("Origin") or self.headers.get("Referer", "")

    def _is_navigation(self) -> bool:
        return self.headers.get("Sec-Fetch-Dest") == "document"

    def _call(self) -> Call | None:
        if self.headers.get("Sec-Fetch-Dest", "empty") != "empty" and self._body is None:
            return None
        to_live = self._addresses.to_live
        body = self._body and to_live(self._body.decode("latin-1")).encode("latin-1")
        return Call.of({name: to_live(value) for name, value in self.headers.items()}, body)

    def _is_asked_by_the_mirror(self, url: str) -> bool:
        """No other site may get a URL fetched, or onto the list, and no other host is meant."""
        return not self._is_foreign() and bool(self._addresses.local(url)) and not self._is_past

    def _is_barred(self, origin: str) -> bool:
        """A person may follow a link to the mirror, but another site's page may load nothing.

        A page of ours that sends no referrer looks foreign to the hosts of its assets.
        """
        if not self._is_foreign() or self._is_navigation():
            return False
        return bool(self._source()) or not self.server.site.has_only_assets(f"{origin}/")

    def _is_foreign(self) -> bool:
        """Whether a page of another origin has asked. A port is enough to make it one."""
        relation, source = self.headers.get("Sec-Fetch-Site"), self._source()
        if relation in ("same-origin", "none") or not (relation or source):
            return False
        return not self._addresses.is_ours(source)

    def _errand(self, url: str) -> Errand:
        source = self._addresses.to_live(self.headers.get("Referer", ""))
        why = Why.OPENED if self._is_navigation() else Why.WANTED
        destination = self.headers.get("Sec-Fetch-Dest", "")
        return Errand(without_busters(url, time.time()), source, why, destination, self._call())

    def _note_missing(self, db: CrawlDb, url: str) -> None:
        """`spider add` fetches the whole list, so what may act stays off it."""
        known = db.find(url)
        if not self._is_asked_by_the_mirror(url):
            return
        if known and may_act(known):
            return
        refusal = self._errand(url).refusal(logged_in=db.meta.may_be_logged_in)
        if refusal == Opinion.PRESSED and not (known and known.kinds & Kind.FETCHED):
            self.server.missing.note_doubtful(without_busters(url, time.time()))
        elif refusal != Opinion.ACTS:
            self.server.missing.note(db, without_busters(url, time.time()))

    # Answers of our own

    def _refuse_variant(self, header: str, page: str) -> None:
        status, instruction = FULL_LOADS.get(header, (404, ""))
        self.send(status, io.BytesIO(), headers={instruction: page} if instruction else {})

    def _allow_any_header(self) -> None:
        asked = re.findall(r"[\w-]+", self.headers.get("Access-Control-Request-Headers", ""), re.A)
        self.send(204, io.BytesIO(), headers={"Access-Control-Allow-Headers": ", ".join(asked)})

    def _not_found(self, db: CrawlDb, url: str | None) -> None:
        known = queries.row_of(db, url) if url else None
        why = (
            f"{known.state}: {known.reason or 'not fetched yet'}"
            if known
            else "No saved page links to it."
        )
        has_bar = known and self._is_navigation() and self.server.recording
        copies = (
            [run for run, kept in db.history.starts_of_versions(known.id) if kept] if known else []
        )
        self.send_page(
            404,
            "message.html",
            title="Not in the mirror",
            text=why,
            url=url,
            at=run_shown(db),
            kept_in=copies and (copies[-1], self.path),
            bar=known and has_bar and bar_for(db, known, self._key_of_recording()),
        )

    def _own_page(self, db: CrawlDb, view: Viewpoint, name: str, query: str) -> None:
        asked = {key: values[0] for key, values in parse_qs(query).items()}
        if name == "at":
            self._step_to(db, asked.get("run", ""), asked.get("to", OWN))
        elif name in ("recording", "allow"):
            self._about_recording(db, view, name, asked)
        elif (page := own_page(db, name, asked, view.link_to)) is None:
            self._not_found(db, None)
        else:
            self.send(200, io.BytesIO(page))

    def _step_to(self, db: CrawlDb, run: str, target: str) -> None:
        number = int(run) if re.fullmatch("[0-9]{1,9}", run) else 0
        number = number if number < db.history.last_run() else 0
        is_here = re.fullmatch(r"/(?![/\\])[!-~]*", target)
        cookie = f"{self.server.cookie}={number}; Path=/; HttpOnly; SameSite=Lax"
        self.send(
            302,
            io.BytesIO(),
            headers={"Location": target if is_here else OWN, "Set-Cookie": cookie},
        )

    def _about_recording(
        self, db: CrawlDb, view: Viewpoint, name: str, asked: dict[str, str]
    ) -> None:
        recording, number = self.server.recording, asked.get("number", "")
        if not (
            recording
            and secrets.compare_digest(asked.get("key", "").encode(), recording.key.encode())
        ):
            self.send_message(403, "Only for the bar", "It comes with each page while recording.")
            return
        if name == "allow" and self._body is not None and re.fullmatch("[0-9]{1,9}", number):
            with suppress(Stopped):
                recording.allow(int(number))
        news = json.dumps(recording.news(db, view.link_to)).encode()
        self.send(200, io.BytesIO(news), types.JSON)
