"""The rate limit."""

import time
from contextlib import closing

import pytest

from spider.engine.limits import Limits, Watchdog
from spider.engine.loop import Loop


def test_the_rate_limit_charges_each_byte():
    limits = Limits(tls=None, rate=1000)
    assert limits.pause_after(100, now=50) == pytest.approx(0)
    assert limits.pause_after(2000, now=50) == pytest.approx(2)
    assert limits.pause_after(500, now=52) == pytest.approx(0.5)


def test_a_watchdog_that_has_fired_can_be_armed_again():
    with closing(Loop()) as loop:
        fired = []

        def on_expiry(error):
            fired.append(error)
            watchdog.fetching() if len(fired) < 2 else loop.stop()

        watchdog = Watchdog(loop, Limits(None, timeout=0.01), on_expiry)
        watchdog.fetching()
        loop.call_at(time.monotonic() + 30, loop.stop)
        loop.run()
    assert len(fired) == 2
