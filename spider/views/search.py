"""`spider search`: asks the index, and ranks what it finds."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from spider.frontier.crawldb import CrawlDb
from spider.views.indexing import Progress, open_index
from spider.views.terms import CLOSE, OPEN, for_index, unmarked

WEIGHTS = "12, 4, 1"  # of title, anchors and body
CANDIDATES, MOST_TERMS = 200, 64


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

    def __init__(self, db: CrawlDb, progress: Progress = lambda *_: None) -> None:
        self._sql = open_index(db, progress)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._sql.close()

    def search(self, query: str, limit: int) -> list[Hit]:
        """Every term must occur, and "two words" in this order. Nothing else is syntax."""
        terms = [a or b for a, b in re.findall(r'"([^"]+)"|([^\s"]+)', for_index(query))]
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
        marked = f"SELECT highlight(words, 0, '{OPEN}', '{CLOSE}') {one}"
        ranked = []
        for id, _, url, path, value in candidates:
            title, spans = unmarked(self._sql.execute(marked, (match, id)).fetchone()[0])
            # A page whose title is little but the query is the page about it.
            coverage = sum(end - start for start, end in spans) / max(len(title), 1)
            coverage *= min(len(spans) / len(terms), 1) ** 2
            ranked.append((value * (1 + 2 * coverage), id, url, title, path))
        ranked.sort(key=lambda entry: -entry[0])
        cut = f"SELECT snippet(words, 2, '{OPEN}', '{CLOSE}', '…', 32) {one}"
        return [
            Hit(
                url,
                title or url,
                path,
                *unmarked(self._sql.execute(cut, (match, id)).fetchone()[0]),
                value,
            )
            for value, id, url, title, path in ranked[:limit]
        ]
