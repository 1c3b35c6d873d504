"""Takes in links: finds or makes each one's row, judges it, and schedules it if it is wanted.

The seen-check and the seen-mark are one step, under the crawl db's lock, which callers hold.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from spider.config.plugins import PluginError, Plugins
from spider.content.links import Kind
from spider.content.urls import host_of
from spider.frontier import traps
from spider.frontier.crawldb import CrawlDb
from spider.frontier.entries import Known
from spider.frontier.job import FAILED, QUEUED, SKIPPED, Job, priority_of
from spider.frontier.scope import Scope, may_follow_seed

BATCH = 5000


@dataclass(slots=True)
class Source:
    """Where links come from."""

    id: int | None = None
    depth: int = 0
    hops: int = 0
    context: str | None = None
    is_redirect: bool = False
    # Picks out the trap among the new links, each given with its kinds.
    cut: Callable[[dict[str, int]], set[str]] | None = None


class Intake:
    def __init__(
        self, db: CrawlDb, scope: Scope, plugins: Plugins, schedule: Callable[[list[Job]], None]
    ) -> None:
        self._db = db
        self._scope = scope
        self._plugins = plugins
        self._schedule = schedule

    def admit(self, source: Source, urls: list[str], kinds: Iterable[int]) -> list[Known]:
        """`kinds[i]` is why `urls[i]` is mentioned. Returns their entries."""
        if len(urls) > BATCH:  # what is made on the way for each new link takes much room
            kinds = iter(kinds)
            batches = (urls[at : at + BATCH] for at in range(0, len(urls), BATCH))
            return [
                k for batch in batches for k in self.admit(source, batch, islice(kinds, len(batch)))
            ]
        cache = self._db.by_spelling
        if strangers := {url: self.canonical(url) for url in urls if url not in cache}:
            self._db.learn_spellings(strangers)
        targets = [cache[url] for url in urls]
        further = source.depth + (not source.is_redirect)
        news = [  # most links say nothing new, and this line is all that they cost
            (known, kind, source.depth if kind & Kind.FREE else further)
            for known, kind in zip(targets, kinds, strict=True)
            if kind & ~known.kinds or known.depth > (source.depth if kind & Kind.FREE else further)
        ]
        if news:
            self._take(source, news)
        return targets

    def admit_seed(self, url: str) -> Known:
        """Under its own spelling, which is canonical for the scheme that the user gave."""
        known = self._db.find(url) or self._db.blank(url)
        self._take(Source(), [(known, Kind.SEED, 0)])
        return known

    def guess(self, source: Source, candidates: list[str]) -> None:
        """Try the first candidate, and leave word to try the next if that one is wrong."""
        for n, url in enumerate(candidates, 1):
            [known] = self.admit(source, [url], [Kind.GUESS])
            if known.waiting and candidates[n:]:
                self._db.add_fallback(known, candidates[n:])
            if known.waiting or known.path:
                return

    def requeue(self, known: Known) -> None:
        self._schedule([self._db.queue(known, priority_of(known.kinds))])

    def accepts(self, known: Known) -> bool:
        return self._scope.verdict(known.url, known.kinds, known.depth)[0] == QUEUED

    def note_lastmod(self, known: Known, lastmod: float) -> None:
        """A sitemap's date that is newer than our copy makes the URL due."""
        outdated = self._db.is_outdated(known, lastmod) and not known.waiting
        if outdated and self.accepts(known):
            self.requeue(known)

    def follow_seed(self, known: Known | None, take_root: Callable[[str], object]) -> None:
        """Extend the scope as far as the crawl db knows where a seed leads."""
        for _ in range(traps.MAX_REDIRECTS):
            if not known:
                return
            if not known.location:
                if known.path and self._db.opens_a_site(known):
                    take_root(known.url)
                return
            url = known.location.partition("#")[0]
            if not may_follow_seed(known.url, url):
                return
            self._scope.add_seed(url)
            known = self._db.find(url)

    def pass_on_depth(self, known: Known) -> None:
        """A shorter way to a page that has been read is a shorter way to all that it links to."""
        todo = [known]
        while todo:
            parent = todo.pop()
            for child, kind, depth in self._onward(parent):
                if self._reconsider(Source(parent.id, parent.depth), child, kind, depth):
                    todo.append(child)

    def canonical(self, url: str) -> str:
        try:
            return self._scope.canonical(url)
        except PluginError:  # the verdict will meet it again, and say so
            return url

    def _take(self, source: Source, news: list[tuple[Known, int, int]]) -> None:
        rows: dict[Known, tuple[Job, int | None, str, str | None]] = {}
        others = []
        for known, kind, depth in news:
            if known.state:  # which it also has if this page has just named it for another reason
                others.append((known, kind, depth))
            else:
                rows[known] = self._first_sight(source, known, kind, depth)
        trapped = self._trapped(source, rows, others)
        for known in rows.keys() & trapped:
            job, kinds = rows[known][0], known.kinds & ~Kind.FETCHED | Kind.TRAP
            rows[known] = self._first_sight(source, known, kinds, job.depth)
        if rows:
            self._db.insert(list(rows.values()))
            self._schedule([job for job, _, state, _ in rows.values() if state == QUEUED])
        for known, kind, depth in others:
            if self._reconsider(source, known, Kind.TRAP if known in trapped else kind, depth):
                self.pass_on_depth(known)

    def _trapped(
        self, source: Source, new: Iterable[Known], others: list[tuple[Known, int, int]]
    ) -> set[Known]:
        fresh = [known for known in new if known.waiting]
        fresh += (known for known, _, _ in others if known.kinds == Kind.TRAP)
        most_hops = traps.MAX_REDIRECTS if source.is_redirect else traps.MAX_ASSET_HOPS
        if source.hops >= most_hops:
            return {k for k in fresh if source.is_redirect or not k.kinds & Kind.PAGE}
        cut = (
            source.cut({known.url: known.kinds for known in fresh}) if source.cut and fresh else ()
        )
        return {known for known in fresh if known.url in cut} if cut else set()

    def _first_sight(
        self, source: Source, known: Known, kinds: int, depth: int
    ) -> tuple[Job, int | None, str, str | None]:
        job = Job(known.id, known.url, host_of(known.url), kinds, depth, priority_of(kinds))
        job.weight = 1.0 if source.id is None and kinds & Kind.SEED else 0.0
        if depth == source.depth:
            job.hops, job.context = source.hops + 1, source.context
        state, reason = self._scope.verdict(known.url, kinds, depth)
        if state == QUEUED and "score_url" in self._plugins:
            with suppress(PluginError):  # it has just passed in the verdict
                job.weight = self._plugins.score_url(known.url, job.weight)
        known.kinds, known.depth, known.state, known.waiting = kinds, depth, state, state == QUEUED
        return job, source.id, state, reason

    def _reconsider(self, source: Source, known: Known, kind: int, depth: int) -> bool:
        """Note a new reason or a shorter way. True if that may matter to what it leads to."""
        was_wanted, new_kinds = known.kinds & Kind.FETCHED, kind & ~known.kinds
        closer = bool(kind & Kind.FETCHED) and (depth < known.depth or not was_wanted)
        if not (closer or new_kinds):
            return False
        columns = {"depth": depth, "referrer": source.id} if closer else {}
        self._db.update(known, kinds=known.kinds | kind, linked=True, **columns)
        if not known.waiting and known.state == SKIPPED and (new_kinds or not known.fetched):
            state, reason = self._scope.verdict(known.url, known.kinds, known.depth)
            if state == QUEUED:
                self._db.update(known, context=source.context)
                self.requeue(known)
            elif not known.fetched:
                self._db.update(known, state=state, reason=reason, incomplete=state == FAILED)
        return bool(known.location or (closer and known.path))

    def _onward(self, known: Known) -> list[tuple[Known, int, int]]:
        if known.location:
            target = self._db.find(known.location.partition("#")[0])
            return [(target, known.kinds & ~Kind.SEED, known.depth)] if target else []
        if not (stored := self._db.documents.get(known.id, with_original=False)):
            return []
        entries = self._db.by_ids(stored.targets)
        return [  # no new kinds: a link that was cut as a trap stays cut
            (entries[id], link.kind & entries[id].kinds, known.depth + (not link.kind & Kind.FREE))
            for id, link in zip(stored.targets, stored.links, strict=True)
        ]
