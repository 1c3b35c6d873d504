"""One thread that waits for many sockets at once.

An epoll instance is a list, kept in the kernel, of file descriptors and of what we want from
each: EPOLLIN (a read would not block) or EPOLLOUT (a write would not). `epoll.poll` sleeps until
some of them are ready, and says which. We use it level-triggered: a descriptor is reported for as
long as it stays ready, so a callback may do a little work and leave the rest for the next turn.

Two more things must end that sleep. A timer does so through the timeout of `poll`. Another thread,
or a signal, does so by writing a byte to a socket pair, whose other end is on the kernel's list.
"""

import heapq
import select
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from spider.engine.trace import Trace

Callback = Callable[[], None]

LONGEST_SLEEP = 86_400.0  # epoll_wait takes its timeout as a C int of milliseconds


@dataclass(order=True, slots=True)
class Timer:
    when: float
    callback: Callback | None = field(compare=False)

    def cancel(self) -> None:
        # Taking an entry out of the middle of a heap is slow, so it stays until it surfaces.
        self.callback = None


class Loop:
    """Other threads may call `post` and `stop`. All else belongs to the thread that calls `run`."""

    def __init__(self, trace: Trace | None = None) -> None:
        self.trace = trace
        self._epoll = select.epoll()
        self._callbacks: dict[int, Callback] = {}
        self._timers: list[Timer] = []  # a heap: the earliest comes first
        self._stopping = False

        self._inbox_lock = threading.Lock()  # guards _inbox
        self._inbox: list[Callback] = []
        self._bell, self._bell_push = socket.socketpair()
        self._bell.setblocking(False)
        self._bell_push.setblocking(False)
        self.watch(self._bell.fileno(), select.EPOLLIN, self._empty_inbox)

    def run(self) -> None:
        with self._ringing_on_signals():
            while not self._stopping:
                self._take_turn()

    def _take_turn(self) -> None:
        timeout = self._time_to_next_timer()
        began = time.monotonic()
        ready = self._epoll.poll(timeout)  # the only place where this thread sleeps
        if self.trace:
            self.trace.polled(began, ready)
        # Errors and hang-ups need no case of their own: the next read or write reports them.
        for fd, callback in [(fd, self._callbacks[fd]) for fd, _events in ready]:
            # An earlier callback may have closed this socket, and opened another that got the same
            # number. The event is not for that one.
            if self._callbacks.get(fd) == callback:
                callback()
        self._run_due_timers()

    def watch(self, fd: int, events: int, callback: Callback) -> None:
        """Call `callback` whenever `fd` is ready for `events`."""
        if fd in self._callbacks:
            self._epoll.modify(fd, events)
        else:
            self._epoll.register(fd, events)
        self._callbacks[fd] = callback

    def unwatch(self, fd: int) -> None:
        if self._callbacks.pop(fd, None):
            self._epoll.unregister(fd)

    def call_at(self, when: float, callback: Callback) -> Timer:
        """Call `callback` once `time.monotonic()` reaches `when`."""
        timer = Timer(when, callback)
        heapq.heappush(self._timers, timer)
        return timer

    def post(self, callback: Callback) -> None:
        """From any thread: have the loop's thread call `callback` soon."""
        with self._inbox_lock:
            self._inbox.append(callback)
            first = len(self._inbox) == 1
        if first:  # else the bell has rung already
            self._ring()

    def stop(self) -> None:
        """From any thread. It takes no lock, so a signal handler may call it too."""
        self._stopping = True
        self._ring()

    def close(self) -> None:
        self._epoll.close()
        self._bell.close()
        self._bell_push.close()

    @contextmanager
    def _ringing_on_signals(self) -> Iterator[None]:
        """Python runs a signal's handler between two of its own instructions, on the main thread.

        A Ctrl-C that comes just before `poll`, or to another thread, interrupts no sleep, so its
        handler would wait for as long as we do. A byte in the bell stays there until we look.
        """
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        before = signal.set_wakeup_fd(self._bell_push.fileno(), warn_on_full_buffer=False)
        if before != -1:  # Our caller has a loop of its own, which must not lose its signals.
            signal.set_wakeup_fd(before)
        try:
            yield
        finally:
            signal.set_wakeup_fd(before)

    def _ring(self) -> None:
        with suppress(OSError):  # full: the loop will wake anyway; closed: it has ended
            self._bell_push.send(b"!")

    def _empty_inbox(self) -> None:
        # Silence the bell first. The other way round, a thread could post between the two
        # steps: we would swallow its byte, and sleep with its callback in the inbox.
        self._bell.recv(4096)
        with self._inbox_lock:
            posted, self._inbox = self._inbox, []
        for callback in posted:
            callback()

    def _time_to_next_timer(self) -> float:
        while self._timers and self._timers[0].callback is None:
            heapq.heappop(self._timers)
        if not self._timers:
            return LONGEST_SLEEP
        return min(max(self._timers[0].when - time.monotonic(), 0), LONGEST_SLEEP)

    def _run_due_timers(self) -> None:
        # A timer that one of these sets waits for the next turn, or it could shut the sockets out.
        now, due = time.monotonic(), []
        while self._timers and self._timers[0].when <= now:
            due.append(heapq.heappop(self._timers))
        for timer in due:
            if timer.callback:
                timer.callback()
