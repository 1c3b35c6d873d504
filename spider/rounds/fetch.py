"""`fetch`: runs the fetcher over one segment. It needs no crawl db, so any machine can do it."""

import fcntl
import json
import os
import shutil
import threading
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict
from typing import Any

from spider.config.options import Settings
from spider.config.plugins import Plugins
from spider.crawler.examine import Result
from spider.crawler.fetcher import Fetcher
from spider.crawler.journal import add_exchange, log_entry, open_archive
from spider.crawler.monitor import Monitor
from spider.crawler.requests import Access, Requests
from spider.crawler.workspace import explaining_disk_errors
from spider.engine.messages import Response
from spider.errors import UsageError
from spider.frontier.canonical import Canonical
from spider.frontier.cookies import Cookie, Cookies
from spider.frontier.hosts import HostQueue
from spider.frontier.job import Job
from spider.frontier.robots import Robots
from spider.frontier.secrets import write_private
from spider.rounds import segment
from spider.rounds.segment import DONE, OUTCOMES, RESPONSES, HostMemory

WAIT_FOR_STRAGGLERS = 1.0  # with a time limit: once half of the hosts have nothing left


class SegmentFetch:
    """The workers' `Sink`. `_lock` guards the outcomes file and the three tables below it."""

    def __init__(self, folder: str, monitor: Monitor) -> None:
        self._folder = folder
        self._monitor = monitor
        self._order = segment.read_order(folder)
        self._fetcher: Fetcher | None = None
        self._stopped = self._wrapped_up = False
        self._lock = threading.Lock()
        self._archived: dict[int, dict[str, Any]] = {}  # by job: where its last body is
        self._unfinished: dict[str, dict[int, Job]] = {}  # by host: jobs not yet concluded
        self._hosts_done = 0

    def run(self) -> bool:
        """False if it was stopped. An unfinished segment starts over; a finished one stays."""
        with explaining_disk_errors(self._folder), ExitStack() as cleanup:
            try:
                claim = cleanup.enter_context(open(self._path(segment.ORDER)))
                fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UsageError(f"another spider is already fetching {self._folder}") from None
            with suppress(UsageError):
                return bool(segment.read_done(self._folder))
            settings, spool = Settings(**self._order.settings), self._path("spool")
            os.makedirs(spool, exist_ok=True)
            with suppress(FileNotFoundError):
                os.unlink(self._path(RESPONSES))
            cookies, before = Cookies(), [Cookie(*cookie) for cookie in self._order.cookies]
            cookies.add(before)
            requests = Requests(settings, Access(**self._order.access), cookies, spool)
            with ExitStack() as writing:
                self._warc = writing.enter_context(
                    closing(open_archive(self._path(RESPONSES), settings))
                )
                self._outcomes = writing.enter_context(open(self._path(OUTCOMES), "w"))
                fetcher = self._fetcher = writing.enter_context(
                    closing(Fetcher(settings, requests))
                )
                if not self._fetch(settings, fetcher):
                    return False
            shutil.rmtree(spool)
            done = {
                "hosts": {host.name: asdict(_memory_of(host)) for host in fetcher.frontier.hosts()},
                "cookies_set": list(set(cookies.all()) - set(before)),
                "cookies_dropped": list(set(before) - set(cookies.all())),
                "is_public": requests.access.is_public,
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

    def _fetch(self, settings: Settings, fetcher: Fetcher) -> bool:
        frontier = self._frontier = fetcher.frontier
        now, wall_now = time.monotonic(), time.time()
        for name, stored in self._order.hosts.items():
            memory, host = HostMemory(**stored), frontier.host(name)
            for origin, (text, expiry) in memory.robots.items():
                frontier.learn_robots(
                    name, origin, Robots(text, now + expiry - wall_now, settings.user_agent)
                )
            host.pace.take_over(memory.window, memory.strained, memory.rest_until - wall_now, now)
            host.pages, host.wrong_guesses = memory.pages, memory.wrong_guesses
        jobs = self._order.jobs()
        for job in jobs:
            self._unfinished.setdefault(job.host, {})[job.id] = job
        frontier.schedule(jobs)
        if self._order.time_limit:
            first_request = max(now, min(host.pace.not_before for host in frontier.hosts()))
            fetcher.loop.call_at(first_request + self._order.time_limit, frontier.stop_starting)
        plugins = Plugins(settings.plugin)
        canonical = Canonical(settings, plugins)
        canonical.schemes = self._order.schemes
        ended = not self._stopped and fetcher.run(self, plugins, canonical, self._monitor)
        return ended or self._wrapped_up

    def _path(self, name: str) -> str:
        return os.path.join(self._folder, name)

    def _write(self, **line: object) -> None:
        text = json.dumps(line) + "\n"
        with self._lock:
            self._outcomes.write(text)

    # The sink

    def attempted(self, job: Job, response: Response, result: Result) -> None:
        offset = add_exchange(self._warc, response)
        if result.payload:
            coding = response.headers["content-encoding"]
            with self._lock:
                self._archived[job.id] = {
                    "offset": offset,
                    "url": response.request.url,
                    "coding": coding,
                }
        entry = log_entry(job, result, response.received)
        self._write(log=entry, received=response.received)
        self._monitor.fetched(*entry)

    def conclude(self, job: Job, result: Result) -> bool:
        with self._lock:
            body = self._archived.pop(job.id, None)
            del self._unfinished[job.host][job.id]
            was_last = not self._unfinished[job.host]
            self._hosts_done += was_last
            half_done = was_last and self._hosts_done == (len(self._unfinished) + 1) // 2
        self._write(
            id=job.id, result=segment.result_as_json(result), body=body if result.payload else None
        )
        if half_done and self._order.time_limit and self._fetcher and not self._order.patient:
            self._fetcher.loop.post(self._hurry_up)
        return True

    def take_sitemaps(self, urls: list[str]) -> None:
        self._write(sitemaps=urls)

    def refill(self, host: str) -> None:
        if self._frontier.runs_low(host):
            with self._lock:
                self._frontier.refill(host, self._load_jobs)

    def checkpoint(self) -> None:
        """A segment is kept whole or not at all."""

    def _load_jobs(self, host: str, passing_over: list[int], most: int) -> list[Job]:
        loaded = set(passing_over)
        return [job for id, job in self._unfinished[host].items() if id not in loaded][:most]

    def _hurry_up(self) -> None:
        """The hosts that are done have new links by now, and should not wait for the slow ones."""
        assert self._fetcher
        then = time.monotonic() + WAIT_FOR_STRAGGLERS
        self._fetcher.loop.call_at(then, self._frontier.stop_starting)
        self._fetcher.loop.call_at(then + WAIT_FOR_STRAGGLERS, self.wrap_up)


def _memory_of(host: HostQueue) -> HostMemory:
    to_wall_clock = time.time() - time.monotonic()
    return HostMemory(
        robots={origin: (r.text, r.expires + to_wall_clock) for origin, r in host.robots.items()},
        window=host.pace.window,
        strained=bool(host.pace.why_narrow),
        rest_until=max(host.pace.not_before + to_wall_clock, 0.0),
        pages=host.pages,
        wrong_guesses=host.wrong_guesses,
        given_up=host.given_up,
        slow=any(job.started for job in host.loaded.values()),
    )
