"""A URL as `spider export` and the API describe it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from spider.config.options import OPTIONS
from spider.config.plugins import Plugins
from spider.content.urls import host_of, normalize, target_of, www_twin
from spider.db import graph, queries
from spider.db.crawldb import CrawlDb
from spider.db.rows import Row
from spider.errors import UsageError
from spider.policy import reasons
from spider.policy.canonical import Canonical, SpellingOptions


@dataclass(frozen=True)
class UrlRecord:
    url: str
    state: str
    status: int | None
    type: str | None
    path: str | None
    size: int | None
    depth: int
    referrer: str | None
    reason: str
    fetched_at: str | None
    due_at: str | None
    score: float
    location: str | None
    duplicate_of: str | None
    change: str | None


class Ranking:
    """Scores and duplicates. They are worked out when asked for, so crawls do not pay for them."""

    def __init__(self, db: CrawlDb) -> None:
        self._db = db
        self.scores = graph.scores(db)
        self.duplicate_of: dict[int, str] = {}
        for group in queries.duplicates(db):
            best, best_url = min(group, key=lambda page: self.order(*page))
            self.duplicate_of |= {id: best_url for id, _ in group if id != best}

    def order(self, id: int, url: str) -> tuple[float, int, str]:
        """The best score first, and then the shortest URL."""
        return -self.score(id), len(url), url

    def covers(self, id: int) -> bool:
        return id < len(self.scores)

    def score(self, id: int) -> float:
        return float(f"{self.scores[id]:.6g}") if self.covers(id) else 0.0

    def record(self, row: Row) -> UrlRecord:
        id, duplicate_of = row.id, self.duplicate_of.get(row.id)
        if (shown := queries.as_shown(self._db, row)) is not row:
            row, duplicate_of = shown, row.location
        served_as = (row.content_type or "").partition(";")[0].strip().lower()
        return UrlRecord(
            url=row.url,
            state=row.state,
            status=row.status,
            type=served_as or row.media,
            path=row.path,
            size=row.size,
            depth=row.depth,
            referrer=row.referrer,
            reason=str(row.reason or "not fetched yet"),
            fetched_at=timestamp(row.fetched_at),
            due_at=timestamp(row.due_at),
            score=self.score(id),
            location=row.location,
            duplicate_of=duplicate_of,
            change=row.change,
        )


def all_records(db: CrawlDb) -> Iterator[UrlRecord]:
    return map(Ranking(db).record, queries.all_rows(db))


def timestamp(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    latest = 253_402_300_000  # the year 9999
    return datetime.fromtimestamp(min(seconds, latest), UTC).isoformat(timespec="milliseconds")


def find_row(db: CrawlDb, typed: str) -> Row | None:
    """By any spelling of its URL. http and https stand in for each other, and so do www twins."""
    try:
        url = normalize(OPTIONS["url"].parse(typed)) or typed
    except ValueError as error:
        raise UsageError(str(error)) from None
    url = (
        Canonical(SpellingOptions(strip_param=[], keep_visitor_ids=False), Plugins([]))(url)
        if not queries.row_of(db, url)
        else url
    )
    scheme, host = url.partition(":")[0], host_of(url)
    for name in (host, www_twin(host)):
        for each in (scheme, "http" if scheme == "https" else "https"):
            row = queries.row_of(db, f"{each}://{name}{target_of(url)}")
            if row and row.reason != reasons.TWIN:
                return row
    return None
