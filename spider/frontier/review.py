"""Goes over the known URLs with this run's scope, and decides which of them wait.

This one step resumes a crawl, starts an update, and makes changed options take effect.
"""

import time
from collections import Counter
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from spider.content.links import Kind
from spider.frontier.crawldb import CrawlDb
from spider.frontier.job import FAILED, OLD_FAILURES, QUEUED, SKIPPED, priority_of
from spider.frontier.scope import ELSEWHERE, Scope

BATCH = 5000


class Want(Enum):
    UNTRIED = auto()  # only what has never had its turn
    UNFINISHED = auto()  # and what failed
    SCHEDULED = auto()  # strictly by the clock, as rounds need if they are ever to end
    DUE = auto()
    EVERYTHING = auto()


class _Row(NamedTuple):
    id: int
    url: str
    host: str
    kinds: int
    depth: int
    state: str
    reason: str | None
    waiting: bool
    incomplete: bool
    fetched_at: float | None
    due_at: float | None


def has_unfinished(db: CrawlDb, scope: Scope) -> bool:
    untried = "waiting OR (state = 'queued' AND reason IS NULL)"
    return any(_verdict(scope, row)[1] not in ELSEWHERE for row in _rows(db, untried))


def begin_pass(db: CrawlDb) -> None:
    db.current_pass += 1
    db.remember("pass", db.current_pass)
    db.run("UPDATE urls SET change = NULL WHERE change IS NOT NULL")


def review(db: CrawlDb, scope: Scope, want: Want, under: str = "") -> Counter[str]:
    """Returns how many URLs of each host wait; with `under`, how many more do at that prefix."""
    waiting: Counter[str] = Counter()
    now, tick = time.time(), db.tick()
    where = (
        ("state = 'skipped' AND url >= ? AND url < ?", under, f"{under}\x7f") if under else ("1",)
    )
    changes: list[tuple[object, ...]] = []
    for row in _rows(db, *where):
        verdict, refusal = _verdict(scope, row)
        waits = not refusal and _is_wanted(row, want, now) and _is_still_spelt_so(scope, row)
        waiting[row.host] += waits
        state, reason = row.state, row.reason
        is_untried = state in (SKIPPED, QUEUED) or (state == FAILED and row.fetched_at is None)
        if waits and is_untried:
            state, reason = QUEUED, None
        elif verdict == FAILED or (refusal and is_untried and (under or refusal not in ELSEWHERE)):
            state, reason = verdict, refusal
        if (waits, state, reason) != (row.waiting, row.state, row.reason) or verdict == FAILED:
            moved = tick if state == QUEUED or row.state == QUEUED else 0
            failed_before = row.incomplete and row.state == FAILED and not row.kinds & Kind.SEED
            priority = OLD_FAILURES if failed_before else priority_of(row.kinds)
            changes.append(
                (waits, state, reason, priority, moved, db.current_pass, row.id, verdict == FAILED)
            )
        if len(changes) >= BATCH:
            _apply(db, changes)
    _apply(db, changes)
    return +waiting


def forget_validators(db: CrawlDb) -> None:
    """Have everything downloaded and read afresh, at its next turn."""
    db.run("UPDATE urls SET etag = NULL, modified = NULL, must_read = 1 WHERE path IS NOT NULL")


def pages_fetched(db: CrawlDb) -> dict[str, int]:
    """In this pass, by host."""
    rows = db.run(
        "SELECT host, count(*) FROM urls WHERE pass = ? AND NOT waiting AND fetched_at IS NOT NULL"
        " AND kinds & ? AND NOT kinds & ? GROUP BY host",
        *(db.current_pass, Kind.SEED | Kind.PAGE, Kind.ASSET | Kind.FRAME),
    )
    return dict(rows)


def _is_wanted(row: _Row, want: Want, now: float) -> bool:
    if want is Want.SCHEDULED and row.due_at and not row.waiting:
        return row.due_at <= now
    if row.waiting or (row.state in (QUEUED, SKIPPED) and row.fetched_at is None):
        return True
    if want is Want.UNTRIED:
        return False
    if want is Want.EVERYTHING or row.incomplete or row.state == QUEUED:
        return True
    # Sitemaps say what else is due, so they always are.
    return want is Want.DUE and bool((row.due_at or 0) <= now or row.kinds & Kind.SITEMAP)


def _verdict(scope: Scope, row: _Row) -> tuple[str, str | None]:
    return scope.verdict(row.url, row.kinds, row.depth)


def _is_still_spelt_so(scope: Scope, row: _Row) -> bool:
    """After --strip-param or a move to https, links lead to another row, and this one may rest."""
    return row.waiting or row.url in scope.seeds or scope.canonical(row.url) == row.url


def _rows(db: CrawlDb, where: str, *parameters: object) -> Iterator[_Row]:
    """In batches by URL, so that the caller may write in between."""
    columns = ", ".join(_Row._fields)
    sql = f"SELECT {columns} FROM urls WHERE ({where}) AND url > ? ORDER BY url LIMIT ?"
    last = ""
    while rows := db.run(sql, *parameters, last, BATCH).fetchall():
        yield from map(_Row._make, rows)
        last = rows[-1][1]


def _apply(db: CrawlDb, changes: list[tuple[object, ...]]) -> None:
    if changes:
        db.run_many(
            "UPDATE urls SET waiting = ?1, state = ?2, reason = ?3, priority = ?4,"
            " moved_at = max(moved_at, ?5), pass = iif(?1 OR ?2 = 'failed', ?6, pass),"
            " incomplete = ?2 = 'failed' AND (incomplete OR ?8) WHERE id = ?7",
            changes,
        )
        changes.clear()
        db.make_room(everything=True)
