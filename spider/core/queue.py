"""The small crawler's URL queue: first in, first out, and each URL only once."""

import math
import threading
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from spider.core.pending import Pending


class Job(NamedTuple):
    url: str
    is_robots: bool = False  # It is robots.txt, or where that has redirected to.
    trail: tuple[str, ...] = ()  # the URLs that have redirected to it, in their order


class UrlQueue:
    """The loop takes jobs; workers schedule and finish them.

    `_lock` guards `_seen` and `_jobs`. The loop waits on it, so it is never held across I/O.
    `pending` has a lock of its own, and no thread holds both.
    """

    def __init__(self, wake: Callable[[], None]) -> None:
        self.pending = Pending(on_zero=wake)
        self._lock = threading.Lock()
        self._seen: set[str] = set()
        self._jobs: deque[Job] = deque()
        self._wake = wake

    def schedule(self, job: Job) -> None:
        # Looking and adding must be one step, or two workers could both find the URL new.
        with self._lock:
            if not job.is_robots:  # That may redirect to a page which is wanted later.
                if job.url in self._seen:
                    return
                self._seen.add(job.url)
        # Count it first. Once it is in the queue, another thread may finish it.
        self.pending.add(1)
        with self._lock:
            self._jobs.append(job)
        self._wake()

    def next(self, now: float) -> Job | None:
        with self._lock:
            return self._jobs.popleft() if self._jobs else None

    def next_alarm(self) -> float:
        return math.inf  # No job here waits for the clock.

    def finished(self, job: Job) -> None:
        """Call this only after scheduling the job's links, or `pending` could touch zero early."""
        self.pending.add(-1)

    def is_over(self) -> bool:
        return self.pending.count == 0
