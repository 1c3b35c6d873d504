"""Where links lead, and mending the pages for which that has changed.

A page is written once, when it arrives, with each link aimed at the name that its target is
expected to get. That is nearly always right. When it is not (a redirect, a dead link, a clash of
names) the crawl db notes that the URL has moved, and at the end only the pages that were written
before one of their targets moved are written again, from their original bytes.
"""

import hashlib
from collections.abc import Callable, Iterable

from spider.content.links import Document, Kind, Link
from spider.content.rewrite import Rewritten, rewrite
from spider.content.urls import split_fragment
from spider.db import graph
from spider.db.crawldb import CrawlDb
from spider.db.documents import Stored
from spider.db.rows import Known
from spider.mirror.names import expected_name, reference
from spider.mirror.originals import original_of
from spider.mirror.store import Store

# Where a link leads: a file of the mirror and a fragment, or else None and the live URL.
Destination = tuple[str | None, str]


def expected_path(known: Known) -> str:
    known.expected_path = known.expected_path or expected_name(known.url)
    return known.expected_path


def destination_of(db: CrawlDb, known: Known, *, assume_saved: bool = False) -> Destination:
    """With `assume_saved`, a URL that is still queued gets the file name that we expect for it."""
    chain = db.redirect_chain(known) if known.location else [known]
    end, fragment = chain[-1], ""
    for step in chain[:-1]:
        fragment = split_fragment(step.location or "")[1] or fragment
    if end.path and not end.location:
        return end.path, fragment
    if assume_saved and end.is_expected:
        return expected_path(end), fragment
    # The redirects lead to nothing that we have, but one of these URLs may once have been a page.
    old_copy = next((step.path for step in reversed(chain) if step.path), None)
    return (old_copy, "") if old_copy else (None, known.url)


def destinations_of(
    db: CrawlDb, targets: Iterable[Known], links: list[Link], *, assume_saved: bool = False
) -> list[Destination]:
    destinations: list[Destination] = []
    for known, link in zip(targets, links, strict=True):
        if link.kind == Kind.LIVE:
            destinations.append((None, known.url))
        elif known.path and not known.location:
            destinations.append((known.path, ""))
        else:
            destinations.append(destination_of(db, known, assume_saved=assume_saved))
    return destinations


def for_offline(
    original: bytes, layout: Document | Stored, path: str, destinations: list[Destination]
) -> Rewritten:
    """What the file at `path` should hold."""
    folder = path[: path.rindex("/") + 1]
    targets = (reference(folder, file) + rest if file else rest for file, rest in destinations)
    return rewrite(original, layout.codec, zip(layout.links, targets, strict=True), layout.repairs)


def relink(db: CrawlDb, store: Store, progress: Callable[[int, int], None]) -> None:
    """Safe to kill: a page counts as stale until the commit at the end."""
    now = db.tick()
    # Links to what still waits now go to the live site. Stamped later than `now`, those URLs
    # make the same pages stale again at the end of the run that fetches them.
    graph.mark_expected_as_moved(db)
    stale = graph.stale_documents(db)
    for id in stale:
        _keep_original(db, id)
    db.commit()  # before any file is overwritten
    for done, id in enumerate(stale):
        progress(done, len(stale))
        db.make_room()
        _write_again(db, store, id)
    db.meta.relinked_at = now
    db.commit()


def _keep_original(db: CrawlDb, id: int) -> None:
    """Until a page is first written again, its file is the only way to what was served."""
    stored = db.documents.get(id)
    if stored and stored.original is None and (original := original_of(db, id, stored)):
        db.documents.keep_original(id, original)


def _write_again(db: CrawlDb, store: Store, id: int) -> None:
    stored = db.documents.get(id)
    assert stored
    entries = db.by_ids([id, *stored.targets])
    if stored.original is None:  # someone has changed its file, so the next update must write it
        db.distrust_copy(entries[id])
        return
    path = entries[id].path
    assert path
    destinations = destinations_of(db, [entries[id] for id in stored.targets], stored.links)
    data = for_offline(stored.original, stored, path, destinations).data
    db.set_file_digest(entries[id], hashlib.sha256(data).hexdigest())
    # Compare with the file, not the digest: a killed run may have changed only one of them.
    store.write_if_different(path, data)


def prune(db: CrawlDb, store: Store) -> int:
    """Delete the copies of URLs that answer 404 or 410. Returns how many."""
    gone = db.by_ids(graph.gone_with_files(db)).values()
    for known in gone:
        assert known.path
        store.remove(known.path)
        db.forget_copy(known)
    return len(gone)
