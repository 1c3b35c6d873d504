"""`fetch`: runs the fetcher over one segment. It needs no crawl db, so any machine can do it."""

import fcntl
import json
import os
import shutil
import threading
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict

from spider.config.options import Settings
from spider.config.plugins import Plugins
from spider.crawler.login_file import write_private
from spider.db.database import explaining_disk_errors
from spider.engine.messages import Response
from spider.errors import UsageError
from spider.fetch.attempts import Attempts
from spider.fetch.cookies import Jars
from spider.fetch.fetcher import Fetcher
from spider.fetch.logs import add_exchange, log_entry, open_archive
from spider.fetch.monitor import Monitor
from spider.fetch.options import FetchOptions
from spider.fetch.requests import Access, Requests
from spider.frontier.hosts import HostState
from spider.frontier.job import Job
from spider.policy.canonical import Canonical, SpellingOptions
from spider.rounds import segment
from spider.rounds.segment import DONE, OUTCOMES, RESPONSES

WAIT_FOR_STRAGGLERS = 1.0  # with a time limit: once half of the hosts have nothing left


class SegmentFetch:
    """It stands where a crawl has its `Worker`, and writes each outcome into the segment.

    `_lock` guards `_unfinished` and `_hosts_done`.
    """

    def __init__(self, folder: str, monitor: Monitor) -> None:
        self._folder = folder
        self._monitor = monitor
        self._order = segment.read_order(folder)
        self._fetcher: Fetcher | None = None
        self._stopped = self._wrapped_up = False
        self._lock = threading.Lock()
        self._unfinished: dict[str, dict[int, Job]] = {}  # by host: jobs that have no outcome yet
        self._hosts_done = 0

    def run(self) -> bool:
        """False if it was stopped. An unfinished segment starts over; a finished one stays."""
        with explaining_disk_errors(self._folder), open(self._path(segment.ORDER)) as claim:
            try:
                fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UsageError(f"another spider is already fetching {self._folder}") from None
            with suppress(UsageError):
                return bool(segment.read_done(self._folder))
            settings, spool = Settings(**self._order.settings), self._path("spool")
            os.makedirs(spool, exist_ok=True)
            with suppress(FileNotFoundError):
                os.unlink(self._path(RESPONSES))
            jars = Jars.of(self._order.cookies, self._order.offered_cookies)
            cookies, before = jars.kept, jars.kept.all()
            options = FetchOptions.of(settings)
            requests = Requests(options, Access(**self._order.access), jars, spool)
            with ExitStack() as writing:
                self._warc = open_archive(self._path(RESPONSES), settings.header)
                writing.callback(self._warc.close)
                # A buffered binary file has a lock of its own, and keeps each write in one piece.
                self._outcomes = writing.enter_context(open(self._path(OUTCOMES), "wb"))
                fetcher = writing.enter_context(closing(Fetcher(options, requests)))
                if not self._fetch(settings, fetcher, requests):
                    return False
            shutil.rmtree(spool)
            done = {
                "hosts": {host: asdict(state) for host, state in fetcher.host_states().items()},
                "cookies_set": list(set(cookies.all()) - set(before)),
                "cookies_dropped": list(set(before) - set(cookies.all())),
                "cookies_offered": jars.offered.all(),
                "is_public": requests.access.is_public,
                "accepted": requests.access.accepted,
                "sizes": {
                    name: os.path.getsize(self._path(name)) for name in (RESPONSES, OUTCOMES)
                },
            }
            write_private(self._path(DONE), done)
            return True

    def wrap_up(self) -> None:
        """From any thread: end now, as a finished segment. What is unfinished waits for another."""
        self._wrapped_up = True
        self.stop()

    def stop(self) -> None:
        self._stopped = True
        if self._fetcher:
            self._fetcher.loop.stop()

    def _fetch(self, settings: Settings, fetcher: Fetcher, requests: Requests) -> bool:
        order, plugins = self._order, Plugins(settings.plugin)
        self._fetcher, self._frontier = fetcher, fetcher.frontier
        canonical = Canonical(settings.part(SpellingOptions), plugins)
        canonical.schemes, canonical.twins = order.schemes, order.twins
        self._attempts = Attempts(
            FetchOptions.of(settings), self._frontier, requests, plugins, canonical, self._monitor
        )
        fetcher.restore_hosts(
            {host: HostState.from_json(state) for host, state in order.hosts.items()}
        )
        jobs = order.jobs()
        for job in jobs:
            self._unfinished.setdefault(job.host, {})[job.id] = job
        self._frontier.schedule(jobs)
        if order.time_limit:
            first_request = min(state.rest_until for state in fetcher.host_states().values())
            time_left = max(first_request - time.time(), 0) + order.time_limit
            fetcher.loop.call_at(time.monotonic() + time_left, self._frontier.stop_starting)
        ended = not self._stopped and fetcher.run(self, self._monitor)
        return ended or self._wrapped_up

    def _path(self, name: str) -> str:
        return os.path.join(self._folder, name)

    # On a worker's thread

    def handle(self, job: Job, response: Response | None) -> None:
        self._top_up(job.host)
        outcome = self._attempts.examine(job, response)
        body = None
        if response:
            offset = add_exchange(self._warc, response)
            if outcome.payload:
                body = {"offset": offset, "url": response.request.url, "coding": response.coding}
            entry = log_entry(job, outcome, response.received)
            self._write(log=entry, received=response.received)
            self._monitor.fetched(*entry)
        if outcome.sitemaps:
            self._write(sitemaps=outcome.sitemaps)
        if outcome.retry_in is None and not job.prerequisite:
            self._write(id=job.id, result=segment.outcome_as_json(outcome), body=body)
            self._tick_off(job)
        self._attempts.give_back(job, response, outcome)

    def checkpoint(self) -> None:
        """A segment is kept whole or not at all."""

    def _write(self, **line: object) -> None:
        self._outcomes.write(f"{json.dumps(line)}\n".encode())

    def _top_up(self, host: str) -> None:
        if self._frontier.runs_low(host):
            with self._lock:
                in_memory, wanted = self._frontier.shortfall(host)
                loaded = set(in_memory)
                others = [job for id, job in self._unfinished[host].items() if id not in loaded]
                self._frontier.refill(host, others[:wanted])

    def _tick_off(self, job: Job) -> None:
        with self._lock:
            del self._unfinished[job.host][job.id]
            if self._unfinished[job.host]:
                return
            self._hosts_done += 1
            is_half_done = self._hosts_done == (len(self._unfinished) + 1) // 2
        if is_half_done and self._order.time_limit and self._fetcher and not self._order.patient:
            self._fetcher.loop.post(self._hurry_up)

    # On the loop's thread

    def _hurry_up(self) -> None:
        """The hosts that are done have new links by now, and should not wait for the slow ones."""
        assert self._fetcher
        then = time.monotonic() + WAIT_FOR_STRAGGLERS
        self._fetcher.loop.call_at(then, self._frontier.stop_starting)
        self._fetcher.loop.call_at(then + WAIT_FOR_STRAGGLERS, self.wrap_up)
