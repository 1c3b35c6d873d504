"""A window in which a person logs in. It is an ordinary browser, which talks to the web itself."""

import asyncio
import os
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from spider.browser.chromium import open_chromium
from spider.config.cookies import Cookie, cookie_from, storage_in
from spider.content.urls import normalize
from spider.errors import SpiderError
from spider.logging_in.result import BrowserState
from spider.logging_in.site import NamedSite

if TYPE_CHECKING:
    from playwright.async_api import BrowserContext

TICK = 0.25  # seconds


def has_display() -> bool:
    return bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


async def through_window(site: NamedSite) -> BrowserState:
    """Whoever quits Chromium takes its state along, so that is read all the while."""
    from playwright.async_api import Error

    async with open_chromium([], has_window=True) as chromium:
        context = await chromium.new_context()
        context.on("dialog", lambda _: None)  # Else Playwright would dismiss it for the person.
        page = await context.new_page()
        state = BrowserState([], {}, [], await page.evaluate("navigator.userAgent"))
        try:
            await page.goto(site.url, wait_until="commit", timeout=0)
        except Error as error:
            if not page.is_closed() and "ERR_ABORTED" not in error.message:
                cause = error.message.splitlines()[0].removeprefix("Page.goto: ")
                raise SpiderError(f"the window could not open the site: {cause}") from None
        while context.pages:
            with suppress(Error, TimeoutError):  # A page may be moving on, or showing a dialog.
                await asyncio.wait_for(_read_into(state, context, site), 1)
            await asyncio.sleep(TICK)
        with suppress(Error):
            last = await state_of(context)
            state = state._replace(cookies=last.cookies, storage=state.storage | last.storage)
    return state


async def state_of(context: "BrowserContext") -> BrowserState:
    state = await context.storage_state()
    return BrowserState(_cookies_in(state["cookies"]), storage_in(state), [])


async def _read_into(state: BrowserState, context: "BrowserContext", site: NamedSite) -> None:
    state.cookies[:] = _cookies_in(await context.cookies())
    for page in context.pages:
        if (url := normalize(page.url)) and site.holds(url):
            state.pages[:] = dict.fromkeys([url, *state.pages])
            origin, items = await page.evaluate("[location.origin, {...localStorage}]")
            state.storage[origin] = items


def _cookies_in(listed: list[Any]) -> list[Cookie]:
    return [cookie_from("the browser", fields) for fields in listed]
