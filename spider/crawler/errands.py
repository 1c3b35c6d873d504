"""Errands: single URLs that someone outside the pool asks for, and waits for.

That someone is a *companion* of the crawl, with a thread of its own: the browser, the server of
`serve --record`, or the list of `spider add`. An errand becomes a job like any link, so scope,
robots.txt, politeness and the guard on actions all apply, and only the loop speaks to the site.
"""

import json
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, Protocol

from spider.content.links import Kind, Link, unwritten
from spider.content.urls import host_of, normalize
from spider.crawler.intake import Source
from spider.crawler.run import Run
from spider.crawler.worker import Worker
from spider.db import graph, queries
from spider.db.rows import Known
from spider.engine.messages import Response
from spider.frontier.frontier import Frontier
from spider.frontier.job import ASSETS, Job, Loader
from spider.policy.buttons import Why, only_reads, shows_action
from spider.policy.calls import Call, without_key
from spider.policy.opinions import Opinion
from spider.policy.states import GONE

FRUITLESS_QUERIES = 10  # on one path; a beacon or a poll would make up new ones for ever


class Errand(NamedTuple):
    url: str
    source: str  # the page that wants it, if that is known
    why: Why
    destination: str = ""  # what the page means to use it as, in the words of Sec-Fetch-Dest
    call: Call | None = None

    @property
    def is_post(self) -> bool:
        return self.call is not None and self.call.body is not None

    def as_json(self) -> list[Any]:
        return [self.url, self.source, self.why.name, self.destination, self.call]

    @classmethod
    def from_json(cls, stored: list[Any]) -> "Errand | None":
        """The folder may be someone else's, so nothing in it can speak for the user."""
        with suppress(ValueError, TypeError, KeyError):
            url, source, why, destination, call = stored
            if (url := normalize(url)) and Why[why] is not Why.NAMED:
                return cls(url, str(source), Why[why], str(destination), call and Call(*call))
        return None

    def refusal(self, *, logged_in: bool) -> int:
        """The opinion that keeps it from being fetched, or 0. A POST is judged by its body."""
        url = without_key(self.url)
        if shows_action(url, self.destination, logged_in=logged_in):
            return Opinion.ACTS
        is_read = only_reads(url, self.why, self.destination, logged_in=logged_in)
        return 0 if is_read or self.is_post else Opinion.PRESSED


class Companion(Protocol):
    command: str  # for the history, if the run does only its errands

    def run(self, errands: "Errands") -> None:
        """On a thread of its own. The crawl is not over until this returns."""

    def stop(self) -> None:
        """From the loop's thread, once the loop has ended."""


class Stopped(Exception):
    """The run has ended, so nothing more can be fetched or kept."""


class Errands:
    """Stands between the pool and the worker, to tell those who wait when a job is done.

    The crawl db's lock guards the attributes. `_progress` may be held while that lock is taken,
    and never the other way round.
    """

    def __init__(self, run: Run, frontier: Frontier, worker: Worker) -> None:
        self.run = run
        self.frontier = frontier
        self.most_fruitless = FRUITLESS_QUERIES
        self._db = run.space.db
        self._worker = worker
        self._progress = threading.Condition()
        self._is_closed = False
        self._digests: set[str] = set()
        self._fruitless: Counter[str] = Counter()  # by path
        self._insisted_on: set[int] = set()

    # On the workers' threads

    def handle(self, job: Job, response: Response | None) -> None:
        self._worker.handle(job, response)
        with self._progress:
            self._progress.notify_all()

    def checkpoint(self) -> None:
        self._worker.checkpoint()

    # On the loop's thread

    @contextmanager
    def accompanied_by(self, companion: Companion, stop_loop: Callable[[], None]) -> Iterator[None]:
        """Around the loop's run. Raises what the companion raised."""
        errors: list[BaseException] = []

        def accompany() -> None:
            try:
                companion.run(self)
                with self.locked():
                    self.frontier.release()
            except Stopped:
                pass
            except BaseException as error:
                errors.append(error)
                stop_loop()

        self.frontier.hold()
        thread = threading.Thread(target=accompany, name="companion")
        thread.start()
        try:
            yield
        finally:
            with self._progress, self._db.lock:
                self._is_closed = True
                self._progress.notify_all()
            companion.stop()
            thread.join()
        if errors:
            raise errors[0]

    # On the companion's threads. Each may raise Stopped.

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The crawl db's lock, for as long as the run lasts."""
        with self._db.lock:
            if self._is_closed:
                raise Stopped
            yield

    def wait_until_idle(self) -> None:
        """Until only the companion itself is pending. Readers then see all that was saved."""
        with self._progress:
            self._progress.wait_for(lambda: self._is_closed or self.frontier.pending.count == 1)
        with self.locked():
            self.run.checkpoint()

    def start(self, errand: Errand) -> str | None:
        """Returns the URL as the crawl db spells it, if there is anything to wait for."""
        with self.locked():
            return self._admit(errand)

    def fetch(self, errand: Errand, patience: float | None = None) -> bool:
        """Returns once readers see what became of it. True if it has brought new content.

        After `patience` seconds it raises TimeoutError, and the errand goes on.
        """
        if not (url := self.start(errand)):
            with self.locked():
                self.run.checkpoint()  # A worker may have saved it a moment ago.
            return False
        with self._progress:
            if not self._progress.wait_for(lambda: self._is_settled(url), patience):
                raise TimeoutError
        with self.locked():
            self.run.checkpoint()
            row = queries.landing_row(self._db, url)
            # A router may send a header of its own, and still get the page that we have.
            is_page_again = row and without_key(url) != url and queries.is_whole_page(self._db, row)
            if row and row.digest and row.digest not in self._digests and not is_page_again:
                self._digests.add(row.digest)
                self._fruitless.pop(url.partition("?")[0], None)
                return True
            self._fruitless[url.partition("?")[0]] += 1
            return False

    def _admit(self, errand: Errand) -> str | None:
        db, intake = self._db, self.run.space.discovery.intake
        url = self.run.space.scope.spelling_of(errand.url)
        if errand.call and not self._may_call(errand.call, without_key(url), errand.why):
            return None
        known = db.find(url)
        if known and (end := db.redirect_chain(known)[-1]).path:
            if errand.why is Why.NAMED:  # An earlier `add` may have been interrupted.
                for id in graph.lacking_assets(db, end.id):
                    self._insist_on(db.by_ids([id])[id])
            return None
        if known and errand.why in (Why.OPENED, Why.NAMED):  # A person outweighs any doubt.
            db.drop_mention(known, 0, Opinion.LEFT)
        if link := self._link_for(errand, known or Known(0, url)):
            [known] = intake.admit(self._source_of(errand), [errand.url], [link])
            if db.doubts.is_doubted(known.id):
                intake.release(known)
            self.frontier.schedule(intake.hand_over())
            if intake.leaves_pages and not link.opinion:
                self._insist_on(known)
        return url if known and db.redirect_chain(known)[-1].waiting else None

    def _may_call(self, call: Call, url: str, why: Why) -> bool:
        """A key is no way around what has been decided of the URL itself."""
        space, known = self.run.space, self._db.find(url)
        may_post = space.settings.may_post_to(url)
        if known and (
            known.kinds & Kind.ACTION or known.opinions & Opinion.BARS & ~Opinion.PRESSED
        ):
            return False
        is_left_out = known and known.kinds & Kind.VISITED and not space.scope.wants(known)
        return not is_left_out and call.only_reads(may_post=may_post or why is Why.NAMED)

    def _link_for(self, errand: Errand, known: Known) -> Link | None:
        """What to admit it as. None if it is to be left as it is."""
        kinds, bars = known.kinds, Opinion.ACTS if errand.why is Why.NAMED else Opinion.BARS
        if kinds & (Kind.ACTION | Kind.LIVE) or known.opinions & bars:
            return None
        # A router fetches pages too, and must not get one that the scope has left out as a link.
        if kinds & (Kind.SEED | Kind.VISITED) and errand.why not in (Why.OPENED, Why.NAMED):
            return None
        is_link = kinds & Kind.VISITED and errand.why is Why.OPENED  # So the scope has judged it.
        refusal = errand.refusal(logged_in=self.run.space.scope.may_be_logged_in)
        if refusal and not is_link:
            return None if kinds & Kind.FETCHED else unwritten(Kind.ASKED, refusal)
        is_fruitless = self._fruitless[known.url.partition("?")[0]] >= self.most_fruitless
        if is_fruitless and errand.why is not Why.NAMED:
            return None
        is_linked = kinds & Kind.FETCHED & ~Kind.GUESS
        kind = Kind.PAGE if errand.why is Why.OPENED else Kind.ASSET
        return unwritten(kind if is_linked else kind | Kind.ASKED)

    def _insist_on(self, known: Known) -> None:
        """A person has asked for it, so it is tried even if it, or its host, has failed before."""
        self.frontier.forgive(host_of(known.url))
        is_wanted = self.run.space.scope.wants(known)
        is_denied = known.state == GONE and known.id in self._insisted_on
        is_under_way = known.waiting and not (
            self._db.doubts.is_doubted(known.id)
            or self.frontier.lacks(host_of(known.url), known.id)
        )
        if is_wanted and not (is_under_way or known.location or is_denied):
            self.frontier.schedule([self._db.queue(known, ASSETS)])
        self._insisted_on.add(known.id)

    def _source_of(self, errand: Errand) -> Source:
        url = normalize(errand.source)
        page = self._db.find(self.run.space.scope.spelling_of(url)) if url else None
        if not page:
            return Source(context=json.dumps(Loader(call=errand.call)) if errand.call else None)
        context = json.dumps(Loader(page.url, call=errand.call))
        return Source(page.id, page.url, page.depth, context=context)

    def _is_settled(self, url: str) -> bool:
        with self.locked():
            end = self._db.redirect_chain(self._db.entry(url))[-1]
            host, scope = host_of(end.url), self.run.space.scope
            is_doubted = self._db.doubts.is_doubted(end.id)
            if end.waiting and (is_doubted or self.frontier.lacks(host, end.id)):
                # It was left for a later run, perhaps with the rest of its host.
                if self.frontier.has_given_up(host):
                    return True
                if not scope.wants(end):
                    return True
                self.frontier.schedule([self._db.queue(end, ASSETS)])
            return not end.waiting
