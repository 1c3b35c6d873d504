"""Which rule of robots.txt wins (RFC 9309, 2.2.2)."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spider.core.robots import Robots

PATTERNS = st.from_regex(r"/[ab/*]{0,5}\$?", fullmatch=True)


@given(st.lists(st.tuples(PATTERNS, st.booleans()), max_size=6), st.text("ab/", max_size=6))
def test_the_longest_rule_wins_and_allow_wins_a_tie(rules, path):
    lines = [f"{'Allow' if allows else 'Disallow'}: {pattern}" for pattern, allows in rules]
    matching = [
        (len(pattern), allows)
        for pattern, allows in rules
        if re.match(pattern.replace("*", ".*"), f"/{path}")
    ]
    robots = Robots("\n".join(["User-agent: *", *lines]), 0)
    assert robots.allows(f"http://h/{path}") is max(matching, default=(0, True))[1]


@pytest.mark.parametrize(
    ("rules", "target", "allowed"),
    [
        ("Disallow: /café", "/caf%c3%a9/menu", False),
        ("Disallow: /a%3Fb", "/a?b", True),
        ("Disallow: /*.php$", "/a.php?id=1", True),
        ("Disallow: /\nAllow: /docs/index.html", "/docs/", False),
        ("Disallow: /a\nUser-agent: other\nAllow: /\nUser-agent: *\nDisallow: /b", "/b", False),
        ("Dissallow /a # a slip", "/a", False),
        ("Disallow: /" + "*a" * 50 + "b", "/" + "a" * 5000, True),
    ],
    ids=range(7),
)
def test_rules_as_owners_write_them(rules, target, allowed):
    assert Robots(f"User-agent: *\n{rules}", 0).allows(f"http://h{target}") is allowed
