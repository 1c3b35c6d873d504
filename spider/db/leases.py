"""The crawl db's part in rounds: choosing URLs for segments, and holding them meanwhile."""

import json
import time
from collections import Counter
from collections.abc import Iterator

from spider.db.crawldb import JOB_COLUMNS, CrawlDb
from spider.frontier.job import SUSPECTED, Job
from spider.policy.recrawl import CLOCK_SKEW


def best_unleased(db: CrawlDb, now: float) -> Iterator[Job]:
    rows = db.run(
        f"SELECT {JOB_COLUMNS} FROM urls WHERE waiting AND coalesce(leased_until, 0) <= ?"
        f" AND priority < {SUSPECTED}"
        " ORDER BY weight + cash DESC, priority, depth, id",
        now,
    )
    try:
        yield from (Job(*row) for row in rows)
    finally:
        rows.close()


def leased_by_host(db: CrawlDb, now: float) -> Counter[str]:
    sql = "SELECT host, count(*) FROM urls WHERE waiting AND leased_until > ? GROUP BY host"
    return Counter(dict(db.run(sql, now)))


def lease(db: CrawlDb, jobs: list[Job], until: float) -> None:
    sql = "UPDATE urls SET leased_until = ? WHERE id IN (SELECT value FROM json_each(?))"
    db.run(sql, until, json.dumps([job.id for job in jobs]))


def release(db: CrawlDb, jobs: list[Job], until: float | None) -> None:
    """Only this lease: if it has run out, another segment may hold them now."""
    sql = "UPDATE urls SET leased_until = NULL WHERE abs(leased_until - ?) < 1e-4"
    ids = json.dumps([job.id for job in jobs])
    db.run(f"{sql} AND id IN (SELECT value FROM json_each(?))", until, ids)


def still_wanted(db: CrawlDb, job: Job, fetched_at: float | None) -> bool:
    """False if this outcome, or a later one, has been merged. Without a time, any may be taken."""
    is_newer = "coalesce(fetched_at < ?1 OR fetched_at > ?2, 1)"
    sql = f"SELECT waiting AND {is_newer} FROM urls WHERE id = ?3 AND url = ?4"
    return bool(db.value(sql, fetched_at, time.time() + CLOCK_SKEW, job.id, job.url))


def pass_on_cash(db: CrawlDb, job: Job) -> None:
    """Share a page's score among the links that wait, as OPIC does, to guess at their worth."""
    if targets := db.documents.targets_of(job.id):
        db.run(
            "UPDATE urls SET cash = cash + (SELECT weight + cash FROM urls WHERE id = ?) / ?"
            " WHERE id IN (SELECT value FROM json_each(?)) AND waiting AND fetched_at IS NULL",
            job.id,
            len(set(targets)),
            json.dumps(targets),
        )


def any_waiting(db: CrawlDb) -> bool:
    return bool(db.value("SELECT 1 FROM urls WHERE waiting LIMIT 1"))
