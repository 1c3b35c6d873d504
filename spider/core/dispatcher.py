"""Joins the loop, the pool and the URL queue.

    URL queue --next--> epoll loop --response--> worker pool
        ^                                            |
        +------- schedule (new URLs), finished ------+

The loop's thread takes jobs from the queue and fetches them. Each response goes to a worker, which
schedules the links that it finds and then finishes its own job. The queue counts what is
unfinished, and when that count reaches zero the loop stops.

This file has no lock, because its attributes belong to the loop's thread. The two that the threads
share are in `queue` and `pending`.
"""

import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any, Generic, Protocol, TypeVar

from spider.engine.client import Client
from spider.engine.limits import Limits
from spider.engine.loop import Loop, Timer
from spider.engine.pool import WorkerPool
from spider.engine.resolver import Names, Resolver
from spider.engine.trace import Trace

MAX_BACKLOG = 128  # responses that wait for a worker; then no fetch starts until they are taken


class HasUrl(Protocol):
    @property
    def url(self) -> str: ...


# Each crawler has its own kind of job and of answer. These names stand for whichever it is.
AnyJob = TypeVar("AnyJob", bound=HasUrl)
AnyAnswer = TypeVar("AnyAnswer")


class Queue(Protocol):
    """What the loop asks of a URL queue. The queue calls `Dispatcher.wake` when it has news."""

    def next(self, now: float) -> Any:
        """A job that may start now, or None."""

    def next_alarm(self) -> float:
        """When a job that waits for the clock may start. If there is none, `math.inf`."""

    def is_over(self) -> bool:
        """No job is left, and none can come."""


class Dispatcher(Generic[AnyJob, AnyAnswer]):
    """The thread that calls `run` becomes the loop's. Other threads may call `wake`."""

    def __init__(
        self,
        limits: Limits,
        names: Names,
        connections: int,
        workers: int,
        trace: Trace | None = None,
    ) -> None:
        self.loop = Loop(trace)
        self.pool = WorkerPool("worker", workers, self._on_worker_error, trace)
        self.resolver = Resolver(self.loop, names, self._on_worker_error)
        self.client = Client(self.loop, self.resolver, limits, connections)
        self._alarm = Timer(math.inf, None)
        self._is_holding_back = False
        self._is_over = False
        self._error: Exception | None = None

    def run(
        self,
        queue: Queue,
        fetch: Callable[[AnyJob, Callable[[AnyAnswer], None]], None],
        handle: Callable[[AnyJob, AnyAnswer], None],
    ) -> bool:
        """False if the loop was stopped before the queue was done. Raises what a worker raised.

        `fetch(job, then)` runs on the loop. It must not wait. `then` gets the answer, later.
        `handle(job, answer)` runs on a worker, and ends by giving the job back to the queue.
        """
        self._queue, self._fetch, self._handle = queue, fetch, handle
        try:
            self.look_again()
            self.loop.run()
        finally:
            self.pool.close()
            self.client.close()
        if self._error:
            raise self._error
        return self._is_over

    def close(self) -> None:
        self.pool.close()
        self.resolver.close(wait=self._is_over)  # Ctrl-C does not wait for a name server.
        self.loop.close()

    # From any thread

    def wake(self) -> None:
        """The queue has a new job, or is done."""
        self.loop.post(self._start_fetches)

    def _on_worker_error(self, error: Exception) -> None:
        self.loop.post(partial(self._stop_with, error))

    # On the loop's thread

    def look_again(self) -> None:
        """Have `_start_fetches` run soon, by a timer that is due already.

        A fetch may fail at once, so calling it from here could recurse once for each job.
        """
        self.loop.call_at(0, self._start_fetches)

    def _start_fetches(self) -> None:
        while not self._is_holding_back and self.client.in_flight < self.client.capacity:
            job = self._queue.next(time.monotonic())
            if job is None:
                self._set_alarm(self._queue.next_alarm())
                break
            self._fetch(job, partial(self._hand_off, job))
        if self._queue.is_over():
            self._is_over = True
            self.loop.stop()

    def _hand_off(self, job: AnyJob, answer: AnyAnswer) -> None:
        self.pool.submit(job.url, partial(self._handle, job, answer))
        if not self._is_holding_back and self.pool.backlog() >= MAX_BACKLOG:
            # Back-pressure: responses must not pile up in memory. The pool's queue keeps its order,
            # so a worker comes to this task just when all those before it have been taken.
            self._is_holding_back = True
            self.pool.submit("wake the loop", partial(self.loop.post, self._go_on))
        self.look_again()  # A connection has become free.

    def _go_on(self) -> None:
        self._is_holding_back = False
        self._start_fetches()

    def _set_alarm(self, when: float) -> None:
        # One timer serves, so an earlier time takes its place, and any time does once it has rung.
        has_rung = self._alarm.when <= time.monotonic()
        if when < self._alarm.when or (has_rung and when < math.inf):
            self._alarm.cancel()
            self._alarm = self.loop.call_at(when, self._start_fetches)

    def _stop_with(self, error: Exception) -> None:
        self._error = self._error or error
        self.loop.stop()
