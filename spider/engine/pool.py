"""Threads that take tasks from one queue: the textbook mutex and condition variable.

The mutex makes looking at the queue and changing it one step. The condition lets a thread sleep
until there is something to take: `wait` releases the mutex and sleeps, also as one step, so no
`notify` can fall between "the queue is empty" and "I am asleep".
"""

import threading
import time
from collections import deque
from collections.abc import Callable

from spider.engine.trace import Trace

Task = Callable[[], None]


class WorkerPool:
    """A fixed number of threads. `_mutex` guards `_tasks`, `_busy` and `_closing`."""

    def __init__(
        self,
        name: str,
        size: int,
        on_error: Callable[[Exception], None],
        trace: Trace | None = None,
    ) -> None:
        self._mutex = threading.Lock()
        self._not_empty = threading.Condition(self._mutex)
        self._tasks: deque[tuple[str, Task]] = deque()
        self._busy = 0
        self._closing = False
        self._on_error = on_error
        self._trace = trace
        self._threads = [
            threading.Thread(target=self._work, name=f"{name} {n + 1}", daemon=True)
            for n in range(size)
        ]
        for thread in self._threads:
            thread.start()

    def submit(self, label: str, task: Task) -> None:
        """Never blocks: the loop must not wait, so it reads `backlog` and holds back instead."""
        if self._trace:
            self._trace.handed_off(label)
        with self._mutex:
            self._tasks.append((label, task))
            self._not_empty.notify()

    def backlog(self) -> int:
        """How many tasks wait for a thread."""
        with self._mutex:
            return len(self._tasks)

    def busy(self) -> int:
        """How many threads have a task."""
        with self._mutex:
            return self._busy

    def close(self, *, wait: bool = True) -> None:
        """Drop the tasks not yet begun, and end each thread once its current task is done."""
        with self._mutex:
            self._closing = True
            self._tasks.clear()
            self._not_empty.notify_all()
        if wait:
            for thread in self._threads:
                thread.join()

    def _work(self) -> None:
        while True:
            with self._mutex:
                # `while`, not `if`: another worker may get the mutex, and the task, before us.
                while not self._tasks and not self._closing:
                    self._not_empty.wait()
                if self._closing:
                    return
                label, task = self._tasks.popleft()
                self._busy += 1
            began = time.monotonic()
            try:
                task()  # outside the mutex, or the workers would only take turns
            except Exception as error:
                self._on_error(error)
            if self._trace:
                self._trace.worked(label, began)
            del task  # or an idle worker would keep its last response in memory
            with self._mutex:
                self._busy -= 1
