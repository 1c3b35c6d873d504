"""`spider login --user`: fills in the site's form in a Chromium that has no window.

Every request is made by our own loop. From the moment that the password is typed, the page can
reach the named site and nothing else, so not even its scripts can take the password elsewhere.
"""

import asyncio
from contextlib import closing, suppress
from enum import Enum, auto
from importlib.resources import files
from typing import TYPE_CHECKING, Any, NamedTuple

from spider.browser import relaying
from spider.browser.chromium import Chromium
from spider.browser.relaying import Asked, Traffic
from spider.content.urls import host_of, normalize, origin_of
from spider.errors import SpiderError
from spider.fetch.relay import Relay, Relayed
from spider.logging_in.mark import offer_in, only_reads
from spider.logging_in.result import BrowserState, Refused
from spider.logging_in.site import NamedSite
from spider.logging_in.window import state_of
from spider.policy import marks, words
from spider.policy.actions import signs_in
from spider.policy.calls import Call
from spider.policy.disaster import looks_like_login
from spider.policy.trackers import is_tracker

if TYPE_CHECKING:
    from playwright.async_api import ElementHandle, JSHandle, Page

USUAL_FORM = "/login"  # Many sites that link to no form lead there from this.
MOST_WAYS = 3
WORDS_OF_A_FORM = 60  # on a page that has little else
PATIENCE = 8  # times that a page may fall quiet before it has reacted
_FINDER = files(__package__).joinpath("form.js").read_text("utf-8")
_PRESS = "button => (button.click(), new Promise(done => setTimeout(done)))"
_NOT_RELAYED = ("accept-encoding", "user-agent", "referer", "origin", "host", "content-length")


class Stage(Enum):
    LOOKING = auto()
    TYPED = auto()  # The password is on the page.
    PAST = auto()  # The form has led to another page, whose scripts have our login.


class Found(NamedTuple):
    step: str  # "password", "name", "perhaps name" or none
    handle: "JSHandle"

    async def element(self, name: str) -> "ElementHandle | None":
        return (await self.handle.get_property(name)).as_element()

    async def value(self, name: str) -> Any:
        return await (await self.handle.get_property(name)).json_value()


async def through_form(
    chromium: Chromium, site: NamedSite, user: str, password: str
) -> BrowserState:
    async with await chromium.new_context(user_agent=site.settings.user_agent) as context:
        page = await context.new_page()
        with site.relay(None) as relay, closing(Traffic(page)) as traffic:
            filler = _Filler(site, relay, page, traffic)
            await traffic.answer_by(filler.answer)
            await filler.log_in(user, password)
        return (await state_of(context))._replace(pages=[normalize(page.url) or site.url])


async def _type(field: "ElementHandle", text: str) -> None:
    await field.focus()  # A field may be read-only until then, to keep browsers from filling it.
    await field.fill(text)


class _Filler:
    """It belongs to the browser's thread."""

    def __init__(self, site: NamedSite, relay: Relay, page: "Page", traffic: Traffic) -> None:
        self._site, self._relay, self._page, self._traffic = site, relay, page, traffic
        self._stage = Stage.LOOKING
        self._sent = 0  # requests that a form or a script has made of the site
        self._obstacle = ""  # the last thing that kept a page from opening

    async def log_in(self, user: str, password: str) -> None:
        form = await self._find_form()
        if name := await form.element("name"):
            await _type(name, user)
        if form.step != "password":
            await self._submit(form, "name")
            form = await self._second_step()
            if form.step != "password":
                raise self._failure(f"the site asked for no password after the name {user!r}")
        self._stage, self._obstacle = Stage.TYPED, ""
        if field := await form.element("password"):
            await _type(field, password)
        await self._submit(form, "password")
        has_form = await self._has_form_after(form)
        if has_form and offer_in(self._page.url, await self._page.content()) != marks.OFFERS_LOGOUT:
            if self._obstacle or not self._sent:
                self._obstacle = self._obstacle or "its form could not be sent"
                raise self._failure("the login did not go through")
            raise Refused(f"the site did not accept the name {user!r} with this password")

    async def answer(self, asked: Asked) -> Relayed:
        is_page, is_own = asked.destination == "document", self._site.holds(asked.url)
        if not is_own and (is_page or asked.body is not None):
            if self._stage is not Stage.PAST and not is_tracker(asked.url):
                self._obstacle = (
                    f"it leads to {origin_of(asked.url)}, and the password goes only to"
                    f" {origin_of(self._site.url)}"
                )
            return Relayed()
        if not self._may_ask(asked):
            return Relayed()
        if is_page and asked.body is None and self._stage is not Stage.LOOKING:
            self._stage = Stage.PAST if self._sent else self._stage
            if {sign.word for sign in signs_in(asked.url, logged_in=True)} == {"admin"}:
                return Relayed(200, [("Content-Type", "text/html")])  # Opening it may make a draft.
        self._sent += is_page or asked.destination == "empty"
        headers = {k: v for k, v in asked.headers.items() if k not in _NOT_RELAYED}
        body = None if asked.body is None else asked.body.decode("latin-1")
        answer = await relaying.fetch(self._relay, asked, Call(headers, body))
        if not answer.status and (is_page or body is not None):
            self._obstacle = str(answer.reason)
        return answer

    def _may_ask(self, asked: Asked) -> bool:
        if not self._site.holds(asked.url):
            return self._stage is Stage.LOOKING and self._site.may_embed(asked.url)
        is_page = asked.destination == "document"
        return self._stage is not Stage.PAST or is_page or only_reads(self._site, asked)

    # Finding the form

    async def _find_form(self) -> Found:
        site = self._site
        status = await self._open(site.url)
        if not status:
            raise self._failure(f"could not open {site.url}")
        found = await self._look()
        is_turned_away = status in (401, 403) or looks_like_login(
            normalize(self._page.url) or site.url
        )
        if found.step in ("password", "name") or (found.step and is_turned_away):
            return found
        first, ways = found, await self._ways_in(found)
        is_bare = first.step and await first.value("words") <= WORDS_OF_A_FORM
        if is_bare and not ways:
            return first
        for way in [*ways[:MOST_WAYS], origin_of(site.url) + USUAL_FORM]:
            if isinstance(way, str):
                is_open = 0 < await self._open(way) < 404
            else:
                is_open = await self._press(first, way)
            found = await self._look()
            is_plain = found.step in ("password", "name")
            if is_open and (
                is_plain or (found.step and await found.value("words") <= WORDS_OF_A_FORM)
            ):
                return found
        raise self._failure(f"found no form to log in with at {site.url}, or by its links")

    async def _ways_in(self, found: Found) -> list[int | str]:
        """The numbers of buttons, which last only as long as the page, and then addresses."""
        buttons, links = list[int | str](), list[int | str]()
        here = normalize(self._page.url)
        for number, (href, label) in enumerate(await found.value("labels")):
            url, says_so = normalize(href), " ".join(label.lower().split()) in words.LOGGING_IN
            if not url or (url == here and "#" in href):
                buttons += [number] * says_so
            elif url != here and (says_so or (looks_like_login(url) and self._site.holds(url))):
                is_way_out = any("out" in sign.word for sign in signs_in(url, logged_in=False))
                links += [url] * (not is_way_out)
        return list(dict.fromkeys(buttons + links))

    async def _open(self, url: str) -> int:
        from playwright.async_api import Error

        try:
            response = await self._page.goto(url, wait_until="domcontentloaded", timeout=0)
        except Error:
            return 0
        await self._traffic.settle()
        return response.status if response else 0

    async def _press(self, found: Found, number: int) -> bool:
        from playwright.async_api import Error

        with suppress(Error):
            await found.handle.evaluate("(found, number) => found.ways[number].click()", number)
            await self._traffic.settle()
            return True
        return False

    async def _look(self) -> Found:
        """In the page itself, or in a frame of the same site that asks for the password."""
        from playwright.async_api import Error

        while True:
            with suppress(Error):  # The page has just moved on.
                own = [f for f in self._page.frames[1:] if self._site.holds(f.url)]
                found = []
                for frame in [self._page.main_frame, *own]:
                    handle = await frame.evaluate_handle(_FINDER, sorted(words.LOGGING_IN))
                    found.append(Found(await handle.evaluate("found => found.step"), handle))
                return next((each for each in found if each.step == "password"), found[0])
            await asyncio.sleep(relaying.TICK)

    # Sending it

    async def _submit(self, form: Found, last: str) -> None:
        """Once, by its button or else by Enter. A button that only shows the password is not it."""
        from playwright.async_api import Error

        field, buttons = await form.element(last), await form.handle.get_property("buttons")
        assert field
        self._sent = 0
        with suppress(Error):  # The page may be gone before Playwright has its answer.
            for button in (await buttons.get_properties()).values():
                before = await field.get_attribute("type")
                await button.evaluate(_PRESS)
                if await field.get_attribute("type") == before:
                    break
                await button.evaluate(_PRESS)
            else:
                await field.press("Enter", timeout=0)
        await self._traffic.settle()

    async def _second_step(self) -> Found:
        for _ in range(PATIENCE):
            if (found := await self._look()).step == "password":
                break
            await self._traffic.settle()
        return found

    async def _has_form_after(self, sent: Found) -> bool:
        """A script may take its time. A new page that has the form again is the site's answer."""
        from playwright.async_api import Error

        for _ in range(PATIENCE):
            if (await self._look()).step != "password" and self._sent:
                return False
            try:
                await sent.value("step")
            except Error:
                break
            await self._traffic.settle()
        return True

    def _failure(self, what: str) -> SpiderError:
        because = f": {self._obstacle}" if self._obstacle else ""
        return SpiderError(
            f"{what}{because}. Name the page on {host_of(self._site.url)} that has the form, or"
            " leave out --user to log in by hand"
        )
