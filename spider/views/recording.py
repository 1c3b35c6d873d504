"""`spider serve --record`: the server, as a companion of a crawl that fetches what it lacks."""

import secrets
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from spider.content.urls import USUAL_ICON, parameters_of
from spider.crawler.errands import Errand, Errands
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.policy import reasons, words
from spider.policy.buttons import Why
from spider.policy.calls import without_key

PATIENCE = 4.0  # seconds that a person waits for a page before being told that it is slow
MOST_QUERIES = 1000  # on one path, that bring nothing new
MOST_SHOWN = 50
POST_NOT_SENT = "a POST, which may change something"


class Server(Protocol):
    recording: "Recording | None"

    def serve_forever(self) -> None: ...

    def shutdown(self) -> None: ...


class Refusal(NamedTuple):
    errand: Errand
    why: str
    number: int | None  # by which a person can allow it, if that is possible


class Recording:
    """The server's threads share it. `_lock` guards what stands below it."""

    command = "record"

    def __init__(
        self, server: Server, on_ready: Callable[[], None], on_saved: Callable[[str], None]
    ) -> None:
        self.key = secrets.token_urlsafe()  # The bar has it, and the pages' scripts do not.
        self._server, self._on_ready, self._on_saved = server, on_ready, on_saved
        self._began = time.time()
        self._errands: Errands
        self._lock = threading.Lock()
        self._refusals: dict[str, Refusal] = {}  # by URL, the latest last
        self._allowed: set[tuple[object, ...]] = set()
        self._count = 0

    def run(self, errands: Errands) -> None:
        self._errands, errands.most_fruitless = errands, MOST_QUERIES
        self._server.recording = self
        self._on_ready()
        self._server.serve_forever()

    def stop(self) -> None:
        self._server.shutdown()

    def fetch(self, errand: Errand) -> None:
        """Raises TimeoutError if a page takes long. It is still being asked for then."""
        patience = PATIENCE if errand.why is Why.OPENED else None
        with self._lock:
            is_allowed = _kind_of(errand) in self._allowed
        if self._errands.fetch(errand._replace(why=Why.NAMED) if is_allowed else errand, patience):
            self._on_saved(errand.url)
        why, can_be_allowed = self._why_lacking(errand)
        with self._lock:
            self._refusals.pop(errand.url, None)
            self._count += 1
            if why:
                number = self._count if can_be_allowed and not is_allowed else None
                self._refusals[errand.url] = Refusal(errand, why, number)
            if len(self._refusals) > MOST_SHOWN:
                del self._refusals[next(iter(self._refusals))]

    def allow(self, number: int) -> None:
        """A search is allowed once, and not again for each word."""
        with self._lock:
            errands = [each.errand for each in self._refusals.values() if each.number == number]
            self._allowed.update(_kind_of(errand) for errand in errands)
        for errand in errands:
            self.fetch(errand._replace(why=Why.WANTED))

    def news(self, db: CrawlDb, link_to: Callable[[str], str]) -> dict[str, Any]:
        """For the bar."""
        with self._lock:
            refusals = list(reversed(self._refusals.values()))
        total, saved = queries.saved_since(db, self._began, MOST_SHOWN)
        refused = [
            {"url": without_key(errand.url), "why": why, "number": number}
            | {"is_page": errand.why is Why.OPENED, "address": link_to(errand.url)}
            for errand, why, number in refusals
        ]
        return {"total": total, "saved": list(map(without_key, saved)), "refused": refused}

    def _why_lacking(self, errand: Errand) -> tuple[str, bool]:
        """Empty if it is not. Also whether only the guard on buttons has held it."""
        space = self._errands.run.space
        with self._errands.locked():
            row = queries.landing_row(space.db, space.scope.spelling_of(errand.url))
        if row and (row.path or (row.url.endswith(USUAL_ICON) and row.fetched_at)):
            return "", False
        if row:
            return str(row.reason or "the site has not answered"), row.reason == reasons.PRESSED
        if errand.call and errand.is_post:
            return POST_NOT_SENT, errand.call.only_reads(may_post=True)
        return "the guard on actions has kept it out", False


def _kind_of(errand: Errand) -> tuple[object, ...]:
    """Equal for requests that differ only in what is searched for."""
    if errand.is_post:
        return (errand.url,)
    pairs = parameters_of(errand.url)
    rest = (name if words.SEARCHES.fullmatch(name) else (name, value) for name, value in pairs)
    return errand.url.partition("?")[0], *rest
