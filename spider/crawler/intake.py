"""The seen-check: gives each URL a row when it is first seen, and a verdict from the scope.

Those that are wanted become jobs. Callers hold the crawl db's lock, so that "have we seen it?" and
"now we have" are one step. That lock guards this object too.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from spider.config.plugins import PluginError, Plugins
from spider.content.links import Kind, Link, unwritten
from spider.content.urls import USUAL_PATHS, host_of, target_of, with_tidy_escapes
from spider.db.crawldb import CrawlDb, NewUrl
from spider.db.rows import Known
from spider.frontier.job import (
    DOUBTED,
    GUESSES,
    PAGES,
    SAMPLES,
    SUSPECTED,
    Job,
    is_page,
    priority_of,
)
from spider.policy import reasons
from spider.policy.families import MAX_ASSET_HOPS, MAX_REDIRECTS, Suspicion
from spider.policy.opinions import Opinion
from spider.policy.reasons import Reason
from spider.policy.scope import Scope, Sighted
from spider.policy.states import QUEUED, SKIPPED

BATCH = 5000
_CHANGES_VERDICT = Kind.FETCHED | Kind.ATTACHMENT | Kind.REDIRECTED


@dataclass(slots=True)
class Source:
    """Where links come from."""

    id: int | None = None
    url: str | None = None
    depth: int = 0
    hops: int = 0
    context: str | None = None
    is_redirect: bool = False
    is_doubted: bool = False  # It is a sample, or its links are guesses.
    binds_pages: bool = False  # Its context has a referrer policy, so links to pages need it too.


class Mention(NamedTuple):
    """A link that says something new of its target: another reason for it, or a shorter way."""

    known: Known
    kind: int  # 0 if there is an objection to the link
    depth: int
    spelling: str = ""
    opinion: int = 0


class Intake:
    def __init__(self, db: CrawlDb, scope: Scope, plugins: Plugins) -> None:
        self._db = db
        self._scope = scope
        self._plugins = plugins
        scope.file_places = set(db.meta.file_places)
        self._new_places: list[str] = []
        self.suspicion = Suspicion(scope.options.trap_limit, db.doubts.patterns())
        self.doubted_hosts: set[str] = set()  # see `Doubt.hosts`
        self.touched_hosts: set[str] = set()  # those that have been given suspects of late
        self.dormant: set[int] = set()  # see `graph.dormant`
        # New URLs outside the seeds' folders, for `Folders` to look at.
        self.outside: list[str] = []
        self.twin_links: list[str] = []  # likewise, for `Twins`
        self.leaves_pages = False  # then the pages that are found wait for the next update
        self._new_jobs: list[Job] = []

    def hand_over(self) -> list[Job]:
        """The jobs that have been made since the last call, for the caller to schedule."""
        while self._new_places:
            self._db.meta.file_places = sorted(self._scope.file_places)
            for known in self._db.untried_under(self._new_places.pop()):
                self.judge_again(known)
        jobs, self._new_jobs = self._new_jobs, []
        return jobs

    def admit_one(self, source: Source, url: str, kind: int, opinion: int = 0) -> Known:
        return self.admit(source, [url], [unwritten(kind, opinion)])[0]

    def admit(self, source: Source, urls: list[str], links: list[Link]) -> list[Known]:
        """`links[i]` leads to `urls[i]`. Returns their entries."""
        if len(urls) > BATCH:  # what is made on the way for each new link takes much room
            targets = []
            for at in range(0, len(urls), BATCH):
                targets += self.admit(source, urls[at : at + BATCH], links[at : at + BATCH])
            return targets
        targets = self._db.entries(urls, self._scope.spelling_of)
        further = source.depth if source.is_redirect else source.depth + 1
        mentions = []
        for known, link, url in zip(targets, links, urls, strict=True):
            kind = 0 if link.opinion & Opinion.OBJECTIONS else link.kind
            depth = source.depth if kind & Kind.FREE else further
            # Most links say nothing new.
            if kind & ~known.kinds or link.opinion & ~known.opinions or depth < known.depth:
                mentions.append(Mention(known, kind, depth, url, link.opinion))
        if mentions:
            self.take_mentions(source, mentions)
        if self.dormant:
            pairs = zip(targets, links, strict=True)
            self.wake(to.id for to, link in pairs if not _acts(link))
        return targets

    def take_mentions(self, source: Source, mentions: list[Mention]) -> None:
        new: dict[Known, NewUrl] = {}
        repeated = []
        most_hops = MAX_REDIRECTS if source.is_redirect else MAX_ASSET_HOPS
        for mention in mentions:
            if source.hops >= most_hops and (source.is_redirect or not mention.kind & Kind.VISITED):
                mention = mention._replace(kind=0, opinion=Opinion.TRAP)
            # It also has a state if this very page has just named it for another reason.
            if mention.known.state:
                repeated.append(mention)
            else:
                new[mention.known] = self._first_sight(source, mention)
        for url in new.values():
            self._db.insert(url)
            if url.state == QUEUED:
                self._take(url.job)
        for mention in repeated:
            if self._reconsider(source, mention):
                self.pass_on_depth(mention.known)

    def _first_sight(self, source: Source, mention: Mention) -> NewUrl:
        known, kinds, depth, spelling, opinions = mention
        known.kinds, known.opinions, known.depth = kinds, opinions, depth
        job = Job(known.id, known.url, host_of(known.url), kinds, depth)
        job.priority, job.referrer = priority_of(known.url, kinds), source.url
        job.weight = 1.0 if source.id is None and kinds & Kind.SEED else 0.0
        if "%" in spelling and (written := target_of(spelling)) != target_of(known.url):
            job.written = written if with_tidy_escapes(written) == target_of(known.url) else None
        if depth == source.depth:
            job.hops, job.context = source.hops + 1, source.context
        elif source.binds_pages:
            job.context = source.context
        state, reason = self._verdict(known)
        if state == QUEUED and "score_url" in self._plugins.hooks:
            with suppress(PluginError):  # it has just passed in the verdict
                job.weight = self._plugins.score_url(known.url, job.weight)
        if state == QUEUED:
            job.priority = self.priority_for(known, source, job.priority)
        known.state, known.waiting = state, state == QUEUED
        return NewUrl(job, source.id, state, reason, opinions)

    def _verdict(self, known: Known) -> tuple[str, Reason | None]:
        state, reason = self._scope.verdict(known)
        if reason == reasons.OUTSIDE_FOLDER:
            self.outside.append(known.url)
        elif reason == reasons.UNTESTED_TWIN:
            self.twin_links.append(known.url)
        elif not reason:
            self.note_wanted(known)
        if self.leaves_pages and state == QUEUED and is_page(known.kinds):
            return SKIPPED, reasons.NEXT_UPDATE
        return state, reason

    def note_wanted(self, url: Sighted) -> None:
        """It may show where the site keeps files, and those that were left out there are wanted."""
        if place := self._scope.learn_file_place(url.url, url.kinds):
            self._new_places.append(place)

    # Doubt

    def priority_for(self, url: Sighted, source: Source, usual: int) -> int:
        """For a URL that has never been fetched. Assets and downloads do not wait."""
        if usual < PAGES or source.is_redirect or url.kinds & (Kind.LISTED | Kind.SITEMAP):
            return usual
        if usual == GUESSES and url.url.endswith(USUAL_PATHS):  # These two are of no family.
            return usual
        is_suspect = usual == GUESSES or self.suspicion.suspects(
            url.url, url.depth, source.url or url.url, is_holder_doubted=source.is_doubted
        )
        return SUSPECTED if is_suspect else usual

    def release(self, known: Known) -> None:
        self._take(self._db.queue(known, SAMPLES))

    def doubt_again(self, known: Known) -> None:
        """For a member of a family, which is to wait for its turn."""
        self._db.queue(known, DOUBTED)

    def _take(self, job: Job) -> None:
        if job.priority == SUSPECTED:
            self.doubted_hosts.add(job.host)
            self.touched_hosts.add(job.host)
        else:
            self._new_jobs.append(job)

    # URLs that have a row already

    def _reconsider(self, source: Source, mention: Mention) -> bool:
        """Note a new reason or a shorter way. True if that may matter to what it leads to."""
        known, kind, depth, _, opinion = mention
        was_wanted, new_kinds = known.kinds & Kind.FETCHED, kind & ~known.kinds
        closer = bool(kind & Kind.FETCHED) and (depth < known.depth or not was_wanted)
        if not (closer or new_kinds or opinion & ~known.opinions):
            return False
        self._db.add_mention(known, kind, opinion)
        if new_kinds & Kind.FETCHED and known.opinions & Opinion.LEFT:
            self._db.drop_mention(known, 0, Opinion.LEFT)  # It is wanted for another reason now.
        elif new_kinds & Kind.ASSET and known.waiting and self._db.doubts.is_doubted(known.id):
            self.release(known)
        if closer:
            self._db.shorten_way(known, depth, source.id)
        if known.state == SKIPPED and self._deserves_another_look(known, new_kinds):
            self.judge_again(known, source.context)
        return bool(known.location or (closer and known.fetched))

    def _deserves_another_look(self, skipped: Known, new_kinds: int) -> bool:
        """A wrong guess may be a real link after all, but a page that was only read is done."""
        if not skipped.fetched:
            return True
        return bool(new_kinds & _CHANGES_VERDICT) and not self._db.documents.has(skipped.id)

    def judge_again(self, known: Known, context: str | None = None) -> None:
        if known.waiting:
            return
        state, reason = self._verdict(known)
        if state == QUEUED:
            self.queue(known, context)
        elif not known.fetched and reason != reasons.LEFT:
            self._db.refuse(known, state, reason)

    def queue(self, known: Known, context: str | None = None) -> None:
        priority = priority_of(known.url, known.kinds)
        if not known.fetched:
            priority = self.priority_for(known, Source(), priority)
        self._take(self._db.queue(known, priority, context))

    def queue_if_wanted(self, known: Known) -> None:
        is_still_spelt_so = self._scope.spelling_of(known.url) == known.url
        if self._scope.wants(known) and not known.waiting and is_still_spelt_so:
            self.queue(known)

    def wake(self, ids: Iterable[int]) -> None:
        """Something still links to these, so they are worth asking for."""
        woken = self.dormant.intersection(ids)
        self.dormant -= woken
        for known in self._db.by_ids(sorted(woken)).values():
            self.queue_if_wanted(known)

    def pass_on_depth(self, known: Known) -> None:
        """A shorter way to a page that has been read is a shorter way to all that it links to."""
        todo = [known]
        while todo:
            parent = todo.pop()
            for mention in self._stored_links(parent):
                if self._reconsider(Source(parent.id, parent.url, parent.depth), mention):
                    todo.append(mention.known)

    def _stored_links(self, known: Known) -> list[Mention]:
        if known.location:
            target = self._db.redirect_chain(known)[1:2]
            kinds = known.kinds & ~Kind.SEED
            return [Mention(each, kinds, known.depth) for each in target]
        if not (stored := self._db.documents.get(known.id)):
            return []
        entries, mentions = self._db.by_ids(stored.targets), []
        for id, link in zip(stored.targets, stored.links, strict=True):
            if link.opinion & Opinion.OBJECTIONS:
                continue
            kind = link.kind & entries[id].kinds
            depth = known.depth if link.kind & Kind.FREE else known.depth + 1
            mentions.append(Mention(entries[id], kind, depth))
        return mentions


def _acts(link: Link) -> bool:
    return bool(link.kind & Kind.ACTION or link.opinion & Opinion.ACTS)
