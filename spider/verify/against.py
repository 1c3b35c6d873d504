"""`--against`: whether the mirror holds the URLs of a list, a sitemap or a log."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from spider.config.listing import STANDARD_INPUT, Form, Listing, read_listing
from spider.content import types
from spider.content.links import Kind, UnreadableError
from spider.content.urls import host_of, origin_of, parameters_of, target_of
from spider.crawler.known_secrets import has_had_login
from spider.crawler.remembered import settings_for_update
from spider.crawler.renderings import may_act
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.rows import Row
from spider.mirror.pages import served_bytes
from spider.policy import clutter, reasons, words
from spider.policy.busters import without_busters
from spider.policy.buttons import flips_a_switch, shows_action
from spider.policy.disaster import looks_like_login
from spider.policy.reasons import Reason
from spider.verify.findings import Aside, Findings, Progress, aside_for, why_lacking
from spider.verify.foresight import Foresight
from spider.views.lookup import look_up
from spider.views.site import Site
from spider.views.verdict import Fault


class Absent(NamedTuple):
    url: str
    hits: int
    row: Row | None  # It has a path if only its file is gone.
    aside: Aside | None
    refusal: Reason | None = None  # what would keep `spider add` from fetching it


def check_against(db: CrawlDb, path: str, findings: Findings, progress: Progress) -> None:
    listing = listing_for(db, path)
    absent = list(absent_from(db, listing, progress))
    for url, hits, row, aside, refusal in absent:
        if aside:
            findings.aside(aside, url)
        elif row and row.path:
            findings.fault(Fault("gap", url, f"its file {row.path} is gone", hits=hits))
            findings.mend_by_update()
        else:
            why = str(refusal) if refusal else why_lacking(row)
            findings.fault(Fault("gap", url, why, hits=hits))
            findings.mend_by_add(url, refusal or (row.reason if row else None))
    lacks_sitemap = any(each.url in listing.sitemaps for each in absent)
    if lacks_sitemap and path != STANDARD_INPUT and os.path.isfile(path):
        findings.source = path  # `spider add` then goes on to what those sitemaps list.
    findings.count(Aside.NO_SUCCESS, listing.other_requests)
    findings.count(Aside.UNREAD, listing.unread_lines)
    findings.count(Aside.ELSEWHERE, listing.hits_elsewhere)
    found = findings.verification
    found.against, found.total = listing.name, len(listing.hits) + len(listing.sitemaps)
    found.tried = found.total


def listing_for(db: CrawlDb, path: str) -> Listing:
    site = Site(db, None)
    return read_listing(path, list(dict.fromkeys([site.origin, *map(origin_of, site.seeds)])))


def absent_from(
    db: CrawlDb, listing: Listing, progress: Progress = lambda *_: None
) -> Iterator[Absent]:
    """The most wanted first. The listing gains what its sitemaps list, if the mirror has those."""
    for url in listing.sitemaps:  # It grows meanwhile.
        row = queries.landing_row(db, url)
        if data := row and row.path and served_bytes(db, row):
            with suppress(UnreadableError):
                listing.take_sitemap(data, url)
                continue
        yield Absent(url, 0, None if row and row.path else row, aside_for(row))
    holdings = Holdings(db)
    urls = holdings.merged(listing)
    for done, (url, hits) in enumerate(urls):
        progress(done, len(urls))
        is_held, row = holdings.find(url)
        if is_held:
            continue
        aside = holdings.aside_for(url, row, listing.form)
        refusal = None if aside else holdings.foresight.refusal_of(url)
        is_barred = refusal in (reasons.ACTION, reasons.TRACKER)
        yield Absent(url, hits, row, Aside.LIVE_ONLY if is_barred else aside, refusal)


class Holdings:
    """A log may name a million URLs, so most of them must be settled without asking the db."""

    def __init__(self, db: CrawlDb) -> None:
        self._db = db
        self._is_logged_in = has_had_login(db)
        self._caseless = set(db.meta.caseless_hosts)
        self.foresight = Foresight(db, settings_for_update(db.folder, {}))
        self._known: dict[str, int] = {}  # ids, by `_key_of` their URLs
        self._places: set[str] = set()  # the same keys, without a query
        self._lacking: set[tuple[str, ...]] = set()  # paths, with the names in their queries
        self._linked_names: set[str] = set()  # of the parameters in the site's links
        for row in queries.all_rows(db):
            if "?" in row.url and row.kinds & Kind.VISITED:
                self._linked_names.update(name for name, _ in parameters_of(row.url))
            key = self._key_of(row.url)
            if row.path or (row.reason != reasons.TWIN and key not in self._known):
                self._known[key] = row.id
            if row.path or row.location:
                self._places.add(key.partition("?")[0])

    def merged(self, listing: Listing) -> list[tuple[str, int]]:
        """Spellings that are certainly of one URL count as one."""
        hits: dict[str, int] = {}
        now = time.time()
        for url, count in listing.hits.items():
            if "?" in url or ";" in url or "(" in url:
                url = clutter.real_page(without_busters(self.foresight.canonical(url), now))
            hits[url] = hits.get(url, 0) + count
        return sorted(hits.items(), key=lambda each: -each[1])

    def find(self, url: str) -> tuple[bool, Row | None]:
        """Whether it is held, and the row that says what became of it."""
        key = self._key_of(url)
        if target_of(url) == "/robots.txt":  # The crawl db keeps its text.
            return True, None
        row = queries.row_of(self._db, self._known[key]) if key in self._known else None
        if not (row and (row.path or row.location)):
            row = self._in_another_spelling(url, key) or row
        if row and row.location:
            row = queries.landing_row(self._db, row.url) or row
        if row and looks_like_login(row.url) and not looks_like_login(url):
            return False, row._replace(path=None)
        leads_away = bool(row and row.reason == reasons.OTHER_HOST and host_of(url) != row.host)
        return leads_away or bool(row and row.path and os.path.isfile(self._db.file(row.path))), row

    def aside_for(self, url: str, row: Row | None, form: Form) -> Aside | None:
        """A log also has what people did on the site, and what their buttons asked for."""
        if row and row.path:
            return None
        if row and may_act(row):
            return Aside.LIVE_ONLY
        if row and looks_like_login(row.url) and not looks_like_login(url):
            return Aside.NEEDS_LOGIN
        if form is Form.LOG and self._is_search(url):
            return Aside.SEARCH
        if form is Form.LOG and (flips_a_switch(url) or clutter.is_form_or_service(url)):
            return Aside.LIVE_ONLY
        if shows_action(url, logged_in=self._is_logged_in):
            return Aside.LIVE_ONLY
        return aside_for(row)

    def _is_search(self, url: str) -> bool:
        """Where the site's own links have ?q=, it names a page, as in Drupal."""
        names = (name for name, _ in parameters_of(url) if name not in self._linked_names)
        return any(map(words.SEARCHES.fullmatch, names))

    def _in_another_spelling(self, url: str, key: str) -> Row | None:
        path, _, query = key.partition("?")
        shape = (path, *(name for name, _ in parameters_of(url)))
        if not query or path not in self._places or shape in self._lacking:
            return None
        row, is_lacking = look_up(self._db, url)
        if row and not (is_lacking and row.media in types.PAGES):
            return row
        self._lacking.add(shape)
        return None

    def _key_of(self, url: str) -> str:
        """Equal for http and https, for www twins, and for /a, /a/ and /a/index.html."""
        host = host_of(url)
        path, mark, query = target_of(url).partition("?")
        path = path.lower() if host in self._caseless else path
        path = path.removesuffix("/index.html").removesuffix("/")
        return f"{host.removeprefix('www.')}{path}{mark if query else ''}{query}"
