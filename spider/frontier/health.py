"""When to rest a failing host, and when to give up on it. One good answer clears the record."""

import math
from collections import Counter

from spider.frontier.options import FrontierOptions
from spider.frontier.pace import Feedback, Pace, ServerSignal, backoff

FAILING_URLS = 16  # different ones in a row
TIMEOUTS = 8  # in a row; each is slow, so fewer will do
SUSPECT_URLS = 3  # from here on it may be the host, and not just some URLs
LEAST_CONNECT_TRIES = 3  # for a host that has answered before
LONGEST_SHORT_REST = 0.5  # a 503 or a reset is often about one URL, whereas a 429 is about us


class Health:
    """Guarded by the frontier's queue lock."""

    def __init__(self, options: FrontierOptions) -> None:
        self._options = options
        self.is_sound = False  # Its last fetch was answered, so there is nothing on the record.
        self._has_answered = False
        self._failures: Counter[str] = Counter()
        self._failed_connects = self._long_waits = self._timeouts = 0
        self._last_failed_connect = -math.inf

    @property
    def is_suspect(self) -> bool:
        return len(self._failures) >= SUSPECT_URLS

    def is_hopeless(self, url: str, feedback: Feedback, pace: Pace, now: float) -> bool:
        """Note one more fetch, and pause the host if it needs a rest."""
        signal, retries = feedback.signal, self._options.retries
        self.is_sound = signal is ServerSignal.FINE
        if signal is ServerSignal.FINE:
            self._has_answered = True
            self._failures.clear()
            self._failed_connects = self._long_waits = self._timeouts = 0
            return False
        if signal is ServerSignal.UNREACHABLE:
            if feedback.started >= self._last_failed_connect:  # those that overlap count as one
                self._failed_connects += 1
                self._last_failed_connect = now
                pace.pause(now + backoff(self._failed_connects), "cannot connect")
            least = LEAST_CONNECT_TRIES if self._has_answered else 0
            return self._failed_connects >= max(retries + 1, least)
        if signal is ServerSignal.NOTHING:
            return False

        self._failures[url] += 1
        if signal is ServerSignal.TIMEOUT:
            self._timeouts += 1
        if (feedback.retry_after or 0) > self._options.max_wait:
            self._long_waits += 1
        rest = backoff(len(self._failures)) / 4
        if signal is ServerSignal.TOO_MANY and feedback.retry_after is None:
            pace.pause(now + rest, "HTTP 429")
        elif signal is not ServerSignal.TIMEOUT and self.is_suspect:
            pace.pause(now + min(rest, LONGEST_SHORT_REST), "failures in a row")
        # A short outage fails many URLs at once, so one must also have used up its retries.
        outlasted = len(self._failures) >= FAILING_URLS and max(self._failures.values()) > retries
        is_mute = self._timeouts >= TIMEOUTS and self.is_suspect
        return outlasted or is_mute or self._long_waits > 1
