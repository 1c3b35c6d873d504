"""What the engine tells a tracer. This one ignores it all; `trace_file` has one that records."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager

Lock = AbstractContextManager[object]


class Tracer:
    masked: Callable[[str], str] = str  # takes the secrets out of a URL

    def polled(self, began: float, ready: list[tuple[int, int]]) -> None:
        """epoll_wait has returned these descriptors and events."""

    def entered(self, fd: int, state: str, url: str) -> None:
        """A connection has changed its state."""

    def streamed(self, fd: int, url: str, began: float) -> None:
        """A stream of HTTP/2 has ended."""

    def handed_off(self, label: str) -> None:
        """A task has gone into a pool's queue."""

    def worked(self, label: str, began: float) -> None:
        """This worker has finished a task."""

    def counted(self, name: str, value: int, when: float) -> None:
        """A count took this value at that time."""

    def now(self) -> float:
        """The time for `counted`, so that code which reads no clock can ask for it."""
        return 0.0

    def watch(self, lock: threading.Lock, name: str) -> Lock:
        """The lock itself, or a stand-in that notes each wait for it."""
        return lock

    def close(self) -> None:
        """Nothing more will happen."""


NO_TRACE = Tracer()
