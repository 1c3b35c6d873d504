"""Which URLs are copies, forms and switches."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spider.policy import clutter

PARAMETERS = ["id=7", "page=2", "q=sort", "sort=date", "replytocom=3", "utm_medium=x", "C=N", ""]


@given(st.lists(st.sampled_from(PARAMETERS), min_size=1), st.sampled_from("&;"))
def test_the_real_page_keeps_every_other_parameter_in_its_place(parameters, separator):
    listing = "http://h/list"
    real = clutter.real_page(f"{listing}?{separator.join(parameters)}")
    kept = [each for each in parameters if each not in ("replytocom=3", "utm_medium=x")]
    assert real == (f"{listing}?{separator.join(kept)}" if kept else listing)


@pytest.mark.parametrize(
    ("target", "is_form"),
    [
        ("/blog/xmlrpc.php?rsd", True),
        ("/w/index.php?title=Special%3AUserLogin", True),
        ("/doku.php?id=start&do=login", True),
        ("/users/sign_in?redirect_to=%2Fa", True),
        ("/accounts/login/?next=/", True),
        ("/index.php?page=register&returnto=Main_Page", True),
        ("/login?from=index.php", True),
        ("/w/index.php?hidebots=0&title=Spezial%3ALetzte_%C3%84nderungen", True),
        ("/index.php?title=Special:RecentChanges&limit=50&from=20260301020304", True),
        ("/index.php?title=Special:RecentChanges", False),
        ("/index.php?title=Special:WhatLinksHere/A&from=812", False),
        ("/index.php?title=Forecast&days=3", False),
        ("/index.php?title=Forecast:+Paris&days=3", False),
        ("/index.php?title=Paris%20at%2012:00&days=3", False),
        ("/w/api.php?hidebots=1&days=7&action=feedrecentchanges", False),
        ("/docs/login.html", False),
        ("/go?next=/login", False),
        ("/search?q=password&from=20", False),
        ("/blog/choosing-a-password?from=sidebar", False),
        ("/land-register/?next=41", False),
    ],
)
def test_forms_and_services(target, is_form):
    assert clutter.is_form_or_service(f"http://h{target}") is is_form
