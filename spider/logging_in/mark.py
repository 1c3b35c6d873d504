"""Whether a login makes a difference: opens a page with it and without it, as a crawl would.

The pages' scripts run, since only they send a token that lies in local storage.
"""

import asyncio
import re
from functools import partial

from spider.browser import relaying
from spider.browser.chromium import Chromium
from spider.browser.relaying import Asked
from spider.browser.view import filling_storage, open_view
from spider.content import types
from spider.content.urls import normalize
from spider.crawler.credentials import Entry
from spider.fetch.asking import answer_in
from spider.fetch.cookies import Jars
from spider.fetch.relay import Relay, Relayed
from spider.logging_in.site import NamedSite
from spider.policy import words
from spider.policy.buttons import shows_action
from spider.policy.calls import Call
from spider.policy.marks import OFFERS_LOGIN, OFFERS_LOGOUT, traits_of

MOST_WORDS = 50
LONGEST_LOOK = 90  # seconds
# An application may show its frame for any token, and learn only from its API that ours is stale.
MET_A_401 = " met a 401"


async def find_mark(
    chromium: Chromium, site: NamedSite, pages: list[str], *, is_by_password: bool
) -> Entry | None:
    """On the first of these pages that has one. Words may differ by chance, so it looks twice."""
    for page in pages:
        member, visitor = await _both_views(chromium, site, page)
        if not member or member == visitor:
            continue
        member_again, visitor_again = await _both_views(chromium, site, page)
        gained = (member & member_again) - visitor - visitor_again
        lost = (visitor & visitor_again) - member - member_again
        # A page that only says more, and still offers to log in, may be saying that we failed to.
        is_in_doubt = is_by_password and OFFERS_LOGIN in member and visitor and not lost
        if member_again and (gained or lost) and not is_in_doubt:
            return Entry(site.url, "", page, *(sorted(w)[:MOST_WORDS] for w in (gained, lost)))
    return None


async def still_has_mark(chromium: Chromium, site: NamedSite, entry: Entry) -> bool:
    """If in doubt it has not, since that costs only a login."""
    traits = await _traits(chromium, site, entry.page, is_member=True)
    astray = len(set(entry.gained) - traits) + len(traits.intersection(entry.lost))
    is_shown = bool(traits) and MET_A_401 not in traits
    return is_shown and astray <= (len(entry.gained) + len(entry.lost)) // 10


def offer_in(url: str, markup: str) -> str:
    """Whether the page offers to log out, to log in, or neither."""
    page, address = markup.encode(errors="replace"), normalize(url) or "http://page.invalid/"
    traits = answer_in(address, page, "text/html; charset=utf-8", types.HTML).traits
    if OFFERS_LOGOUT in traits:
        return OFFERS_LOGOUT
    labels = {
        label.strip().lower() for label in re.findall(r">([^<>]{2,30})</(?:a|button)>", markup)
    }
    return OFFERS_LOGIN if OFFERS_LOGIN in traits or labels & words.LOGGING_IN else ""


def only_reads(site: NamedSite, asked: Asked) -> bool:
    if not (
        site.holds(asked.url) or (asked.destination != "document" and site.may_embed(asked.url))
    ):
        return False
    call = Call.of(asked.headers, asked.body)
    is_read = not call or call.only_reads(may_post=False)
    return is_read and not shows_action(asked.url, asked.destination, logged_in=True)


async def _both_views(
    chromium: Chromium, site: NamedSite, page: str
) -> tuple[frozenset[str], frozenset[str]]:
    return await asyncio.gather(
        _traits(chromium, site, page, is_member=True),
        _traits(chromium, site, page, is_member=False),
    )


async def _traits(
    chromium: Chromium, site: NamedSite, page: str, *, is_member: bool
) -> frozenset[str]:
    """Empty if the page is not shown."""
    from playwright.async_api import Error

    login = site.credentials
    prelude = filling_storage(login.storage) if is_member else ""
    met: set[str] = set()
    with site.relay(login.jars if is_member else Jars.of()) as relay:
        try:
            answerer = partial(_answer, site, relay, met)
            async with (
                asyncio.timeout(LONGEST_LOOK),
                open_view(chromium, page, answerer, prelude) as view,
            ):
                text, _ = await view.take_step("read")
                site.is_its_form |= is_member and page == site.url and view.url != page
                offer = offer_in(view.url, await view.markup())
                return traits_of(text, offer) | met if view.status < 400 else frozenset()
        except (Error, TimeoutError):
            return frozenset()


async def _answer(site: NamedSite, relay: Relay, met: set[str], asked: Asked) -> Relayed:
    is_named = asked.url == site.url and asked.body is None
    if not (is_named or only_reads(site, asked)):
        return Relayed()
    answer = await relaying.fetch(relay, asked, asked.call)
    if answer.status == 401 and site.holds(asked.url):
        met.add(MET_A_401)
    return answer
