"""What one page asks for during one visit, and the mirror lacks."""

import threading
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Protocol

from spider.content.urls import split_fragment
from spider.crawler.errands import Errand
from spider.policy.busters import without_busters
from spider.policy.buttons import Why, continues
from spider.policy.calls import Call, without_key

MOST_MISSES = 1000
MOST_QUERIES = 500  # on one path, as an endless list or a poll makes them


class Supplier(Protocol):
    """A crawl's `Errands` fetch what is missed. `spider verify` only takes note."""

    def fetch(self, errand: Errand) -> bool: ...

    def wait_until_idle(self) -> None: ...


class Misses:
    """The server's threads fetch, and the companion's thread looks on. `_lock` guards it all."""

    def __init__(self, errands: Supplier, page: str) -> None:
        self._errands = errands
        self._page, _ = split_fragment(page)
        self._lock = threading.Lock()
        self._loaded: list[str] | None = None  # by the page itself, before the first click
        self._announced: set[str] = set()
        self._says_it_reads = False  # The last button does, as "Show more" does.
        self._by_path: Counter[str] = Counter()
        self._under_way = 0
        self._brought: list[str] = []

    def blame_clicks(self, loaded: Iterable[str]) -> None:
        """From now on, a request may be the work of a button."""
        with self._lock:
            if self._loaded is None:
                self._loaded = [without_busters(url, time.time()) for url in loaded][:MOST_MISSES]

    def announce(self, urls: Iterable[str], *, says_it_reads: bool) -> None:
        """The markup of the button that is about to be pressed names these."""
        with self._lock:
            self._says_it_reads = says_it_reads
            self._announced.update(url.partition("?")[0] for url in urls)

    def fetch(self, errand: Errand) -> bool:
        """True if it has brought new content."""
        path = errand.url.partition("?")[0]
        with self._lock:
            is_spent = self._by_path.total() >= MOST_MISSES or self._by_path[path] >= MOST_QUERIES
            if is_spent or errand.why is Why.OPENED:  # the probe reports those, as links
                return False
            self._by_path[path] += 1
            self._under_way += 1
            why = self._why(without_key(errand.url), path)
        is_new = False
        try:
            is_new = self._errands.fetch(errand._replace(source=self._page, why=why))
        finally:
            with self._lock:
                self._under_way -= 1
                if is_new:
                    self._brought.append(errand.url)
        return is_new

    def fetch_all(self, requests: Mapping[str, tuple[str, Call | None]]) -> bool:
        """Given what the page meant to use each URL as, and how it has asked."""
        brought = [
            self.fetch(Errand(without_busters(url, time.time()), "", Why.WANTED, *how))
            for url, how in requests.items()
        ]
        return any(brought)

    def wait_for_all(self) -> None:
        """Until the crawl has nothing left to fetch. That time is the site's."""
        with self._lock:
            self._under_way += 1
        try:
            self._errands.wait_until_idle()
        finally:
            with self._lock:
                self._under_way -= 1

    def are_under_way(self) -> bool:
        with self._lock:
            return bool(self._under_way)

    def brought(self) -> list[str]:
        """The URLs that have brought new content, in order."""
        with self._lock:
            return list(self._brought)

    def _why(self, url: str, path: str) -> Why:
        if self._loaded is None or continues(url, self._loaded):
            return Why.LOADED
        return Why.ANNOUNCED if path in self._announced or self._says_it_reads else Why.CLICKED
