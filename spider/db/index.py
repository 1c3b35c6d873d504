"""The search index: SQLite's FTS5 over each page's title, own text and the text of links to it.

The lines that are only links, as in a table of contents, stand apart from the rest of the text.

It is a file of its own. It can always be made again, so one that is damaged, or of another
version, is simply dropped. One thread uses an `IndexDb` at a time.
"""

import fcntl
import os
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import NamedTuple

VERSION = 5
_TOKENIZER = "'porter unicode61 remove_diacritics 2'"
SCHEMA = f"""
BEGIN IMMEDIATE;
DROP TABLE IF EXISTS words; DROP TABLE IF EXISTS pages; DROP TABLE IF EXISTS anchors;
DROP TABLE IF EXISTS seen;
CREATE VIRTUAL TABLE words USING fts5(
    title, anchors, body, links, tokenize = {_TOKENIZER}
);
INSERT INTO words (words, rank) VALUES ('hashsize', 16000000);  -- fewer, larger segments to merge
CREATE TABLE pages (
    id INTEGER PRIMARY KEY, digest TEXT, url TEXT, path TEXT, boost REAL, canonical INTEGER,
    has_words INTEGER DEFAULT 0, has_new_anchors INTEGER DEFAULT 0
);
CREATE TABLE anchors (
    source INTEGER, target INTEGER, text TEXT, PRIMARY KEY (source, target, text)
) WITHOUT ROWID;
CREATE INDEX anchors_by_target ON anchors (target);
CREATE TABLE seen (state TEXT, furniture TEXT);
INSERT INTO seen VALUES ('', '');
PRAGMA user_version = {VERSION};
COMMIT;
"""
WEIGHTS = "12, 4, 1, 0.5"  # of title, anchors, body and links
MOST_ANCHORS = 200
PASSAGE = 4000  # characters


class Candidate(NamedTuple):
    id: int
    url: str
    path: str
    value: float
    canonical: int | None  # the id of the page that it claims to be


class Words(NamedTuple):
    title: str
    anchors: str
    body: str  # in lines, as `links` is
    links: str


class IndexDb:
    def __init__(self, path: str) -> None:
        self._path = path
        self._sql = _connect(path)

    def close(self) -> None:
        self._sql.close()

    def start_over_if_damaged(self, error: Exception) -> bool:
        if getattr(error, "sqlite_errorname", "") not in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
            return False
        self._sql.close()
        os.unlink(self._path)
        self._sql = _connect(self._path)
        return True

    # Building

    def is_current(self, state: str) -> bool:
        """`state` is any text that changes whenever the mirror does."""
        if self._sql.execute("PRAGMA user_version").fetchone()[0] != VERSION:
            self._sql.executescript(SCHEMA)
        return bool(self._sql.execute("SELECT state FROM seen").fetchone()[0] == state)

    @contextmanager
    def building(self) -> Iterator[None]:
        """One builder at a time. What it has committed stays, so the next goes on from there."""
        with open(f"{self._path}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            with self._sql:
                yield

    def commit(self) -> None:
        self._sql.commit()

    def set_state(self, state: str) -> None:
        self._sql.execute("UPDATE seen SET state = ?", [state])

    def forget_words_unless(self, furniture: str) -> None:
        """`furniture` is any text that changes when that does, and each page's own text with it."""
        if self._sql.execute("SELECT furniture FROM seen").fetchone()[0] != furniture:
            self._sql.execute("DELETE FROM words")
            self._sql.execute("UPDATE pages SET has_words = 0, has_new_anchors = 0")
            self._sql.execute("UPDATE seen SET furniture = ?", [furniture])

    def digests(self) -> dict[int, str]:
        return dict(self._sql.execute("SELECT id, digest FROM pages"))

    def remove_page(self, id: int) -> None:
        self._note_anchors_of(id)
        for table, column in (("words", "rowid"), ("pages", "id"), ("anchors", "source")):
            self._sql.execute(f"DELETE FROM {table} WHERE {column} = ?", [id])

    def add_page(self, id: int, digest: str, anchors: Iterable[tuple[int, str]]) -> None:
        """With its links. Its words come later, once the links to it are known too."""
        self._sql.execute("INSERT INTO pages (id, digest) VALUES (?, ?)", (id, digest))
        rows = ((id, target, text) for target, text in anchors)
        self._sql.executemany("INSERT INTO anchors VALUES (?, ?, ?)", rows)
        self._note_anchors_of(id)

    def _note_anchors_of(self, id: int) -> None:
        self._sql.execute(
            "UPDATE pages SET has_new_anchors = 1 WHERE has_words"
            " AND id IN (SELECT target FROM anchors WHERE source = ?)",
            [id],
        )

    def without_words(self) -> list[int]:
        return [id for (id,) in self._sql.execute("SELECT id FROM pages WHERE NOT has_words")]

    def with_new_anchors(self) -> list[int]:
        return [id for (id,) in self._sql.execute("SELECT id FROM pages WHERE has_new_anchors")]

    def anchors_to(self, id: int) -> list[str]:
        """Each wording once, so that a menu on every page does not outweigh all else."""
        rows = self._sql.execute(
            "SELECT text FROM anchors WHERE target = ?"
            " GROUP BY text ORDER BY count(*) DESC, text LIMIT ?",
            (id, MOST_ANCHORS),
        )
        return [text for (text,) in rows]

    def add_words(self, id: int, digest: str, words: Words) -> None:
        sql = "INSERT INTO words (rowid, title, anchors, body, links) VALUES (?, ?, ?, ?, ?)"
        self._sql.execute(sql, (id, *words))
        self._sql.execute("UPDATE pages SET digest = ?, has_words = 1 WHERE id = ?", (digest, id))

    def set_anchors(self, id: int, anchors: str) -> None:
        sql = "UPDATE words SET anchors = ?1 WHERE rowid = ?2 AND anchors != ?1"
        self._sql.execute(sql, (anchors, id))
        self._sql.execute("UPDATE pages SET has_new_anchors = 0 WHERE id = ?", [id])

    def place_page(
        self, id: int, url: str, path: str | None, boost: float, canonical: int | None
    ) -> None:
        """A page without a boost is never found."""
        sql = "UPDATE pages SET url = ?, path = ?, boost = ?, canonical = ? WHERE id = ?"
        self._sql.execute(sql, (url, path, boost, canonical, id))

    # Asking. Every term must occur. `marks` go before and after each match.

    def candidates(self, terms: list[str]) -> list[Candidate]:
        rows = self._sql.execute(
            f"SELECT id, url, path, -bm25(words, {WEIGHTS}) * boost AS value, canonical"
            " FROM words JOIN pages ON id = words.rowid WHERE words MATCH ? AND boost"
            " ORDER BY value DESC, url",
            [_match(terms)],
        )
        return [Candidate._make(row) for row in rows]

    def marked_title(self, terms: list[str], id: int, marks: tuple[str, str]) -> str:
        sql = "SELECT highlight(words, 0, ?, ?) FROM words WHERE words MATCH ? AND rowid = ?"
        return str(self._sql.execute(sql, (*marks, _match(terms), id)).fetchone()[0])

    def marked_snippet(self, terms: list[str], id: int, marks: tuple[str, str]) -> tuple[str, str]:
        """And the text that it is cut from, which is that of the links if only they match."""
        sql = "SELECT body, links FROM words WHERE rowid = ?"
        texts = self._sql.execute(sql, [id]).fetchone()
        for text in texts:
            if snippet := _snippet_of(terms, _passages_in(text, terms), marks):
                return snippet, text
        return " ".join((texts[0] or texts[1])[:PASSAGE].split()[:32]) + "…", ""


def _passages_in(text: str, terms: list[str]) -> list[str]:
    """To FTS5, `__init__` is `init`, so the lines that have it as it was typed go first."""
    typed = [term.lower() for term in terms if not term.replace(" ", "").isalnum()]
    if typed and (lines := [n for n in text.split("\n") if all(t in n.lower() for t in typed)]):
        text = "\n…\n".join(lines)
    # FTS5's `snippet` takes quadratic time in the matches of one text.
    return re.findall(rf".{{1,{PASSAGE}}}[^\n]{{0,400}}\S{{0,100}}", text, re.S)


def _snippet_of(terms: list[str], passages: list[str], marks: tuple[str, str]) -> str:
    with closing(sqlite3.connect(":memory:")) as sql:
        sql.execute(f"CREATE VIRTUAL TABLE passages USING fts5(text, tokenize = {_TOKENIZER})")
        sql.executemany("INSERT INTO passages VALUES (?)", zip(passages))
        best = sql.execute(
            "SELECT snippet(passages, 0, ?, ?, '…', 32) FROM passages WHERE passages MATCH ?"
            " ORDER BY rank LIMIT 1",
            (*marks, _match(terms, " OR ")),
        ).fetchone()
    return str(best[0]) if best else ""


def _connect(path: str) -> sqlite3.Connection:
    sql = sqlite3.connect(path, timeout=600)
    with suppress(sqlite3.DatabaseError):  # a damaged file is dealt with at its first use
        sql.execute("PRAGMA cache_size = -32000")  # KiB
    return sql


def _match(terms: list[str], operator: str = " ") -> str:
    """In quotes, a term is no syntax to FTS5. No term holds a quote itself."""
    return operator.join(f'"{term}"' for term in terms)
