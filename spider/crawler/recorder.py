"""Keeps a result: the file in the mirror, its links in the frontier, its ending in the crawl db.

The order is what makes a crash harmless. Links are scheduled first, then the file is put in place,
and only then is the URL marked done. The crawl db's lock is let go while the file is written.
"""

import hashlib
import time

from spider.config.options import Settings
from spider.config.plugins import Page, PluginError, Plugins
from spider.content.links import Kind, Undo
from spider.crawler.examine import Result, failure
from spider.crawler.follower import Follower
from spider.crawler.payload import Payload
from spider.frontier import schedule
from spider.frontier.crawldb import CrawlDb
from spider.frontier.documents import layout_of
from spider.frontier.entries import Copy, Ending, Known
from spider.frontier.job import FAILED, GONE, REDIRECT, SAVED, SKIPPED, Job
from spider.mirror import relink
from spider.mirror.store import ForeignFolderError, Store, digest_of

LARGEST_VERIFIED = 32 * 1024 * 1024  # an update checks a larger copy only by its size


class Recorder:
    def __init__(
        self, settings: Settings, db: CrawlDb, store: Store, follower: Follower, plugins: Plugins
    ) -> None:
        self._settings = settings
        self._db = db
        self._store = store
        self._follower = follower
        self._plugins = plugins
        self._being_written: set[int] = set()  # guarded by the crawl db's lock

    def record(self, job: Job, result: Result) -> bool:
        """False if the job must be fetched again, because its copy is not as we left it."""
        if result.state == SAVED and not result.document and self._is_unchanged(job, result):
            if not self._copy_is_intact(job):
                job.etag = job.modified = job.digest = None
                return False
            result.payload = None
        with self._db.lock:
            known = self._db.entry(job.url)
            if known.kinds == Kind.GUESS and result.is_no_asset and not known.path:
                self._drop_guess(job, known, result)
                return True
            if result.state == REDIRECT:
                self._follower.take_redirect(job, known, result)
            if not (result.state == SAVED and result.payload):
                self._finish(job, known, result)
                return True
        try:
            self._save(job, result, result.payload)
        except ForeignFolderError as error:
            return self.record(job, failure(str(error)))
        return True

    def _is_unchanged(self, job: Job, result: Result) -> bool:
        return not result.payload or (result.payload.digest == job.digest and not job.must_read)

    def _copy_is_intact(self, job: Job) -> bool:
        with self._db.lock:
            copy = self._db.copy_of(self._db.entry(job.url))
        if not copy.path:
            return False
        if copy.size > LARGEST_VERIFIED:
            return self._store.size_of(copy.path) == copy.size
        return digest_of(self._store.path(copy.path)) == copy.file_digest

    def _save(self, job: Job, result: Result, payload: Payload) -> None:
        db, document, data = self._db, result.document, payload.data
        with db.lock:
            known = self._db.entry(job.url)
            old_path, depth = known.path, known.depth
            self._being_written.add(job.id)
            self._retire_http_twin(known)
            same_type = old_path and db.copy_of(known).media == payload.media
            path = old_path if old_path and same_type else self._store.claim(known, payload.media)
            if document:
                targets = self._follower.take_links(job, depth, document, payload)
                leads = relink.leads_of(db, targets, document.links, hopeful=True)
            written_at = db.tick()

        undo: list[Undo] | None = []
        if document and data is not None:
            data, undo = relink.for_offline(data, document, path, leads)
        if data is None:
            self._store.move_in(payload.file, path)
        else:
            self._store.write(path, data)
        is_as_served = data is None or data is payload.data
        file_digest = payload.digest if is_as_served else hashlib.sha256(data or b"").hexdigest()
        layout = layout_of(document, undo or []) if document else ""
        original = payload.data if undo is None else None
        self._tell_plugins(job, result, payload, path)

        with db.lock:
            known = self._db.entry(job.url)
            self._being_written.discard(job.id)
            if document:
                db.documents.put(job.id, written_at, [t.id for t in targets], layout, original)
            elif old_path:
                db.documents.delete(job.id)
            if old_path and old_path != path:
                self._store.remove(old_path)
            copy = Copy(
                *(path, payload.media, result.content_type, payload.size, payload.digest),
                *(file_digest, result.etag, result.modified),
            )
            self._finish(job, known, result, copy)
            if result.state == FAILED:  # in a plug-in, which must get another try
                db.update(known, etag=None, modified=None, must_read=True)
            if known.depth < depth:  # a shorter way was found while we were writing
                self._follower.intake.pass_on_depth(known)

    def _retire_http_twin(self, known: Known) -> None:
        """When a mirrored site moves to https, its pages keep their file names."""
        if known.path or self._db.current_pass < 2 or not known.url.startswith("https:"):
            return
        twin = self._db.find(f"http{known.url[5:]}")
        is_same = twin and self._follower.intake.canonical(twin.url) == known.url
        if twin and is_same and twin.path and twin.id not in self._being_written:
            self._store.give_up_name(twin.path)
            self._db.forget_copy(twin)
            self._db.update(twin, state=REDIRECT, location=known.url)

    def _tell_plugins(self, job: Job, result: Result, payload: Payload, path: str) -> None:
        if "page_saved" in self._plugins:
            file = self._store.path(path)
            body = payload.data
            if body is None and payload.size <= self._settings.max_parse_size:
                with open(file, "rb") as saved:
                    body = saved.read()
            try:
                self._plugins.page_saved(Page(job.url, payload.media, body or b"", file))
            except PluginError as error:  # the file is there, so it must be recorded all the same
                result.state, result.reason, result.incomplete = FAILED, str(error), True

    def _drop_guess(self, job: Job, known: Known, result: Result) -> None:
        cause = "answered by a page" if result.state == SAVED else result.reason
        dropped = Result(
            SKIPPED, f"a guess: {cause}", status=result.status, fetched_at=result.fetched_at
        )
        self._finish(job, known, dropped)
        self._follower.try_elsewhere(job, known)

    def _finish(self, job: Job, known: Known, result: Result, copy: Copy | None = None) -> None:
        known = self._db.find(job.url) or known
        change, factor = None, None
        if copy and (not known.path or known.state == GONE):
            change, factor = "added", 1.0
        elif copy and job.digest not in (None, copy.digest):
            change, factor = "changed", schedule.SHRINK
        elif result.state == GONE:
            change = "gone" if known.path and known.state != GONE else None
            factor = schedule.GROW_WHEN_GONE
        elif result.state == SAVED and known.state == GONE:
            change, factor = "added", 1.0
        elif not result.incomplete:
            factor = schedule.GROW
            if result.state == REDIRECT and known.path and not known.location:
                change = "changed"
        interval = job.interval or self._settings.interval
        due_at = time.time() + min(schedule.AFTER_FAILURE, abs(interval))
        if factor and result.fetched_at:
            interval = schedule.next_interval(interval, factor if known.fetched else 1.0)
            due_at = result.fetched_at + abs(interval)
        location = known.location if result.incomplete and not copy else result.location
        ending = Ending(
            *(result.state, result.reason, result.incomplete, result.status, location),
            *(result.fetched_at, result.elapsed, change, interval, due_at),
        )
        as_expected = bool(copy and known.is_expected and copy.path == relink.expected_path(known))
        self._db.finish(known, ending, copy, as_expected)
        if not copy and result.state == SAVED and (result.etag or result.modified):
            self._db.update(known, etag=result.etag, modified=result.modified)
