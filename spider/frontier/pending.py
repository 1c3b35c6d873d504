"""The count of unfinished URLs. When it reaches zero, the crawl is over.

An empty queue says nothing of the kind: a worker may be reading a page that holds a hundred new
links. So a URL counts from when it is scheduled until it is finished, wherever it waits, and a
page's links are counted before the page itself is taken off.
"""

import threading

from spider.engine.trace import Tracer


class Pending:
    """`_lock` guards `_count`, since `+=` is a read and a write with room for a thread between."""

    def __init__(self, trace: Tracer) -> None:
        self._lock = trace.watch(threading.Lock(), "pending count")
        self._count = 0
        self._trace = trace

    def add(self, change: int) -> int:
        with self._lock:
            self._count += change
            self._trace.counted("pending", self._count)
            return self._count

    @property
    def count(self) -> int:
        with self._lock:
            return self._count
