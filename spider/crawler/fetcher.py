"""The picture in the README, as code.

    frontier -> epoll loop -> worker pool -> sink
       ^                          |
       +--- new URLs, pending ----+

It needs no crawl db: an `attempt.Sink` decides what becomes of each result.
"""

import math
import time
from functools import partial

from spider.config.options import Settings
from spider.config.plugins import Plugins
from spider.crawler.attempt import Attempts, Sink
from spider.crawler.examine import feedback_from
from spider.crawler.monitor import Monitor, Snapshot
from spider.crawler.progress import snapshot_of
from spider.crawler.requests import Requests
from spider.engine.client import Client, affordable_connections
from spider.engine.limits import Limits
from spider.engine.loop import Loop, Timer
from spider.engine.messages import Response
from spider.engine.pool import WorkerPool
from spider.engine.resolver import Answer, Resolver
from spider.engine.trace import NO_TRACE, Tracer
from spider.frontier.canonical import Canonical
from spider.frontier.frontier import Frontier
from spider.frontier.job import Errand, Job

MAX_BACKLOG = 128  # responses that wait for a worker; then no fetch starts until none waits
PATIENCE = 0.25  # seconds that the workers may spend on one response before another joins them
CHECKPOINT_EVERY = 0.5


class Fetcher:
    def __init__(self, settings: Settings, requests: Requests, trace: Tracer = NO_TRACE) -> None:
        self.loop = Loop(trace)
        self.frontier = Frontier(settings, partial(self.loop.post, self._start_fetches), trace)
        # Hooks may well wait for I/O, and whoever asks for more workers has a use for them.
        patience = 0.0 if settings.plugin or settings.workers > Settings.workers else PATIENCE
        self.pool = WorkerPool("worker", settings.workers, self._abort, trace, patience)
        self.limits = Limits(
            lambda: requests.tls, settings.timeout, settings.max_time, settings.limit_rate
        )
        self._resolver = Resolver(self.loop, requests.names, self._abort)
        capacity = affordable_connections(settings.connections, settings.workers)
        self.client = Client(self.loop, self._resolver, self.limits, capacity)
        self._requests = requests
        self._settings = settings
        self._attempts: Attempts
        self._error: Exception | None = None
        self._ended_by_itself = False
        # These belong to the loop's thread. Workers only read the last.
        self._alarm = Timer(math.inf, None)
        self._arrived: list[tuple[Job, Response | None]] = []  # not yet handed to the pool
        self._checkpoint_is_set = self._starting = False
        self._holding_back = False

    def run(self, sink: Sink, plugins: Plugins, canonical: Canonical, monitor: Monitor) -> bool:
        """False if it was stopped. Raises what a worker could not handle."""
        self._attempts = Attempts(
            self._settings, self.frontier, self._requests, plugins, canonical, sink, monitor
        )
        monitor.watch(self._snapshot)
        try:
            self._start_fetches()
            self.loop.run()
        finally:
            self.pool.close()
        if self._error:
            raise self._error
        return self._ended_by_itself

    def close(self) -> None:
        self.client.close()
        self.pool.close()
        self._resolver.close(wait=self._ended_by_itself)  # Ctrl-C does not wait for a name server
        self.loop.close()

    def _snapshot(self) -> Snapshot:
        return snapshot_of(
            self.frontier, self.client, self.pool, self._settings.workers, self.limits
        )

    # On the loop's thread

    def _start_fetches(self) -> None:
        """Runs whenever something has changed that might let a fetch begin."""
        if self._starting:
            return  # a fetch failed at once, and called us from within the loop below
        self._starting = True
        while self.client.in_flight < self.client.capacity and not self._workers_are_behind():
            if not (job := self.frontier.next(time.monotonic())):
                self._set_alarm(self.frontier.next_alarm())
                break
            self._start(job)
        self._starting = False
        if self.frontier.is_over():
            self._ended_by_itself = True
            self.loop.stop()

    def _workers_are_behind(self) -> bool:
        most = 1 if self._holding_back else MAX_BACKLOG
        # Raised before we look. The other way round, the workers could empty the queue in
        # between, see no flag, and never wake us.
        self._holding_back = True
        self._holding_back = len(self._arrived) + self.pool.backlog() >= most
        return self._holding_back

    def _start(self, job: Job) -> None:
        if job.refusal:
            self._gather(job, None)
        elif job.errand is Errand.LOOK_UP:
            request = self._requests.make(job, "")
            self._resolver.resolve(request.origin.host, partial(self._on_address, job))
        else:
            request = self._requests.make(job, self.frontier.host(job.host).key)
            self.client.fetch(request, partial(self._on_response, job))

    def _on_address(self, job: Job, answer: Answer) -> None:
        self.frontier.learn_address(job.host, min(answer) if isinstance(answer, list) else job.host)
        self.frontier.finished(job)

    def _on_response(self, job: Job, response: Response) -> None:
        self._requests.note(response)
        cause = str(response.error or f"HTTP {response.status}")
        self.frontier.fetched(job, feedback_from(response), cause, time.monotonic())
        self._gather(job, response)
        self._start_fetches()

    def _gather(self, job: Job, response: Response | None) -> None:
        if not self._arrived:
            self.loop.call_at(time.monotonic(), partial(self._hand_off, 0))
        self._arrived.append((job, response))

    def _hand_off(self, count_last_turn: int) -> None:
        """Waits for a turn of the loop that brings no response, so that threads switch seldom."""
        if len(self._arrived) > count_last_turn:
            self.loop.call_at(time.monotonic(), partial(self._hand_off, len(self._arrived)))
            return
        for job, response in self._arrived:
            self.pool.submit(job.url, partial(self._work, job, response))
        self._arrived.clear()
        if not self._checkpoint_is_set:
            self._set_checkpoint()

    def _set_alarm(self, when: float) -> None:
        if when < self._alarm.when or (when < math.inf and self._alarm.when <= time.monotonic()):
            self._alarm.cancel()
            self._alarm = self.loop.call_at(when, self._start_fetches)

    def _set_checkpoint(self) -> None:
        self._checkpoint_is_set = True
        self.loop.call_at(time.monotonic() + CHECKPOINT_EVERY, self._checkpoint)

    def _checkpoint(self) -> None:
        self._checkpoint_is_set = False
        if self.pool.backlog() or self.pool.busy:  # what they finish will need another
            self._set_checkpoint()
        self.pool.submit("checkpoint", partial(self._work, None, None))

    # On a worker's thread

    def _work(self, job: Job | None, response: Response | None) -> None:
        if job:
            self._attempts.handle(job, response)
        else:
            self._attempts.sink.checkpoint()
        if self._holding_back and not self.pool.backlog():
            self.loop.post(self._start_fetches)

    def _abort(self, error: Exception) -> None:
        """Something that no other URL would escape either, such as a full disk."""
        self._error = self._error or error
        self.loop.stop()
