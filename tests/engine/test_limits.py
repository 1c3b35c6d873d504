"""The rate limit."""

import pytest

from spider.engine.limits import Limits


def test_the_rate_limit_charges_each_byte():
    limits = Limits(tls=None, rate=1000)
    assert limits.pause_after(100, now=50) == pytest.approx(0)
    assert limits.pause_after(2000, now=50) == pytest.approx(2)
    assert limits.pause_after(500, now=52) == pytest.approx(0.5)
