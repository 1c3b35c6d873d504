"""Keeps an outcome: its file goes into the mirror, and its ending into the crawl db.

There are three steps, so that the crawl db's lock is let go while the file is written: `prepare`,
`write`, `record`. A URL is marked done only once its file is in place, so a crash costs no more
than fetching it again. Whatever the file replaces goes into history first.
"""

import hashlib
import os
import time
from dataclasses import dataclass

from spider.config.options import Settings
from spider.config.plugins import Page, PluginError, Plugins
from spider.content.urls import index_twin
from spider.crawler.discover import Found
from spider.db.crawldb import CrawlDb
from spider.db.documents import Stored, pack
from spider.db.rows import Copy, Ending, Known
from spider.fetch.examine import Outcome
from spider.fetch.payload import Payload
from spider.frontier.job import Job
from spider.mirror import history, relink
from spider.mirror.store import ForeignFolderError, Store
from spider.policy import recrawl
from spider.policy.scope import Scope
from spider.policy.selection import NOT_KEPT, UNWANTED
from spider.policy.states import FAILED, GONE, REDIRECT, SAME_PAGE, SAVED, SKIPPED


@dataclass(slots=True)
class Draft:
    """A file on its way into the mirror. It belongs to one worker."""

    job: Job
    outcome: Outcome
    payload: Payload
    path: str
    old_copy: Copy | None
    db_holds_old: bool  # or else the old copy is in its file alone
    targets: list[int]
    destinations: list[relink.Destination]
    written_at: int  # the tick at which those destinations were right
    rendering: Stored | None  # the old copy's, which the file goes on showing
    # `write` fills in the rest.
    file_digest: str = ""
    packed: bytes = b""


class Saver:
    def __init__(
        self, settings: Settings, db: CrawlDb, store: Store, scope: Scope, plugins: Plugins
    ) -> None:
        self._settings = settings
        self._db = db
        self._store = store
        self._scope = scope
        self._plugins = plugins
        self.being_written: dict[int, list[str]] = {}  # file names by job; the db's lock guards it

    def prepare(self, job: Job, outcome: Outcome, found: Found) -> Draft | None:
        """With the lock: choose the file's name and where its links lead.

        An outcome that brings no new file is recorded at once, and there is no draft.
        """
        if job.prerequisite:
            return None
        known, payload = self._db.find(job.url), outcome.payload
        assert known
        if outcome.state != SAVED or not payload or not _must_be_written(job, outcome, payload):
            self._finish(job, known, outcome)
            return None
        selection = self._scope.selection
        if selection and not (
            known.path or selection.wants(job.url, payload.media, outcome.filename)
        ):
            self._keep_only_links(job, known, outcome, found)
            return None
        if twin := self._twin_with_same_bytes(known, payload):
            outcome.state, outcome.reason, outcome.location = REDIRECT, SAME_PAGE, twin.url
            self._finish(job, known, outcome, path=twin.path)
            return None
        self._retire_http_twin(known)
        old_copy = self._db.copy_of(known)
        try:
            if old_copy and (old_copy.media == payload.media or old_copy.digest == payload.digest):
                path = old_copy.path
            else:
                path = self._store.claim(known, payload.media, outcome.filename)
        except ForeignFolderError as error:
            outcome.fail(str(error))
            self._finish(job, known, outcome)
            return None
        self.being_written[job.id] = [path, old_copy.path] if old_copy else [path]
        for name in self.being_written[job.id]:
            self._store.unsettle(name)
        targets = [target.id for target in found.targets]
        is_same_shell = outcome.document and (outcome.same_text or payload.digest == job.digest)
        if rendering := self._db.documents.rendering_of(known) if is_same_shell else None:
            targets += rendering.targets
            destinations = relink.destinations_in(self._db, rendering, self._store)
        else:
            links = outcome.document.links if outcome.document else []
            destinations = relink.destinations_of(self._db, found.targets, links, self._store)
        return Draft(
            job=job,
            outcome=outcome,
            payload=payload,
            path=path,
            old_copy=old_copy,
            db_holds_old=bool(old_copy) and history.db_holds_original(self._db, known),
            targets=targets,
            destinations=destinations,
            written_at=self._db.tick(),
            rendering=rendering,
        )

    def write(self, draft: Draft) -> None:
        """With no lock: splice in the new links, and put the file in place."""
        payload, document, data = draft.payload, draft.outcome.document, draft.payload.data
        if document:
            draft.packed = pack(document, data, draft.rendering)
        if shown := draft.rendering:
            data = relink.for_offline(shown.original or b"", shown, draft.path, draft.destinations)
        elif document and data is not None:
            data = relink.for_offline(data, document, draft.path, draft.destinations)
        is_as_served = data is None or data is payload.data
        draft.file_digest = (
            payload.digest if is_as_served else hashlib.sha256(data or b"").hexdigest()
        )
        self._make_way(draft)
        if data is None:
            self._store.move_in(payload.file, draft.path, draft.outcome.modified)
        else:
            self._store.write(draft.path, data, draft.outcome.modified)
        if "page_saved" in self._plugins and not self._settings.dry_run:
            self._tell_plugins(draft)

    def record(self, draft: Draft) -> None:
        """With the lock: mark the URL done."""
        job, outcome, payload = draft.job, draft.outcome, draft.payload
        known = self._db.entry(job.url)
        del self.being_written[job.id]
        if old := draft.old_copy:
            self._keep_old_version(draft, old)
            if old.path != draft.path:
                self._store.remove(old.path)
        if outcome.document:
            self._db.documents.put(job.id, draft.written_at, draft.targets, draft.packed)
        elif old:
            self._db.documents.delete(job.id)
        copy = Copy(
            path=draft.path,
            media=payload.media,
            content_type=outcome.content_type,
            size=payload.size,
            digest=payload.digest,
            file_digest=draft.file_digest,
            etag=outcome.etag,
            modified=outcome.modified,
        )
        self._finish(job, known, outcome, copy)
        if outcome.state == FAILED:  # in a plug-in, which must get another try
            self._db.distrust_copy(known)

    def _twin_with_same_bytes(self, known: Known, payload: Payload) -> Known | None:
        """/a/ and /a/index.html share a file. `copies.fold` sees to two that arrive together."""
        url = None if known.path else index_twin(known.url)
        twin = self._db.find(url) if url else None
        copy = self._db.copy_of(twin) if twin and twin.state == SAVED else None
        return twin if copy and copy.digest == payload.digest else None

    def _keep_only_links(self, job: Job, known: Known, outcome: Outcome, found: Found) -> None:
        """An update needs them, to know what the site still leads to."""
        outcome.state, outcome.reason = SKIPPED, NOT_KEPT if outcome.document else UNWANTED
        if outcome.document:
            targets = [target.id for target in found.targets]
            packed = pack(outcome.document, None, None)
            self._db.documents.put(job.id, self._db.tick(), targets, packed)
        self._finish(job, known, outcome)

    def _make_way(self, draft: Draft) -> None:
        old = draft.old_copy
        if old:
            history.keep_file(self._store, old, db_holds_it=draft.db_holds_old)
        if not (old and old.path == draft.path) and os.path.lexists(self._store.path(draft.path)):
            self._store.move_aside(draft.path)

    def _keep_old_version(self, draft: Draft, old: Copy) -> None:
        """The same bytes make a new version only if their links were read differently."""
        id, outcome = draft.job.id, draft.outcome
        is_same = (old.path, old.digest) == (draft.path, draft.payload.digest)
        if not (is_same and self._db.documents.targets_of(id) == tuple(draft.targets)):
            self._db.history.keep_copy(
                id, same_text=outcome.same_text, lost_text=outcome.loses_text
            )

    def _finish(
        self,
        job: Job,
        known: Known,
        outcome: Outcome,
        copy: Copy | None = None,
        path: str | None = None,
    ) -> None:
        """`path` is that of another URL's file, if this one is to share it."""
        change = _change(job, known, outcome, copy)
        interval, due_at = self._next_turn(job, known, outcome, change)
        # A failure says nothing of where the URL leads, so an old redirect outlives it.
        # So does the file that /x/ shares with /x/index.html, as any copy would.
        shares_file = known.location and known.location == index_twin(known.url)
        keeps_location = not copy and (outcome.incomplete or (shares_file and not outcome.location))
        ending = Ending(
            state=outcome.state,
            reason=outcome.reason,
            incomplete=outcome.incomplete,
            status=outcome.status,
            location=known.location if keeps_location else outcome.location,
            fetched_at=outcome.fetched_at,
            elapsed=outcome.elapsed,
            change=change,
            interval=interval,
            due_at=due_at,
        )
        expected = relink.expected_path(known, self._store) if known.is_expected else None
        as_expected = bool(expected) and expected == (copy.path if copy else path)
        self._db.finish(known, ending, copy, as_expected)
        if not copy and outcome.state == SAVED and (outcome.etag or outcome.modified):
            self._db.set_validators(known, outcome.etag, outcome.modified)

    def _next_turn(
        self, job: Job, known: Known, outcome: Outcome, change: str | None
    ) -> tuple[float, float]:
        """The URL's interval from now on, and when it is due."""
        interval = job.interval or self._settings.interval
        if not outcome.fetched_at or (outcome.incomplete and not change):
            return interval, time.time() + min(recrawl.AFTER_FAILURE, abs(interval))
        if not known.fetched or change == "added":
            factor = 1.0
        elif outcome.state == GONE:
            factor = recrawl.GROW_WHEN_GONE
        else:
            factor = recrawl.SHRINK if change else recrawl.GROW
        interval = recrawl.next_interval(interval, factor)
        return interval, outcome.fetched_at + abs(interval)

    def _retire_http_twin(self, known: Known) -> None:
        """When a mirrored site moves to https, its pages keep their file names."""
        if known.path or self._db.current_pass < 2 or not known.url.startswith("https:"):
            return
        twin = self._db.find(f"http{known.url[5:]}")
        is_same = twin and self._scope.spelling_of(twin.url) == known.url
        if twin and is_same and twin.path and twin.id not in self.being_written:
            history.take_out(self._db, self._store, twin)
            self._db.turn_into_redirect(twin, known.url)

    def _tell_plugins(self, draft: Draft) -> None:
        file, payload = self._store.path(draft.path), draft.payload
        body = payload.data
        if body is None and payload.size <= self._settings.max_parse_size:
            with open(file, "rb") as saved:
                body = saved.read()
        try:
            self._plugins.page_saved(Page(draft.job.url, payload.media, body or b"", file))
        except PluginError as error:  # the file is there, so it must be recorded all the same
            draft.outcome.fail(str(error))


def _must_be_written(job: Job, outcome: Outcome, payload: Payload) -> bool:
    return bool(outcome.document) or payload.digest != job.digest or job.must_read


def _change(job: Job, known: Known, outcome: Outcome, copy: Copy | None) -> str | None:
    """What `spider changes` is to say of the URL."""
    was_there = known.path and known.state != GONE
    if copy or outcome.state == SAVED:
        if not was_there:
            return "added"
        if not copy or job.digest in (None, copy.digest):
            return None
        return "token" if outcome.same_text else "changed"
    if outcome.state == GONE and was_there:
        return "gone"
    if outcome.state == REDIRECT and known.path and not known.location:
        return "changed"
    return None
