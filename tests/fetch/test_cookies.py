"""The cookie jar, which workers fill while the loop reads it."""

from spider.fetch.cookies import Cookies
from tests.support.races import interleavings


def test_two_workers_that_bring_the_first_cookies_fill_one_jar():
    def bring(line):
        return lambda cookies: cookies.take("http://a.test/", [line])

    for cookies, _ in interleavings(Cookies, bring("a=1"), bring("b=2")):
        assert sorted(cookie.name for cookie in cookies.all()) == ["a", "b"]
