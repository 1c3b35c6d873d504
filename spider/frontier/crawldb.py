"""What a crawl writes to the crawl db, and the few things that it reads back."""

import json
import time

from spider.content.links import Kind
from spider.content.types import PAGES, READABLE
from spider.engine.trace import NO_TRACE, Tracer
from spider.frontier.cache import CachedDatabase
from spider.frontier.documents import Documents
from spider.frontier.entries import Copy, Ending, Known
from spider.frontier.job import FAILED, GIVEN_UP, QUEUED, Job
from spider.frontier.schedule import AFTER_FAILURE

ROWS_AT_ONCE = 32

JOB_COLUMNS = (
    "id, url, host, kinds, depth, priority, weight, hops, context,"
    " etag, modified, digest, interval, must_read"
)

# OR FAIL spares SQLite a journal for undoing the statement. After any error we commit nothing.
_INSERT = (
    "INSERT OR FAIL INTO urls (id, url, host, kinds, depth, priority, weight, hops, context,"
    " referrer, state, reason, pass, waiting, incomplete) VALUES "
)
_ONE_ROW = f"({', '.join('?' * 15)})"
_SET_ENDING = (
    ", ".join(f"{name} = ?" for name in Ending._fields)
    # It may be fetched twice in one pass, and the first time's change must stand.
    .replace("change = ?", "change = coalesce(?, change)")
    + ", waiting = 0, leased_until = NULL, pass = ?, moved_at = max(moved_at, ?) WHERE id = ?"
)
_FINISH = f"UPDATE urls SET {_SET_ENDING}"
_FINISH_WITH_COPY = (
    f"UPDATE urls SET {' = ?, '.join(Copy._fields)} = ?, must_read = 0, {_SET_ENDING}"
)


class CrawlDb(CachedDatabase):
    def __init__(self, folder: str, *, write: bool = False, trace: Tracer = NO_TRACE) -> None:
        super().__init__(folder, write=write, trace=trace)
        self.documents = Documents(self)
        self.current_pass: int = self.recall("pass", 0)
        self._tick: int = self.recall("tick", 0)

    def commit(self) -> None:
        self.remember("tick", self._tick)
        super().commit()

    def tick(self) -> int:
        """A clock that orders "this page was written" and "that URL has moved"."""
        self._tick += 1
        return self._tick

    # Changing rows

    def insert(self, rows: list[tuple[Job, int | None, str, str | None]]) -> None:
        """Each with its referrer, state and reason. Many go in one statement, to keep the GIL."""
        for at in range(0, len(rows), ROWS_AT_ONCE):
            values: list[object] = []
            for job, referrer, state, reason in (batch := rows[at : at + ROWS_AT_ONCE]):
                values += job.id, job.url, job.host, job.kinds, job.depth, job.priority, job.weight
                values += job.hops, job.context, referrer, state, reason, self.current_pass
                values += int(state == QUEUED), int(state == FAILED)
            self.run(_INSERT + ", ".join([_ONE_ROW] * len(batch)), *values)

    def update(self, known: Known, **columns: object) -> None:
        """Set columns of a row, and note if links to it must now be written differently."""
        before = known.lead
        for name in columns.keys() & Known.__slots__:
            setattr(known, name, columns[name])
        if known.lead != before:
            columns["moved_at"] = self.tick()
        self.run(
            f"UPDATE urls SET {' = ?, '.join(columns)} = ? WHERE id = ?",
            *columns.values(),
            known.id,
        )

    def finish(self, known: Known, ending: Ending, copy: Copy | None, as_expected: bool) -> None:
        """`as_expected`: it was saved under the name that links to it already use."""
        before = known.lead
        known.state, known.location, known.waiting = ending.state, ending.location, False
        known.fetched = ending.fetched_at is not None
        if copy:
            known.path = copy.path
            if copy.path == known.expected_path:
                known.path = known.expected_path  # one string, not two
        moved_at = 0 if as_expected or known.lead == before else self.tick()
        sql = _FINISH_WITH_COPY if copy else _FINISH
        self.run(sql, *(copy or ()), *ending, self.current_pass, moved_at, known.id)

    def queue(self, known: Known, priority: int) -> Job:
        state = known.state if known.fetched and known.state != "skipped" else QUEUED
        columns = {"pass": self.current_pass} | ({"reason": None} if state == QUEUED else {})
        self.update(known, waiting=True, state=state, priority=priority, **columns)
        return Job(*self.run(f"SELECT {JOB_COLUMNS} FROM urls WHERE id = ?", known.id).fetchone())

    def load_jobs(self, host: str, passing_over: list[int], most: int) -> list[Job]:
        rows = self.value(
            f"SELECT json_group_array(json_array({JOB_COLUMNS})) FROM (SELECT * FROM urls"
            " WHERE waiting AND host = ? AND id NOT IN (SELECT value FROM json_each(?))"
            " ORDER BY priority, weight DESC, depth, id LIMIT ?)",
            *(host, json.dumps(passing_over), most),
        )
        return [Job(*row) for row in json.loads(rows)]

    def copy_of(self, known: Known) -> Copy:
        columns = ", ".join(Copy._fields)
        return Copy(*self.run(f"SELECT {columns} FROM urls WHERE id = ?", known.id).fetchone())

    def forget_copy(self, known: Known) -> None:
        self.documents.delete(known.id)
        self.update(known, **dict.fromkeys(Copy._fields))

    def opens_a_site(self, known: Known) -> bool:
        """Whether a saved seed is a page or a sitemap, rather than a lone file."""
        stored = self.documents.get(known.id, with_original=False)
        listed = stored and any(link.kind & (Kind.PAGE | Kind.SITEMAP) for link in stored.links)
        media = self.copy_of(known).media
        return media in PAGES or bool(listed and media not in READABLE)

    def gone_with_files(self) -> list[int]:
        """Or whose redirect leads to one that is gone."""
        rows = self.run(
            "WITH RECURSIVE gone (id, url) AS (SELECT id, url FROM urls WHERE state = 'gone'"
            " UNION SELECT u.id, u.url FROM urls u JOIN gone ON u.location = gone.url)"
            " SELECT id FROM gone JOIN urls USING (id) WHERE path IS NOT NULL"
        )
        return [id for (id,) in rows]

    def is_outdated(self, known: Known, lastmod: float) -> bool:
        """Note a sitemap's date. True if it makes a URL due that this pass has not fetched."""
        outdated = self.value(
            "SELECT pass < ?2 AND (?1 > lastmod OR (lastmod IS NULL AND ?1 > fetched_at))"
            " FROM urls WHERE id = ?3",
            *(lastmod, self.current_pass, known.id),
        )
        self.run("UPDATE urls SET lastmod = ? WHERE id = ?", lastmod, known.id)
        return bool(outdated)

    def note_given_up(self, host: str, cause: str) -> None:
        """Its URLs count as dealt with in this pass, and the next one takes them up again."""
        self.run(
            "UPDATE urls SET waiting = 0, incomplete = kinds != ?, leased_until = NULL, reason = ?,"
            " due_at = ?, pass = ?, moved_at = iif(path IS NULL, ?, moved_at)"
            " WHERE waiting AND host = ?",
            *(
                Kind.GUESS,
                f"{GIVEN_UP}: {cause}",
                time.time() + AFTER_FAILURE,
                self.current_pass,
                self.tick(),
                host,
            ),
        )
        self.make_room(everything=True)

    # Guesses

    def add_fallback(self, known: Known, urls: list[str]) -> None:
        self.run("INSERT OR IGNORE INTO fallbacks VALUES (?, ?)", known.id, json.dumps(urls))

    def fallbacks(self, known: Known) -> list[list[str]]:
        rows = self.run("SELECT urls FROM fallbacks WHERE id = ?", known.id)
        return [json.loads(urls) for (urls,) in rows]

    def guessed_from(self, known: Known) -> int | None:
        referrer: int | None = self.value("SELECT referrer FROM urls WHERE id = ?", known.id)
        return referrer

    # File names

    def claim_name(self, key: str, path: str, owner: int | None) -> tuple[str, int | None]:
        """The path and owner that the key has afterwards. A folder has no owner."""
        if self.run("INSERT OR IGNORE INTO names VALUES (?, ?, ?)", key, path, owner).rowcount:
            return path, owner
        path, owner = self.run("SELECT path, owner FROM names WHERE key = ?", key).fetchone()
        return path, owner

    def has_name(self, key: str) -> bool:
        return bool(self.value("SELECT 1 FROM names WHERE key = ?", key))

    def release_name(self, key: str) -> None:
        self.run("DELETE FROM names WHERE key = ?", key)
