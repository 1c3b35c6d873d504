"""Questions to a crawl db. Nothing here writes."""

import hashlib
import json
import re
from collections.abc import Collection, Iterator
from itertools import takewhile
from typing import NamedTuple

from spider.content.links import Kind
from spider.content.types import PAGES, READABLE, XML
from spider.db import history
from spider.db.crawldb import CrawlDb
from spider.db.rows import Copy, Row, reason_in
from spider.policy import reasons
from spider.policy.reasons import Reason
from spider.policy.states import SAVED

BATCH = 5000
EXAMPLES_OF_A_CAUSE = 3
_NOT_WORTH_A_WORD = (reasons.WRONG_GUESS, reasons.MISSED_FAMILY, reasons.CONTROL, reasons.TWIN)


class HostTotal(NamedTuple):
    """The URLs of one host that are in one state."""

    host: str
    state: str
    urls: int
    waiting: int
    files: int
    bytes: int


class Cause(NamedTuple):
    """The URLs that ended for one reason."""

    state: str
    reason: Reason
    incomplete: bool
    total: int
    examples: list[tuple[str, str | None]]  # a URL, and a page that links to it


_DERIVED = {
    "referrer": "r.url",
    "change": "replace(u.change, 'token', 'changed')",
    "same_text": "u.change IS 'token'",
}
_COLUMNS = ", ".join(_DERIVED.get(name, f"u.{name}") for name in Row._fields)
# `urls` may be a view of the past, which SQLite would have to fill anew for each such join.
_ROWS = f"SELECT {_COLUMNS} FROM urls u LEFT JOIN main.urls r ON r.id = u.referrer"


def all_rows(db: CrawlDb) -> Iterator[Row]:
    return _in_batches(db, "1")


def saved_rows(db: CrawlDb) -> Iterator[Row]:
    return _in_batches(db, "u.path IS NOT NULL")


def waiting_saved_rows(db: CrawlDb) -> Iterator[Row]:
    return _in_batches(db, "u.waiting AND u.path IS NOT NULL")


def untried_rows(db: CrawlDb) -> Iterator[Row]:
    return _in_batches(db, "u.waiting OR (u.state = 'queued' AND u.reason IS NULL)")


def rows_under(db: CrawlDb, prefix: str) -> Iterator[Row]:
    rows = _in_batches(db, "1", prefix[:-1])
    return (
        row for row in takewhile(lambda row: row.url < f"{prefix}\x7f", rows) if row.url >= prefix
    )


def _in_batches(db: CrawlDb, where: str, last: str = "") -> Iterator[Row]:
    """In the order of their URLs. No cursor stays open, so the caller may write as it goes."""
    sql = f"{_ROWS} WHERE ({where}) AND u.url > ? ORDER BY u.url LIMIT ?"
    while batch := [Row.of(row) for row in db.rows(sql, last, BATCH)]:
        yield from batch
        last = batch[-1].url


def changed_rows(db: CrawlDb) -> Iterator[Row]:
    return map(Row.of, db.run(f"{_ROWS} WHERE u.change IS NOT NULL ORDER BY u.change, u.url"))


def changed_since(db: CrawlDb, run: int) -> Iterator[tuple[Row, Row, bool]]:
    """For each URL that had a copy: its row now and after that run, and if it lost its text."""
    for id, lost_text, _, *was in db.rows(
        f"SELECT id, lost_text, min(run), {', '.join(history.COLUMNS)} FROM versions"
        " WHERE run > ? AND NOT dropped GROUP BY id",
        run,
    ):
        old = dict(zip(history.COLUMNS, was, strict=True))
        old["reason"] = reason_in(old["reason"])
        if old["path"] and (now := row_of(db, id)):
            yield now, now._replace(**old), bool(lost_text)


def row_of(db: CrawlDb, url_or_id: str | int) -> Row | None:
    column = "url" if isinstance(url_or_id, str) else "id"
    rows = db.rows(f"{_ROWS} WHERE u.{column} = ?", url_or_id)
    return Row.of(rows[0]) if rows else None


def landing_row(db: CrawlDb, url: str) -> Row | None:
    """The row at the end of a URL's redirects. It has a `location` only if they loop."""
    known = db.find(url)
    return row_of(db, db.redirect_chain(known)[-1].id) if known else None


def first_page(db: CrawlDb, origin: str) -> str | None:
    """The path of the page that is nearest to an origin's root."""
    path: str | None = db.value(
        "SELECT path FROM urls WHERE url >= ?1 || '/' AND url < ?1 || '0' AND media = 'text/html'"
        " AND path IS NOT NULL ORDER BY length(url), url LIMIT 1",
        origin,
    )
    return path


def duplicates(db: CrawlDb) -> list[list[tuple[int, str]]]:
    """Groups of ids and URLs that were served the same bytes."""
    groups: dict[str, list[tuple[int, str]]] = {}
    for digest, id, url in db.run(
        "SELECT digest, id, url FROM urls WHERE state = 'saved' AND NOT is_rendered AND digest IN"
        " (SELECT digest FROM urls WHERE state = 'saved' GROUP BY digest HAVING count(*) > 1)",
    ):
        groups.setdefault(digest, []).append((id, url))
    return list(groups.values())


def last_activity(db: CrawlDb) -> tuple[object, ...]:
    """Equal for as long as no URL has been fetched, and no page written."""
    return db.meta.tick, db.at, db.value("SELECT max(fetched_at) FROM urls")


def host_totals(db: CrawlDb) -> list[HostTotal]:
    rows = db.run(
        "SELECT host, state, count(*), sum(waiting), count(path), coalesce(sum(size), 0)"
        " FROM urls GROUP BY host, state"
    )
    return [HostTotal._make(row) for row in rows]


def pages_fetched(db: CrawlDb) -> dict[str, int]:
    """In this pass, by host."""
    rows = db.run(
        "SELECT host, count(*) FROM urls WHERE pass = ? AND NOT waiting AND fetched_at IS NOT NULL"
        " AND kinds & ? AND NOT kinds & ? GROUP BY host",
        db.current_pass,
        Kind.SEED | Kind.VISITED,
        Kind.ASSET | Kind.FRAME,
    )
    return dict(rows)


def change_totals(db: CrawlDb) -> dict[str, int]:
    sql = f"SELECT {_DERIVED['change']}, count(*) FROM urls u WHERE change IS NOT NULL GROUP BY 1"
    return dict(db.rows(sql))


def same_text_total(db: CrawlDb) -> int:
    """Of the pages that have changed, those whose text has not."""
    return int(db.value("SELECT count(*) FROM urls WHERE change = 'token'"))


def copies_by_host(db: CrawlDb) -> dict[str, tuple[int, int]]:
    """How many pages, and how many other files, are current and linked."""
    rows = db.rows(
        "SELECT host, sum(media IN (?, ?)), count(*) FROM urls WHERE path IS NOT NULL AND linked"
        " AND location IS NULL AND state != 'gone' GROUP BY host",
        *PAGES,
    )
    return {host: (pages, total - pages) for host, pages, total in rows}


def has_current_page_among(db: CrawlDb, ids: Collection[int]) -> bool:
    sql = "SELECT 1 FROM urls WHERE state = 'saved' AND media IN (?, ?)"
    among = "id IN (SELECT value FROM json_each(?))"
    return bool(db.value(f"{sql} AND {among} LIMIT 1", *PAGES, json.dumps(list(ids))))


def origins_with_copies(db: CrawlDb) -> list[str]:
    sql = "SELECT DISTINCT substr(url, 1, instr(url, '//') + 1) || host FROM urls WHERE path > ''"
    return [origin for (origin,) in db.rows(sql)]


def has_answered(db: CrawlDb, host: str, since: float) -> bool:
    """Whether it has given anything but a failure."""
    sql = "SELECT 1 FROM urls WHERE host = ? AND fetched_at >= ? AND NOT incomplete LIMIT 1"
    return bool(db.value(sql, host, since))


def rows_with_digests(db: CrawlDb, digests: Collection[str]) -> list[Row]:
    where = "u.digest IN (SELECT value FROM json_each(?))"
    return list(map(Row.of, db.rows(f"{_ROWS} WHERE {where}", json.dumps(list(digests)))))


def has_copy_under(db: CrawlDb, prefix: str) -> bool:
    sql = "SELECT 1 FROM urls WHERE url >= ? AND url < ? AND path IS NOT NULL LIMIT 1"
    return bool(db.value(sql, prefix, f"{prefix}\x7f"))


def one_url_of_each_host(db: CrawlDb) -> list[tuple[str, bool]]:
    """Of those with copies, on https if any is, and whether any is a page."""
    sql = "SELECT max(url), max(media IN (?, ?)) FROM urls WHERE path IS NOT NULL GROUP BY host"
    return db.rows(sql, *PAGES)


def first_page_of_each_host(db: CrawlDb) -> list[tuple[str, str]]:
    """The host, and its saved page with the shortest URL."""
    rows = db.rows(
        "SELECT host, url, min(length(url)) FROM urls WHERE path IS NOT NULL AND location IS NULL"
        " AND media IN (?, ?) GROUP BY host",
        *PAGES,
    )
    return [(host, url) for host, url, _ in rows]


def saved_variants(db: CrawlDb, path: str) -> list[Row]:
    """Some of the copies whose URLs add a query to this one, the newest last."""
    where = "u.url > ?1 || '?' AND u.url < ?1 || '@' AND u.path IS NOT NULL AND u.location IS NULL"
    rows = db.rows(f"{_ROWS} WHERE {where} LIMIT 500", path)
    return sorted(map(Row.of, rows), key=lambda row: row.fetched_at or 0)


def pages_to_browse(db: CrawlDb, *, again: bool = False) -> list[Row]:
    """The current pages and the routes that the browser has not been to, the nearest first."""
    rows = db.rows(
        f"{_ROWS} WHERE u.linked"
        " AND (? OR (NOT u.waiting AND u.id NOT IN (SELECT id FROM browsed)))"
        " AND (u.kinds & ? OR (u.state = 'saved' AND u.media IN (?, ?) AND u.kinds & ?))"
        " ORDER BY u.depth, u.url",
        again,
        Kind.ROUTE,
        *PAGES,
        Kind.SEED | Kind.VISITED | Kind.FRAME,
    )
    return list(map(Row.of, rows))


def browsing_troubles(db: CrawlDb) -> list[tuple[str, str]]:
    """Each page's URL, and what went wrong."""
    sql = "SELECT url, trouble FROM browsed JOIN urls USING (id) WHERE trouble > '' ORDER BY url"
    return db.rows(sql)


def state_of_copies(db: CrawlDb) -> str:
    """Equal for as long as no copy has been added, changed or taken out."""
    state = hashlib.sha256()
    for id, digest in db.run("SELECT id, digest FROM urls WHERE path IS NOT NULL ORDER BY id"):
        state.update(f"{id} {digest} ".encode())
    return state.hexdigest()


def has_asset_on(db: CrawlDb, origin: str) -> bool:
    sql = "SELECT 1 FROM urls WHERE url >= ?1 || '/' AND url < ?1 || '0' AND kinds & ?2 LIMIT 1"
    return bool(db.value(sql, origin, Kind.ASSET))


def nearest_pages(db: CrawlDb, most: int) -> list[Row]:
    """The saved pages that are fewest links away from a seed."""
    where = "u.state = 'saved' AND u.linked AND u.media IN (?, ?) ORDER BY u.depth, u.url LIMIT ?"
    return [Row.of(row) for row in db.rows(f"{_ROWS} WHERE {where}", *PAGES, most)]


def nearest_copies(db: CrawlDb, host: str, first: str) -> list[Row]:
    """Some of a host's current copies: that of the URL `first`, pages, data, and then files."""
    rows = db.rows(
        f"{_ROWS} WHERE u.host = ? AND u.path IS NOT NULL AND u.location IS NULL"
        " AND (u.url = ?2 OR (u.linked AND u.state != 'gone')) AND NOT u.kinds & ?3"
        " ORDER BY u.url != ?2, u.media NOT IN (?4, ?5), u.depth, u.url LIMIT ?6",
        host,
        first,
        Kind.ROUTE | Kind.SCRIPT | Kind.STYLE,
        *PAGES,
        BATCH,
    )
    return list(map(Row.of, rows))


def unread_rows(db: CrawlDb, larger_than: int) -> list[Row]:
    """The files that could hold links, but were too large to be read."""
    rows = db.rows(
        f"{_ROWS} WHERE u.size > ? AND u.linked AND u.id NOT IN (SELECT id FROM documents)",
        larger_than,
    )
    return [row for row in map(Row.of, rows) if row.media in READABLE]


def left_out(db: CrawlDb, reason: Reason, kinds: int = ~(Kind.ASSET | Kind.GUESS)) -> Iterator[str]:
    """The URLs that were skipped for this reason, and have no other kinds than these."""
    rows = db.run(
        "SELECT url FROM urls WHERE state = 'skipped' AND reason = ? AND linked"
        " AND (opinions OR kinds & ~?) AND NOT kinds & ~?",
        reason,
        Kind.UNSURE,
        kinds,
    )
    return (url for (url,) in rows)


def skipped(db: CrawlDb) -> Iterator[tuple[int, str, Reason]]:
    """Each URL that the site still leads to and that was left out, in the order of the URLs."""
    sql = "SELECT id, url, reason FROM urls WHERE state = 'skipped' AND linked AND reason NOT NULL"
    for id, url, stored in db.run(f"{sql} ORDER BY url"):
        if reason := reason_in(stored):
            yield id, url, reason


def new_second_indexes(db: CrawlDb) -> list[Row]:
    """The pages at /x/ or /x/index.html that this pass added when the other had the file name."""
    where = "u.change = 'added' AND u.state = 'saved' AND u.path GLOB '*/index-????????.html'"
    return [Row.of(row) for row in db.rows(f"{_ROWS} WHERE {where}")]


def new_twins_by_bytes(db: CrawlDb) -> list[tuple[str, str]]:
    """The pages with a query that this pass added, each with a shorter URL of the same bytes.

    Both have one path, so their relative links lead to the same places.
    """
    return db.rows(
        "SELECT url, first FROM (SELECT url, change, kinds, first_value(url) OVER ("
        "  PARTITION BY digest, substr(url, 1, instr(url || '?', '?') - 1)"
        "  ORDER BY change IS 'added', length(url), url) AS first"
        " FROM urls WHERE state = 'saved' AND media IN (?, ?) AND NOT is_rendered AND digest IN ("
        "  SELECT digest FROM urls WHERE change = 'added' AND instr(url, '?')))"
        " WHERE url != first AND change = 'added' AND instr(url, '?') AND NOT kinds & ?",
        *PAGES,
        Kind.SEED,
    )


def canonicals(db: CrawlDb) -> dict[int, int]:
    """By a page's id, the id of the one that it claims to be."""
    return dict(db.rows("SELECT c.id, u.id FROM canonicals c JOIN urls u USING (url)"))


def as_shown(db: CrawlDb, row: Row) -> Row:
    """A URL that was answered with another URL's page has that one's copy."""
    if row.status != 200 or not row.location or not (real := row_of(db, row.location)):
        return row
    copy = {name: getattr(real, name) for name in Copy._fields if name in Row._fields}
    return row._replace(id=real.id, state=SAVED, location=None, **copy) if real.path else row


def pages_cut_off(db: CrawlDb) -> int:
    """How many saved pages nothing links to, if they are many and nearly all. Otherwise 0."""
    [(pages, linked)] = db.rows(
        "SELECT count(*), total(linked) FROM urls"
        " WHERE media IN (?, ?) AND state != 'gone' AND location IS NULL",
        *PAGES,
    )
    unlinked = int(pages - linked)
    return unlinked if unlinked >= 5 * max(linked, 1) else 0


def linked_redirects(db: CrawlDb) -> list[tuple[str, str]]:
    """Each, and where it leads."""
    sql = "SELECT url, location FROM urls WHERE location > '' AND status / 100 = 3 AND linked"
    return db.rows(sql)


def commonest_page(db: CrawlDb) -> tuple[int, str]:
    """How many URLs were served the same page, at most, and one of them."""
    rows = db.rows(
        "SELECT count(*), min(url) FROM urls WHERE media IN (?, ?) AND linked AND state = 'saved'"
        " AND NOT is_rendered GROUP BY digest ORDER BY 1 DESC LIMIT 1",
        *PAGES,
    )
    return (rows[0][0], rows[0][1]) if rows else (0, "")


def causes(db: CrawlDb, since_pass: int = 0) -> list[Cause]:
    """Why URLs were not saved, the commonest first. Failures count only from `since_pass` on."""
    found: dict[tuple[str, Reason, bool], list[tuple[str, str | None]]] = {}
    totals: dict[tuple[str, Reason, bool], int] = {}
    for state, reason, incomplete, total, url, referrer in db.run(
        "SELECT state, reason, bad, total, url, (SELECT url FROM urls WHERE id = t.referrer) FROM ("
        " SELECT CASE WHEN incomplete THEN 'failed' ELSE state END AS state,"
        "  reason, url, referrer,"
        "  incomplete AS bad,"
        "  count(*) OVER causes AS total, row_number() OVER (causes ORDER BY depth, url) AS place"
        " FROM urls WHERE linked AND NOT waiting"
        "  AND (opinions OR kinds & ~? OR json_extract(reason, '$[0]') = ?)"
        "  AND json_extract(reason, '$[0]') NOT IN (?, ?, ?, ?)"
        "  AND (state = 'skipped' OR (pass >= ? AND (incomplete OR state IN ('gone', 'failed'))))"
        # Scripts try their luck, so what they ask for in vain is no dead link.
        "  AND (incomplete OR state = 'skipped' OR NOT kinds & ?)"
        " WINDOW causes AS (PARTITION BY incomplete, reason,"
        "  CASE WHEN incomplete THEN 'failed' ELSE state END)"
        ") t WHERE place <= ?",
        Kind.UNSURE,
        reasons.UNANSWERED_GUESS.code,
        *(each.code for each in _NOT_WORTH_A_WORD),
        since_pass,
        Kind.ASKED,
        EXAMPLES_OF_A_CAUSE,
    ):
        key = state, reasons.from_json(json.loads(reason)), bool(incomplete)
        totals[key] = total
        found.setdefault(key, []).append((url, referrer))
    listed = [Cause(*key, totals[key], found[key]) for key in found]
    return sorted(listed, key=lambda cause: (not cause.incomplete, -cause.total, str(cause.reason)))


def ids_with_reason(db: CrawlDb, reason: Reason) -> list[int]:
    return [id for (id,) in db.rows("SELECT id FROM urls WHERE reason = ?", reason)]


def pages_with_status(db: CrawlDb, status: int) -> int:
    sql = "SELECT count(*) FROM urls WHERE status = ? AND kinds & ? AND linked"
    return int(db.value(sql, status, Kind.SEED | Kind.VISITED))


def is_whole_page(db: CrawlDb, row: Row) -> bool:
    """As opposed to a fragment, which a script puts into a page."""
    stored = db.documents.get(row.id) if row.media in PAGES else None
    return bool(stored and re.search(r"<(?:!doctype|html|head|body)\b", stored.characters, re.I))


def ids_with_digest(db: CrawlDb, digest: str) -> list[int]:
    return [id for (id,) in db.rows("SELECT id FROM urls WHERE digest = ?", digest)]


def pages_of_this_pass(db: CrawlDb, host: str) -> list[int]:
    sql = "SELECT id FROM urls WHERE host = ? AND pass = ? AND state = 'saved' AND media IN (?, ?)"
    return [id for (id,) in db.rows(sql, host, db.current_pass, *PAGES)]


def last_pages(db: CrawlDb, hosts: list[str], most: int) -> list[str]:
    """For each host, the pages that were fetched last."""
    sql = "SELECT url FROM urls WHERE host = ? AND media IN (?, ?) ORDER BY fetched_at DESC LIMIT ?"
    return [url for host in hosts for (url,) in db.rows(sql, host, *PAGES, most)]


def may_change_what_scripts_do(db: CrawlDb) -> bool:
    """Whether this pass has changed more than the tokens of pages, and the feeds that they name."""
    sql = (
        "SELECT 1 FROM urls WHERE change NOT NULL AND (change != 'token' OR is_rendered)"
        " AND (media IS NOT ? OR kinds & ?) LIMIT 1"
    )
    return bool(db.value(sql, XML, Kind.ASSET | Kind.GUESS))


def saved_since(db: CrawlDb, moment: float, most: int) -> tuple[int, list[str]]:
    """How many copies were fetched after it, and the latest of their URLs."""
    rows = db.rows(
        "SELECT url, count(*) OVER () FROM urls WHERE fetched_at >= ? AND state = 'saved'"
        " ORDER BY fetched_at DESC LIMIT ?",
        moment,
        most,
    )
    return rows[0][1] if rows else 0, [url for url, _ in rows]
