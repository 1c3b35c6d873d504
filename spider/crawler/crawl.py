"""One crawl on one machine, from the settings to the summary."""

import os
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import replace

from spider import cores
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
        self,
        settings: Settings,
        monitor: Monitor,
        companion: Companion | None = None,
        explorer: Callable[[], Companion] | None = None,
    ) -> None:
        """With a `companion`, the run does only its errands. An `explorer` runs scripts."""
        self._settings = settings
        self._companion = companion
        self._explorer = explorer
        self._monitor = monitor
        self._fetcher: Fetcher | None = None
        self._fetched_before = 0  # by an earlier fetcher of this run
        self._asker: Asker | None = None
        self._stopped = False

    def run(self) -> CrawlResult:
        settings = self._settings
        with explaining_disk_errors(settings.out), ExitStack() as self._cleanup:
            self._trace = self._open_trace(self._cleanup)
            run = self._cleanup.enter_context(open_run(settings, self._monitor, self._trace))
            space, self._asker, run.may_browse = run.space, run.asker, bool(self._explorer)
            if self._trace:
                self._trace.masked = run.log.masked
            self._requests = Requests(
                FetchOptions.of(settings), space.access, space.credentials.jars, space.store.spool
            )
            fetcher, worker = self._new_fetcher(run, settings)
            self._begin(run, fetcher, worker)
            try:
                ended = self._fetch(run, fetcher, worker, self._companion)
                if ended and self._explorer and self._is_browsers_turn(run, fetcher):
                    fetcher, worker = self._fetcher_for_browser(run, fetcher)
                    ended = self._fetch(run, fetcher, worker, self._explorer())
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
            if self._companion:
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

    def _new_fetcher(self, run: Run, settings: Settings) -> tuple[Fetcher, Worker]:
        options, space = FetchOptions.of(settings), run.space
        self._fetcher = Fetcher(options, self._requests, self._trace)
        frontier = self._cleanup.enter_context(closing(self._fetcher)).frontier
        attempts = Attempts(
            options, frontier, self._requests, space.plugins, space.scope.canonical, self._monitor
        )
        return self._fetcher, Worker(run.keeper, frontier, attempts)

    def _fetch(
        self, run: Run, fetcher: Fetcher, worker: Worker, companion: Companion | None
    ) -> bool:
        if self._stopped:
            return False
        if not companion:
            return fetcher.run(worker, self._monitor)
        errands = Errands(run, fetcher.frontier, worker)
        with errands.accompanied_by(companion, self.stop):
            return fetcher.run(errands, self._monitor)

    def _is_browsers_turn(self, run: Run, fetcher: Fetcher) -> bool:
        with run.space.db.lock:
            return run.browses and not fetcher.frontier.pending.count

    def _fetcher_for_browser(self, run: Run, first: Fetcher) -> tuple[Fetcher, Worker]:
        """It goes on with what the first has learnt of the hosts, and has left of the limits."""
        cores.take_all_back()
        settings, states = self._settings, first.host_states()
        self._fetched_before = first.frontier.fetched_count()
        if settings.max_pages is not None:
            settings = replace(settings, max_pages=first.frontier.allowance())
        if settings.quota:
            settings = replace(settings, quota=max(settings.quota - first.bytes_received, 1))
        fetcher, worker = self._new_fetcher(run, settings)
        fetcher.restore_hosts(states)
        for host, state in states.items():
            if state.given_up:
                fetcher.frontier.give_up(host, state.given_up)
        return fetcher, worker

    def _finish(self, run: Run, fetcher: Fetcher, *, ended: bool) -> CrawlResult:
        frontier = fetcher.frontier
        with run.space.db.lock:
            if self._companion:
                return run.finish_errands(fetched=frontier.fetched_count(), interrupted=not ended)
            run.keep_host_states(states := fetcher.host_states())
            if ended:
                run.look_after_fetching(states)
                ended = not self._stopped
            return run.finish(
                complete=ended and not frontier.pending.count,
                fetched=self._fetched_before + frontier.fetched_count(),
                interrupted=not ended,
            )

    def _open_trace(self, cleanup: ExitStack) -> Trace | None:
        if not (path := self._settings.trace):
            return None
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        return cleanup.enter_context(closing(Trace(path)))
