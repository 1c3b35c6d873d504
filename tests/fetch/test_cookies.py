"""The cookie jar, which workers fill while the loop reads it."""

import pytest

from spider.fetch.cookies import Cookies
from tests.support.races import interleavings


def test_two_workers_that_bring_the_first_cookies_fill_one_jar():
    def bring(line):
        return lambda cookies: cookies.take("http://a.test/", [line])

    for cookies, _ in interleavings(Cookies, bring("a=1"), bring("b=2")):
        assert sorted(cookie.name for cookie in cookies.all()) == ["a", "b"]


def after(*lines, url="http://shop.example.org/", then=None):
    cookies = Cookies()
    for line in lines:
        cookies.take(url, [line])
    return cookies.header_for(then or url)


@pytest.mark.parametrize(
    ("date", "is_kept"),
    [
        ("Thu, 01-Jan-70 00:00:01 GMT", False),
        ("Wed, 31 Dec 1969 23:59:59 GMT", False),
        ("Sun Nov  6 08:49:37 1994", False),
        ("6 november 1994 8:49:37", False),
        ("Tue, 01-Jan-69 00:00:01 GMT", True),
        ("Sun, 06 Xyz 1994 08:49:37 GMT", True),
        ("Wed, 31 Feb 1994 08:49:37 GMT", True),
    ],
)
def test_dates_are_read_as_browsers_do(date, is_kept):
    assert after("a=1", f"a=2; Expires={date}") == ("a=2" if is_kept else None)


@pytest.mark.parametrize(
    ("host", "domain", "sibling"),
    [
        ("www.coop.ch", ".coop.ch", "shop.coop.ch"),
        ("www.jobs.cz", "jobs.cz", "m.jobs.cz"),
        ("a.co.uk", ".co.uk", None),
        ("ada.github.io", "github.io", None),
    ],
)
def test_a_cookie_may_be_for_any_domain_but_a_public_suffix(host, domain, sibling):
    then = f"http://{sibling or 'other.' + domain.lstrip('.')}/"
    assert after(f"a=1; Domain={domain}", url=f"http://{host}/", then=then) == (sibling and "a=1")


def test_of_too_many_cookies_the_oldest_go():
    pairs = after(*(f"c{999 - n}=1" for n in range(200)), "z=new").split("; ")
    assert (len(pairs), "z=new" in pairs, "c800=1" in pairs, "c999=1" in pairs) == (
        180,
        True,
        True,
        False,
    )


def test_a_value_keeps_its_last_byte():
    assert after("a=voil\xc3\xa0") == "a=voil\xc3\xa0"
