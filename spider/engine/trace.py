"""Records what the engine does, in Chrome's Trace Event Format.

The file is a JSON array with one event a line. Each thread and each socket gets a lane, which the
format calls a `tid`.

A thread may hold a lock when it has something to record, and must not wait for a disk meanwhile. So
events go into a queue, and the loop's thread writes them out once a turn, when it holds no lock.
"""

import json
import select
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from queue import SimpleQueue
from typing import Any

Lock = AbstractContextManager[object]

_EVENT_NAMES = {
    select.EPOLLIN: "EPOLLIN",
    select.EPOLLOUT: "EPOLLOUT",
    select.EPOLLERR: "EPOLLERR",
    select.EPOLLHUP: "EPOLLHUP",
}


class Trace:
    """To be made on the loop's thread, which owns all of it but the queue `_unwritten`."""

    def __init__(self, path: str) -> None:
        self.masked: Callable[[str], str] = str  # takes the secrets out of a URL
        self._file = open(path, "w", encoding="ascii")  # noqa: SIM115
        self._unwritten: SimpleQueue[tuple[str, float, dict[str, Any]]] = SimpleQueue()
        self._lanes: dict[str, int] = {}
        self._loop_thread = threading.current_thread()
        self._sockets: dict[int, tuple[str, str, float]] = {}  # fd: state, URL, since when
        self._stream_rows: dict[int, list[float]] = {}  # fd: when each row became free
        self._zero = time.monotonic()
        process = {"ph": "M", "name": "process_name", "pid": 1, "args": {"name": "spider"}}
        self._file.write(f"[\n{json.dumps(process)}")

    def polled(self, began: float, ready: list[tuple[int, int]]) -> None:
        """epoll_wait has returned these descriptors and events."""
        reported = [
            f"{f'socket {fd}' if fd in self._sockets else 'wake-up'}: "
            + "|".join(name for bit, name in _EVENT_NAMES.items() if events & bit)
            for fd, events in ready
        ]
        self.span("loop", "poll", "epoll_wait", began, ready=reported)
        self._write_out()

    def entered(self, fd: int, state: str, url: str) -> None:
        """A connection has changed its state."""
        if before := self._sockets.pop(fd, None):
            self.span(f"socket {fd}", "socket", before[0], before[2], url=before[1])
        if state != "CLOSED":
            self._sockets[fd] = state, url, time.monotonic()

    def streamed(self, fd: int, url: str, began: float) -> None:
        """Streams overlap, so each takes the first of its socket's rows that was free all along."""
        ends = self._stream_rows.setdefault(fd, [])
        row = next((row for row, end in enumerate(ends) if end <= began), len(ends))
        self.span(f"socket {fd}.{row + 1}", "socket", "STREAM", began, url=url)
        ends[row : row + 1] = [time.monotonic()]

    def queued(self, url: str, why: str = "", until: float = 0.0) -> None:
        """A URL begins to wait in the frontier. Before another try it rests, for this reason."""
        pause = round(max(until - time.monotonic(), 0) * 1e6, 1)
        self._instant("frontier", "queued", url=url, why=why, pause=pause)

    def held(self, host: str, why: str) -> None:
        """From now on the host's URLs wait for this, or for nothing if it is empty.

        Without a host, it holds for them all.
        """
        self._instant("frontier", "held", host=host, why=why)

    def taken(self, url: str, host: str, refusal: str) -> None:
        self._instant("frontier", "taken", url=url, host=host, why=refusal)

    def answered(self, url: str, answer: str) -> None:
        self._instant("answer", "answer", url=url, answer=answer)

    def handed_off(self, label: str) -> None:
        """A task has gone into a pool's queue."""
        self._instant("hand-off", "hand-off", url=label)

    def worked(self, label: str, began: float) -> None:
        self.span(self.this_lane(), "job", "job", began, url=label)

    def counted(self, name: str, value: int) -> None:
        event = {"ph": "C", "name": name, "args": {name: value}}
        self._unwritten.put(("loop", time.monotonic(), event))

    def close(self) -> None:
        with self._file:
            self._write_out()
            self._file.write("\n]\n")

    def this_lane(self) -> str:
        thread = threading.current_thread()
        return "loop" if thread is self._loop_thread else thread.name

    def span(self, lane: str, category: str, name: str, began: float, **details: object) -> None:
        duration = round((time.monotonic() - began) * 1e6, 1)
        event = {"ph": "X", "cat": category, "name": name, "dur": duration, "args": details}
        self._unwritten.put((lane, began, event))

    def _instant(self, category: str, name: str, **details: object) -> None:
        event = {"ph": "i", "s": "t", "cat": category, "name": name, "args": details}
        self._unwritten.put((self.this_lane(), time.monotonic(), event))

    def _write_out(self) -> None:
        while not self._unwritten.empty():
            lane, when, event = self._unwritten.get()
            if lane not in self._lanes:
                self._lanes[lane] = len(self._lanes) + 1
                self._write(lane, {"ph": "M", "name": "thread_name", "args": {"name": lane}})
            self._write(lane, event | {"ts": round((when - self._zero) * 1e6, 1)})

    def _write(self, lane: str, event: dict[str, Any]) -> None:
        for name in event.get("args", {}).keys() & {"url", "answer"}:
            event["args"][name] = self.masked(event["args"][name])
        self._file.write(f",\n{json.dumps(event | {'pid': 1, 'tid': self._lanes[lane]})}")


def watched(lock: threading.Lock, name: str, trace: Trace | None) -> Lock:
    """The lock itself, or a stand-in that notes each wait for it."""
    return _WatchedLock(lock, name, trace) if trace else lock


class _WatchedLock:
    def __init__(self, lock: threading.Lock, name: str, trace: "Trace") -> None:
        self._lock, self._name, self._trace = lock, name, trace

    def __enter__(self) -> None:
        if not self._lock.acquire(blocking=False):
            began = time.monotonic()
            self._lock.acquire()
            self._trace.span(self._trace.this_lane(), "lock", f"wait: {self._name}", began)

    def __exit__(self, *_: object) -> None:
        self._lock.release()
