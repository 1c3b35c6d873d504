"""What a worker does with one response, from top to bottom."""

from spider.crawler.comparison import compare
from spider.crawler.run import Run
from spider.engine.messages import Response
from spider.fetch.attempts import Attempts
from spider.frontier.frontier import Frontier
from spider.frontier.job import Job
from spider.policy import reasons


class Worker:
    """All the pool's threads share one. What they change, they change under a lock."""

    def __init__(self, run: Run, frontier: Frontier, attempts: Attempts) -> None:
        self._run = run
        self._db = run.space.db
        self._frontier = frontier
        self._attempts = attempts

    def handle(self, job: Job, response: Response | None) -> None:
        discovery, saver = self._run.space.discovery, self._run.saver
        self.top_up(job.host)  # first, so that the loop has more to fetch while we work

        outcome = self._attempts.examine(job, response)  # no lock: decode, find the links
        self._run.journal.add(job, response, outcome)
        if outcome.retry_in is not None:
            self._attempts.give_back(job, response, outcome)
            return

        comparison = compare(self._db, job, outcome)  # no lock: the old text and the new
        with self._db.lock:
            for host in self._run.judge.weigh(job, outcome, comparison):  # a disaster, or a block
                self._frontier.give_up(host, reasons.STOPPED)
            found = discovery.discover(job, outcome, comparison)  # the seen-check, and verdicts
            # Before the lock is let go, or `top_up` could load the new rows a second time.
            self._frontier.schedule(found.new_jobs)
            draft = saver.prepare(job, outcome, found, comparison)
        if draft:
            saver.write(draft)  # no lock: rewrite the links, write the file
            with self._db.lock:
                saver.record(draft)
                self._frontier.schedule(discovery.catch_up(job, found))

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
            self._run.checkpoint()
