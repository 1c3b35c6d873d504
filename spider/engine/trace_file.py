"""Records what the engine does, in the Trace Event Format that Chromium and Perfetto open.

The file is a JSON array with one event a line, written as things happen, so memory stays flat.
Each thread and each socket gets a lane, which the format calls a `tid`.
"""

import json
import select
import threading
import time
from typing import Any

from spider.engine.trace import Lock, Tracer

_EVENT_NAMES = {
    select.EPOLLIN: "EPOLLIN",
    select.EPOLLOUT: "EPOLLOUT",
    select.EPOLLERR: "EPOLLERR",
    select.EPOLLHUP: "EPOLLHUP",
}


class TraceFile(Tracer):
    """To be made on the loop's thread, which owns `_sockets`. `_lock` guards the file and lanes."""

    def __init__(self, path: str) -> None:
        self._file = open(path, "w", encoding="ascii")  # noqa: SIM115
        self._lock = threading.Lock()
        self._lanes: dict[str, int] = {}
        self._loop_thread = threading.current_thread()
        self._sockets: dict[int, tuple[str, str, float]] = {}  # fd: state, URL, since when
        self._zero = time.monotonic()
        process = {"ph": "M", "name": "process_name", "pid": 1, "args": {"name": "spider"}}
        self._file.write(f"[\n{json.dumps(process)}")

    def polled(self, began: float, ready: list[tuple[int, int]]) -> None:
        reported = [
            f"{f'socket {fd}' if fd in self._sockets else 'wake-up'}: "
            + "|".join(name for bit, name in _EVENT_NAMES.items() if events & bit)
            for fd, events in ready
        ]
        self.span("loop", "poll", "epoll_wait", began, ready=reported)

    def entered(self, fd: int, state: str, url: str) -> None:
        if before := self._sockets.pop(fd, None):
            self.span(f"socket {fd}", "socket", before[0], before[2], url=before[1])
        if state != "CLOSED":
            self._sockets[fd] = state, url, time.monotonic()

    def handed_off(self, label: str) -> None:
        event = {"ph": "i", "s": "t", "cat": "hand-off", "name": "hand-off", "args": {"url": label}}
        self._write(self.this_lane(), time.monotonic(), event)

    def worked(self, label: str, began: float) -> None:
        self.span(self.this_lane(), "job", "job", began, url=label)

    def counted(self, name: str, value: int) -> None:
        self._write("loop", time.monotonic(), {"ph": "C", "name": name, "args": {name: value}})

    def watch(self, lock: threading.Lock, name: str) -> Lock:
        return _WatchedLock(lock, name, self)

    def close(self) -> None:
        with self._lock, self._file:
            self._file.write("\n]\n")

    def this_lane(self) -> str:
        thread = threading.current_thread()
        return "loop" if thread is self._loop_thread else thread.name

    def span(self, lane: str, category: str, name: str, began: float, **details: object) -> None:
        duration = round((time.monotonic() - began) * 1e6, 1)
        event = {"ph": "X", "cat": category, "name": name, "dur": duration, "args": details}
        self._write(lane, began, event)

    def _write(self, lane: str, when: float, event: dict[str, Any]) -> None:
        events = [event | {"ts": round((when - self._zero) * 1e6, 1)}]
        with self._lock:
            if self._file.closed:  # a name lookup may outlive an interrupted crawl
                return
            if lane not in self._lanes:
                self._lanes[lane] = len(self._lanes) + 1
                events.insert(0, {"ph": "M", "name": "thread_name", "args": {"name": lane}})
            for each in events:
                self._file.write(f",\n{json.dumps(each | {'pid': 1, 'tid': self._lanes[lane]})}")


class _WatchedLock:
    def __init__(self, lock: threading.Lock, name: str, trace: TraceFile) -> None:
        self._lock, self._name, self._trace = lock, name, trace

    def __enter__(self) -> None:
        if not self._lock.acquire(blocking=False):
            began = time.monotonic()
            self._lock.acquire()
            try:
                self._trace.span(self._trace.this_lane(), "lock", f"wait: {self._name}", began)
            except BaseException:
                self._lock.release()
                raise

    def __exit__(self, *_: object) -> None:
        self._lock.release()
