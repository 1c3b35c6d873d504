"""Takes in what a response leads to: its links, its guesses, or its redirect.

The URLs that are new and wanted come back as jobs, for the caller to schedule. Callers hold the
crawl db's lock, which guards this object and its helpers.
"""

import json
import time
from dataclasses import dataclass, field, replace

from spider.config.plugins import Plugins
from spider.content import types
from spider.content.links import Document, Kind, Link, Sign, unwritten
from spider.content.urls import (
    USUAL_ICON,
    USUAL_PATHS,
    host_of,
    index_twin,
    resolve,
    split_fragment,
)
from spider.crawler.comparison import Comparison
from spider.crawler.folders import Folders
from spider.crawler.guesses import Guesser
from spider.crawler.intake import Intake, Source
from spider.crawler.trials import Trials
from spider.crawler.twins import Twins
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.rows import Known
from spider.fetch.examine import Outcome
from spider.fetch.monitor import Monitor
from spider.fetch.payload import Payload
from spider.frontier.job import SAMPLES, Job, Loader
from spider.policy import busters, clutter, reasons
from spider.policy.opinions import Opinion
from spider.policy.scope import Scope
from spider.policy.states import FAILED, GONE, REDIRECT, SAVED, SKIPPED


@dataclass(slots=True)
class Discovered:
    new_jobs: list[Job]
    targets: list[Known] = field(default_factory=list)  # one for each of the document's links
    depth: int = 0  # the page's own, when its links were given theirs
    site_has_scripts: bool = False


class Discovery:
    def __init__(self, db: CrawlDb, scope: Scope, plugins: Plugins, monitor: Monitor) -> None:
        self._db = db
        self._scope = scope
        self.intake = Intake(db, scope, plugins)
        self.folders = Folders(db, scope, self.intake, monitor)
        self._twins = Twins(db, scope, self.intake)
        self.trials = Trials(db, scope, self.intake)
        self.guesser = Guesser(db, scope, self.intake)
        self._signs = db.meta.signs
        self._trails = db.meta.trails
        self._second_chances: set[int] = set()

    def discover(self, job: Job, outcome: Outcome, comparison: Comparison) -> Discovered:
        if outcome.may_be_logged_in and not self._scope.may_be_logged_in:
            self._scope.may_be_logged_in = self._db.meta.may_be_logged_in = True
        is_twin = (job.prerequisite or job.kinds & Kind.PROBE) and self._scope.is_untested_twin(
            job.host
        )
        if is_twin:
            self._twins.take_answer(job, outcome)
            return Discovered(self.intake.hand_over())
        if job.prerequisite:
            return Discovered(self.take_sitemaps(outcome.sitemaps))
        known, targets = self._db.entry(job.url), []
        self._settle_doubts(job, known, outcome)
        depth = known.depth
        if self.intake.dormant:
            self._wake_old_links(known, outcome, comparison)
        if outcome.state == REDIRECT:
            self._take_redirect(job, known, outcome)
        elif outcome.document and outcome.payload:
            made_at = outcome.fetched_at or 0
            targets = self._take_links(job, depth, outcome.document, outcome.payload, made_at)
        if outcome.notice:  # The first that were given it could not know that it was one.
            self._ask_again(queries.ids_with_digest(self._db, outcome.notice))
        if outcome.shows_trail and job.host not in self._trails:
            self._trails = self._db.meta.trails = [*self._trails, job.host]
            self._ask_again(queries.pages_of_this_pass(self._db, job.host))
        if outcome.varies_on:
            self._db.meta.note_vary(job.host, outcome.varies_on)
        if known.id in self.trials.awaited:
            self.trials.take_answer(known, outcome, targets)
        if self.intake.twin_links:
            self._twins.probe(job, outcome)
        if self.intake.outside:
            self.folders.probe_letter_case()
        return self._discovered(targets, depth)

    def _ask_again(self, ids: list[int]) -> None:
        for known in self._db.in_order(ids):
            if not known.waiting:
                self._db.distrust_copy(known)  # The same answer must not be taken for granted.
                self.intake.queue_if_wanted(known)

    def catch_up(self, job: Job, outcome: Outcome, found: Discovered) -> list[Job]:
        """After a page's file has been written. Meanwhile, another worker may have acted on it."""
        known = self._db.entry(job.url)
        if known.depth < found.depth:
            self.intake.pass_on_depth(known)
        if outcome.had_session and job.host in self._trails:
            self._ask_again([known.id])
        # /d/ and /d/index.html share a file only if the other's answer was compared with this one.
        twin = self._db.find(url) if job.digest and (url := index_twin(job.url)) else None
        if twin and twin.location == job.url and self._has_changed(job, twin):
            self.intake.queue_if_wanted(twin)
        return self.intake.hand_over()

    def _has_changed(self, job: Job, twin: Known) -> bool:
        """Whether the file that the twin shares is no longer the one that it was compared with."""
        now, alias = queries.row_of(self._db, job.id), queries.row_of(self._db, twin.id)
        return bool(now and alias and alias.status == 200 and now.digest != job.digest)

    def take_rendered(self, job: Job, document: Document, payload: Payload) -> Discovered:
        """The links of a page as its scripts have left it."""
        targets = self._take_links(job, job.depth, document, payload, time.time())
        self._twins.probe(job, None)
        return self._discovered(targets, job.depth)

    def _discovered(self, targets: list[Known], depth: int) -> Discovered:
        return Discovered(self.intake.hand_over(), targets, depth, Sign.SCRIPTS in self._signs)

    def take_sitemaps(self, urls: list[str]) -> list[Job]:
        """Those of robots.txt. Their pages lie at no distance that --max-depth could measure."""
        if self._scope.options.max_depth is None:
            own = [url for url in urls if self._scope.has_host(url)]
            self.intake.admit(Source(), own, [unwritten(Kind.SITEMAP)] * len(own))
        return self.intake.hand_over()

    def _settle_doubts(self, job: Job, known: Known, outcome: Outcome) -> None:
        """Some URLs were asked for on the off chance, so their answers may be turned down."""
        if job.url in self._scope.seeds and outcome.state != REDIRECT:
            self.folders.take_answer(job, outcome)
        if known.kinds & Kind.FETCHED == Kind.PROBE:
            self.folders.take_probe(job, outcome)
        if known.kinds & (Kind.GUESS | Kind.SCRIPTED | Kind.ASKED):
            self.guesser.take_answer(job, known, outcome)
            if outcome.document and self._db.doubts.is_invented(job.id):
                outcome.document = Document(outcome.document.codec, outcome.document.base)
        is_new_page = outcome.state == SAVED and outcome.is_page and not known.path
        if is_new_page and not self._scope.admits_page(job.url, known.kinds):
            # Such as /wiki/File:Map.png, which passed for a picture.
            outcome.state, outcome.reason, outcome.document = SKIPPED, reasons.OUTSIDE_FOLDER, None

    # A document's links

    def _take_links(
        self, job: Job, depth: int, document: Document, payload: Payload, made_at: float
    ) -> list[Known]:
        body, is_page = payload.data or b"", payload.media in types.PAGES
        source = Source(job.id, job.url, depth, job.hops, job.context_for())
        source.is_doubted = job.priority == SAMPLES
        # An XSL sheet, like a script, speaks for the document that loads it.
        if is_page or (payload.media == types.XML and not job.kinds & Kind.ASSET):
            source.context = self._context_of(document)
        if document.packages:
            self._resolve_packages(document, Loader.of(source.context))
        if is_page and not self._scope.options.keep_clutter:
            self._lead_past_copies(document, made_at)
        targets = self._admit(source, document, body)
        if is_page and (document.canonical or job.digest):
            self._note_canonical(job, document)
        if job.digest:
            self._db.forget_guesses(job.id)
        if is_page and job.kinds & Kind.SEED and job.url in self._scope.seeds:
            # A sitemap's pages lie at no distance that --max-depth could measure.
            has_no_depth = self._scope.options.max_depth is None
            document.guesses += USUAL_PATHS if has_no_depth else [USUAL_ICON]
        if document.guesses or document.page_guesses:
            self.guesser.take_guesses(job, source, document)
        if document.last_modified:
            self._take_dates(document, targets)
        if document.needs_server:
            self._db.meta.needs_server = True
        if document.signs or job.digest:
            self._note_signs(job.url, document.signs)
        return targets

    def _note_signs(self, url: str, signs: list[str]) -> None:
        """Other pages may have scripts too, so that sign is never taken back."""
        kept = {
            sign: first
            for sign, first in self._signs.items()
            if first != url or sign in (*signs, Sign.SCRIPTS)
        }
        if (now := dict.fromkeys(signs, url) | kept) != self._signs:
            self._signs = self._db.meta.signs = now

    def _lead_past_copies(self, document: Document, made_at: float) -> None:
        for at, url in enumerate(document.urls):
            if "?" not in url:
                continue
            if document.links[at].kind & Kind.VISITED:
                document.urls[at] = clutter.real_page(url)
            elif document.links[at].kind & Kind.ASSET:
                document.urls[at] = busters.without_stamps(url, made_at)

    def _note_canonical(self, job: Job, document: Document) -> None:
        """Only the search goes by it."""
        real = document.canonical and self._scope.spelling_of(document.canonical)
        is_elsewhere = real and real != job.url and host_of(real) == job.host
        if is_elsewhere or job.digest:
            self._db.set_canonical(job.id, real if is_elsewhere else None)

    def _admit(self, source: Source, document: Document, body: bytes) -> list[Known]:
        urls, links = document.urls, document.links
        if not (held := document.families and self.trials.to_hold(document)):
            return self._admit_by_policy(source, document, links)
        links = [
            link._replace(opinion=link.opinion | Opinion.HELD) if url in held else link
            for url, link in zip(urls, links, strict=True)
        ]
        targets = self._admit_by_policy(source, document, links)
        members = {to: held[url] for url, to in zip(urls, targets, strict=True) if url in held}
        self.trials.take_members(source.id or 0, body.decode(document.codec, "replace"), members)
        return targets

    def _admit_by_policy(
        self, source: Source, document: Document, links: list[Link]
    ) -> list[Known]:
        """Each link takes its referrer policy along, if it has one."""
        urls = document.urls
        if not (document.referrer_policy or document.referrer_policies):
            return self.intake.admit(source, urls, links)
        policies = [document.referrer_policies.get(url, document.referrer_policy) for url in urls]
        loader = Loader.of(source.context)
        found: dict[int, Known] = {}
        for policy in dict.fromkeys(policies):
            own = [at for at, each in enumerate(policies) if each == policy]
            context = json.dumps(loader._replace(referrer_policy=policy))
            bound = replace(source, context=context, binds_pages=bool(policy))
            targets = self.intake.admit(bound, [urls[at] for at in own], [links[at] for at in own])
            found.update(zip(own, targets, strict=True))
        return [found[at] for at in range(len(urls))]

    def _context_of(self, document: Document) -> str:
        """What the files that it loads must know of it."""
        prefixes = document.import_prefixes
        import_map = self._db.meta.keep_import_prefixes(prefixes) if prefixes else ""
        return json.dumps(Loader(document.base, import_map, document.codec)[:3])

    def _resolve_packages(self, document: Document, page: Loader) -> None:
        """Only the import map of the page that loads a script says where its packages are."""
        prefixes = self._db.meta.import_prefixes(page.import_map)
        for package in document.packages:
            ends = [at + 1 for at, char in enumerate(package) if char == "/"]
            prefix = next(
                (package[:end] for end in reversed(ends) if package[:end] in prefixes), ""
            )
            if prefix and (url := resolve(page.base, prefixes[prefix] + package[len(prefix) :])):
                document.add_unwritten(url, Kind.ASSET)

    def _wake_old_links(self, known: Known, outcome: Outcome, comparison: Comparison) -> None:
        """A URL's old links count until it has answered with others.

        If it has just gone or lost its text, they count once more, since only their own answers
        can show whether the whole site has.
        """
        has_new_links = outcome.document and not comparison.loses_text
        lost_them_before = outcome.state == known.state and outcome.state in (GONE, REDIRECT)
        if has_new_links or lost_them_before:
            return
        self.intake.wake([*self._db.documents.targets_of(known.id), *self._db.guesses_of(known.id)])
        if outcome.incomplete:
            self.intake.wake(step.id for step in self._db.redirect_chain(known)[1:2])

    def _take_dates(self, sitemap: Document, targets: list[Known]) -> None:
        """A sitemap's date that is newer than our copy makes the URL due."""
        for known, url in zip(targets, sitemap.urls, strict=True):
            lastmod = sitemap.last_modified.get(url)
            if lastmod is not None and self._db.note_lastmod(known, lastmod):
                self.intake.queue_if_wanted(known)

    # Redirects

    def _take_redirect(self, job: Job, known: Known, outcome: Outcome) -> None:
        """A redirect's target is a link like any other, wanted for the same reasons."""
        url, fragment = split_fragment(outcome.location or "")
        kinds = known.kinds & ~(Kind.SEED | Kind.MENTION)
        if job.url in self._scope.seeds and self.folders.follow(job.url, url):
            kinds |= Kind.SEED
        kinds |= Kind.REDIRECTED if kinds & Kind.FETCHED else Kind.REDIRECTED | Kind.PAGE
        context = job.context_for(url)
        source = Source(job.id, job.referrer, known.depth, job.hops, context, is_redirect=True)
        target = self.intake.admit_one(source, url, kinds, known.opinions & Opinion.TITLED)
        outcome.location = target.url + fragment
        if kinds & Kind.SEED:
            self.folders.take_landing(target)
        if loop := self._loop_back_to(known, target):
            # A gate that sets a cookie sends us back to where we came from. So try that once more.
            again = [step for step in loop if step.id not in self._second_chances]
            for step in again:
                self._second_chances.add(step.id)
                self.intake.queue(step)
            if not again:
                outcome.state, outcome.reason = FAILED, reasons.REDIRECT_LOOP
                outcome.location = None

    def _loop_back_to(self, known: Known, target: Known) -> list[Known]:
        """The redirects that lead from `target` back to `known`, if all of them are settled."""
        chain = self._db.redirect_chain(target)
        steps = chain[: chain.index(known)] if known in chain else []
        return [] if any(step.waiting for step in steps) else steps
