"""What a crawl does to a URL's row, as named operations."""

import json
import time
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from spider.content.links import Kind
from spider.db import migrations, schema
from spider.db.cache import CachedDatabase
from spider.db.documents import Documents, Stored, pack
from spider.db.doubts import DoubtBook
from spider.db.editions import Editions
from spider.db.history import History, Replacement
from spider.db.meta import Meta
from spider.db.past import PastDocuments, as_it_ended, urls_after
from spider.db.rows import Copy, Ending, Guess, Known, Row
from spider.db.trials import TrialBook
from spider.engine.trace import Trace
from spider.frontier.job import SUSPECTED, Job
from spider.policy import reasons
from spider.policy.opinions import Opinion
from spider.policy.reasons import Reason
from spider.policy.recrawl import AFTER_FAILURE
from spider.policy.states import FAILED, QUEUED, REDIRECT, SKIPPED

JOB_FIELDS = (
    *("id", "url", "host", "kinds", "depth", "priority", "weight", "hops", "context"),
    *("etag", "modified", "digest", "interval", "must_read", "written", "referrer"),
)
_LOOKED_UP = {
    "written": "(SELECT written FROM spellings s WHERE s.id = urls.id)",
    "referrer": "(SELECT r.url FROM urls r WHERE r.id = urls.referrer)",
}
JOB_COLUMNS = ", ".join(_LOOKED_UP.get(name, name) for name in JOB_FIELDS)
_SET_ENDING = (
    "state = ?, reason = ?, incomplete = ?, status = ?, location = ?, fetched_at = ?, elapsed = ?,"
    # A URL may be fetched twice in one pass, and the first time's change must stand.
    " change = coalesce(?, change), interval = ?, due_at = ?,"
    " waiting = 0, leased_until = NULL, pass = ?, moved_at = max(moved_at, ?)"
)
_SET_COPY = (
    "path = ?, media = ?, content_type = ?, size = ?, digest = ?, file_digest = ?,"
    " etag = ?, modified = ?, must_read = 0"
)


class NewUrl(NamedTuple):
    job: Job
    referrer: int | None
    state: str
    reason: Reason | None
    opinions: int = 0


class Decision(NamedTuple):
    """What `crawler.review` has decided for one row."""

    id: int
    waits: bool
    state: str
    reason: Reason | None
    priority: int
    has_moved: bool
    has_just_failed: bool


class CrawlDb(CachedDatabase):
    def __init__(
        self,
        folder: str,
        *,
        write: bool = False,
        repair: bool = False,
        at: int | None = None,
        trace: Trace | None = None,
    ) -> None:
        """Given a run's number in `at`, a reader sees the mirror as it was after that run."""
        super().__init__(folder, write=write, repair=repair, trace=trace)
        self.at = at
        self.meta = Meta(self)
        self.documents = Documents(self)
        self.editions = Editions(self, self.documents)
        self.history = History(self, self.documents, self.editions)
        self.before_commit: Callable[[], None] = lambda: None
        self.trials = TrialBook(self)
        self.doubts = DoubtBook(self)
        try:
            with self.lock:
                self.current_pass = self.meta.last_pass
                self._tick = self.meta.tick
                if write and self.version < schema.VERSION:
                    migrations.upgrade(self)
                elif not write:
                    self._choose_what_to_show()
                self._open_cache()
        except BaseException:
            self.close()
            raise

    def _choose_what_to_show(self) -> None:
        """SQLite looks for a name among the temporary views first, so every query follows."""
        urls, is_old = "main.urls", self.version < schema.VERSION
        if is_old:
            self.documents, self.editions = migrations.read_as_current(self)
        if self.at is not None:
            self.history.check_run(self.at)
            if self.at < self.history.last_run():
                urls = urls_after(self, self.at)
                self.documents = PastDocuments(self, self.at, self.editions)
        if is_old:
            urls = migrations.urls_as_current(self, urls)
        if urls != "main.urls":
            self.run(f"CREATE TEMP VIEW urls AS SELECT * FROM {urls}")

    @property
    def is_past(self) -> bool:
        return self.at is not None and self.at < self.history.last_run()

    def leave_out_later_urls(self) -> None:
        """For a reader of the past, whose view has a row for each URL that any run has seen."""
        ids = (max(targets, default=id) for id, _, targets in self.documents.all_targets())
        last = max([self.value("SELECT max(id) FROM urls WHERE path NOT NULL") or 0, *ids])
        view = self.value("SELECT sql FROM sqlite_temp_master WHERE name = 'urls'")
        self.run("DROP VIEW temp.urls")
        self.run(f"CREATE TEMP VIEW urls AS {as_it_ended(self, view.partition(' AS ')[2], last)}")
        self.reload()

    def note_same_text(self, ids: list[int], since: int) -> None:
        """These have changed since that run, but not in their own text."""
        for id in ids:
            self.run("UPDATE urls SET change = 'token' WHERE id = ? AND change = 'changed'", id)
            self.run("UPDATE versions SET same_text = 1 WHERE id = ? AND run > ?", id, since)

    def commit(self) -> None:
        self.before_commit()
        self.meta.tick = self._tick
        super().commit()

    def tick(self) -> int:
        """A clock that orders "this page was written" and "that URL has moved"."""
        self.assert_locked()
        self._tick += 1
        return self._tick

    def begin_pass(self) -> None:
        """A pass is one crawl or one update, however many runs it takes."""
        self.current_pass += 1
        self.meta.last_pass = self.current_pass
        self.forget_changes()

    def forget_changes(self) -> None:
        self.run("UPDATE urls SET change = NULL WHERE change IS NOT NULL")

    # Finding URLs

    def insert(self, url: NewUrl) -> None:
        job = url.job
        self.run(
            # OR FAIL spares SQLite a journal for undoing the statement. After any error we commit
            # nothing.
            "INSERT OR FAIL INTO urls (id, url, host, kinds, depth, priority, weight, hops,"
            " context, referrer, state, reason, pass, opinions, waiting, incomplete)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?11, ?, ?, ?, ?11 = 'queued', ?11 = 'failed')",
            job.id,
            job.url,
            job.host,
            job.kinds,
            job.depth,
            job.priority,
            job.weight,
            job.hops,
            job.context,
            url.referrer,
            url.state,
            url.reason,
            self.current_pass,
            url.opinions,
        )
        if job.written:
            self.run("INSERT INTO spellings VALUES (?, ?)", job.id, job.written)

    def add_mention(self, known: Known, kinds: int, opinions: int = 0) -> None:
        opinions |= known.opinions
        self._update(known, kinds=known.kinds | kinds, opinions=opinions, linked=True)

    def drop_mention(self, known: Known, kinds: int, opinions: int = 0) -> None:
        self._update(known, kinds=known.kinds & ~kinds, opinions=known.opinions & ~opinions)

    def shorten_way(self, known: Known, depth: int, referrer: int | None) -> None:
        self._update(known, depth=depth, referrer=referrer)

    def refuse(self, known: Known, state: str, reason: Reason | None) -> None:
        self._update(known, state=state, reason=reason, incomplete=state == FAILED)

    def set_weight(self, known: Known, weight: float) -> None:
        self._update(known, weight=weight)

    def reschedule(self, known: Known, weight: float | None, interval: float | None) -> None:
        """None leaves a value as it is."""
        self.run(
            "UPDATE urls SET weight = coalesce(?, weight), interval = coalesce(?, interval),"
            " due_at = NULL WHERE id = ?",
            weight,
            interval,
            known.id,
        )

    def untried_under(self, prefix: str) -> list[Known]:
        """The URLs with this prefix that do not wait, and have never been fetched."""
        rows = self.rows(
            "SELECT id FROM urls WHERE url >= ? AND url < ? AND state IN ('skipped', 'queued')"
            " AND NOT waiting AND fetched_at IS NULL",
            prefix,
            f"{prefix}\x7f",
        )
        ids = sorted(id for (id,) in rows)
        return list(self.by_ids(ids).values())

    def note_lastmod(self, known: Known, lastmod: float) -> bool:
        """Note a sitemap's date. True if it makes a URL due that this pass has not fetched."""
        outdated = self.value(
            "SELECT pass < ?2 AND (?1 > lastmod OR (lastmod IS NULL AND ?1 > fetched_at))"
            " FROM urls WHERE id = ?3",
            lastmod,
            self.current_pass,
            known.id,
        )
        self._update(known, lastmod=lastmod)
        return bool(outdated)

    # The queue

    def queue(self, known: Known, priority: int, context: str | None = None) -> Job:
        if known.state == SKIPPED or not known.fetched:
            self._update(known, waiting=True, state=QUEUED, reason=None, location=None)
        else:
            self._update(known, waiting=True)
        self.run(
            "UPDATE urls SET priority = ?, pass = ?, context = coalesce(?, context), linked = 1"
            " WHERE id = ?",
            priority,
            self.current_pass,
            context,
            known.id,
        )
        return self.job_of(known)

    def job_of(self, known: Known) -> Job:
        return Job(*self.rows(f"SELECT {JOB_COLUMNS} FROM urls WHERE id = ?", known.id)[0])

    def apply(self, decisions: list[Decision]) -> None:
        tick = self.tick()
        sql = (
            "UPDATE urls SET waiting = ?2, state = ?3, reason = ?4, priority = ?5,"
            " location = CASE WHEN ?3 != 'queued' THEN location END,"
            " moved_at = CASE WHEN ?6 THEN ?8 ELSE moved_at END,"
            " incomplete = ?3 = 'failed' AND (incomplete OR ?7),"
            " pass = CASE WHEN ?2 OR ?3 = 'failed' THEN ?9 ELSE pass END WHERE id = ?1"
        )
        for decision in decisions:
            self.run(sql, *decision, tick, self.current_pass)
        self.reload()

    def load_jobs(self, host: str, passing_over: list[int], most: int) -> list[Job]:
        rows = self.value(
            f"SELECT json_group_array(json_array({JOB_COLUMNS})) FROM (SELECT * FROM urls"
            f" WHERE waiting AND host = ? AND priority < {SUSPECTED}"
            " AND id NOT IN (SELECT value FROM json_each(?))"
            " ORDER BY priority, weight DESC, depth, id LIMIT ?) AS urls",
            host,
            json.dumps(passing_over),
            most,
        )
        return [Job(*row) for row in json.loads(rows)]

    def waiting_on(self, host: str) -> list[Known]:
        rows = self.rows("SELECT id FROM urls WHERE waiting AND host = ?", host)
        return list(self.by_ids(id for (id,) in rows).values())

    def waiting_by_host(self) -> Counter[str]:
        """The URLs that the frontier is to be given, which the doubted ones are not."""
        sql = "SELECT host, count(*) FROM urls WHERE waiting AND priority < ? GROUP BY host"
        return Counter(dict(self.rows(sql, SUSPECTED)))

    def note_given_up(self, host: str, cause: Reason) -> None:
        """Its URLs count as dealt with in this pass, and the next one takes them up again."""
        self.run(
            "UPDATE urls SET waiting = 0, incomplete = kinds & ~? != 0, leased_until = NULL,"
            " reason = ?, due_at = ?, pass = ?,"
            " moved_at = CASE WHEN path IS NULL THEN ? ELSE moved_at END"
            " WHERE waiting AND host = ?",
            Kind.UNSURE,
            reasons.GIVEN_UP.of(cause),
            time.time() + AFTER_FAILURE,
            self.current_pass,
            self.tick(),
            host,
        )
        self.reload()

    def put_off(self, host: str, ids: list[int]) -> None:
        """These, and the host's other waiting URLs, are left to the next run; by rounds, a day."""
        for known in self.by_ids(ids).values():
            self._update(known, waiting=True)
        sql = "UPDATE urls SET leased_until = ? WHERE waiting AND host = ?"
        self.run(sql, time.time() + AFTER_FAILURE, host)

    # Endings and copies

    def finish(self, known: Known, ending: Ending, copy: Copy | None, as_expected: bool) -> None:
        """`as_expected`: it was saved under the name that links to it already use."""
        has_new_state = known.state not in (QUEUED, ending.state)
        has_changed = (
            has_new_state or known.location != ending.location or (copy and not known.path)
        )
        if has_changed and self.history.has_earlier_runs:
            self.history.keep_row(known.id)
        before = known.link_facts
        known.state, known.location, known.waiting = ending.state, ending.location, False
        known.fetched = ending.fetched_at is not None
        if copy:
            known.path = copy.path
            if copy.path == known.expected_path:
                known.path = known.expected_path  # one string, not two
        moved_at = 0 if as_expected or known.link_facts == before else self.tick()
        values = *ending, self.current_pass, moved_at, known.id
        if copy:
            self.run(f"UPDATE urls SET {_SET_COPY}, {_SET_ENDING} WHERE id = ?", *copy, *values)
        else:
            self.run(f"UPDATE urls SET {_SET_ENDING} WHERE id = ?", *values)

    def put_document(self, id: int, stored: Stored, *, keeps_old: bool = True) -> None:
        new = Replacement(stored, pack(stored), self.tick())
        self.history.replace_document(id, new, keeps_old=keeps_old)

    def copy_of(self, known: Known) -> Copy | None:
        if not known.path:
            return None
        columns = ", ".join(Copy._fields)
        return Copy(*self.rows(f"SELECT {columns} FROM urls WHERE id = ?", known.id)[0])

    def forget_copy(self, known: Known) -> None:
        self.history.replace_document(known.id, None)
        self._update(known, **dict.fromkeys(Copy._fields))

    def turn_into_redirect(self, known: Known, location: str) -> None:
        self.history.keep_row(known.id)
        self._update(known, state=REDIRECT, location=location)

    def turn_into_alias(self, known: Known, real: str) -> None:
        """Its answer was another URL's page. It counts as a redirect, with the status 200."""
        self._update(known, state=REDIRECT, location=real, reason=reasons.SAME_PAGE, change=None)
        self.history.forget_if_as_before(known.id)

    def put_back_copy(self, known: Known, copy: Copy) -> None:
        self.history.keep_row(known.id)
        self._update(known, **copy._asdict())

    def go_back(self, known: Known, old: Row) -> None:
        """Give a URL the ending that it had. The next run asks the site about it again."""
        self.history.keep_row(known.id)
        state, reason = old.state, old.reason
        if state == QUEUED and not known.waiting:
            state, reason = SKIPPED, reasons.TAKEN_OUT
        self._update(known, state=state, reason=reason, status=old.status, location=old.location)
        self._update(known, change=None, incomplete=old.incomplete)
        self.distrust_copy(known)

    def take_ending(self, known: Known, other: Row) -> None:
        """Give a URL the ending that the same page had under another."""
        self.history.keep_row(known.id)
        ending = {name: getattr(other, name) for name in ("state", "reason", "status", "location")}
        self._update(known, **ending, fetched_at=other.fetched_at, due_at=other.due_at)
        known.fetched = other.fetched_at is not None

    def set_file_digest(self, known: Known, file_digest: str) -> None:
        self._update(known, file_digest=file_digest)

    def set_validators(self, known: Known, etag: str | None, modified: str | None) -> None:
        self._update(known, etag=etag, modified=modified)

    def distrust_copy(self, known: Known) -> None:
        """At its next turn it is downloaded, read and written, even if it has not changed."""
        self._update(known, etag=None, modified=None, must_read=True)

    def distrust_all_copies(self) -> None:
        self.run(
            "UPDATE urls SET etag = NULL, modified = NULL, must_read = 1 WHERE path IS NOT NULL"
        )

    def distrust_documents(self) -> None:
        """Pictures and downloads are spared, unless they are XML, which may have links."""
        self.run(
            "UPDATE urls SET etag = NULL, modified = NULL, must_read = 1 WHERE path IS NOT NULL"
            " AND (id IN (SELECT id FROM documents) OR media LIKE '%xml%' OR media LIKE '%mpegurl')"
        )

    # Guesses

    def add_guess(self, source: int, target: Known) -> None:
        self.run("INSERT OR IGNORE INTO guesses VALUES (?, ?)", source, target.id)

    def forget_guesses(self, source: int) -> None:
        self.run("DELETE FROM guesses WHERE source = ?", source)

    def guesses_of(self, source: int) -> list[int]:
        return [id for (id,) in self.rows("SELECT target FROM guesses WHERE source = ?", source)]

    def add_fallback(self, waits_for: int, guess: Guess) -> None:
        sql = "INSERT OR IGNORE INTO fallbacks VALUES (?, ?)"
        self.run(sql, waits_for, json.dumps(guess._asdict()))

    def fallbacks_of(self, known: Known) -> list[Guess]:
        rows = self.rows("SELECT urls FROM fallbacks WHERE id = ?", known.id)
        return [Guess(**json.loads(stored)) for (stored,) in rows]

    def note_miss(self, known: Known) -> None:
        self.run("UPDATE urls SET misses = misses + 1 WHERE id = ?", known.id)

    def referrer_of(self, known: Known) -> int | None:
        referrer: int | None = self.value("SELECT referrer FROM urls WHERE id = ?", known.id)
        return referrer

    # Copies of pages

    def set_canonical(self, id: int, url: str | None) -> None:
        if url:
            self.run("REPLACE INTO canonicals VALUES (?, ?)", id, url)
        else:
            self.run("DELETE FROM canonicals WHERE id = ?", id)

    def lead_to(self, known: Known, real: str | None) -> None:
        """For a URL that is not fetched: where links to it are to go."""
        self._update(known, location=real)

    def leave(self, known: Known, reason: Reason, copied: str | None) -> None:
        """Its family has been given up. Links to it lead to the page that it copies, if any."""
        opinions = known.opinions | Opinion.LEFT
        self._update(known, waiting=False, state=SKIPPED, reason=reason, opinions=opinions)
        self.lead_to(known, copied)

    def turn_into_skipped(self, known: Known, reason: Reason) -> None:
        self._update(known, state=SKIPPED, reason=reason, location=None, change=None)
        self.history.forget_if_never_saved(known.id)

    # The browser: see `crawler.renderings`

    def begin_browsing(self) -> None:
        self.run("DELETE FROM browsed")
        self.meta.is_browsing = True

    def note_rendered(self, known: Known) -> None:
        self._update(known, is_rendered=True)

    def note_browsed(self, id: int, trouble: str) -> None:
        self.run("REPLACE INTO browsed VALUES (?, ?)", id, trouble)

    # File names

    def claim_name(self, key: str, path: str, owner: int | None) -> tuple[str, int | None]:
        """The path and owner that the key has afterwards. A folder has no owner."""
        if self.run("INSERT OR IGNORE INTO names VALUES (?, ?, ?)", key, path, owner).rowcount:
            return path, owner
        [(path, owner)] = self.rows("SELECT path, owner FROM names WHERE key = ?", key)
        return path, owner

    def tell_names_apart_by_case(self) -> None:
        self.run("CREATE TEMP TABLE old_names AS SELECT path, owner FROM names")
        self.run("DELETE FROM names")
        self.run("INSERT INTO names SELECT path, path, owner FROM old_names")
        self.run("DROP TABLE old_names")
        self.meta.native_names = True

    def owner_of(self, key: str) -> Known | None:
        owner = self.value("SELECT owner FROM names WHERE key = ?", key)
        return self.by_ids([owner]).get(owner) if owner else None

    def has_name(self, key: str) -> bool:
        return bool(self.value("SELECT 1 FROM names WHERE key = ?", key))

    def release_name(self, key: str) -> None:
        self.run("DELETE FROM names WHERE key = ?", key)

    def _update(self, known: Known, **columns: object) -> None:
        """Set columns of a row and of its entry, and note if the URL has moved."""
        before = known.link_facts
        for name in columns.keys() & Known.__slots__:
            setattr(known, name, columns[name])
        if known.link_facts != before:
            columns["moved_at"] = self.tick()
        assignments = ", ".join(f"{name} = ?" for name in columns)
        self.run(f"UPDATE urls SET {assignments} WHERE id = ?", *columns.values(), known.id)
