"""Takes in what a response leads to: its links, its guesses, or its redirect.

Each URL gets a row the first time that it is seen, and a verdict from the scope. Those that are
wanted come back as jobs, for the caller to schedule. Callers hold the crawl db's lock, so that
"have we seen it?" and "now we have" are one step. That lock guards this object too.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from spider.config.options import Settings
from spider.config.plugins import PluginError, Plugins
from spider.content import types
from spider.content.links import Document, Kind
from spider.content.urls import folder_of, host_of, origin_of, resolve, split_fragment
from spider.db.crawldb import CrawlDb, NewUrl
from spider.db.rows import Known
from spider.fetch.examine import Outcome
from spider.fetch.monitor import Monitor
from spider.fetch.payload import Payload
from spider.frontier.job import Job, Loader, priority_of
from spider.policy import traps
from spider.policy.scope import Scope, may_follow_seed
from spider.policy.states import FAILED, GONE, QUEUED, REDIRECT, REDIRECT_LOOP, SAVED, SKIPPED

BATCH = 5000
FOLDERS_NAMED_ON_SCREEN = 5


@dataclass(slots=True)
class Found:
    new_jobs: list[Job]
    targets: list[Known] = field(default_factory=list)  # one for each of the document's links
    depth: int = 0  # the page's own, when its links were given theirs


@dataclass(slots=True)
class Source:
    """Where links come from."""

    id: int | None = None
    depth: int = 0
    hops: int = 0
    context: str | None = None
    is_redirect: bool = False
    page: tuple[str, bytes] | None = None  # its URL and body, if the trap rules are to judge it


class Mention(NamedTuple):
    """A link that says something new of its target: another reason for it, or a shorter way."""

    known: Known
    kind: int
    depth: int


class Discovery:
    def __init__(
        self, settings: Settings, db: CrawlDb, scope: Scope, plugins: Plugins, monitor: Monitor
    ) -> None:
        self._settings = settings
        self._db = db
        self._scope = scope
        self._plugins = plugins
        self._monitor = monitor
        self._traps = traps.Traps(settings.trap_limit)
        self._second_chances: set[int] = set()
        self._folders_named = 0
        self.dormant: set[int] = set()  # see `graph.dormant`
        self._new_jobs: list[Job] = []  # gathered during one call, and returned at its end

    def discover(self, job: Job, outcome: Outcome) -> Found:
        if job.prerequisite:
            return Found(self.take_sitemaps(outcome.sitemaps))
        known, targets = self._db.entry(job.url), []
        depth = known.depth
        if self.dormant:
            self._wake_old_links(known, outcome)
        if known.kinds == Kind.GUESS and outcome.is_no_asset and not known.path:
            self._drop_guess(job, known, outcome)
        elif outcome.state == REDIRECT:
            self._take_redirect(job, known, outcome)
        elif outcome.document and outcome.payload:
            targets = self._take_links(job, depth, outcome.document, outcome.payload)
        return Found(self._hand_over(), targets, depth)

    def catch_up(self, job: Job, found: Found) -> list[Job]:
        """Another worker may have found a shorter way to the page while we were writing it."""
        known = self._db.entry(job.url)
        if known.depth < found.depth:
            self._pass_on_depth(known)
        return self._hand_over()

    def take_sitemaps(self, urls: list[str]) -> list[Job]:
        """Those of robots.txt. Their pages lie at no distance that --max-depth could measure."""
        if self._settings.max_depth is None:
            self._db.make_room()
            own = [url for url in urls if self._scope.has_host(url)]
            self._admit(Source(), own, [Kind.SITEMAP] * len(own))
        return self._hand_over()

    def _hand_over(self) -> list[Job]:
        jobs, self._new_jobs = self._new_jobs, []
        return jobs

    # A document's links

    def _take_links(
        self, job: Job, depth: int, document: Document, payload: Payload
    ) -> list[Known]:
        is_page = payload.media in types.PAGES
        if job.url in self._scope.seeds and (is_page or document.is_sitemap):
            self._open_folder(job.url)
        source = Source(job.id, depth, job.hops, job.context)
        if is_page:
            loader = Loader(document.base, document.import_prefixes, document.codec)
            source.context = json.dumps(loader)
        if not document.is_sitemap:
            source.page = job.url, payload.data or b""
        if document.packages:
            _resolve_packages(document, Loader.of(source.context))
        targets = self._admit(source, document.urls, [link.kind for link in document.links])
        if job.digest:
            self._db.forget_guesses(job.id)
        if document.guesses:
            self._take_guesses(job, source, document)
        if document.last_modified:
            self._take_dates(document, targets)
        if document.needs_server:
            self._db.meta.needs_server = True
        return targets

    def _admit(self, source: Source, urls: list[str], kinds: list[int]) -> list[Known]:
        """`kinds[i]` is why `urls[i]` is mentioned. Returns their entries."""
        if len(urls) > BATCH:  # what is made on the way for each new link takes much room
            targets = []
            for at in range(0, len(urls), BATCH):
                targets += self._admit(source, urls[at : at + BATCH], kinds[at : at + BATCH])
            return targets
        if unseen := self._db.unseen(urls):
            self._db.learn_spellings({url: self._scope.spelling_of(url) for url in unseen})
        targets = self._db.entries(urls)
        further = source.depth if source.is_redirect else source.depth + 1
        mentions = []
        for known, kind in zip(targets, kinds, strict=True):
            depth = source.depth if kind & Kind.FREE else further
            if kind & ~known.kinds or depth < known.depth:  # most links say nothing new
                mentions.append(Mention(known, kind, depth))
        if mentions:
            self._take_mentions(source, mentions)
        if self.dormant:
            self._wake(known.id for known in targets)
        return targets

    def _take_mentions(self, source: Source, mentions: list[Mention]) -> None:
        new: dict[Known, NewUrl] = {}
        repeated = []
        for mention in mentions:
            if (
                mention.known.state
            ):  # as it also has if this page has just named it for another reason
                repeated.append(mention)
            else:
                new[mention.known] = self._first_sight(source, *mention)
        trapped = self._trapped(source, list(new), repeated)
        for known in new.keys() & trapped:
            kinds = known.kinds & ~Kind.FETCHED | Kind.TRAP
            new[known] = self._first_sight(source, known, kinds, known.depth)
        for url in new.values():
            self._db.insert(url)
            if url.state == QUEUED:
                self._new_jobs.append(url.job)
        for known, kind, depth in repeated:
            if self._reconsider(source, known, Kind.TRAP if known in trapped else kind, depth):
                self._pass_on_depth(known)

    def _first_sight(self, source: Source, known: Known, kinds: int, depth: int) -> NewUrl:
        job = Job(known.id, known.url, host_of(known.url), kinds, depth, priority_of(kinds))
        job.weight = 1.0 if source.id is None and kinds & Kind.SEED else 0.0
        if depth == source.depth:
            job.hops, job.context = source.hops + 1, source.context
        state, reason = self._scope.verdict(known.url, kinds, depth)
        if state == QUEUED and "score_url" in self._plugins:
            with suppress(PluginError):  # it has just passed in the verdict
                job.weight = self._plugins.score_url(known.url, job.weight)
        known.kinds, known.depth, known.state = kinds, depth, state
        known.waiting = state == QUEUED
        return NewUrl(job, source.id, state, reason)

    def _trapped(self, source: Source, new: list[Known], repeated: list[Mention]) -> set[Known]:
        wanted = [known for known in new if known.waiting]
        wanted += [known for known, _, _ in repeated if known.kinds == Kind.TRAP]
        if source.is_redirect:
            return set(wanted) if source.hops >= traps.MAX_REDIRECTS else set()
        if source.hops >= traps.MAX_ASSET_HOPS:
            return {known for known in wanted if not known.kinds & Kind.PAGE}
        if not (source.page and wanted):
            return set()
        cut = self._traps.cut(*source.page, source.depth, {k.url: k.kinds for k in wanted})
        return {known for known in wanted if known.url in cut}

    # URLs that have a row already

    def _reconsider(self, source: Source, known: Known, kind: int, depth: int) -> bool:
        """Note a new reason or a shorter way. True if that may matter to what it leads to."""
        was_wanted, new_kinds = known.kinds & Kind.FETCHED, kind & ~known.kinds
        closer = bool(kind & Kind.FETCHED) and (depth < known.depth or not was_wanted)
        if not (closer or new_kinds):
            return False
        self._db.add_kinds(known, kind)
        if closer:
            self._db.shorten_way(known, depth, source.id)
        if known.state == SKIPPED and (new_kinds or not known.fetched):
            self._judge_again(known, source.context)
        return bool(known.location or (closer and known.path))

    def _judge_again(self, known: Known, context: str | None = None) -> None:
        if known.waiting:
            return
        state, reason = self._scope.verdict(known.url, known.kinds, known.depth)
        if state == QUEUED:
            self._queue(known, context)
        elif not known.fetched:
            self._db.refuse(known, state, reason)

    def _queue(self, known: Known, context: str | None = None) -> None:
        self._new_jobs.append(self._db.queue(known, priority_of(known.kinds), context))

    def _wake(self, ids: Iterable[int]) -> None:
        """Something still links to these, so they are worth asking for."""
        woken = self.dormant.intersection(ids)
        self.dormant -= woken
        for known in self._db.by_ids(sorted(woken)).values():
            verdict, _ = self._scope.verdict(known.url, known.kinds, known.depth)
            if (
                verdict == QUEUED
                and not known.waiting
                and self._scope.spelling_of(known.url) == known.url
            ):
                self._queue(known)

    def _wake_old_links(self, known: Known, outcome: Outcome) -> None:
        """A URL's old links count until it has answered with others.

        If it has just gone or lost its text, they count once more, since only their own answers
        can show whether the whole site has.
        """
        has_new_links = outcome.document and not outcome.loses_text
        lost_them_before = outcome.state == known.state and outcome.state in (GONE, REDIRECT)
        if has_new_links or lost_them_before:
            return
        self._wake([*self._db.documents.targets_of(known.id), *self._db.guesses_of(known.id)])
        if outcome.incomplete:
            self._wake(step.id for step in self._db.redirect_chain(known)[1:2])

    def _pass_on_depth(self, known: Known) -> None:
        """A shorter way to a page that has been read is a shorter way to all that it links to."""
        todo = [known]
        while todo:
            parent = todo.pop()
            for mention in self._stored_links(parent):
                if self._reconsider(Source(parent.id, parent.depth), *mention):
                    todo.append(mention.known)

    def _stored_links(self, known: Known) -> list[Mention]:
        if known.location:
            target = self._db.redirect_chain(known)[1:2]
            return [Mention(each, known.kinds & ~Kind.SEED, known.depth) for each in target]
        if not (stored := self._db.documents.get(known.id)):
            return []
        entries, mentions = self._db.by_ids(stored.targets), []
        for id, link in zip(stored.targets, stored.links, strict=True):
            kind = link.kind & entries[id].kinds  # a link that was cut as a trap stays cut
            depth = known.depth if link.kind & Kind.FREE else known.depth + 1
            mentions.append(Mention(entries[id], kind, depth))
        return mentions

    def _take_dates(self, sitemap: Document, targets: list[Known]) -> None:
        """A sitemap's date that is newer than our copy makes the URL due."""
        for known, url in zip(targets, sitemap.urls, strict=True):
            lastmod = sitemap.last_modified.get(url)
            if lastmod is not None and self._db.note_lastmod(known, lastmod):
                verdict, _ = self._scope.verdict(known.url, known.kinds, known.depth)
                if verdict == QUEUED and not known.waiting:
                    self._queue(known)

    # Guesses: strings in a script that look like files

    def _take_guesses(self, job: Job, source: Source, document: Document) -> None:
        is_far_fetched = job.kinds == Kind.GUESS and job.hops >= traps.MAX_GUESS_HOPS
        if self._settings.no_guess or is_far_fetched:
            return
        page = Loader.of(source.context).base
        site = self._scope.root_of(page) if page else None
        bases = [base for base in (document.base, page, site or origin_of(job.url) + "/") if base]
        for text in document.guesses:
            candidates = dict.fromkeys(resolve(base, text) for base in bases)
            own = [url for url in candidates if url and self._scope.has_host(url)]
            self._guess(job, source, own)

    def _guess(self, job: Job, source: Source, candidates: list[str]) -> None:
        """Try the first candidate, and leave word to try the next if that one is wrong."""
        for n, url in enumerate(candidates, 1):
            [known] = self._admit(source, [url], [Kind.GUESS])
            self._db.add_guess(job.id, known)
            if known.waiting and candidates[n:]:
                self._db.add_fallback(known, candidates[n:])
            if known.waiting or known.path:
                return

    def _drop_guess(self, job: Job, known: Known, outcome: Outcome) -> None:
        """A wrong guess is no failure, and what was sent in its place is not kept."""
        cause = "answered by a page" if outcome.state == SAVED else outcome.reason
        outcome.state, outcome.reason, outcome.incomplete = SKIPPED, f"a guess: {cause}", False
        self._guess_elsewhere(job, known)

    def _guess_elsewhere(self, job: Job, wrong: Known) -> None:
        source = Source(self._db.referrer_of(wrong), wrong.depth, job.hops - 1, job.context)
        for candidates in self._db.fallbacks(wrong):
            self._guess(job, source, candidates)

    # Redirects

    def _take_redirect(self, job: Job, known: Known, outcome: Outcome) -> None:
        """A redirect's target is a link like any other, wanted for the same reasons."""
        url, fragment = split_fragment(outcome.location or "")
        kinds = known.kinds & ~Kind.SEED
        if job.url in self._scope.seeds and may_follow_seed(job.url, url):
            self._scope.add_seed(url)
            self._scope.add_seed(self._scope.canonical(url))
            self._db.make_room(everything=True)  # the site's scheme may just have changed
            known, kinds = self._db.entry(job.url), kinds | Kind.SEED
        source = Source(job.id, known.depth, job.hops, job.context, is_redirect=True)
        [target] = self._admit(source, [url], [kinds or Kind.PAGE])
        outcome.location = target.url + fragment
        if kinds & Kind.SEED and (landing := self._follow_seed(target)):
            self._open_folder(landing)
        if known.kinds == Kind.GUESS:  # as often as not, to a page for all that is missing
            self._guess_elsewhere(job, known)
        if loop := self._loop_back_to(known, target):
            # A gate that sets a cookie sends us back to where we came from. So try that once more.
            again = [step for step in loop if step.id not in self._second_chances]
            for step in again:
                self._second_chances.add(step.id)
                self._queue(step)
            if not again:
                outcome.state, outcome.reason, outcome.location = FAILED, REDIRECT_LOOP, None

    def _loop_back_to(self, known: Known, target: Known) -> list[Known]:
        """The redirects that lead from `target` back to `known`, if all of them are settled."""
        chain = self._db.redirect_chain(target)
        steps = chain[: chain.index(known)] if known in chain else []
        return [] if any(step.waiting for step in steps) else steps

    # Seeds

    def take_seed(self, url: str) -> Known:
        """Before a run begins. The seed waits in the crawl db, where `review` will find it."""
        known = self._db.find(url) or self._db.blank(url)
        self._take_mentions(Source(), [Mention(known, Kind.SEED, 0)])
        self._new_jobs.clear()
        return known

    def recall_folder(self, seed: str) -> None:
        """Before a run begins: extend the scope by what earlier runs learnt of this seed."""
        if (known := self._db.find(seed)) and (landing := self._follow_seed(known)):
            self._add_folder(landing)

    def _follow_seed(self, seed: Known) -> str | None:
        """Its known redirects lead to seeds too. Returns the last, if its folder is to be taken."""
        chain = self._db.redirect_chain(seed)
        for step, target in pairwise(chain):
            if not may_follow_seed(step.url, target.url):
                return None
            self._scope.add_seed(target.url)
        end = chain[-1]
        return end.url if not end.location and self._is_page_or_sitemap(end) else None

    def _is_page_or_sitemap(self, known: Known) -> bool:
        """If a seed is a file, such as a PDF, only that file is fetched."""
        if not (copy := self._db.copy_of(known)):
            return False
        if copy.media in types.READABLE:
            return copy.media in types.PAGES
        stored = self._db.documents.get(known.id)
        return bool(stored and any(link.kind & (Kind.PAGE | Kind.SITEMAP) for link in stored.links))

    def _open_folder(self, seed: str) -> None:
        """Links into the folder may have come before its seed was saved, in this run or another."""
        if self._add_folder(seed):
            for known in self._db.untried_under(folder_of(seed).removesuffix("/")):
                if self._scope.spelling_of(known.url) == known.url:
                    self._judge_again(known)

    def _add_folder(self, seed: str) -> bool:
        if not self._scope.add_root(seed):
            return False
        self._folders_named += 1
        if self._folders_named <= FOLDERS_NAMED_ON_SCREEN:
            self._monitor.say(f"Taking the pages under {folder_of(seed)}")
        return True


def _resolve_packages(document: Document, page: Loader) -> None:
    """Only the import map of the page that loads a script says where its packages are."""
    prefixes = page.import_prefixes
    for package in document.packages:
        prefix = max(filter(package.startswith, prefixes), key=len, default=None)
        if prefix and (url := resolve(page.base, prefixes[prefix] + package[len(prefix) :])):
            document.add_unwritten(url, Kind.ASSET)
