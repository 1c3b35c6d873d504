"""Tries pages in Chromium as the crawl's browser would, but fetches nothing and keeps nothing."""

import asyncio
import re
import threading
from collections import deque
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from typing import NamedTuple
from urllib.parse import unquote
from zlib import crc32

from spider.browser.chromium import Chromium, in_parallel
from spider.browser.misses import Misses
from spider.browser.sampling import Sampler
from spider.browser.tab import Tab
from spider.browser.visit import BrowsingStats, Visit
from spider.content.links import Kind
from spider.content.text import text_of
from spider.crawler.errands import Errand
from spider.crawler.renderings import (
    DomSnapshot,
    Taken,
    is_page_of_the_mirror,
    looks_like_an_error,
    may_be_asked_for,
    read_snapshot,
)
from spider.db.crawldb import CrawlDb
from spider.db.rows import Row
from spider.policy.buttons import Why
from spider.policy.calls import without_key
from spider.verify.findings import Progress

FEWEST_PAGES, MOST_PAGES = 30, 100  # of a mirror that has so many, and so many kinds
MOST_ROUTES = 30  # that the mirror has no row for
MOST_PRESSES = 60  # of "load more", since a calendar's button goes on for ever
_SHOWS_MORE_THAN_TEXT = re.compile(
    r"<(?:img|svg|canvas|video|audio|i?frame|embed|object|input|template shadowroot)"
).search


def sample_of(db: CrawlDb, rows: list[Row], first: list[str]) -> list[Row]:
    """One page of each kind before a second of any. The URLs in `first` must be among them."""
    sampler, kinds = Sampler(0), dict[object, list[Row]]()
    sampler.plan(db, rows)
    for row in rows:
        kinds.setdefault(sampler.kind_of(row), []).append(row)
    for members in kinds.values():  # The rest of a kind are taken from all over it.
        members[1:] = sorted(members[1:], key=lambda row: crc32(row.url.encode()))
    in_turns = filter(None, chain.from_iterable(zip_longest(*kinds.values())))
    must = [row for row in rows if row.url in first]
    size = min(max(len(kinds) + len(must), FEWEST_PAGES), MOST_PAGES)
    return list({row.id: row for row in chain(must, in_turns)}.values())[:size]


class Miss(NamedTuple):
    errand: Errand
    is_for_a_link: bool = False  # A router has asked, when a link was clicked.
    is_live: bool = False  # The page has asked the web for it, and not the mirror.


@dataclass
class Outcome:
    """What one page has done."""

    row: Row
    misses: list[Miss] = field(default_factory=list)
    links: list[str] = field(default_factory=list)  # to pages that the crawl db has never heard of
    routes: list[str] = field(default_factory=list)
    searched: set[str] = field(default_factory=set)  # the paths that were sent the words we typed
    errors: list[str] = field(default_factory=list)
    is_empty: bool = False
    error_shown: str = ""
    trouble: str = ""


class _Witness:
    """Stands where a crawl has its `Errands` and `Renderings`, for one visit.

    The server's threads and the browser's helpers call it. `_lock` guards the outcome.
    """

    def __init__(self, folder: str, row: Row, *, may_be_logged_in: bool) -> None:
        self.outcome = Outcome(row)
        self.may_be_logged_in = may_be_logged_in
        self.visit: Visit
        self.has_left = False  # What comes now is what the page had asked of the web.
        self._folder = folder
        self._lock = threading.Lock()

    def fetch(self, errand: Errand) -> bool:
        url, typed = without_key(errand.url), self.visit.typed
        body = errand.call.body if errand.call and errand.call.body else ""
        sent = unquote(f"{url.partition('?')[2]} {url.rpartition('/')[2]} {body}").lower()
        with self._lock:
            self.outcome.misses.append(Miss(errand, self.visit.is_following_links, self.has_left))
            if typed and typed in sent:
                self.outcome.searched.add(url.partition("?")[0])
        return False

    def wait_until_idle(self) -> None:
        """Nothing is ever under way."""

    def take_page(self, row: Row, snapshot: DomSnapshot) -> Taken:
        text = text_of(snapshot.page)
        with self._lock:
            self.outcome.is_empty = not text and not _SHOWS_MORE_THAN_TEXT(snapshot.page)
            if text and snapshot.unanswered and looks_like_an_error(text, snapshot.unanswered):
                self.outcome.error_shown = text[:200]
        self._note_links(snapshot, Why.LOADED)
        return Taken()

    def take_links(self, row: Row, snapshot: DomSnapshot) -> int:
        self._note_links(snapshot, Why.WANTED)
        return 0

    def only_repeat(self, urls: list[str]) -> bool:
        """A menu that has been used on one page is not used again."""
        return bool(urls)

    def pages_among(self, urls: list[str]) -> set[str]:
        with CrawlDb(self._folder) as db:
            return {url for url in urls if (known := db.find(url)) and is_page_of_the_mirror(known)}

    def _note_links(self, snapshot: DomSnapshot, why: Why) -> None:
        document, _ = read_snapshot(snapshot, logged_in=self.may_be_logged_in)
        with CrawlDb(self._folder) as db:
            new = [
                (url, link.kind)
                for url, link in zip(document.urls, document.links, strict=True)
                if link.kind & (Kind.VISITED | Kind.ROUTE)
                and not db.find(url)
                and may_be_asked_for(url, link, why, logged_in=self.may_be_logged_in)
            ]
        with self._lock:
            self.outcome.routes += (url for url, kind in new if kind & Kind.ROUTE)
            if not document.nofollow:
                self.outcome.links += (url for url, kind in new if not kind & Kind.ROUTE)


def _new_stats() -> BrowsingStats:
    return BrowsingStats(most_answers=MOST_PRESSES)


class Trial:
    """It belongs to the browser's thread."""

    def __init__(self, db: CrawlDb, chromium: Chromium, tabs: list[Tab]) -> None:
        self._folder, self._may_be_logged_in = db.folder, db.meta.may_be_logged_in
        self._chromium, self._tabs = chromium, tabs

    async def of(
        self, rows: list[Row], progress: Progress, *, afresh: bool = False
    ) -> list[Outcome]:
        """With the routes that they lead to. Unless `afresh`, barren controls are soon left."""
        todo, outcomes, routes, stats = deque(rows), list[Outcome](), set[str](), _new_stats()

        async def work_through(tab: Tab) -> None:
            while todo:
                progress(len(outcomes), len(rows) + len(routes))
                outcome = await self._try(tab, todo.popleft(), _new_stats() if afresh else stats)
                outcomes.append(outcome)
                for url in () if afresh else outcome.routes:
                    if (
                        url not in routes
                        and len(routes) < MOST_ROUTES
                        and tab.addresses().local(url)
                    ):
                        routes.add(url)
                        todo.append(outcome.row._replace(url=url, path=None, kinds=Kind.ROUTE))

        await in_parallel(*map(work_through, self._tabs))
        return sorted(outcomes, key=lambda each: (each.row.depth, each.row.url))

    async def _try(self, tab: Tab, row: Row, stats: BrowsingStats) -> Outcome:
        witness = _Witness(self._folder, row, may_be_logged_in=self._may_be_logged_in)
        misses = Misses(witness, row.url)
        witness.visit = visit = Visit(row, tab.addresses(), misses, witness, stats)
        trouble = await tab.run(self._chromium, visit)
        witness.has_left = True
        await asyncio.to_thread(misses.fetch_all, visit.unreached)
        witness.outcome.trouble, witness.outcome.errors = trouble, visit.errors
        return witness.outcome
