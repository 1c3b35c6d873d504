"""Keeps the search index up to date with the mirror, by reading only the pages that changed."""

import atexit
import hashlib
import math
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache

from spider.content import types
from spider.content.layout import TITLE
from spider.content.text import anchor_texts
from spider.db import graph, queries
from spider.db.crawldb import CrawlDb
from spider.db.database import can_write, state_path
from spider.db.index import IndexDb, Words
from spider.db.rows import Row
from spider.mirror.pages import digest_shown, view_of
from spider.mirror.texts import Text, Texts, is_page
from spider.policy.states import GONE
from spider.views.records import Ranking
from spider.views.terms import for_index

LARGEST_TEXT = 32 * 1024 * 1024
PAGES_IN_A_COMMIT = 5000

Progress = Callable[[int, int], None]


def open_index(db: CrawlDb, progress: Progress) -> IndexDb:
    index = IndexDb(_index_path(db.folder, db.at))
    try:
        try:
            _bring_up_to_date(index, db, progress)
        except Exception as error:
            if not index.start_over_if_damaged(error):
                raise
            _bring_up_to_date(index, db, progress)
    except BaseException:
        index.close()
        raise
    return index


def _index_path(folder: str, at: int | None) -> str:
    path = state_path(folder, "index.db")
    return path if at is None and can_write(path) else _passing_index(path, at)


@cache
def _passing_index(path: str, _at: int | None) -> str:
    """For a read-only mirror, or an earlier run. It starts as a copy, and ends with the process."""
    scratch = tempfile.mkdtemp(prefix="spider-")
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    with suppress(OSError):
        shutil.copyfile(path, f"{scratch}/index.db")
    return f"{scratch}/index.db"


def _bring_up_to_date(index: IndexDb, db: CrawlDb, progress: Progress) -> None:
    state = str(queries.last_activity(db))
    if index.is_current(state):
        return
    with index.building():
        if not index.is_current(state):  # another thread or process may just have built it
            index.set_state("")
            rows = {
                row.id: row._replace(digest=digest_shown(db, row))
                for row in queries.saved_rows(db)
                if _is_text(row)
            }
            _read_links(index, db, rows)
            _read_words(index, db, rows, progress)
            _rank(index, db, rows)
            index.set_state(state)


def _committing(index: IndexDb, ids: Iterable[int]) -> Iterator[int]:
    """So that an interrupted build loses only its last few pages."""
    for count, id in enumerate(ids, 1):
        yield id
        if count % PAGES_IN_A_COMMIT == 0:
            index.commit()


def _read_links(index: IndexDb, db: CrawlDb, rows: dict[int, Row]) -> None:
    indexed, redirects = index.digests(), dict(graph.redirects(db))
    for id, digest in indexed.items():
        if id not in rows or rows[id].digest != digest:
            index.remove_page(id)
    changed = sorted(id for id, row in rows.items() if indexed.get(id) != row.digest)
    for id in _committing(index, changed):
        index.add_page(id, rows[id].digest or "", _anchors_in(db, rows[id], redirects))


def _read_words(index: IndexDb, db: CrawlDb, rows: dict[int, Row], progress: Progress) -> None:
    texts, hosts = Texts(db), sorted({row.host for row in rows.values() if is_page(row)})
    fronts = {row.id for url in db.meta.seeds[:1] if (row := queries.landing_row(db, url))}
    furniture = repr([texts.furniture_of(host).commonest() for host in hosts])
    hidden = (db.meta.reading_options or {}).get("hide")
    index.forget_words_unless(
        hashlib.sha256(f"{furniture}{hidden}".encode(errors="replace")).hexdigest()
    )
    unread = index.without_words()
    for done, id in enumerate(_committing(index, unread)):
        progress(done, len(unread))
        view, words = view_of(db, rows[id])[0], Words("", _anchors_to(index, id), "", "")
        if rows[id].media in types.PAGES:
            words = _with_text(words, texts.of(rows[id]), with_furniture=id in fronts)
        else:
            words = words._replace(body=for_index(view.served.decode(view.codec, "replace")))
        # Of what was read, so that a damaged file is read again once it has been restored.
        index.add_words(id, hashlib.sha256(view.served).hexdigest(), words)
    for id in _committing(index, index.with_new_anchors()):
        index.set_anchors(id, _anchors_to(index, id))


def _with_text(words: Words, text: Text, *, with_furniture: bool) -> Words:
    """The front page keeps its furniture, so that the address in the footer is found once."""
    title = [line.text for line in text.layout.lines[:1] if line.place == TITLE]
    own = [line for line in text.own if line.place != TITLE]
    links = [line.text for line in own if line.is_links]
    sorted_lines = text.layout.lines, text.sorting.is_furniture, text.sorting.is_shared
    for line, is_furniture, is_shared in zip(*sorted_lines, strict=True):
        may_be_own = not (is_shared or line.is_links)  # as a price in an aside may
        if is_furniture and line.place != TITLE and (with_furniture or may_be_own):
            links.append(line.text)
    body = [line.text for line in own if not line.is_links]
    columns = (for_index("\n".join(lines)) for lines in (title, body, links))
    return Words(next(columns), words.anchors, *columns)


def _rank(index: IndexDb, db: CrawlDb, rows: dict[int, Row]) -> None:
    ranking, canonicals = Ranking(db), queries.canonicals(db)
    mean = sum(map(ranking.score, rows)) / max(len(rows), 1) or 1.0
    shown = set()  # of pages with the same bytes, only the best that the site still has
    for row in sorted(
        rows.values(), key=lambda row: (row.state == GONE, ranking.order(row.id, row.url))
    ):
        id = row.id
        boost = 0.0 if row.digest in shown else 1 + 0.1 * math.log1p(ranking.score(id) / mean)
        shown.add(row.digest)
        index.place_page(id, row.url, row.path, boost, canonicals.get(id))


def _anchors_in(db: CrawlDb, row: Row, redirects: dict[int, int]) -> set[tuple[int, str]]:
    """The target and the words of each of a page's links."""
    page, stored = view_of(db, row)
    if not stored:
        return set()
    return {
        (redirects.get(target, target), text)
        for target, link in zip(stored.targets, stored.links, strict=True)
        if target != row.id
        for text in anchor_texts(page, link)
    }


def _anchors_to(index: IndexDb, id: int) -> str:
    return for_index(" . ".join(index.anchors_to(id)))


def _is_text(row: Row) -> bool:
    is_text = row.media in (*types.PAGES, types.TEXT) and (row.size or 0) <= LARGEST_TEXT
    return is_text and not row.location
