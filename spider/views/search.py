"""`spider search`: SQLite's FTS5 over title, text and anchor text.

The index is a file of its own, built on first use. It can always be made again, so one of another
version is simply dropped.
"""

import math
import os
import re
import sqlite3
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

from spider.content import types
from spider.content.text import anchor_texts, text_of, title_of
from spider.frontier import moves, queries
from spider.frontier.crawldb import CrawlDb
from spider.frontier.database import state_path
from spider.frontier.queries import Row
from spider.views.pages import characters_of, view_of
from spider.views.records import Ranking

VERSION = 1
SCHEMA = f"""
BEGIN IMMEDIATE;
DROP TABLE IF EXISTS words; DROP TABLE IF EXISTS pages; DROP TABLE IF EXISTS anchors;
DROP TABLE IF EXISTS seen;
CREATE VIRTUAL TABLE words USING fts5(
    title, anchors, body, tokenize = 'porter unicode61 remove_diacritics 2'
);
CREATE TABLE pages (id INTEGER PRIMARY KEY, digest TEXT, url TEXT, path TEXT, boost REAL);
CREATE TABLE anchors (
    source INTEGER, target INTEGER, text TEXT, PRIMARY KEY (source, target, text)
) WITHOUT ROWID;
CREATE INDEX anchors_by_target ON anchors (target);
CREATE TABLE seen (state TEXT);
INSERT INTO seen VALUES ('');
PRAGMA user_version = {VERSION};
COMMIT;
"""
WEIGHTS = "12, 4, 1"  # of title, anchors and body
CANDIDATES, MOST_TERMS, MOST_ANCHORS, LARGEST_TEXT = 200, 64, 200, 32 * 1024 * 1024

# FTS5 finds no word inside a run of Chinese, so each character is made a word of its own.
# It also drops + and #, so those of c++ and c# are swapped for characters that it keeps.
_GAP, _PLUS, _SHARP, _OPEN, _CLOSE = "\u200b\ue000\ue001\x02\x03"
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff]"
)
_SYMBOL = re.compile(r"(?<=[^\W\d_])(?:\+\+|(?<!\w\w)#(?!\w))")
_RESERVED = re.compile("[\0\x02\x03\u200b\ue000\ue001\ud800-\udfff]")
_RESTORE = {ord(_GAP): None, ord(_PLUS): "++", ord(_SHARP): "#"}


@dataclass(frozen=True)
class Hit:
    url: str
    title: str
    path: str
    snippet: str
    highlights: list[tuple[int, int]]  # the spans of `snippet` that match
    score: float

    def pieces(self) -> Iterator[tuple[str, bool]]:
        """The snippet in pieces, and whether each is a match."""
        at = 0
        for start, end in self.highlights:
            yield from ((self.snippet[at:start], False), (self.snippet[start:end], True))
            at = end
        yield self.snippet[at:], False


class Index:
    """Opening it brings it up to date."""

    def __init__(self, db: CrawlDb, progress: Callable[[int, int], None] = lambda *_: None) -> None:
        self._db = db
        path = state_path(db.folder, "index.db")
        try:
            self._open(path, progress)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname not in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
                raise
            os.unlink(path)
            self._open(path, progress)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._sql.close()

    def search(self, query: str, limit: int) -> list[Hit]:
        """Every term must occur, and "two words" in this order. Nothing else is syntax."""
        terms = [a or b for a, b in re.findall(r'"([^"]+)"|([^\s"]+)', _for_index(query))]
        terms = [term for term in terms if re.search(r"[^\W_]", term)][:MOST_TERMS]
        if not terms:
            return []
        match = " ".join(f'"{term}"' for term in terms)
        candidates = self._sql.execute(
            f"SELECT id, digest, url, path, -bm25(words, {WEIGHTS}) * boost AS value"
            " FROM words JOIN pages ON id = words.rowid WHERE words MATCH ? AND boost"
            " ORDER BY value DESC, url LIMIT ?",
            (match, max(limit, CANDIDATES)),
        ).fetchall()
        one = "FROM words WHERE words MATCH ? AND rowid = ?"
        marked = f"SELECT highlight(words, 0, '{_OPEN}', '{_CLOSE}') {one}"
        ranked = []
        for id, _, url, path, value in candidates:
            title, spans = _unmarked(self._sql.execute(marked, (match, id)).fetchone()[0])
            # A page whose title is little but the query is the page about it.
            coverage = sum(end - start for start, end in spans) / max(len(title), 1)
            coverage *= min(len(spans) / len(terms), 1) ** 2
            ranked.append((value * (1 + 2 * coverage), id, url, title, path))
        ranked.sort(key=lambda entry: -entry[0])
        cut = f"SELECT snippet(words, 2, '{_OPEN}', '{_CLOSE}', '…', 32) {one}"
        return [
            Hit(
                url,
                title or url,
                path,
                *_unmarked(self._sql.execute(cut, (match, id)).fetchone()[0]),
                value,
            )
            for value, id, url, title, path in ranked[:limit]
        ]

    def _open(self, path: str, progress: Callable[[int, int], None]) -> None:
        self._sql = sqlite3.connect(path, timeout=600)
        try:
            if self._sql.execute("PRAGMA user_version").fetchone()[0] != VERSION:
                self._sql.executescript(SCHEMA)
            state = str(queries.last_activity(self._db))
            if self._sql.execute("SELECT state FROM seen").fetchone()[0] != state:
                with self._sql:
                    self._sql.execute("UPDATE seen SET state = ?", [state])
                    self._update(progress)
        except BaseException:
            self._sql.close()
            raise

    def _update(self, progress: Callable[[int, int], None]) -> None:
        sql = self._sql
        indexed = dict(sql.execute("SELECT id, digest FROM pages"))
        rows = {row.id: row for row in queries.saved_rows(self._db) if _is_text(row)}
        fresh = [row for id, row in rows.items() if indexed.get(id) != row.digest]
        retold = set()  # pages to which other words now lead
        for id in (
            id for id, digest in indexed.items() if id not in rows or rows[id].digest != digest
        ):
            retold |= {
                target
                for (target,) in sql.execute("SELECT target FROM anchors WHERE source = ?", [id])
            }
            for table, column in (("words", "rowid"), ("pages", "id"), ("anchors", "source")):
                sql.execute(f"DELETE FROM {table} WHERE {column} = ?", [id])
        redirects = dict(moves.redirects(self._db))
        for row in fresh:
            retold |= self._add_anchors(row, redirects)
        for done, row in enumerate(fresh):
            progress(done, len(fresh))
            page, is_html = characters_of(self._db, row), row.media in types.PAGES
            title, body = (
                (title_of(page), text_of(page)) if is_html else ("", " ".join(page.split()))
            )
            values = row.id, _for_index(title), self._anchors_to(row.id), _for_index(body)
            sql.execute(
                "INSERT INTO words (rowid, title, anchors, body) VALUES (?, ?, ?, ?)", values
            )
            sql.execute(
                "INSERT INTO pages (id, digest) VALUES (?, ?)", (row.id, page and row.digest)
            )
        for id in retold - {row.id for row in fresh}:
            text = self._anchors_to(id)
            sql.execute(
                "UPDATE words SET anchors = ?1 WHERE rowid = ?2 AND anchors != ?1", (text, id)
            )

        ranking = Ranking(self._db)
        mean = sum(map(ranking.score, rows)) / max(len(rows), 1) or 1.0
        shown = set()  # of pages with the same bytes, only the best
        for id, row in sorted(rows.items(), key=lambda item: ranking.order(item[0], item[1].url)):
            boost = 0.0 if row.digest in shown else 1 + 0.1 * math.log1p(ranking.score(id) / mean)
            shown.add(row.digest)
            sql.execute(
                "UPDATE pages SET url = ?, path = ?, boost = ? WHERE id = ?",
                (row.url, row.path, boost, id),
            )

    def _add_anchors(self, row: Row, redirects: dict[int, int]) -> set[int]:
        page, stored = view_of(self._db, row)
        anchors = {
            (row.id, redirects.get(target, target), text)
            for target, link in (zip(stored.targets, stored.links, strict=True) if stored else ())
            if target != row.id
            for text in anchor_texts(page, link)
        }
        self._sql.executemany("INSERT INTO anchors VALUES (?, ?, ?)", anchors)
        return {target for _, target, _ in anchors}

    def _anchors_to(self, id: int) -> str:
        """Each wording once, so that a menu on every page does not outweigh all else."""
        sql = (
            "SELECT text FROM anchors WHERE target = ?"
            " GROUP BY text ORDER BY count(*) DESC, text LIMIT ?"
        )
        return _for_index(
            " . ".join(text for (text,) in self._sql.execute(sql, (id, MOST_ANCHORS)))
        )


def _is_text(row: Row) -> bool:
    is_current = row.state != "gone" and not row.location
    return (
        is_current and row.media in (*types.PAGES, types.TEXT) and (row.size or 0) <= LARGEST_TEXT
    )


def _for_index(text: str) -> str:
    text = _SYMBOL.sub(lambda s: (_SHARP if s[0] == "#" else _PLUS) + _GAP, _RESERVED.sub("", text))
    return _UNSPACED.sub(rf"{_GAP}\g<0>{_GAP}", text)


def _unmarked(marked: str) -> tuple[str, list[tuple[int, int]]]:
    text, spans = "", []
    for n, piece in enumerate(re.split(f"[{_OPEN}{_CLOSE}]", marked.translate(_RESTORE))):
        if n % 2:
            spans.append((len(text), len(text) + len(piece)))
        text += piece
    return text, spans
