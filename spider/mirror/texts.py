"""Each page's own text, worked out from the mirror itself. See `policy.furniture`."""

from collections import defaultdict
from functools import cached_property
from heapq import nsmallest
from typing import NamedTuple
from zlib import crc32

from spider.content import types
from spider.content.hiding import without_hidden
from spider.content.layout import Layout, Line, layout_of
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.rows import Row
from spider.mirror.pages import characters_of
from spider.policy.furniture import Furniture, Sorting
from spider.policy.states import GONE

SAMPLE = 120  # pages of a host
USUAL_SIZE = 150_000  # bytes; a larger page shows no more of the furniture, and takes longer


class Text(NamedTuple):
    layout: Layout
    sorting: Sorting

    @property
    def own(self) -> list[Line]:
        pairs = zip(self.layout.lines, self.sorting.is_furniture, strict=True)
        return [line for line, is_furniture in pairs if not is_furniture]


def is_page(row: Row) -> bool:
    return bool(row.path) and row.media in types.PAGES and not row.location


class Texts:
    """It belongs to the thread that has `db`."""

    def __init__(self, db: CrawlDb, furnished_as: "Texts | None" = None) -> None:
        self._db = db
        self._hidden = (db.meta.reading_options or {}).get("hide", [])
        self._furnished_as = furnished_as or self
        self._furniture: dict[str, Furniture] = {}

    def of(self, row: Row, *, keeps_events: bool = False) -> Text:
        layout = self.layout_of(row, keeps_events=keeps_events)
        return Text(layout, self._furnished_as.furniture_of(row.host).sort(layout))

    def layout_of(self, row: Row, *, keeps_events: bool = False) -> Layout:
        page = without_hidden(characters_of(self._db, row), self._hidden)
        return layout_of(page, keeps_events=keeps_events)

    def furniture_of(self, host: str) -> Furniture:
        if host not in self._furniture:
            rows = (queries.row_of(self._db, id) for id in self._samples.get(host, ()))
            self._furniture[host] = Furniture(map(self.layout_of, filter(None, rows)))
        return self._furniture[host]

    @cached_property
    def _samples(self) -> dict[str, list[int]]:
        """By their URLs' hashes, so that two runs take the same pages, from all over the site."""
        pages = defaultdict[str, dict[object, tuple[bool, int, int]]](dict)
        for row in filter(is_page, queries.saved_rows(self._db)):
            is_last_choice = (row.size or 0) > USUAL_SIZE or row.state == GONE or not row.linked
            content = row.id if row.is_rendered else row.digest  # Copies count once.
            pages[row.host].setdefault(content, (is_last_choice, crc32(row.url.encode()), row.id))
        return {
            host: [id for *_, id in nsmallest(SAMPLE, own.values())] for host, own in pages.items()
        }
