"""One page, opened only to be looked at: its text and its pixels."""

import base64
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from spider.browser.chromium import Chromium
from spider.browser.relaying import Answerer, Traffic
from spider.browser.visit import PROBE
from spider.views.site import no_worker

if TYPE_CHECKING:
    from playwright.async_api import Page

WIDTH, HEIGHT = 1280, 4096  # So much of a page is compared.
SCREEN, TILE = 1024, 16
_STEPS = files(__package__).joinpath("view.js").read_text("utf-8")


def filling_storage(storage: dict[str, dict[str, str]]) -> str:
    """A prelude that gives each origin its local storage."""
    items = f"Object.entries({json.dumps(storage)}[location.origin] ?? {{}})"
    return f"for (const item of {items}) localStorage.setItem(...item);"


@asynccontextmanager
async def open_view(
    chromium: Chromium, address: str, answerer: Answerer | None = None, prelude: str = ""
) -> AsyncIterator["View"]:
    """The probe keeps it from going anywhere else."""
    async with await chromium.new_context() as context:
        await context.add_init_script(prelude + no_worker() + PROBE)
        page = await context.new_page()
        with closing(Traffic(page)) as traffic:
            if answerer:
                await traffic.answer_by(answerer)
            response = await page.goto(address, wait_until="domcontentloaded", timeout=0)
            view = View(page, response.status if response else 0)
            await view.take_step("loadPicturesNow")
            await traffic.settle()
            yield view


class View:
    def __init__(self, page: "Page", status: int) -> None:
        self.status = status
        self._page = page

    @property
    def url(self) -> str:
        return self._page.url

    async def markup(self) -> str:
        return await self._page.content()

    async def take_step(self, *step: object) -> Any:
        return await self._page.evaluate(_STEPS, list(step))

    async def screenshot(self, top: int = 0) -> str:
        """One screen, for people to look at."""
        top = min(top, max(await self.take_step("height") - SCREEN, 0))
        clip: Any = {"x": 0, "y": top, "width": WIDTH, "height": SCREEN}
        jpeg = await self._page.screenshot(
            type="jpeg", quality=45, animations="disabled", full_page=bool(top), clip=clip
        )
        return base64.b64encode(jpeg).decode()

    async def pixels(self) -> str:
        png = await self._page.screenshot(
            full_page=True,
            clip={"x": 0, "y": 0, "width": WIDTH, "height": HEIGHT},
            animations="disabled",
        )
        return base64.b64encode(png).decode()


async def differing_tiles(chromium: Chromium, one: str, other: str) -> set[int]:
    if one == other:
        return set()
    async with await chromium.new_context() as context:
        blank = View(await context.new_page(), 0)  # A site's scripts could meddle with its own.
        return set(await blank.take_step("differingTiles", one, other, WIDTH, HEIGHT, TILE))
