"""The picture in the README, as code.

    frontier -> epoll loop -> worker pool
       ^                          |
       +--- new URLs, pending ----+

The loop takes jobs from the frontier, fetches them, and hands each response to a worker. What the
worker does with it is the caller's business, so nothing here needs a crawl db.
"""

import math
import time
from collections.abc import Mapping
from functools import partial
from typing import Protocol

from spider.config.options import Settings
from spider.content.urls import split_host
from spider.engine.client import Client, affordable_connections
from spider.engine.limits import Limits
from spider.engine.loop import Loop, Timer
from spider.engine.messages import Origin, Request, Response, unexpected
from spider.engine.pool import WorkerPool
from spider.engine.resolver import Answer, Resolver
from spider.engine.trace import NO_TRACE, Tracer
from spider.fetch.attempts import FATAL
from spider.fetch.examine import feedback_from
from spider.fetch.faults import reason_for
from spider.fetch.monitor import Monitor, Snapshot
from spider.fetch.requests import Requests
from spider.frontier.frontier import Frontier
from spider.frontier.hosts import HostState
from spider.frontier.job import Job, Prerequisite
from spider.frontier.pace import Feedback, Sign

MAX_BACKLOG = 128  # responses that wait for a worker; then no fetch starts until they are taken
CHECKPOINT_EVERY = 0.5


class Work(Protocol):
    """What the workers do. Several call it at a time."""

    def handle(self, job: Job, response: Response | None) -> None:
        """Ends by giving the job back to the frontier. A job that was refused has no response."""

    def checkpoint(self) -> None:
        """Make what has been handled survive a crash."""


class Fetcher:
    """Its attributes belong to the loop's thread. Workers reach it only through `Loop.post`."""

    def __init__(self, settings: Settings, requests: Requests, trace: Tracer = NO_TRACE) -> None:
        self.loop = Loop(trace)
        self.frontier = Frontier(settings, partial(self.loop.post, self._start_fetches), trace)
        self._pool = WorkerPool("worker", settings.workers, self._abort, trace)
        self._limits = Limits(
            requests.tls, settings.timeout, settings.max_time, settings.limit_rate
        )
        self._resolver = Resolver(self.loop, requests.names, self._abort)
        self.connections = affordable_connections(settings.connections, settings.workers)
        self._client = Client(self.loop, self._resolver, self._limits, self.connections)
        self._requests = requests
        self._settings = settings
        self._work: Work
        self._error: Exception | None = None
        self._alarm = Timer(math.inf, None)
        self._arrived: list[tuple[Job, Response | None]] = []  # not yet handed to the pool
        self._ended_by_itself = False
        self._checkpoint_is_set = False
        self._starting = False
        self._holding_back = False

    def run(self, work: Work, monitor: Monitor) -> bool:
        """False if it was stopped. Raises what a worker could not handle."""
        self._work = work
        monitor.watch(self._snapshot)
        try:
            self._start_fetches()
            self.loop.run()
        finally:
            self._pool.close()
            self._client.close()
        if self._error:
            raise self._error
        return self._ended_by_itself

    def close(self) -> None:
        self._pool.close()
        self._resolver.close(wait=self._ended_by_itself)  # Ctrl-C does not wait for a name server
        self.loop.close()

    # On the loop's thread

    def _start_fetches(self) -> None:
        """Runs whenever something has changed that might let a fetch begin."""
        if self._starting:
            return  # a fetch failed at once, and called us from within the loop below
        self._starting = True
        while self._has_room():
            if self._limits.paid_until > time.monotonic():  # what has come is over --limit-rate
                self._set_alarm(self._limits.paid_until)
                break
            if not (job := self.frontier.next(time.monotonic())):
                self._set_alarm(self.frontier.next_alarm())
                break
            self._start(job)
        self._starting = False
        if self.frontier.is_over():
            self._ended_by_itself = True
            self.loop.stop()

    def _has_room(self) -> bool:
        workers_keep_up = not self._holding_back and len(self._arrived) < MAX_BACKLOG
        return workers_keep_up and self._client.in_flight < self.connections

    def _start(self, job: Job) -> None:
        if job.refusal:
            self._gather(job, None)
        elif job.prerequisite is Prerequisite.LOOK_UP:
            name, _port = split_host(job.host)
            self._resolver.resolve(name, partial(self._on_address, job))
        else:
            try:
                request = self._requests.make(job)
            except Exception as error:
                unsent = Request(job.url, Origin("", job.host, 0), "", [])
                self._on_response(job, Response(unsent, time.monotonic(), error=unexpected(error)))
            else:
                self._client.fetch(request, partial(self._on_response, job))

    def _on_address(self, job: Job, answer: Answer) -> None:
        self.frontier.learn_address(job.host, min(answer) if isinstance(answer, list) else job.host)
        self.frontier.finished(job)

    def _on_response(self, job: Job, response: Response) -> None:
        try:
            self._requests.note(job, response)
            feedback = feedback_from(response)
        except Exception as error:
            response.status, response.error = 0, unexpected(error)
            feedback = Feedback(Sign.NOTHING, response.started)
        self.frontier.fetched(job, feedback, time.monotonic())
        quota = self._settings.quota
        if quota and self._limits.bytes_received >= quota and not job.prerequisite:
            self.frontier.stop_starting()
        self._gather(job, response)
        self._start_fetches()

    def _gather(self, job: Job, response: Response | None) -> None:
        """Responses that arrive together go to the pool together, so threads switch less often."""
        if not self._arrived:
            self.loop.call_at(time.monotonic(), partial(self._hand_off, 0))
        self._arrived.append((job, response))

    def _hand_off(self, count_last_turn: int) -> None:
        if count_last_turn < len(self._arrived) < MAX_BACKLOG:  # the next turn may bring more
            self.loop.call_at(time.monotonic(), partial(self._hand_off, len(self._arrived)))
            return
        for job, response in self._arrived:
            self._pool.submit(job.url, partial(self._handle, job, response))
        self._arrived.clear()
        if not self._holding_back and self._pool.backlog() >= MAX_BACKLOG:
            # Back-pressure: responses must not pile up in memory. The pool's queue keeps its order,
            # so a worker comes to this task just when all those before it have been taken.
            self._holding_back = True
            self._pool.submit("wake the loop", partial(self.loop.post, self._go_on))
        if not self._checkpoint_is_set:
            self._set_checkpoint()
        self._start_fetches()

    def _go_on(self) -> None:
        self._holding_back = False
        self._start_fetches()

    def _set_alarm(self, when: float) -> None:
        has_rung = self._alarm.when <= time.monotonic()
        if when < self._alarm.when or (has_rung and when < math.inf):
            self._alarm.cancel()
            self._alarm = self.loop.call_at(when, self._start_fetches)

    def _set_checkpoint(self) -> None:
        self._checkpoint_is_set = True
        self.loop.call_at(time.monotonic() + CHECKPOINT_EVERY, self._checkpoint)

    def _checkpoint(self) -> None:
        self._checkpoint_is_set = False
        if self._pool.backlog() or self._pool.busy():  # what they finish will need another
            self._set_checkpoint()
        self._pool.submit("checkpoint", self._work.checkpoint)

    def _stop_with(self, error: Exception) -> None:
        self._error = self._error or error
        self.loop.stop()

    # On a worker's thread

    def _handle(self, job: Job, response: Response | None) -> None:
        """A job that our own code fails on must still be finished, or the crawl would never end."""
        try:
            self._work.handle(job, response)
        except FATAL:
            raise
        except Exception as error:
            if response:
                response.body.discard()
            job.refusal = reason_for(error)
            job.failures += 1
            self._work.handle(job, None)

    def _abort(self, error: Exception) -> None:
        """Something that no other URL would escape either, such as a full disk."""
        self.loop.post(partial(self._stop_with, error))

    # While the loop is not running

    def restore_hosts(self, states: Mapping[str, HostState]) -> None:
        now = time.monotonic()
        for name, state in states.items():
            self.frontier.restore_host(name, state, now, time.time() - now)

    def host_states(self) -> dict[str, HostState]:
        return self.frontier.host_states(time.time() - time.monotonic())

    # On the display's thread

    def _snapshot(self) -> Snapshot:
        """The loop's two counters are only read, once each, so at worst they are a moment old."""
        hosts = self.frontier.unfinished_hosts(time.monotonic())
        return Snapshot(
            done=self.frontier.fetched_count(),
            pending=self.frontier.pending.count,
            bytes=self._limits.bytes_received,
            connections=self._client.in_flight,
            busy_workers=self._pool.busy(),
            workers=self._settings.workers,
            hosts=len(hosts),
            waits=[(host, why) for host, why in hosts.items() if why],
        )
