"""How long and how fast a connection may go."""

import ssl
import time
from collections.abc import Callable
from dataclasses import dataclass

from spider.engine.loop import Loop, Timer
from spider.engine.messages import Fault, FetchError

IDLE_TIMEOUT = 15.0
LEAST_SPEED = 256  # bytes a second, on average, after a start of twice the timeout
LEAST_START = 10.0
OVERSLEPT = 0.1  # a timer that fires later than this shows that we were not running
RATE_BURST = 0.1  # seconds' worth of bytes that may come at once


@dataclass
class Limits:
    """Shared by all connections, on the loop's thread."""

    tls: Callable[[str], ssl.SSLContext]  # given the name of a host
    timeout: float = 30.0
    max_time: float | None = None
    rate: int | None = None  # bytes a second, over all connections
    bytes_received: int = 0
    paid_until: float = 0.0  # when the bytes received so far will have been within the rate

    def pause_after(self, size: int, now: float) -> float:
        self.bytes_received += size
        if not self.rate:
            return 0.0
        self.paid_until = max(self.paid_until, now - RATE_BURST) + size / self.rate
        return max(self.paid_until - now, 0.0)


class Watchdog:
    """Calls `on_expiry` when one connection, or one stream of HTTP/2, has taken too long.

    The deadline moves with every read, and moving a timer costs far more than moving a number.
    So the timer stays where it is; if it finds that it fired early, it sets itself again.
    """

    def __init__(self, loop: Loop, limits: Limits, on_expiry: Callable[[FetchError], None]) -> None:
        self._loop = loop
        self._limits = limits
        self._on_expiry = on_expiry
        self._timer: Timer | None = None
        self._error = (Fault.TIMEOUT, "")
        self._silent_at = self._late_at = 0.0

    def connecting(self, timeout: float) -> None:
        self._error = (Fault.CONNECT, "timed out while connecting")
        self._expect(timeout, timeout)

    def fetching(self) -> None:
        timeout = self._limits.timeout
        self._error = (Fault.TIMEOUT, f"no answer for {timeout:g} s")
        self._expect(timeout, self._limits.max_time or max(2 * timeout, LEAST_START))

    def idling(self) -> None:
        self._expect(IDLE_TIMEOUT, IDLE_TIMEOUT)

    def received(self, size: int) -> float:
        """Note progress. Returns how long to stop reading, which is not held against the server."""
        pause = self._limits.pause_after(size, time.monotonic())
        self.progressed(size)
        self.excuse(pause)
        return pause

    def progressed(self, size: int) -> None:
        self._silent_at = time.monotonic() + self._limits.timeout
        if not self._limits.max_time:
            self._late_at += size / LEAST_SPEED

    def excuse(self, pause: float) -> None:
        self._silent_at += pause
        self._late_at += pause

    def cancel(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None

    def _expect(self, silence: float, whole: float) -> None:
        now = time.monotonic()
        self._silent_at, self._late_at = now + silence, now + whole
        deadline = now + min(silence, whole)
        if not self._timer or deadline < self._timer.when:
            self.cancel()
            self._timer = self._loop.call_at(deadline, self._check)

    def _check(self) -> None:
        assert self._timer
        now, due, self._timer = time.monotonic(), self._timer.when, None
        if (overslept := now - due) > OVERSLEPT:
            # After Ctrl-Z, say. The answer may have been waiting for us, so the clocks start again.
            self._silent_at = now + self._limits.timeout
            self._late_at += overslept + self._limits.timeout
        if now >= self._silent_at:
            self._on_expiry(FetchError(*self._error))
        elif now < self._late_at:
            self._timer = self._loop.call_at(min(self._silent_at, self._late_at), self._check)
        elif self._limits.max_time:
            self._on_expiry(FetchError(Fault.OVERTIME, "took too long"))
        else:
            message = f"slower than {LEAST_SPEED} bytes a second"
            self._on_expiry(FetchError(Fault.TOO_SLOW, message))
