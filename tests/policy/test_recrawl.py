"""When a URL is due again."""

from spider.policy import recrawl


def test_intervals_adapt_within_bounds():
    assert recrawl.next_interval(1000, recrawl.SHRINK) == 800
    assert recrawl.next_interval(61, recrawl.SHRINK) == recrawl.SHORTEST
    assert recrawl.next_interval(recrawl.LONGEST, recrawl.GROW) == recrawl.LONGEST
    assert recrawl.next_interval(-5, recrawl.GROW) == -5
