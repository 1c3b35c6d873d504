"""The rules of robots.txt."""

import pytest

from spider.core import robots


@pytest.mark.parametrize(
    ("agent", "binds"),
    [
        ("Spider/1.0", True),
        ("*", True),
        ("spi", False),
        ("spider-x", False),
        ("spider360", False),
        ("mybot", True),
    ],
)
def test_a_robots_group_binds_by_our_exact_name(agent, binds):
    assert (
        robots.Robots(f"User-agent: {agent}\rDisallow: /\rAllow: /index.html", 0, "MyBot/2").allows(
            "http://h/"
        )
        is not binds
    )
