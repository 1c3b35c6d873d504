"""What a worker does with one response, from top to bottom."""

import errno
from dataclasses import dataclass
from typing import Protocol

from spider.content.links import Kind
from spider.crawler.archiving import RunArchive
from spider.crawler.comparison import NOTHING_TO_COMPARE, compare
from spider.crawler.credentials import Credentials
from spider.crawler.discover import Discovery
from spider.crawler.doubt import Doubt
from spider.crawler.judge import Judge
from spider.crawler.save import Saver
from spider.db.crawldb import CrawlDb
from spider.engine.body import room_in
from spider.engine.messages import Response
from spider.fetch.attempts import Attempts
from spider.fetch.examine import Outcome
from spider.fetch.logs import CrawlLog, add_exchange, log_entry
from spider.frontier.frontier import Frontier
from spider.frontier.job import Job
from spider.policy import reasons
from spider.policy.reasons import Reason
from spider.policy.states import SAVED


class Onward(Protocol):
    """Where new jobs go: the frontier, or whatever counts them for a later round."""

    def schedule(self, jobs: list[Job]) -> None: ...

    def give_up(self, name: str, cause: Reason) -> None: ...


class Worker:
    """All the pool's threads share one. What they change, they change under a lock."""

    def __init__(self, keeper: "Keeper", frontier: Frontier, attempts: Attempts) -> None:
        self._keeper, self._db = keeper, keeper.db
        self._frontier = frontier
        self._attempts = attempts

    def handle(self, job: Job, response: Response | None) -> None:
        self.top_up(job.host)  # first, so that the loop has more to fetch while we work
        outcome = self._attempts.examine(job, response)  # no lock: decode, find the links
        if response:
            self._keeper.note_exchange(job, response, outcome)
        if outcome.retry_in is None:
            with self._db.lock:
                self._keeper.keep(job, outcome, self._frontier)
        # The links were counted first, so the pending count cannot touch zero early.
        self._attempts.give_back(job, response, outcome)

    def top_up(self, host: str) -> None:
        """Only the front of a host's queue is in memory. The rest waits in the crawl db."""
        if self._frontier.runs_low(host):
            with self._db.lock:
                in_memory, wanted = self._frontier.shortfall(host)
                self._frontier.refill(host, self._db.load_jobs(host, in_memory, wanted))

    def checkpoint(self) -> None:
        with self._db.lock:
            self._keeper.checkpoint()
        if room_in(self._db.folder) <= 0:
            raise OSError(errno.ENOSPC, "the disk is nearly full", self._db.folder)


@dataclass
class Keeper:
    """The one way by which an outcome gets into the mirror, for a worker and for `merge`."""

    db: CrawlDb
    discovery: Discovery
    doubt: Doubt
    saver: Saver
    judge: Judge
    log: CrawlLog
    archive: RunArchive | None
    credentials: Credentials

    def note_exchange(self, job: Job, response: Response, outcome: Outcome) -> None:
        """It needs no lock."""
        self.log.add(log_entry(job, outcome, response.received))
        if self.archive:
            add_exchange(self.archive.warc, response, self.credentials.tokens.values())

    def keep(self, job: Job, outcome: Outcome, onward: Onward) -> None:
        """With the crawl db's lock. `compare` and `save` let go of it while they are slow."""
        has_copy = bool(job.digest)
        comparison = compare(self.db, job, outcome) if has_copy else NOTHING_TO_COMPARE
        is_ordinary = outcome.state == SAVED and not (has_copy or job.kinds & Kind.SEED)
        if not is_ordinary or job.host in self.judge.refusals:
            for host in self.judge.weigh(job, outcome, comparison):  # a disaster, or a block
                onward.give_up(host, reasons.STOPPED)
        found = self.discovery.discover(job, outcome, comparison)  # the seen-check, and verdicts
        # Before the lock is let go, or `top_up` could load the new rows a second time.
        onward.schedule(found.new_jobs)
        if self.saver.save(job, outcome, found, comparison):
            onward.schedule(self.discovery.catch_up(job, outcome, found))
        if comparison.text and not comparison.same_text:
            self.doubt.note_change(job.id)
        # Before the job is finished, since it may be the last that is pending.
        if self.doubt.hosts:
            onward.schedule(self.doubt.after_answer(job.host))

    def checkpoint(self) -> None:
        """With the lock: make what has been recorded survive a crash."""
        self.log.flush()
        if self.archive:
            self.archive.note_length()
        has_cookies = any(jar.changes for jar in self.credentials.jars)
        if has_cookies or self.credentials.may_accept_certificates:
            self.credentials.save()  # first: the cookie that a saved page set must not be lost
        self.saver.commit()
