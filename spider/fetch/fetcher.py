"""What the full crawl gives the core's dispatcher: the frontier for its queue, and a richer fetch.

Around the fetch lie cookies, each host's pace, --limit-rate and --quota. Around the worker lie
checkpoints, and a net for our own bugs. Nothing here needs a crawl db.
"""

import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Protocol

from spider.content.urls import split_host
from spider.core import dispatcher
from spider.core.dispatcher import Dispatcher
from spider.engine.client import affordable_connections
from spider.engine.limits import Limits
from spider.engine.messages import Origin, Request, Response, unexpected
from spider.engine.resolver import Answer
from spider.engine.trace import Trace
from spider.fetch.attempts import FATAL
from spider.fetch.examine import REDIRECTS, feedback_from
from spider.fetch.faults import reason_for, reason_of
from spider.fetch.monitor import Monitor, Progress
from spider.fetch.options import FetchOptions
from spider.fetch.requests import Requests
from spider.frontier.frontier import Frontier
from spider.frontier.hosts import HostState
from spider.frontier.job import Job, Prerequisite
from spider.frontier.pace import Feedback, ServerSignal

CHECKPOINT_EVERY = 0.5

Then = Callable[[Response | None], None]


class Work(Protocol):
    """What the workers do. Several call it at a time."""

    def handle(self, job: Job, response: Response | None) -> None:
        """Ends by giving the job back to the frontier. A job that was refused has no response."""

    def checkpoint(self) -> None:
        """Make what has been handled survive a crash."""


class Fetcher:
    """Its attributes belong to the loop's thread."""

    def __init__(
        self, options: FetchOptions, requests: Requests, trace: Trace | None = None
    ) -> None:
        self._capacity = capacity = options.capacity
        self._limits = Limits(
            requests.tls, capacity.timeout, capacity.max_time, capacity.limit_rate
        )
        self.connections = affordable_connections(capacity.connections, capacity.workers)
        self._dispatcher = Dispatcher[Job, Response | None](
            self._limits, requests.names, self.connections, capacity.workers, trace
        )
        self.loop, self._pool = self._dispatcher.loop, self._dispatcher.pool
        self.frontier = Frontier(options.frontier, self._dispatcher.wake, trace)
        self._requests = requests
        self._work: Work
        self._arrived: list[tuple[Then, Response | None]] = []  # not yet handed to the pool
        self._checkpoint_is_set = False

    def run(self, work: Work, monitor: Monitor) -> bool:
        """False if it was stopped. Raises what a worker could not handle."""
        self._work = work
        monitor.watch(self._progress)
        return self._dispatcher.run(self.frontier, self._fetch, self._handle)

    def close(self) -> None:
        self._dispatcher.close()

    # On the loop's thread

    def _fetch(self, job: Job, then: Then) -> None:
        if job.refusal:
            self._gather(then, None)
        elif job.prerequisite is Prerequisite.LOOK_UP:
            name, _port = split_host(job.host)
            self._dispatcher.resolver.resolve(name, partial(self._on_address, job))
        else:
            try:
                request = self._requests.make(job)
            except Exception as error:
                unsent = Request(job.url, Origin("", job.host, 0), "", [])
                failed = Response(unsent, time.monotonic(), error=unexpected(error))
                self._on_response(job, then, failed)
            else:
                self._dispatcher.client.fetch(request, partial(self._on_response, job, then))

    def _on_address(self, job: Job, answer: Answer) -> None:
        self.frontier.learn_address(job.host, min(answer) if isinstance(answer, list) else job.host)
        self.frontier.finished(job)

    def _on_response(self, job: Job, then: Then, response: Response) -> None:
        try:
            self._requests.note(job, response)
            feedback = feedback_from(response)
        except Exception as error:
            response.status, response.error = 0, unexpected(error)
            feedback = Feedback(ServerSignal.NOTHING, response.started)
        if trace := self.loop.trace:
            trace.answered(job.url, _answer_in(response))
        self.frontier.fetched(job, feedback, time.monotonic())
        if self._limits.rate:
            self.frontier.pause(self._limits.paid_until)
        quota = self._capacity.quota
        if quota and self._limits.bytes_received >= quota and not job.prerequisite:
            self.frontier.stop_starting()
        self._gather(then, response)
        self._dispatcher.look_again()

    def _gather(self, then: Then, response: Response | None) -> None:
        """Responses that arrive together go to the pool together, so threads switch less often."""
        self._arrived.append((then, response))
        if len(self._arrived) >= dispatcher.MAX_BACKLOG:
            self._hand_off()
        elif len(self._arrived) == 1:
            self.loop.call_at(time.monotonic(), partial(self._end_of_turn, 0))

    def _end_of_turn(self, count_last_turn: int) -> None:
        if count_last_turn < len(self._arrived):  # The next turn may bring more.
            self.loop.call_at(time.monotonic(), partial(self._end_of_turn, len(self._arrived)))
        else:
            self._hand_off()

    def _hand_off(self) -> None:
        arrived, self._arrived = self._arrived, []
        for then, response in arrived:
            then(response)
        if not self._checkpoint_is_set:
            self._set_checkpoint()

    def _set_checkpoint(self) -> None:
        self._checkpoint_is_set = True
        self.loop.call_at(time.monotonic() + CHECKPOINT_EVERY, self._checkpoint)

    def _checkpoint(self) -> None:
        self._checkpoint_is_set = False
        if self._pool.backlog() or self._pool.busy():  # what they finish will need another
            self._set_checkpoint()
        self._pool.submit("checkpoint", self._work.checkpoint)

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

    # While the loop is not running

    @property
    def bytes_received(self) -> int:
        return self._limits.bytes_received

    def restore_hosts(self, states: Mapping[str, HostState]) -> None:
        now = time.monotonic()
        for name, state in states.items():
            self.frontier.restore_host(name, state, now, time.time() - now)

    def host_states(self) -> dict[str, HostState]:
        return self.frontier.host_states(time.time() - time.monotonic())

    # On the display's thread

    def _progress(self) -> Progress:
        """The loop's two counters are only read, once each, so at worst they are a moment old."""
        hosts = self.frontier.unfinished_hosts(time.monotonic())
        return Progress(
            done=self.frontier.fetched_count(),
            pending=self.frontier.pending.count,
            bytes=self._limits.bytes_received,
            connections=self._dispatcher.client.in_flight,
            busy_workers=self._pool.busy(),
            workers=self._capacity.workers,
            hosts=len(hosts),
            waits=[(host, why) for host, why in hosts.items() if why],
        )


def _answer_in(response: Response) -> str:
    location = response.headers.get("location") if response.status in REDIRECTS else None
    return f"{reason_of(response)}{f', to {location[:300]}' if location else ''}"
