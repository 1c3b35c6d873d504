"""How hard one server may be worked. Values in, values out: the caller brings the time.

The window is the number of requests that may be open at once. As in TCP, it opens quickly at
first, halves when the server shows strain, and then opens slowly.
"""

import math
from dataclasses import dataclass
from enum import Enum, auto

from spider.frontier.ceiling import USUAL, Ceiling
from spider.frontier.options import FrontierOptions
from spider.policy.reasons import Reason

OPENING_STEPS = 4  # answers until the window is wide open
SLOW_FACTOR, SLOW_MARGIN = 3.0, 0.1  # latency above factor * usual + margin is strain
SMOOTHING = 0.2
FIRST_BACKOFF, LONGEST_BACKOFF = 0.5, 30.0


class ServerSignal(Enum):
    """What one fetch says about the server."""

    FINE = auto()  # it answered, even if with an error about that one URL
    NOTHING = auto()
    UNREACHABLE = auto()
    TIMEOUT = auto()
    DROPPED = auto()
    UNAVAILABLE = auto()  # 502, 503 or 504
    TOO_MANY = auto()  # 429


@dataclass(slots=True)
class Feedback:
    signal: ServerSignal
    started: float
    sent: float = 0.0
    latency: float = 0.0
    retry_after: float | None = None
    most_streams: int = 0  # the server's own limit, if it spoke HTTP/2
    is_page: bool = False
    cause: Reason | None = None  # if it went badly


def backoff(failures: int) -> float:
    return float(min(FIRST_BACKOFF * 2 ** min(failures - 1, 16), LONGEST_BACKOFF))


class Pace:
    """Guarded by the frontier's queue lock."""

    def __init__(self, options: FrontierOptions) -> None:
        self.window = 1.0
        self.in_flight = 0
        self.not_before = -math.inf
        self.delay = options.delay
        self.why_paused = self.why_narrow = ""
        self._why_delayed = "--delay"
        self._options = options
        self._ceiling = Ceiling()
        self._most = options.per_host or USUAL
        self._last_start = self._last_narrowed = -math.inf
        self._latency: float | None = None
        self._usual_latency = math.inf

    @property
    def is_full(self) -> bool:
        return self.in_flight >= int(self.window)

    def take_over(self, window: float, strained: bool, rest: float, now: float) -> None:
        """Go on from another process, whose last request may have started only just now."""
        self.window = min(window, self._most)
        self.why_narrow = "strain in the last round" if strained else ""
        self.pause(
            now + max(rest, self.delay), self._why_delayed if self.delay > rest else "back-off"
        )

    def obey_crawl_delay(self, seconds: float) -> None:
        if (seconds := min(seconds, self._options.max_wait)) > self.delay:
            self.delay, self._why_delayed = seconds, "Crawl-delay"
            self.pause(self._last_start + seconds, self._why_delayed)

    def pause(self, until: float, why: str) -> None:
        if until > self.not_before:
            self.not_before, self.why_paused = until, why

    def start(self, now: float) -> None:
        self.in_flight += 1
        self._last_start = now
        self.pause(now + self.delay, self._why_delayed)

    def finish(self, feedback: Feedback, now: float) -> None:
        self.in_flight -= 1
        options = self._options
        # Connecting took a while, and the server counts from when the request arrived.
        self._last_start = max(self._last_start, feedback.sent)
        self.pause(self._last_start + self.delay, self._why_delayed)
        if options.delay_factor:
            wait = options.delay_factor * (now - feedback.started)
            self.pause(now + min(wait, options.max_wait), "--delay-factor")
        if feedback.retry_after is not None and feedback.retry_after <= options.max_wait:
            self.pause(now + feedback.retry_after, "Retry-After")

        self._follow_ceiling(feedback, now)
        if feedback.signal is ServerSignal.FINE:
            if self._latency_has_risen(feedback.latency):
                self._narrow(feedback, now, "answers are slowing")
            else:
                self._widen()
        elif feedback.signal in _STRAIN:
            self._narrow(feedback, now, _STRAIN[feedback.signal])

    def _follow_ceiling(self, feedback: Feedback, now: float) -> None:
        """Over HTTP/1.1 each request takes a connection, so a fall back on it must narrow us."""
        self._most = self._options.per_host or USUAL
        if feedback.most_streams and not self._options.per_host:
            if feedback.signal is ServerSignal.FINE:
                in_flight = self.in_flight + 1
                self._ceiling.note(
                    feedback.latency, feedback.is_page, feedback.started, in_flight, now
                )
            self._most = self._ceiling.value
        self._most = min(self._most, feedback.most_streams or self._most)
        self.window = min(self.window, self._most)

    def _latency_has_risen(self, latency: float) -> bool:
        before = latency if self._latency is None else self._latency
        self._latency = before + SMOOTHING * (latency - before)
        self._usual_latency = min(self._usual_latency, self._latency)
        if self.window < 2 and not self.in_flight:
            # Slow with one request at a time: then these pages are slow, and we are not the cause.
            self._usual_latency += SMOOTHING * (self._latency - self._usual_latency)
        return min(latency, self._latency) > SLOW_FACTOR * self._usual_latency + SLOW_MARGIN

    def _widen(self) -> None:
        most = self._most
        step = 1 / self.window if self.why_narrow else math.ceil(most / OPENING_STEPS)
        self.window = min(self.window + step, most)
        if self.window == most:
            self.why_narrow = ""

    def _narrow(self, feedback: Feedback, now: float, why: str) -> None:
        if feedback.started >= self._last_narrowed:  # else it tells of the window before
            self.window = max(self.window / 2, 1.0)
            self._last_narrowed, self.why_narrow = now, why


_STRAIN = {
    ServerSignal.UNREACHABLE: "cannot connect",
    ServerSignal.TIMEOUT: "timeouts",
    ServerSignal.UNAVAILABLE: "server unavailable",
    ServerSignal.TOO_MANY: "too many requests",
}
