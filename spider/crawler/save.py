"""Keeps an outcome: its file goes into the mirror, and its ending into the crawl db.

A URL is marked done only once its file is in place, so a crash costs no more than fetching it
again. Whatever the file replaces goes into history first. Callers hold the crawl db's lock.
"""

import hashlib
import os
import time
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from spider.config.plugins import Page, PluginError, Plugins
from spider.content.urls import index_twin
from spider.crawler.comparison import Comparison
from spider.crawler.discover import Discovered
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.documents import Stored, pack
from spider.db.editions import edition_of, flattened
from spider.db.history import Replacement
from spider.db.rows import Copy, Ending, Known
from spider.fetch.examine import Outcome
from spider.fetch.faults import reason_for
from spider.fetch.payload import Payload
from spider.frontier.job import SAMPLES, Job
from spider.mirror import history, relink
from spider.mirror.store import ForeignFolderError, Store
from spider.policy import reasons, recrawl
from spider.policy.scope import Scope
from spider.policy.states import FAILED, GONE, REDIRECT, SAVED, SKIPPED


class SaveOptions(NamedTuple):
    interval: float
    max_parse_size: int
    dry_run: bool
    external_assets: bool


@dataclass(slots=True)
class Draft:
    """A file on its way into the mirror. It belongs to one worker."""

    job: Job
    outcome: Outcome
    payload: Payload
    path: str
    old_copy: Copy | None
    comparison: Comparison
    stored: Stored | None  # its document, with the old rendering if the file still shows that
    destinations: list[relink.Destination]
    site_has_scripts: bool
    written_at: int  # the tick at which those destinations were right
    # `_write` fills in the rest.
    file_digest: str = ""
    replacement: Replacement | None = None
    has_kept_file: bool = False


class Saver:
    def __init__(
        self, options: SaveOptions, db: CrawlDb, store: Store, scope: Scope, plugins: Plugins
    ) -> None:
        self._options = options
        self._db = db
        self._store = store
        self._scope = scope
        self._plugins = plugins
        self.being_written: dict[int, list[str]] = {}  # file names by job; the db's lock guards it

    def save(self, job: Job, outcome: Outcome, found: Discovered, comparison: Comparison) -> bool:
        """True if it has written a file. Others may then have had the lock meanwhile."""
        if not (draft := self._prepare(job, outcome, found, comparison)):
            return False
        with self._db.lock.released():
            self._write(draft)
        self._record(draft)
        return True

    def commit(self) -> None:
        self._db.commit()
        self._store.settle(but=chain(*self.being_written.values()))

    def _prepare(
        self, job: Job, outcome: Outcome, found: Discovered, comparison: Comparison
    ) -> Draft | None:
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
        if selection.is_choosy and not (
            known.path or selection.wants(job.url, payload.media, outcome.filename)
        ):
            self._keep_only_links(job, known, outcome, found)
            return None
        if twin := self._twin_with_same_bytes(known, payload):
            outcome.state, outcome.reason, outcome.location = REDIRECT, reasons.SAME_PAGE, twin.url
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
            outcome.fail(reasons.OTHER.of(str(error)))
            self._finish(job, known, outcome)
            return None
        self.being_written[job.id] = [path, old_copy.path] if old_copy else [path]
        for name in self.being_written[job.id]:
            self._store.unsettle(name)
        document = outcome.document
        stored = Stored.of(document, found.targets, payload.data) if document else None
        is_same_shell = comparison.same_text or payload.digest == job.digest
        if stored and is_same_shell and (rendering := self._db.documents.rendering_of(known)):
            stored = stored._replace(rendering=rendering)
            destinations = relink.destinations_in(self._db, rendering, self._store)
        else:
            links = stored.links if stored else []
            destinations = relink.destinations_of(self._db, found.targets, links, self._store)
        return Draft(
            job=job,
            outcome=outcome,
            payload=payload,
            path=path,
            old_copy=old_copy,
            comparison=comparison,
            stored=stored,
            destinations=destinations,
            site_has_scripts=found.site_has_scripts,
            written_at=self._db.tick(),
        )

    def _write(self, draft: Draft) -> None:
        """With no lock: pack what the crawl db is to hold, splice in the links, write the file."""
        self._pack(draft)
        payload, data = draft.payload, draft.payload.data
        if draft.stored and (shown := draft.stored.shown).original is not None:
            data = relink.for_offline(
                shown,
                draft.path,
                draft.destinations,
                site_has_scripts=draft.site_has_scripts,
                leaves_assets_live=not self._options.external_assets,
            )
        is_as_served = data is None or data is payload.data
        draft.file_digest = (
            payload.digest if is_as_served else hashlib.sha256(data or b"").hexdigest()
        )
        self._make_way(draft)
        if data is None:
            self._store.move_in(payload.file, draft.path, draft.outcome.modified)
        else:
            self._store.write(draft.path, data, draft.outcome.modified)
        if "page_saved" in self._plugins.hooks and not self._options.dry_run:
            self._tell_plugins(draft)

    def _record(self, draft: Draft) -> None:
        """With the lock: mark the URL done."""
        job, outcome, payload = draft.job, draft.outcome, draft.payload
        known = self._db.entry(job.url)
        del self.being_written[job.id]
        if old := draft.old_copy:
            self._store.has_unsynced = True
            self._replace_document(draft, old)
            if old.path != draft.path:
                self._store.remove(old.path)
        elif draft.replacement and not self._db.history.has_earlier_runs:
            self._db.documents.put(job.id, draft.written_at, draft.replacement.packed)
        elif draft.replacement:
            self._db.history.replace_document(job.id, draft.replacement, keeps_old=False)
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
        self._finish(job, known, outcome, copy, same_text=draft.comparison.same_text)
        if outcome.state == FAILED:  # in a plug-in, which must get another try
            self._db.distrust_copy(known)

    def _pack(self, draft: Draft) -> None:
        old = draft.comparison.old
        if draft.stored:
            edition = edition_of(flattened(old), flattened(draft.stored)) if old else None
            packed = pack(draft.stored, _packed_ahead(draft.stored, draft.payload))
            draft.replacement = Replacement(draft.stored, packed, draft.written_at, edition)

    def _twin_with_same_bytes(self, known: Known, payload: Payload) -> Known | None:
        """/a/ and /a/index.html share a file. `copies.fold` sees to two that arrive together."""
        url = None if known.path else index_twin(known.url)
        twin = self._db.find(url) if url else None
        copy = self._db.copy_of(twin) if twin and twin.state == SAVED else None
        return twin if copy and copy.digest == payload.digest else None

    def _keep_only_links(self, job: Job, known: Known, outcome: Outcome, found: Discovered) -> None:
        """An update needs them, to know what the site still leads to."""
        outcome.state = SKIPPED
        outcome.reason = reasons.NOT_KEPT if outcome.document else reasons.UNWANTED
        if outcome.document:
            # A sample's text is needed too, to weigh it.
            data = outcome.payload.data if outcome.payload and job.priority == SAMPLES else None
            stored = Stored.of(outcome.document, found.targets, data)
            self._db.put_document(job.id, stored, keeps_old=False)
        self._finish(job, known, outcome)

    def _make_way(self, draft: Draft) -> None:
        old = draft.old_copy
        if old:
            document = draft.comparison.old
            db_holds_it = bool(document and document.original is not None)
            draft.has_kept_file = history.keep_file(self._store, old, db_holds_it=db_holds_it)
        if not (old and old.path == draft.path) and os.path.lexists(self._store.path(draft.path)):
            self._store.move_aside(draft.path)

    def _replace_document(self, draft: Draft, old: Copy) -> None:
        """The same bytes make a new version only if their links were read differently."""
        id, new, comparison = draft.job.id, draft.replacement, draft.comparison
        is_same = (old.path, old.digest) == (draft.path, draft.payload.digest)
        targets = draft.stored.all_targets if draft.stored else ()
        is_new_version = not (is_same and self._db.documents.targets_of(id) == targets)
        if new and self._db.documents.packed(id) != comparison.packed:
            new = new._replace(old=None)  # The browser has added a rendering since.
        self._db.history.replace_document(id, new, keeps_old=is_new_version)
        if is_new_version:
            self._db.history.note_text(
                id,
                is_same=comparison.same_text,
                is_lost=bool(comparison.text and comparison.text.may_be_ruin),
            )
        if old.digest != draft.payload.digest and not draft.has_kept_file:
            self._db.history.note_no_file(id, old.digest)

    def _finish(
        self,
        job: Job,
        known: Known,
        outcome: Outcome,
        copy: Copy | None = None,
        path: str | None = None,
        same_text: bool = False,
    ) -> None:
        """`path` is that of another URL's file, if this one is to share it."""
        change = _change(job, known, outcome, copy)
        if change == "changed" and same_text:
            change = "token"
        interval, due_at = self._next_turn(job, known, outcome, change)
        # A failure says nothing of where the URL leads, so an old redirect outlives it.
        # So does the file that /x/ shares with /x/index.html, as any copy would.
        shares_file = known.location and known.location == index_twin(known.url)
        keeps_location = not copy and (outcome.incomplete or (shares_file and not outcome.location))
        # Nor does an outage change what was known, such as that it is gone.
        is_as_known = outcome.incomplete and known.state in (GONE, REDIRECT) and not copy
        was = queries.row_of(self._db, known.id) if is_as_known or known.location else None
        status = was.status if was and is_as_known else outcome.status
        if was and was.location and was.status != status:  # With 200, it shares the other's file.
            self._db.history.keep_row(known.id)
        ending = Ending(
            state=known.state if is_as_known else outcome.state,
            reason=outcome.reason,
            incomplete=outcome.incomplete,
            status=status,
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
        interval = job.interval or self._options.interval
        if not outcome.fetched_at or (outcome.incomplete and not change):
            return interval, time.time() + min(recrawl.AFTER_FAILURE, abs(interval))
        if known.fetched and change != "added":
            factor = recrawl.SHRINK if change else recrawl.GROW
            factor = recrawl.GROW_WHEN_GONE if outcome.state == GONE else factor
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
        if body is None and payload.size <= self._options.max_parse_size:
            with open(file, "rb") as saved:
                body = saved.read()
        try:
            self._plugins.page_saved(Page(draft.job.url, payload.media, body or b"", file))
        except PluginError as error:  # the file is there, so it must be recorded all the same
            draft.outcome.fail(reason_for(error))


def _packed_ahead(stored: Stored, payload: Payload) -> bytes:
    """Empty unless the helper has packed it, and nothing has been added or marked since."""
    if not (ahead := payload.packing) or stored.rendering:
        return b""
    return ahead.data if (ahead.links, ahead.repairs) == (stored.links, stored.repairs) else b""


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
        return "changed"
    if outcome.state == GONE and was_there:
        return "gone"
    if outcome.state == REDIRECT and known.path and not known.location:
        return "changed"
    return None
