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
from spider.frontier import moves
from spider.frontier.crawldb import CrawlDb
from spider.frontier.documents import Stored
from spider.frontier.entries import Known
from spider.frontier.traps import MAX_REDIRECTS
from spider.mirror.names import expected_name, reference
from spider.mirror.originals import original_of
from spider.mirror.store import Store

Lead = tuple[str | None, str]  # a file and a fragment, or else None and the URL


def expected_path(known: Known) -> str:
    known.expected_path = known.expected_path or expected_name(known.url)
    return known.expected_path


def lead_of(db: CrawlDb, known: Known, *, hopeful: bool) -> Lead:
    """`hopeful` takes a URL that still waits for saved."""
    end, fragment, last_copy = known, "", known.path
    for _ in range(MAX_REDIRECTS + 1):
        if not end.location:
            if end.path:
                return end.path, fragment
            if hopeful and end.is_expected:
                return expected_path(end), fragment
            break
        url, mark, newer_fragment = end.location.partition("#")
        fragment = mark + newer_fragment or fragment
        end = db.find(url) or end
        last_copy = end.path or last_copy
    return (last_copy, "") if last_copy else (None, known.url)


def leads_of(
    db: CrawlDb, targets: Iterable[Known], links: list[Link], *, hopeful: bool
) -> list[Lead]:
    return [
        (None, known.url)
        if link.kind == Kind.LIVE
        else (known.path, "")
        if known.path and not known.location  # most links, so they are spared the call
        else lead_of(db, known, hopeful=hopeful)
        for known, link in zip(targets, links, strict=True)
    ]


def for_offline(
    original: bytes, layout: Document | Stored, path: str, leads: list[Lead]
) -> Rewritten:
    """What the file at `path` should hold."""
    folder = path[: path.rindex("/") + 1]
    targets = (reference(folder, file) + rest if file else rest for file, rest in leads)
    return rewrite(original, layout.codec, zip(layout.links, targets, strict=True), layout.repairs)


def relink(db: CrawlDb, store: Store, progress: Callable[[int, int], None]) -> None:
    """Safe to kill: a page counts as stale until the commit at the end."""
    now = db.tick()
    # Links to what still waits now go to the live site. Stamped later than `now`, those URLs
    # make the same pages stale again at the end of the run that fetches them.
    moves.mark_expected_as_moved(db, db.tick())
    moved = moves.moved_since(db, db.recall("relinked_at", 0))
    stale = [
        id
        for id, written_at, targets in (db.documents.all_targets() if moved else ())
        if any(moved[target] > written_at for target in moved.keys() & targets)
    ]
    for id in stale:
        _keep_original(db, id)
    db.commit()  # before any file is overwritten
    for done, id in enumerate(stale):
        progress(done, len(stale))
        db.make_room()
        _write_again(db, store, id)
    db.remember("relinked_at", now)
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
        db.update(entries[id], etag=None, modified=None, must_read=True)
        return
    path = entries[id].path
    assert path
    leads = leads_of(db, map(entries.__getitem__, stored.targets), stored.links, hopeful=False)
    data = for_offline(stored.original, stored, path, leads).data
    db.update(entries[id], file_digest=hashlib.sha256(data).hexdigest())
    # Compare with the file, not the digest: a killed run may have changed only one of them.
    store.write_if_different(path, data)


def prune(db: CrawlDb, store: Store) -> int:
    """Delete the copies of URLs that answer 404 or 410. Returns how many."""
    gone = db.by_ids(db.gone_with_files()).values()
    for known in gone:
        assert known.path
        store.remove(known.path)
        db.forget_copy(known)
    return len(gone)
