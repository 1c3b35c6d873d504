"""`--live`: opens a page in the mirror and on the site, and compares their text and pixels.

Whatever seems to differ is looked at again. What changes from one look to the next, as a counter
or a picture of the day does, is no difference.
"""

import json
import time
from contextlib import AsyncExitStack
from functools import partial
from typing import NamedTuple

from spider.browser import relaying
from spider.browser.chromium import Chromium
from spider.browser.relaying import Asked
from spider.browser.view import (
    SCREEN,
    TILE,
    WIDTH,
    View,
    differing_tiles,
    filling_storage,
    open_view,
)
from spider.content.links import Kind
from spider.content.urls import normalize, split_fragment
from spider.crawler.errands import Errand
from spider.crawler.renderings import is_barred
from spider.crawler.workspace import Workspace
from spider.db.rows import Row
from spider.fetch.relay import Relay, Relayed
from spider.policy.buttons import Why
from spider.policy.calls import Call
from spider.policy.clocks import without_clocks, without_tokens
from spider.policy.disaster import looks_like_login
from spider.policy.scope import Sighting
from spider.views.addresses import Addresses
from spider.views.verdict import Screenshots

MOST_LOOKS = 3
FEWEST_TILES = 2  # that must differ
CACHE_SIZE = 128 * 1024 * 1024
_CACHED = ("style", "script", "font", "image")


class NotCompared(Exception):
    """The site has not shown the page, or not all of it."""


class Look(NamedTuple):
    only_in_copy: list[str]  # lines
    only_on_site: list[str]
    copy_pixels: str
    site_pixels: str
    screenshots: Screenshots


class LiveSite:
    """Asks the site only what a crawl might. It belongs to the browser's thread."""

    def __init__(self, space: Workspace, relay: Relay) -> None:
        self._space, self._relay = space, relay
        self._cache: dict[str, Relayed] = {}  # Most pages load the same few files.
        self._cached_bytes = 0
        with space.db.lock:
            self.prelude = filling_storage(space.db.meta.storage)
        if hidden := space.settings.hide:
            rules = json.dumps("".join(f"{each} {{display: none !important}}" for each in hidden))
            self.prelude += (
                "{ const sheet = new CSSStyleSheet();"
                f" sheet.replaceSync({rules}); document.adoptedStyleSheets.push(sheet); }}"
            )

    async def answer(self, failures: list[str], is_fresh: bool, asked: Asked) -> Relayed:
        """`failures` gets what the mirror holds and the site has now failed to give."""
        call = asked.call
        may_ask, is_held = self._may_ask(asked, call)
        if not may_ask:
            return Relayed()
        if not is_fresh and not call and asked.url in self._cache:
            return self._cache[asked.url]
        answer = await relaying.fetch(self._relay, asked, call)
        if not answer.status or answer.status >= 500 or answer.status == 429:
            failures += [f"{asked.url}: {answer.reason}"] * is_held
        elif asked.destination in _CACHED and self._cached_bytes < CACHE_SIZE:
            self._cache[asked.url] = answer
            self._cached_bytes += len(answer.body)
        return answer

    def _may_ask(self, asked: Asked, call: Call | None) -> tuple[bool, bool]:
        """And whether the mirror holds it."""
        db, scope = self._space.db, self._space.scope
        may_post = self._space.settings.may_post_to(asked.url)
        if call and (asked.destination != "empty" or not call.only_reads(may_post=may_post)):
            return False, False
        with db.lock:
            url = scope.spelling_of(asked.url)
            known = db.find(url)
            is_held = known and (known.path or known.location)
            # `spider add` may have brought a file that the folder's options leave out.
            if known and is_held and (asked.destination in _CACHED or scope.wants(known)):
                return True, True
            errand = Errand(url, asked.page, Why.LOADED, asked.destination, call)
            if (known and is_barred(known)) or errand.refusal(logged_in=scope.may_be_logged_in):
                return False, False
            kinds = Kind.FRAME if asked.destination == "document" else Kind.ASSET | Kind.ASKED
            return scope.wants(Sighting(url, kinds)), False


class Comparison:
    """Of one page."""

    def __init__(self, chromium: Chromium, site: LiveSite, addresses: Addresses, row: Row) -> None:
        self._chromium, self._site, self._addresses, self._row = chromium, site, addresses, row
        self._failures: list[str] = []

    async def make(self) -> tuple[str, Screenshots]:
        """How they differ, which is empty if they do not. May raise NotCompared."""
        looks: list[Look] = []
        tiles: set[int] | None = None
        while len(looks) < MOST_LOOKS:
            looks.append(look := await self._look(_top_of(tiles or {0}), is_fresh=bool(looks)))
            differing = partial(differing_tiles, self._chromium)
            found = await differing(look.copy_pixels, look.site_pixels)
            tiles = found if tiles is None else tiles & found
            if len(looks) > 1 and tiles:
                tiles -= await differing(looks[0].site_pixels, look.site_pixels)
                tiles -= await differing(looks[0].copy_pixels, look.copy_pixels)
            if not (difference := _in_text(looks) or _in_pixels(tiles)):
                break
        if difference and self._failures:
            raise NotCompared(self._failures[0])
        return difference, looks[-1].screenshots

    async def _look(self, top: int, *, is_fresh: bool) -> Look:
        """The screenshots show the place where the last look found a difference."""
        url, self._failures = self._row.url, []
        async with AsyncExitStack() as views:
            site = await self._open_on_site(views, is_fresh)
            address = self._addresses.local(url) or ""
            copy = await views.enter_async_context(open_view(self._chromium, address))
            top = max(top - SCREEN // 4, 0)
            screenshots = Screenshots(url, await copy.screenshot(top), await site.screenshot(top))
            (ours, our_nodes), (theirs, their_nodes) = [
                await view.take_step("read") for view in (copy, site)
            ]
            for view in (copy, site):
                await view.take_step("keepOnly", list(set(our_nodes) & set(their_nodes)))
            only_in_copy, only_on_site = self._lines_apart(self._addresses.to_live(ours), theirs)
            pixels = await copy.pixels(), await site.pixels()
        return Look(only_in_copy, only_on_site, *pixels, screenshots)

    async def _open_on_site(self, views: AsyncExitStack, is_fresh: bool) -> View:
        from playwright.async_api import Error

        url, answerer = self._row.url, partial(self._site.answer, self._failures, is_fresh)
        try:
            view = await views.enter_async_context(
                open_view(self._chromium, url, answerer, self._site.prelude)
            )
        except Error:
            causes = [*self._failures, "it now leads where spider does not go"]
            raise NotCompared(causes[0].removeprefix(f"{split_fragment(url)[0]}: ")) from None
        if view.status >= 400:
            raise NotCompared(f"the site now answers HTTP {view.status}")
        if looks_like_login(normalize(view.url) or url) and not looks_like_login(url):
            raise NotCompared("the site now asks for a login")
        return view

    def _lines_apart(self, ours: str, theirs: str) -> tuple[list[str], list[str]]:
        """A script in the copy reads the same clock as the site does."""
        now = time.time()
        copy, site = (dict.fromkeys(map(_tidy, text.splitlines())) for text in (ours, theirs))
        apart = [line for line in copy if line and line not in site]
        on_site = {_plain(line, now): line for line in site if line and line not in copy}
        as_read = {
            line: {_plain(line, moment) for moment in (self._row.fetched_at or now, now)}
            for line in apart
        }
        in_copy = set[str]().union(*as_read.values())
        return (
            [line for line in apart if as_read[line].isdisjoint(on_site)],
            [line for plain, line in on_site.items() if plain not in in_copy],
        )


def _plain(line: str, moment: float) -> str:
    return without_clocks(without_tokens(line), moment)


def _tidy(line: str) -> str:
    return " ".join(line.split())


def _in_text(looks: list[Look]) -> str:
    """For each line that one side changes at every look, the other may have one of its own."""
    ours, our_changing = _lasting([look.only_in_copy for look in looks])
    theirs, their_changing = _lasting([look.only_on_site for look in looks])
    if len(ours) <= their_changing and len(theirs) <= our_changing:
        return ""
    sides = (("the copy", ours), ("the site", theirs))
    return ", and ".join(f"only {side} says {_quoted(lines)}" for side, lines in sides if lines)


def _lasting(looks: list[list[str]]) -> tuple[list[str], int]:
    """The lines that each look has, and how many more any has had."""
    everywhere = set(looks[0]).intersection(*looks[1:])
    return [line for line in looks[0] if line in everywhere], max(map(len, looks)) - len(everywhere)


def _quoted(lines: list[str]) -> str:
    return f"{lines[0][:160]!r}{f' and {len(lines) - 1:,} more' if lines[1:] else ''}"


def _in_pixels(tiles: set[int]) -> str:
    if len(tiles) < FEWEST_TILES:
        return ""
    return f"its text is the same, but it looks otherwise, from {_top_of(tiles):,} pixels down"


def _top_of(tiles: set[int]) -> int:
    return min(tiles) // (WIDTH // TILE) * TILE
