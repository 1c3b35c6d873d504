"""Threads that take tasks from one queue: the textbook mutex and condition variable.

The mutex makes looking at the queue and changing it one step. The condition lets a thread sleep
until there is something to take: `wait` releases the mutex and sleeps, also as one step, so no
`notify` can fall between "the queue is empty" and "I am asleep".

In C every new task would wake a thread. Under the GIL, two threads with quick tasks only get in
each other's way. So a pool may have `patience`: it wakes one more thread only when those that are
awake have taken nothing for that long, as when they wait for a disk.
"""

import threading
import time
from collections import deque
from collections.abc import Callable

from spider.engine.trace import NO_TRACE, Tracer

Task = Callable[[], None]


class WorkerPool:
    """A fixed number of threads. `_mutex` guards `_tasks`, `_moved_at`, `_closing` and `busy`."""

    def __init__(
        self,
        name: str,
        size: int,
        on_error: Callable[[Exception], None],
        trace: Tracer = NO_TRACE,
        patience: float = 0.0,
    ) -> None:
        self._mutex = threading.Lock()
        self._not_empty = threading.Condition(self._mutex)
        self._tasks: deque[tuple[str, Task]] = deque()
        self._moved_at = 0.0  # when a task was last taken, or a thread woken to take one
        self._closing = False
        self.busy = 0
        self._patience = patience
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
        self._trace.handed_off(label)
        with self._mutex:
            all_asleep, now = not (self._tasks or self.busy), time.monotonic()
            self._tasks.append((label, task))
            if all_asleep or now - self._moved_at >= self._patience:
                self._moved_at = now
                self._not_empty.notify()

    def backlog(self) -> int:
        with self._mutex:
            return len(self._tasks)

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
                self.busy += 1
                began = self._moved_at = time.monotonic()
            try:
                task()  # outside the mutex, or the workers would only take turns
            except Exception as error:
                self._on_error(error)
            self._trace.worked(label, began)
            del task  # or an idle worker would keep its last response in memory
            with self._mutex:
                self.busy -= 1
