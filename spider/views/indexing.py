"""Builds the search index: SQLite's FTS5 over title, text and anchor text.

The index is a file of its own, built on first use. It can always be made again, so one of another
version is simply dropped.
"""

import hashlib
import math
import os
import sqlite3
from collections.abc import Callable

from spider.content import types
from spider.content.text import anchor_texts, text_of, title_of
from spider.frontier import moves, queries
from spider.frontier.crawldb import CrawlDb
from spider.frontier.database import state_path
from spider.frontier.queries import Row
from spider.views.pages import view_of
from spider.views.records import Ranking
from spider.views.terms import for_index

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
MOST_ANCHORS, LARGEST_TEXT = 200, 32 * 1024 * 1024

Progress = Callable[[int, int], None]


def open_index(db: CrawlDb, progress: Progress) -> sqlite3.Connection:
    """Brings it up to date."""
    path = state_path(db.folder, "index.db")
    try:
        return _open(path, db, progress)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname not in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
            raise
        os.unlink(path)
        return _open(path, db, progress)


def _open(path: str, db: CrawlDb, progress: Progress) -> sqlite3.Connection:
    sql = sqlite3.connect(path, timeout=600)
    try:
        if sql.execute("PRAGMA user_version").fetchone()[0] != VERSION:
            sql.executescript(SCHEMA)
        state = str(queries.last_activity(db))
        if sql.execute("SELECT state FROM seen").fetchone()[0] != state:
            with sql:
                sql.execute("UPDATE seen SET state = ?", [state])
                _update(sql, db, progress)
    except BaseException:
        sql.close()
        raise
    return sql


def _update(sql: sqlite3.Connection, db: CrawlDb, progress: Progress) -> None:
    indexed = dict(sql.execute("SELECT id, digest FROM pages"))
    rows = {row.id: row for row in queries.saved_rows(db) if _is_text(row)}
    fresh = [row for id, row in rows.items() if indexed.get(id) != row.digest]
    retold = set()  # pages to which other words now lead
    for id in (id for id, digest in indexed.items() if id not in rows or rows[id].digest != digest):
        retold |= {
            target for (target,) in sql.execute("SELECT target FROM anchors WHERE source = ?", [id])
        }
        for table, column in (("words", "rowid"), ("pages", "id"), ("anchors", "source")):
            sql.execute(f"DELETE FROM {table} WHERE {column} = ?", [id])
    redirects = dict(moves.redirects(db))
    for row in fresh:
        retold |= _add_anchors(sql, db, row, redirects)
    for done, row in enumerate(fresh):
        progress(done, len(fresh))
        view, is_html = view_of(db, row)[0], row.media in types.PAGES
        page = view.served.decode(view.codec, "replace")
        title, body = (title_of(page), text_of(page)) if is_html else ("", " ".join(page.split()))
        values = row.id, for_index(title), _anchors_to(sql, row.id), for_index(body)
        sql.execute("INSERT INTO words (rowid, title, anchors, body) VALUES (?, ?, ?, ?)", values)
        # Of what was read, so that a damaged file is read again once it has been restored.
        digest = hashlib.sha256(view.served).hexdigest()
        sql.execute("INSERT INTO pages (id, digest) VALUES (?, ?)", (row.id, digest))
    for id in retold - {row.id for row in fresh}:
        text = _anchors_to(sql, id)
        sql.execute("UPDATE words SET anchors = ?1 WHERE rowid = ?2 AND anchors != ?1", (text, id))

    _rank(sql, db, rows)


def _rank(sql: sqlite3.Connection, db: CrawlDb, rows: dict[int, Row]) -> None:
    ranking = Ranking(db)
    mean = sum(map(ranking.score, rows)) / max(len(rows), 1) or 1.0
    shown = set()  # of pages with the same bytes, only the best
    for id, row in sorted(rows.items(), key=lambda item: ranking.order(item[0], item[1].url)):
        boost = 0.0 if row.digest in shown else 1 + 0.1 * math.log1p(ranking.score(id) / mean)
        shown.add(row.digest)
        sql.execute(
            "UPDATE pages SET url = ?, path = ?, boost = ? WHERE id = ?",
            (row.url, row.path, boost, id),
        )


def _add_anchors(
    sql: sqlite3.Connection, db: CrawlDb, row: Row, redirects: dict[int, int]
) -> set[int]:
    page, stored = view_of(db, row)
    anchors = {
        (row.id, redirects.get(target, target), text)
        for target, link in (zip(stored.targets, stored.links, strict=True) if stored else ())
        if target != row.id
        for text in anchor_texts(page, link)
    }
    sql.executemany("INSERT INTO anchors VALUES (?, ?, ?)", anchors)
    return {target for _, target, _ in anchors}


def _anchors_to(sql: sqlite3.Connection, id: int) -> str:
    """Each wording once, so that a menu on every page does not outweigh all else."""
    query = (
        "SELECT text FROM anchors WHERE target = ?"
        " GROUP BY text ORDER BY count(*) DESC, text LIMIT ?"
    )
    return for_index(" . ".join(text for (text,) in sql.execute(query, (id, MOST_ANCHORS))))


def _is_text(row: Row) -> bool:
    is_current = row.state != "gone" and not row.location
    return (
        is_current and row.media in (*types.PAGES, types.TEXT) and (row.size or 0) <= LARGEST_TEXT
    )
