"""The count of unfinished URLs. When it reaches zero, the crawl is over.

An empty queue says nothing of the kind: a worker may be reading a page that holds a hundred new
links. So a URL counts from when it is scheduled until it is finished, wherever it waits, and a
page's links are counted before the page itself is taken off.
"""

import threading
from collections.abc import Callable

from spider.engine.trace import Trace, watched


class Pending:
    """`_lock` guards `_count`, since `+=` is a read and a write with room for a thread between.

    Workers change the count while they hold no queue lock, so this lock is all that protects it.
    """

    def __init__(self, on_zero: Callable[[], None], trace: Trace | None = None) -> None:
        self._lock = watched(threading.Lock(), "pending count", trace)
        self._count = 0
        self._on_zero = on_zero
        self._trace = trace

    def add(self, change: int) -> None:
        with self._lock:
            self._count += change
            # Read under the lock, so that exactly one thread sees the count reach zero.
            is_zero = self._count == 0
            if self._trace:
                self._trace.counted("pending", self._count)
        if is_zero:
            self._on_zero()

    @property
    def count(self) -> int:
        with self._lock:
            return self._count
