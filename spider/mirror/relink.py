"""Where links lead, and mending the pages for which that has changed.

A page is written once, when it arrives, with each link aimed at the name that its target is
expected to get. That is nearly always right. When it is not (a redirect, a dead link, a clash of
names) the crawl db notes that the URL has moved, and at the end only the pages that were written
before one of their targets moved are written again, from their original bytes.
"""

import hashlib
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from spider.content.encoding import View, start_of_head
from spider.content.links import Kind, Link
from spider.content.rewrite import rewrite
from spider.content.types import ENDINGS, PAGE_ENDINGS, PAGES, ending_of
from spider.content.urls import split_fragment
from spider.db import graph
from spider.db.crawldb import CrawlDb
from spider.db.documents import Stored
from spider.db.rows import Known
from spider.mirror.names import expected_name, reference
from spider.mirror.store import DISPLACED, Store, digest_of
from spider.policy import privacy

_PAGE_FILES = tuple(f".{ending}" for media in PAGES for ending in ENDINGS[media])
_FILES_WITHOUT_POLICY = (".css", ".svg")
_MAY_RUN_CODE = re.compile(rb"""<script|[\s"'/]on[a-z]{3,20}+\s*+=""", re.I).search
_POLICY_TAG = '<meta http-equiv="Content-Security-Policy" content="{}"/>'


class Destination(NamedTuple):
    """Where a link leads: to a file of the mirror, or else to the live URL."""

    file: str | None
    url: str
    fragment: str = ""  # that of a redirect on the way
    landing: str = ""  # where the live URL is known to redirect to

    def rest(self, has_scripts: bool) -> str:
        """What follows the file's name. A page's script may read the query from its address."""
        if "?" not in self.url or not (self.file or "").lower().endswith(_PAGE_FILES):
            return self.fragment
        if not (has_scripts or ending_of(self.url) in PAGE_ENDINGS):
            return self.fragment
        return f"?{split_fragment(self.url)[0].partition('?')[2]}{self.fragment}"


def expected_path(known: Known, store: Store) -> str:
    known.expected_path = known.expected_path or expected_name(known.url, native=store.native)
    return known.expected_path


def destination_of(db: CrawlDb, known: Known, store: Store | None = None) -> Destination:
    """Given the store, a URL that is still queued gets the file name that we expect for it."""
    chain = db.redirect_chain(known) if known.location else [known]
    end, fragment = chain[-1], ""
    for step in chain[:-1]:
        fragment = split_fragment(step.location or "")[1] or fragment
    # A copy of a page keeps its own query, while a redirect to another path drops it.
    url = known.url if known.url.partition("?")[0] == end.url.partition("?")[0] else end.url
    if end.path and not end.location:
        return Destination(end.path, url, fragment)
    if store and end.is_expected:
        return Destination(expected_path(end, store), url, fragment)
    # The redirects lead to nothing that we have, but one of these URLs may once have been a page.
    old_copy = next((step.path for step in reversed(chain) if step.path), None)
    return Destination(old_copy, known.url, landing=end.url)


def destinations_of(
    db: CrawlDb, targets: Iterable[Known], links: list[Link], store: Store | None
) -> list[Destination]:
    destinations: list[Destination] = []
    for known, link in zip(targets, links, strict=True):
        if link.kind in (Kind.LIVE, Kind.ACTION):
            destinations.append(Destination(None, known.url))
        elif known.path and not known.location:
            destinations.append(Destination(known.path, known.url))
        else:
            destinations.append(destination_of(db, known, store))
    return destinations


def destinations_in(db: CrawlDb, stored: Stored, store: Store | None) -> list[Destination]:
    return destinations_of(db, db.in_order(stored.targets), stored.links, store)


def for_offline(
    layout: Stored,
    path: str,
    destinations: list[Destination],
    *,
    site_has_scripts: bool,
    leaves_assets_live: bool,
) -> bytes:
    """What the file at `path` should hold."""
    original, folder = layout.original or b"", path[: path.rindex("/") + 1]
    pairs = list(zip(layout.links, destinations, strict=True))
    is_page = path.lower().endswith(_PAGE_FILES)
    view = View(original, layout.codec)
    has_scripts = site_has_scripts and is_page and bool(_MAY_RUN_CODE(view.data))
    if path.lower().endswith(_FILES_WITHOUT_POLICY):
        pairs = [(link, _silenced(link, to, leaves_assets_live)) for link, to in pairs]
    targets = [
        (link, reference(folder, to.file) + to.rest(has_scripts) if to.file else to.url)
        for link, to in pairs
        if to.file or not link.kind & Kind.MENTION
    ]
    repairs, embedded = layout.repairs, Kind.ASSET | Kind.FRAME
    live = [
        (url, link.kind)
        for link, to in pairs
        if not to.file and link.kind & embedded
        for url in (to.url, to.landing or to.url)
    ]
    if has_scripts or (live and is_page):
        policy = privacy.policy_for(privacy.OF_FILES, live, leaves_assets_live=leaves_assets_live)
        at = start_of_head(view)
        repairs = [*repairs, (at, at, _POLICY_TAG.format(policy))]
    return rewrite(original, layout.codec, targets, repairs)


def _silenced(link: Link, to: Destination, leaves_assets_live: bool) -> Destination:
    if to.file or not link.kind & Kind.ASSET:
        return to
    return to._replace(url=privacy.without_request(to.url, leaves_assets_live=leaves_assets_live))


def relink(db: CrawlDb, store: Store, progress: Callable[[int, int], None]) -> None:
    """Safe to kill: a page counts as stale until the caller commits."""
    now = db.tick()
    # Links to what still waits now go to the live site. Stamped later than `now`, those URLs
    # make the same pages stale again at the end of the run that fetches them.
    graph.mark_expected_as_moved(db)
    stale = graph.stale_documents(db)
    for done, id in enumerate(stale):
        progress(done, len(stale))
        write_again(db, store, db.by_ids([id])[id])
    db.meta.relinked_at = now


def write_again(
    db: CrawlDb, store: Store, known: Known, *, assume_saved: bool = False, shelf: str = DISPLACED
) -> bool:
    """Make a document's file from its original. False if the crawl db holds none.

    A file that is neither the old one nor the new one goes onto `shelf` first.
    """
    stored, copy = db.documents.get(known.id), db.copy_of(known)
    if not stored or stored.original is None or not copy:
        return False
    shown = stored.shown
    destinations = destinations_in(db, shown, store if assume_saved else None)
    data = for_offline(
        shown,
        copy.path,
        destinations,
        site_has_scripts=db.meta.has_scripts,
        leaves_assets_live=db.meta.leaves_assets_live,
    )
    digest, on_disk = hashlib.sha256(data).hexdigest(), digest_of(store.path(copy.path))
    if on_disk != digest:
        store.unsettle(copy.path)
        if on_disk not in (None, copy.file_digest):
            store.move_aside(copy.path, shelf)
        store.write(copy.path, data, copy.modified)
    db.set_file_digest(known, digest)
    return True
