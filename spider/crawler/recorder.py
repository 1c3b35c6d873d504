"""Keeps a result: the file in the mirror, its links in the frontier, its ending in the crawl db.

The order is what makes a crash harmless. Links are scheduled first, then the file is put in place,
and only then is the URL marked done. The crawl db's lock is let go while the file is written.
"""

import hashlib
import json
import time
from collections.abc import Callable
from functools import partial

from spider.config.options import Settings
from spider.config.plugins import Page, PluginError, Plugins
from spider.content import types
from spider.content.likeness import likeness
from spider.content.links import Document, Kind
from spider.content.urls import resolve
from spider.crawler.attempt import REDIRECT_LOOP
from spider.crawler.examine import Result, failure
from spider.crawler.payload import Payload
from spider.frontier import schedule, traps
from spider.frontier.crawldb import Copy, CrawlDb, Ending, Known
from spider.frontier.documents import layout_of
from spider.frontier.intake import Intake, Source
from spider.frontier.job import FAILED, GONE, REDIRECT, SAVED, SKIPPED, Job
from spider.frontier.scope import Scope, may_follow_seed
from spider.mirror import relink
from spider.mirror.names import expected_name
from spider.mirror.store import ForeignFolderError, Store, digest_of


class Recorder:
    def __init__(
        self,
        settings: Settings,
        db: CrawlDb,
        store: Store,
        scope: Scope,
        intake: Intake,
        plugins: Plugins,
        take_root: Callable[[str], None],
    ) -> None:
        self._settings = settings
        self._db = db
        self._store = store
        self._scope = scope
        self._intake = intake
        self._plugins = plugins
        self._take_root = take_root
        # The crawl db's lock guards these.
        self._traps = traps.Traps(settings.trap_limit)
        self._second_chances: set[int] = set()
        self._needs_server = False

    def record(self, job: Job, result: Result) -> bool:
        """False if the job must be fetched again, because its copy is not as we left it."""
        if result.state == SAVED and not result.document and self._is_unchanged(job, result):
            if not self._copy_is_intact(job):
                job.etag = job.modified = job.digest = None
                return False
            result.payload = None
        with self._db.lock:
            known = self._entry(job)
            if known.kinds == Kind.GUESS and result.is_no_asset and not known.path:
                self._drop_guess(job, known, result)
                return True
            if result.state == REDIRECT:
                self._follow(job, known, result)
            if not (result.state == SAVED and result.payload):
                self._finish(job, known, result)
                return True
        try:
            self._save(job, result, result.payload)
        except ForeignFolderError as error:
            return self.record(job, failure(str(error)))
        return True

    def _entry(self, job: Job) -> Known:
        self._db.make_room()
        known = self._db.find(job.url)
        assert known
        return known

    def _is_unchanged(self, job: Job, result: Result) -> bool:
        return not result.payload or result.payload.digest == job.digest

    def _copy_is_intact(self, job: Job) -> bool:
        with self._db.lock:
            copy = self._db.copy_of(self._entry(job))
        if not copy.path:
            return False
        if (
            copy.size > self._settings.max_parse_size
        ):  # reading it would cost as much as fetching it
            return self._store.size_of(copy.path) == copy.size
        return digest_of(self._store.path(copy.path)) == copy.file_digest

    def _save(self, job: Job, result: Result, payload: Payload) -> None:
        db, document, data = self._db, result.document, payload.data
        with db.lock:
            known = self._entry(job)
            old_path, depth = known.path, known.depth
            same_type = old_path and db.copy_of(known).media == payload.media
            path = old_path if old_path and same_type else self._store.claim(known, payload.media)
            is_page = payload.media in types.PAGES or (document and document.is_sitemap)
            if is_page and job.url in self._scope.seeds:
                self._take_root(job.url)
            if document:
                targets = self._take_links(job, depth, document, payload)
                leads = relink.leads_of(db, targets, document.links, hopeful=True)
            written_at = db.tick()

        if document and data is not None:
            data = relink.for_offline(data, document, path, leads)
        original = None if data is payload.data else payload.data
        if data is None:
            self._store.move_in(payload.file, path)
        else:
            self._store.write(path, data)
        file_digest = (
            hashlib.sha256(data or b"").hexdigest() if original is not None else payload.digest
        )
        layout = layout_of(document) if document else ""
        self._tell_plugins(job, result, payload, path)

        with db.lock:
            known = self._entry(job)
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
            if known.depth < depth:  # a shorter way was found while we were writing
                self._intake.pass_on_depth(known)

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

    def _take_links(
        self, job: Job, depth: int, document: Document, payload: Payload
    ) -> list[Known]:
        source = Source(job.id, depth, job.hops, job.context)
        if payload.media in types.PAGES:
            source.context = json.dumps([document.base, document.import_prefixes])
            alike = partial(likeness, payload.data or b"", job.url)
            source.cut = lambda new: self._traps.cut(job.url, depth, new, alike)
        from_script = source.context and (document.packages or document.guesses)
        page, prefixes = json.loads(source.context or "") if from_script else ("", {})
        for package in document.packages:  # only the page's import map says where they are
            prefix = max(filter(package.startswith, prefixes), key=len, default=None)
            if prefix and (url := resolve(page, prefixes[prefix] + package[len(prefix) :])):
                document.add_unwritten(url, Kind.ASSET)
        targets = self._intake.admit(source, document.urls, [link.kind for link in document.links])
        if document.guesses:
            self._guess(job, source, document, page)
        for known, url in (
            zip(targets, document.urls, strict=True) if document.last_modified else ()
        ):
            if url in document.last_modified:
                self._intake.note_lastmod(known, document.last_modified[url])
        if document.needs_server and not self._needs_server:
            self._needs_server = True
            self._db.remember("needs_server", True)
        return targets

    def _guess(self, job: Job, source: Source, document: Document, page: str) -> None:
        is_far_fetched = job.kinds == Kind.GUESS and job.hops >= traps.MAX_GUESS_HOPS
        if self._settings.no_guess or is_far_fetched:
            return
        bases = [base for base in (document.base, page, self._scope.root_of(job.url)) if base]
        for text in document.guesses:
            candidates = dict.fromkeys(resolve(base, text) for base in bases)
            self._intake.guess(
                source, [url for url in candidates if url and self._scope.has_host(url)]
            )

    def _drop_guess(self, job: Job, known: Known, result: Result) -> None:
        cause = "answered by a page" if result.state == SAVED else result.reason
        dropped = Result(
            SKIPPED, f"a guess: {cause}", status=result.status, fetched_at=result.fetched_at
        )
        self._finish(job, known, dropped)
        source = Source(self._db.guessed_from(known), known.depth, job.hops - 1, job.context)
        for candidates in self._db.fallbacks(known):
            self._intake.guess(source, candidates)

    def _follow(self, job: Job, known: Known, result: Result) -> None:
        """A redirect's target is a link like any other, wanted for the same reasons."""
        url, mark, fragment = (result.location or "").partition("#")
        kinds = known.kinds & ~Kind.SEED
        if job.url in self._scope.seeds and may_follow_seed(job.url, url):
            self._scope.add_seed(url)
            self._scope.add_seed(self._scope.canonical(url))
            self._db.make_room(everything=True)  # the site's scheme may just have changed
            known, kinds = self._entry(job), kinds | Kind.SEED
        source = Source(job.id, known.depth, job.hops, job.context, is_redirect=True)
        [target] = self._intake.admit(source, [url], [kinds or Kind.PAGE])
        result.location = target.url + mark + fragment
        if kinds & Kind.SEED:
            self._intake.follow_seed(target, self._take_root)
        if loop := self._loop_through(known, target):
            # A gate that sets a cookie sends us back to where we came from. So try that once more.
            again = [step for step in loop if step.id not in self._second_chances]
            self._second_chances.update(step.id for step in again)
            for step in again:
                self._intake.requeue(step)
            if not again:
                result.state, result.reason, result.location = FAILED, REDIRECT_LOOP, None

    def _loop_through(self, known: Known, target: Known | None) -> list[Known]:
        steps: list[Known] = []
        while (
            target and target.location and not target.waiting and len(steps) <= traps.MAX_REDIRECTS
        ):
            steps.append(target)
            target = self._db.find(target.location.partition("#")[0])
        return steps if target is known else []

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
        as_expected = bool(copy and known.is_expected and copy.path == expected_name(job.url))
        self._db.finish(known, ending, copy, as_expected)
        if not copy and result.state == SAVED and (result.etag or result.modified):
            self._db.update(known, etag=result.etag, modified=result.modified)
