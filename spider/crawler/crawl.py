"""One crawl on one machine, from the settings to the summary."""

import os
from contextlib import ExitStack, closing, suppress

from spider.account.result import CrawlResult
from spider.config.options import Settings
from spider.crawler.errands import Companion, Errands
from spider.crawler.run import Run, open_run
from spider.crawler.worker import Worker
from spider.db import queries
from spider.db.database import explaining_disk_errors
from spider.engine.trace import Trace
from spider.fetch.asking import Asker
from spider.fetch.attempts import FATAL, Attempts
from spider.fetch.fetcher import Fetcher
from spider.fetch.monitor import Monitor
from spider.fetch.options import FetchOptions
from spider.fetch.requests import Requests
from spider.frontier.hosts import HostState
from spider.wording import counted


class Crawl:
    """The thread that calls `run` becomes the loop's."""

    def __init__(
        self, settings: Settings, monitor: Monitor, companion: Companion | None = None
    ) -> None:
        self._settings = settings
        self._companion = companion
        self._monitor = monitor
        self._fetcher: Fetcher | None = None
        self._asker: Asker | None = None
        self._stopped = False

    def run(self) -> CrawlResult:
        settings, monitor = self._settings, self._monitor
        with explaining_disk_errors(settings.out), ExitStack() as cleanup:
            trace = self._open_trace(cleanup)
            run = cleanup.enter_context(open_run(settings, monitor, trace))
            space = run.space
            if trace:
                trace.masked = run.log.masked
            options = FetchOptions.of(settings)
            requests = Requests(options, space.access, space.credentials.jars, space.store.spool)
            fetcher = cleanup.enter_context(closing(Fetcher(options, requests, trace)))
            self._fetcher, self._asker, frontier = fetcher, run.asker, fetcher.frontier
            attempts = Attempts(
                options, frontier, requests, space.plugins, space.scope.canonical, monitor
            )
            worker = Worker(run.keeper, frontier, attempts)

            self._begin(run, fetcher, worker)
            try:
                ended = not self._stopped and self._fetch(run, fetcher, worker)
            except (*FATAL, KeyboardInterrupt):
                with suppress(*FATAL):  # keep what can be kept, but report the first error
                    self._finish(run, fetcher, ended=False)
                raise
            return self._finish(run, fetcher, ended=ended)

    def stop(self) -> None:
        """From any thread, or a signal handler."""
        self._stopped = True
        if self._fetcher:
            self._fetcher.loop.stop()
        if self._asker:
            self._asker.stop()

    def _begin(self, run: Run, fetcher: Fetcher, worker: Worker) -> None:
        if fetcher.connections < self._settings.connections:
            most = counted(fetcher.connections, "connection")
            self._monitor.say(f"The limit on open files (ulimit -n) allows only {most}")
        with run.space.db.lock:
            if self._companion and self._companion.command:
                run.begin_errands(self._companion.command)
                return
            waiting = dict(run.begin())
            if self._settings.max_host_pages:
                # The rows know the count even after a kill. All else is asked of the host anew.
                counts = queries.pages_fetched(run.space.db)
                fetcher.restore_hosts({host: HostState(pages=n) for host, n in counts.items()})
            fetcher.restore_hosts(run.look_before_fetching(fetcher.host_states()))
        waiting = {host: n for host, n in waiting.items() if not run.judge.has_stopped(host)}
        for host, count in waiting.items():
            fetcher.frontier.add_backlog(host, count)
        for host in waiting:  # only now is each host's share of memory known
            worker.top_up(host)

    def _fetch(self, run: Run, fetcher: Fetcher, worker: Worker) -> bool:
        if not self._companion:
            return fetcher.run(worker, self._monitor)
        errands = Errands(run, fetcher.frontier, worker)
        with errands.accompanied_by(self._companion, self.stop):
            return fetcher.run(errands, self._monitor)

    def _finish(self, run: Run, fetcher: Fetcher, *, ended: bool) -> CrawlResult:
        frontier = fetcher.frontier
        with run.space.db.lock:
            if self._companion and self._companion.command:
                return run.finish_errands(fetched=frontier.fetched_count(), interrupted=not ended)
            run.keep_host_states(states := fetcher.host_states())
            if ended:
                run.look_after_fetching(states)
                ended = not self._stopped
            return run.finish(
                complete=ended and not frontier.pending.count,
                fetched=frontier.fetched_count(),
                interrupted=not ended,
            )

    def _open_trace(self, cleanup: ExitStack) -> Trace | None:
        if not (path := self._settings.trace):
            return None
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        return cleanup.enter_context(closing(Trace(path)))
