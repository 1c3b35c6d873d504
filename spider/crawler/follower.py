"""Follows what a response leads to: its links, its guesses, or its redirect."""

import json
from collections.abc import Callable
from functools import partial

from spider.config.options import Settings
from spider.content import types
from spider.content.likeness import likeness
from spider.content.links import Document, Kind
from spider.content.urls import origin_of, resolve
from spider.crawler.attempt import REDIRECT_LOOP
from spider.crawler.examine import Result
from spider.crawler.payload import Payload
from spider.frontier import traps
from spider.frontier.crawldb import CrawlDb
from spider.frontier.entries import Known
from spider.frontier.intake import Intake, Source
from spider.frontier.job import FAILED, Job, Loader
from spider.frontier.scope import Scope, may_follow_seed


class Follower:
    """Callers hold the crawl db's lock, which also guards this object's own state."""

    def __init__(
        self,
        settings: Settings,
        db: CrawlDb,
        scope: Scope,
        intake: Intake,
        take_root: Callable[[str], None],
    ) -> None:
        self._settings = settings
        self._db = db
        self._scope = scope
        self.intake = intake
        self._take_root = take_root
        self._traps = traps.Traps(settings.trap_limit)
        self._second_chances: set[int] = set()
        self._needs_server = False

    def take_links(self, job: Job, depth: int, document: Document, payload: Payload) -> list[Known]:
        """Returns the entry for each of the document's links."""
        if job.url in self._scope.seeds and (payload.media in types.PAGES or document.is_sitemap):
            self._take_root(job.url)
        source = Source(job.id, depth, job.hops, job.context)
        if payload.media in types.PAGES:
            source.context = json.dumps(
                Loader(document.base, document.import_prefixes, document.codec)
            )
        if not document.is_sitemap:
            alike = partial(likeness, payload.data or b"", job.url)
            source.cut = lambda new: self._traps.cut(job.url, depth, new, alike)
        has_script = document.packages or document.guesses
        page, prefixes, _ = Loader.of(source.context if has_script else None)
        for package in document.packages:  # only the page's import map says where they are
            prefix = max(filter(package.startswith, prefixes), key=len, default=None)
            if prefix and (url := resolve(page, prefixes[prefix] + package[len(prefix) :])):
                document.add_unwritten(url, Kind.ASSET)
        targets = self.intake.admit(source, document.urls, [link.kind for link in document.links])
        if document.guesses:
            self._guess(job, source, document, page)
        for known, url in (
            zip(targets, document.urls, strict=True) if document.last_modified else ()
        ):
            if url in document.last_modified:
                self.intake.note_lastmod(known, document.last_modified[url])
        if document.needs_server and not self._needs_server:
            self._needs_server = True
            self._db.remember("needs_server", True)
        return targets

    def _guess(self, job: Job, source: Source, document: Document, page: str) -> None:
        is_far_fetched = job.kinds == Kind.GUESS and job.hops >= traps.MAX_GUESS_HOPS
        if self._settings.no_guess or is_far_fetched:
            return
        site = self._scope.root_of(page) if page else None
        bases = [base for base in (document.base, page, site or origin_of(job.url) + "/") if base]
        for text in document.guesses:
            candidates = dict.fromkeys(resolve(base, text) for base in bases)
            self.intake.guess(
                source, [url for url in candidates if url and self._scope.has_host(url)]
            )

    def try_elsewhere(self, job: Job, known: Known) -> None:
        """This guess was wrong."""
        source = Source(self._db.guessed_from(known), known.depth, job.hops - 1, job.context)
        for candidates in self._db.fallbacks(known):
            self.intake.guess(source, candidates)

    def take_redirect(self, job: Job, known: Known, result: Result) -> None:
        """A redirect's target is a link like any other, wanted for the same reasons."""
        url, mark, fragment = (result.location or "").partition("#")
        kinds = known.kinds & ~Kind.SEED
        if job.url in self._scope.seeds and may_follow_seed(job.url, url):
            self._scope.add_seed(url)
            self._scope.add_seed(self._scope.canonical(url))
            self._db.make_room(everything=True)  # the site's scheme may just have changed
            known, kinds = self._db.entry(job.url), kinds | Kind.SEED
        source = Source(job.id, known.depth, job.hops, job.context, is_redirect=True)
        [target] = self.intake.admit(source, [url], [kinds or Kind.PAGE])
        result.location = target.url + mark + fragment
        if kinds & Kind.SEED:
            self.intake.follow_seed(target, self._take_root)
        if known.kinds == Kind.GUESS:  # as often as not, to a page for all that is missing
            self.try_elsewhere(job, known)
        if loop := self._loop_through(known, target):
            # A gate that sets a cookie sends us back to where we came from. So try that once more.
            again = [step for step in loop if step.id not in self._second_chances]
            self._second_chances.update(step.id for step in again)
            for step in again:
                self.intake.requeue(step)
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
