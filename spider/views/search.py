"""`spider search`: asks the index, and ranks what it finds."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from spider.db.crawldb import CrawlDb
from spider.db.index import Candidate
from spider.policy.states import GONE
from spider.views.fragments import fragment_for
from spider.views.indexing import Progress, open_index
from spider.views.terms import CLOSE, OPEN, for_index, unmarked

CANDIDATES, MOST_TERMS = 200, 64


@dataclass(frozen=True)
class Hit:
    url: str
    title: str
    path: str
    snippet: str
    highlights: list[tuple[int, int]]  # the spans of `snippet` that match
    score: float
    gone: bool = False  # The site has deleted it, so the mirror has the only copy.
    fragment: str = ""  # After a #, it makes a browser open the page at the match.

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
        self._db = db
        self._index = open_index(db, progress)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._index.close()

    def search(self, query: str, limit: int) -> list[Hit]:
        return self.hits(query, self.rank(query)[:limit])

    def rank(self, query: str) -> list[Candidate]:
        """All pages that match, the best first. Only the first few are weighed by their titles."""
        terms = _terms_of(query)
        found = _without_copies(self._index.candidates(terms)) if terms else []
        best = [self._with_title_weighed(terms, each) for each in found[:CANDIDATES]]
        return sorted(best, key=lambda each: -each.value) + found[CANDIDATES:]

    def hits(self, query: str, pages: list[Candidate]) -> list[Hit]:
        terms, hits = _terms_of(query), []
        for found in pages:
            title, _ = unmarked(self._index.marked_title(terms, found.id, (OPEN, CLOSE)))
            marked, text = self._index.marked_snippet(terms, found.id, (OPEN, CLOSE))
            snippet, spans = unmarked(marked)
            known = self._db.find(found.url)
            is_gone = bool(known and known.state == GONE)
            fragment = (
                _fragment(unmarked(text)[0], snippet, _best_of(spans, snippet, terms))
                if spans
                else ""
            )
            facts = found.path, re.sub(r"\s", " ", snippet), spans, found.value, is_gone, fragment
            hits.append(Hit(found.url, title or found.url, *facts))
        return hits

    def _with_title_weighed(self, terms: list[str], found: Candidate) -> Candidate:
        """A page whose title is little but the query is the page about it."""
        title, spans = unmarked(self._index.marked_title(terms, found.id, (OPEN, CLOSE)))
        coverage = sum(end - start for start, end in spans) / max(len(title), 1)
        coverage *= min(len(spans) / len(terms), 1) ** 2
        return found._replace(value=found.value * (1 + 2 * coverage))


def _terms_of(query: str) -> list[str]:
    """Every term must occur, and "two words" in this order. Nothing else is syntax."""
    query = for_index(re.sub("[“”„‟«»「」]", '"', query))
    terms = [a or b for a, b in re.findall(r'"([^"]+)"|([^\s"]+)', query)]
    return [term for term in terms if re.search(r"[^\W_]", term)][:MOST_TERMS]


def _fragment(text: str, snippet: str, span: tuple[int, int]) -> str:
    """The snippet may be cut just beside the match, so its neighbours are taken from the text."""
    start, end = span
    cut = snippet.rfind("…", 0, start) + 1
    at = text.find(snippet[cut:end] + snippet[end:].partition("…")[0])
    if at < 0:
        return fragment_for(snippet, start, end)
    return fragment_for(text, at + start - cut, at + end - cut)


def _best_of(spans: list[tuple[int, int]], snippet: str, terms: list[str]) -> tuple[int, int]:
    """The first that has a term as it was typed, and not only in another form."""
    typed, text = [unmarked(term)[0].lower() for term in terms], snippet.lower()
    for start, end in spans:
        around = (text[max(end - len(term), 0) : start + len(term)] for term in typed)
        if any(map(str.__contains__, around, typed)):
            return start, end
    return spans[0]


def _without_copies(candidates: list[Candidate]) -> list[Candidate]:
    """A page gives way to the one that it claims to be, but only if that one matches too."""
    originals = {found.id for found in candidates if not found.canonical}
    return [found for found in candidates if found.canonical not in originals]
