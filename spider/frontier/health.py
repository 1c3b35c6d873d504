"""When to rest a failing host, and when to give up on it. One good answer clears the record."""

import math

from spider.config.options import Settings
from spider.frontier.pace import Feedback, Pace, Sign, backoff

PATIENCE = 16  # different URLs that may fail in a row; a timeout, being slow, counts twice
LEAST_CONNECT_TRIES = 3  # for a host that has answered before
LONGEST_REST_AFTER_503 = 1.0  # a 503 is often about one URL, whereas a 429 is about us


class Health:
    """Guarded by the frontier's queue lock."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._has_answered = False
        self._failing: dict[str, int] = {}
        self._failed_connects = self._long_waits = 0
        self._last_failed_connect = -math.inf

    def is_hopeless(self, url: str, feedback: Feedback, pace: Pace, now: float) -> bool:
        """Note one more fetch, and pause the host if it needs a rest."""
        sign = feedback.sign
        if sign is Sign.FINE:
            self._has_answered = True
            self._failing.clear()
            self._failed_connects = self._long_waits = 0
        elif sign is Sign.UNREACHABLE:
            if feedback.started >= self._last_failed_connect:  # those that overlap count as one
                self._failed_connects += 1
                self._last_failed_connect = now
                pace.pause(now + backoff(self._failed_connects), "cannot connect")
            tries = self._settings.retries + 1
            return self._failed_connects >= max(tries, LEAST_CONNECT_TRIES * self._has_answered)
        elif sign is not Sign.NOTHING:
            self._failing[url] = 2 if sign is Sign.TIMEOUT else 1
            rest = backoff(len(self._failing)) / 4
            if feedback.retry_after is not None:
                self._long_waits += feedback.retry_after > self._settings.max_wait
            elif sign is Sign.TOO_MANY:
                pace.pause(now + rest, "HTTP 429")
            elif sign is Sign.UNAVAILABLE and len(self._failing) > 1:
                pace.pause(now + min(rest, LONGEST_REST_AFTER_503), "server unavailable")
        return sum(self._failing.values()) >= PATIENCE or self._long_waits > 1
