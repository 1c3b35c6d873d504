"""What people ask of a crawl db. Nothing here writes."""

from collections.abc import Iterator
from typing import NamedTuple

from spider.content.links import Kind
from spider.frontier.database import Database


class Row(NamedTuple):
    id: int
    url: str
    host: str
    kinds: int
    depth: int
    referrer: str | None
    state: str
    reason: str | None
    waiting: bool
    incomplete: bool
    linked: bool
    status: int | None
    location: str | None
    fetched_at: float | None
    elapsed: float | None
    change: str | None
    path: str | None
    media: str | None
    content_type: str | None
    size: int | None
    digest: str | None
    file_digest: str | None
    due_at: float | None


class Cause(NamedTuple):
    """The URLs that ended for one reason."""

    state: str
    reason: str
    incomplete: bool
    total: int
    examples: list[tuple[str, str | None]]  # a URL, and a page that links to it


_COLUMNS = ", ".join("r.url" if name == "referrer" else f"u.{name}" for name in Row._fields)
_ROWS = f"SELECT {_COLUMNS} FROM urls u LEFT JOIN urls r ON r.id = u.referrer"


def all_rows(db: Database) -> Iterator[Row]:
    return map(Row._make, db.run(f"{_ROWS} ORDER BY u.url"))


def saved_rows(db: Database) -> Iterator[Row]:
    return map(Row._make, db.run(f"{_ROWS} WHERE u.path IS NOT NULL ORDER BY u.url"))


def changed_rows(db: Database) -> Iterator[Row]:
    return map(Row._make, db.run(f"{_ROWS} WHERE u.change IS NOT NULL ORDER BY u.change, u.url"))


def row_of(db: Database, url_or_id: str | int) -> Row | None:
    column = "url" if isinstance(url_or_id, str) else "id"
    rows = db.run(f"{_ROWS} WHERE u.{column} = ?", url_or_id).fetchall()
    return Row._make(rows[0]) if rows else None


def first_page(db: Database, origin: str) -> str | None:
    """The path of the page that is nearest to an origin's root."""
    path: str | None = db.value(
        "SELECT path FROM urls WHERE url >= ?1 || '/' AND url < ?1 || '0' AND media = 'text/html'"
        " AND path IS NOT NULL ORDER BY length(url), url LIMIT 1",
        origin,
    )
    return path


def duplicates(db: Database) -> list[list[tuple[int, str]]]:
    """Groups of ids and URLs that were served the same bytes."""
    groups: dict[str, list[tuple[int, str]]] = {}
    for digest, id, url in db.run(
        "SELECT digest, id, url FROM urls WHERE state = 'saved' AND digest IN"
        " (SELECT digest FROM urls WHERE state = 'saved' GROUP BY digest HAVING count(*) > 1)"
    ):
        groups.setdefault(digest, []).append((id, url))
    return list(groups.values())


def last_activity(db: Database) -> tuple[object, ...]:
    """Equal for as long as no URL has been fetched, and no page written."""
    return db.recall("tick"), db.value("SELECT max(fetched_at) FROM urls")


def host_totals(db: Database) -> list[tuple[str, str, int, int, int, int]]:
    """Host, state, URLs, those that wait, files and bytes."""
    return db.run(
        "SELECT host, state, count(*), sum(waiting), count(path),"
        " coalesce(sum(iif(path IS NULL, 0, size)), 0) FROM urls GROUP BY host, state"
    ).fetchall()


def change_totals(db: Database) -> dict[str, int]:
    return dict(db.run("SELECT change, count(*) FROM urls WHERE change IS NOT NULL GROUP BY 1"))


def causes(db: Database, since_pass: int = 0, examples: int = 3) -> list[Cause]:
    """Why URLs were not saved, the commonest first. Failures count only from `since_pass` on."""
    found: dict[tuple[str, str, bool], list[tuple[str, str | None]]] = {}
    totals: dict[tuple[str, str, bool], int] = {}
    for state, reason, incomplete, total, url, referrer in db.run(
        "SELECT state, reason, bad, total, url, (SELECT url FROM urls WHERE id = t.referrer) FROM ("
        " SELECT iif(incomplete, 'failed', state) AS state, reason, url, referrer,"
        "  incomplete AND linked AS bad,"
        "  count(*) OVER causes AS total, row_number() OVER (causes ORDER BY depth, url) AS place"
        " FROM urls WHERE NOT waiting AND kinds != ? AND reason IS NOT NULL"
        "  AND (state = 'skipped' OR (pass >= ? AND (incomplete OR state IN ('gone', 'failed'))))"
        " WINDOW causes AS (PARTITION BY incomplete AND linked, reason,"
        "  iif(incomplete, 'failed', state))"
        ") t WHERE place <= ?",
        *(Kind.GUESS, since_pass, examples),
    ):
        key = state, reason, bool(incomplete)
        totals[key] = total
        found.setdefault(key, []).append((url, referrer))
    listed = [Cause(*key, totals[key], found[key]) for key in found]
    return sorted(listed, key=lambda cause: (not cause.incomplete, -cause.total, cause.reason))
