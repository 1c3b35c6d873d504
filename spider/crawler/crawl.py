"""One crawl on one machine, from the settings to the summary."""

import os
import time
from contextlib import ExitStack, closing, suppress

from spider.config.options import Settings
from spider.crawler import passes
from spider.crawler.attempt import FATAL
from spider.crawler.examine import Result
from spider.crawler.fetcher import Fetcher
from spider.crawler.journal import Journal, log_entry
from spider.crawler.monitor import Monitor
from spider.crawler.requests import Requests
from spider.crawler.summary import CrawlResult, summarize
from spider.crawler.workspace import Workspace, explaining_disk_errors
from spider.engine.messages import Response
from spider.engine.trace import NO_TRACE, Tracer
from spider.frontier import review
from spider.frontier.job import Job
from spider.wording import counted


class Crawl:
    """`run` makes the calling thread the loop's. This object is also the workers' `Sink`."""

    def __init__(self, settings: Settings, monitor: Monitor) -> None:
        self._settings = settings
        self._monitor = monitor
        self._fetcher: Fetcher | None = None
        self._stopped = False

    def run(self) -> CrawlResult:
        settings, began = self._settings, time.monotonic()
        with explaining_disk_errors(settings.out), ExitStack() as cleanup:
            trace = cleanup.enter_context(closing(self._open_trace()))
            space = self._space = cleanup.enter_context(
                closing(Workspace(settings, self._monitor, trace))
            )
            self._journal = cleanup.enter_context(closing(Journal(space)))
            requests = Requests(settings, space.access, space.secrets.cookies, space.store.spool)
            fetcher = self._fetcher = cleanup.enter_context(
                closing(Fetcher(settings, requests, trace))
            )
            frontier = self._frontier = fetcher.frontier
            if fetcher.client.capacity < settings.connections:
                most = counted(fetcher.client.capacity, "connection")
                self._monitor.say(f"The limit on open files (ulimit -n) allows only {most}")

            passes.begin(space, frontier, afresh=self._journal.needs_every_body)
            if settings.max_host_pages:
                for host, pages in review.pages_fetched(space.db).items():
                    frontier.host(host).pages = pages
            plugins, canonical = space.plugins, space.scope.canonical
            try:
                ended = not self._stopped and fetcher.run(self, plugins, canonical, self._monitor)
            except (*FATAL, KeyboardInterrupt):
                with suppress(*FATAL):  # keep what can be kept, but report the first error
                    self._finish(complete=False)
                raise
            fetcher.client.close()
            entry = self._finish(complete=ended and not frontier.pending.count)
            return summarize(space, entry, frontier.done, time.monotonic() - began, not ended)

    def stop(self) -> None:
        """From any thread, or a signal handler."""
        self._stopped = True
        if self._fetcher:
            self._fetcher.loop.stop()

    def _finish(self, *, complete: bool) -> str | None:
        for host in self._frontier.hosts():
            if host.given_up:
                self._space.db.note_given_up(host.name, host.given_up)
        self._journal.checkpoint()
        entry = passes.finish(self._space, complete=complete)
        self._journal.finish()
        return entry

    def _open_trace(self) -> Tracer:
        if not self._settings.trace:
            return NO_TRACE
        from spider.engine.trace_file import TraceFile

        os.makedirs(os.path.dirname(self._settings.trace) or ".", exist_ok=True)
        return TraceFile(self._settings.trace)

    # The sink. Workers call these.

    def attempted(self, job: Job, response: Response, result: Result) -> None:
        self._journal.log(*log_entry(job, result, response.received))
        self._journal.archive(response)

    def conclude(self, job: Job, result: Result) -> bool:
        return self._space.recorder.record(job, result)

    def take_sitemaps(self, urls: list[str]) -> None:
        with self._space.db.lock:
            self._space.take_sitemaps(urls)

    def refill(self, host: str) -> None:
        if self._frontier.runs_low(host):
            with self._space.db.lock:
                self._frontier.refill(host, self._space.db.load_jobs)

    def checkpoint(self) -> None:
        with self._space.db.lock:
            self._journal.checkpoint()
            self._space.checkpoint()
