"""The count of unfinished URLs. When it reaches zero, the crawl is over.

An empty queue says nothing of the kind: a worker may be reading a page that holds a hundred new
links. So a URL counts from when it is scheduled until it is finished, wherever it waits, and a
page's links are counted before the page itself is taken off.
"""

import threading

from spider.engine.trace import Tracer


class Pending:
    """`_lock` guards `_count`, since `+=` is a read and a write with room for a thread between.

    Workers change the count while they hold no queue lock, so this lock is all that protects it.
    """

    def __init__(self, trace: Tracer) -> None:
        self._lock = trace.watch(threading.Lock(), "pending count")
        self._count = 0
        self._trace = trace

    def add(self, change: int) -> int:
        """Returns the new count, so that exactly one caller sees it reach zero."""
        with self._lock:
            self._count += change
            count, when = self._count, self._trace.now()
        self._trace.counted("pending", count, when)
        return count

    @property
    def count(self) -> int:
        with self._lock:
            return self._count
